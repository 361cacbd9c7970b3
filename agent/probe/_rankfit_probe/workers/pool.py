"""PyTorch's iterator, with workers that come and go within a pass.

Batches keep their order, as PyTorch numbers them whichever worker has them. A new worker is forked
like the first ones. One that is no longer needed gets no further batch, and ends once the training
has received its last. Until the data set has been vetted, the count is the script's own, so that a
loader which turns out to depend on its count has never seen another.
"""

from __future__ import annotations

import contextlib
import inspect
import itertools
import os
import sys
import time
from collections.abc import Iterator, Sized
from numbers import Integral
from typing import Any

from . import notice
from .choice import Loader
from .errors import caught
from .reach import Reach
from .room import Load
from .samplers import (
    PREFETCH_FACTOR,
    GeneratorStates,
    changed,
    has_usual_samplers,
    rankfits_sampler,
    samplers_of,
)
from .worker import Task, Worker

torch: Any = sys.modules["torch"]
_utils = torch.utils.data._utils
_Iterator: Any = torch.utils.data.dataloader._MultiProcessingDataLoaderIter
_PROBE_FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
_WORKER_ARGUMENTS = (
    "dataset_kind dataset index_queue data_queue done_event auto_collation collate_fn drop_last "
    "base_seed init_fn worker_id num_workers persistent_workers shared_seed"
)
_NAMES_IN_METHODS = {
    "__init__": "_workers _index_queues _worker_result_queue _workers_done_event _data_queue",
    "_reset": "_send_idx _rcvd_idx _task_info _workers_status _try_put_index _get_data",
    "_try_put_index": "_next_index _worker_queue_idx_cycle _prefetch_factor _num_workers",
    "_next_data": "_get_data _process_data _tasks_outstanding",
}
_BATCHES_TO_VET = 6  # The tuner needs as many before it moves.


def knows_pytorch() -> bool:
    arguments = list(inspect.signature(_utils.worker._worker_loop).parameters)
    return (
        arguments == _WORKER_ARGUMENTS.split()
        and hasattr(_utils.fetch._MapDatasetFetcher, "fetch")
        and hasattr(_utils.worker, "_worker_info")
        and all(
            set(names.split()) <= set(inspect.unwrap(getattr(_Iterator, method)).__code__.co_names)
            for method, names in _NAMES_IN_METHODS.items()
        )
    )


def _are_numbers(indices: Any) -> bool:
    return isinstance(indices, list) and all(isinstance(index, Integral) for index in indices)


@contextlib.contextmanager
def _probe_on_path() -> Iterator[None]:
    """A spawned worker imports this package, even if the script has replaced PYTHONPATH."""
    sys.path.append(_PROBE_FOLDER)
    try:
        yield
    finally:
        sys.path.remove(_PROBE_FOLDER)


