"""loss_weights() and should_stop() also take a group of torch.distributed.

This module does their one all-reduce on such a group.
"""

from __future__ import annotations

import sys
import weakref
from typing import Any

from ._error import Error
from ._geometry import batch_geometry, torch_distributed

# For each group, the latest sum of flags on its way to the host, and the event behind that copy.
_answers: weakref.WeakKeyDictionary[Any, tuple[Any, Any]] = weakref.WeakKeyDictionary()


def _reduces_on_cpu(group: Any) -> bool:
    return "cpu" in torch_distributed().get_backend_config(group)


def _start_sum(value: float, group: Any) -> Any:
    """On a GPU this only queues work, whereas torch.tensor() would wait for the stream."""
    torch = sys.modules["torch"]
    device = "cpu" if _reduces_on_cpu(group) else "cuda"
    total = torch.full((1,), value, dtype=torch.float64, device=device)
    torch_distributed().all_reduce(total, group=group)
    return total


def sum_over_torch_group(value: float, group: Any) -> float:
    return float(_start_sum(value, group).item())


def any_in_torch_group(flag: bool, group: Any, wait: bool) -> bool:
    """Without `wait`, a GPU's answer is that of the previous call."""
    if _reduces_on_cpu(group):
        return sum_over_torch_group(flag, group) > 0
    key = torch_distributed().group.WORLD if group is None else group
    previous = _answers.get(key)
    # The copy goes to pinned memory, so the host does not wait for it.
    total = _start_sum(flag, group).to("cpu", non_blocking=True)
    copied = sys.modules["torch"].cuda.Event()
    copied.record()
    _answers[key] = total, copied
    answer = (total, copied) if wait else previous
    if answer is None:
        return False
    answer[1].synchronize()
    return bool(answer[0].item())


def torch_group_size(group: Any, purpose: str) -> int:
    distributed = torch_distributed()
    if group is not None and not isinstance(group, getattr(distributed, "ProcessGroup", ())):
        raise Error(f"group is {group!r}; give a rankfit.Group or one of torch.distributed")
    if distributed:
        return int(distributed.get_world_size(group))
    ranks = batch_geometry(batch_size_per_rank=1, accumulation_steps=1).data_parallel_size
    if ranks > 1:
        raise Error(
            f"{purpose} over {ranks} ranks; give the data-parallel group, or start "
            "torch.distributed first"
        )
    return 1
