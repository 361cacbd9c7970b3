"""Marks the waits for PyTorch's DataLoader: for the start of a pass, and for each of its batches.

The iterators keep their types. Each only gains an attribute, which tells when it is freed.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .recording.hooking import Function, hide_frame, is_from_signal_handler
from .recording.loaders import sample_counter, sampler_position
from .recording.passes import Pass
from .recording.recorder import recorder

_ATTRIBUTE = "_rankfit_watch"


class _Watch:
    """It lives as long as its iterator's pass."""

    def __init__(self, loader: Any) -> None:
        self._drop = recorder.drop  # The module's names may be gone when this is freed.
        self.each = Pass()
        self.batches = 0
        self.count_samples = sample_counter(loader, is_asked=False)

    def __del__(self) -> None:
        self._drop(self.each)


def _position(loader: Any) -> tuple[int, int] | None:
    try:
        return sampler_position(loader)
    except Exception as error:
        if is_from_signal_handler(error):
            raise
        return None


def _marking_passes(begin_pass: Function, torch: ModuleType, iterators: type) -> Function:
    is_compiling = torch.compiler.is_compiling

    @functools.wraps(begin_pass)
    def __iter__(self: Any) -> Any:
        if is_compiling() or not recorder.is_probed:
            return begin_pass(self)
        watch = _Watch(self)
        watch.each.position = _position(self)
        watch.each.loader = weakref.ref(self)  # Python gives the same one while it lives.
        has_begun = recorder.begin_fetch(watch.each)
        try:
            iterator = begin_pass(self)
            members = vars(iterator) if isinstance(iterator, iterators) else {}
            # Persistent workers come with an iterator that has been watched before.
            watch.each.starts_workers = "_workers" in members and _ATTRIBUTE not in members
        except BaseException as error:
            hide_frame(error)
            raise
        finally:
            if has_begun:
                recorder.end_fetch(False)
        members[_ATTRIBUTE] = watch
        return iterator

    return __iter__


def _marking_batches(
    fetch: Function, torch: ModuleType, is_end: Callable[[Any], bool] | None = None
) -> Function:
    """The iterator is the last argument of `fetch`. `is_end` tells a result that is no batch."""
    is_compiling, is_grad_enabled = torch.compiler.is_compiling, torch.is_grad_enabled

    @functools.wraps(fetch)
    def __next__(*args: Any, **kwargs: Any) -> Any:
        if is_compiling():
            return fetch(*args, **kwargs)
        watch = _watch_of(args[-1]) if args else None
        if watch and not watch.batches:
            watch.each.with_gradients = is_grad_enabled()
            if not watch.each.with_gradients:
                recorder.infer()
        if watch and not recorder.begin_fetch(watch.each):
            watch.batches += 1
            watch = None
        try:
            batch = fetch(*args, **kwargs)
            samples = watch.count_samples(batch, watch.batches) if watch and not is_end else None
        except BaseException as error:
            if watch:
                recorder.end_fetch(isinstance(error, StopIteration))
            hide_frame(error)
            raise
        if watch and is_end and is_end(batch):
            recorder.end_fetch(True)
        elif watch:
            watch.batches += 1
            recorder.deliver(samples)
        return batch

    return __next__


def _watch_of(iterator: Any) -> _Watch | None:
    members = getattr(iterator, "__dict__", None)
    if members is None or not recorder.is_probed:
        return None
    watch: _Watch | None = members.get(_ATTRIBUTE)
    # A loader with an __iter__() of its own, as torchdata's is, has made this iterator.
    if watch is None and "_sampler_iter" in members:
        watch = members[_ATTRIBUTE] = _Watch(None)
    return watch


def hook_data_loader(torch: ModuleType) -> None:
    module = torch.utils.data.dataloader
    loaders, iterators = module.DataLoader, module._BaseDataLoaderIter
    iterators.__next__ = _marking_batches(iterators.__next__, torch)
    loaders.__iter__ = _marking_passes(loaders.__iter__, torch, iterators)


def marking_dispatch(fetch: Function, torch: ModuleType) -> Function:
    """Where Accelerate lets one rank read for all, the others wait for data in a broadcast."""

    def is_end(result: Any) -> bool:
        has_shapes = isinstance(result, tuple) and isinstance(result[-1], list) and result[-1]
        return bool(has_shapes) and result[-1][0] is None

    return _marking_batches(fetch, torch, is_end)
