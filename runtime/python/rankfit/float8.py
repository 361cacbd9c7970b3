"""This module casts to float8 under delayed or dynamic scaling, and all-gathers the codes.

Tensors are PyTorch's or NumPy's, of float32, float16 or bfloat16. A format is "e4m3" or "e5m2".
Codes are uint8, and a scale is a float32 tensor without dimensions. Both are on the input's device,
so on a GPU no cast waits for the host. Work there runs on `stream`, by default PyTorch's current.
"""

from __future__ import annotations

import ctypes
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ._error import Error
from ._float8_library import SCALE_FNS, DelayedConfig, Handle, c_device, c_stream, c_tensors
from ._float8_tensors import (
    code_source,
    device_name,
    format_code,
    format_name,
    listed,
    place_of,
    rows_of,
    value_source,
)
from ._group import Group
from ._library import c_number, check, lib
from ._work import ENDED, Work

__all__ = [
    "DelayedScaling",
    "DelayedScalingConfig",
    "DynamicScaling",
    "Scaling",
    "ScalingStats",
    "amax",
    "cast_many",
    "cpu_path",
    "decode",
    "decode_many",
    "encode",
    "encode_many",
    "observe_many",
    "sync",
]

_STATE_KEY = "float8"


def amax(tensor: Any, *, stream: Any = None) -> Any:
    """The largest magnitude: 0 for an empty tensor, and NaN if any element is."""
    source = value_source(tensor, stream)
    result, address = source.scalar()
    arguments = (source.address, source.count, source.dtype, address, source.stream)
    check(lib.rankfit_float8_amax(c_device(source.device), *arguments))
    return result


def encode(tensor: Any, scale: Any, format: str, *, out: Any = None, stream: Any = None) -> Any:
    """The codes of tensor x scale, clamped and rounded to nearest even."""
    return encode_many([tensor], [scale], format, out=[out], stream=stream)[0]


def decode(
    codes: Any, scale: Any, format: str, dtype: Any = None, *, out: Any = None, stream: Any = None
) -> Any:
    """The way back: codes / scale, as `dtype`. That defaults to the type of `out`, else float32."""
    return decode_many([codes], [scale], format, dtype, out=[out], stream=stream)[0]


def encode_many(
    tensors: Iterable[Any],
    scales: Iterable[Any],
    format: str,
    *,
    out: Iterable[Any] | None = None,
    stream: Any = None,
) -> list[Any]:
    """encode() of each tensor. On a GPU, up to 64 share a kernel launch."""
    format = format_name(format)
    sources, results, kept, entries = [], [], [], []
    for tensor, given, target in rows_of(tensors=tensors, scales=scales, out=out):
        source = value_source(tensor, stream)
        codes, address = source.codes(target, source.shape, format)
        scale, scale_address = source.scale(given)
        sources.append(source)
        results.append(codes)
        kept.append(scale)
        entries.append((source.address, address, scale_address, source.count, source.dtype))
    device, handle = place_of(sources)
    arguments = (*c_tensors(entries), format_code(format), handle)
    check(lib.rankfit_float8_encode_many(c_device(device), *arguments))
    return results


def decode_many(
    codes: Iterable[Any],
    scales: Iterable[Any],
    format: str,
    dtype: Any = None,
    *,
    out: Iterable[Any] | None = None,
    stream: Any = None,
) -> list[Any]:
    """decode() of each tensor of codes. On a GPU, up to 64 share a kernel launch."""
    format = format_name(format)
    sources, results, kept, entries = [], [], [], []
    for tensor, given, target in rows_of(codes=codes, scales=scales, out=out):
        source = code_source(tensor, format, stream)
        values, address, value_code = source.values(target, dtype)
        scale, scale_address = source.scale(given)
        sources.append(source)
        results.append(values)
        kept.append(scale)
        entries.append((address, source.address, scale_address, source.count, value_code))
    device, handle = place_of(sources)
    arguments = (*c_tensors(entries), format_code(format), handle)
    check(lib.rankfit_float8_decode_many(c_device(device), *arguments))
    return results


def cpu_path() -> str:
    """The code that casts CPU tensors: "avx512", "avx2" or "portable"."""
    name: bytes | None = lib.rankfit_float8_cpu_path()
    if name is None:
        raise Error(lib.rankfit_last_error().decode(errors="replace"), "setup")
    return name.decode()


@dataclass(frozen=True)
class DelayedScalingConfig:
    """history_len  the steps whose amax is kept
    scale_fn     which of them gives the scale: the "max", or the "most_recent"
    margin       divides the scale by 2^margin, to leave room for values that grow
    """

    history_len: int = 16
    scale_fn: Literal["max", "most_recent"] = "max"
    margin: int = 0

    def __post_init__(self) -> None:
        Handle(self._for_library(), format_code("e4m3"), None)  # the library knows the bounds

    def _for_library(self) -> DelayedConfig:
        if self.scale_fn not in SCALE_FNS:
            raise Error(f"scale_fn is {self.scale_fn!r}; give 'max' or 'most_recent'")
        return DelayedConfig(
            ctypes.sizeof(DelayedConfig),
            c_number(self.history_len, "history_len"),
            SCALE_FNS.index(self.scale_fn),
            c_number(self.margin, "margin"),
        )


