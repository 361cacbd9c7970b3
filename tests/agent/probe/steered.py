"""Runs one of duty/'s scripts twice under `auto`: with one worker, and with a count that moves.

It leaves in `steered.json` the weights of each run, and the workers that made its batches.
"""

import json
import runpy
import sys
from pathlib import Path

import parts
from _rankfit_probe.workers import hooks, pool, tuner

hooks.loader_request["auto"] = "1"
tuner.Tuner.has_seen_enough = lambda *_: True
next_data, runs = pool.Pool._next_data, []


def noting_workers(self):
    workers.update(task[0] for task in self._task_info.values())
    return next_data(self)


pool.Pool._next_data = noting_workers
for most in (1, 3):
    tuner.Tuner.decide = lambda self, *_, most=most: self.change_to(self.count % most + 1, None)
    hooks._history.__init__()
    parts.stopwatch, workers = parts.Stopwatch(), set()
    runpy.run_path(sys.argv[1], run_name="__main__")
    runs.append([json.loads(Path("result-0.json").read_text())["weights"], len(workers)])
Path("steered.json").write_text(json.dumps(runs))
