"""What the records say about the process itself: its rank, its start, and where its code stands."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable
from types import FrameType
from typing import Any

# As in common/launch.c, the first launcher with a size decides.
_LAUNCHERS = (
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)
_STAT_START_FIELD = 19  # counted from the one after the name
_NOT_THE_USERS = ("/site-packages/", "/dist-packages/", "/_rankfit_probe/", "/rankfit/_")
_LONGEST_NAME = 100


def launchers_rank() -> tuple[int, int]:
    """The rank and the world's size."""
    for rank_variable, size_variable in _LAUNCHERS:
        if size := os.environ.get(size_variable):
            rank = os.environ.get(rank_variable, "")
            is_sound = (rank + size).isdecimal() and rank and int(rank) < int(size)
            return (int(rank), int(size)) if is_sound else (0, 1)
    return 0, 1


def start_time() -> float:
    """On time.monotonic()'s clock. It is the present if /proc does not say."""
    try:
        with open("/proc/self/stat", "rb") as stat:
            ticks = int(stat.read().rpartition(b")")[2].split()[_STAT_START_FIELD])
    except (OSError, IndexError, ValueError):
        return time.monotonic()
    age = time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")
    return time.monotonic() - max(age, 0.0)


def users_line(places: Iterable[tuple[FrameType, int]]) -> str | None:
    """The first of the frames and their lines that is in the user's own code, as "train.py:42"."""
    standard_library = os.path.dirname(os.__file__) + "/"
    for frame, line in places:
        path = frame.f_code.co_filename
        if not path.startswith(("<", standard_library)) and not any(
            folder in path for folder in _NOT_THE_USERS
        ):
            name = os.path.basename(path)[:_LONGEST_NAME].encode(errors="replace").decode()
            return f"{name}:{line}"
    return None


def heading(rank: tuple[int, int], start: float, is_probes: bool) -> dict[str, Any]:
    """The first line of the file."""
    return {
        "format": 1,
        "type": "progress",
        "time": round(time.time(), 6),
        "rank": rank[0],
        "world_size": rank[1],
        "pid": os.getpid(),
        "process_start": unix_time(start),
        **({"source": "probe"} if is_probes else {}),
    }


def unix_time(monotonic: float) -> float:
    # A thread that loses its CPU between the two clocks finds too small a difference.
    return round(monotonic + max(time.time() - time.monotonic() for _ in range(3)), 6)
