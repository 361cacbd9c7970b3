"""An asynchronous call returns a Work, through which the program waits for its result."""

from __future__ import annotations

import ctypes
import threading

from ._error import Error
from ._library import error_of, kept_alive, lib
from ._marks import as_collective
from ._signals import after_wait, before_wait, inside_a_wait


class Work:
    """An operation. It keeps its tensors alive until it ends."""

    def __init__(self, tensors: object, on_host: bool) -> None:
        self._handle = ctypes.c_void_p()
        self._tensors = tensors
        self._on_host = on_host
        self._error: Error | None = None
        self._lock = threading.RLock()

    def wait(self) -> None:
        """Returns when the result is there, and raises the operation's error if it has one."""
        self._settle()
        if self._error:
            raise self._error

    def done(self) -> bool:
        """Whether wait() would return, or raise, at once."""
        if inside_a_wait() or not self._lock.acquire(blocking=False):
            return self._tensors is None
        try:
            if lib.rankfit_work_done(self._handle):
                self._settle()
            return self._tensors is None
        finally:
            self._lock.release()

    def _settle(self) -> None:
        before_wait()
        with self._lock:
            handle, self._handle.value = self._handle.value, None
            status = as_collective(lib.rankfit_wait, handle)
            if status < 0:
                self._error = error_of(status)
                if self._on_host:
                    kept_alive.append(self._tensors)  # MPI cannot withdraw an operation
            self._tensors = None
        after_wait(0)


ENDED = Work(None, False)