@dataclass(frozen=True)
class ScalingStats:
    """scale      what the history gives for a float32 tensor; 1 while it is empty
    history    the amax of the latest steps, oldest first
    nonfinite  how often an amax was left out for being NaN or infinite
    """

    scale: float
    history: tuple[float, ...]
    nonfinite: int


class Scaling:
    """Chooses the scales for one tensor of a model. Make a DelayedScaling or a DynamicScaling.

    It stays on the device of the first tensor that it sees. Use it from one thread at a time.
    """

    def __init__(self, config: DelayedScalingConfig | None, format: str) -> None:
        self._config = config
        self._format = format_name(format)
        self._handle = self._new_handle(None)
        self._settled = False

    @property
    def format(self) -> str:
        return self._format

    def cast(self, tensor: Any, *, out: Any = None, stream: Any = None) -> tuple[Any, Any]:
        """Gives the codes, in the tensor's shape, and the scale that they were made with."""
        (codes,), (scale,) = cast_many([self], [tensor], out=[out], stream=stream)
        return codes, scale

    def decode(
        self, codes: Any, scale: Any, dtype: Any = None, *, out: Any = None, stream: Any = None
    ) -> Any:
        """decode() in this scaling's format."""
        return decode(codes, scale, self._format, dtype, out=out, stream=stream)

    def observe(self, tensor: Any, *, stream: Any = None) -> None:
        """Measures a tensor for the next sync, without a cast. A dynamic scaling then keeps the
        scale from that sync until the following one."""
        observe_many([self], [tensor], stream=stream)

    def sync(
        self, group: Group | None = None, *, async_op: bool = True, stream: Any = None
    ) -> Work:
        """sync() of this scaling alone."""
        return sync([self], group, async_op=async_op, stream=stream)

    def all_gather(
        self, group: Group, shard: Any, *, out: Any = None, stream: Any = None
    ) -> tuple[Any, Any]:
        """Gives the codes of every rank's `shard`, joined along the first dimension, and their one
        scale. The ranks must have made the same observes, syncs and loads."""
        return self._all_gather(group, shard, out, False, stream)[:2]

    def start_all_gather(
        self, group: Group, shard: Any, *, out: Any = None, stream: Any = None
    ) -> tuple[Any, Any, Work]:
        """all_gather(), whose codes are there once the work has ended."""
        return self._all_gather(group, shard, out, True, stream)

    def stats(self, *, stream: Any = None) -> ScalingStats:
        """On a GPU it waits for the stream, as do state_dict() and load_state_dict()."""
        totals = self._handle.totals(stream)
        history = tuple(totals.history[: totals.history_count])
        return ScalingStats(totals.scale, history, totals.nonfinite)

    def state_dict(self, *, stream: Any = None) -> dict[str, bytes]:
        """It loads at any world size, on any device, and in every later release."""
        return {_STATE_KEY: self._handle.save(stream)}

    def load_state_dict(self, state: Mapping[str, bytes], *, stream: Any = None) -> None:
        """The configuration stays. A shorter history keeps the newest entries."""
        saved = state.get(_STATE_KEY) if isinstance(state, Mapping) else None
        if not isinstance(saved, (bytes, bytearray, memoryview)):
            raise Error(
                f"the state has no bytes under the key {_STATE_KEY!r}; give what a scaling's "
                "state_dict() returned"
            )
        self._handle.load(bytes(saved), stream)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_handle": self._handle.save(), "_settled": False}

    def __setstate__(self, members: dict[str, Any]) -> None:
        vars(self).update(members)
        self._handle = self._new_handle(None)
        self._handle.load(members["_handle"])

    def _new_handle(self, device: int | None) -> Handle:
        config = None if self._config is None else self._config._for_library()
        return Handle(config, format_code(self._format), device)

    def _pointer_on(self, device: int | None) -> ctypes.c_void_p:
        """Until it has seen a tensor, it moves to wherever it is needed."""
        if device != self._handle.device:
            if self._settled:
                raise Error(
                    f"this scaling's tensors are on {device_name(self._handle.device)}, and it is "
                    f"now used on {device_name(device)}; keep its tensors and its group on one "
                    "device, or go on with copy.copy(scaling)"
                )
            moved = self._new_handle(device)
            moved.load(self._handle.save())
            self._handle = moved
        return self._handle.pointer

    def _settle_on(self, device: int | None) -> ctypes.c_void_p:
        pointer = self._pointer_on(device)
        self._settled = True
        return pointer

    def _all_gather(
        self, group: Group, shard: Any, out: Any, async_op: bool, stream: Any
    ) -> tuple[Any, Any, Work]:
        _check_group(group)
        source = value_source(shard, stream)
        if source.device != group.device:
            raise Error(
                f"the shard is on {device_name(source.device)}, but the {group.backend} backend "
                f"needs it on {device_name(group.device)}"
            )
        rows, *rest = source.shape or (1,)
        codes, address = source.codes(out, (group.size * rows, *rest), self._format)
        scale, scale_address = source.scalar()
        pointer: Any = self._settle_on(source.device)
        arguments = (pointer, source.address, address, source.count, source.dtype, scale_address)
        tensors = (codes, scale, source.tensor)
        function = lib.rankfit_float8_all_gather
        return codes, scale, group._run(function, arguments, tensors, async_op, source.stream)


