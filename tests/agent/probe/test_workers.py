"""The training loader gets the job's workers, and the same batches at any count.

The programs are in loader_scenes.py, and check the batches themselves. Here is what they say.
test_duty.py has the frameworks, and test_tuner.py the decisions.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
PROBE = HERE.parents[2] / "agent/probe"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rankfit"
PYTHONS = {"pinned": Path(sys.executable), "oldest": CACHE / "oldest/bin/python"}
SCENES = re.findall(r"@scene\ndef (\w+)", (HERE / "loader_scenes.py").read_text())
# These rest on what is private in PyTorch's iterator.
ON_OLDEST = ["several", "auto", "auto_broken_off", "auto_ready_for_two_workers"]
NAMES = {"pinned": SCENES, "oldest": ON_OLDEST}


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    top = tmp_path_factory.mktemp("workers")
    environment = {"PATH": os.defpath, "HOME": str(top), "TMPDIR": str(top), "OMP_NUM_THREADS": "1"}
    environment |= {"PYTHONPATH": str(PROBE), "RANKFIT_RECORDS": str(top)}
    environment |= {"RANKFIT_LOADER": "mode=set;workers=1;auto=0;job=", "CUDA_VISIBLE_DEVICES": ""}
    processes = [
        subprocess.Popen(
            [python, HERE / "loader_scenes.py", top / age, *NAMES[age]], env=environment
        )
        for age, python in PYTHONS.items()
        if python.exists()
    ]
    assert not any([process.wait() for process in processes])
    return top


def output_of(folder):
    output = (folder / "output").read_text()
    assert (folder / "status").read_text() == "0", output
    return output.splitlines()


def record_of(folder):
    (path,) = (folder / "records").iterdir()
    lines = map(json.loads, filter(None, path.read_text().splitlines()))
    (line,) = (line for line in lines if line["type"] == "loader")
    return line


@pytest.mark.parametrize(("age", "name"), [(age, name) for age in NAMES for name in NAMES[age]])
def test_the_scene_gets_its_batches_and_only_rankfit_speaks(top, age, name):
    if not PYTHONS[age].exists():
        pytest.skip("the oldest PyTorch is not installed; tests/run gets it with micromamba")
    assert all(line.startswith("rankfit: the training") for line in output_of(top / age / name))


@pytest.mark.parametrize(
    ("name", "text", "state", "workers", "reason"),
    [
        ("number", "has 3 workers in place of the script's 1; --dp-loader=keep", "set", 3, None),
        ("validation", "has 3 workers", "set", 3, None),
        ("look_before_training", "has 3 workers", "set", 3, None),
        ("new_loader_for_each_epoch", "has 2 workers", "set", 2, None),
        ("no_workers", "keeps its 0 workers, as .* --dp-loader=force", "left", 0, "no_workers"),
        ("doubt", "keeps its 1 worker, as .* --dp-loader=force", "left", 1, "doubt"),
        ("persistent_from_before_training", "keeps its 1 worker", "left", 1, "doubt"),
        ("several_with_own_sampler", "has 2 workers in place of", "set", 2, None),
        ("iterable", "keeps its 1 worker, as .* IterableDataset", "left", 1, "iterable"),
        ("stateful", "keeps its 1 worker, as its saved state", "left", 1, "stateful"),
        ("auto_unexpected", "keeps its 1 worker, as it is not built", "left", 1, "unexpected"),
        ("auto_ends_workers", "follow its need, from the script's 1 worker", "tuned", 1, None),
        ("auto_memory", "follow its need", "tuned", 2, None),
    ],
)
def test_one_line_and_the_records_say_what_was_done(top, name, text, state, workers, reason):
    (line,) = output_of(top / "pinned" / name)
    assert re.search(text, line)
    record = record_of(top / "pinned" / name)
    assert (record["state"], record["workers"], record["reason"]) == (state, workers, reason)


@pytest.mark.parametrize(
    ("name", "number", "text"),
    [
        ("reads_variable", 1, "keeps its 2 workers, as the script reads RANKFIT_WORKERS itself"),
        ("several", 0, "keeps its 1 worker, as the script reads several shuffled loaders at once"),
        ("auto_held", 0, "generator of its own (`rng`), so its samples would depend on the counts"),
        ("force", 0, "has 3 workers in place of the script's 0"),
        ("no_loader", 0, "has no DataLoader"),
        ("no_optimizer", 0, "has 3 workers in place of"),
    ],
)
def test_the_line_names_the_cause(top, name, number, text):
    assert text in output_of(top / "pinned" / name)[number]


def test_only_the_first_rank_speaks(top):
    assert output_of(top / "pinned/other_rank") == []


@pytest.mark.parametrize(
    ("job", "request_", "is_hooked"),
    [("7", "mode=set;job=7", True), ("8", "mode=set;job=7", False), ("7", "", False)],
)
def test_a_job_without_the_option_is_not_changed(job, request_, is_hooked):
    environment = {"PYTHONPATH": str(PROBE), "SLURM_JOB_ID": job, "RANKFIT_LOADER": request_}
    program = "import sys; print('_rankfit_probe.variable' in sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert output == f"{is_hooked}\n"
