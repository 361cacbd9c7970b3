"""How many workers beyond the script's own fit the job's memory, /dev/shm and its open files.

The script ran without them, so they must never be why it fails. They get at most half of what is
free, shared among the node's ranks, and have to go once they hold twice as much as is left.
"""

from __future__ import annotations

import math
import os
import resource
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .errors import caught

_MIB = 1 << 20
_FILES_PER_WORKER = 4  # its queue's pipe, and the two by which each sees the other end
_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# The limit, the use, and the keys in memory.stat of the cache that the kernel can drop.
_VERSION_1 = "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"
_VERSION_2 = "memory.max", "memory.current", ""


class Footprint(NamedTuple):
    """The most that a worker and a batch of it have been seen to take."""

    memory: int = 0
    batch_bytes: int = 0
    batch_tensors: int = 0  # Each holds a file open in the rank.


class Load(NamedTuple):
    prefetch_factor: int
    workers: int = 0
    batches_to_come: int = 0  # A late loader's queues are empty, and fill when the training pauses.


def figures_in(path: Path | str) -> dict[str, int]:
    """For the kernel's files with a name and a number on each line. Sizes come in bytes."""
    rows = [line.split() for line in Path(path).read_text(errors="replace").splitlines()]
    return {
        row[0].rstrip(":"): int(row[1]) * (1024 if row[-1] == "kB" else 1)
        for row in rows
        if len(row) > 1 and row[1].isdecimal()
    }


def _number(name: str) -> int:
    text = os.environ.get(name, "")
    return int(text) if text.isdecimal() else 0


def _ranks_on_node() -> int:
    distributed = sys.modules["torch"].distributed
    has_group = distributed.is_available() and distributed.is_initialized()
    ranks = max(distributed.get_world_size() if has_group else 1, _number("SLURM_STEP_NUM_TASKS"))
    nodes = _number("SLURM_STEP_NUM_NODES") or _number("SLURM_JOB_NUM_NODES") or 1
    return _number("LOCAL_WORLD_SIZE") or math.ceil(ranks / nodes)


def _free_in_cgroups() -> Iterator[int]:
    """Any level may have a limit: the task, the step, the job, or a container around them."""
    lines = _OWN_CGROUPS.read_text().splitlines()
    paths = {names: path for _, names, path in (line.split(":", 2) for line in lines)}
    is_version_1 = "memory" in paths
    limit, use, prefix = _VERSION_1 if is_version_1 else _VERSION_2
    own = Path(paths.get("memory" if is_version_1 else "", "/"))
    for level in (own, *own.parents):
        folder = _CGROUPS / ("memory" if is_version_1 else "") / level.relative_to("/")
        with caught(OSError, ValueError):  # No limit reads "max".
            free = int((folder / limit).read_text()) - int((folder / use).read_text())
            stat = figures_in(folder / "memory.stat")
            yield free + stat[prefix + "active_file"] + stat[prefix + "inactive_file"]


def _free_memory(ranks: int, of_workers: int) -> int:
    """Slurm's figure counts too, as a container may hide the cgroups, and a site may have none."""
    granted = _MIB * (
        _number("SLURM_MEM_PER_NODE")
        or _number("SLURM_MEM_PER_CPU") * _number("SLURM_CPUS_ON_NODE")
        or _number("SLURM_MEM_PER_GPU") * _number("SLURM_GPUS_ON_NODE")
    )
    free = list(_free_in_cgroups())
    machine = figures_in("/proc/meminfo")
    if granted and min(free, default=math.inf) > granted:
        free.append(granted - ranks * (figures_in("/proc/self/status")["VmRSS"] + of_workers))
    return min([*free, machine["MemAvailable"]])


def room_for(footprint: Footprint, load: Load) -> tuple[float, str]:
    """How many more workers would use up what is free, and what that is."""
    if not footprint.memory:  # The kernel does not tell it.
        return 0, "memory"
    ranks, in_flight = _ranks_on_node(), load.prefetch_factor + 1
    pinned = 2 * footprint.batch_bytes  # Pinning copies each batch.
    memory = _free_memory(ranks, load.workers * (footprint.memory + in_flight * pinned))
    device = os.statvfs("/dev/shm")
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0] - len(os.listdir("/proc/self/fd"))
    # What is free for this rank, what a worker takes, and what a batch takes.
    resources = {
        "memory": (memory // ranks, footprint.memory, pinned),
        "shared_memory": (device.f_bavail * device.f_frsize // ranks, 1, footprint.batch_bytes),
        "files": (files, _FILES_PER_WORKER, footprint.batch_tensors),
    }
    return min(
        ((free - load.batches_to_come * batch) / (worker + in_flight * batch), name)
        for name, (free, worker, batch) in resources.items()
    )
