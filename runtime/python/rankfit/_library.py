"""This module loads librankfit, and declares its structs and functions to ctypes.

With ctypes, the package needs no compiler for Python, and each call releases the GIL.
"""

import ctypes
import warnings
from ctypes import (
    POINTER,
    c_bool,
    c_char_p,
    c_double,
    c_int,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
)
from pathlib import Path
from typing import Any

from ._error import Code, Error

END_OF_DATA = 1
CHECK_CALLS = 0x1
NO_SHORTCUTS = 0x2

_ERROR_CODES: dict[int, Code] = {
    -1: "argument",
    -2: "setup",
    -3: "memory",
    -4: "argument",  # NULL for a group, which here means that it has just been closed
    -5: "timeout",
    -6: "mismatch",
    -7: "backend",
    -8: "group_failed",
}


class Options(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("backend", c_char_p),
        ("timeout_seconds", c_double),
        ("device", c_int),
        ("flags", c_uint32),
    )


class MeshSizes(ctypes.Structure):
    _fields_ = (("tensor", c_uint32), ("data", c_uint32), ("pipeline", c_uint32))


class Totals(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("transfers", c_uint64),
        ("bytes", c_uint64),
        ("scratch_bytes", c_uint64),
        ("wait_seconds", c_double),
    )


class NamedTensor(ctypes.Structure):
    _fields_ = (
        ("key", c_char_p),
        ("data", c_void_p),
        ("shape", POINTER(c_int64)),
        ("dimensions", c_int),
        ("dtype", c_int),
        ("tag", c_uint32),
    )


class Position(ctypes.Structure):
    _fields_ = (("epoch", c_uint64), ("step", c_uint64))


_P = c_void_p
_STREAM_AND_WORK = (_P, _P)
# The result, then the arguments.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "version": (c_char_p,),
    "last_error": (c_char_p,),
    "dtype_size": (c_size_t, c_int),
    "init": (c_int, _P, _P),
    "subgroup": (c_int, _P, _P, c_int, c_char_p, _P),
    "group_mesh": (c_int, _P, c_int, c_int, _P),
    "axis_group": (c_int, _P, _P, c_int, _P),
    "group_destroy": (None, _P),
    "group_abort": (None, _P),
    "group_rank": (c_int, _P),
    "group_size": (c_int, _P),
    "group_device": (c_int, _P),
    "group_name": (c_char_p, _P),
    "group_backend": (c_char_p, _P),
    "group_failed": (c_bool, _P),
    "group_stats": (c_int, _P, _P),
    "to_world_rank": (c_int, _P, c_int),
    "from_world_rank": (c_int, _P, c_int),
    "broadcast": (c_int, _P, _P, c_size_t, c_int, c_int, *_STREAM_AND_WORK),
    "all_reduce": (c_int, _P, _P, _P, c_size_t, c_int, c_int, *_STREAM_AND_WORK),
    "reduce_scatter": (c_int, _P, _P, _P, c_size_t, c_int, c_int, *_STREAM_AND_WORK),
    "all_gather": (c_int, _P, _P, _P, c_size_t, c_int, *_STREAM_AND_WORK),
    "send": (c_int, _P, _P, c_size_t, c_int, c_int, *_STREAM_AND_WORK),
    "receive": (c_int, _P, _P, c_size_t, c_int, c_int, *_STREAM_AND_WORK),
    "send_receive": (c_int, _P, _P, c_size_t, c_int, _P, c_size_t, c_int, c_int, *_STREAM_AND_WORK),
    "barrier": (c_int, _P, *_STREAM_AND_WORK),
    "wait": (c_int, _P),
    "work_done": (c_bool, _P),
    "set_interrupt_check": (None, _P, _P),
    "broadcast_bytes": (c_int, _P, _P, _P, c_int),
    "batch_create": (c_int, _P),
    "batch_destroy": (None, _P),
    "broadcast_batch": (c_int, _P, _P, c_size_t, c_int, c_int, _P, _P),
    "batch_count": (c_size_t, _P),
    "batch_tensor": (POINTER(NamedTensor), _P, c_size_t),
    "batch_generation": (c_uint64, _P),
    "buffer_copy": (c_int, _P, _P, _P, c_size_t, _P),
    "geometry_resolve": (c_int, _P),
    "sampler_create": (c_int, _P, _P),
    "sampler_destroy": (None, _P),
    "sampler_geometry": (_P, _P),
    "sampler_data_index": (c_int, _P),
    "sampler_steps_per_epoch": (c_uint64, _P),
    "sampler_indices": (c_int, _P, Position, c_uint32, _P),
    "sampler_save": (c_int, _P, Position, _P),
    "sampler_restore": (c_int, _P, _P, _P),
    "join_packs": (c_int, _P, c_size_t, _P),
    "loss_weights": (c_int, _P, _P, c_size_t, c_int, _P),
    "weight_sum": (c_int, _P, c_size_t, c_int, _P),
    "fill_weights": (c_int, _P, c_size_t, c_int, c_double),
    "stop_on_signal": (c_int, c_int),
    "request_stop": (None,),
    "should_stop": (c_int, _P, _P, _P),
    "should_stop_now": (c_int, _P, _P, _P),
    "write_result": (c_int, _P, c_size_t, c_bool),
    "write_rank_result": (c_int, c_int, _P, c_size_t, ctypes.c_double),
    "stream_fork": (c_int, _P, _P, _P),
    "stream_join": (c_int, _P, _P),
}


def _warn_of_namesake() -> None:
    """Earlier releases had the plain name, and pip lets both distributions own these files."""
    for other in Path(__file__).parents[1].glob("rankfit-*.dist-info"):
        warnings.warn(
            f"{other} is of a distribution named rankfit, which has the same files as "
            "rankfit-slurm; run `pip uninstall rankfit`, and then install rankfit-slurm again, "
            "with pip's --force-reinstall",
            stacklevel=1,
        )


def _load() -> ctypes.CDLL:
    path = Path(__file__).with_name("librankfit.so")
    try:
        loaded = ctypes.CDLL(str(path))
    except OSError as error:
        raise ImportError(
            f"rankfit cannot load its library ({error}); install rankfit-slurm again"
        ) from None
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(loaded, f"rankfit_{name}")
        function.restype = result
        function.argtypes = arguments
    return loaded


_warn_of_namesake()
lib = _load()
VERSION: str = lib.rankfit_version().decode()

free = ctypes.CDLL(None).free
free.restype = None
free.argtypes = [c_void_p]

# What the library may still write to. Not even the interpreter's shutdown frees it.
kept_alive: list[object] = []
ctypes.pythonapi.Py_IncRef(ctypes.py_object(kept_alive))


def error_of(status: int) -> Error:
    return Error(lib.rankfit_last_error().decode(errors="replace"), _ERROR_CODES[status])


def check(status: int) -> None:
    if status < 0:
        raise error_of(status)


def c_number(value: Any, what: str) -> int:
    """ctypes would cut a large number down to 32 bits without a word."""
    try:
        number: int = value.__index__()
    except (AttributeError, TypeError):
        raise Error(f"{what} is {value!r}; give a whole number") from None
    if not -(2**31) <= number < 2**31:
        raise Error(f"{what} is {number}, which is out of range")
    return number


def c_text(value: Any, what: str) -> bytes:
    if not isinstance(value, str) or "\0" in value:
        raise Error(f"{what} is {value!r}; give a str without NUL characters")
    return value.encode(errors="surrogatepass")
