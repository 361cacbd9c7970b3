"""Times collectives on PyTorch tensors, through rankfit or through torch.distributed on Gloo.

usage: time_collectives.py rankfit|gloo STORE_FILE BYTES...
Rank 0 prints "OPERATION BYTES MICROSECONDS", and for rankfit "scratch 0 BYTES".
"""

from __future__ import annotations

import os
import statistics
import sys
import time
from functools import partial
from typing import Callable

import rankfit
import torch
import torch.distributed as dist

BLOCKS = 7
KEYS = ("contexts", "targets", "labels", "ctx_eod_mask")
Batch = dict[str, torch.Tensor]


class Gloo:
    def __init__(self, store_file: str) -> None:
        self.rank = int(os.environ["OMPI_COMM_WORLD_RANK"])
        self.size = int(os.environ["OMPI_COMM_WORLD_SIZE"])
        dist.init_process_group("gloo", f"file://{store_file}", None, self.size, self.rank)
        self.barrier = dist.barrier
        self.all_reduce = dist.all_reduce
        self.broadcast = dist.broadcast
        self.all_gather = dist.all_gather_single
        self.close = dist.destroy_process_group

    def broadcast_batch(self, batch: Batch | None) -> Batch:
        """The usual way: with keys and type agreed on, the shapes go first, then the data."""
        if batch:
            sizes = torch.tensor([batch[key].shape for key in KEYS])
            dist.broadcast(sizes, 0)
            dist.broadcast(torch.cat([batch[key].view(-1) for key in KEYS]), 0)
            return batch
        sizes = torch.empty(len(KEYS), 2, dtype=torch.int64)
        dist.broadcast(sizes, 0)
        shapes = sizes.tolist()
        counts = [rows * columns for rows, columns in shapes]
        data = torch.empty(sum(counts), dtype=torch.int64)
        dist.broadcast(data, 0)
        parts = torch.split(data, counts)
        return {key: part.view(shape) for key, part, shape in zip(KEYS, parts, shapes)}


def time_calls(world: Gloo | rankfit.Group, call: Callable[[], object], calls: int) -> float:
    """Microseconds per call on the slowest rank: the median of the blocks after a first."""
    times = []
    for _ in range(1 + BLOCKS):
        world.barrier()
        start = time.perf_counter()
        for _ in range(calls):
            _result = call()  # held through the next call, as a training loop holds its batch
        elapsed = torch.tensor([time.perf_counter() - start])
        everyones = torch.empty(world.size)
        world.all_gather(everyones, elapsed)
        times.append(everyones.max().item() * 1e6 / calls)
    return statistics.median(times[1:])


def main() -> None:
    library, store_file, *sizes = sys.argv[1:]
    torch.set_num_threads(1)
    world = Gloo(store_file) if library == "gloo" else rankfit.init(backend="mpi")
    lines = []
    for size in map(int, sizes):
        data, gathered = torch.zeros(size // 4), torch.zeros(size // 4 * world.size)
        calls = 1 + (8 << 20) // (size + (256 << 10))
        for name, call in (
            ("all-reduce", partial(world.all_reduce, data)),
            ("broadcast", partial(world.broadcast, data, 0)),
            ("all-gather", partial(world.all_gather, gathered, data)),
        ):
            lines.append(f"{name} {size} {time_calls(world, call, calls):.3f}")

    batch = {key: torch.arange(8 * 512).view(8, 512) + index for index, key in enumerate(KEYS)}
    share = partial(world.broadcast_batch, batch if world.rank == 0 else None)
    received = share()
    if not received or not all(torch.equal(received[key], batch[key]) for key in KEYS):
        sys.exit("the batch did not arrive as it was sent")
    lines.append(
        f"batch {sum(t.nbytes for t in batch.values())} {time_calls(world, share, 200):.3f}"
    )
    if isinstance(world, rankfit.Group):
        lines.append(f"scratch 0 {world.stats().scratch_bytes}")
    if world.rank == 0:
        print("\n".join(lines))
    world.close()


if __name__ == "__main__":
    main()
