"""What a loader tells of its epoch, and of the samples in a batch.

The count goes by the loader's sampler or by the batch's shapes, and only where that is certain. A
wrong count is worse than none. Nothing here keeps a loader or a batch alive.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sized
from typing import Any

from .hooking import is_from_signal_handler

# Takes the batch and its index in the epoch.
SampleCounter = Callable[[Any, int], "int | None"]
_DEEPEST_NESTING = 4
_MOST_FIELDS = 64


def _is_torchs(thing: Any, name: str) -> bool:
    module = getattr(thing, "__module__", None) or ""
    return module.startswith("torch.utils.data") and getattr(thing, "__name__", None) == name


def _is_rankfits(sampler: Any) -> bool:
    return any(kind.__module__ == "rankfit" for kind in type(sampler).__mro__)


def sampler_position(loader: Any) -> tuple[int, int] | None:
    """The epoch and the step at which the loader's sampler is about to begin."""
    batches = getattr(loader, "batch_sampler", None)
    inner = getattr(batches, "sampler", None)
    sampler: Any
    for sampler in (loader, batches, inner, getattr(loader, "sampler", None)):
        if _is_rankfits(sampler):
            steps: int = sampler.steps_per_epoch
            return divmod(int(sampler.epoch * steps + sampler.step), steps)
        epoch = getattr(sampler, "epoch", None)
        if hasattr(sampler, "set_epoch") and epoch is not None and hasattr(epoch, "__index__"):
            return max(epoch.__index__(), 0), 0
    return None


def _shapes(batch: Any, depth: int = 0) -> Iterator[tuple[int, ...]]:
    """Yields the shapes of its arrays, and an empty one for what is too large to search."""
    if isinstance(batch, (Mapping, list, tuple)):
        if depth == _DEEPEST_NESTING or len(batch) > _MOST_FIELDS:
            yield ()
            return
        for field in batch.values() if isinstance(batch, Mapping) else batch:
            yield from _shapes(field, depth + 1)
    elif not getattr(batch, "is_nested", False):  # whose shape raises
        shape = getattr(batch, "shape", None)
        if isinstance(shape, tuple):
            yield shape


def _of_stacked(batch: Any, _: int) -> int | None:
    return next((shape[0] for shape in _shapes(batch) if shape), None)


def _of_labelled(batch: Any, _: int) -> int | None:
    """A first dimension may be time, or a pack. Not so if one value per sample lies beside it."""
    shapes = list(_shapes(batch))
    ranks = {len(shape) for shape in shapes}
    if min(ranks, default=0) != 1 or len(ranks) < 2 or len({shape[0] for shape in shapes}) > 1:
        return None
    return shapes[0][0]


def _choose_counter(loader: Any, is_asked: bool) -> SampleCounter:
    batches: Any = getattr(loader, "batch_sampler", None)
    if _is_rankfits(batches):
        micro_batch_size = batches.geometry.micro_batch_size
        return lambda *_: micro_batch_size
    if batches is None:
        return _of_labelled
    if _is_torchs(type(batches), "BatchSampler"):
        size, sampler = batches.batch_size, batches.sampler
        # The len() of the user's own sampler may draw random numbers.
        is_torchs = type(sampler).__module__.startswith("torch.utils.data")
        if isinstance(sampler, Sized) and (is_asked or is_torchs):
            total = len(sampler)
            whole, rest = divmod(total, size)
            return lambda _, at: size if at < whole else rest if at == whole and rest else None
    if _is_torchs(getattr(loader, "collate_fn", None), "default_collate"):
        return _of_stacked
    return _of_labelled


def sample_counter(loader: Any, is_asked: bool = True) -> SampleCounter:
    """Loaders and batches may be anything, so a count that fails is just unknown.

    `is_asked` says that the program itself has asked for records.
    """
    counter: SampleCounter = _of_labelled
    try:
        counter = _choose_counter(loader, is_asked)
    except Exception as error:
        if is_from_signal_handler(error):
            raise

    def count(batch: Any, index: int) -> int | None:
        try:
            samples = counter(batch, index)
            return None if samples is None else operator.index(samples)
        except Exception as error:
            if is_from_signal_handler(error):
                raise
            return None

    return count
