"""Checks librankfit inside a PyTorch program, as each rank of a world."""

import gc
import time

import rankfit
import torch
from both_worlds import both_worlds
from rankfit import float8

FORMATS = {"e4m3": torch.float8_e4m3fn, "e5m2": torch.float8_e5m2}
# What a worker inherits, and drops.
inherited = []


def float8_equals_pytorchs(world, device):
    """On a GPU, the ranks share all 2^32 floats. A rehearsal takes a sample."""
    piece, stride = 1 << 26, 1 if device.type == "cuda" else 4099
    for name, dtype in FORMATS.items():
        largest = torch.finfo(dtype).max
        for first in range(-(1 << 31), 1 << 31, piece)[world.rank :: world.size]:
            bits = torch.arange(0, piece, stride, dtype=torch.int32, device=device) + first
            values = bits.view(torch.float32)
            expected = values.clamp(-largest, largest).to(dtype).view(torch.uint8)
            expected.masked_fill_(values.isnan(), 0x7F)
            assert float8.encode(values, 1.0, name).equal(expected), f"{name}, from {first:#x}"
        codes = torch.arange(256, device=device).to(torch.uint8)
        # PyTorch divides by a number, or by a CPU's scalar, through its reciprocal.
        for scale in torch.logspace(-37, 37, 200, device=device):
            for wide in torch.float32, torch.float16, torch.bfloat16:
                expected = (codes.view(dtype).float() / scale.expand(256)).to(wide)
                got = float8.decode(codes, scale, name, wide)
                torch.testing.assert_close(got, expected, rtol=0, atol=0, equal_nan=True)


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return 16

    def __getitem__(self, index):
        inherited.clear()
        return {"x": torch.full((64,), float(index))}


def workers_leave_their_parent_alone(world, device):
    """Each epoch forks workers while a batch, a scaling and pending work are alive."""
    loader = torch.utils.data.DataLoader(
        Samples(),
        4,
        num_workers=2,
        pin_memory=device.type == "cuda",
        multiprocessing_context="fork",
        worker_init_fn=lambda _: gc.collect(),
    )
    inherited.append(float8.DelayedScaling())
    for _ in range(3):
        for step, loaded in enumerate(loader):
            batch = world.broadcast_batch(loaded, float32_as="bfloat16")
            codes, scale = inherited[0].cast(batch["x"])
            inherited[1:] = batch, inherited[0].sync(world)
            assert batch["x"][:, 0].tolist() == list(range(4 * step, 4 * step + 4))
            assert codes.device == scale.device == device
            assert not rankfit.should_stop(world) and not rankfit.should_stop()
            del batch  # Only `inherited` may hold it, or a worker would free nothing.
    assert inherited[0].stats().history == (3, 7, 11, 15) * 3


def all_stop_at_the_same_call(world, device):
    if world.rank == world.size - 1:
        rankfit.request_stop()
    # A torch.distributed world of one has nobody to ask.
    for group, asks in (world, True), (None, world.size > 1):
        answers = [rankfit.should_stop(group) for _ in range(3)]
        assert answers == [not (asks and device.type == "cuda"), True, True], answers


def main():
    with both_worlds() as (world, device):
        for check in (
            float8_equals_pytorchs,
            workers_leave_their_parent_alone,
            all_stop_at_the_same_call,
        ):
            start = time.monotonic()
            check(world, device)
            if world.rank == 0:
                print(
                    f"ok  {check.__name__} on {device.type}, {time.monotonic() - start:.1f} s",
                    flush=True,
                )


if __name__ == "__main__":
    main()
