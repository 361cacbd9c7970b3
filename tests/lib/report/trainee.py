#!/usr/bin/env python3
"""A training whose costs are known. A sleep stands in for the GPU, and another for storage."""

import argparse
import itertools
import json
import multiprocessing
import os
import time

import rankfit


def spin(seconds, clock=time.monotonic):
    busy_until = clock() + seconds
    while clock() < busy_until:
        pass


def make_batch(options):
    spin(options.cpu, time.thread_time)
    time.sleep(options.storage)
    return bytes(options.bytes)


def work(options, pipe, permits):
    while permits.acquire():
        if options.read:
            with open(options.read, "rb") as file:
                file.read()
        pipe.send(make_batch(options))


class Loader:
    """As PyTorch's: forked workers take turns, and each is at most two batches ahead."""

    def __init__(self, options):
        self.options = options
        workers = []
        for _ in range(options.workers):
            ours, theirs = multiprocessing.Pipe(duplex=False)
            permits = multiprocessing.Semaphore(2)
            arguments = (options, theirs, permits)
            multiprocessing.Process(target=work, args=arguments, daemon=True).start()
            workers.append((ours, permits))
        self.turns = itertools.cycle(workers)

    def __iter__(self):
        for _ in range(self.options.steps):
            if not self.options.workers:
                yield make_batch(self.options)
                continue
            pipe, permits = next(self.turns)
            batch = pipe.recv()
            permits.release()
            yield batch


def of_this_rank(text):
    """One value for all ranks, or one for each between commas."""
    values = text.split(",")
    return float(values[int(os.environ.get("RANK", "0")) % len(values)])


def main():
    parser = argparse.ArgumentParser()
    for name, default in (("step", "0.05"), ("cpu", "0"), ("storage", "0"), ("startup", "0")):
        parser.add_argument(f"--{name}", type=of_this_rank, default=default)
    parser.add_argument("--workers", type=int, default=os.environ.get("RANKFIT_WORKERS", "1"))
    for name, default in (("epochs", 2), ("steps", 15), ("bytes", 8), ("shared-mib", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--read", help="a file that is read for each batch")
    parser.add_argument("--all-reduce", action="store_true")
    parser.add_argument("--late", type=float, default=0, help="two ranks take turns to add this")
    parser.add_argument("--spin", action="store_true", help="a step keeps the rank's thread busy")
    parser.add_argument("--then", default="", help="Python to run within the last step")
    parser.add_argument("--clocks", help="a file to which each rank adds its own times")
    parser.add_argument("--no-progress", action="store_true")
    options = parser.parse_args()

    shared = b"x" * (options.shared_mib << 20)
    time.sleep(options.startup)
    loader = Loader(options)
    world = rankfit.init() if options.all_reduce else None
    if not options.no_progress:
        loader = rankfit.progress(loader, samples=4)
    steps = []
    for epoch in range(1, options.epochs + 1):
        for step, _ in enumerate(loader, 1):
            late = options.late if step % 2 == int(os.environ.get("RANK", "0")) % 2 else 0
            began = time.monotonic()
            (spin if options.spin else time.sleep)(options.step + late)
            steps.append((began, time.monotonic() - began))
            if world:
                world.barrier()
            if (epoch, step) == (options.epochs, options.steps):
                exec(options.then)
    if options.clocks:
        own = {"seconds": time.monotonic() - steps[0][0], "compute": sum(s for _, s in steps)}
        with open(options.clocks, "a") as file:
            print(json.dumps(own), file=file)
    del shared


if __name__ == "__main__":
    main()
