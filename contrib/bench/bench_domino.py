"""What domino_forward saves over the same packs one after another. It has no target."""

import sys

from harness import ROOT, rows_of

COMPUTES = {"sleep": "a sleep, as when a GPU computes", "matmul": "a matmul on the rank's CPU"}


def main() -> None:
    script = ROOT / "contrib/bench/domino/time_domino.py"
    rows = rows_of("mpiexec", "--bind-to", "none", "-n", 2, sys.executable, script)
    print("milliseconds for 2 packs x 8 stages, each with an all-reduce of 16 MiB, on 2 ranks")
    print(f"{'compute':<34}{'compute alone':>14}{'in series':>11}{'domino':>9}{'saved':>8}")
    for name, *figures in rows:
        alone, serial, domino = (1e3 * float(seconds) for seconds in figures)
        times = f"{alone:14.1f}{serial:11.1f}{domino:9.1f}"
        print(f"{COMPUTES[name]:<34}{times}{1 - domino / serial:8.0%}")


if __name__ == "__main__":
    main()
