"""What runs in each worker of a tuned loader.

PyTorch seeds a worker once, so a sample's augmentation depends on which worker makes it. Here the
generators are seeded for each batch, by its place in the pass. With rankfit's Sampler they are
seeded for each sample, by its epoch and index, which no world size changes. A batch travels with
the times that the tuner needs.
"""

from __future__ import annotations

import contextlib
import gc
import hashlib
import os
import random
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from .reach import Reach
from .room import Footprint, figures_in
from .samplers import GeneratorStates

torch: Any = sys.modules["torch"]
_SEEDING = {"seed", "manual_seed", "default_rng", "RandomState", "Random", "Generator"}
_PAUSE_PER_FOOTPRINT_TIME = 200
_DEEPEST_NESTING = 6
_SECONDS_TO_END = 30


class Task(NamedTuple):
    """Stands in for a batch's indices. `key` is what their seeds are made of."""

    indices: Any
    # A seed for each sample, one for the batch, or one from its place and the first worker's seeds.
    kind: Literal["sample", "batch", "place", "end"]
    key: tuple[Any, ...]


class Receipt:
    """It is no tuple, as pinning would rebuild that."""

    finished = making = on_cpu = waiting_for_cpu = 0.0
    start_on_cpu = 0.0  # its worker's, which is seconds if that had to import PyTorch
    cpus = 1
    footprint = Footprint()  # empty unless it was measured
    dependence: str | None = None  # why the samples depend on the count
    failed: Task | None = None  # for another worker to try


def _digest(*parts: Any) -> bytes:
    return hashlib.blake2b(repr(parts).encode(), digest_size=12).digest()


def _seed(*key: Any) -> None:
    """All three are Mersenne twisters, so equal seeds would give them equal numbers."""
    seeds = memoryview(_digest(*key)).cast("I")
    torch.default_generator.manual_seed(seeds[0])
    random.seed(seeds[1])
    if numpy := sys.modules.get("numpy.random"):
        numpy.seed(seeds[2])


class _SeedingIndices(list):  # type: ignore[type-arg]
    """PyTorch, and a Subset, take each index just before they make its sample."""

    key: tuple[Any, ...] = ()

    def __iter__(self) -> Iterator[Any]:
        for index in super().__iter__():
            _seed(*self.key, int(index))
            yield index


class _WorkerInfo:
    """What get_worker_info() gives. Its seed is the batch's, and it notices a seed from an id."""

    def __init__(self, info: Any, num_workers: int) -> None:
        self._info, self.num_workers, self.seeds_by_id = info, num_workers, False

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_info"), name)

    @property
    def seed(self) -> int:
        return int(torch.initial_seed())

    @property
    def id(self) -> int:
        self.seeds_by_id |= not _SEEDING.isdisjoint(sys._getframe(1).f_code.co_names)
        return int(self._info.id)


def _waited_for_cpu() -> float:
    with contextlib.suppress(OSError), open("/proc/thread-self/schedstat", "rb", 0) as file:
        return int(file.read(100).split()[1]) / 1e9
    return 0.0


def _array_sizes(batch: Any, depth: int = 0) -> Iterator[tuple[int, int]]:
    """Each with its address. A view takes all of its storage along into shared memory."""
    if isinstance(batch, torch.Tensor):
        yield batch.untyped_storage().data_ptr(), batch.untyped_storage().nbytes()
    elif isinstance(size := getattr(batch, "nbytes", None), int):
        yield id(batch), size
    elif depth < _DEEPEST_NESTING:
        fields = batch if isinstance(batch, (list, tuple)) else ()
        named = batch if isinstance(batch, Mapping) else getattr(batch, "__dict__", {})
        for field in (*fields, *named.values()):
            yield from _array_sizes(field, depth + 1)


def _footprint(batch: Any) -> Footprint:
    """Of a fork's memory, only what it has written to is its own. Its peak counts too."""
    pages, status = figures_in("/proc/self/smaps_rollup"), figures_in("/proc/self/status")
    memory = pages["Private_Dirty"] + status["VmPTE"] + status["VmHWM"] - status["VmRSS"]
    sizes = dict(_array_sizes(batch)).values()
    return Footprint(memory, sum(sizes), len(sizes))