class Pool(_Iterator):  # type: ignore[misc]
    def __init__(self, loader: Any, known: Loader) -> None:
        self._shutdown = True  # until there is something for __del__ to end
        self._known, self._tuning = known, known.tuning
        self._rankfits_sampler, self._passes, self._epoch = rankfits_sampler(loader), 0, -1
        self._ending: list[tuple[Any, Any]] = []  # A spawned process may yet open its queue.
        self._marks: object = None  # of the data set, for as long as it is as the workers have it
        self._told: object = None
        samplers = samplers_of(loader)
        # It may start again within a pass, long after the batches that are watched.
        self._is_endless = not all(isinstance(each, Sized) for each in samplers)
        # How far it is read ahead must not decide what else its generator gives.
        self._reads_at_once = (
            has_usual_samplers(loader)
            and type(last := samplers[-1]) is torch.utils.data.RandomSampler
            and last.generator is not None
            and len(last) <= 10 * len(last.data_source)
        )
        with caught(Exception, then=self._hold):
            self._marks = Reach(loader.dataset, loader.collate_fn).marks
            self._tuning.keep_within_room(Load(loader.prefetch_factor or PREFETCH_FACTOR))
        self._count = self._tuning.tuner.count  # of the workers that get further batches
        root = torch.multiprocessing.RawValue("q")
        worker = Worker(loader, self._tuning.own_workers, root, is_vetted=self._tuning.batches > 0)
        self._began = time.monotonic()
        with changed(loader, self._count, worker), _probe_on_path():
            self._context = loader.multiprocessing_context or torch.multiprocessing
            super().__init__(loader)

    # ---- Where PyTorch calls in ----

    def _reset(self, loader: Any, first_iter: bool = False) -> None:
        if first_iter:  # The workers have just been started, one after the other.
            self._tuning.start_seconds = (time.monotonic() - self._began) / self._count
        self._passes += 1
        self._first_to_measure = self._count  # No count can make the first round come sooner.
        self._delivery: Any = None  # It outlasts an error of a signal handler.
        super()._reset(loader, first_iter)

    def _try_put_index(self) -> None:
        """With the script's own count, this is PyTorch's own order of workers."""
        while (sent := self._send_idx) - self._rcvd_idx < self._prefetch_factor * self._count:
            self._worker_queue_idx_cycle = itertools.chain(
                range(sent % self._count, self._count), range(self._count)
            )
            super()._try_put_index()
            if self._send_idx == sent:
                break

    def _next_index(self) -> Task:
        tuning, sampler = self._tuning, self._rankfits_sampler
        if self._reads_at_once and self._send_idx == 0:
            self._sampler_iter: Iterator[Any] = iter(list(self._sampler_iter))
        is_watched = sampler is None and tuning.batches < _BATCHES_TO_VET
        is_watched &= self._send_idx > 0 or self._is_endless
        before = is_watched and tuning.history.is_still() and bytes(GeneratorStates())
        indices = super()._next_index()
        if before and before != bytes(GeneratorStates()):
            self._hold("its sampler draws from a global generator")
        if sampler is not None and self._send_idx == 0:
            # A script that never moves the sampler on still gets new augmentation in each pass.
            tuning.rereads = tuning.rereads + 1 if tuning.read_epoch == sampler.epoch else 0
            self._epoch, tuning.read_epoch = sampler.epoch, -1
        if sampler is not None and _are_numbers(indices):
            return Task(indices, "sample", (sampler.seed, self._epoch, tuning.rereads))
        # A search's helper gives a seed, as it knows the true place in a resumed pass.
        if type(indices).__module__.startswith("rankfit."):
            return Task(indices, "batch", (indices.seed,))
        return Task(indices, "place", (self._passes, self._send_idx))

    def _get_data(self) -> Any:
        """A batch that one of the added workers could not make goes to the script's first."""
        while True:
            number, data = super()._get_data()
            task = data["receipt"].failed if isinstance(data, dict) else None
            if not task or number not in self._task_info:
                return number, data
            self._tuning.most = min(self._tuning.most, self._task_info[number][0])
            self._index_queues[0].put((number, task))

    def _next_data(self) -> Any:
        asked, tuning = time.monotonic(), self._tuning
        self._delivery = self._delivery or super()._next_data()
        with caught(Exception, then=self._hold):
            receipt = self._delivery["receipt"]
            tuning.batches += 1
            if self._rcvd_idx == self._send_idx:
                tuning.read_epoch = self._epoch
            if receipt.dependence:
                self._hold(receipt.dependence)
            if not self._known.reason:
                is_steady = self._rcvd_idx > self._first_to_measure
                is_steady &= self._count == tuning.tuner.count
                to_come = self._tasks_outstanding - self._data_queue.qsize()
                load = Load(self._prefetch_factor, len(self._workers), to_come)
                tuning.measure(receipt, asked, load, is_steady)
            self._follow_tuner()
        batch, self._delivery = self._delivery["batch"], None
        return batch

    # ---- The workers ----

    def _hold(self, dependence: str | None = None) -> None:
        """Goes back to the script's own count for good. Without a cause, rankfit has failed."""
        tuning, known = self._tuning, self._known
        tuning.dependence = tuning.dependence or dependence
        tuning.tuner.change_to(tuning.own_workers, None)
        known.reason = known.reason or ("depends_on_count" if dependence else "unexpected")

    def _follow_tuner(self) -> None:
        tuner, history, known = self._tuning.tuner, self._tuning.history, self._known
        if tuner.count > len(self._workers) and self._marks is not None and history.is_still():
            self._add_workers(tuner.count)
        if (count := min(tuner.count, len(self._workers))) != self._count:
            self._count, self._first_to_measure = count, self._send_idx + count
            self._try_put_index()
        while len(self._workers) > count and self._last_worker_is_done():
            self._end_last_worker()
        self._ending = [each for each in self._ending if each[0].is_alive()]
        state = count, known.reason, tuner.limit
        if state != self._told:
            self._told, known.workers = state, count
            if known is history.trained:
                notice.tell(known)

    def _add_workers(self, count: int) -> None:
        """A late fork would see what the script has done to its data set, unlike the others."""
        if Reach(self._dataset, self._collate_fn).marks != self._marks:
            self._marks, self._tuning.tuner.limit = None, "most"
            return
        with caught(OSError, then=self._add_no_more), _probe_on_path():
            while len(self._workers) < count and self._tuning.history.is_still():
                self._add_worker(count)

    def _add_no_more(self) -> None:
        self._tuning.most = len(self._workers)

    def _add_worker(self, count: int) -> None:
        queue = self._context.Queue()
        queue.cancel_join_thread()
        queues = queue, self._worker_result_queue, self._workers_done_event
        batching = self._auto_collation, self._collate_fn, self._drop_last
        identity = self._base_seed, self._worker_init_fn, len(self._workers), count
        arguments = (self._dataset_kind, self._dataset, *queues, *batching, *identity)
        process = self._context.Process(
            target=_utils.worker._worker_loop,
            args=(*arguments, self._persistent_workers, self._shared_seed),
            daemon=True,
        )
        process.start()
        self._index_queues.append(queue)
        self._workers.append(process)
        self._workers_status.append(True)
        getattr(self, "_workers_num_tasks", []).append(0)
        self._workers_have_changed()

    def _last_worker_is_done(self) -> bool:
        """A batch's shared memory is fetched from its worker, which must live until then."""
        return all(task[0] != len(self._workers) - 1 for task in self._task_info.values())

    def _end_last_worker(self) -> None:
        queue = self._index_queues.pop()
        queue.put((None, Task(None, "end", ())))
        queue.put(None)  # It skips all tasks if the pass ends first.
        queue.close()
        self._ending.append((self._workers.pop(), queue))
        self._workers_status.pop()
        getattr(self, "_workers_num_tasks", [0]).pop()
        self._workers_have_changed()

    def _workers_have_changed(self) -> None:
        """PyTorch's handler for SIGCHLD raises an error for the death of any that it is told of."""
        self._num_workers, pids = len(self._workers), tuple(each.pid for each in self._workers)
        _utils.signal_handling._remove_worker_pids(id(self))
        _utils.signal_handling._set_worker_pids(id(self), pids)
