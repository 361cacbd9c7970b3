"""This module finds a tensor's address, length and type, and the CUDA stream that it is on.

It takes PyTorch's, NumPy's and any with the CUDA array interface, and imports no framework that the
program has not.
"""

from __future__ import annotations

import math
import sys
from typing import Any, Callable

from ._error import Error
from ._library import lib

# In the order of rankfit_dtype, under PyTorch's names, which are NumPy's where it has the type.
DTYPE_NAMES = (
    "float64",
    "float32",
    "float16",
    "bfloat16",
    "int64",
    "int32",
    "uint8",
    "bool",
    "int8",
    "int16",
    "uint16",
    "uint32",
    "uint64",
    "float8_e4m3fn",
    "float8_e5m2",
    "complex64",
    "complex128",
)
FLOAT32 = DTYPE_NAMES.index("float32")
BFLOAT16 = DTYPE_NAMES.index("bfloat16")
_FIRST_COMPLEX = DTYPE_NAMES.index("complex64")

# The address, the number of elements, and the rankfit_dtype.
Memory = tuple[int, int, int]

_codes: dict[Any, int] = {}


def dtype_name(dtype: Any) -> str:
    return str(getattr(dtype, "__name__", dtype)).removeprefix("torch.")


def dtype_code(dtype: Any) -> int:
    code = _codes.get(dtype)
    if code is None:
        if dtype_name(dtype) not in DTYPE_NAMES:
            raise Error(f"the type {dtype} cannot be sent; use one of {', '.join(DTYPE_NAMES)}")
        code = _codes[dtype] = DTYPE_NAMES.index(dtype_name(dtype))
    return code


def _misplaced(where: object, device: int | None) -> Error:
    if device is None:
        return Error(f"a tensor is on {where}, but the mpi backend needs it on the CPU")
    return Error(f"a tensor is on {where}; move it to this rank's GPU, cuda:{device}")


def torch_memory(tensor: Any, device: int | None, writes: bool) -> Memory:
    code = dtype_code(tensor.dtype)
    if not tensor.is_cpu and not (tensor.is_cuda and tensor.get_device() == device):
        raise _misplaced(tensor.device, device)
    try:
        address, contiguous = tensor.data_ptr(), tensor.is_contiguous()
    except RuntimeError:
        raise Error(
            "a tensor has no memory of its own, as when it is sparse; make it dense"
        ) from None
    if not contiguous:
        raise Error("a tensor is not contiguous; pass tensor.contiguous(), and use that afterwards")
    if tensor.is_neg() or (code >= _FIRST_COMPLEX and tensor.is_conj()):
        raise Error("a tensor is a lazy view; pass tensor.resolve_conj().resolve_neg()")
    if writes and tensor.requires_grad and sys.modules["torch"].is_grad_enabled():
        raise Error(
            "a tensor that is to be written requires grad, and autograd would miss the change; "
            "pass tensor.detach(), or make the call under torch.no_grad()"
        )
    return address, tensor.numel(), code


def numpy_memory(array: Any, device: int | None, writes: bool) -> Memory:
    flags = array.flags
    if not flags.c_contiguous:
        raise Error("an array is not contiguous; pass array.copy(), and use that afterwards")
    if writes and not flags.writeable:
        raise Error("an array that is to be written is read-only; pass array.copy()")
    return array.ctypes.data, array.size, dtype_code(array.dtype)


def _interface_memory(array: Any, device: int | None, writes: bool) -> Memory:
    """CuPy's, Numba's, and any other array with the CUDA array interface."""
    interface = array.__cuda_array_interface__
    kind = {"f": "float", "i": "int", "u": "uint", "c": "complex"}.get(interface["typestr"][1])
    name = f"{kind}{8 * int(interface['typestr'][2:])}" if kind else interface["typestr"]
    code = dtype_code("bool" if name == "|b1" else name)
    address, read_only = interface["data"]
    shape, strides = interface["shape"], interface.get("strides")
    if device is None:
        raise _misplaced("a GPU", device)
    if writes and read_only:
        raise Error("an array that is to be written is read-only; pass a copy")
    size = lib.rankfit_dtype_size(code)
    for axis, stride in enumerate(strides or ()):
        if shape[axis] > 1 and stride != size * math.prod(shape[axis + 1 :]):
            raise Error("an array is not contiguous; pass a copy, and use that afterwards")
    return address, math.prod(shape), code


Reader = Callable[[Any, "int | None", bool], Memory]
_readers: dict[type, Reader] = {}


def reader_for(tensor: Any) -> Reader:
    reader = _readers.get(type(tensor))
    if reader is None:
        if isinstance(tensor, getattr(sys.modules.get("numpy.ma"), "MaskedArray", ())):
            raise Error("an array's mask cannot be sent; pass array.filled(), and the mask apart")
        if isinstance(tensor, getattr(sys.modules.get("torch"), "Tensor", ())):
            reader = torch_memory
        elif isinstance(tensor, getattr(sys.modules.get("numpy"), "ndarray", ())):
            reader = numpy_memory
        elif hasattr(tensor, "__cuda_array_interface__"):
            reader = _interface_memory
        else:
            raise Error(
                f"{type(tensor).__name__} is not a tensor; pass a PyTorch tensor or a NumPy array"
            )
        _readers[type(tensor)] = reader
    return reader


def memory_of(tensor: Any, device: int | None, writes: bool) -> Memory:
    return reader_for(tensor)(tensor, device, writes)


def stream_handle(stream: Any, device: int, tensors: tuple[Any, ...] = ()) -> int:
    """The caller's CUDA stream: the one given, else that of the tensors' framework."""
    if stream is not None:
        handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
        if not isinstance(handle, int):
            raise Error(f"the stream is {stream!r}; give a torch.cuda.Stream or a stream's address")
        return handle
    for tensor in tensors:
        if reader_for(tensor) is _interface_memory:
            return int(tensor.__cuda_array_interface__.get("stream") or 0)
    torch = sys.modules.get("torch")
    if torch is None or not torch.cuda.is_initialized():
        return 0
    return int(torch.cuda.current_stream(device).cuda_stream)
