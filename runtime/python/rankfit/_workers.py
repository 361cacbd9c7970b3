"""This module keeps loader workers alive through a signal that is meant to stop their rank.

Slurm and rankfit signal a rank's whole process group. PyTorch gives each worker a SIGTERM handler
that kills it, after any that we could install, and the rank then fails before it has saved. So a
worker starts with the signal blocked. Only its rank's own terminate() still reaches it.
"""

from __future__ import annotations

import functools
import os
import signal
import sys
import threading
from multiprocessing.process import BaseProcess
from typing import Any

_signals: set[int] = set()


def _await_parent_signal(parent: int, signals: set[int]) -> None:
    while (received := signal.sigwaitinfo(signals)).si_pid != parent:
        pass
    data = sys.modules.get("torch.utils.data")
    if received.si_signo == signal.SIGTERM and data and data.get_worker_info():
        os._exit(0)  # as PyTorch's handler does for the parent; any other end is reported
    signal.pthread_sigmask(signal.SIG_UNBLOCK, signals)
    signal.raise_signal(received.si_signo)
    threading.Event().wait()  # this thread now takes the signals for the process


def _run_shielded(process: BaseProcess, parent: int, signals: set[int]) -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, signals)  # an older fork server has not blocked them
    for number in signals:
        signal.signal(number, signal.SIG_DFL)  # not the rank's handler, which a fork has copied
    threading.Thread(target=_await_parent_signal, args=(parent, signals), daemon=True).start()
    type(process).run(process)


def _run_plainly(process: BaseProcess, _parent: int, signals: set[int]) -> None:
    signal.pthread_sigmask(signal.SIG_UNBLOCK, signals)  # a fork server hands its mask to all
    type(process).run(process)


def _wrap_start() -> None:
    """There is no hook that precedes a process under all three of multiprocessing's methods."""
    start = BaseProcess.start

    @functools.wraps(start)
    def start_shielded(process: Any) -> None:
        if "run" in vars(process):
            return start(process)
        run = _run_shielded if process.daemon else _run_plainly
        process.run = functools.partial(run, process, os.getpid(), set(_signals))
        previous = signal.pthread_sigmask(signal.SIG_BLOCK, _signals)
        try:
            return start(process)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, previous)
            del process.run

    BaseProcess.start = start_shielded  # type: ignore[method-assign,assignment]


def shield_workers(number: int) -> None:
    """For the daemonic processes that multiprocessing starts from now on."""
    if not _signals:
        _wrap_start()
    _signals.add(number)
