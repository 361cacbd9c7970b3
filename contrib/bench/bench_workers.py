"""How near --dp-workers=auto comes, in a script's first run, to the best fixed count."""

import os
import sys
import tempfile
from typing import NamedTuple

from harness import BUILD, ROOT, Targets, rows_of

STEPS_TO_TUNE, STEPS, RUNS_OF_AUTO = 200, 400, 3


class Case(NamedTuple):
    epochs: int
    times: str
    counts: tuple[int, ...]


CASES = {
    "a CPU-bound loader": Case(4, "--decode=0.04 --read=0 --step=0.015", (2, 3, 4, 8)),
    "a loader on slow storage": Case(4, "--decode=0 --read=0.15 --step=0.02", (6, 8, 10, 12, 16)),
    "one long epoch": Case(1, "--decode=0.01 --read=0.2 --step=0.015", (12, 16, 20, 24, 32)),
}


def run(case: Case, launcher: list[str], workers: int = 1) -> tuple[float, int]:
    """Steps a second after the first 200, and the workers near the end."""
    script = [sys.executable, "-W", "ignore", ROOT / "contrib/bench/workers/time_training.py"]
    shape = [f"--epochs={case.epochs}", f"--batches={STEPS // case.epochs}", *case.times.split()]
    with tempfile.TemporaryDirectory() as state:  # With no report, every run is a first one.
        os.environ["XDG_STATE_HOME"] = state
        rows = rows_of(*launcher, *script, *shape, f"--workers={workers}")
    seconds = float(rows[STEPS - 1][0]) - float(rows[STEPS_TO_TUNE - 1][0])
    return (STEPS - STEPS_TO_TUNE) / seconds, int(rows[STEPS - 10][1])


def show(what: str, speed: float, workers: int) -> None:
    print(f"  {what:<24} {speed:6.1f} steps/s with {workers:2} workers", flush=True)


def main() -> None:
    targets = Targets()
    auto = [f"{BUILD}/cli/rankfit", "run", "--dp-world-sizes=1", "--dp-workers=auto"]
    auto += ["--dp-report=quiet", "--"]
    for name, case in CASES.items():
        show("the script, unchanged", *run(case, []))
        best = max(run(case, [], count) for count in case.counts)
        show("the best fixed count", *best)
        tuned = [run(case, auto) for _ in range(RUNS_OF_AUTO)]
        for each in tuned:
            show("auto", *each)
        targets.at_least(f"auto's worst run / best fixed, {name}", min(tuned)[0] / best[0], 0.95)
    targets.exit()


if __name__ == "__main__":
    main()
