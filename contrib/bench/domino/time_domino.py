"""On each rank. Rank 0 prints the median seconds of the compute alone, in series, and by domino."""

import statistics
import time
from typing import Callable

import rankfit
import torch
from torch import Tensor

PACKS, STAGES, ROUNDS = 2, 8, 15
ELEMENTS = 4 << 20
Compute = Callable[[Tensor], Tensor]


def sleep(pack: Tensor) -> Tensor:
    time.sleep(0.005)
    return pack


def make_matmul() -> Compute:
    matrix, product = torch.randn(640, 640), torch.empty(640, 640)

    def matmul(pack: Tensor) -> Tensor:
        torch.mm(matrix, matrix, out=product)
        return pack

    return matmul


def measure(world: rankfit.Group, compute: Compute) -> list[float]:
    packs = [torch.zeros(ELEMENTS) for _ in range(PACKS)]
    schedules: tuple[Callable[[], object], ...] = (
        lambda: [compute(pack) for pack in packs for _ in range(STAGES)],
        lambda: [world.all_reduce(compute(pack)) for pack in packs for _ in range(STAGES)],
        lambda: rankfit.domino_forward(world, packs, [(compute, "all_reduce")] * STAGES),
    )
    times: list[list[float]] = [[] for _ in schedules]
    for _ in range(ROUNDS):
        for schedule, own in zip(schedules, times):
            world.barrier()
            start = time.perf_counter()
            schedule()
            world.barrier()
            own.append(time.perf_counter() - start)
    return [statistics.median(own) for own in times]


def main() -> None:
    with rankfit.init(backend="mpi") as world:
        for compute in (sleep, make_matmul()):
            figures = measure(world, compute)
            if world.rank == 0:
                print(compute.__name__, *figures)


if __name__ == "__main__":
    main()
