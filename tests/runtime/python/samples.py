"""Tensors of either framework that every rank can make, and compare bit for bit."""

import numpy
import torch

REDUCIBLE = ("float64", "float32", "float16", "bfloat16", "int64", "int32", "uint8")
MOVABLE = (
    *REDUCIBLE,
    *("bool", "int8", "int16", "uint16", "uint32", "uint64", "complex64", "complex128"),
    *("float8_e4m3fn", "float8_e5m2"),
)


def in_both_frameworks(dtypes):
    """Kinds of tensor, as "torch.float32" and "numpy.float32"."""
    modules = (torch, numpy)
    return [f"{m.__name__}.{dtype}" for m in modules for dtype in dtypes if hasattr(m, dtype)]


def as_kind(values, kind):
    framework, dtype = kind.split(".")
    tensor = values.to(getattr(torch, dtype), copy=True)
    return tensor if framework == "torch" else tensor.numpy()


def numbers(seed, *shape):
    """Small enough for the sum of four to be exact in every type that can be reduced."""
    return torch.randint(0, 50, shape, generator=torch.Generator().manual_seed(seed))


def sample(kind, seed, *shape):
    values = numbers(seed, *shape)
    return as_kind(values % 2 if kind.endswith("bool") else values, kind)


def bits(tensor):
    if isinstance(tensor, torch.Tensor):
        flat = tensor.detach().reshape(-1).contiguous()
        return flat.view(torch.uint8).numpy().tobytes() if flat.numel() else b""
    return tensor.tobytes()


def assert_same(got, wanted):
    facts = [(type(tensor), tensor.dtype, tuple(tensor.shape)) for tensor in (got, wanted)]
    assert facts[0] == facts[1], facts
    assert bits(got) == bits(wanted), f"{got} is not {wanted}"


def assert_same_batch(got, wanted):
    assert list(got) == list(wanted), f"{list(got)} are not {list(wanted)}"
    for key in wanted:
        assert_same(got[key], wanted[key])
