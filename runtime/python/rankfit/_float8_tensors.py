"""This module checks the tensors of a float8 call, and makes those for its results.

Results are of the input's framework, and on its device.
"""

from __future__ import annotations

import ctypes
import math
import numbers
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from ._error import Error
from ._float8_library import c_stream
from ._tensors import DTYPE_NAMES, dtype_name, memory_of, numpy_memory, reader_for, torch_memory

FORMATS = {"e4m3": "float8_e4m3fn", "e5m2": "float8_e5m2"}
_VALUE_TYPES = ("float32", "float16", "bfloat16")


def format_name(given: Any) -> str:
    for name, dtype in FORMATS.items():
        if dtype_name(given) in (name, dtype):
            return name
    raise Error(f"the format is {given!r}; give 'e4m3' or 'e5m2'")


def format_code(name: str) -> int:
    return DTYPE_NAMES.index(FORMATS[name])


def value_type(dtype: Any, what: str) -> str:
    if dtype_name(dtype) not in _VALUE_TYPES:
        raise Error(f"{what} is {dtype_name(dtype)}; use float32, float16 or bfloat16")
    return dtype_name(dtype)


def _device_of(tensor: Any) -> int | None:
    reader = reader_for(tensor)
    if reader is numpy_memory:
        return None
    if reader is torch_memory:
        if not (tensor.is_cpu or tensor.is_cuda):
            raise Error(f"a tensor is on {tensor.device}; move it to the CPU or to a CUDA device")
        return None if tensor.is_cpu else int(tensor.get_device())
    device = getattr(getattr(tensor, "device", None), "id", None)
    if device is None:
        raise Error(
            f"a {type(tensor).__name__} does not say which GPU it is on; pass a PyTorch tensor "
            "or a CuPy array"
        )
    return int(device)


def device_name(device: int | None) -> str:
    return "the CPU" if device is None else f"cuda:{device}"


def _contiguous(tensor: Any) -> Any:
    reader = reader_for(tensor)
    if reader is numpy_memory:
        return tensor if tensor.flags.c_contiguous and tensor.flags.aligned else tensor.copy()
    if reader is torch_memory and tensor.layout == sys.modules["torch"].strided:
        return tensor.contiguous()
    return tensor


class Source:
    """The input of a call. It makes or checks the call's other tensors to match."""

    def __init__(self, tensor: Any, stream: Any) -> None:
        self.device = _device_of(tensor)
        self.tensor = _contiguous(tensor)
        self.address, self.count, self.dtype = memory_of(self.tensor, self.device, False)
        self.shape: tuple[int, ...] = tuple(tensor.shape)
        self.stream = c_stream(stream, self.device, (tensor,))
        # The copy was made on the framework's stream, which another does not wait for.
        if self.tensor is not tensor and self.stream != c_stream(None, self.device, (tensor,)):
            raise Error("a tensor is not contiguous; with `stream`, pass tensor.contiguous()")

    def empty(self, shape: tuple[int, ...], dtype: str) -> Any:
        reader = reader_for(self.tensor)
        if reader is torch_memory:
            torch = sys.modules["torch"]
            return torch.empty(shape, dtype=getattr(torch, dtype), device=self.tensor.device)
        package = "numpy" if reader is numpy_memory else type(self.tensor).__module__.split(".")[0]
        try:
            return sys.modules[package].empty(shape, dtype)
        except TypeError:
            raise Error(f"{package} has no {dtype}; use another type, or PyTorch") from None

    def output(
        self, out: Any, shape: tuple[int, ...], dtypes: tuple[str, ...]
    ) -> tuple[Any, int, int]:
        """`out`, or a new tensor of the first type, with its address and its rankfit_dtype."""
        if out is None:
            out = self.empty(shape, dtypes[0])
        return (out, *self._partner(out, "out", math.prod(shape), dtypes, writes=True))

    def codes(self, out: Any, shape: tuple[int, ...], format: str) -> tuple[Any, int]:
        return self.output(out, shape, ("uint8", FORMATS[format]))[:2]

    def values(self, out: Any, dtype: Any) -> tuple[Any, int, int]:
        dtypes = _VALUE_TYPES if dtype is None else (value_type(dtype, "dtype"),)
        return self.output(out, self.shape, dtypes)

    def scalar(self) -> tuple[Any, int]:
        return self.output(None, (), ("float32",))[:2]

    def scale(self, scale: Any) -> tuple[Any, int]:
        """A given scale where the library can read it: what keeps it alive, and its address."""
        if not isinstance(scale, numbers.Real):
            return scale, self._partner(scale, "the scale", 1, ("float32",), writes=False)[0]
        number = ctypes.c_float(float(scale))
        if not 0 < number.value < math.inf:
            raise Error(f"the scale is {scale}; give a positive number in float32's range")
        if self.device is None:
            return number, ctypes.addressof(number)
        if self.stream != c_stream(None, self.device, (self.tensor,)):
            raise Error("the scale is a number; with `stream`, give it as a tensor on the GPU")
        tensor, address = self.scalar()
        tensor[...] = number.value
        return tensor, address

    def _partner(
        self, tensor: Any, what: str, count: int, dtypes: tuple[str, ...], *, writes: bool
    ) -> tuple[int, int]:
        if (device := _device_of(tensor)) != self.device:
            raise Error(f"{what} is on {device_name(device)}; put it on {device_name(self.device)}")
        address, found, dtype = memory_of(tensor, device, writes)
        if DTYPE_NAMES[dtype] not in dtypes:
            raise Error(f"{what} is of {DTYPE_NAMES[dtype]}; make it {' or '.join(dtypes)}")
        if found != count:
            raise Error(f"{what} has {found} elements; give it {count}")
        return address, dtype


