"""The C trainer as a candidate, and the search files in contrib/examples."""

import json
import os
import re
import select
import subprocess
import sys
import time

import pytest
from pages import find
from ranks import BUILD, PATIENCE, ROOT, clean_environment, run_command, stop
from rungs import Search, run_prefix

TRAINER = BUILD / "contrib/examples/fashion_mnist/train"
GLOBAL_BATCH = 600
STEPS_PER_EPOCH = 100


def command(world_size, *flags):
    return [*run_prefix(world_size, GLOBAL_BATCH, 100), TRAINER, "--lr=0.01", *flags]


def start(search, world_size, target):
    run_command(*command(world_size), RANKFIT_BACKEND="mpi", **search.next_variables(target))
    return search.result()


def start_and_signal(search, world_size, target):
    """The trace is a pipe that is read slowly, so the signal comes long before the target."""
    environment = clean_environment(RANKFIT_BACKEND="mpi", **search.next_variables(target))
    trace = search.folder / "rank0"
    os.mkfifo(trace)
    launcher = subprocess.Popen(command(world_size, f"--trace={search.folder}"), env=environment)
    try:
        with open(os.open(trace, os.O_RDONLY | os.O_NONBLOCK)) as samples:
            assert select.select([samples], [], [], PATIENCE)[0], "it never began to train"
            os.set_blocking(samples.fileno(), True)
            launcher.terminate()
            while samples.read(4096):
                time.sleep(0.1)
        assert launcher.wait(PATIENCE) == 0
    finally:
        stop(launcher)
    return search.result()


def test_the_c_trainer_goes_through_rungs_and_a_pause_as_if_unbroken(tmp_path):
    unbroken = start(Search(tmp_path / "unbroken", "step", 3 * STEPS_PER_EPOCH), 1, 300)
    search = Search(tmp_path / "broken", "epoch", 3)
    first = start(search, 1, 1)
    assert start_and_signal(search, 2, 3) == {"paused": True}
    last = start(search, 3, 3)

    assert last["global_batch_size"] == GLOBAL_BATCH
    assert last["validation_loss"] == pytest.approx(unbroken["validation_loss"], rel=1e-4)
    assert first["validation_loss"] > 1.05 * last["validation_loss"]


def search_example(name, folder, *flags):
    """As the file's comment says, with this interpreter as python3."""
    return run_command(
        *(BUILD / "cli/rankfit", "search", *flags, "--output-dir", folder / "search"),
        f"contrib/examples/search_{name}.yaml",
        cwd=ROOT,
        timeout=3 * PATIENCE,
        PATH=f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}",
        CUDA_VISIBLE_DEVICES="",
        **({"RANKFIT_BACKEND": "mpi"} if name == "c" else {}),
    )


def test_the_ddp_search_finds_the_best_rate(tmp_path):
    output = search_example("ddp", tmp_path, "--json")
    result, _ = json.JSONDecoder().raw_decode(output, re.search(r"^\{", output, re.M).start())
    first, second = ({c["name"]: c["metric"] for c in r["candidates"]} for r in result["rungs"])
    assert (result["status"], result["winner"]) == ("complete", "fast")
    assert first["slow"] > first["middle"] > first["fast"] > second["fast"]
    assert list(second) == ["fast"]
    # The script asks for one worker, and gets the file's two, also resumed on more ranks.
    logs = sorted((tmp_path / "search/candidates/3-fast").glob("rung*.log"))
    assert ["has 2 workers in place" in log.read_text() for log in logs] == [True, True]
    # The script marks nothing, and the probe knows which epoch a resumed candidate is in.
    report = json.loads(run_command(BUILD / "cli/rankfit", "report", "--json", tmp_path / "search"))
    measured = [epoch for epoch in report["epochs"] if epoch["series"] == "fast" and epoch["duty"]]
    assert [(epoch["epoch"], epoch["samples"]) for epoch in measured] == [(0, 2560), (1, 2560)]


