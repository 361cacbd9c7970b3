"""progress() wraps a training's loader, so that the report can tell waiting from compute.

The wrapper tells the recorder when a batch is asked for and when it is there. This module also
decides which epoch each pass over a loader belongs to.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import Any, Generic, TypeVar

from ._data_loader import as_data_loader, is_data_loader
from ._error import Error
from ._geometry import whole_number
from ._marks import recorder
from ._recording.loaders import SampleCounter, sample_counter, sampler_position

Batch = TypeVar("Batch")


class _Epochs:
    """Numbers the passes. It is the process's, as a loop may make a new loader for each epoch."""

    def __init__(self) -> None:
        self.current = -1
        self.open_passes: dict[object, Any] = {}  # and their loaders
        self._position: tuple[int, int] | None = None
        self._only_peeked = False  # as by next(iter(loader)); that number is still free

    def begin(self, loader: Any, given: int | None) -> object:
        # A pass that is kept but left behind must not hold up the next one's number. The copy is
        # because the garbage collector or another thread can end a pass at any moment.
        self.open_passes = {
            key: other for key, other in self.open_passes.copy().items() if other is not loader
        }
        if given is not None:
            self.current = given
        elif not self.open_passes:  # else it feeds the same epoch, as in zip()
            position = sampler_position(loader)
            # A sampler that nobody moves on says nothing about the epoch.
            moved = position != self._position
            following = self.current + (not self._only_peeked)
            self.current = position[0] if position and moved else following
            self._position = position
        key, self._only_peeked = object(), False
        self.open_passes[key] = loader
        return key

    def end(self, key: object, only_peeked: bool) -> None:
        if self.open_passes.pop(key, None) is None:
            return
        self._only_peeked = only_peeked and not self.open_passes and recorder.computing
        if not self.open_passes or recorder.waiting:
            recorder.end_epoch()


_epochs = _Epochs()


class _Progress(Generic[Batch]):
    __slots__ = ("__wrapped__", "_rankfit_epoch", "_rankfit_samples")
    __wrapped__: Any
    _rankfit_epoch: int | None  # the next pass's number, if the user has given the first
    _rankfit_samples: int | Callable[[Batch], int] | None

    def __init__(self, *values: Any) -> None:
        for name, value in zip(_Progress.__slots__, values):
            object.__setattr__(self, name, value)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.__wrapped__, name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return _wrap, (self.__wrapped__, self._rankfit_epoch, self._rankfit_samples)

    def __iter__(self) -> Iterator[Batch]:
        return _recorded_pass(self) if recorder.wanted else iter(self.__wrapped__)


class _SizedProgress(_Progress[Batch]):
    __slots__ = ()

    def __len__(self) -> int:
        return len(self.__wrapped__)


class _IteratorProgress(_Progress[Batch]):
    """Calls of next() make one pass, which lasts until the data ends or a loop takes over."""

    __slots__ = ("_rankfit_pass",)
    _rankfit_pass: Iterator[Batch] | None

    def __init__(self, *values: Any) -> None:
        super().__init__(*values)
        object.__setattr__(self, "_rankfit_pass", None)

    def __iter__(self) -> Iterator[Batch]:
        object.__setattr__(self, "_rankfit_pass", None)
        return super().__iter__()

    def __next__(self) -> Batch:
        # A pass that has ended is not kept, as some iterators go on after an exception.
        batches = super().__iter__() if self._rankfit_pass is None else self._rankfit_pass
        object.__setattr__(self, "_rankfit_pass", None)
        batch = next(batches)
        object.__setattr__(self, "_rankfit_pass", batches)
        return batch


class _SizedIteratorProgress(_IteratorProgress[Batch], _SizedProgress[Batch]):
    __slots__ = ()


def _counter_for(wrapper: _Progress[Batch]) -> SampleCounter:
    samples = wrapper._rankfit_samples
    if samples is None:
        return sample_counter(wrapper.__wrapped__)
    if isinstance(samples, int):
        return lambda *_: samples
    return lambda batch, _: whole_number(samples(batch), "what samples= returned", 0, 63)


def _recorded_pass(wrapper: _Progress[Batch]) -> Iterator[Batch]:
    """A generator, as Python closes one when its loop is left by break or an exception."""
    loader, given = wrapper.__wrapped__, wrapper._rankfit_epoch
    if recorder.waiting:  # inside another wrapper, which counts these batches
        # Not `yield from`, which would close the user's generator at a break.
        for batch in loader:
            yield batch
        return
    if given is not None:
        object.__setattr__(wrapper, "_rankfit_epoch", given + 1)
    count_samples = _counter_for(wrapper)
    key, only_peeked = _epochs.begin(loader, given), False
    try:
        recorder.wait(_epochs.current)
        for index, batch in enumerate(loader):
            recorder.batch(count_samples(batch, index))
            only_peeked = index == 0
            yield batch
            only_peeked = False
            recorder.wait(_epochs.current)
    finally:
        _epochs.end(key, only_peeked)
        if only_peeked and given is not None and wrapper._rankfit_epoch == given + 1:
            object.__setattr__(wrapper, "_rankfit_epoch", given)


def _wrap(loader: Any, epoch: int | None, samples: Any) -> Any:
    kind: Any = _SizedProgress if isinstance(loader, Sized) else _Progress
    if isinstance(loader, Iterator):
        kind = _SizedIteratorProgress if isinstance(loader, Sized) else _IteratorProgress
    wrapper = kind(loader, epoch, samples)
    if not is_data_loader(loader):
        return wrapper
    return as_data_loader(loader, wrapper, functools.partial(_wrap, epoch=epoch, samples=samples))


def progress(
    loader: Iterable[Batch],
    *,
    epoch: int | None = None,
    samples: int | Callable[[Batch], int] | None = None,
) -> _SizedProgress[Batch]:
    """Wraps the training's loader, so that `rankfit report` can tell waiting for data from compute.

    epoch    the number of the first pass over it; by default the sampler's, else counted from 0
    samples  this rank's in a batch: a number, or a function of the batch

    Each pass is an epoch. len() and attributes are the loader's, and a DataLoader stays one.
    Outside a job it only iterates.
    """
    if not isinstance(loader, Iterable) and not hasattr(loader, "__getitem__"):
        raise Error(f"the loader is a {type(loader).__name__}; give something to loop over")
    if epoch is not None:
        epoch = whole_number(epoch, "epoch", 0, 63)
    if samples is not None and not callable(samples):
        samples = whole_number(samples, "samples", 0, 63)
    wrapper: _SizedProgress[Batch] = _wrap(loader, epoch, samples)
    return wrapper
