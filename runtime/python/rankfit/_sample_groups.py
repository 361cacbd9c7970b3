"""A sampler's groups are sets of samples that never share a step.

The library knows groups only as runs of consecutive indices. For groups that are listed sample by
sample, this module keeps the table from those indices to the samples.
"""

from __future__ import annotations

import zlib
from array import array
from collections.abc import Iterable, Mapping, Sized
from typing import Any

from ._error import Error
from ._geometry import whole_number


def _is_list(value: Any) -> bool:
    is_scalar = isinstance(value, str) or getattr(value, "ndim", None) == 0
    return isinstance(value, Sized) and not is_scalar


def size_of(value: Any, name: str) -> int:
    return len(value) if _is_list(value) else whole_number(value, name, 0, 63)


def _are_consecutive(groups: list[Any]) -> bool:
    start = 0
    for group in groups:
        if not isinstance(group, range) or group != range(start, start + len(group)):
            return False
        start += len(group)
    return True


def _join(groups: list[Any], count: int) -> array[int]:
    members, seen = array("q"), bytearray(count)
    for number, group in enumerate(groups):
        indices = sorted(group) if isinstance(group, (set, frozenset)) else group
        try:
            members.extend(iter(indices.tolist() if hasattr(indices, "tolist") else indices))
        except (TypeError, OverflowError):
            raise Error(
                f"group {number} is not a flat list of indices; give whole numbers"
            ) from None
    for index in members:
        if not 0 <= index < count or seen[index]:
            fault = "is in the groups twice" if 0 <= index < count else f"is not one of the {count}"
            raise Error(f"sample {index} {fault}; put each sample in one group")
        seen[index] = 1
    return members


class Groups:
    def __init__(self, groups: Any, count: int) -> None:
        if isinstance(groups, Mapping):
            groups = groups.values()
        if groups is not None and not isinstance(groups, Iterable):
            raise Error(f"groups is {groups!r}; give a list of sizes, or of lists of indices")
        given: list[Any] = [count] if groups is None else list(groups)
        listed = [_is_list(group) for group in given]
        if any(listed) and not all(listed):
            raise Error("some groups are sizes and some are lists of indices; give one kind")
        self.sizes = [size_of(group, "the size of a group") for group in given]
        self.members: array[int] | None = None  # None: each place has the sample of its number
        if any(listed) and not _are_consecutive(given):
            members = _join(given, count)
            self.members = None if members == array("q", range(len(members))) else members
        # The library knows only the sizes, so a saved state gets this mixed into their digest.
        self.digest = zlib.crc32(self.members) if self.members else 0
