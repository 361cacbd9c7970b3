"""Runs a training under the probe, and adds up the records that a report would be made from."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

PROBE = Path(__file__).resolve().parents[2] / "agent/probe"


def measure(*arguments):
    """`reasons` are those for which the probe turned itself off."""
    with tempfile.TemporaryDirectory() as folder:
        # PyTorch itself may come by PYTHONPATH, and the job around this may be measured too.
        paths = ":".join(filter(None, [str(PROBE), os.environ.get("PYTHONPATH")]))
        environment = {**os.environ, "PYTHONPATH": paths, "RANKFIT_RECORDS": folder}
        for name in "SLURM_RANKFIT_MEASURED", "RANKFIT_GUARD":
            environment.pop(name, None)
        output = subprocess.check_output([sys.executable, *arguments], env=environment, text=True)
        (path,) = Path(folder).iterdir()
        lines = [json.loads(line) for line in path.read_text().splitlines() if line.strip()]
    intervals = [line for line in lines if line["type"] == "interval"]
    seconds, compute, steps = (
        sum(line[key] or 0 for line in intervals) for key in ("seconds", "compute", "steps")
    )
    return SimpleNamespace(
        output=output,
        seconds=seconds,
        duty=compute / seconds if seconds else float("nan"),
        steps=steps,
        reasons=[line["reason"] for line in lines if line["type"] == "probe_off"],
    )
