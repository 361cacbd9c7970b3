"""This module stops all ranks at the same step, though a signal reaches them at different times.

The signal only sets a flag, and should_stop() reduces the flags over the ranks.
"""

from __future__ import annotations

import atexit
import ctypes
import signal
import threading
from typing import Any

from ._error import Error
from ._group import Group
from ._library import c_number, check, lib
from ._tensors import stream_handle
from ._torch_group import any_in_torch_group, torch_group_size

_requested = False


def request_stop() -> None:
    """Makes should_stop() true from now on. Any thread, and a signal handler, may call it."""
    global _requested
    _requested = True
    lib.rankfit_request_stop()


def stop_on_signal(*signals: int) -> None:
    """From now on these signals, by default SIGTERM, only request a stop.

    It replaces their handlers. Loader workers that start later outlive them.
    """
    from ._workers import shield_workers  # multiprocessing is slow to import

    if threading.current_thread() is not threading.main_thread():
        raise Error("Python handles signals on the main thread; call stop_on_signal() there")
    for given in signals or (signal.SIGTERM,):
        number = c_number(given, "the signal")
        check(lib.rankfit_stop_on_signal(number))
        # Frameworks put back the handler that Python knows of, so it must know of ours.
        signal.signal(number, lambda *_: request_stop())
        signal.siginterrupt(number, False)
        # The interpreter drops its handlers long before the process has ended.
        atexit.register(signal.signal, number, signal.SIG_IGN)
        shield_workers(number)


def should_stop(group: Any = None, *, wait: bool = False) -> bool:
    """Whether any rank has had a request to stop. All call it, and all get the same answer.

    group  rankfit's or torch.distributed's; by default the latter's world
    wait   on NCCL, wait for the GPU and the other ranks. Otherwise a request shows one call later
    """
    if isinstance(group, Group):
        stop = ctypes.c_bool()
        stream = None if group.device is None else stream_handle(None, group.device)
        function = lib.rankfit_should_stop_now if wait else lib.rankfit_should_stop
        group._call(function, stream, ctypes.byref(stop))
        return stop.value
    if torch_group_size(group, "the stop must be agreed") == 1:
        return _requested
    return any_in_torch_group(_requested, group, wait)
