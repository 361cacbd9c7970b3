"""This module weighs labels so that the loss does not depend on how a step is divided.

The library computes the weights. Their total is summed over rankfit's group or over one of
torch.distributed.
"""

from __future__ import annotations

import ctypes
import math
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from ._error import Error
from ._group import Group
from ._library import check, lib
from ._tensors import stream_handle
from ._token_arrays import Arrays, Forward
from ._torch_group import sum_over_torch_group, torch_group_size

_WEIGHTINGS = ("token", "sample", "square")


class _Microstep:
    def __init__(self, batch: Any, number: int) -> None:
        given = batch if isinstance(batch, Mapping) else {"labels": batch}
        is_pair = isinstance(batch, (tuple, list)) and any(
            isinstance(part, Mapping) or getattr(part, "ndim", 0) > 1 for part in batch
        )
        if is_pair or given.get("labels") is None:
            raise Error(f"microstep {number} has no 'labels'; give join_packs()'s dict, or labels")
        self.arrays = arrays = Arrays(given["labels"])
        self.device = getattr(given["labels"], "device", "cpu")
        labels = arrays.read(given["labels"], "int64", f"the labels of microstep {number}")
        shape, padding = tuple(labels.shape), given.get("padding_mask")
        length = math.prod(shape)
        if padding is not None:
            padding = arrays.read(padding, "bool", f"the padding_mask of microstep {number}")
            if tuple(padding.shape) != shape:
                raise Error(
                    f"the padding_mask of microstep {number} needs the labels' shape {shape}"
                )
        ends = given.get("boundaries")
        if ends is None:
            ends = list(range(0, length + 1, shape[-1] if length and shape else 1))
        ends = arrays.read_row(ends, "int32", f"the boundaries of microstep {number}")
        self.weights = arrays.empty(shape, "float32")
        addresses = map(arrays.address, (None, labels, None, padding, self.weights, ends))
        self.forward = Forward(length, *addresses, len(ends))

    def result(self, factor: int) -> Any:
        if factor != 1:
            self.weights *= factor
        return self.weights.to(self.device) if self.arrays.is_torch else self.weights


def loss_weights(
    microsteps: Iterable[Any],
    weighting: Literal["token", "sample", "square"] = "token",
    group: Any = None,
    *,
    gradients: Literal["sum", "average"] | None = None,
) -> list[Any]:
    """A weight for each label of one optimizer step, at the cost of one all-reduce.

    A microstep's loss is then `(weights * token_losses).sum()`, with no further division.

    microsteps  dicts from join_packs(), or labels with a row for each sequence; -100 is no label
    weighting   a label in a sequence of n weighs 1 ("token"), 1/n ("sample") or 1/sqrt(n)
    group       of the data-parallel ranks, rankfit's or torch.distributed's (default: its world)
    gradients   what is done with the ranks' gradients. The default is "sum" for rankfit's group,
                and for torch.distributed's "average", as DDP and FSDP do
    """
    if weighting not in _WEIGHTINGS:
        raise Error(f"weighting is {weighting!r}; give 'token', 'sample' or 'square'")
    if gradients not in (None, "sum", "average"):
        raise Error(f"gradients is {gradients!r}; give 'sum' or 'average'")
    if isinstance(microsteps, Mapping) or hasattr(microsteps, "shape"):
        raise Error("the weights are for a whole step; give a list of all its microsteps")
    steps = [_Microstep(batch, number) for number, batch in enumerate(microsteps)]
    forwards = (Forward * len(steps))(*(step.forward for step in steps))
    arguments = forwards, len(steps), _WEIGHTINGS.index(weighting)

    if isinstance(group, Group):
        stream = None if group.device is None else stream_handle(None, group.device)
        group._call(lib.rankfit_loss_weights, *arguments, stream)
        factor = group.size if gradients == "average" else 1
    else:
        size, own = torch_group_size(group, "the weights must add up"), ctypes.c_double()
        check(lib.rankfit_weight_sum(*arguments, ctypes.byref(own)))
        total = sum_over_torch_group(own.value, group) if size > 1 else own.value
        check(lib.rankfit_fill_weights(*arguments, total))
        factor = 1 if gradients == "sum" else size
    return [step.result(factor) for step in steps]
