"""This module interleaves packs, so that one's collective runs while the next computes.

It repeats the schedule of rankfit_domino_forward(), as exceptions cannot pass through C.
"""

from __future__ import annotations

import ctypes
import sys
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any, Callable, Union

from ._error import Error
from ._group import Group
from ._library import lib
from ._tensors import stream_handle
from ._work import Work

Compute = Callable[[Any], Any]
Communicate = Callable[[Any, Any], Any]
Stage = Union[Compute, tuple[Compute, Union[Communicate, str, None]]]


def _read_stage(group: Group, stage: Any, number: int) -> tuple[Compute, Communicate | None]:
    def all_reduce(value: Any, stream: Any) -> Work:
        if getattr(value, "requires_grad", False):
            # A backward pass that needs the value from before the sum then fails, as it should.
            sys.modules["torch"].autograd.graph.increment_version(value)
            value = value.detach()
        return group.all_reduce(value, async_op=True, stream=stream)

    parts = tuple(stage) if isinstance(stage, (tuple, list)) else (stage, None)
    if len(parts) == 2 and callable(parts[0]):
        if parts[1] is None or callable(parts[1]):
            return parts[0], parts[1]
        if parts[1] == "all_reduce":
            return parts[0], all_reduce
    raise Error(
        f"stage {number} is {stage!r}; give compute, (compute, 'all_reduce') or "
        "(compute, communicate)"
    )


def _works_of(started: Any, stage: int) -> list[Work]:
    works = list(started) if isinstance(started, (tuple, list)) else [started]
    if not all(isinstance(work, Work) for work in works):
        raise Error(
            f"the communicate function of stage {stage} gave {started!r}; return the Work of each "
            "call that it starts with async_op=True"
        )
    return works


def domino_forward(group: Group, packs: Iterable[Any], stages: Iterable[Stage]) -> list[Any]:
    """Takes every pack through the stages, and gives the results of the last.

    A stage is `compute`, a function from a pack's value to its next, or `(compute, communicate)`.
    `communicate(value, stream)` starts asynchronous calls on `stream` and returns their Work.
    "all_reduce" in its place sums the value over the group, and lets gradients pass unchanged.
    """
    if not isinstance(group, Group):
        raise Error(f"group is {group!r}; give the rankfit.Group that the collectives run on")
    if isinstance(packs, Mapping):
        raise Error("packs is one dict; give a list of packs")
    values = list(packs)
    read = [_read_stage(group, stage, number) for number, stage in enumerate(stages)]
    stream = None if group.device is None else stream_handle(None, group.device)
    pending: deque[list[Work]] = deque()  # whose collectives have not been waited for
    # A GPU keeps the order itself, but tensors are held until their work is collected.
    must_wait = group.device is None or len(values) == 1
    try:
        for number, (compute, communicate) in enumerate(read):
            for pack in range(len(values)):
                while len(pending) >= len(values) and (
                    must_wait or all(w.done() for w in pending[0])
                ):
                    _wait_for([pending.popleft()])
                values[pack] = compute(values[pack])
                group._call(lib.rankfit_stream_join, stream, for_peers=False)
                pending.append([])
                if communicate:
                    second = ctypes.c_void_p()
                    group._call(
                        lib.rankfit_stream_fork, stream, ctypes.byref(second), for_peers=False
                    )
                    pending[-1] = _works_of(communicate(values[pack], second.value), number)
    except Error as error:
        # A collective's own error says more than the failed group that a later call met.
        if error.code == "group_failed":
            _wait_for(pending)
        raise
    _wait_for(pending)
    return values


def _wait_for(pending: Iterable[list[Work]]) -> None:
    for works in pending:
        for work in works:
            work.wait()