class DelayedScaling(Scaling):
    """Takes the scale from the amax of earlier steps, so that a cast reads its tensor once. Call
    sync() after each step. Until the history has an entry, each cast measures its tensor first."""

    def __init__(self, config: DelayedScalingConfig | None = None, format: str = "e4m3") -> None:
        if not isinstance(config, (DelayedScalingConfig, type(None))):
            raise Error(
                f"the configuration is {config!r}; give a DelayedScalingConfig, then the format"
            )
        self._delayed_config = config or DelayedScalingConfig()
        super().__init__(self._delayed_config, format)

    @property
    def config(self) -> DelayedScalingConfig:
        return self._delayed_config

    def __repr__(self) -> str:
        return f"DelayedScaling({self.config!r}, {self.format!r})"


class DynamicScaling(Scaling):
    """Takes the scale from the tensor that it casts, which it reads twice. It needs no sync()."""

    def __init__(self, format: str = "e4m3") -> None:
        super().__init__(None, format)

    def __repr__(self) -> str:
        return f"DynamicScaling({self.format!r})"


def _check_group(group: object) -> None:
    if not isinstance(group, Group):
        raise Error(f"the group is {group!r}; give one from rankfit.init() that this rank is in")


def _scalings(given: Iterable[Scaling]) -> list[Scaling]:
    scalings = listed(given, "scalings")
    for scaling in scalings:
        if not isinstance(scaling, Scaling):
            raise Error(f"{scaling!r} is among the scalings; give DelayedScaling or DynamicScaling")
    return scalings


def _settled_pointers(scalings: list[Scaling], device: int | None) -> Any:
    return (ctypes.c_void_p * len(scalings))(*[each._settle_on(device) for each in scalings])


def cast_many(
    scalings: Iterable[Scaling],
    tensors: Iterable[Any],
    *,
    out: Iterable[Any] | None = None,
    stream: Any = None,
) -> tuple[list[Any], list[Any]]:
    """Casts each tensor under its scaling, and gives the list of codes and that of scales.

    On a GPU, up to 64 tensors share each kernel launch.
    """
    scalings = _scalings(scalings)
    sources, all_codes, scales, entries = [], [], [], []
    for scaling, tensor, target in rows_of(scalings=scalings, tensors=tensors, out=out):
        source = value_source(tensor, stream)
        codes, address = source.codes(target, source.shape, scaling.format)
        scale, scale_address = source.scalar()
        sources.append(source)
        all_codes.append(codes)
        scales.append(scale)
        entries.append((source.address, address, scale_address, source.count, source.dtype))
    device, handle = place_of(sources)
    pointers = _settled_pointers(scalings, device)
    check(lib.rankfit_float8_cast_many(pointers, *c_tensors(entries), handle))
    return all_codes, scales


def observe_many(
    scalings: Iterable[Scaling], tensors: Iterable[Any], *, stream: Any = None
) -> None:
    """Has each scaling observe its tensor. On a GPU, up to 64 share a kernel launch."""
    scalings = _scalings(scalings)
    rows = rows_of(scalings=scalings, tensors=tensors)
    sources = [value_source(tensor, stream) for _, tensor in rows]
    entries = [(source.address, 0, 0, source.count, source.dtype) for source in sources]
    device, handle = place_of(sources)
    pointers = _settled_pointers(scalings, device)
    check(lib.rankfit_float8_observe_many(pointers, *c_tensors(entries), handle))


def sync(
    scalings: Iterable[Scaling],
    group: Group | None = None,
    *,
    async_op: bool = True,
    stream: Any = None,
) -> Work:
    """Ends a step of all `scalings` with one all-reduce, or without a group on this rank alone.

    For each, the largest amax that any rank has measured since the last sync enters the history.
    All ranks pass matching scalings in the same order. On NCCL the host does not wait, unless
    `async_op` is False. Later casts on the stream use the new scales, and a failure shows in the
    work or in the group's next call.
    """
    scalings = _scalings(scalings)
    if group is None:
        device = next((scaling._handle.device for scaling in scalings if scaling._settled), None)
    else:
        _check_group(group)
        device = group.device
    pointers: Any = (ctypes.c_void_p * len(scalings))(
        *(each._pointer_on(device) for each in scalings)
    )
    if group is None:
        check(lib.rankfit_float8_sync_alone(pointers, len(scalings), c_stream(stream, device)))
        return ENDED
    return group._run(lib.rankfit_float8_sync, (pointers, len(scalings)), (), async_op, stream)
