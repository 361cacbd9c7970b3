"""librankfit's MPI backend beside blocking Open MPI (in C) and Gloo (in Python), on 2 ranks."""

import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from harness import BUILD, ROOT, Targets, rows_of

LAUNCHES = 5
SIZES = [4 * 4**power for power in range(13)]
# The most time over Open MPI's, up to 4 KiB and above.
OPERATIONS = {"all-reduce": (2, 1.2), "broadcast": (2, 1.3), "all-gather": (2, 1.3)}
MIB = 1 << 20
# The polled calls have no target. They show where the backend can use MPI's own collectives.
CONTENDERS = ["C rankfit", "C blocking", "C polled", "Python rankfit", "Python gloo"]

Figures = dict[tuple[str, int], float]


def launch(contender: str) -> Figures:
    language, library = contender.split()
    with tempfile.TemporaryDirectory() as folder:
        if language == "C":
            program = [str(BUILD / "contrib/bench/collectives/time_collectives"), library]
        else:
            script = ROOT / "contrib/bench/collectives/time_collectives.py"
            program = [sys.executable, str(script), library, str(Path(folder) / "store")]
        # Unbound, as Gloo works on threads of its own.
        rows = rows_of("mpiexec", "--bind-to", "none", "-n", 2, *program, *SIZES)
    return {(name, int(size)): float(figure) for name, size, figure in rows}


def measure(contenders: list[str]) -> list[Figures]:
    launches: dict[str, list[Figures]] = defaultdict(list)
    for _ in range(LAUNCHES):
        for contender in contenders:
            launches[contender].append(launch(contender))
    return [
        {case: statistics.median(run[case] for run in runs) for case in runs[0]}
        for runs in launches.values()
    ]


def in_units(size: int) -> str:
    unit, name = (MIB, "MiB") if size >= MIB else (1024, "KiB") if size >= 1024 else (1, "B")
    return f"{size // unit} {name}"


def main() -> None:
    columns = measure(CONTENDERS)
    ours, mpi, _polled, python, gloo = columns
    print(f"microseconds per call, median of {LAUNCHES} alternating launches")
    print(" " * 20 + "".join(f"{contender:>16}" for contender in CONTENDERS))
    for case in ((operation, size) for operation in OPERATIONS for size in SIZES):
        times = "".join(f"{figures[case]:16.2f}" for figures in columns)
        print(f"{case[0]:<12}{in_units(case[1]):>8}{times}")
    batch = next(case for case in python if case[0] == "batch")
    print(f"{'batch':<12}{in_units(batch[1]):>8}{'':48}{python[batch]:16.1f}{gloo[batch]:16.1f}\n")

    targets = Targets()
    for operation, (small_limit, large_limit) in OPERATIONS.items():
        cases = [(operation, size) for size in SIZES]
        for words, limit, chosen in (
            ("up to 4 KiB", small_limit, [case for case in cases if case[1] <= 4096]),
            ("above 4 KiB", large_limit, [case for case in cases if case[1] > 4096]),
        ):
            ratio, case = max((ours[case] / mpi[case], case) for case in chosen)
            what = f"{operation}, time over Open MPI's {words} (worst: {in_units(case[1])})"
            targets.at_most(what, ratio, limit)
        for words, target, chosen in (
            ("up to 4 MiB", 3, [case for case in cases if case[1] <= 4 * MIB]),
            ("above 4 MiB", 1, [case for case in cases if case[1] > 4 * MIB]),
        ):
            ratio, case = min((gloo[case] / python[case], case) for case in chosen)
            what = f"{operation}, speed over Gloo {words} (worst: {in_units(case[1])})"
            targets.at_least(what, ratio, target)
    targets.at_least("keyed batch, speed over two Gloo broadcasts", gloo[batch] / python[batch], 8)
    targets.at_most("scratch memory of the group, in MiB", python["scratch", 0] / MIB, 8, "")
    targets.at_most("growth of peak memory, MPI's included, in MiB", ours["growth", 0] / MIB, 8, "")
    targets.exit()


if __name__ == "__main__":
    main()
