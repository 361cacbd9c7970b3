"""This module declares the structs and functions of rankfit_float8.h to ctypes.

Handle owns one scaling of the library, and frees it when it is collected.
"""

from __future__ import annotations

import ctypes
from ctypes import POINTER, c_char_p, c_float, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

from ._library import check, free, lib
from ._tensors import stream_handle

HOST = -1
SCALE_FNS = ("max", "most_recent")


class DelayedConfig(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("history_len", c_int),
        ("scale_fn", c_int),
        ("margin", c_int),
        ("flags", c_uint32),
    )


class ScalingTotals(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("nonfinite", c_uint64),
        ("history", POINTER(c_float)),
        ("history_count", c_int),
        ("scale", c_float),
    )


class TensorEntry(ctypes.Structure):
    _fields_ = (
        ("values", c_void_p),
        ("codes", c_void_p),
        ("scale", c_void_p),
        ("count", c_size_t),
        ("dtype", c_int),
    )


_P = c_void_p
_ARGUMENTS: dict[str, tuple[Any, ...]] = {
    "amax": (c_int, _P, c_size_t, c_int, _P, _P),
    "encode_many": (c_int, _P, c_size_t, c_int, _P),
    "decode_many": (c_int, _P, c_size_t, c_int, _P),
    "delayed_create": (_P, c_int, c_int, _P),
    "dynamic_create": (c_int, c_int, _P),
    "scaling_destroy": (_P,),
    "cast_many": (_P, _P, c_size_t, _P),
    "observe_many": (_P, _P, c_size_t, _P),
    "sync": (_P, _P, c_size_t, _P, _P),
    "sync_alone": (_P, c_size_t, _P),
    "all_gather": (_P, _P, _P, _P, c_size_t, c_int, _P, _P, _P),
    "scaling_stats": (_P, _P, _P),
    "save": (_P, _P, _P, _P),
    "load": (_P, c_char_p, c_size_t, _P),
}
for _name, _arguments in _ARGUMENTS.items():
    getattr(lib, f"rankfit_float8_{_name}").argtypes = _arguments
lib.rankfit_float8_scaling_destroy.restype = None
lib.rankfit_float8_cpu_path.restype = c_char_p


def c_device(device: int | None) -> int:
    return HOST if device is None else device


def c_stream(stream: Any, device: int | None, tensors: tuple[Any, ...] = ()) -> int | None:
    return None if device is None else stream_handle(stream, device, tensors)


def c_tensors(entries: list[Any]) -> tuple[Any, int]:
    """An array of TensorEntry from tuples of its fields, and its length."""
    return (TensorEntry * len(entries))(*entries), len(entries)


class Handle:
    """Owns a rankfit_float8_scaling. Without a configuration it is dynamic."""

    def __init__(self, config: DelayedConfig | None, format_code: int, device: int | None) -> None:
        self.pointer = c_void_p()
        self.device = device
        # Held here, as the module's names may be gone when the interpreter frees this.
        self._destroy = lib.rankfit_float8_scaling_destroy
        arguments = (format_code, c_device(device), ctypes.byref(self.pointer))
        if config is None:
            check(lib.rankfit_float8_dynamic_create(*arguments))
        else:
            check(lib.rankfit_float8_delayed_create(ctypes.byref(config), *arguments))

    def __del__(self) -> None:
        self._destroy(self.pointer)

    def totals(self, stream: Any) -> ScalingTotals:
        totals = ScalingTotals(ctypes.sizeof(ScalingTotals))
        stream = c_stream(stream, self.device)
        check(lib.rankfit_float8_scaling_stats(self.pointer, ctypes.byref(totals), stream))
        return totals

    def save(self, stream: Any = None) -> bytes:
        state, size = c_void_p(), c_size_t()
        places = ctypes.byref(state), ctypes.byref(size)
        check(lib.rankfit_float8_save(self.pointer, *places, c_stream(stream, self.device)))
        try:
            return ctypes.string_at(state, size.value)
        finally:
            free(state)

    def load(self, state: bytes, stream: Any = None) -> None:
        stream = c_stream(stream, self.device)
        check(lib.rankfit_float8_load(self.pointer, state, len(state), stream))
