"""This is the receiving side of broadcast_batch(), which hands out tensors without a copy.

The tensors are views of the library's buffer. A pool gives each broadcast a buffer that no living
tensor still points into.
"""

from __future__ import annotations

import ctypes
import importlib
import math
import weakref
from typing import Any, NamedTuple

from ._batch_out import TORCH_TAG
from ._error import Error
from ._library import check, lib
from ._signals import after_wait
from ._tensors import DTYPE_NAMES

# A plain loop needs two buffers: it still holds one batch while the next arrives.
_MOST_POOLED = 16


class _Entry(NamedTuple):
    key: str
    framework: Any
    is_torch: bool
    dtype: Any
    shape: tuple[int, ...]
    elements: int
    offset: int
    size: int


class _DeviceWindow:
    def __init__(self, address: int, size: int, whole: _DeviceWindow | None = None) -> None:
        self.whole = whole
        self.__cuda_array_interface__ = {
            "shape": (size,),
            "typestr": "|u1",
            "data": (address, False),
            "version": 2,
        }


def _read_entry(tensor: Any, start: int) -> _Entry:
    key = tensor.key.decode(errors="surrogatepass")
    is_torch = tensor.tag == TORCH_TAG
    name = DTYPE_NAMES[tensor.dtype]
    try:
        framework = importlib.import_module("torch" if is_torch else "numpy")
        dtype = getattr(framework, name) if is_torch else framework.dtype(name)
    except (ImportError, AttributeError, TypeError) as error:
        raise Error(
            f"batch[{key!r}] is of {name}, which this rank lacks: {error}", "setup"
        ) from None
    shape = tuple(tensor.shape[: tensor.dimensions])
    elements = math.prod(shape)
    size = elements * lib.rankfit_dtype_size(tensor.dtype)
    return _Entry(key, framework, is_torch, dtype, shape, elements, tensor.data - start, size)


class Slot:
    """One rankfit_batch. Its tensors hold a window on it, and it is free when that is gone."""

    def __init__(self) -> None:
        self.handle = ctypes.c_void_p()
        check(lib.rankfit_batch_create(ctypes.byref(self.handle)))
        weakref.finalize(self, lib.rankfit_batch_destroy, self.handle).atexit = False
        self._window: weakref.ref[Any] | None = None
        self._generation = 0
        self._entries: list[_Entry] = []
        self._start = 0
        self._size = 0
        self._window_type: Any = None

    def in_use(self) -> bool:
        return self._window is not None and self._window() is not None

    def host_tensors(self) -> dict[str, Any]:
        self._refresh()
        window = self._lend(self._window_type.from_address(self._start))
        tensors = {}
        for key, framework, is_torch, dtype, shape, elements, offset, _ in self._entries:
            if not is_torch:
                tensors[key] = framework.ndarray(shape, dtype, window, offset)
            elif elements:
                flat = framework.frombuffer(window, dtype=dtype, count=elements, offset=offset)
                # resize_() is the quickest way to give it a shape.
                tensors[key] = flat.resize_(*shape) if shape else flat.view(())
            else:
                tensors[key] = framework.empty(shape, dtype=dtype, device="cpu")
        return tensors

    def device_tensors(self, group: ctypes.c_void_p, device: int, stream: int) -> dict[str, Any]:
        """NumPy has no arrays on a GPU, so those are copied to the host."""
        self._refresh()
        whole = self._lend(_DeviceWindow(self._start, self._size))
        tensors = {}
        for key, framework, is_torch, dtype, shape, elements, offset, size in self._entries:
            if not is_torch:
                tensors[key] = array = framework.empty(shape, dtype)
                source = self._start + offset
                after_wait(lib.rankfit_buffer_copy(group, array.ctypes.data, source, size, stream))
            elif elements:
                # A storage for each, as torch.save refuses one that is seen as several types.
                window = _DeviceWindow(self._start + offset, size, whole)
                raw = framework.as_tensor(window, device=f"cuda:{device}")
                tensors[key] = raw.view(dtype).view(shape)
            else:
                tensors[key] = framework.empty(shape, dtype=dtype, device=f"cuda:{device}")
        return tensors

    def _lend(self, window: Any) -> Any:
        window.slot = self
        self._window = weakref.ref(window)
        return window

    def _refresh(self) -> None:
        generation = lib.rankfit_batch_generation(self.handle)
        if generation == self._generation:
            return
        count = lib.rankfit_batch_count(self.handle)
        tensors = [lib.rankfit_batch_tensor(self.handle, index)[0] for index in range(count)]
        self._start = tensors[0].data if tensors else 0
        self._entries = [_read_entry(tensor, self._start) for tensor in tensors]
        self._size = max((entry.offset + entry.size for entry in self._entries), default=0)
        self._window_type = ctypes.c_char * self._size
        self._generation = generation


class Pool:
    """Reuses a buffer only when none of its tensors is left, so a kept batch never changes."""

    def __init__(self) -> None:
        self._slots: list[Slot] = []

    def free_slot(self) -> Slot:
        for slot in self._slots:
            if not slot.in_use():
                return slot
        # A slot that drops out is freed with its tensors.
        self._slots = [Slot(), *self._slots[: _MOST_POOLED - 1]]
        return self._slots[0]
