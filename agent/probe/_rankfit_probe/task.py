"""The task that this process descends from, as planner/ranks/rank_environment.c describes it.

rankfit puts the task's place in its world into one variable, which every Python process under the
task inherits. The guard reads it to judge a call, and removes it once a training has passed.
"""

from __future__ import annotations

import os
from typing import NamedTuple

from . import GUARD_VARIABLE

_BATCH_SCRIPT = "started_by=sbatch"


class Task(NamedTuple):
    """A task is a rank, or belongs to a launcher and is alone on its node."""

    started_by: str  # "srun" or "rankfit"
    number: int
    local_number: int
    node: int
    tasks: int
    nodes: int
    world_size: int
    address: str
    port: int

    @property
    def shares_its_node(self) -> bool:
        return self.tasks > self.nodes


def in_batch_script() -> bool:
    """From Slurm 26.05 on a script has a step's id too, which is negative."""
    is_in_step = os.environ.get("SLURM_STEP_ID", "").isdigit()
    return os.environ.get(GUARD_VARIABLE) == _BATCH_SCRIPT and not is_in_step


def current_task() -> Task | None:
    """None outside a world, and once this process, or one that started it, has been released."""
    text = os.environ.get(GUARD_VARIABLE)
    if not text or text == _BATCH_SCRIPT:
        return None
    fields = dict(pair.split("=", 1) for pair in text.split(";"))
    numbers = ("number", "local_number", "node", "tasks", "nodes", "world_size", "port")
    counts = {name: int(fields[name]) for name in numbers}
    return Task(started_by=fields["started_by"], address=fields["address"], **counts)


def release() -> None:
    """Whatever this process starts from now on is its own business."""
    os.environ.pop(GUARD_VARIABLE, None)
