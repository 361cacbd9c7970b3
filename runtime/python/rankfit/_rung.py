"""A search tells a candidate its target through variables, and reads a result file from it.

This module has the candidate's side of both, for the helpers of a plain loop, Lightning and the
Hugging Face Trainer.
"""

from __future__ import annotations

import atexit
import ctypes
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NoReturn

from ._error import Error
from ._geometry import torch_distributed
from ._library import c_text, check, lib


@dataclass(frozen=True)
class Rung:
    """One start of a candidate. `target` and `final` count from the start of the training."""

    candidate: str
    run_id: str
    unit: Literal["epoch", "step"]
    target: int
    final: int
    checkpoint_dir: Path
    resume_dir: Path | None


class _Metric(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("value", ctypes.c_double))


def _required(name: str) -> str:
    if not os.environ.get(name):
        raise Error(
            f"RANKFIT_RESULT is set but {name} is not; start this with `rankfit search`, or unset "
            "RANKFIT_RESULT",
            "setup",
        )
    return os.environ[name]


def _count(name: str, text: str, least: int) -> int:
    if not text.strip().isdecimal() or int(text) < least:
        raise Error(f"{name} is {text!r}; give a whole number from {least} up", "setup")
    return int(text)


def job_number(name: str, default: int) -> int:
    return _count(name, os.environ.get(name) or str(default), 0)


def current_rung() -> Rung | None:
    """What the search asks of this process; None outside a search."""
    if not os.environ.get("RANKFIT_RESULT"):
        return None
    unit = _required("RANKFIT_UNIT")
    if unit not in ("epoch", "step"):
        raise Error(f"RANKFIT_UNIT is {unit!r}; give 'epoch' or 'step'", "setup")
    target = _count("RANKFIT_TARGET", _required("RANKFIT_TARGET"), 1)
    resume = os.environ.get("RANKFIT_RESUME_DIR")
    return Rung(
        candidate=os.environ.get("RANKFIT_CANDIDATE", ""),
        run_id=os.environ.get("RANKFIT_RUN_ID", ""),
        unit="epoch" if unit == "epoch" else "step",
        target=target,
        final=_count("RANKFIT_FINAL", _required("RANKFIT_FINAL"), target),
        checkpoint_dir=Path(_required("RANKFIT_CHECKPOINT_DIR")),
        resume_dir=Path(resume) if resume else None,
    )


def _as_number(value: Any) -> float | None:
    if isinstance(value, (str, bytes)):
        return None
    try:
        return float(value.item() if hasattr(value, "item") else value)
    except (TypeError, ValueError, RuntimeError):
        return None


def numbers_among(logged: Mapping[str, Any]) -> dict[str, float]:
    """What a result can hold of all that a framework has logged."""
    numbers = {name: _as_number(value) for name, value in logged.items() if name != "paused"}
    return {name: number for name, number in numbers.items() if number is not None}


def _c_metrics(metrics: Mapping[str, Any]) -> tuple[Any, int]:
    entries = []
    for name, value in metrics.items():
        number = _as_number(value)
        if number is None:
            raise Error(f"the metric {name!r} is {value!r:.80}; give a single number")
        entries.append(_Metric(c_text(name, "a metric's name"), number))
    return (_Metric * len(entries))(*entries), len(entries)


def write_result(metrics: Mapping[str, Any] | None = None, *, paused: bool = False) -> None:
    """Writes the result, whole or not at all; outside a search, nothing.

    metrics  numbers, or tensors of one element; if several ranks give one, their mean counts
    paused   the target is not reached, and the training is to go on from the checkpoint
    """
    check(lib.rankfit_write_result(*_c_metrics(metrics or {}), bool(paused)))


def write_rank_result(rank: int, metrics: Mapping[str, Any], batch: int, weight: Any = 1) -> None:
    """A rank's part of the mean. `batch` is the global batch size, or 0 if that is not known."""
    if (number := _as_number(weight)) is None:
        raise Error(f"the weight is {weight!r:.80}; give a number, such as this rank's samples")
    # A rank that has not validated may pass None.
    given = dict(numbers_among(metrics) if rank else metrics)
    if batch:
        given["global_batch_size"] = batch
    check(lib.rankfit_write_rank_result(rank, *_c_metrics(given), number))


def _close_torch_world() -> None:
    if distributed := torch_distributed():
        distributed.destroy_process_group()


def exit_paused(leads: bool) -> NoReturn:
    """The rest of the script, such as a test or an export, is not for a paused training."""
    if leads:
        write_result(paused=True)
    # At exit, so that it comes after the script's own `finally`, which may do the same.
    atexit.register(_close_torch_world)
    raise SystemExit(0)
