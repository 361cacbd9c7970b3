"""What a candidate of warm.bats does after its imports. It tells of its process in `seen`."""

import atexit
import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

_unclosed: list[Any] = []


def _proc(name: str) -> list[str]:
    return Path("/proc/self", name).read_text().split("\0")[:-1]


def _is_fork() -> bool:
    """The kernel has a flag for a process that has executed no program since it was forked."""
    return bool(int(Path("/proc/self/stat").read_text().rpartition(")")[2].split()[6]) & 0x40)


def _pause(*_: object) -> None:
    Path(os.environ["RANKFIT_RESULT"]).write_text('{"paused": true}')
    sys.exit(0)


def _misbehave(how: str) -> None:
    if how == "crash":
        raise RuntimeError("the cause of the crash")
    if how == "litter":
        Path("litter").write_text(str(subprocess.Popen(["sleep", "600"]).pid))
    if how.startswith("touch="):
        Path(how.partition("=")[2]).touch()
    if how == "hold" and Path("hold").exists():
        signal.signal(signal.SIGTERM, _pause)
        Path(f"holding-{os.environ['RANK']}").touch()
        while True:
            time.sleep(0.05)


def finish(loss: float, **more: object) -> None:
    name, rank = os.environ["RANKFIT_CANDIDATE"], os.environ["RANK"]
    own = {key: value for key, value in os.environ.items() if key.startswith("RANKFIT_")}
    status = Path("/proc/self/status").read_text().splitlines()
    seen = {
        "name": name,
        "is_warm": _is_fork(),
        "pids": [os.getpid(), os.getppid()],
        "draws": [random.random(), *more.pop("draws", [])],  # type: ignore[misc]
        "same": {
            "try": [name, rank, os.environ["RANKFIT_TARGET"], "RANKFIT_RESUME_DIR" in own],
            "argv": [sys.argv, _proc("cmdline"), sys.path, os.getcwd(), sys.stdin.read()],
            "main": sorted(vars(sys.modules["__main__"])),
            "variables": sorted(key for key in os.environ if key.startswith(("RANKFIT", "PY"))),
            "in_proc": all(f"{key}={value}" in _proc("environ") for key, value in own.items()),
            "in_child": subprocess.getoutput("echo $RANKFIT_CANDIDATE"),
            # A loader's threads close theirs when they come to it.
            "descriptors": "torch" in sys.modules or len(os.listdir("/proc/self/fd")),
            "status": [line for line in status if line.startswith(("Name", "SigBlk", "SigIgn"))],
            "cpus": len(os.sched_getaffinity(0)),
            **more,
        },
        "gpus": os.environ["CUDA_VISIBLE_DEVICES"],
        "step": os.environ.get("SLURM_STEP_ID"),
    }
    with open("seen", "a") as file:
        file.write(json.dumps(seen) + "\n")
    Path(os.environ["RANKFIT_CHECKPOINT_DIR"], "saved").write_text("x")
    _misbehave(sys.argv[-1])
    if rank == "0":
        # Only Python's teardown writes the result out.
        _unclosed.append(open(os.environ["RANKFIT_RESULT"], "w"))  # noqa: SIM115
        _unclosed[0].write(json.dumps({"loss": loss}))
        atexit.register(print, f"the last words of {name}", end="")
