"""The part of rankfit that runs inside a job's Python processes, without the program asking for it.

It uses the standard library alone. At the start it only waits for the program to import PyTorch or
a framework, and the rest is loaded then. An error of its own never reaches the program.
"""

from __future__ import annotations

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


if sys.version_info >= (3, 9) and os.environ.get(GUARD_VARIABLE):
    after_import(_GUARDED, _guard)
