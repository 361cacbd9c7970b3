"""Scripts that know nothing of rankfit get a true report, and the weights that they get without it.

The scripts are in duty/. Each runs with and without the probe, on the pinned and on the oldest
PyTorch. The truth is what the script's own stopwatch read, so a busy machine changes both alike.
With the probe, a script asks for one worker and its job for two. Without, it asks for two.
"""

import json
import os
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rankfit"
PYTHONS = {"pinned": Path(sys.executable), "oldest": CACHE / "oldest/bin/python"}
PATIENCE = 900
TOLERANCE = 0.03
STEADY = ("compute", "data", "collectives")
BATCHES, BATCH_SIZE = 8, 4


def script(name):
    return str(HERE / f"duty/train_{name}.py")


TORCHRUN = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--start-method=fork"]
TORCHRUN += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
TORCHRUN += ["--run-path"]
COMMANDS = {
    "plain": [script("plain")],
    "ddp": [*TORCHRUN, script("ranks")],
    "fsdp": [*TORCHRUN, script("ranks"), "fsdp"],
    "lightning": [script("lightning")],
    "trainer": [script("trainer")],
    "accelerate": [script("accelerate")],
    "without_loader": [script("without_loader")],
}
# PyTorch 2.4's FSDP needs a GPU.
CASES = [(age, kind) for age in PYTHONS for kind in COMMANDS if (age, kind) != ("oldest", "fsdp")]
WITH_LOADER = [(age, kind) for age, kind in CASES if kind != "without_loader"]
STEERED = ["lightning", "trainer", "accelerate"]


def start(folder, age, probed):
    """Starts all of one Python's scripts, with the probe or without."""
    runs = {}
    for kind in (kind for its_age, kind in CASES if its_age == age):
        (folder / kind / "records").mkdir(parents=True)
        records = {"RANKFIT_RECORDS": str(folder / kind / "records")}
        variables = records if probed else {"WITHOUT_SLEEPS": "1"}
        runs[str(folder / kind)] = {"command": COMMANDS[kind], "variables": variables}
    for kind in STEERED if probed and age == "pinned" else ():
        (folder / "auto" / kind).mkdir(parents=True)
        variables = {"RANKFIT_RECORDS": str(folder / "auto" / kind), "WITHOUT_SLEEPS": "1"}
        command = [str(HERE / "steered.py"), script(kind)]
        runs[str(folder / "auto" / kind)] = {"command": command, "variables": variables}
    environment = {"PATH": os.defpath, "HOME": str(folder)}
    environment |= {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    if probed:
        environment |= {"PYTHONPATH": str(ROOT / "agent/probe"), "RANKFIT_RECORDS": str(folder)}
        environment |= {"OWN_WORKERS": "1", "RANKFIT_LOADER": "mode=set;workers=2;auto=0;job="}
    command = [PYTHONS[age], HERE / "forked_scripts.py", json.dumps(runs)]
    return subprocess.Popen(command, env=environment, start_new_session=True)


def wait_for(processes):
    try:
        assert not any([process.wait(PATIENCE) for process in processes])
    finally:
        for process in processes:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGTERM)


@pytest.fixture(scope="module")
def all_runs(tmp_path_factory):
    """The scripts mostly sleep, so both Pythons run all of theirs at once."""
    top = tmp_path_factory.mktemp("duty")
    ages = [age for age, python in PYTHONS.items() if python.exists()]
    for way in ("alone", "probed"):
        wait_for([start(top / age / way, age, probed=way == "probed") for age in ages])
    return top


@pytest.fixture
def runs(all_runs, age):
    if not PYTHONS[age].exists():
        pytest.skip("the oldest PyTorch is not installed; tests/run gets it with micromamba")
    return all_runs / age


def results(folder):
    """What each rank of the script wrote about itself."""
    assert (folder / "status").read_text() == "0", (folder / "output").read_text()
    files = sorted(folder.glob("result-*.json"))
    assert files
    return [json.loads(file.read_text()) for file in files]


