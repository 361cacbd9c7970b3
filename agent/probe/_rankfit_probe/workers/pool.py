"""PyTorch's iterator, with workers that come and go within a pass.

Batches keep their order, as PyTorch numbers them whichever worker has them. A new worker is forked
like the first ones. One that is no longer needed gets no further batch, and ends once the training
has received its last. Until the data set has been vetted, the count is the script's own, so that a
loader which turns out to depend on its count has never seen another.
"""

from __future__ import annotations

import contextlib
import inspect
import os
import sys
import time
from collections.abc import Iterator
from typing import Any

from ..recording.hooking import is_from_signal_handler
from . import notice
from .choice import History, Loader
from .reach import Reach
from .room import Footprint, room_for
from .samplers import GeneratorStates, batches_in_pass, rankfits_sampler, samplers_of
from .tuner import MOST_WORKERS, Batch, Tuner
from .worker import Receipt, Task, Worker

torch: Any = sys.modules["torch"]
_utils = torch.utils.data._utils
_Iterator: Any = torch.utils.data.dataloader._MultiProcessingDataLoaderIter
_PROBE_FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
_WORKER_ARGUMENTS = (
    "dataset_kind dataset index_queue data_queue done_event auto_collation collate_fn drop_last "
    "base_seed init_fn worker_id num_workers persistent_workers shared_seed"
)
_NAMES_IN_METHODS = {
    "__init__": "_workers _index_queues _worker_result_queue _workers_done_event _worker_init_fn",
    "_reset": "_send_idx _rcvd_idx _task_info _workers_status _try_put_index _get_data",
    "_try_put_index": "_next_index _worker_queue_idx_cycle _prefetch_factor _num_workers",
    "_next_data": "_get_data _process_data",
}
_BATCHES_TO_VET = 6
_MOST_BATCHES_IN_STEP = 256  # With more, its steps are out of sight, as in a CUDA graph.
_SECONDS_BETWEEN_LOOKS_AT_ROOM = 0.25


class Tuning:
    """What lasts from one pass over a data set to the next."""

    def __init__(self, own_workers: int, planned: int, history: History) -> None:
        self.own_workers, self.history = own_workers, history
        self.tuner = Tuner(own_workers, planned)
        self.footprint = Footprint()
        self.vetted_batches = 0
        self.dependence: str | None = None  # why the samples depend on the count
        self.most = MOST_WORKERS  # It falls where a further worker has failed.
        self.read_epoch, self.rereads = -1, 0  # of rankfit's Sampler, to its end


def _is_as_expected() -> bool:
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


def _dependence_of(loader: Any) -> str | None:
    if not getattr(loader, "in_order", True):
        return "it takes batches out of order"
    is_rankfits = rankfits_sampler(loader) is not None
    if not is_rankfits and any(hasattr(each, "state_dict") for each in samplers_of(loader)):
        return "its sampler saves how far it has been read"
    name = Reach(loader.dataset, loader.collate_fn).generator
    return name and f"its data set has a generator of its own (`{name}`)"


