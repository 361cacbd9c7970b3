"""This is the root's side of broadcast_batch().

It describes a dict of tensors as the array of named tensors that the library takes, and keeps that
array for the next batch of the same keys and shapes.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Mapping
from typing import Any

from ._error import Error
from ._library import NamedTensor, c_text
from ._tensors import (
    BFLOAT16,
    DTYPE_NAMES,
    FLOAT32,
    dtype_name,
    numpy_memory,
    reader_for,
    torch_memory,
)

# A tensor's tag says what it arrives as.
NUMPY_TAG = 0
TORCH_TAG = 1


def narrowing_code(float32_as: Any) -> int:
    if float32_as is None:
        return FLOAT32
    name = dtype_name(float32_as)
    if name not in ("float32", "float16", "bfloat16"):
        raise Error(f"float32_as is {float32_as!r}; give 'float16', 'bfloat16' or None")
    return DTYPE_NAMES.index(name)


def _plain(value: Any) -> Any:
    """The value as a contiguous tensor. The library copies it anyway, so a view is no error."""
    numpy = sys.modules.get("numpy")
    if numpy and (isinstance(value, numpy.generic) or reader_for(value) is numpy_memory):
        return numpy.asarray(value, order="C")
    if reader_for(value) is not torch_memory:
        raise Error("a batch takes PyTorch tensors and NumPy arrays; convert this array")
    if value.layout != sys.modules["torch"].strided:
        return value
    return value.resolve_conj().resolve_neg().contiguous()


class Outgoing:
    """While keys and shapes repeat, only the addresses in `array` are written again."""

    def __init__(self, device: int | None) -> None:
        self._device = device
        self._layout: list[tuple[str, int, Any, int]] = []
        self._entries: list[NamedTensor] = []
        self.array = (NamedTensor * 1)()

    def describe(self, batch: Any, float32_as: int) -> tuple[dict[str, Any], bool]:
        """Fills `array`. Gives the tensors that it points to, and whether they arrive as such."""
        if not isinstance(batch, (dict, Mapping)):
            raise Error(f"the batch is a {type(batch).__name__}; pass a dict of tensors, or None")
        device = self._device
        tensors = {}
        layout = []
        addresses = []
        unchanged = True
        for key, value in batch.items():
            try:
                tensor, address, code, tag = self._read(value)
            except Error as error:
                raise Error(f"batch[{key!r}]: {error}") from None
            if code == FLOAT32 != float32_as:
                unchanged = False
                if tag == NUMPY_TAG and float32_as == BFLOAT16:
                    raise Error(f"batch[{key!r}]: NumPy has no bfloat16; use float16, or PyTorch")
            if device is not None and tag == TORCH_TAG and tensor.is_cpu:
                unchanged = False
            tensors[key] = tensor
            layout.append((key, code, tensor.shape, tag))
            addresses.append(address)
        if layout != self._layout:
            self._lay_out(layout)
        for entry, address in zip(self._entries, addresses):
            entry.data = address
        return tensors, unchanged

    def _read(self, value: Any) -> tuple[Any, int, int, int]:
        try:
            reader = reader_for(value)
            if reader is torch_memory or reader is numpy_memory:
                address, _, code = reader(value, self._device, False)
                return value, address, code, TORCH_TAG if reader is torch_memory else NUMPY_TAG
        except Error:
            pass
        value = _plain(value)
        reader = reader_for(value)
        address, _, code = reader(value, self._device, False)
        return value, address, code, TORCH_TAG if reader is torch_memory else NUMPY_TAG

    def _lay_out(self, layout: list[tuple[str, int, Any, int]]) -> None:
        # One spare, as the array of an empty batch must not be NULL.
        array = (NamedTensor * (len(layout) + 1))()
        for index, (key, code, shape, tag) in enumerate(layout):
            sizes = (ctypes.c_int64 * len(shape))(*shape)
            array[index] = NamedTensor(c_text(key, "a key"), None, sizes, len(shape), code, tag)
        self.array = array
        self._entries = array[: len(layout)]
        self._layout = layout
