"""A pack is several sequences of tokens laid end to end.

This module checks packs that are given as dicts, and has the library join them into the input of
one forward pass.
"""

from __future__ import annotations

import ctypes
import difflib
from collections.abc import Iterable, Mapping
from ctypes import c_size_t, c_void_p
from typing import Any

from ._error import Error
from ._library import check, lib
from ._token_arrays import Arrays, Forward

_KEYS = ("tokens", "labels", "padding_mask", "boundaries")
_OTHER_NAMES = {
    "input_ids": "call it 'tokens'",
    "attention_mask": "give its opposite as 'padding_mask', which is true at padding",
    "cu_seqlens": "call it 'boundaries'",
}
_OUTPUTS = {"tokens": "int64", "labels": "int64", "positions": "int64", "padding_mask": "bool"}


class _Pack(ctypes.Structure):
    _fields_ = (
        ("length", c_size_t),
        ("tokens", c_void_p),
        ("labels", c_void_p),
        ("padding", c_void_p),
        ("boundaries", c_void_p),
        ("boundary_count", c_size_t),
    )


def _check_keys(pack: Any, number: int) -> None:
    if not isinstance(pack, Mapping):
        raise Error(f"pack {number} is a {type(pack).__name__}; give a list of dicts")
    for key in pack:
        if key not in _KEYS:
            near = difflib.get_close_matches(str(key), _KEYS, 1)
            advice = f"did you mean {near[0]!r}?" if near else f"give only {', '.join(_KEYS)}"
            advice = _OTHER_NAMES.get(key, advice)
            raise Error(f"pack {number} has the key {key!r}; {advice}")
    if pack.get("tokens") is None:
        raise Error(f"pack {number} has no 'tokens'; give them as one row of whole numbers")


def _read_pack(pack: Mapping[str, Any], number: int, arrays: Arrays) -> _Pack:
    def row(key: str, dtype: str, length: int | None = None) -> Any:
        value, what = pack.get(key), f"the {key} of pack {number}"
        return None if value is None else arrays.read_row(value, dtype, what, length)

    tokens, boundaries = row("tokens", "int64"), row("boundaries", "int32")
    labels, padding = row("labels", "int64", len(tokens)), row("padding_mask", "bool", len(tokens))
    addresses = map(arrays.address, (tokens, labels, padding, boundaries))
    return _Pack(len(tokens), *addresses, 2 if boundaries is None else len(boundaries))


def join_packs(packs: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Joins packs for one forward pass, on the CPU. It serves as a DataLoader's `collate_fn`.

    A pack is a dict of
      tokens        sequences laid end to end
      boundaries    0, and the end of each sequence; what follows is padding. Default: one sequence
      labels        what each token is to predict, or -100. Default: the next of its sequence
      padding_mask  true where a token is padding. Default: none is

    The result has these, `positions`, and the `max_length` of a sequence.
    """
    packs = list(packs)
    if not packs:
        raise Error("there are no packs; give at least one")
    for number, pack in enumerate(packs):
        _check_keys(pack, number)
    arrays = Arrays(packs[0]["tokens"])
    inputs = (_Pack * len(packs))(*(_read_pack(pack, i, arrays) for i, pack in enumerate(packs)))
    length = sum(pack.length for pack in inputs)
    joined = {key: arrays.empty(length, dtype) for key, dtype in _OUTPUTS.items()}
    boundaries = arrays.empty(sum(pack.boundary_count for pack in inputs) + 1, "int32")
    addresses = map(arrays.address, (*joined.values(), None, boundaries))
    forward = Forward(length, *addresses, len(boundaries))
    check(lib.rankfit_join_packs(inputs, len(packs), ctypes.byref(forward)))
    joined["boundaries"] = boundaries[: forward.boundary_count]
    joined["max_length"] = arrays.read(forward.max_length, "int64", "the length")
    return joined
