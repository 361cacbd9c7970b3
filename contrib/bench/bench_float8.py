"""Float8 casts beside PyTorch and memcpy, and the float8 all-gather beside the plain one."""

import sys

from harness import ROOT, Targets, rows_of

# 2^20 elements fit in a CPU's cache, and 2^24 do not.
CASES = [
    f"{power},{dtype},{format}"
    for power in (20, 24)
    for dtype in ("float32", "bfloat16", "float16")
    for format in ("e4m3", "e5m2")
]
CONTENDERS = ("rankfit", "pytorch", "memcpy", "memset")
DIRECTIONS = {"cast": ("amax and cast", 3), "back": ("the way back", 6)}


def in_words(case: str) -> str:
    return "2^" + case.replace(",", " ")


def main() -> None:
    folder = ROOT / "contrib/bench/float8"
    (path,), *rows = rows_of(sys.executable, folder / "time_casts.py", *CASES)
    casts = {(case, name): 1e3 * float(seconds) for case, name, seconds in rows}
    rows = rows_of("mpiexec", "-n", 2, sys.executable, folder / "time_all_gather.py")
    gathers = {name: 1e3 * float(seconds) for name, seconds in rows}

    print(f"milliseconds on one thread, {path} path, median of alternating runs")
    print(f"{'':<26}" + "".join(f"{name:>10}" for name in CONTENDERS))
    for direction in DIRECTIONS:
        for case in CASES:
            times = "".join(f"{casts[f'{direction},{case}', name]:10.3f}" for name in CONTENDERS)
            print(f"{direction} {in_words(case):<21}{times}")
    print("\nmilliseconds to all-gather 64 MiB of float32 on 2 ranks")
    for name, figure in gathers.items():
        print(f"{name:<20}{figure:10.2f}")
    print()

    targets = Targets()
    for direction, (words, target) in DIRECTIONS.items():
        for case in CASES:
            key = f"{direction},{case}"
            what = f"{words}, {in_words(case)}, speed over PyTorch"
            targets.at_least(what, casts[key, "pytorch"] / casts[key, "rankfit"], target)
    for name in ("delayed", "dynamic"):
        what = f"all-gather with {name} scaling, speed over the plain one"
        targets.at_least(what, gathers["plain"] / gathers[name], 1.3)
    targets.exit()


if __name__ == "__main__":
    main()
