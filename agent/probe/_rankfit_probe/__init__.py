"""The part of rankfit that runs inside a job's Python processes, without the program asking for it.

It uses the standard library alone. At the start it only waits for the program to import PyTorch or
a framework, and the rest is loaded then. An error of its own never reaches the program.
It has two tasks: guard.py stops a training that would run twice, and measure.py records its times.
"""

from __future__ import annotations

import atexit
import os
import sys

from .imports import after_import

TYPE_CHECKING = False  # typing takes longer to import than all of this
if TYPE_CHECKING:
    from types import ModuleType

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


def _guard(module: ModuleType) -> None:
    from . import guard

    function, check = _GUARDED[module.__name__]
    guard.put_before(module, function, getattr(guard, check))


def _measure(torch: ModuleType) -> None:
    from . import measure

    measure.hook_torch(torch)


def _tell_of_uncaught_exception() -> None:
    """Python keeps it in sys. An excepthook would show, and many programs set their own."""
    error = getattr(sys, "last_value", None)
    try:
        # Test runners and interactive shells put there what they have caught.
        if error is None or error.__traceback__ is None or hasattr(sys, "ps1"):
            return
        if error.__traceback__.tb_frame.f_globals["__name__"] in ("__main__", "runpy"):
            from . import failure

            failure.tell(error)
    except Exception:
        return  # Python would print it into the job's output.


def share_recorder(interface: int) -> object:
    """For the rankfit package, which may be of another release. None if it is to use its own."""
    from .recording import INTERFACE

    if interface != INTERFACE or not _measures:
        return None
    from .recording.recorder import recorder

    return recorder


_is_supported = sys.version_info >= (3, 9)
_measures = _is_supported and bool(os.environ.get("RANKFIT_RECORDS"))
if _is_supported and os.environ.get(GUARD_VARIABLE):
    after_import(_GUARDED, _guard)
if _measures:
    after_import(("torch",), _measure)
    atexit.register(_tell_of_uncaught_exception)
