"""The thread that writes the records, so that a file system that hangs never holds up a training.

Every few seconds it takes the account's figures and replaces the file's tail. It goes on while the
training stands still, and then says where. The threading module does not know of it, it takes no
signal, and it never calls PyTorch.
"""

from __future__ import annotations

import contextlib
import gc
import os
import signal
import sys
import time
import traceback

# Both are taken at one moment, so both are gevent's or neither is. A greenlet that waited for a
# real lock would stop the whole program.
from _thread import allocate_lock, get_native_id, start_new_thread
from collections.abc import Callable
from typing import Any, NamedTuple

from . import process
from .record_file import RecordFile

Line = dict[str, Any]

_SHORTEST_PERIOD = 0.25
_LONGEST_PERIOD = 10.0
_PERIODS_PER_AGE = 10
# A process that only looks like a rank gets a file if its start-up is this long, and loses it if it
# ends without a batch.
_SLOW_START_SECONDS = 20.0
_POLL_SECONDS = 0.0001


class Figures(NamedTuple):
    """What the recorder knows at one moment. Times are time.monotonic()'s."""

    rank: tuple[int, int]
    is_probes: bool  # The program has not spoken for itself.
    will_train: bool
    only_infers: bool
    beginning: object  # Another one means that the figures so far were only the start-up.
    first_batch: float | None
    ended: list[Line]  # the intervals that have ended since the figures before
    current: Line | None
    notes: list[Line]  # exceptions and the like, from the start
    loader: Line | None  # what the probe has done to the training loader's workers
    thread: int
    state: Line | None  # None after the end


class Writer:
    def __init__(self, folder: str, figures: Callable[[], Figures]) -> None:
        self._file, self._figures = RecordFile(folder), figures
        self._hosts_file: RecordFile | None = RecordFile(folder, is_the_hosts=True)
        self._bell = allocate_lock()  # Its release wakes the thread.
        self._bell.acquire()
        self._requests: list[Any] = []  # locks, each released once the figures are written
        self._born = time.monotonic()
        self._is_running = self._stops = self._has_heading = False
        self._task = 0  # the thread's number in the kernel
        self._beginning: object = None
        self._since = 0.0
        self._place: object = None
        self._still_since = self._born

    def start(self) -> None:
        if self._is_running:
            return
        # A handler may raise in the very call that blocks the signals, so the mask is read first.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
        try:
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            self._is_running = True
            start_new_thread(self._run, ())
        except RuntimeError:
            self._is_running = False  # Python 3.12 starts no thread once it has begun to exit.
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def flush(self, patience: float) -> None:
        """Returns when the newest figures are written, or after so many seconds."""
        self.start()
        if not self._is_running:
            self._write()
            return
        done = allocate_lock()
        done.acquire()
        self._requests.append(done)
        with contextlib.suppress(RuntimeError):  # It has been rung already.
            self._bell.release()
        done.acquire(timeout=patience)

    def stop(self, patience: float) -> None:
        """Returns when the kernel counts the thread no more, or after so many seconds."""
        if not self._is_running or self._requests:  # An unanswered one says that the disk hangs.
            return
        deadline, self._stops = time.monotonic() + patience, True
        try:
            self.flush(patience)
        finally:
            self._stops = False
        while self._task != get_native_id() and time.monotonic() < deadline:
            if not os.path.exists(f"/proc/self/task/{self._task}"):
                return
            time.sleep(_POLL_SECONDS)

    def _run(self) -> None:
        self._task, goes_on = get_native_id(), True
        while goes_on:
            period = (time.monotonic() - self._born) / _PERIODS_PER_AGE
            self._bell.acquire(timeout=min(max(period, _SHORTEST_PERIOD), _LONGEST_PERIOD))
            requests = len(self._requests)
            # The thread only ends with a flush, or nobody would answer one that is on its way.
            goes_on = (self._write() and not self._stops) or not requests
            self._is_running = goes_on
            for _ in range(requests):
                self._requests.pop(0).release()

    def _write(self) -> bool:
        """False after the end."""
        try:
            figures = self._figures()
            self._write_figures(figures)
        except Exception:
            return False  # Python would print it into the job's output.
        return figures.state is not None

    def _write_figures(self, figures: Figures) -> None:
        is_slow = figures.will_train and time.monotonic() - self._born >= _SLOW_START_SECONDS
        has_failed = any(note["type"] != "probe_off" for note in figures.notes)
        if figures.first_batch is None and figures.is_probes and not has_failed:
            self._has_heading = False  # Its rank may only be known later.
            if not (is_slow and figures.state):
                self._file.remove()
                if figures.notes:
                    self._tell_for_host(figures)
                return
        if not self._has_heading or figures.beginning is not self._beginning:
            self._begin_file(figures)
        self._file.keep(map(_dated, figures.ended))
        inference = {"type": "inference", "time": figures.first_batch}
        tail = [figures.current, inference if figures.only_infers else None, *figures.notes]
        tail += [figures.loader, figures.state and self._locate(figures)]
        self._file.write(_dated(line) for line in tail if line)

    def _tell_for_host(self, figures: Figures) -> None:
        """Every Python that imports an unknown PyTorch would say the same, so the first does."""
        file, self._hosts_file = self._hosts_file, None
        if file:
            file.keep([process.heading(figures.rank, process.start_time(), True)])
            file.write(map(_dated, figures.notes))

    def _begin_file(self, figures: Figures) -> None:
        start, first_batch = process.start_time(), figures.first_batch
        self._file.start_again()
        self._file.keep([process.heading(figures.rank, start, figures.is_probes)])
        if first_batch is not None:
            seconds = round(max(first_batch - start, 0.0), 6)
            self._file.keep(
                [_dated({"type": "first_batch", "time": first_batch, "seconds": seconds})]
            )
        self._has_heading, self._beginning = True, figures.beginning

    def _locate(self, figures: Figures) -> Line:
        """The state, with where the training's thread stands if it has left no mark of late."""
        state, now = dict(figures.state or {}), time.monotonic()
        place, where = _place_of(figures.thread) if state["since"] == self._since else (None, None)
        # A shell or a notebook rests at one instruction between two inputs.
        if place is None or place != self._place or hasattr(sys, "ps1"):
            self._still_since = now
        self._since, self._place = state["since"], place
        state.update(
            time=now,
            since=process.unix_time(self._since),
            still_since=process.unix_time(self._still_since),
            where=where,
        )
        return state


def _dated(line: Line) -> Line:
    return {**line, "time": process.unix_time(line["time"])}


def _place_of(thread: int) -> tuple[object, str | None]:
    """What tells its instruction from any other, and its line. No frame is held beyond the call."""
    if not getattr(sys, "_is_gil_enabled", lambda: True)():
        return None, None  # Without the GIL, reading another thread's frames can crash.
    # Some releases of Python 3.11 deadlock if they collect garbage in _current_frames().
    collects = sys.version_info[:2] == (3, 11) and gc.isenabled()
    if collects:
        gc.disable()
    try:
        frame = sys._current_frames().get(thread)
    finally:
        if collects:
            gc.enable()
    if not frame:
        return None, None
    place = id(frame), id(frame.f_code), frame.f_lasti
    return place, process.users_line(traceback.walk_stack(frame))
