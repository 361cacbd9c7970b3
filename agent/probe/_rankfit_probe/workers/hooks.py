"""Steps in where a DataLoader makes its iterator, which is the last moment before workers fork.

With a number, the loader's `num_workers` is set, and PyTorch does the rest as for a script that had
asked for it. Whatever goes wrong in here leaves the loader as the script made it.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any

from .. import loader_request, variable
from ..imports import after_import
from ..recording.hooking import Function, hide_frame, hide_from_dynamo, is_from_signal_handler
from . import choice, notice, pool
from .choice import History, Loader, torch
from .samplers import samplers_of, states_for

_STEPS_WITHOUT_LOADER = 10  # Frameworks take a dummy step or two before they read a batch.
_PREFETCH_FACTOR = 2  # PyTorch's default, which a loader without workers lacks
_REPEATABLE_SAMPLERS = ("torch.", "accelerate.", "lightning.", "pytorch_lightning.", "rankfit")
_history = History()
_take_back: dict[Loader, Callable[[], None]] = {}  # for the passes that have fed no step yet


@contextlib.contextmanager
def _harmless() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if is_from_signal_handler(error):
            raise


def _set_workers(loader: Any, known: Loader, count: int) -> None:
    known.workers = count
    if loader.num_workers != count:
        loader.num_workers = count
        loader.prefetch_factor = (loader.prefetch_factor or _PREFETCH_FACTOR) if count else None


def _restarter(loader: Any, known: Loader) -> Callable[[], None]:
    """Gives a function that begins the coming pass again, with the script's own count."""
    at_start = states_for(loader)
    modules = [type(each).__module__ for each in samplers_of(loader)]

    def restart() -> None:
        iterator, now = known.iterator(), states_for(loader)
        _set_workers(loader, known, known.own_workers)
        # The script's own sampler may count its passes.
        if all(module.startswith(_REPEATABLE_SAMPLERS) for module in modules):
            taken = iterator._num_yielded
            iterator._shutdown_workers()
            at_start.restore()
            if not known.own_workers:
                iterator.__class__ = torch.utils.data.dataloader._SingleProcessDataLoaderIter
            iterator.__init__(loader)
            for _ in range(taken):
                iterator._next_data()
            iterator._num_yielded = taken
            now.restore()

    return restart


def _is_one_of_several(known: Loader) -> bool:
    """The first loader of a zip() looks like the only one, and is put right at the next."""
    others = [
        each
        for each in _history.begun
        if each is not known and each.seems_to_train and each.is_under_way()
    ]
    for each in others:
        each.reason = each.reason or "several"
        if restart := _take_back.pop(each, None):
            restart()
    return bool(others)


def _prepare(loader: Any, known: Loader) -> None:
    workers, is_auto = int(loader_request["workers"]), loader_request["auto"] == "1"
    if loader.num_workers != known.workers and not known.tuning:  # The script has changed it.
        known.own_workers = known.workers = loader.num_workers
    if not known.is_final:
        choice.judge(loader, known, _history, loader_request["mode"] == "force")
        if not is_auto and known.seems_to_train and _is_one_of_several(known):
            known.reason = known.reason or "several"
        if not is_auto and variable.was_read:
            known.reason = "reads_variable"
    if is_auto and not known.reason:
        pool.prepare(loader, known, _history, workers)
    if known.reason:
        _set_workers(loader, known, known.own_workers)
    elif is_auto:
        _set_workers(loader, known, known.tuning.own_workers)
    else:
        if not known.is_final and workers != known.own_workers:
            _take_back[known] = _restarter(loader, known)
        _set_workers(loader, known, workers)


def _choosing_workers(make_iterator: Function) -> Function:
    @functools.wraps(make_iterator)
    def _get_iterator(self: Any) -> Any:
        known = None
        if not torch.compiler.is_compiling() and not torch.utils.data.get_worker_info():
            with _harmless():
                known = _history.of(self)
                try:
                    _prepare(self, known)
                except Exception:
                    known.reason = "unexpected"
                    _set_workers(self, known, known.own_workers)
                    raise
        try:
            is_tuned = known and known.tuning and not known.reason
            return pool.Pool(self, known) if known and is_tuned else make_iterator(self)
        except BaseException as error:
            hide_frame(error)
            raise

    return _get_iterator


def _noting_passes(initialise: Function) -> Function:
    """Even a loader that makes its own iterators, as torchdata's does, comes through here."""

    @functools.wraps(initialise)
    def __init__(self: Any, loader: Any) -> None:
        initialise(self, loader)
        if not torch.compiler.is_compiling() and not torch.utils.data.get_worker_info():
            with _harmless():
                if loader not in _history.loaders and hasattr(type(loader), "state_dict"):
                    _history.of(loader).reason = "stateful"
                _history.begin(_history.of(loader), self)

    return __init__


def _noting_evaluation(evaluate: Function) -> Function:
    @functools.wraps(evaluate)
    def eval(*args: Any, **kwargs: Any) -> Any:
        if not torch.compiler.is_compiling():
            _history.evaluates = True
        return evaluate(*args, **kwargs)

    return eval


def _after_step(*_: Any) -> None:
    if torch.compiler.is_compiling():
        return
    known = _history.step()
    if known or _take_back or _history.steps == _STEPS_WITHOUT_LOADER:
        _take_back.clear()
        with _harmless():
            if known:
                notice.tell(known)
            elif not _history.trained:
                notice.say("the training has no DataLoader of PyTorch's, so it gets no workers")


def _at_exit() -> None:
    """A change must not go untold because the program has no optimizer, or has failed early."""
    changed = [each for each in _history.begun if not each.reason]
    if changed and not _history.trained:
        with _harmless():
            notice.tell(changed[-1])


def _hide(_: object = None) -> None:
    hide_from_dynamo(__name__.split(".")[0])


def hook_loaders() -> None:
    module = torch.utils.data.dataloader
    loaders, iterators, models = module.DataLoader, module._BaseDataLoaderIter, torch.nn.Module
    make_iterator = _choosing_workers(loaders._get_iterator)
    iterators.__init__ = _noting_passes(iterators.__init__)
    models.eval = _noting_evaluation(models.eval)
    sys.modules["torch.optim.optimizer"].register_optimizer_step_post_hook(_after_step)
    loaders._get_iterator = make_iterator
    atexit.register(_at_exit)
    after_import(("torch._dynamo.eval_frame",), _hide)
    _hide()
