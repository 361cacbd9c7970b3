"""All marks of a Python training go through the one Recorder here, the probe's and the program's.

A mark costs the training's thread little more than a look at the clock: it joins a queue, which
the account works off in batches. No call waits for a lock, so signal handlers and finalisers may
call in at any moment. After an error of its own the recorder turns itself off, and says so.
"""

from __future__ import annotations

import atexit
import contextlib
import itertools
import os
import sys
import threading
import traceback
import weakref
from _thread import allocate_lock, get_ident
from collections import deque
from collections.abc import Callable
from time import monotonic
from typing import Any

from . import hooking, process
from .account import Account, Mark
from .passes import Pass
from .timeline import BEGINS, ENDS, NO_EDGE, Timeline, gpu_of
from .writer import Figures, Line, Writer

_MARKS_AT_ONCE = 256
# Asking CUDA which GPU holds memory is slow, and a training on the CPU would ask for ever.
_PAUSE_PER_SEARCH_TIME = 1000
_LONGEST_SEARCH_PAUSE = 1.0
_EXIT_SECONDS_FOR_GPU = 1.0
_EXIT_SECONDS_FOR_FILE = 2.0
_FORK_SECONDS_FOR_FILE = 0.5
_PYTHON_WARNS_OF_FORKS = sys.version_info >= (3, 12)
_PHASE_AFTER: dict[object, str] = {
    Account.wait: "data",
    Account.begin_fetch: "data",
    Account.begin_collective: "collectives",
    Account.begin_save: "saving",
}


