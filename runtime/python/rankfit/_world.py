"""init() passes its options to the library, which connects the ranks, and wraps the world."""

from __future__ import annotations

import ctypes
import importlib
import importlib.util
import numbers
import os
from datetime import timedelta

from ._error import Error
from ._group import Group
from ._library import CHECK_CALLS, NO_SHORTCUTS, Options, c_number, c_text, lib
from ._signals import after_wait, answer_signals, ctrl_c_ends_the_process


def _let_pytorch_load_nccl() -> None:
    """A process has one NCCL, and a later `import torch` would fail on one older than its own."""
    try:
        ctypes.CDLL("libnccl.so.2", os.RTLD_NOLOAD | os.RTLD_LAZY)
    except OSError:
        if importlib.util.find_spec("torch"):
            importlib.import_module("torch")


def _seconds(timeout: object) -> float:
    if timeout is None:
        return 0.0
    seconds = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
    if not isinstance(seconds, numbers.Real) or float(seconds) <= 0:
        raise Error(f"the timeout is {timeout!r}; give a positive number of seconds")
    return float(seconds)


def init(
    timeout: float | timedelta | None = None,
    *,
    backend: str | None = None,
    device: int | None = None,
    check_calls: bool = False,
    shortcuts: bool = True,
) -> Group:
    """Joins the world that the environment describes; without rank variables, a world of one.

    timeout      seconds for each wait; default RANKFIT_TIMEOUT, else 600
    backend      "nccl" or "mpi"; default RANKFIT_BACKEND, else "nccl"
    device       the CUDA device; default LOCAL_RANK
    check_calls  compare the ranks' calls before each operation, as RANKFIT_CHECK=1 does
    shortcuts    False sends groups of one through the backend too, to try it on one GPU
    """
    if backend is None:
        backend = os.environ.get("RANKFIT_BACKEND") or "nccl"
    options = Options(
        ctypes.sizeof(Options),
        c_text(backend, "the backend"),
        _seconds(timeout),
        -1 if device is None else c_number(device, "the device"),
        (CHECK_CALLS if check_calls else 0) | (0 if shortcuts else NO_SHORTCUTS),
    )
    if backend == "nccl":
        _let_pytorch_load_nccl()
    world = ctypes.c_void_p()
    with ctrl_c_ends_the_process():
        after_wait(lib.rankfit_init(ctypes.byref(options), ctypes.byref(world)))
    answer_signals()
    return Group(world, None, shortcuts)