class Worker:
    """The loader's worker_init_fn. `root` is a number in shared memory, which is 0 at first."""

    def __init__(self, loader: Any, own_workers: int, root: Any, is_vetted: bool) -> None:
        self._initialise, self._collate = loader.worker_init_fn, loader.collate_fn
        self._own_workers, self._root, self._is_vetted = own_workers, root, is_vetted

    def __call__(self, number: int) -> None:
        gc.freeze()  # The garbage of a step may hold CUDA's tensors, which a fork cannot free.
        # A fork of an executor's thread would join itself at its end, and so fail.
        getattr(sys.modules.get("concurrent.futures.thread"), "_threads_queues", {}).clear()
        utils = torch.utils.data._utils
        self._number, self._is_broken, self._next_footprint = number, False, 0.0
        self._dependence: str | None = None
        self._start_on_cpu = 0.0
        info = utils.worker.get_worker_info()
        # The first worker's seeds stand for all, so they must not depend on the count.
        count = info.num_workers if number else self._own_workers
        self._info = utils.worker._worker_info = _WorkerInfo(info, count)
        self._at_start = None if number or self._is_vetted else self._reach()
        fetch = utils.fetch._MapDatasetFetcher.fetch

        def fetch_task(fetcher: Any, task: Any) -> Any:
            """A data set may have a loader of its own inside."""
            is_ours = isinstance(task, Task)
            return self._run(task, fetcher, fetch) if is_ours else fetch(fetcher, task)

        utils.fetch._MapDatasetFetcher.fetch = fetch_task
        try:
            if self._initialise is not None:
                self._initialise(number)
        except Exception:
            if number < self._own_workers:
                raise
            self._is_broken = True
        finally:
            self._info.num_workers, self._info.seeds_by_id = info.num_workers, False
            self._share_root()

    def _reach(self) -> Reach:
        return Reach(self._info.dataset, self._collate)

    def _share_root(self) -> None:
        """The seeds that the script gives its first worker, as by rank, go into each batch's."""
        if self._number == 0:
            self._root.value = int.from_bytes(_digest(bytes(GeneratorStates()))[:7], "big") + 1
        parent = os.getppid()
        while not self._root.value and os.getppid() == parent:
            time.sleep(0.001)

    def _run(self, task: Task, fetcher: Any, fetch: Any) -> dict[str, Any]:
        if task.kind == "end":
            timer = threading.Timer(_SECONDS_TO_END, os._exit, [0])
            timer.daemon = True  # A thread of the data set's may never end.
            timer.start()
            sys.exit(0)
        receipt, indices = Receipt(), task.indices
        began, on_cpu, waited = time.monotonic(), time.process_time(), _waited_for_cpu()
        self._start_on_cpu = receipt.start_on_cpu = self._start_on_cpu or on_cpu
        if task.kind == "sample":
            indices = _SeedingIndices(indices)
            indices.key = task.key
            _seed(*task.key, [int(index) for index in task.indices])
        else:
            _seed(self._root.value if task.kind == "place" else 0, *task.key)
        # The script may be ready for its own workers alone, as with a list that has one item each.
        guard = contextlib.suppress(*[Exception] * (self._number >= self._own_workers))
        batch, receipt.failed = None, task
        if not self._is_broken:
            with guard:
                batch, receipt.failed = fetch(fetcher, indices), None
        receipt.waiting_for_cpu = _waited_for_cpu() - waited
        receipt.finished, receipt.on_cpu = time.monotonic(), time.process_time() - on_cpu
        receipt.making, receipt.cpus = receipt.finished - began, len(os.sched_getaffinity(0))
        if self._number == 0:
            with contextlib.suppress(Exception):  # Without a footprint, no worker is added.
                self._examine(batch, receipt)
        return {"batch": batch, "receipt": receipt}

    def _examine(self, batch: Any, receipt: Receipt) -> None:
        if before := self._at_start:
            self._at_start, now = None, self._reach()
            if now.dependence:
                self._dependence = now.dependence
            elif name := now.number_changed_since(before):
                self._dependence = f"each worker keeps a number of its own (`{name}`)"
            elif self._info.seeds_by_id:
                self._dependence = "its data set seeds a generator by the worker's id"
        receipt.dependence = self._dependence
        if (began := time.monotonic()) >= self._next_footprint:
            receipt.footprint = _footprint(batch)
            self._next_footprint = began + _PAUSE_PER_FOOTPRINT_TIME * (time.monotonic() - began)