@pytest.mark.parametrize("name", ["c", "ddp"])
def test_the_examples_pass_the_check(tmp_path, name):
    output = search_example(name, tmp_path, "--check", "--tolerance=1e-4")
    for what in "resuming", "resizing to 2 GPUs":
        assert f"ok      {what}: the same validation_loss both ways" in output


WITH_HYDRA = """
import hydra, rankfit.search
from hydra.core.hydra_config import HydraConfig

@hydra.main(".", "config", version_base=None)
def main(config):
    rung = rankfit.search.current_rung()
    (rung.checkpoint_dir / "output").write_text(HydraConfig.get().runtime.output_dir)
    rankfit.search.write_result({"validation_loss": config.model.dropout - config.optimizer.lr})

main()
"""


def test_the_hydra_recipe_gives_each_candidate_its_values_and_its_folder(tmp_path):
    (tmp_path / "train.py").write_text(WITH_HYDRA)
    (tmp_path / "config.yaml").write_text("{optimizer: {lr: 1}, model: {dropout: 1}}")
    (tmp_path / "sweep.yaml").write_text(find("candidates.md", "Hydra").text)
    folder = tmp_path / "my runs, a=b"
    run_command(
        *(BUILD / "cli/rankfit", "search", "--output-dir", folder, "sweep.yaml"),
        cwd=tmp_path,
        PATH=f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}",
        CUDA_VISIBLE_DEVICES="",
    )
    first = json.loads((folder / "results.json").read_text())["rungs"][0]["candidates"]
    assert sorted(each["metric"] for each in first) == pytest.approx([-0.1, -0.01, 0.4, 0.49])
    outputs = {path.read_text() for path in folder.glob("candidates/*/rung*/checkpoint/output")}
    assert len(outputs) == 4
    assert all(os.path.isfile(f"{output}/.hydra/overrides.yaml") for output in outputs)


UNDER_AUTO = """
import os, rankfit.search, torch, torch._dynamo
from torch.utils.data import DataLoader

class Augmented:
    def __len__(self): return 8
    def __getitem__(self, index): return torch.rand(())

def train(name, target, resume=""):
    if os.fork():
        return os.wait()
    os.mkdir(name)
    os.environ.update(RANKFIT_RESULT=f"{name}/result", RANKFIT_UNIT="step", RANKFIT_FINAL="24",
        RANKFIT_TARGET=str(target), RANKFIT_CHECKPOINT_DIR=name, RANKFIT_RESUME_DIR=resume)
    torch.manual_seed(0)
    sampler = None if name.startswith("own") else rankfit.Sampler(8)
    order = {"batch_sampler": sampler} if sampler else {"shuffle": True}
    loader = DataLoader(Augmented(), num_workers=1, persistent_workers=True, **order)
    candidate = rankfit.search.Candidate(sampler or loader, steps=1)
    optimizer = torch.optim.SGD([torch.ones(1)])
    candidate.track()
    with open(f"{name}/draws", "w") as draws:
        for _ in candidate.epochs():
            for batch, _ in candidate.microsteps(loader):
                optimizer.step()
                print(batch.item(), file=draws)
    candidate.finish()
    raise SystemExit

for kind in "own", "rankfit":
    train(f"{kind}-unbroken", 24), train(f"{kind}-1", 11), train(f"{kind}-2", 24, f"{kind}-1")
"""


def test_a_tuned_loader_resumes_with_the_same_augmentation(tmp_path):
    output = run_command(
        *(BUILD / "cli/rankfit", "run", "--dp-world-sizes=1", "--dp-workers=auto"),
        *("--dp-global-batch=1", "--dp-micro-batch=1", "--", sys.executable, "-c", UNDER_AUTO),
        cwd=tmp_path,
        CUDA_VISIBLE_DEVICES="",
    )
    assert "workers follow its need" in output
    assert "global generator" not in output
    for kind in "own", "rankfit":
        unbroken, first, second = (
            (tmp_path / f"{kind}-{start}/draws").read_text().split() for start in ("unbroken", 1, 2)
        )
        assert first + second == unbroken
        assert len(set(unbroken)) == 24
