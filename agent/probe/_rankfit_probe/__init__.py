"""The part of rankfit that runs inside a job's Python processes, without the program asking for it.

guard.py stops a training that would run twice, measure.py records its times, and workers/ gives
its loader the job's workers. They use the standard library alone, and are loaded once the program
has imported PyTorch or a framework. Every Python of a job may have to compile this file and what
it imports, so those stay short.
"""

import atexit
import os
import sys

from .imports import after_import

TYPE_CHECKING = False  # typing takes longer to import than all of this
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

GUARD_VARIABLE = "RANKFIT_GUARD"
# A module, its function that begins a training, and the check in guard.py that goes before it.
_GUARDED = {
    "torch.distributed.distributed_c10d": ("init_process_group", "check_process_group"),
    "torch.distributed.launcher.api": ("launch_agent", "check_torchrun"),
    "accelerate.utils.launch": ("prepare_simple_launcher_cmd_env", "check_accelerate"),
    "accelerate.state": ("PartialState.__init__", "check_accelerator"),
    "deepspeed.launcher.runner": ("main", "check_deepspeed"),
    "lightning.pytorch.trainer.trainer": ("Trainer._fit_impl", "check_lightning"),
    "pytorch_lightning.trainer.trainer": ("Trainer._fit_impl", "check_lightning"),
}


def _guard(module: "ModuleType") -> None:
    from . import guard

    function, check = _GUARDED[module.__name__]
    guard.put_before(module, function, getattr(guard, check))


def _measure(torch: "ModuleType") -> None:
    from .measure import hook_torch

    hook_torch(torch)


def _give_workers(_: "ModuleType") -> None:
    try:
        from .workers.hooks import hook_loaders

        hook_loaders()
    except (AttributeError, KeyError):
        os.write(2, b"rankfit: loaders keep their workers, as rankfit does not know this PyTorch\n")


def _watch_hydra(utils: "Any") -> None:
    from .failure import telling_of_hydras

    utils.is_under_debugger = telling_of_hydras(utils.is_under_debugger)


def _name_hydras_folder(module: "ModuleType") -> None:
    from .hydra_folder import add_run_id

    add_run_id(module)


def _at_exit() -> None:
    try:
        if hasattr(sys, "last_value"):
            from .failure import tell_of_uncaught

            tell_of_uncaught()
    except Exception:
        return  # Python would print it into the job's output.


def _has_own_records() -> bool:
    """Without the plugins, a job that is submitted under `rankfit measure` inherits its records."""
    job, mark = os.environ.get("SLURM_JOB_ID"), os.environ.get("SLURM_RANKFIT_MEASURED")
    is_inherited = job and mark and not mark.startswith(job + ".")
    return bool(os.environ.get("RANKFIT_RECORDS")) and not is_inherited


def _own_loader_request() -> "dict[str, str]":
    """The same goes for a job that a rank of `rankfit run` submits."""
    pairs = (pair.partition("=") for pair in os.environ.get("RANKFIT_LOADER", "").split(";"))
    fields, job = {key: value for key, _, value in pairs if key}, os.environ.get("SLURM_JOB_ID")
    return fields if not job or job == fields.get("job") else {}


loader_request = _own_loader_request()
is_measuring = sys.version_info >= (3, 9) and _has_own_records()
if sys.version_info >= (3, 9) and os.environ.get(GUARD_VARIABLE):
    after_import(_GUARDED, _guard)
if sys.version_info >= (3, 9) and os.environ.get("RANKFIT_RUN_ID"):
    after_import(("hydra._internal.hydra",), _name_hydras_folder)
if is_measuring:
    after_import(("torch",), _measure)
    after_import(("hydra._internal.utils",), _watch_hydra)
    atexit.register(_at_exit)
if sys.version_info >= (3, 9) and os.environ.get("RANKFIT_CPUS"):
    from . import affinity  # noqa: F401
if sys.version_info >= (3, 9) and loader_request:
    from . import variable

    variable.watch()
    after_import(("torch",), _give_workers)