def prepare(loader: Any, known: Loader, history: History, planned: int) -> None:
    """Gives the loader a tuning, or a reason to be left alone."""
    if not _is_as_expected() or isinstance(loader.dataset, torch.utils.data.MapDataPipe):
        known.reason = "unexpected"
        return
    before = history.trained
    if not known.tuning and before and before.dataset() is loader.dataset:
        known.tuning = before.tuning  # Some scripts make a loader for each epoch.
    known.tuning = known.tuning or Tuning(max(known.own_workers, 1), planned, history)
    if not known.tuning.vetted_batches:
        known.tuning.dependence = _dependence_of(loader)
    if known.tuning.dependence:
        known.reason = "depends_on_count"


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
        self._context = loader.multiprocessing_context or torch.multiprocessing
        self._rankfits_sampler, self._passes = rankfits_sampler(loader), 0
        self._ending: list[Any] = []
        self._marks: object = None  # of the data set, for as long as it is as the workers have it
        self._workers: list[Any] = []
        self._prefetch_factor = loader.prefetch_factor
        self._next_look, self._told = 0.0, object()
        self._steps = self._batches_in_step = 0
        with self._holding_on_errors():
            self._marks = Reach(loader.dataset, loader.collate_fn).marks
            self._keep_within_room()
        self._count = self._tuning.tuner.count
        is_vetted = self._tuning.vetted_batches > 0
        root = self._context.RawValue("q")
        own = loader.num_workers, loader.worker_init_fn
        loader.worker_init_fn = Worker(loader, self._tuning.own_workers, root, is_vetted)
        loader.num_workers = self._count
        try:
            with _probe_on_path():
                super().__init__(loader)
        finally:
            loader.num_workers, loader.worker_init_fn = own

    # ---- Where PyTorch calls in ----

    def _reset(self, loader: Any, first_iter: bool = False) -> None:
        self._passes += 1
        self._first_to_measure = self._count  # No count can make the first round come sooner.
        self._last_delivery = time.monotonic()
        sampler = samplers_of(loader)[-1]
        # How far it is read ahead must not decide what else its generator gives.
        self._reads_at_once = type(sampler) is torch.utils.data.RandomSampler and (
            sampler.generator is not None and len(sampler) <= 10 * len(sampler.data_source)
        )
        super()._reset(loader, first_iter)

    def _try_put_index(self) -> None:
        """With the script's own count, this is PyTorch's own order of workers."""
        while (sent := self._send_idx) - self._rcvd_idx < self._prefetch_factor * self._count:
            self._worker_queue_idx_cycle = iter([sent % self._count] * len(self._workers))
            super()._try_put_index()
            if self._send_idx == sent:
                break

    def _next_index(self) -> Task:
        tuning, sampler = self._tuning, self._rankfits_sampler
        if self._reads_at_once and self._send_idx == 0:
            self._sampler_iter: Iterator[Any] = iter(list(self._sampler_iter))
        is_watched = self._send_idx > 0 and tuning.vetted_batches < _BATCHES_TO_VET
        before = is_watched and bytes(GeneratorStates())
        indices = super()._next_index()
        if before and before != bytes(GeneratorStates()):
            self._hold("depends_on_count", "its sampler draws from a global generator as it goes")
        if sampler is None or not isinstance(indices, list):
            return Task(indices, (self._passes, self._send_idx))
        # A script that never moves the sampler on still gets new augmentation in each pass.
        if self._send_idx == 0:
            tuning.rereads = tuning.rereads + 1 if tuning.read_epoch == sampler.epoch else 0
            self._epoch, tuning.read_epoch = sampler.epoch, -1
        return Task(indices, (getattr(sampler, "seed", 0), self._epoch, tuning.rereads), True)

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
        asked = time.monotonic()
        delivery = super()._next_data()
        with self._holding_on_errors():
            self._vet(delivery["receipt"])
            if not self._known.reason:
                self._tune(delivery["receipt"], asked)
            self._follow_tuner()
        return delivery["batch"]

    # ---- The count ----

    @contextlib.contextmanager
    def _holding_on_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if is_from_signal_handler(error) or "DataLoader worker" in str(error):
                raise  # PyTorch's handler for SIGCHLD has found a dead worker.
            self._hold("unexpected")

    def _hold(self, reason: str, dependence: str | None = None) -> None:
        tuning = self._tuning
        tuning.dependence = tuning.dependence or dependence
        tuning.tuner.change_to(tuning.own_workers, None)
        self._known.reason = self._known.reason or reason

    def _vet(self, receipt: Receipt) -> None:
        tuning = self._tuning
        tuning.vetted_batches += 1
        if receipt.dependence:
            self._hold("depends_on_count", receipt.dependence)
        if receipt.footprint:
            tuning.footprint = Footprint(*map(max, tuning.footprint, receipt.footprint))
        if self._rankfits_sampler is not None and self._rcvd_idx == self._send_idx:
            tuning.read_epoch = getattr(self, "_epoch", -1)

    def _tune(self, receipt: Receipt, asked: float) -> None:
        tuner, steps, now = self._tuning.tuner, self._tuning.history.steps, time.monotonic()
        interval, self._last_delivery = now - self._last_delivery, now
        # Where a step takes several batches, a window ends only at the first of them.
        in_step = self._batches_in_step + 1
        begins_step = not steps or steps != self._steps or in_step > _MOST_BATCHES_IN_STEP
        self._steps, self._batches_in_step = steps, 0 if steps != self._steps else in_step
        if self._rcvd_idx > self._first_to_measure and self._count == tuner.count:
            late = max(receipt.finished - asked, 0.0)
            tuner.add(
                Batch(interval, late, receipt.making, receipt.on_cpu, receipt.waiting_for_cpu)
            )
            if begins_step and tuner.has_seen_enough(not 1 < in_step <= _MOST_BATCHES_IN_STEP):
                tuner.decide(receipt.cpus, self._room)
        if now >= self._next_look or tuner.count > self._tuning.most:
            self._next_look = now + _SECONDS_BETWEEN_LOOKS_AT_ROOM
            self._keep_within_room()

    def _room_for_more(self) -> tuple[float, str]:
        return room_for(self._tuning.footprint, len(self._workers), self._prefetch_factor)

    def _room(self) -> tuple[int, str]:
        tuning = self._tuning
        more, limit = self._room_for_more() if tuning.footprint.memory else (0, "memory")
        # Workers that get only a batch or two of a pass cannot be measured, and cost their start.
        batches = batches_in_pass(self._index_sampler) or sys.maxsize
        most = (tuning.own_workers + int(max(more, 0) / 2), limit)
        return min(most, (min(tuning.most, batches // 2), "most"))

    def _keep_within_room(self) -> None:
        tuning, tuner = self._tuning, self._tuning.tuner
        if tuner.count > tuning.most:
            tuner.change_to(tuning.most, "most")
        if (added := tuner.count - tuning.own_workers) > 0 and len(self._workers) <= tuner.count:
            more, limit = self._room_for_more()
            if added > (2 * more if self._workers else more):
                tuner.change_to(tuning.own_workers + int(max(more, 0) / 2), limit)

    # ---- The workers ----

    def _follow_tuner(self) -> None:
        tuner, known = self._tuning.tuner, self._known
        if tuner.count > len(self._workers) and self._marks is not None:
            self._add_workers(tuner.count)
        if (count := min(tuner.count, len(self._workers))) != self._count:
            self._count, self._first_to_measure = count, self._send_idx + count
            self._try_put_index()
        while len(self._workers) > count and self._last_worker_is_done():
            self._end_last_worker()
        self._ending = [process for process in self._ending if process.is_alive()]
        state = count, known.reason, tuner.limit
        if state != self._told:
            self._told, known.workers = state, count
            if known is self._tuning.history.trained:
                notice.tell(known)

    def _add_workers(self, count: int) -> None:
        """A late fork would see what the script has done to its data set, unlike the others."""
        if Reach(self._dataset, self._collate_fn).marks != self._marks:
            self._marks, self._tuning.tuner.limit = None, "most"
            return
        try:
            with _probe_on_path():
                while len(self._workers) < count:
                    self._add_worker(count)
        except OSError:
            self._tuning.most = len(self._workers)
        finally:
            self._workers_have_changed()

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

    def _last_worker_is_done(self) -> bool:
        """A batch's shared memory is fetched from its worker, which must live until then."""
        return all(task[0] != len(self._workers) - 1 for task in self._task_info.values())

    def _end_last_worker(self) -> None:
        queue = self._index_queues.pop()
        queue.put((None, Task(None, ())))
        queue.put(None)  # It skips all tasks if the pass ends first.
        queue.close()
        self._ending.append(self._workers.pop())
        self._workers_status.pop()
        getattr(self, "_workers_num_tasks", [0]).pop()
        self._workers_have_changed()

    def _workers_have_changed(self) -> None:
        """PyTorch's handler for SIGCHLD raises an error for the death of any that it is told of."""
        self._num_workers = len(self._workers)
        _utils.signal_handling._remove_worker_pids(id(self))
        _utils.signal_handling._set_worker_pids(id(self), tuple(each.pid for each in self._workers))
