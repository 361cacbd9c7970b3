"""Times collectives beside torch.distributed, and casts beside a copy and torch.compile.

It runs as each rank of a world, and prints tables for the manual. On a CPU it is a rehearsal.
"""

import statistics
import time

import torch
from both_worlds import both_worlds
from rankfit import float8
from torch import distributed

FORMATS = {"e4m3": torch.float8_e4m3fn, "e5m2": torch.float8_e5m2}
CASTS = [("float32", "e4m3"), ("float16", "e4m3"), ("bfloat16", "e4m3"), ("bfloat16", "e5m2")]
BANDWIDTH_TARGET = 0.9


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_head(first, *others):
    print()
    print_row(first, *others)
    print("|---" + "|--:" * len(others) + "|")


def microseconds(device, *functions):
    """For a call of each, as the median of alternating turns. A turn queues many, and waits."""
    synchronize = torch.cuda.synchronize if device.type == "cuda" else lambda: None
    turns, calls = (5, 20) if device.type == "cuda" else (1, 1)

    def turn(function):
        function()
        synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            function()
        synchronize()
        return (time.perf_counter() - start) * 1e6 / calls

    times = [[turn(function) for function in functions] for _ in range(turns)]
    return [statistics.median(column) for column in zip(*times)]


def time_collectives(world, device, size):
    """torch.distributed's plain calls do not make the host wait, and neither do these."""
    shard = torch.zeros(size // 4, device=device)
    whole = torch.zeros(world.size * len(shard), device=device)
    queued = {"async_op": device.type == "cuda"}
    pairs = {
        "all-reduce": (
            lambda: world.all_reduce(shard, **queued),
            lambda: distributed.all_reduce(shard),
        ),
        "broadcast": (
            lambda: world.broadcast(shard, **queued),
            lambda: distributed.broadcast(shard, 0),
        ),
        "all-gather": (
            lambda: world.all_gather(whole, shard, **queued),
            lambda: distributed.all_gather_into_tensor(whole, shard),
        ),
    }
    for name, pair in pairs.items():
        ours, theirs = microseconds(device, *pair)
        if world.rank == 0:
            print_row(name, size, f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}")


@torch.compile(dynamic=False)
def compiled_cast(values, scale, dtype):
    largest = torch.finfo(dtype).max
    return (values.float() * scale).clamp(-largest, largest).to(dtype), values.abs().max()


@torch.compile(dynamic=False)
def compiled_decode(codes, scale, dtype):
    return (codes.float() / scale).to(dtype)


def time_casts(device, count, type_name, format):
    dtype = getattr(torch, type_name)
    values = torch.randn(count, dtype=dtype, device=device)
    copy, scaling = torch.empty_like(values), float8.DelayedScaling(format=format)
    codes, scale = scaling.cast(values)
    scaling.sync()
    ways = {
        "cast": (
            lambda: scaling.cast(values, out=codes),
            lambda: compiled_cast(values, scale, FORMATS[format]),
        ),
        "decode": (
            lambda: scaling.decode(codes, scale, out=copy),
            lambda: compiled_decode(codes.view(FORMATS[format]), scale, dtype),
        ),
    }
    # Triton has no e4m3 before sm_89.
    compiles = device.type == "cpu" or torch.cuda.get_device_capability() >= (8, 9)
    for way, (ours, theirs) in ways.items():
        functions = [ours, lambda: copy.copy_(values), *([theirs] if compiles else [])]
        own, copied, *compiled = microseconds(device, *functions)
        bandwidth = (values.nbytes + codes.nbytes) / own
        share = bandwidth / (2 * values.nbytes / copied)
        print_row(
            f"{way} {type_name} {format}",
            f"{own:.1f}",
            f"{bandwidth / 1e3:.0f}",
            f"{share:.0%}" + ("" if share >= BANDWIDTH_TARGET else " missed"),
            f"{compiled[0]:.1f}" if compiled else "needs sm_89",
        )


def time_many_casts(device, count):
    tensors = list(torch.randn(256, count // 256, dtype=torch.bfloat16, device=device))
    scalings = [float8.DelayedScaling() for _ in tensors]
    codes, _ = float8.cast_many(scalings, tensors)
    float8.sync(scalings)
    times = microseconds(
        device,
        lambda: float8.cast_many(scalings, tensors, out=codes),
        lambda: [each.cast(tensor, out=out) for each, tensor, out in zip(scalings, tensors, codes)],
    )
    print_head(f"{count} elements", "`cast_many`, us", "a `cast` for each, us")
    print_row("as 256 tensors of bfloat16", *(f"{each:.0f}" for each in times))


def main():
    with both_worlds() as (world, device):
        on_gpu, leads = device.type == "cuda", world.rank == 0
        if leads:
            print(f"{world.size} ranks on {device.type}, PyTorch {torch.__version__}, from Python")
            print_head(
                "collective", "bytes a rank", "rankfit, us", "torch.distributed, us", "ratio"
            )
        for size in (4, 4 << 10, 1 << 20, 64 << 20) if on_gpu else (4,):
            time_collectives(world, device, size)
    if leads:
        # Far more than a GPU's cache holds.
        count = 1 << 28 if on_gpu else 1 << 12
        time_many_casts(device, count)  # First, as torch.compile may fail for want of a compiler.
        target = f"of a copy's, target {BANDWIDTH_TARGET:.0%}"
        print_head(f"{count} elements", "rankfit, us", "GB/s", target, "`torch.compile`, us")
        for type_name, format in CASTS:
            time_casts(device, count, type_name, format)


if __name__ == "__main__":
    main()
