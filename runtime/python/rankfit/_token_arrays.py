"""Packing and loss weights pass the library arrays with an element for each token.

This module converts and allocates them on the host, in the caller's framework.
"""

from __future__ import annotations

import ctypes
import importlib
import sys
from ctypes import c_size_t, c_void_p
from typing import Any

from ._error import Error
from ._tensors import dtype_name


class Forward(ctypes.Structure):
    _fields_ = (
        ("length", c_size_t),
        ("tokens", c_void_p),
        ("labels", c_void_p),
        ("positions", c_void_p),
        ("padding", c_void_p),
        ("weights", c_void_p),
        ("boundaries", c_void_p),
        ("boundary_count", c_size_t),
        ("max_length", c_size_t),
    )


class Arrays:
    """Makes arrays like `model`, and keeps them alive while the library has their addresses.

    Lists become PyTorch's tensors if the program has imported it.
    """

    def __init__(self, model: Any) -> None:
        is_numpy = isinstance(model, getattr(sys.modules.get("numpy"), "ndarray", ()))
        self.is_torch = "torch" in sys.modules and not is_numpy
        try:
            self._module: Any = importlib.import_module("torch" if self.is_torch else "numpy")
        except ImportError:
            raise Error("this needs tensors; import torch, or install NumPy", "setup") from None
        self._kept: list[Any] = []

    def empty(self, shape: Any, dtype: str) -> Any:
        if self.is_torch:
            return self._module.empty(shape, dtype=getattr(self._module, dtype), device="cpu")
        return self._module.empty(shape, dtype=dtype)

    def read(self, value: Any, dtype: str, what: str) -> Any:
        """A contiguous copy on the host, unless it is that already."""
        try:
            if self.is_torch:
                array = self._module.as_tensor(value, device="cpu")
            else:
                array = self._module.asarray(value)
        except (TypeError, ValueError, RuntimeError) as error:
            raise Error(
                f"{what} cannot be read ({error}); give an array of whole numbers"
            ) from None
        if 0 not in array.shape:
            if not dtype_name(array.dtype).startswith(("int", "uint", "bool")):
                raise Error(f"{what} are of {dtype_name(array.dtype)}; give whole numbers")
            if (
                dtype == "int32"
                and not 0 <= min(flat := array.ravel().tolist()) <= max(flat) < 2**31
            ):
                raise Error(f"{what} are out of range; give numbers from 0 to 2^31 - 1")
        if self.is_torch:
            return array.to(getattr(self._module, dtype)).contiguous()
        return self._module.require(array, dtype, "CA")

    def read_row(self, value: Any, dtype: str, what: str, length: int | None = None) -> Any:
        array = self.read(value, dtype, what)
        if array.ndim != 1 or length not in (None, len(array)):
            wanted = "one row" if length is None else f"one row of {length}, like the tokens"
            raise Error(f"{what} have the shape {tuple(array.shape)}; give {wanted}")
        return array

    def address(self, array: Any) -> int | None:
        if array is None:
            return None
        self._kept.append(array)
        # An empty tensor has no address, and to the library NULL means "not given".
        return int(array.data_ptr() if self.is_torch else array.ctypes.data) or id(self)
