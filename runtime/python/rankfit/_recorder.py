"""All progress of a Python training reaches the library through the one Recorder here.

It corrects the times for a GPU that runs behind the host. The marks for other libraries'
collectives, such as DDP's, are here too.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
import weakref
from collections.abc import Iterator
from typing import Any

from ._error import Error
from ._gpu_timer import GpuTimer
from ._library import lib

_SAMPLES_UNKNOWN = -1


class Recorder:
    """Another thread may end the epoch at any moment, so each call reads the GPU's state once."""

    def __init__(self) -> None:
        self.waiting = False
        self._epoch: int | None = None  # None between epochs
        self._gpu: GpuTimer | None = None
        self._mark: Any = None  # where on the GPU the wait or the collective began
        self._collectives = 0  # that are open, one inside the other
        self._forked_in_training = False
        self._began = False

    @property
    def wanted(self) -> bool:
        return bool(os.environ.get("RANKFIT_RECORDS")) and not self._forked_in_training

    @property
    def computing(self) -> bool:
        return self._epoch is not None and not self.waiting

    def wait(self, epoch: int) -> None:
        if epoch != self._epoch:
            self.end_epoch()
        if self.waiting or not self.wanted:
            return
        self._book_gpu_collectives()
        lib.rankfit_progress_wait(epoch)
        self._set_mark()
        self._epoch, self._collectives = epoch, 0
        self.waiting = self._began = True

    def batch(self, samples: int | None) -> None:
        self._limit_wait()
        self.waiting = False
        lib.rankfit_progress_batch(_SAMPLES_UNKNOWN if samples is None else samples)

    def end_epoch(self) -> None:
        if self._epoch is None:
            return
        # A CUDA error may be why the epoch ends. If not, the program's next call gets it too.
        with contextlib.suppress(RuntimeError):
            self._limit_wait()
            if gpu := self._gpu:
                gpu.drain()
            self._book_gpu_collectives()
        self._leave_epoch()
        lib.rankfit_progress_end_epoch()

    def begin_collective(self) -> None:
        if not self.computing:
            return
        self._collectives += 1
        if self._collectives == 1:
            self._set_mark()
            lib.rankfit_progress_begin_collective()

    def end_collective(self) -> None:
        if not self._collectives:
            return
        self._collectives -= 1
        if self._collectives:
            return
        if (gpu := self._gpu) and (mark := self._mark) is not None:
            gpu.end_span(mark)
            lib.rankfit_progress_limit_wait(0)
        lib.rankfit_progress_end_collective()

    def after_fork(self) -> None:
        self._forked_in_training = self._began
        self._leave_epoch()

    def _leave_epoch(self) -> None:
        self._epoch = self._gpu = self._mark = None
        self.waiting, self._collectives = False, 0

    def _set_mark(self) -> None:
        gpu = self._gpu = self._gpu or GpuTimer.find()
        self._mark = gpu.mark() if gpu else None

    def _limit_wait(self) -> None:
        if self.waiting and (gpu := self._gpu) and (mark := self._mark) is not None:
            lib.rankfit_progress_limit_wait(gpu.idle_since(mark))

    def _book_gpu_collectives(self) -> None:
        if (gpu := self._gpu) and (seconds := gpu.take_spans()) is not None:
            lib.rankfit_progress_add_collective(seconds)


recorder = Recorder()
os.register_at_fork(after_in_child=recorder.after_fork)
atexit.register(recorder.end_epoch)  # the interpreter's teardown is no training


@contextlib.contextmanager
def timed_collective() -> Iterator[None]:
    """Counts the block as collectives in the progress records. rankfit's own need no mark."""
    recorder.begin_collective()
    try:
        yield
    finally:
        recorder.end_collective()


def _after_backward(callback: Any) -> None:
    sys.modules["torch"].autograd.Variable._execution_engine.queue_callback(callback)


def _before_ddp_waits() -> None:
    recorder.begin_collective()
    _after_backward(recorder.end_collective)


def _on_gradient(_: Any) -> None:
    """DDP waits in a callback that it queues after the last gradient, so between these two."""
    _after_backward(_before_ddp_waits)


# Without this, torch.save() of a whole model warns that the hook is left out.
_on_gradient.__torch_unserializable__ = True  # type: ignore[attr-defined]
_timed_models: weakref.WeakSet[Any] = weakref.WeakSet()


def time_ddp(model: Any) -> None:
    """Counts as collectives what backward() waits for DistributedDataParallel's all-reduce.

    The part of the all-reduce that the backward pass hides stays compute.
    """
    if not callable(getattr(model, "parameters", None)):
        raise Error(f"the model is a {type(model).__name__}; give a DistributedDataParallel")
    if not recorder.wanted or model in _timed_models:
        return
    _timed_models.add(model)
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    # One that gets a gradient is enough, and a hook on each would cost time.
    for parameter in trained[:1] + trained[1:][-1:]:
        parameter.register_hook(_on_gradient)
