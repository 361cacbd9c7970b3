"""What `auto` knows of one data set, from pass to pass.

It decides whether the count may change at all, turns the workers' receipts into the tuner's
measurements, and keeps the tuner within the room that the job has.
"""

from __future__ import annotations

import math
import sys
import time
from typing import Any

from .choice import History
from .reach import Reach
from .room import Footprint, Load, room_for
from .samplers import has_usual_samplers, rankfits_sampler, samplers_of
from .tuner import Batch, Tuner
from .worker import Receipt

_MOST_WORKERS = 128
_MOST_BATCHES_IN_STEP = 256  # With more, its steps are out of sight, as in a CUDA graph.
_SECONDS_BETWEEN_LOOKS_AT_ROOM = 0.25


def _dependence_of(loader: Any) -> str | None:
    if not getattr(loader, "in_order", True):
        return "it takes batches out of order"
    is_rankfits = rankfits_sampler(loader) is not None
    if not is_rankfits and any(hasattr(each, "state_dict") for each in samplers_of(loader)):
        return "its sampler saves how far it has been read"
    return Reach(loader.dataset, loader.collate_fn).dependence


class Tuning:
    def __init__(self, own_workers: int, planned: int, history: History) -> None:
        self.own_workers, self.history = own_workers, history
        self.tuner, self.footprint = Tuner(own_workers, planned), Footprint()
        self.batches = 0  # that the training has received
        self.dependence: str | None = None  # why the samples depend on the count
        self.start_seconds = 0.0  # that the rank takes to start one worker
        self.most = _MOST_WORKERS  # It falls where a further worker has failed.
        self.read_epoch, self.rereads = -1, 0  # of rankfit's Sampler, to its end
        self._steps = self._batches_in_step = 0
        self._last_delivery = self._next_look = 0.0

    def look_at(self, loader: Any) -> None:
        """Before each new iterator, as the script may have changed its loader or its data set."""
        self.dependence = self.dependence or _dependence_of(loader)
        # The len() of the script's own sampler may draw random numbers, or fail.
        self._length = len(loader._index_sampler) if has_usual_samplers(loader) else sys.maxsize
        self._starts_each_pass = not loader.persistent_workers

    def measure(self, receipt: Receipt, asked: float, load: Load, is_steady: bool) -> None:
        """`is_steady` says that the batch was made at the tuner's count, with all under way."""
        tuner, steps, now = self.tuner, self.history.steps, time.monotonic()
        interval, self._last_delivery = now - self._last_delivery, now
        self.footprint = Footprint(*map(max, self.footprint, receipt.footprint))
        # Where a step takes several batches, a window ends only at the first of them.
        in_step = self._batches_in_step + 1
        begins_step = not steps or steps != self._steps or in_step > _MOST_BATCHES_IN_STEP
        self._steps, self._batches_in_step = steps, 0 if steps != self._steps else in_step
        if is_steady:
            late = max(receipt.finished - asked, 0.0)
            tuner.add(
                Batch(interval, late, receipt.making, receipt.on_cpu, receipt.waiting_for_cpu)
            )
            if begins_step and tuner.has_seen_enough(not 1 < in_step <= _MOST_BATCHES_IN_STEP):
                tuner.decide(receipt.cpus, lambda making: self._bound(load, receipt, making))
        if now >= self._next_look or tuner.count > self.most:
            self._next_look = now + _SECONDS_BETWEEN_LOOKS_AT_ROOM
            self.keep_within_room(load)

    def _bound(self, load: Load, receipt: Receipt, making: float) -> tuple[int, str]:
        """`making` is a batch's mean time."""
        more, limit = room_for(self.footprint, load)
        fitting = self.own_workers + int(max(more, 0) / 2)
        # Workers that get only a batch or two of a pass cannot be measured.
        bounds = [(fitting, limit), (min(self.most, self._length // 2), "most")]
        if self._starts_each_pass:
            # A pass of n workers takes n * start + work / n, which is least at this n.
            start = self.start_seconds + receipt.start_on_cpu / receipt.cpus
            bounds.append((round(math.sqrt(self._length * making / start)), "start"))
        return min(bounds)

    def keep_within_room(self, load: Load) -> None:
        tuner = self.tuner
        if tuner.count > self.most:
            tuner.change_to(self.most, "most")
        if (added := tuner.count - self.own_workers) > 0 and load.workers <= tuner.count:
            more, limit = room_for(self.footprint, load)
            left = max(more - (tuner.count - load.workers), 0)  # once all have started
            if added > 2 * left:
                tuner.change_to(self.own_workers + int(left / 2), limit)
