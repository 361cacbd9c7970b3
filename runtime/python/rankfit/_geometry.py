"""This module works out how a global batch is divided among ranks and microsteps.

The library does the arithmetic and reads the job's variables. Where only torch.distributed knows
the world, its size is passed in from here.
"""

from __future__ import annotations

import ctypes
import os
import sys
from dataclasses import dataclass, fields
from typing import Any

from ._error import Error
from ._library import check, lib


@dataclass(frozen=True)
class BatchGeometry:
    """global_batch_size = micro_batch_size x accumulation_steps x data_parallel_size."""

    global_batch_size: int
    micro_batch_size: int
    accumulation_steps: int
    data_parallel_size: int
    batch_size_per_rank: int

    @property
    def packed_samples_per_forward(self) -> int:
        """The micro-batch size, when samples are packs."""
        return self.micro_batch_size


class Sizes(ctypes.Structure):
    _fields_ = tuple((field.name, ctypes.c_uint32) for field in fields(BatchGeometry))

    def geometry(self) -> BatchGeometry:
        return BatchGeometry(*(getattr(self, field.name) for field in fields(BatchGeometry)))


def whole_number(value: Any, name: str, least: int, bits: int) -> int:
    if not hasattr(value, "__index__") or not least <= value.__index__() < 2**bits:
        raise Error(f"{name} is {value!r}; give a whole number from {least} to 2^{bits} - 1")
    return int(value.__index__())


def given_sizes(packed_samples_per_forward: int | None, **given: int | None) -> Sizes:
    sizes = Sizes(
        **{
            name: whole_number(size, name, 1, 31)
            for name, size in given.items()
            if size is not None
        }
    )
    if packed_samples_per_forward is not None:
        packs = whole_number(packed_samples_per_forward, "packed_samples_per_forward", 1, 31)
        if sizes.micro_batch_size not in (0, packs):
            raise Error(
                f"packed_samples_per_forward is {packs} and micro_batch_size is "
                f"{sizes.micro_batch_size}; they are two names for one number, so give one"
            )
        sizes.micro_batch_size = packs
    return sizes


def torch_distributed() -> Any:
    """The module, if the program has started it."""
    module = sys.modules.get("torch.distributed")
    return module if module and module.is_available() and module.is_initialized() else None


def spawned_size_and_rank() -> tuple[int, int] | None:
    """The size and the rank where only torch.distributed knows them, as after mp.spawn."""
    distributed = torch_distributed()
    if distributed is None or (os.environ.get("RANK") and os.environ.get("WORLD_SIZE")):
        return None
    return distributed.get_world_size(), distributed.get_rank()


def batch_geometry(
    *,
    global_batch_size: int | None = None,
    micro_batch_size: int | None = None,
    accumulation_steps: int | None = None,
    data_parallel_size: int | None = None,
    batch_size_per_rank: int | None = None,
    packed_samples_per_forward: int | None = None,
) -> BatchGeometry:
    """Derives the sizes that are not given, and refuses a contradiction.

    What they leave open comes from the job, and after that there is one microstep.
    """
    per_rank = batch_size_per_rank or (
        accumulation_steps and (micro_batch_size or packed_samples_per_forward)
    )
    if data_parallel_size is None and not (global_batch_size and per_rank):
        data_parallel_size, _ = spawned_size_and_rank() or (None, None)
    sizes = given_sizes(
        packed_samples_per_forward,
        global_batch_size=global_batch_size,
        micro_batch_size=micro_batch_size,
        accumulation_steps=accumulation_steps,
        data_parallel_size=data_parallel_size,
        batch_size_per_rank=batch_size_per_rank,
    )
    check(lib.rankfit_geometry_resolve(ctypes.byref(sizes)))
    return sizes.geometry()
