"""The verdicts that need the probe to see into PyTorch, from the programs in pytorch_scenes.py."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

BUILD = Path(__file__).resolve().parents[3] / "build"
SCENES = ["validation", "saving", "gpu_memory", "mistake", "slow_loader"]
UNSHARE = ["unshare", "--user", "--map-root-user", "--mount"]
SMALL_SHM = ["sh", "-c", 'mount -t tmpfs -o size=16M none /dev/shm && exec "$@"', "sh"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    can_mount = subprocess.run([*UNSHARE, *SMALL_SHM, "true"], capture_output=True).returncode == 0
    command = [sys.executable, Path(__file__).with_name("pytorch_scenes.py"), *SCENES]
    variables = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "PYTHONPATH": str(BUILD / "agent/probe/rankfit-probe"),
        "RANKFIT_RECORDS": str(folder),
        "OMP_NUM_THREADS": "1",
        "GLOO_SOCKET_IFNAME": "lo",
    }
    command = [*UNSHARE, *SMALL_SHM, *command, "shared_memory"] if can_mount else command
    subprocess.run(command, cwd=folder, env=variables, check=True, timeout=900)
    return folder


def report(records):
    command = [BUILD / "cli/rankfit", "report", "--json", records]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


@pytest.mark.parametrize("part", ["validation", "saving"])
def test_validation_or_saving_is_named_if_it_costs_most(folder, part):
    found = report(folder / part)
    assert found["diagnosis"] == f"{part}_bound"
    assert found["lost_gpu_seconds"] == found["ledger"][part] >= 1.6


def test_an_exception_is_named_with_its_place(folder):
    found = report(folder / "mistake")
    assert (found["diagnosis"], found["failure"]["exception"]) == ("failed", "KeyError")
    assert "pytorch_scenes.py:" in found["finding"]


@pytest.mark.parametrize("lacked", ["gpu_memory", "shared_memory"])
def test_the_memory_that_ran_out_is_named(folder, lacked):
    if lacked not in SCENES and not (folder / lacked).exists():
        pytest.skip("this machine has no user namespaces")
    found = report(folder / lacked)
    assert (found["diagnosis"], found["failure"]["lacked"]) == ("out_of_memory", lacked)


def test_the_trainer_with_one_slow_loader_has_a_straggler(folder):
    found = report(folder / "slow_loader")
    causes = [cause["diagnosis"] for cause in found["causes"]]
    # The Trainer's start-up is as long as the machine's load makes it.
    assert next(cause for cause in causes if cause != "startup_bound") == "straggler"
    slow, other = (found["worlds"][0]["ranks"][rank]["ledger"] for rank in (1, 0))
    assert slow["data"] > 4 * other["data"]
