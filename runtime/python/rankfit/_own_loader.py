"""This module follows a loader that has no rankfit.Sampler, so that a candidate can resume in it.

All that is known of such a loader is how many batches it has given. It resumes by reading past as
many, which finds the same place only at the same world size.
"""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from ._error import Error
from ._rung import job_number
from ._seeds import Seeds, samplers_of

ENDLESS = sys.maxsize


def begin_epoch(loader: Any, seeds: Seeds, epoch: int) -> None:
    for part in (*samplers_of(loader), getattr(loader, "dataset", None)):
        if part is not None and hasattr(part, "set_epoch"):
            part.set_epoch(epoch)
    seeds.begin_pass(loader, epoch)


def check_world_size(state: Mapping[str, Any], size: int) -> None:
    if (saved := state.get("world_size", size)) != size:
        raise Error(
            f"a loader without a rankfit.Sampler cannot go from world size {saved} to {size}; set "
            f"resources.allowed_world_sizes: [{saved}], or use a rankfit.Sampler"
        )


class OwnLoader:
    """What a Candidate needs of a Sampler. A stream is one endless epoch, read round and round."""

    def __init__(self, loader: Any, world_size: int) -> None:
        if hasattr(loader, "num_samples") or not hasattr(loader, "__iter__"):
            raise Error(f"that is a {type(loader).__name__}; give a rankfit.Sampler, or the loader")
        self.accumulation_steps = job_number("RANKFIT_ACCUMULATION_STEPS", 1)
        try:
            self.steps_per_epoch = len(loader) // self.accumulation_steps
        except TypeError:
            self.steps_per_epoch = ENDLESS
        if not self.steps_per_epoch:
            raise Error(f"a step takes {self.accumulation_steps} batches; give the loader as many")
        batch = getattr(loader, "batch_size", None) or 0
        self.global_batch_size = batch * self.accumulation_steps * world_size  # 0 if unknown
        self.epoch = self.step = 0
        self._loader, self._world_size = loader, world_size

    def begin(self, seeds: Seeds, epoch: int) -> None:
        begin_epoch(self._loader, seeds, epoch)

    def microsteps(self, loader: Any, seeds: Seeds) -> Iterator[tuple[Any, bool]]:
        epoch, each = self.epoch, self.accumulation_steps
        count, done, wanted = 0, self.step * each, self.steps_per_epoch * each
        for lap in itertools.count(epoch):
            before = count
            if seeds.epoch != lap:
                self.begin(seeds, lap)
            for count, batch in enumerate(seeds.each(loader), before + 1):
                if count > wanted:
                    return
                if count > done:
                    ended, self.step = divmod(count // each, self.steps_per_epoch)
                    self.epoch = epoch + ended
                    yield batch, count % each == 0
            if count == wanted:
                return
            if count == before:
                raise Error(f"the loader ended after {count} batches; give one that starts again")

    def state_dict(self) -> dict[str, int]:
        return {"epoch": self.epoch, "step": self.step, "world_size": self._world_size}

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        check_world_size(state, self._world_size)
        self.epoch, self.step = state["epoch"], state["step"]
