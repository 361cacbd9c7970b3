"""The recorder that the package writes through, and the marks for collectives.

Where the site's probe has been loaded, that is the probe's recorder, so that nothing counts twice.
Beside a probe of another interface each writes a file of its own, and the report prefers this one.
"""

from __future__ import annotations

import contextlib
import importlib
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from ._error import Error
from ._recording import INTERFACE

if TYPE_CHECKING:
    from ._recording.recorder import Recorder


def _find_recorder() -> Recorder:
    package = f"{__package__}._recording"
    if getattr(sys.modules.get("_rankfit_probe"), "is_measuring", False):
        probes = importlib.import_module("_rankfit_probe.recording")
        package = probes.__name__ if probes.INTERFACE == INTERFACE else package
    found: Recorder = importlib.import_module(f"{package}.recorder").recorder
    return found


recorder = _find_recorder()


def _is_compiling() -> bool:
    compiler: Any = sys.modules.get("torch.compiler")
    return bool(hasattr(compiler, "is_compiling") and compiler.is_compiling())


def as_collective(function: Callable[..., int], *arguments: Any) -> int:
    """Calls a function of the library that may wait for other ranks."""
    has_begun = recorder.begin_collective()
    try:
        return function(*arguments)
    finally:
        if has_begun:
            recorder.end_collective()


@contextlib.contextmanager
def timed_collective() -> Iterator[None]:
    """Counts the block as collectives in the progress records.

    rankfit's own need no mark, nor do PyTorch's in a job that rankfit measures.
    """
    has_begun = not _is_compiling() and recorder.begin_collective(on_any_thread=True)
    try:
        yield
    finally:
        if has_begun:
            recorder.end_collective()


def time_ddp(model: Any) -> None:
    """Counts as collectives what backward() waits for DistributedDataParallel's all-reduce.

    The part of the all-reduce that the backward pass hides stays compute.
    """
    if not callable(getattr(model, "parameters", None)):
        raise Error(f"the model is a {type(model).__name__}; give a DistributedDataParallel")
    if recorder.wanted:
        recorder.time_ddp()