def value_source(tensor: Any, stream: Any) -> Source:
    if hasattr(tensor, "dtype"):
        value_type(tensor.dtype, "the tensor's type")
    return Source(tensor, stream)


def code_source(codes: Any, format: str, stream: Any) -> Source:
    source = Source(codes, stream)
    if DTYPE_NAMES[source.dtype] not in ("uint8", FORMATS[format]):
        raise Error(
            f"the codes are of {DTYPE_NAMES[source.dtype]}; give uint8 or {FORMATS[format]}, "
            f"from a cast to {format}"
        )
    return source


def rows_of(**lists: Any) -> list[tuple[Any, ...]]:
    """A row for each tensor, from lists that must be equally long. `out` may be None."""
    if "out" in lists and lists["out"] is None:
        return [(*row, None) for row in rows_of(**{k: v for k, v in lists.items() if k != "out"})]
    columns = [listed(given, name) for name, given in lists.items()]
    if any(len(column) != len(columns[0]) for column in columns):
        lengths = ", ".join(f"`{name}` has {len(each)}" for name, each in zip(lists, columns))
        raise Error(f"{lengths}; give lists of the same length")
    targets = [id(each) for each in dict(zip(lists, columns)).get("out", ()) if each is not None]
    if len(set(targets)) < len(targets):
        raise Error("`out` has the same tensor twice; give each result its own")
    return list(zip(*columns))


def listed(given: Any, name: str) -> list[Any]:
    if type(given) is list:
        return given
    unordered = isinstance(given, (set, frozenset, Mapping))
    if unordered or hasattr(given, "shape") or not isinstance(given, Iterable):
        raise Error(
            f"the {name} are a {type(given).__name__}; give a list, in the same order on every rank"
        )
    return list(given)


def place_of(sources: list[Source]) -> tuple[int | None, int | None]:
    """The device and the stream of a call, which all its tensors must share."""
    device, stream = (sources[0].device, sources[0].stream) if sources else (None, None)
    for source in sources:
        if source.device != device:
            names = f"{device_name(device)} and {device_name(source.device)}"
            raise Error(f"the tensors are on {names}; make one call for each device")
        if source.stream != stream:
            raise Error("the arrays are on different streams; order them, and give `stream`")
    return device, stream
