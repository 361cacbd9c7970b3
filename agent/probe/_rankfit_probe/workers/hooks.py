"""Steps in where a DataLoader makes its iterator, which is the last moment before workers fork.

With a number, PyTorch makes the iterator as for a script that had asked for it. Under `auto`, it is
a Pool. Whatever goes wrong in here leaves the loader as the script made it.
"""

from __future__ import annotations

import atexit
import functools
import sys
import weakref
from collections.abc import Callable
from typing import Any

from .. import loader_request, variable
from ..imports import after_import
from ..recording.hooking import Function, hide_frame, hide_from_dynamo
from . import choice, notice, pool
from .choice import History, Loader, torch
from .errors import caught
from .samplers import changed, has_usual_samplers, states_for
from .tuning import Tuning

_STEPS_WITHOUT_LOADER = 10  # Frameworks take a dummy step or two before they read a batch.
_history = History()


def _restarter(loader: Any, known: Loader) -> Callable[[], None]:
    """Gives a function that begins the coming pass again, with the script's own count."""
    at_start = states_for(loader)
    # The iterator keeps the function, and a cycle would keep persistent workers alive.
    reference = weakref.ref(loader) if loader.persistent_workers else lambda: loader

    def restart() -> None:
        if (own := reference()) is None:
            return
        iterator, now = known.iterator(), states_for(own)
        taken = iterator._num_yielded
        iterator._shutdown_workers()
        at_start.restore()
        if not known.own_workers:
            iterator.__class__ = torch.utils.data.dataloader._SingleProcessDataLoaderIter
        iterator.__init__(own)
        for _ in range(taken):
            iterator._next_data()
        iterator._num_yielded, known.workers = taken, known.own_workers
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
        if not each.is_final and (restart := vars(each.iterator()).pop("_rankfit_restart", None)):
            restart()
        if each.workers == each.own_workers:
            each.reason = each.reason or "several"
    return bool(others)


def _give_tuning(loader: Any, known: Loader) -> None:
    if not pool.knows_pytorch() or isinstance(loader.dataset, torch.utils.data.MapDataPipe):
        return known.give_up()
    before, own = _history.trained, max(known.own_workers, 1)
    if not known.tuning and before and before.dataset() is loader.dataset:
        known.tuning = before.tuning  # Some scripts make a loader for each epoch.
    if not known.tuning or known.tuning.own_workers != own:
        known.tuning = Tuning(own, int(loader_request["workers"]), _history)
    known.tuning.look_at(loader)
    known.reason = "depends_on_count" if known.tuning.dependence else None


def _decide(loader: Any, known: Loader) -> Callable[[], None] | None:
    """Sets `reason` and `workers`. Gives what takes a number back, while that may be called for."""
    is_auto = loader_request["auto"] == "1"
    if loader.num_workers != known.own_workers:  # The script has changed it.
        known.own_workers, known.is_final = loader.num_workers, False
    known.workers = known.own_workers
    if not known.is_final:
        choice.judge(loader, known, _history, loader_request["mode"] == "force")
        if not is_auto and known.seems_to_train and _is_one_of_several(known):
            known.reason = known.reason or "several"
        if not is_auto and variable.was_read:
            known.reason = "reads_variable"
    if known.reason:
        return None
    if is_auto:
        _give_tuning(loader, known)
        return None
    restart = _restarter(loader, known) if has_usual_samplers(loader) else None
    known.workers = int(loader_request["workers"])
    return restart


def _choosing_workers(make_iterator: Function) -> Function:
    @functools.wraps(make_iterator)
    def _get_iterator(self: Any) -> Any:
        known = restart = None
        if not torch.compiler.is_compiling() and not torch.utils.data.get_worker_info():
            with caught(Exception, then=lambda: known and known.give_up()):
                known = _history.of(self)
                restart = _decide(self, known)
        try:
            if known and not known.reason and known.tuning:
                return pool.Pool(self, known)
            if not known or known.workers == known.own_workers:
                return make_iterator(self)
            with changed(self, known.workers, self.worker_init_fn):
                iterator = make_iterator(self)
            iterator._rankfit_restart = restart
            return iterator
        except BaseException as error:
            hide_frame(error)
            raise

    return _get_iterator


def _noting_passes(begin: Function) -> Function:
    """Even a loader that makes its own iterators, as torchdata's does, comes through here."""

    @functools.wraps(begin)
    def begin_pass(self: Any, loader: Any, *args: Any, **kwargs: Any) -> None:
        begin(self, loader, *args, **kwargs)
        if not torch.compiler.is_compiling() and not torch.utils.data.get_worker_info():
            with caught(Exception):
                _history.begin(_history.of(loader), self)

    return begin_pass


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
    if known:
        with caught(Exception):
            notice.tell(known)
    elif _history.steps == _STEPS_WITHOUT_LOADER and not _history.trained:
        notice.say("the training has no DataLoader that rankfit can see, so it gets no workers")


def _at_exit() -> None:
    """A change must not go untold because the program has no optimizer, or has failed early."""
    given = [each for each in _history.begun if not each.reason]
    if given and not _history.trained:
        with caught(Exception):
            notice.tell(given[-1])


def _hide(_: object = None) -> None:
    hide_from_dynamo(__name__.split(".")[0])


def hook_loaders() -> None:
    module = torch.utils.data.dataloader
    loaders, iterators, models = module.DataLoader, module._BaseDataLoaderIter, torch.nn.Module
    make_iterator = _choosing_workers(loaders._get_iterator)
    iterators.__init__ = _noting_passes(iterators.__init__)
    iterators._reset = _noting_passes(iterators._reset)  # for persistent workers
    models.eval = _noting_evaluation(models.eval)
    sys.modules["torch.optim.optimizer"].register_optimizer_step_post_hook(_after_step)
    loaders._get_iterator = make_iterator
    atexit.register(_at_exit)
    after_import(("torch._dynamo.eval_frame",), _hide)
    _hide()
