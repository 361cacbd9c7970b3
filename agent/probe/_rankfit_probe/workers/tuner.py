"""Decides how many workers a loader needs, from the times of its batches. It does no I/O.

While batches come late, the count jumps to what their lateness calls for, and a step that brought
little is taken back. Where workers idle for long, it falls. Each mistake makes the tuner slower to
try the same again, so the count settles.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

# Takes a batch's mean time. Gives the most workers that there may be, and what sets that limit.
Bound = Callable[[float], tuple[int, str]]
_FED = 0.98  # of the time, the next batch was ready
_HUNGRY = 0.7
_HEADROOM = 1.25
_HEADROOM_WHEN_CUTTING = 1.5
_LARGEST_JUMP = 4
_CROWDED = 0.25  # of a batch's time, its worker waited for a CPU
_WORTHWHILE = 0.4  # of the gain that more workers should have brought
_FEWEST_BATCHES, _SHORTEST_SECONDS, _LONG_SECONDS = 6, 0.1, 30.0  # of a window
_LONGEST_STRETCH, _STRETCH_FOR_CUTTING = 16, 4
_FIRST_PATIENCE = 4  # windows at full stretch, before a count that has failed is tried again


class Batch(NamedTuple):
    """In seconds."""

    interval: float  # since the training got the one before
    late: float  # from the training's request until a worker had made it
    making: float  # of which:
    on_cpu: float
    waiting_for_cpu: float


class _Window(NamedTuple):
    workers: int
    duty: float
    speed: float  # batches a second


def _useful_workers(before: _Window, after: _Window) -> int:
    """Speed shows no gain while another rank is slower, and duty none if steps have got quicker."""
    gain = max(after.duty / before.duty, after.speed / before.speed)
    hoped = min(after.workers / before.workers, 1 / before.duty)
    if after.duty >= _FED or gain - 1 >= _WORTHWHILE * (hoped - 1):
        return after.workers
    return before.workers if gain < 1 / _FED else math.ceil(before.workers * gain * _HEADROOM)


class Tuner:
    def __init__(self, count: int, planned: int) -> None:
        self.count = count
        self.limit: str | None = None  # what keeps it from more workers, while batches are late
        self._planned = planned
        self._sums: list[float] = [0.0] * len(Batch._fields)
        self._batches, self._longest = 0, 0.0
        self._stretch = 1  # Windows grow while nothing changes, and so does their evidence.
        self._was_late = True  # One late window may be a hiccup, unless it is the first.
        self._trial: _Window | None = None  # before a rise
        self._pause, self._patience = 0.0, _FIRST_PATIENCE
        self._has_cut, self._headroom = False, _HEADROOM_WHEN_CUTTING

    def add(self, batch: Batch) -> None:
        self._sums = [total + part for total, part in zip(self._sums, batch)]
        self._batches += 1
        self._longest = max(self._longest, batch.interval - batch.late)

    def has_seen_enough(self, is_step_of_one_batch: bool) -> bool:
        """Equal workers deliver in bursts, so only whole rounds of them give a true mean."""
        fewest, seconds = max(_FEWEST_BATCHES, 2 * self.count), self._sums[0]
        if self._batches < fewest or (self._batches % self.count and is_step_of_one_batch):
            return False
        is_full = self._batches >= fewest * self._stretch
        return seconds >= (_SHORTEST_SECONDS * self._stretch if is_full else _LONG_SECONDS)

    def change_to(self, count: int, limit: str | None) -> None:
        self.count, self.limit, self._trial = count, limit, None
        self._sums = [0.0] * len(Batch._fields)
        self._batches, self._longest = 0, 0.0

    def decide(self, cpus: int, bound: Bound) -> None:
        sums, before, trial = Batch(*self._sums), self.count, self._trial
        duty = max(1 - sums.late / sums.interval, 0.001)
        window, is_late = _Window(before, duty, self._batches / sums.interval), duty < _FED
        is_crowded = sums.waiting_for_cpu >= _CROWDED * sums.making
        count, limit = before, self.limit if is_late else None
        self._pause -= self._stretch / _LONGEST_STRETCH
        if trial and (useful := _useful_workers(trial, window)) < before:
            count, limit = useful, "cpus" if is_crowded else "no_gain"
            self._pause, self._patience = self._patience, 16 * self._patience
        elif is_late and not is_crowded:
            if self._was_late and self._pause <= 0:
                count, limit = self._more(sums, duty, cpus, bound)
        else:
            count, limit = self._fewer(sums), "cpus" if is_late else None
        self.change_to(count, limit)
        self._was_late = is_late
        if count > before:
            self._trial = window
            self._stretch = 1 if duty < _HUNGRY else self._stretch
        else:
            self._stretch = min(2 * self._stretch, _LONGEST_STRETCH)

    def _more(self, sums: Batch, duty: float, cpus: int, bound: Bound) -> tuple[int, str | None]:
        wanted = math.ceil(self.count * _HEADROOM / duty)
        wanted = min(wanted, max(_LARGEST_JUMP * self.count, self._planned))
        # Workers that sleep for part of a batch share a CPU.
        per_cpu = (sums.making - sums.waiting_for_cpu) / max(sums.on_cpu, 1e-9)
        by_cpus = int(cpus * max(per_cpu, 1)) + 1, "cpus"
        most, limit = min(bound(sums.making / self._batches), by_cpus)
        if most <= self.count:
            return self.count, limit
        if self._has_cut:
            self._has_cut, self._headroom = False, self._headroom * _HEADROOM_WHEN_CUTTING
        return min(wanted, most), None

    def _fewer(self, sums: Batch) -> int:
        """The longest step is left out, as it may have held a validation or a checkpoint."""
        seconds = max(sums.interval - self._longest, 1e-9)
        needed = max(math.ceil(self._headroom * (sums.making - sums.waiting_for_cpu) / seconds), 1)
        if self._stretch < _STRETCH_FOR_CUTTING or needed * _HEADROOM_WHEN_CUTTING > self.count:
            return self.count
        self._has_cut = True
        return needed
