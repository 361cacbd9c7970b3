"""Sums the booked time up in the intervals of docs/formats.md, and keeps their number small.

An interval ends with its epoch, or once it has lasted a tenth of the training so far. After the
first epochs, short ones share an interval. A piece of time that is unusually long gets one of its
own, so that a reader can take a suspension out of the right part. Times are time.monotonic()'s.
"""

from __future__ import annotations

from typing import Any

_SHORTEST_SECONDS = 2.0
_INTERVALS_PER_AGE = 10
_SINGLE_EPOCHS = 100
_LONG_SECONDS = 2.0
_LONG_STEPS = 10
# So many long pieces get an interval at first, and each ordinary interval earns a share of another.
_LONG_PIECES = 16
_LONG_PIECES_EARNED = 0.2


class Intervals:
    def __init__(self, first_batch: float, epoch: int, split: bool) -> None:
        self.first_batch = first_batch
        self.ended: list[dict[str, Any]] = []  # The writer takes them away.
        self.seconds = self.longest_step = 0.0  # of steady state
        self.knows_collectives = self.knows_validation = self.knows_saving = False
        self._epoch = epoch
        self._split = split  # whether data can be told from compute
        self._end = first_batch
        self._single_epochs = _SINGLE_EPOCHS
        self._long_pieces: float = _LONG_PIECES
        self._latest_long: dict[str, float] = {}
        self._seconds_at_step = 0.0
        self._all_steps = 0
        self._knows_samples = False  # of the latest batch
        self._begin(with_epoch=True)

    def _begin(self, with_epoch: bool) -> None:
        self._first_epoch, self._epochs, self._with_epoch = self._epoch, 1, with_epoch
        self._start = self._end
        self._length = max((self._end - self.first_batch) / _INTERVALS_PER_AGE, _SHORTEST_SECONDS)
        self._data = self._compute = self._collectives = self._validation = self._saving = 0.0
        self._turnover = 0.0  # of data
        self._samples: int | None = 0
        self._steps = 0

    def current(self) -> dict[str, Any] | None:
        """The interval under way, unless there is nothing to say of it."""
        data, compute, collectives, validation, saving = parts = [
            round(part, 6)
            for part in (
                self._data,
                self._compute,
                self._collectives,
                self._validation,
                self._saving,
            )
        ]
        if not (any(parts) or self._steps or self._with_epoch):
            return None
        return {
            "type": "interval",
            "time": self._end,
            "epoch": self._first_epoch,
            **({"epochs": self._epochs} if self._epochs > 1 else {}),
            # The extra microsecond makes the parts fit into it as doubles too.
            "seconds": round(data + compute + collectives + 1e-6, 6),
            "data": data if self._split else None,
            **({"turnover": round(self._turnover, 6)} if self._turnover else {}),
            "compute": compute if self._split else None,
            "collectives": collectives if self.knows_collectives else None,
            "validation": validation if self.knows_validation or validation else None,
            "saving": saving if self.knows_saving else None,
            "samples": self._samples if self._steps or self._knows_samples else None,
            "steps": self._steps,
        }

    def _cut(self, with_epoch: bool = False) -> None:
        if line := self.current():
            self.ended.append(line)
        self._begin(with_epoch)

    def begin_epoch(self, epoch: int) -> None:
        """An epoch has a loader, so from here on data can be told from compute."""
        if epoch == self._epoch and self._split:
            return
        self._epoch = epoch
        self._single_epochs -= 1
        is_due = self._end - self._start >= self._length
        if self._single_epochs >= 0 or is_due or not self._with_epoch or not self._split:
            self._long_pieces += is_due * _LONG_PIECES_EARNED
            self._cut(with_epoch=True)
            self._split = True
        else:
            self._epochs = max(self._epochs, epoch - self._first_epoch + 1)

    def _is_long(self, part: str, seconds: float) -> bool:
        if seconds < _LONG_SECONDS or seconds * self._all_steps < _LONG_STEPS * self.seconds:
            return False
        # What comes with every epoch must leave some for what does not.
        recurs = seconds < 1.5 * self._latest_long.get(part, 0.0)
        self._latest_long[part] = seconds
        if self._long_pieces < (_LONG_PIECES / 2 if recurs else 1):
            return False
        self._long_pieces -= 1
        return True

    def _make_room(self, part: str, end: float, seconds: float) -> bool:
        """Before a piece is added. True if it is to stay alone."""
        is_long = self._is_long(part, seconds)
        if is_long or self._is_long("gap", end - seconds - self._end):
            if self._end > self._start or self._steps:
                self._cut()
            self._start = end - seconds
        # An interval of several epochs waits for the end of one, if that comes soon.
        elif self._end - self._start >= self._length * min(self._epochs, 2):
            self._long_pieces += _LONG_PIECES_EARNED
            self._cut()
        return is_long

    def add_steady(
        self, end: float, data: float, compute: float, collectives: float, turnover: float = 0.0
    ) -> None:
        seconds = data + compute + collectives
        is_long = (
            seconds >= _LONG_SECONDS
            or end - self._end >= _LONG_SECONDS
            or self._end - self._start >= self._length
        ) and self._make_room("data" if data else "compute", end, seconds)
        self._data += data
        self._turnover += turnover
        self._compute += compute
        self._collectives += collectives
        self.seconds += seconds
        if end > self._end:
            self._end = end
        if is_long:
            self._cut()

    def add_aside(self, end: float, validation: float = 0.0, saving: float = 0.0) -> None:
        is_long = self._make_room("saving" if saving else "validation", end, validation + saving)
        self._validation += validation
        self._saving += saving
        self._end = max(self._end, end)
        if is_long:
            self._cut()

    def count(self, steps: int, samples: int | None) -> None:
        """A negative number takes back steps, as far as they are in the interval under way."""
        self._steps = max(self._steps + steps, 0)
        self._all_steps += steps
        if steps:
            self._knows_samples = samples is not None
        if self._samples is not None:
            self._samples = None if samples is None else self._samples + samples
        if self.seconds - self._seconds_at_step > self.longest_step:
            self.longest_step = self.seconds - self._seconds_at_step
        self._seconds_at_step = self.seconds
