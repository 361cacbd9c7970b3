"""Books the time between a training's marks as data, compute, collectives, validation or saving.

The account is arithmetic alone: it gets marks in order, each a method of its own with a time and an
argument. Where the program speaks for itself, through progress() or a callback, its word decides on
epochs, steps and samples, and the probe's marks add what it leaves unsaid.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any

from .booking import (
    BARE_STEPS,
    COLLECTIVES,
    INFERENCE,
    LOADERS,
    NOTHING,
    PAUSE_SECONDS,
    PROGRAM,
    REHEARSAL_SECONDS,
    SAVING,
    WAIT,
    WORK,
    Booking,
)
from .passes import READ_AHEAD, Evaluation, Pass, add_samples, feeders

Mark = tuple[Callable[["Account", Any], None], float, Any]

_MOST_STEPS_ON_ONE_BATCH = 32
_MOST_UNJUDGED = 16
_STEPS_BETWEEN_EVALUATIONS = 4
_AT_ONCE_SECONDS = 0.01


class Account(Booking):
    def __init__(self) -> None:
        super().__init__()
        self._infers = self._compiles = False
        self._last: Pass | None = None  # It gave the latest batch.
        self._fetch_began = 0.0
        self._unjudged: list[Pass] = []
        self._stepped: Pass | None = None  # the holder, if a step is the latest that happened
        self._after_step: float | None = None  # how long it then took to ask for a batch

        self._has_trained = self._has_new_batch = self._has_new_gradients = False
        self._steps_without_batch = self._steps_per_batch = 0
        self._optimizers: set[int] = set()  # those that have taken the latest step
        self._evaluated_at = 0  # the step
        self._step_work = 0.0  # up to the latest backward pass

    def take(self, marks: Iterable[Mark]) -> None:
        spent = self._spent
        for method, time, argument in marks:
            if time > self.now:
                spent[self._part] += time - self.now
                self.now = time
            method(self, argument)

    # ---- What the probe sees of loaders ----

    def note_probe(self, _: None) -> None:
        self._is_probed = True

    def note_inference(self, _: None) -> None:
        """The program runs a model, so its loaders matter even if it never trains."""
        self._infers = True

    def begin_fetch(self, each: Pass) -> None:
        if self._waits:  # The program counts this batch itself.
            each.trains, self._loader = True, each.loader
            self._book(self.now, each.unbooked_wait, 0.0, 0.0)
            each.forget_unbooked()
        elif self._in_epoch and not self._has_trained:
            return  # Without steps to go by, all of the program's compute stays compute.
        else:
            if not each.trains:
                self._take_for_training()  # A loader of its own tells more about a validation.
            if self._stepped and each.trains:
                self._after_step = self._spent[WORK] + self._spent[COLLECTIVES]
            if each is not self._holder:
                self._hand_over(each)
            each.usual_trail = self._book_holders_trail(each)
            if each.batches == 1:
                each.first_trail = each.usual_trail
            if not each.ended:
                each.owed = None
        self._fetched, self._part, self._stepped = each, WAIT, None
        self._fetch_began = self.now

    def _end_fetch(self, exhausted: bool = False) -> Pass | None:
        """Gives the pass, unless its batches are the program's to count."""
        each, self._fetched = self._fetched, None
        self._route()
        if each and (exhausted or not each.has_delivered):
            each.turnover += self.now - self._fetch_began
            if each.trains:
                self._take_turnover(each)
        if not each or self._waits:
            return None
        wait, self._spent[WAIT] = self._spent[WAIT], 0.0
        if each.trains or self._mode == INFERENCE:
            self._book(self.now, wait, 0.0, 0.0)
        else:
            each.unbooked_wait += wait
            each.unbooked_end = self.now
        return each

    def end_fetch(self, exhausted: bool) -> None:
        """No batch has come of it."""
        fetched = self._fetched
        self._end_fetch(exhausted)
        if fetched and exhausted and not fetched.ended:
            fetched.ended = fetched.exhausted = True
            # A wrapper that reads ahead asked for its second batch at once, and still has one.
            fetched.owed = max(fetched.usual_trail - fetched.first_trail, 0.0)
            if fetched.batches == 1 and fetched.first_trail < _AT_ONCE_SECONDS:
                fetched.owed = self._longest_work()

    def deliver(self, samples: int | None) -> None:
        fetched = self._fetched
        if fetched and self._mode == INFERENCE and not fetched.batches:
            self._begin_epoch_with([fetched])
        each = self._end_fetch()
        if fetched:
            fetched.has_delivered = True
        if not each:
            return
        each.batches += 1
        each.batch_time, each.batch_step = self.now, self._fed_steps
        self._last = each
        if each.trains:
            self._has_new_batch = True
            self._count(1, samples)
            return
        if self._mode == NOTHING and self._infers:
            self._begin_epoch_with([each])
            self._start(INFERENCE, self.now)
        if self._mode == INFERENCE:
            self._count(1, samples)
        self._hold(each, samples)

    def _hold(self, each: Pass, samples: int | None) -> None:
        """Keeps a batch until the next step shows what it was for."""
        # A long validation is not kept out of the records until then.
        work = each.unbooked_work + each.unbooked_collectives
        is_long = work >= PAUSE_SECONDS or each.unbooked_wait >= REHEARSAL_SECONDS
        if self.intervals and (each.validates or (is_long and each.unbooked_batches > READ_AHEAD)):
            self._book_validation(each)
        each.unbooked_batches += 1
        each.unbooked_samples = add_samples(each.unbooked_samples, samples)
        if each not in self._unjudged:
            self._unjudged.append(each)
            if len(self._unjudged) > _MOST_UNJUDGED:
                self._take_for_validation(self._unjudged.pop(0))

    def drop(self, each: Pass) -> None:
        """Its loop was left, or its loader has begun another."""
        if not each.ended:
            if each is self._holder:
                self._hand_over(each)
            self._close_trail(each)
            each.ended = True

    # ---- What the probe sees of steps ----

    def note_compilation(self, _: None) -> None:
        """The first step was spent on compiling the model, so it is start-up."""
        self._compiles = True

    def backward(self, _: None) -> None:
        self._has_new_gradients = True
        if not self._evaluation and not self._unjudged:
            self._step_work = self._spent[WORK] + self._spent[COLLECTIVES]
        self._train()
        if not self._optimizers:  # The program may update its weights by hand.
            self._count_step()

    def step(self, optimizer: int) -> None:
        is_first = not self._optimizers
        if is_first:  # So the backward passes until now were no steps of their own.
            if self._mode == BARE_STEPS:
                self._count(-self._steps, None)
            self._steps_without_batch = 0
        self._train()
        # Several optimizers make one step together, and one may call another.
        if is_first or (optimizer in self._optimizers and self._has_new_gradients):
            self._optimizers = {optimizer}
            self._count_step()
        self._optimizers.add(optimizer)
        self._has_new_gradients = False

    def _train(self) -> None:
        self._has_trained = True
        if self._evaluation:
            self._take_for_training()
        if self._unjudged or self._mode == NOTHING:
            self._judge()
        holder = self._holder
        if not holder or self._waits:
            return
        if holder.ended and self._fed_steps > 1 and not self._has_new_batch:
            # Long after a pass's last batch, a step belongs to something else.
            self._hand_over(holder)
            if holder.trail > self._longest_work():
                self._book_trail(holder, holder.usual_trail)
        self._book_holders_trail(holder)
        self._stepped = holder
        holder.owed = PAUSE_SECONDS if self._after_step is None else self._after_step
        if self._has_new_batch:
            self._has_new_batch = False
            self._fed_steps += 1
            self._steps_per_batch, self._steps_without_batch = self._steps_without_batch, 0

    def _judge(self) -> None:
        """A step has been taken, so it shows what the batches since the one before were for."""
        passes = [each for each in self._unjudged if not each.trains]
        self._unjudged.clear()
        fed = self._find_feeders(passes)
        has_loop = self._mode != PROGRAM and any(not each.ended for each in fed)
        if self._mode == INFERENCE and not self._is_rehearsal():
            self._mode = LOADERS
            for each in passes:
                each.forget_unbooked()
        elif self._mode == INFERENCE or (has_loop and self._is_rehearsal()):
            self._forget_rehearsal()

        holder, trail, collectives = self._holder, 0.0, 0.0
        if holder and not holder.trains and holder not in fed:
            # The step came straight after a validation, so it has most of that one's trail.
            self._hand_over(holder)
            limit = holder.usual_trail if holder.owed is None else holder.owed
            trail = max(holder.trail - limit, 0.0)
            collectives = min(holder.trail_collectives, trail)
            holder.trail -= trail
            holder.trail_collectives -= collectives
            self._holder = None
        for each in passes:
            each.judged_at = self._steps
            if each not in fed:
                if self._is_look(each):
                    self._book_wait(each)
                self._take_for_validation(each)
        if fed:
            self._adopt(fed)
        elif self._mode == NOTHING:
            self._start(BARE_STEPS, self.now)
            self._spent[WORK] = self._spent[COLLECTIVES] = trail = collectives = 0.0
        if not self._holder and (self._in_epoch or self._mode != PROGRAM):
            self._holder = self._training[-1] if self._mode == LOADERS and self._training else None
            self._holder = self._holder or self._own
            self._book(self.now, 0.0, trail - collectives, collectives)

    def _find_feeders(self, passes: list[Pass]) -> list[Pass]:
        last = self._last
        fed = feeders(
            passes,
            last,
            step=self._steps,
            steps_without_batch=self._steps_without_batch,
            beside_training=self._in_epoch or any(map(self._is_under_way, self._training)),
            without_loader=self._mode == BARE_STEPS and not self._is_rehearsal(),
            with_gradients=self._with_gradients,
        )
        is_first_step = self._mode in (NOTHING, INFERENCE)
        return [last] if not fed and is_first_step and last and not last.ended else fed

    def _adopt(self, passes: list[Pass]) -> None:
        """These feed the training from now on."""
        self._begin_epoch_with(passes)
        is_first = self._mode == NOTHING
        if is_first:
            first_batch = max(each.batch_time for each in passes)
            self._start(LOADERS, self.now if self._compiles else first_batch)
            if self._compiles:
                self._spent[WORK] = self._spent[COLLECTIVES] = 0.0
        elif self._mode == BARE_STEPS:
            self._mode = LOADERS
        for each in passes:
            each.trains, each.validates = True, False
            if not is_first:
                self._book_wait(each)
                self._book(each.batch_time, 0.0, each.unbooked_work, each.unbooked_collectives)
            elif each is not self._holder:
                each.trail = each.trail_collectives = 0.0
            self._count(each.unbooked_batches, each.unbooked_samples)
            each.forget_unbooked()
        self._loader = passes[-1].loader
        self._training = [*filter(self._is_under_way, self._training), *passes]
        self._with_gradients = passes[-1].with_gradients
        self._has_new_batch = True

    def _count_step(self) -> None:
        self._steps += 1
        self._steps_without_batch += 1
        if self._mode == BARE_STEPS:
            self._count(1, None)
        elif self._steps_without_batch > READ_AHEAD and self._mode == LOADERS and self.intervals:
            self._count_step_without_batch(self.intervals.first_batch)

    def _count_step_without_batch(self, first_batch: float) -> None:
        steps = self._steps_without_batch
        has_loader = any(not each.ended for each in self._training)
        if self._fed_steps > 1:
            # The loader's batches have been kept, as itertools.cycle() does.
            if not has_loader and self._steps_per_batch <= 1:
                self._count(READ_AHEAD if steps == READ_AHEAD + 1 else 1, None)
        elif not self._optimizers and steps <= sum(each.batches for each in self._training):
            return  # These may be the backward passes of one step, whose batches came at once.
        elif not has_loader or steps > _MOST_STEPS_ON_ONE_BATCH:
            # The program only took a look at that loader, and gets its batches elsewhere.
            for each in self._training:
                each.trains = False
            self._forget_rehearsal()
            self._training, self._holder, self._fed_steps = [], self._own, 0
            self._start(BARE_STEPS, first_batch)
            self._book(self.now, 0.0, self.now - first_batch, 0.0)
            self._count(steps, None)

    # ---- A validation without a loader of its own ----

    def begin_evaluation(self, _: None) -> None:
        steps, self._evaluated_at = self._steps - self._evaluated_at, self._steps
        holder = self._holder
        # What comes with nearly every step is part of it, as a teacher's or a policy's output is.
        if steps < _STEPS_BETWEEN_EVALUATIONS or not holder or not holder.trains or self._waits:
            return
        self._hand_over(holder)
        self._book_trail(holder, holder.last_batchs_work() if holder.ended else math.inf)
        holder.owed = 0.0
        self._evaluation, self._stepped = self._evaluation or Evaluation(), None

    def end_evaluation(self, within_step: bool) -> None:
        """The model is in training mode again. `within_step` says that a step has shown that."""
        evaluation, holder = self._evaluation, self._holder
        if not evaluation or not holder or not self.intervals:
            return
        self._hand_over(holder)
        kept = 0.0
        if within_step:
            kept = holder.trail if evaluation.batches else min(self._step_work, holder.trail)
        self._book_trail(holder, holder.trail - kept)
        self._evaluation, self._spent[WORK] = None, kept
        if within_step and evaluation.batches:
            evaluation.data -= evaluation.latest_wait
            self._book(evaluation.end, evaluation.latest_wait, 0.0, 0.0)
            self._count(1, evaluation.latest_samples)
        seconds = evaluation.data + evaluation.work + evaluation.collectives
        self.intervals.add_aside(evaluation.end, seconds)

    def _take_for_training(self) -> None:
        evaluation, self._evaluation = self._evaluation, None
        if evaluation:
            self._book(evaluation.end, evaluation.data, evaluation.work, evaluation.collectives)
            self._count(evaluation.batches, evaluation.samples)

    # ---- Collectives and saving ----

    def begin_collective(self, _: None) -> None:
        self._collectives += 1
        self._route()
        if self._part == COLLECTIVES:
            self._has_collectives = True
            if self.intervals:
                self.intervals.knows_collectives = True

    def end_collective(self, _: None) -> None:
        self._collectives = max(self._collectives - 1, 0)
        self._route()

    def begin_save(self, _: None) -> None:
        self._saves += 1
        self._route()

    def end_save(self, _: None) -> None:
        self._saves = max(self._saves - 1, 0)
        self._route()
        seconds, self._spent[SAVING] = self._spent[SAVING], 0.0
        if self.intervals and seconds:
            self.intervals.add_aside(self.now, saving=seconds)

    # ---- What the program says ----

    def wait(self, epoch_and_kind: tuple[int, bool]) -> None:
        self._take_for_training()
        if self._mode != PROGRAM:
            if self._is_rehearsal():
                self._forget_rehearsal()
            self._mode = PROGRAM
        if self._in_epoch:
            self._end_programs_phase()
        else:
            self._end_passes()
        self._epoch, self._wait_holds_collectives = epoch_and_kind
        if self.intervals:
            self.intervals.begin_epoch(self._epoch)
        self._holder = self._own
        self._in_epoch = self._waits = True
        self._collectives = 0  # A mark that an exception has left open ends here.
        self._route()

    def batch(self, samples: int | None) -> None:
        if not self._in_epoch:
            return
        self._end_programs_phase()
        if not self.intervals:
            self._start(PROGRAM, self.now)
        if self.intervals:
            self.intervals.count(1, samples)

    def end_epoch(self, _: None) -> None:
        if self._in_epoch:
            self._end_programs_phase()
            self._in_epoch, self._holder = False, None

    def _end_programs_phase(self) -> None:
        self._take_for_training()
        holder = self._holder
        self._hand_over(self._own)
        if holder and holder is not self._own and holder.trains:
            self._book_trail(holder)
        self._book_trail(self._own)
        if self._waits:
            self._book(self.now, self._spent[WAIT], 0.0, 0.0)
            self._spent[WAIT], self._waits = 0.0, False
            self._route()

    def _end_passes(self) -> None:
        self._hand_over(None)
        for each in self._unjudged:
            if self._is_live(each):
                self._close_trail(each)
            else:
                self._take_for_validation(each)
        self._unjudged.clear()

    def close(self, _: None) -> None:
        """The process ends."""
        if self._evaluation and self._holder:
            self._hand_over(self._holder)
            self._close_trail(self._holder)
            self.end_evaluation(False)
        if self._in_epoch:
            self.end_epoch(None)
        if self._stepped and self._after_step is None:
            self._stepped.owed = 0.0
        self._end_passes()
        for each in self._training:
            self._close_trail(each)
