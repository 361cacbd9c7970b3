"""loss_weights() and should_stop() also take a group of torch.distributed.

This module does their one all-reduce on such a group.
"""

import sys
from typing import Any

from ._error import Error
from ._geometry import batch_geometry, torch_distributed


def sum_over_torch_group(value: float, group: Any) -> float:
    torch, distributed = sys.modules["torch"], torch_distributed()
    backend = distributed.get_backend_config(group)
    on_cpu = "cpu" in backend
    device = "cpu" if on_cpu else torch.device("cuda", torch.cuda.current_device())
    total = torch.tensor([value], dtype=torch.float64, device=device)
    distributed.all_reduce(total, group=group)
    return float(total.item())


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
