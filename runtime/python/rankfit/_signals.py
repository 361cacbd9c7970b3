"""This module lets Python's signal handlers run while the library waits for other ranks.

Python runs them only on the main thread, between its own instructions, so a waiting library calls
back. A handler that raises ends the wait.
"""

from __future__ import annotations

import contextlib
import ctypes
import signal
import threading
from collections.abc import Generator, Iterator
from typing import Any

from ._error import Error
from ._library import check, kept_alive, lib

_raised: list[BaseException] = []


def _run_handlers() -> Generator[bool, None, None]:
    """A generator resumes inside its `try`. In a function, a handler could raise before that."""
    while True:
        try:
            yield bool(_raised)
            while True:
                ctypes.pythonapi.PyErr_CheckSignals()
                yield False
        except GeneratorExit:
            raise
        except BaseException as error:
            _raised.append(error)


_handlers: Any = _run_handlers()
next(_handlers)
_callback = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p)(_handlers.send)
kept_alive.append(_callback)


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def answer_signals() -> None:
    if _on_main_thread():
        lib.rankfit_set_interrupt_check(_callback, None)


def inside_a_wait() -> bool:
    """Whether the caller is a signal handler that has broken into a wait."""
    return _handlers.gi_running and _on_main_thread()


def before_wait() -> None:
    if inside_a_wait():
        raise Error(
            "a signal handler cannot communicate while the rank waits in another call; set a flag "
            "for the training loop, or raise"
        )


def after_wait(status: int) -> None:
    """Raises what a handler raised during the call, else the call's own error."""
    if _raised and _on_main_thread():
        raise _raised.pop()
    check(status)


@contextlib.contextmanager
def ctrl_c_ends_the_process() -> Iterator[None]:
    """For the start of MPI and NCCL, which nothing else can interrupt."""
    usual = _on_main_thread() and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if usual:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        if usual:
            signal.signal(signal.SIGINT, signal.default_int_handler)


answer_signals()
