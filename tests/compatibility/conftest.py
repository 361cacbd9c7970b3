"""These tests hold rankfit to its two promises to users of the release 93d236e.

A program that follows that release's manual keeps working: test_documented.py and
c_interface_test.c list the names that it shows, and written/ has files that use every key. Any
other name may change. What that release stored opens whole: stored/ has files that it wrote, and
stored/probed/ the records and the summary of the first release with the probe.
"""

import os
import subprocess
from pathlib import Path

import pytest

COMMAND = Path(__file__).parents[2] / "build/cli/rankfit"


@pytest.fixture(autouse=True)
def outside_any_job(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("SLURM", "RANK", "LOCAL_", "WORLD_SIZE", "PMI", "OMPI_")):
            monkeypatch.delenv(name)


@pytest.fixture
def command(tmp_path):
    """Runs `rankfit` in the test's folder, which is its home too, and gives its output."""

    def run(*arguments, status=0, **variables):
        environment = {"PATH": os.environ["PATH"], "HOME": tmp_path, "CUDA_VISIBLE_DEVICES": ""}
        result = subprocess.run(
            [COMMAND, *arguments],
            cwd=tmp_path,
            env=environment | variables,
            capture_output=True,
            text=True,
        )
        assert result.returncode == status, result.stderr
        return result.stdout

    return run
