"""For a rank: prints its CPUs, and those of a worker. With `all`, rank 1 tries every kind."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

RANK = os.environ["RANK"]
FORK = multiprocessing.get_context("fork")


def mask(_=None):
    return " ".join(map(str, sorted(os.sched_getaffinity(0))))


def show(name, cpus=None):
    os.write(1, f"> {RANK} {name} {cpus or mask()}\n".encode())


def pin(_=None):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


def in_pool(context=FORK, initializer=None):
    with context.Pool(1, initializer) as pool:
        return pool.apply(mask)


def in_executor(initializer=None):
    with ProcessPoolExecutor(1, FORK, initializer) as executor:
        return executor.submit(mask).result()


def show_loaders():
    from torch.utils.data import DataLoader, IterableDataset

    class Stream(IterableDataset):
        def __iter__(self):
            yield 0

    for name, data, initializer in (
        ("loader", [0], None),
        ("iterable", Stream(), None),
        ("initialized_loader", [0], mask),
        ("pinned_loader", [0], pin),
    ):
        options = {"worker_init_fn": initializer, "multiprocessing_context": FORK}
        show(name, *DataLoader(data, num_workers=1, collate_fn=mask, **options))


def show_all():
    own, step = os.sched_getaffinity(0), set(in_pool().split())
    for method in "spawn", "forkserver":
        show(method, in_pool(multiprocessing.get_context(method)))
    process = FORK.Process(target=show, args=["process"])
    process.start()
    process.join()
    show("executor", in_executor())
    show("initialized_pool", in_pool(initializer=mask))
    show("pinned_pool", in_pool(initializer=pin))
    show("pinned_executor", in_executor(pin))
    show_loaders()
    show("rank_afterwards")

    def call(code, *wrapper):
        command = [*wrapper, sys.executable, "-Bc", f"from show_workers import *; {code}"]
        subprocess.run(command, cwd=os.path.dirname(__file__), preexec_fn=os.setsid, check=True)

    call("show('subprocess')")
    others = ",".join(step - set(map(str, own)))
    call("show('moved_by_taskset', in_pool())", "taskset", "-c", others)
    os.sched_setaffinity(0, own)
    show("script_repeats_its_mask", in_pool())


if __name__ == "__main__":
    show("rank")
    show("fork", in_pool())
    if RANK == "1" and "all" in sys.argv:
        show_all()
