"""Operations that may not have ended."""

from __future__ import annotations

import threading

from ._error import Error
from ._library import error_of, kept_alive, lib


class Work:
    """An operation. It keeps its tensors alive until it ends."""

    def __init__(self, handle: int | None, tensors: object, on_host: bool) -> None:
        self._handle = handle
        self._tensors = tensors
        self._on_host = on_host
        self._error: Error | None = None
        self._lock = threading.Lock()

    def wait(self) -> None:
        """Returns when the result is there, and raises the operation's error if it has one."""
        with self._lock:
            self._collect()
        if self._error:
            raise self._error

    def done(self) -> bool:
        """Whether wait() would return, or raise, at once."""
        if not self._lock.acquire(blocking=False):
            return False
        try:
            if lib.rankfit_work_done(self._handle):
                self._collect()
            return self._handle is None
        finally:
            self._lock.release()

    def _collect(self) -> None:
        handle, self._handle = self._handle, None
        if handle is None:
            return
        status = lib.rankfit_wait(handle)
        if status < 0:
            self._error = error_of(status)
            if self._on_host:
                kept_alive.append(self._tensors)
        self._tensors = None


ENDED = Work(None, None, False)