def report_on(folder):
    command = [ROOT / "build/cli/rankfit", "report", "--json", folder / "records"]
    return json.loads(subprocess.check_output(command))


def check_parts(ledger, seconds, *parts):
    """What the stopwatch could not place may have gone to any part."""
    slack = TOLERANCE * sum(seconds[part] for part in STEADY)
    for part in parts:
        excess = (ledger[part] or 0) - seconds[part]
        assert -slack <= excess <= seconds["between"] + slack, f"{part}: {ledger}, {seconds}"


def check_times(measured, seconds):
    """A report or one of its ranks, against a stopwatch."""
    whole = sum(seconds[part] for part in (*STEADY, "between"))
    least, most = seconds["compute"] / whole, (seconds["compute"] + seconds["between"]) / whole
    assert least - TOLERANCE <= measured["duty"] <= most + TOLERANCE, seconds
    check_parts(measured["ledger"], seconds, *STEADY, "validation", "saving")


def test_the_scripts_do_not_know_rankfit():
    sources = [file.read_text().lower() for file in HERE.glob("duty/*.py")]
    assert sources
    assert not any("rankfit" in source for source in sources)


@pytest.mark.parametrize(("age", "kind"), WITH_LOADER)
def test_the_report_agrees_with_the_scripts_stopwatch(runs, kind):
    stopwatches = [Counter(result["seconds"]) for result in results(runs / "probed" / kind)]
    report = report_on(runs / "probed" / kind)
    (world,) = report["worlds"]
    assert [rank["rank"] for rank in world["ranks"]] == list(range(len(stopwatches)))
    for rank, seconds in zip(world["ranks"], stopwatches):
        check_times(rank, seconds)
    check_times(report, sum(stopwatches, Counter()))
    # The Trainer has a collator of its own, so a batch's shape proves nothing.
    samples = None if kind == "trainer" else len(stopwatches) * BATCHES * BATCH_SIZE
    counts = [(epoch["epoch"], epoch["steps"], epoch["samples"]) for epoch in report["epochs"]]
    assert counts == [(0, BATCHES, samples), (1, BATCHES, samples)]


@pytest.mark.parametrize("age", PYTHONS)
def test_a_loop_without_a_loader_gets_its_time_and_no_duty(runs):
    (result,) = results(runs / "probed/without_loader")
    seconds, report = Counter(result["seconds"]), report_on(runs / "probed/without_loader")
    (epoch,) = report["epochs"]
    assert (report["duty"], epoch["steps"]) == (None, 2 * BATCHES)
    measured = report["ledger"] | {"compute": epoch["seconds"]}
    check_parts(measured, seconds, "compute", "validation", "saving")


@pytest.mark.parametrize(("age", "kind"), CASES)
def test_the_weights_are_the_same_bit_for_bit(runs, kind):
    probed, alone = (
        [result["weights"] for result in results(runs / way / kind)] for way in ("probed", "alone")
    )
    assert probed == alone
    assert any((runs / "probed" / kind / "records").iterdir()), "the probe was not on"


@pytest.mark.parametrize(("age", "kind"), WITH_LOADER)
def test_one_line_says_that_the_loader_has_the_jobs_workers(runs, kind):
    output = (runs / "probed" / kind / "output").read_text()
    assert (
        output.count("rankfit: ") == output.count("has 2 workers in place of the script's 1") == 1
    )


@pytest.mark.parametrize("kind", STEERED)
def test_auto_gives_the_same_weights_at_any_count(all_runs, kind):
    folder = all_runs / "pinned/probed/auto" / kind
    assert results(folder)
    (alone, one), (steered, several) = json.loads((folder / "steered.json").read_text())
    assert alone == steered and one == 1 < several
    output = (folder / "output").read_text()
    assert output.count("rankfit: ") == output.count("workers follow its need") == 1


@pytest.mark.parametrize("age", PYTHONS)
def test_a_python_that_only_imports_the_frameworks_leaves_no_records(runs):
    assert not list(runs.glob("probed/*.jsonl"))
