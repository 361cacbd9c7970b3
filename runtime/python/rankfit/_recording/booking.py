"""Where the time goes that passes between two marks, and when it counts.

Time belongs to the *holder*, the pass that was last asked for a batch, and gathers there as its
trail. The trail counts once a step or the pass's next batch shows that it was work on a batch. So
whatever a program does after its training counts nowhere. account.py says what each mark does.
"""

from __future__ import annotations

import math

from .intervals import Intervals
from .passes import READ_AHEAD, Evaluation, Pass

# What the records are about.
NOTHING, INFERENCE, BARE_STEPS, LOADERS, PROGRAM = range(5)
# Where the time goes that is passing now.
WORK, COLLECTIVES, WAIT, SAVING = range(4)
_PART_NAMES = ("compute", "collectives", "data", "saving")

# So little inference, or so few steps without a loader, were only the start-up of what follows.
REHEARSAL_SECONDS = 60.0
_REHEARSAL_STEPS = 10
_IDLE_STEPS = 8  # A pass that has given no batch for so many has been left behind.
PAUSE_SECONDS = 2.0


class Booking:
    def __init__(self) -> None:
        self.intervals: Intervals | None = None  # None during the start-up
        self.now = 0.0
        self._mode = NOTHING
        self._is_probed = self._has_collectives = False

        self._spent = [0.0] * 4
        self._part = WORK
        self._fetched: Pass | None = None
        self._turnover = 0.0  # of the wait that is booked next
        self._saves = self._collectives = 0  # that are open, one inside the other
        self._in_epoch = self._waits = self._wait_holds_collectives = False  # as the program says

        self._own = Pass(trains=True)  # the program's, or that of steps without a loader
        self._holder: Pass | None = None
        self._training: list[Pass] = []
        self._with_gradients = True  # when the training's batches come
        self._loader: object = None  # the training's latest
        self._evaluation: Evaluation | None = None
        self._steps = self._fed_steps = 0  # all, and those that had a new batch

        self._epoch = -1
        self._epoch_passes: list[Pass] = []
        self._position: tuple[int, int] | None = None

    def phase(self) -> str:
        if not self.intervals:
            return "startup"
        holder = self._holder
        if self._part != SAVING and self._evaluation:
            return "validation"
        if self._part != SAVING and holder and not self._is_live(holder):
            is_odd = holder.with_gradients != self._with_gradients
            if holder.validates or is_odd or holder.unbooked_batches > READ_AHEAD:
                return "validation"
        return _PART_NAMES[self._part]

    def only_infers(self) -> bool:
        return self._mode == INFERENCE

    def _route(self) -> None:
        if self._fetched:
            self._part = WAIT
        elif self._saves:
            self._part = SAVING
        elif self._collectives and (not self._waits or self._wait_holds_collectives):
            self._part = COLLECTIVES
        else:
            self._part = WAIT if self._waits else WORK

    def _start(self, mode: int, first_batch: float) -> None:
        """Ends the start-up. What was booked before was part of it."""
        self._mode = mode
        self.intervals = Intervals(first_batch, max(self._epoch, 0), split=mode != BARE_STEPS)
        self.intervals.knows_collectives = self._has_collectives
        self.intervals.knows_validation = self._is_probed and mode != BARE_STEPS
        self.intervals.knows_saving = self._is_probed

    def _is_rehearsal(self) -> bool:
        if not self.intervals:
            return True
        is_short = self.intervals.seconds < REHEARSAL_SECONDS
        if self._mode == LOADERS:  # A batch was taken to try the model out.
            has_left = all(each.ended and not each.exhausted for each in self._training)
            return self._fed_steps == 1 and has_left and is_short
        if self._mode == BARE_STEPS:
            return self._steps <= _REHEARSAL_STEPS
        return self._mode == INFERENCE and is_short

    def _longest_work(self) -> float:
        """What lasts longer than this is no work on a batch."""
        return max(10 * self.intervals.longest_step if self.intervals else 0.0, PAUSE_SECONDS)

    def _is_live(self, each: Pass) -> bool:
        """Whether its time is steady state."""
        return each.trains or self._mode == INFERENCE

    def _is_under_way(self, each: Pass) -> bool:
        return not each.ended and self._fed_steps - each.batch_step <= _IDLE_STEPS

    def _book(self, end: float, data: float, work: float, collectives: float) -> None:
        turnover = 0.0
        if data and self._turnover:
            turnover, self._turnover = min(self._turnover, data), 0.0
        if self._evaluation:
            self._evaluation.book(end, data, work, collectives)
        elif self.intervals and (self._in_epoch or self._mode != PROGRAM):
            self.intervals.add_steady(end, data, work, collectives, turnover)

    def _take_turnover(self, each: Pass) -> None:
        self._turnover += each.turnover * each.starts_workers
        each.turnover = 0.0

    def _book_wait(self, each: Pass) -> None:
        self._take_turnover(each)
        self._book(each.batch_time, each.unbooked_wait, 0.0, 0.0)

    def _is_look(self, each: Pass) -> bool:
        """As next(iter(loader)) takes at the training's loader. A wrapper reads one batch more."""
        is_alike = each.loader is self._loader and each.with_gradients == self._with_gradients
        return is_alike and each.batches <= 2 and not each.exhausted

    def _count(self, steps: int, samples: int | None) -> None:
        if self._evaluation:
            self._evaluation.count(steps, samples)
        elif self.intervals and self._mode != PROGRAM:
            self.intervals.count(steps, samples)

    def _hand_over(self, successor: Pass | None) -> None:
        spent, holder = self._spent, self._holder
        if holder:
            holder.trail += spent[WORK] + spent[COLLECTIVES]
            holder.trail_collectives += spent[COLLECTIVES]
            holder.trail_end = self.now
            if holder.ended and holder is not successor:
                self._close_trail(holder)
        spent[WORK] = spent[COLLECTIVES] = 0.0
        self._holder = successor

    def _book_holders_trail(self, holder: Pass) -> float:
        """A short cut for most steps. Gives the trail, which is all work on a batch."""
        spent = self._spent
        work, collectives = spent[WORK], spent[COLLECTIVES]
        if holder.trail or not holder.trains:
            self._hand_over(holder)
            seconds = holder.trail
            self._book_trail(holder)
            return seconds
        spent[WORK] = spent[COLLECTIVES] = 0.0
        self._book(self.now, 0.0, work, collectives)
        return work + collectives

    def _book_trail(self, each: Pass, limit: float = math.inf) -> None:
        """Counts its beginning as work on a batch, and forgets the rest."""
        seconds, collectives, end = each.trail, each.trail_collectives, each.trail_end
        if not seconds:
            return
        each.trail = each.trail_collectives = 0.0
        if seconds > limit:
            seconds, collectives, end = limit, collectives * limit / seconds, end - seconds + limit
        if self._is_live(each):
            self._book(end, 0.0, seconds - collectives, collectives)
        else:
            each.unbooked_work += seconds - collectives
            each.unbooked_collectives += collectives
            each.unbooked_end = end

    def _close_trail(self, each: Pass) -> None:
        self._book_trail(each, each.last_batchs_work())
        each.owed = 0.0
        if each.validates:
            self._book_validation(each)

    def _book_validation(self, each: Pass) -> None:
        seconds = each.unbooked_wait + each.unbooked_work + each.unbooked_collectives
        if self.intervals and seconds:
            self.intervals.add_aside(each.unbooked_end, seconds)
        each.forget_unbooked()
        each.validates = True

    def _take_for_validation(self, each: Pass) -> None:
        self._book_trail(each, each.last_batchs_work())
        if self._is_look(each):
            each.forget_unbooked()
        else:
            self._book_validation(each)

    def _begin_epoch_with(self, passes: list[Pass]) -> None:
        """Unless the loaders that began the present one are still under way."""
        before = self._epoch_passes
        if self._mode == PROGRAM or any(map(self._is_under_way, before)):
            return
        position = passes[0].position
        # A sampler that nobody moves on says nothing about the epoch.
        if position and position != self._position:
            self._epoch = position[0]
        elif not before or any(each.exhausted or each.batches > 1 for each in before):
            self._epoch += 1
        self._position, self._epoch_passes = position, passes
        if self.intervals:
            self.intervals.begin_epoch(self._epoch)

    def _forget_rehearsal(self) -> None:
        self.intervals, self._mode, self._position = None, NOTHING, None
        self._epoch, self._epoch_passes = -1, []
        self._own.trail = self._own.trail_collectives = 0.0
