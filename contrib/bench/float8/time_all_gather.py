"""Prints "contender seconds" for an all-gather of 64 MiB of float32, plain and as float8."""

import statistics
import time
from typing import Callable

import numpy
import rankfit
from rankfit import float8

COUNT = 16 << 20
ROUNDS = 20


def main() -> None:
    with rankfit.init(backend="mpi") as world:
        shard = numpy.random.default_rng(world.rank).standard_normal(COUNT // world.size, "float32")
        # Each has a shard of its own, so that none warms the cache for another.
        shards = [shard.copy() for _ in range(3)]
        whole, codes = numpy.empty(COUNT, "float32"), numpy.empty(COUNT, "uint8")
        delayed, dynamic = float8.DelayedScaling(), float8.DynamicScaling()

        def delayed_step() -> None:
            delayed.all_gather(world, shards[0], out=codes)
            delayed.sync(world)

        contenders: dict[str, Callable[[], object]] = {
            "plain": lambda: world.all_gather(whole, shard),
            "delayed": delayed_step,
            "dynamic": lambda: dynamic.all_gather(world, shards[1], out=codes),
            "dynamic+back": lambda: dynamic.decode(
                *dynamic.all_gather(world, shards[2], out=codes), out=whole
            ),
        }
        times = numpy.empty((len(contenders), ROUNDS + 1))
        for round_number in range(ROUNDS + 1):
            for row, run in enumerate(contenders.values()):
                world.barrier()
                start = time.perf_counter()
                run()
                times[row, round_number] = time.perf_counter() - start
        world.all_reduce(times, "max")
        if world.rank == 0:
            for name, taken in zip(contenders, times):
                print(name, statistics.median(taken[1:]))


if __name__ == "__main__":
    main()
