"""What the probe adds to a training's step, and to the start of every Python in a job."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from commands import Command, medians
from harness import ROOT, Targets

LOOPS = {
    "loader": "with a DataLoader",
    "ddp": "with a DataLoader and DDP",
    "bare": "with no loader",
}
BLOCKS, STEPS_IN_BLOCK, STARTS = 100, 200, 100
PLAIN = {"PATH": os.defpath, "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}


def with_probe(probe: Path, records: Path) -> dict[str, str]:
    records.mkdir()
    return PLAIN | {"PYTHONPATH": str(probe), "RANKFIT_RECORDS": str(records)}


def time_block(training: "subprocess.Popen[bytes]") -> float:
    assert training.stdin and training.stdout
    training.stdin.write(b"\n")
    return float(training.stdout.readline()) * 1e6


def recorded_steps(records: Path) -> int:
    lines = (line for file in records.iterdir() for line in file.read_text().splitlines())
    return sum(json.loads(line).get("steps", 0) for line in lines if line.strip())


def time_steps(targets: Targets, records: Path, loop: str) -> None:
    """The two take turns, and each one's best block counts, as all noise only adds time."""
    command = [sys.executable, str(ROOT / "contrib/bench/probe/time_steps.py"), loop]
    trainings = [
        subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=variables)
        for variables in (PLAIN, with_probe(ROOT / "agent/probe", records))
    ]
    blocks = [[time_block(training) for training in trainings] for _ in range(BLOCKS)]
    for training in trainings:
        training.communicate()
    # Without a loader, the first step is start-up.
    if recorded_steps(records) < BLOCKS * STEPS_IN_BLOCK - 1:
        raise SystemExit(f"the probe recorded only {recorded_steps(records)} steps")
    plain, probed = map(min, zip(*blocks))
    print(f"  {f'a step takes {plain:.1f} us, and with the probe':<56} {probed:8.1f} us")
    targets.at_most(f"added to a step {LOOPS[loop]}", probed - plain, 20, "us")


def time_starts(targets: Targets, folder: Path) -> None:
    """Users cannot write bytecode beside an installed probe, so it may be compiled each time."""
    probe = folder / "probe"
    shutil.copytree(ROOT / "agent/probe", probe, ignore=shutil.ignore_patterns("__pycache__"))
    line = f"{sys.executable} -B -c pass"
    probed = Command(line, with_probe(probe, folder / "starts"))
    plain, slower = medians(
        {"python": Command(line, PLAIN), "with the probe": probed}, STARTS
    ).values()
    targets.at_most("added to a Python's start, with no bytecode", slower - plain, 5, "ms")


def main() -> None:
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder:
        for loop in LOOPS:
            time_steps(targets, Path(folder, loop), loop)
        time_starts(targets, Path(folder))
    targets.exit()


if __name__ == "__main__":
    main()
