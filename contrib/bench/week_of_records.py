"""Writes the records of a job that ran for a week, with the lines that the real writers keep.

One rank's records come from the monitor's and the probe's own code, and the others are copies.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import BUILD, ROOT
from made_up_records import START, line, write_job, write_lines

sys.path.append(str(ROOT / "agent/probe"))
from _rankfit_probe.recording.intervals import Intervals

WEEK = 7 * 86400
FIRST_BATCH = 10
STEP_SECONDS = 3.1234567
EPOCH_STEPS = 20
PID = 4194000  # as in monitor_a_week.c


def probe_lines() -> Iterator[dict[str, Any]]:
    """Short epochs with validation, and long waits now and then, give the most lines."""
    intervals = Intervals(FIRST_BATCH, 0, split=True)
    intervals.knows_collectives = intervals.knows_validation = intervals.knows_saving = True
    now, step = float(FIRST_BATCH), 0
    while now < WEEK - 60:
        intervals.begin_epoch(step // EPOCH_STEPS)
        step += 1
        wait = 0.05 * STEP_SECONDS if step % 500 else 50.0
        now += wait + 0.95 * STEP_SECONDS
        intervals.add_steady(now, wait, 0.85 * STEP_SECONDS, 0.1 * STEP_SECONDS)
        intervals.count(1, 256)
        if step % EPOCH_STEPS == 0:
            now += 1.7654321
            intervals.add_aside(now, 1.2345678, 0.5308643)
    place = {"rank": 0, "world_size": 512, "pid": PID, "process_start": START}
    yield line("progress", FIRST_BATCH, format=1, source="probe", **place)
    yield line("first_batch", FIRST_BATCH, seconds=FIRST_BATCH)
    for each in filter(None, [*intervals.ended, intervals.current()]):
        yield {**each, "time": round(START + each["time"], 6)}


def write_week(job: Path, ranks: int, **facts: Any) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        program = BUILD / "contrib/bench/report/monitor_a_week"
        subprocess.run([program, scratch], env={"SLURMD_NODENAME": "node000"}, check=True)
        write_lines(Path(scratch, "progress-"), probe_lines())
        texts = {path.name.split("-")[0]: path.read_text() for path in Path(scratch).iterdir()}
    (job / "step-0-0").mkdir(parents=True)
    for rank in range(ranks):
        changes = {
            '"rank":0,': f'"rank":{rank},',
            '"world_size":512,': f'"world_size":{ranks},',
            f'"pid":{PID},': f'"pid":{PID - rank},',
            "node000": f"node{rank // 8:03}",
            "00000000rank": f"{rank:012}",
        }
        for kind, text in texts.items():
            for old, new in changes.items():
                text = text.replace(old, new)
            (job / f"step-0-0/{kind}-node{rank // 8:03}-{PID - rank}.jsonl").write_text(text)
    write_job(job, ranks, WEEK, **facts)
