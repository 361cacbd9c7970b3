"""Judges whether a pass that is about to begin feeds the training.

Only an optimizer step would prove it, and by then the workers have forked. So the signs decide:
enabled gradients, a sampler that shuffles, and how the loader compares with one that has trained.
None of them depends on timing, so that every run and every rank makes the same choice.
"""

from __future__ import annotations

import multiprocessing
import sys
import threading
import weakref
from collections.abc import Sized
from typing import Any

from .samplers import may_shuffle, rankfits_sampler

torch: Any = sys.modules["torch"]
# A later loader with this share of the samples takes over, as a new fold or a new shard does.
_SUCCESSORS_SIZE = 0.9


class Loader:
    """What is known of one DataLoader. It keeps neither that nor its data set alive."""

    def __init__(self, loader: Any) -> None:
        self.own_workers = self.workers = loader.num_workers
        has_weak_references = type(loader.dataset).__weakrefoffset__
        self.dataset: Any = weakref.ref(loader.dataset) if has_weak_references else lambda: None
        self.samples = 0
        has_state = hasattr(type(loader), "state_dict")
        # Why it is left alone. This holds for a loader that makes its own iterators.
        self.reason: str | None = "stateful" if has_state else "unexpected"
        self.seems_to_train = False
        self.is_final = False  # A look at its first batch leaves the judgement open.
        self.tuning: Any = None
        self.iterator: Any = lambda: None  # a weak reference to the latest

    def give_up(self) -> None:
        self.reason, self.workers = "unexpected", self.own_workers

    def is_under_way(self) -> bool:
        iterator = self.iterator()
        sent, received = getattr(iterator, "_send_idx", 1), getattr(iterator, "_rcvd_idx", 0)
        return iterator is not None and received < sent


class History:
    """What the process has done so far."""

    def __init__(self) -> None:
        self._loaders: dict[int, Loader] = {}  # by id, as a subclass may compare its own way
        self.steps, self._thread = 0, threading.get_ident()  # which has made the latest
        self.trained: Loader | None = None  # the latest to feed a step
        self.begun: list[Loader] = []  # with gradients, since the latest step
        self.evaluates = False  # A model's eval() has come after the latest step and pass.

    def of(self, loader: Any) -> Loader:
        if id(loader) not in self._loaders:
            self._loaders[id(loader)] = Loader(loader)
            weakref.finalize(loader, self._loaders.pop, id(loader)).atexit = False
        return self._loaders[id(loader)]

    def is_still(self) -> bool:
        """False in a thread that reads ahead while a step runs. A fork would copy its locks."""
        is_beside = self._thread != threading.get_ident()
        frame = sys._current_frames().get(self._thread) if is_beside else None
        return not frame or frame.f_code.co_filename == threading.__file__

    def begin(self, known: Loader, iterator: Any) -> None:
        known.iterator, self.evaluates = weakref.ref(iterator), False
        if torch.is_grad_enabled():
            others = (each for each in self.begun if each is not known)
            self.begun = [*(each for each in others if each.iterator() is not None), known]

    def step(self) -> Loader | None:
        """Gives the loader that has fed this step, if its pass is new."""
        self.steps, self.evaluates, self._thread = self.steps + 1, False, threading.get_ident()
        if not self.begun:
            return None
        begun, self.begun = self.begun, []
        # A short pass may be read to its end before its first step.
        feeders = [each for each in begun if each.is_under_way()] or begun[-1:] * (not self.trained)
        if self.trained and self.trained.is_under_way() and self.trained not in feeders:
            return None  # They only run beside the training's.
        for each in feeders:
            each.is_final = True
        if feeders:
            self.trained = max(feeders, key=lambda each: each.seems_to_train)
        return self.trained if feeders else None


def _seems_to_train(loader: Any, known: Loader, history: History, forces: bool) -> bool:
    if not torch.is_grad_enabled():
        return False
    if not (forces or may_shuffle(loader) or rankfits_sampler(loader) is not None):
        return False
    before = history.trained
    if not before:
        return True
    takes_over = not before.is_under_way() and known.samples >= _SUCCESSORS_SIZE * before.samples
    is_same_data = before.dataset() is loader.dataset
    return takes_over and (is_same_data or (may_shuffle(loader) and not history.evaluates))


def judge(loader: Any, known: Loader, history: History, forces: bool) -> None:
    """Leaves `reason` None if the loader's workers may be changed."""
    is_iterable = isinstance(loader.dataset, torch.utils.data.IterableDataset)
    if not is_iterable and isinstance(loader.dataset, Sized):
        known.samples = len(loader.dataset)
    known.seems_to_train = _seems_to_train(loader, known, history, forces)
    known.is_final = bool(history.trained) and torch.is_grad_enabled()
    if is_iterable:
        known.reason, known.seems_to_train = "iterable", False
    elif hasattr(type(loader), "state_dict"):
        known.reason = "stateful"
    elif multiprocessing.current_process().daemon:  # which may have no children
        known.reason = "unexpected"
    elif not known.own_workers and not forces:
        known.reason = "no_workers"
    else:
        known.reason = None if known.seems_to_train else "doubt"