class Recorder:
    def __init__(self) -> None:
        self.is_probed = False  # whether the probe's hooks are in place, and are to be heard
        self.times_backward = False  # whether ranks may wait for each other at its end
        self.backwards = 0
        self.captures: set[int] = set()  # the CUDA graphs that any thread is capturing
        self._infers = self._is_off = self._is_helper = False
        self._group_rank: tuple[int, int] | None = None
        self._reset()
        os.register_at_fork(before=self._before_fork, after_in_child=self._after_fork)

    def _reset(self) -> None:
        self.waiting = False  # by the program's word
        self.timeline: Timeline | None = None
        self._epoch: int | None = None  # the program's; None between its epochs
        self._account = Account()
        self._marks: deque[Mark] = deque()
        self._room = _MARKS_AT_ONCE  # for marks, before they are worked off
        self._lock = allocate_lock()  # for the account
        self._writer: Writer | None = None
        self._notes: list[Line] = []
        self._loader: Line | None = None
        self._thread = threading.main_thread().ident or 0  # the one that trains
        self._rank = 0, 1
        self._next_search = 0.0
        self._evaluated: weakref.ref[Any] | None = None  # the model that has left training mode
        self._notes_at_close: int | None = None
        self._is_on = self._fetches = self._has_seen_loss = False
        self._will_train = self._awaits_ranks = self._has_trained = self._has_spoken = False

    def _before_fork(self) -> None:
        """Python warns of a fork beside another thread. Where the writer's may be the only one, it
        ends here, and the next mark starts it again. CUDA has threads of its own."""
        if _PYTHON_WARNS_OF_FORKS and not self.timeline and threading.active_count() == 1:
            self._room = 0
            if self._writer:
                self._writer.stop(_FORK_SECONDS_FOR_FILE)

    def _after_fork(self) -> None:
        """The child of a training is a helper. That of any other process may become a rank."""
        self._is_helper |= self._has_trained or self._has_spoken or self._fetches
        self._is_off |= self._is_helper
        # Freeing the parent's events would call CUDA, which a fork must not.
        _inherited.append(self.timeline)
        self._reset()

    # ---- Beginning and ending ----

    @property
    def wanted(self) -> bool:
        return self._is_on or (bool(os.environ.get("RANKFIT_RECORDS")) and not self._is_off)

    def is_helper(self) -> bool:
        """Whether this process only works for a rank, as a loader's worker does."""
        data = sys.modules.get("torch.utils.data")
        return self._is_helper or bool(getattr(data, "get_worker_info", lambda: None)())

    def _turn_on(self) -> bool:
        if not self.wanted or self.is_helper():
            return False
        try:
            self._start_writer()
            hooking.hide_from_dynamo()
        except Exception as error:
            self.fail(error)
            return False
        self._is_on = True
        self._account.now = monotonic()
        if self.is_probed:
            self._mark(Account.note_probe)
        if self._infers:
            self._mark(Account.note_inference)
        return True

    def _start_writer(self) -> None:
        if self._writer:
            return
        self._rank = process.launchers_rank()
        self._writer = Writer(os.path.abspath(os.environ["RANKFIT_RECORDS"]), self._figures)
        self._writer.start()
        atexit.register(self.close)
        # A fork by multiprocessing runs no exit handlers but its own.
        multiprocessing = sys.modules.get("multiprocessing")
        if multiprocessing and multiprocessing.parent_process():
            sys.modules["multiprocessing.util"].Finalize(None, self.close, exitpriority=0)

    def note(self, line: Line) -> None:
        """Adds a line, which is worth a file even if the process never trains."""
        if self._writer or (self.wanted and not self.is_helper()):
            self._notes.append({**line, "time": monotonic()})
            self._start_writer()

    def describe_loader(self, fields: Line) -> None:
        """The line keeps the time of the latest change."""
        if not (self._loader and fields.items() <= self._loader.items()):
            self._loader = {"type": "loader", "time": monotonic(), **fields}

    def give_up(self, reason: str) -> None:
        """Turns the probe off. What the program says itself is still recorded."""
        self.is_probed = False
        self.note({"type": "probe_off", "reason": reason})

    def fail(self, error: Exception) -> None:
        """To be called for any exception in the recording, which must not reach the program."""
        if hooking.is_from_signal_handler(error):
            raise error
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{os.path.basename(place.filename)}:{place.lineno}"
        reason = f"it met an error of its own ({type(error).__name__} at {where})"
        if isinstance(error, RuntimeError) and "CUDA" in str(error.args[:1]):
            reason = "CUDA has failed"
        if not self._notes:
            with contextlib.suppress(Exception):
                self.give_up(reason)
        self.is_probed, self.timeline = False, None
        self._is_off, self._is_on = True, False

    def flush(self, patience: float = _EXIT_SECONDS_FOR_FILE) -> None:
        if self._writer:
            self._writer.flush(patience)

    def close(self) -> None:
        """The interpreter's teardown is no training."""
        if self._is_on:
            self._mark(Account.close, None, BEGINS)
            try:
                if timeline := self.timeline:
                    timeline.end(_EXIT_SECONDS_FOR_GPU)
            except Exception as error:
                self.fail(error)
        self.timeline, self._is_on = None, False
        if self._writer and self._notes_at_close != len(self._notes):
            self._is_off, self._notes_at_close = True, len(self._notes)
            self.flush()

    # ---- The queue of marks ----

    def _mark(
        self, method: Callable[[Account, Any], None], argument: Any = None, edge: int = NO_EDGE
    ) -> None:
        if not self._is_on:
            return
        try:
            if timeline := self.timeline:
                timeline.add((method, monotonic(), argument), edge)
            else:
                self._marks.append((method, monotonic(), argument))
            if len(self._marks) > self._room:
                self._make_room()
        except Exception as error:
            self.fail(error)

    def _make_room(self) -> None:
        self._room = _MARKS_AT_ONCE
        if self._writer:
            self._writer.start()
        if self._lock.acquire(False):
            try:
                self._settle()
            finally:
                self._lock.release()

    def _settle(self) -> None:
        marks = self._marks
        self._account.take(map(deque.popleft, itertools.repeat(marks, len(marks))))

    def _look_at_gpu(self, computes: bool) -> None:
        """`computes` says that the current stream is the training's."""
        try:
            if timeline := self.timeline:
                if computes:
                    timeline.follow()
                timeline.catch_up()
            elif (now := monotonic()) >= self._next_search and self._is_on:
                self.timeline = Timeline.find(self._marks, self.captures)
                pause = _PAUSE_PER_SEARCH_TIME * (monotonic() - now)
                self._next_search = now + min(pause, _LONGEST_SEARCH_PAUSE)
                if self.timeline:
                    self.infer()
        except Exception as error:
            self.fail(error)

    def _move_to_gpu_of(self, roots: Any) -> None:
        """Memory may lie on several GPUs. The loss shows which one trains."""
        try:
            device = gpu_of(roots[0])
            if device is not None and device != getattr(self.timeline, "device", None):
                if self.timeline:
                    self.timeline.end(0.0)
                self.timeline = Timeline(device, self._marks, self.captures)
        except Exception as error:
            self.fail(error)

    def _figures(self) -> Figures:
        """For the writer's thread."""
        is_on = self._is_on  # Once that is false, the last mark is in the queue.
        with self._lock:
            try:
                self._settle()
            except Exception as error:
                self._marks.clear()
                self.fail(error)
            intervals, ended = self._account.intervals, []
            if intervals:
                ended, intervals.ended = intervals.ended, []
            return Figures(
                rank=self._group_rank or self._rank,
                is_probes=not self._has_spoken,
                # A spawned worker runs the script's top level before it knows what it is.
                will_train=(self._will_train or self._awaits_ranks) and not self.is_helper(),
                only_infers=self._account.only_infers(),
                beginning=intervals,
                first_batch=intervals.first_batch if intervals else None,
                ended=ended,
                current=intervals.current() if intervals else None,
                notes=list(self._notes),
                loader=self._loader,
                thread=self._thread,
                state=self._state() if is_on else None,
            )

    def _state(self) -> Line:
        account, timeline = self._account, self.timeline
        phase, since = account.phase(), account.now
        # The account is behind the host by the marks that the GPU was not seen to reach.
        if timeline and account.intervals and (ahead := timeline.ahead.copy()):
            method, since, _ = ahead[-1][0]
            phase = phase if phase == "validation" else _PHASE_AFTER.get(method, "compute")
        longest = round(account.intervals.longest_step, 6) if account.intervals else None
        return {"type": "state", "in": phase, "since": since, "longest_step": longest or None}

    # ---- What the program says. The rankfit package of another release may call these. ----

    @property
    def computing(self) -> bool:
        return self._epoch is not None and not self.waiting

    def wait(self, epoch: int, holds_collectives: bool = False) -> None:
        """Collectives are part of a wait for data, unless it is known to hold others."""
        if epoch != self._epoch:
            self.end_epoch()
        if self.waiting or not (self._is_on or self._turn_on()):
            return
        self._epoch, self._thread = epoch, get_ident()
        self.waiting = self._has_spoken = True
        self._look_at_gpu(not self._has_trained)
        if self._evaluated:
            self._look_at_model(within_step=False)
        self._mark(Account.wait, (epoch, holds_collectives), BEGINS)

    def batch(self, samples: int | None) -> None:
        self.waiting = False
        self._mark(Account.batch, samples, ENDS)

    def end_epoch(self) -> None:
        if self._epoch is not None:
            edge = ENDS if self.waiting else BEGINS
            self._epoch, self.waiting = None, False
            self._mark(Account.end_epoch, None, edge)

    def begin_collective(self, on_any_thread: bool = False) -> bool:
        """After true, end_collective() must follow."""
        if not self._is_on or not (
            on_any_thread or get_ident() == self._thread or hooking.in_backward()
        ):
            return False
        self._mark(Account.begin_collective, None, BEGINS)
        return True

    def end_collective(self) -> None:
        self._mark(Account.end_collective, None, ENDS)

    def is_trainings_thread(self) -> bool:
        return get_ident() == self._thread

    def time_ddp(self) -> None:
        hooking.watch_backward(self)
        self.times_backward = True

    # ---- What the probe sees ----

    def expect_training(self, group_rank: tuple[int, int] | None = None) -> None:
        """The program has made an optimizer, or joins other ranks."""
        self._group_rank = group_rank or self._group_rank
        if self.is_probed and (self._is_on or self._turn_on()):
            self._will_train = True

    def begin_rendezvous(self) -> bool:
        """The process looks like a rank until end_rendezvous(), which must follow after true."""
        self._awaits_ranks = self.is_probed and (self._is_on or self._turn_on())
        return self._awaits_ranks

    def end_rendezvous(self) -> None:
        self._awaits_ranks = False

    def infer(self) -> None:
        if not self._infers:
            self._infers = True
            self._mark(Account.note_inference)

    def evaluate(self, model: Any) -> None:
        """The model has been taken out of training mode."""
        if self._has_trained and not self._evaluated and get_ident() == self._thread:
            self._evaluated = weakref.ref(model)
            self._mark(Account.begin_evaluation, None, BEGINS)

    def _look_at_model(self, within_step: bool) -> None:
        """A hook in train() would run for each of a model's layers, and often in each step."""
        model = self._evaluated() if self._evaluated else None
        if getattr(model, "training", True):
            self._mark(Account.end_evaluation, within_step, BEGINS)
        elif not within_step:
            return
        self._evaluated = None

    def begin_fetch(self, each: Pass) -> bool:
        """After true, deliver() or end_fetch() must follow. Another thread's wait costs nothing."""
        if self._fetches or get_ident() != self._thread or not self.is_probed:
            return False
        if not (self._is_on or self._turn_on()):
            return False
        self._look_at_gpu(not self._has_trained)
        if self._evaluated:
            self._look_at_model(within_step=False)
        self._mark(Account.begin_fetch, each, BEGINS)
        self._fetches = True
        return True

    def deliver(self, samples: int | None) -> None:
        self._fetches = False
        self._mark(Account.deliver, samples, ENDS)

    def end_fetch(self, exhausted: bool) -> None:
        self._fetches = False
        self._mark(Account.end_fetch, exhausted, ENDS)

    def drop(self, each: Pass) -> None:
        if self._is_on:  # At the interpreter's end, the module's names may be gone.
            self._mark(Account.drop, each, BEGINS if get_ident() == self._thread else NO_EDGE)

    def _trains(self) -> bool:
        """Whether the calling thread's step is one of the training."""
        if self._fetches or not (self.is_probed or self._has_spoken):
            return False
        if not (self._is_on or self._turn_on()):
            return False
        if get_ident() != self._thread:
            if hooking.in_backward():  # An optimizer steps in a hook, on a thread of autograd's.
                return False
            is_alive = any(each.ident == self._thread for each in threading.enumerate())
            if is_alive and (self._has_trained or self._has_spoken):
                return False
            self._thread = get_ident()
        if not self._has_trained and hooking.has_compiled():
            self._mark(Account.note_compilation)
        self._has_trained = True
        return True

    def backward(self, roots: Any = ()) -> None:
        self.backwards += 1
        if self._trains():
            if not self._has_seen_loss and roots:
                self._has_seen_loss = True
                self._move_to_gpu_of(roots)
            if self._evaluated:
                self._look_at_model(within_step=True)
            self._mark(Account.backward)
            self._look_at_gpu(True)

    def step(self, optimizer: object) -> None:
        if self._trains():
            self._mark(Account.step, id(optimizer))

    def begin_save(self) -> bool:
        """After true, end_save() must follow."""
        if not self._is_on or get_ident() != self._thread or not self.is_probed:
            return False
        self._mark(Account.begin_save, None, BEGINS)
        self._look_at_gpu(False)
        return True

    def end_save(self) -> None:
        self._mark(Account.end_save, None, ENDS)


_inherited: list[object] = []
recorder = Recorder()
