"""Lets the processes that a bound rank starts through multiprocessing use all CPUs of its step.

Such a worker begins on its rank's share. Linux balances load from the core outwards, so a wider
mask is enough to give it the nearest idle CPU. lib/node/binding.c tells both masks in a variable.
"""

import os

from .imports import after_import

TYPE_CHECKING = False  # typing takes longer to import than all of this
if TYPE_CHECKING:
    from typing import Any

_VARIABLE = "RANKFIT_CPUS"
# The modules of the usual workers' loops, and the parameter that takes the program's initializer.
_INITIALIZERS = {
    "torch.utils.data._utils.worker": "init_fn",
    "multiprocessing.pool": "initializer",
    "concurrent.futures.process": "initializer",
}
_set_affinity = os.sched_setaffinity


def _set_own_affinity(*args: "Any") -> None:
    """The program's choice stands even if it is the rank's share, which no mask would show."""
    _set_affinity(*args)
    os.environ.pop(_VARIABLE, None)


def _widen() -> None:
    try:
        *texts, job = os.environ[_VARIABLE].split(";")
        masks = (int(text, 16) for text in texts)
        share, step = ({cpu for cpu in range(m.bit_length()) if m >> cpu & 1} for m in masks)
        # Where no plugin removes the variable, another job may have inherited it.
        if os.sched_getaffinity(0) == share and os.environ.get("SLURM_JOB_ID", job) == job:
            _set_affinity(0, share | step)
    except (KeyError, ValueError, OSError):
        return


def _widen_after_initializer(process: "Any") -> None:
    """An initializer that picked a CPU from the step's mask would pick the same on every rank."""
    try:
        loop, args = process._target, process._args
        index = loop.__code__.co_varnames.index(_INITIALIZERS[loop.__module__])
        own = args[index]
    except Exception:
        return _widen()

    def initialize(*given: "Any") -> None:
        if own is not None:
            own(*given)
        _widen()

    process._args = (*args[:index], initialize, *args[index + 1 :])


def _hook_processes(module: "Any") -> None:
    bootstrap = module.BaseProcess._bootstrap  # It runs in the child, under every start method.

    def _bootstrap(self: "Any", *args: "Any", **kwargs: "Any") -> "Any":
        _widen_after_initializer(self)
        return bootstrap(self, *args, **kwargs)

    module.BaseProcess._bootstrap = _bootstrap


os.sched_setaffinity = _set_own_affinity
# Hugging Face's datasets prepares its data with the second, a copy of the first.
after_import(("multiprocessing.process", "multiprocess.process"), _hook_processes)
