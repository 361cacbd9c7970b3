"""A pass is one loop over a loader. This module judges whether a pass feeds the training.

Nobody says which loader is the training's. What shows it is a backward pass or an optimizer step
that follows its batches. But that also follows the last batch of a validation, and the batches of
all loaders in a zip(), so the other signs here decide between those.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

# A wrapper that reads ahead has at most so many batches left when its loader has ended.
READ_AHEAD = 4


class Pass:
    def __init__(self, position: tuple[int, int] | None = None, trains: bool = False) -> None:
        self.position = position  # its sampler's epoch and step
        self.with_gradients = True  # at its first batch
        self.loader = object()  # It is the same object for all passes over one loader.
        self.starts_workers = self.has_delivered = False
        self.trains = trains
        self.validates = False
        self.ended = self.exhausted = False
        self.batches = 0
        self.batch_time = 0.0  # when the latest one came
        self.batch_step = 0  # and after how many steps that had a batch
        self.judged_at = -math.inf  # the training's step
        # What has followed its latest batch or step. Whether that is work on a batch shows later.
        self.trail = self.trail_collectives = self.trail_end = 0.0
        self.first_trail = self.usual_trail = 0.0
        self.owed: float | None = None  # after its end, how much of the trail may still be work
        self.unbooked_end = 0.0
        self.forget_unbooked()

    def forget_unbooked(self) -> None:
        """These wait until it is known what the pass is for."""
        self.turnover = 0.0  # Of its waits, those for its first batch and for its end.
        self.unbooked_batches = 0
        self.unbooked_samples: int | None = 0
        self.unbooked_wait = self.unbooked_work = self.unbooked_collectives = 0.0

    def last_batchs_work(self) -> float:
        """The most that the trail can hold of it, as other work may follow without a sign."""
        if self.owed is not None:
            return self.owed
        if self.trains or self.with_gradients:
            return self.usual_trail
        return 2 * self.usual_trail if self.batches > 1 else math.inf


class Evaluation:
    """The time from a model's eval() on. It is validation if the model is back in training mode by
    the next step, and then needs no loader of its own. Until that shows, its bookings wait here.
    """

    def __init__(self) -> None:
        self.end = self.data = self.work = self.collectives = 0.0
        self.batches = 0
        self.samples: int | None = 0
        # The latest batch may be the next step's, as many loops call train() once they have it.
        self.latest_wait = 0.0
        self.latest_samples: int | None = None

    def book(self, end: float, data: float, work: float, collectives: float) -> None:
        self.end, self.latest_wait = end, data or self.latest_wait
        self.data += data
        self.work += work
        self.collectives += collectives

    def count(self, batches: int, samples: int | None) -> None:
        self.batches += batches
        self.samples, self.latest_samples = add_samples(self.samples, samples), samples


def add_samples(some: int | None, more: int | None) -> int | None:
    return None if some is None or more is None else some + more


def feeders(
    passes: Sequence[Pass],
    last: Pass | None,
    *,
    step: int,
    steps_without_batch: int,
    beside_training: bool,
    without_loader: bool,
    with_gradients: bool,
) -> list[Pass]:
    """Those of the passes whose latest batches went into the step that has just been taken.

    last             gave the latest batch of all
    beside_training  a pass that is known to train is under way
    without_loader   the training has got along without any so far
    with_gradients   whether they were enabled when the training's batches came before
    """
    # Loaders side by side give as many batches each. The Trainer takes several for one step.
    share = last.unbooked_batches if last and not last.trains and not beside_training else 1

    def feeds(each: Pass) -> bool:
        is_alike = each.with_gradients == with_gradients
        if not each.ended and step - each.judged_at <= 2:
            return is_alike or not beside_training
        if each.validates or without_loader or not is_alike:
            return False
        if not each.ended:
            return each.unbooked_batches <= share
        if steps_without_batch > READ_AHEAD:
            return False
        if not each.exhausted:  # next(iter(loader)), which is a mere look unless the step uses it
            return each.batches == 1 and (beside_training or bool(last and last.ended))
        # A wrapper has read all of a short loader ahead.
        was_read_at_once = each.batches == 1 or each.unbooked_work < each.unbooked_wait
        return each is last and not beside_training and was_read_at_once

    return [each for each in passes if feeds(each)]
