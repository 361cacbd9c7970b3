"""A rank of a world whose loaders are limited by their CPUs.

For each line of its input, which has each rank's share of the loading, rank 0 prints the steps a
second of one pass. The ranks meet in a collective at each step, and a sleep stands in for the GPU.
"""

import os
import sys
import time
import warnings
from collections.abc import Iterator

import torch
import torch.distributed as dist

STEP_SECONDS, WARM_STEPS, TIMED_STEPS = 0.002, 8, 60
BATCH_SECONDS = 0.02  # of CPU time, for each CPU of the step


class Stream(torch.utils.data.IterableDataset[torch.Tensor]):
    def __init__(self, cpu_seconds: float) -> None:
        self.cpu_seconds = cpu_seconds

    def __iter__(self) -> Iterator[torch.Tensor]:
        while True:
            done = time.thread_time() + self.cpu_seconds
            while time.thread_time() < done:
                pass
            yield torch.zeros(3, 32, 32)


def time_pass(share: float, cpus: int) -> float:
    """This rank's loader has that share of all the work, and enough workers for every CPU."""
    data = Stream(share * BATCH_SECONDS * cpus)
    batches = iter(torch.utils.data.DataLoader(data, num_workers=cpus if share else 0))
    ends = []
    for _ in range(WARM_STEPS + TIMED_STEPS):
        dist.all_reduce(next(batches))
        time.sleep(STEP_SECONDS)
        ends.append(time.perf_counter())
    return TIMED_STEPS / (ends[-1] - ends[WARM_STEPS - 1])


def main() -> None:
    warnings.filterwarnings("ignore", "This DataLoader will create")
    dist.init_process_group("gloo")
    for line in sys.stdin:
        shares = [float(word) for word in line.split()]
        rate = time_pass(shares[dist.get_rank()], int(os.environ["SLURM_CPUS_ON_NODE"]))
        dist.barrier()
        if dist.get_rank() == 0:
            print(rate, flush=True)


if __name__ == "__main__":
    main()
