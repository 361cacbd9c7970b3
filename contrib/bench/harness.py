"""What the benchmarks share: where things are, and how a figure meets its target."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"


def rows_of(*command: object) -> list[list[str]]:
    """The words of each line that a timing program prints. It may use MPI and import rankfit."""
    environment = dict(
        os.environ,
        OMPI_ALLOW_RUN_AS_ROOT="1",
        OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
        OMPI_MCA_oob_tcp_if_include="lo",
        OMP_NUM_THREADS="1",
        GLOO_SOCKET_IFNAME="lo",
        PYTHONPATH=str(BUILD / "python"),
    )
    output = subprocess.check_output([*map(str, command)], env=environment, text=True, timeout=600)
    return [line.split() for line in output.splitlines()]


class Targets:
    """Prints each figure beside its target, and remembers a miss."""

    def __init__(self) -> None:
        self.missed = 0

    def at_most(self, what: str, figure: float, target: float, unit: str = "x") -> None:
        self._show(what, figure, f"<= {target:g}", unit, figure <= target)

    def at_least(self, what: str, figure: float, target: float, unit: str = "x") -> None:
        self._show(what, figure, f">= {target:g}", unit, figure >= target)

    def exit(self) -> NoReturn:
        sys.exit(1 if self.missed else 0)

    def _show(self, what: str, figure: float, target: str, unit: str, met: bool) -> None:
        self.missed += not met
        verdict = "ok" if met else "MISSED"
        print(f"{what:<58} {figure:8.3g} {unit:<2}  target {target:<8} {verdict}", flush=True)
