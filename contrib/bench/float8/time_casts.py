"""Prints "case contender seconds" for the casts, on one thread and into preallocated outputs."""

import ctypes
import statistics
import sys
import time
from typing import Callable

import torch
from rankfit import float8

ROUNDS = 15
TORCH_FORMATS = {"e4m3": torch.float8_e4m3fn, "e5m2": torch.float8_e5m2}

Contenders = dict[str, Callable[[], object]]


def race(case: str, contenders: Contenders) -> None:
    """They take turns, so that each finds the cache as the others left it."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(ROUNDS + 1):
        for name, run in contenders.items():
            start = time.perf_counter()
            run()
            times[name].append(time.perf_counter() - start)
    for name, taken in times.items():
        print(case, name, statistics.median(taken[1:]))


def measure(case: str) -> None:
    power, dtype_name, format = case.split(",")
    count = 1 << int(power)
    dtype = getattr(torch, dtype_name)
    values = torch.randn(count, generator=torch.Generator().manual_seed(0)).to(dtype)
    # Each has inputs of its own, so that none warms the cache for another.
    their_values, copied, copy = values.clone(), values.clone(), values.clone()
    filled = values.clone()
    codes = torch.empty(count, dtype=torch.uint8)
    their_codes = torch.empty(count, dtype=TORCH_FORMATS[format])
    largest = torch.finfo(their_codes.dtype).max
    scratch = torch.empty(count)
    extremes = torch.empty((), dtype=dtype), torch.empty((), dtype=dtype)
    scaling = float8.DelayedScaling(format=format)
    scale = scaling.cast(values)[1]
    scaling.sync()

    def memcpy() -> None:
        ctypes.memmove(copy.data_ptr(), copied.data_ptr(), copied.nbytes)

    def memset() -> None:
        ctypes.memset(filled.data_ptr(), 1, filled.nbytes)

    def their_cast() -> None:
        torch.aminmax(their_values, out=extremes)  # faster than abs().max() or the infinity norm
        widened = their_values if dtype == torch.float32 else scratch.copy_(their_values)
        their_codes.copy_(torch.mul(widened, scale, out=scratch).clamp_(-largest, largest))

    def their_way_back() -> None:
        if dtype == torch.float32:
            their_values.copy_(their_codes).div_(scale)
        else:
            torch.div(scratch.copy_(their_codes), scale, out=scratch)
            their_values.copy_(scratch)

    ours: Contenders = {"rankfit": lambda: scaling.cast(values, out=codes)}
    race(f"cast,{case}", {**ours, "pytorch": their_cast, "memcpy": memcpy, "memset": memset})
    ours = {"rankfit": lambda: scaling.decode(codes, scale, out=values)}
    race(f"back,{case}", {**ours, "pytorch": their_way_back, "memcpy": memcpy, "memset": memset})
    if not (codes.equal(their_codes.view(torch.uint8)) and values.equal(their_values)):
        sys.exit(f"{case}: rankfit and PyTorch gave different results")


def main() -> None:
    torch.set_num_threads(1)
    print(float8.cpu_path())
    for case in sys.argv[1:]:
        measure(case)


if __name__ == "__main__":
    main()
