"""The sampler, and where a training is in it."""

from __future__ import annotations

import bisect
import ctypes
import itertools
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from ctypes import c_bool, c_int, c_size_t, c_uint64, c_void_p
from typing import Any, TypeVar

from ._error import Error
from ._geometry import BatchGeometry, Sizes, spawned_place, stated_sizes, whole_number
from ._library import Position, check, lib

Batch = TypeVar("Batch")
_STATE_KEYS = (
    "version",
    "samples",
    "global_batch_size",
    "seed",
    "shuffle",
    "groups",
    "epoch",
    "step",
)
_State = c_uint64 * len(_STATE_KEYS)


class _Options(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("samples", c_uint64),
        ("seed", c_uint64),
        ("group_sizes", c_void_p),
        ("group_count", c_size_t),
        ("geometry", Sizes),
        ("data_index", c_int),
        ("shuffle", c_bool),
    )


class _Order:
    """The library's sampler, which never changes. Unlike its handle, this can be pickled."""

    def __init__(
        self,
        group_sizes: list[int],
        samples: int,
        seed: int,
        sizes: Sizes,
        rank: int,
        shuffle: bool,
    ) -> None:
        array = (c_uint64 * len(group_sizes))(*group_sizes)
        groups = ctypes.addressof(array), len(array)
        options = _Options(ctypes.sizeof(_Options), samples, seed, *groups, sizes, rank, shuffle)
        self.handle = c_void_p()
        check(lib.rankfit_sampler_create(ctypes.byref(options), ctypes.byref(self.handle)))
        weakref.finalize(self, lib.rankfit_sampler_destroy, self.handle).atexit = False
        self.sizes = Sizes.from_buffer_copy(
            Sizes.from_address(lib.rankfit_sampler_geometry(self.handle))
        )
        self.rank: int = lib.rankfit_sampler_data_index(self.handle)
        self._arguments = (group_sizes, samples, seed, self.sizes, self.rank, shuffle)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Order, self._arguments


def _is_list(value: Any) -> bool:
    is_scalar = isinstance(value, str) or getattr(value, "ndim", None) == 0
    return isinstance(value, Sized) and not is_scalar


def _size_of(value: Any, name: str) -> int:
    return len(value) if _is_list(value) else whole_number(value, name, 0, 63)


class Sampler:
    """A `batch_sampler` whose every optimizer step holds the same samples at every world size.

    samples     their number, or the data set
    groups      samples that never share a step: the sizes of consecutive runs, or a list of indices
                for each group
    world_size, rank   among the data-parallel ranks; by default the job's

    The batch sizes are those of batch_geometry(). What does not fill a step is left out.
    """

    def __init__(
        self,
        samples: int | Sized,
        global_batch_size: int | None = None,
        micro_batch_size: int | None = None,
        *,
        accumulation_steps: int | None = None,
        batch_size_per_rank: int | None = None,
        packed_samples_per_forward: int | None = None,
        seed: int = 0,
        shuffle: bool = True,
        groups: Iterable[int] | Iterable[Sequence[int]] | None = None,
        world_size: int | None = None,
        rank: int | None = None,
    ) -> None:
        count = _size_of(samples, "the number of samples")
        if groups is not None and not isinstance(groups, Iterable):
            raise Error(f"groups is {groups!r}; give a list of sizes, or of lists of indices")
        members: list[Any] = [count] if groups is None else list(groups)
        group_sizes = [_size_of(group, "the size of a group") for group in members]
        self._starts = [0, *itertools.accumulate(group_sizes)]
        listed = [_is_list(group) for group in members]
        if any(listed) and not all(listed):
            raise Error("some groups are sizes and some are lists of indices; give one kind")
        self._members = members if any(listed) else None

        spawned_size, spawned_rank = spawned_place() or (None, None)
        if world_size is None:
            world_size = spawned_size
        if rank is None and world_size == spawned_size:
            rank = spawned_rank
        sizes = stated_sizes(
            packed_samples_per_forward,
            global_batch_size=global_batch_size,
            micro_batch_size=micro_batch_size,
            accumulation_steps=accumulation_steps,
            batch_size_per_rank=batch_size_per_rank,
        )
        if world_size is not None:
            sizes.data_parallel_size = whole_number(world_size, "world_size", 1, 31)
        index = -1 if rank is None else whole_number(rank, "rank", 0, 31)
        seed = whole_number(seed, "seed", 0, 64)
        self._order = _Order(group_sizes, count, seed, sizes, index, bool(shuffle))

        self.geometry: BatchGeometry = self._order.sizes.geometry()
        self.rank: int = self._order.rank
        self.world_size: int = self.geometry.data_parallel_size
        self.steps_per_epoch: int = lib.rankfit_sampler_steps_per_epoch(self._order.handle)
        self._epoch = 0
        self._step = 0
        self._first_step = 0  # of the latest iteration
        self._followed = False  # by microsteps(), which knows what has been trained
        self._unknown_progress = False

    @property
    def epoch(self) -> int:
        return self._epoch

    @property
    def step(self) -> int:
        """The optimizer steps of this epoch that are done, the one being yielded included."""
        return self._step

    def set_epoch(self, epoch: int) -> None:
        """Picks the epoch's order. One that was restored or left partway goes on from there."""
        epoch = whole_number(epoch, "the epoch", 0, 63)
        if epoch != self._epoch or self._step == self.steps_per_epoch:
            self._move_to(epoch, 0)

    def __len__(self) -> int:
        """The microsteps of a whole epoch, even a resumed one, as schedules count on it."""
        return self.steps_per_epoch * self.geometry.accumulation_steps

    def __iter__(self) -> Iterator[list[int]]:
        self.set_epoch(self._epoch)
        epoch, followed = self._epoch, self._followed
        self._first_step, self._unknown_progress = self._step, not followed
        indices = (c_uint64 * self.geometry.micro_batch_size)()
        for step in range(self._step, self.steps_per_epoch):
            for microstep in range(self.geometry.accumulation_steps):
                position = Position(epoch, step)
                check(lib.rankfit_sampler_indices(self._order.handle, position, microstep, indices))
                yield [*map(self._member, indices)] if self._members else indices[:]
        if not followed and epoch == self._epoch:
            self._step, self._unknown_progress = self.steps_per_epoch, False

    def is_last(self, microstep: int) -> bool:
        """Whether the batch that enumerate() gives this number ends an optimizer step."""
        return (microstep + 1) % self.geometry.accumulation_steps == 0

    def microsteps(self, loader: Iterable[Batch]) -> Iterator[tuple[Batch, bool]]:
        """Yields each batch of a loader that uses this sampler, and whether it ends a step."""
        self.set_epoch(self._epoch)
        epoch, first, count = self._epoch, self._step, 0
        expected = (self.steps_per_epoch - first) * self.geometry.accumulation_steps
        self._followed = True
        try:
            for count, batch in enumerate(loader, 1):
                if count > expected:
                    break
                self._move_to(epoch, first + count // self.geometry.accumulation_steps)
                yield batch, self.is_last(count - 1)
        finally:
            self._followed = False
        if count != expected:
            raise Error(
                f"the loader gave {'more' if count > expected else count} batches, not the "
                f"sampler's {expected}; make it with DataLoader(data, batch_sampler=sampler)"
            )

    def steps(self, loader: Iterable[Batch]) -> Iterator[list[Batch]]:
        """Yields the batches of each optimizer step together."""
        batches = []
        for batch, last in self.microsteps(loader):
            batches.append(batch)
            if last:
                yield batches
                batches = []

    def state_dict(self, microsteps: int | None = None) -> dict[str, int]:
        """Where the training is, to save after optimizer.step(). It is the same on every rank.

        A loop that uses neither steps() nor microsteps() says how many batches it has trained on.
        """
        step = self._step
        if microsteps is not None:
            trained = whole_number(microsteps, "microsteps", 0, 63)
            step = self._first_step + trained // self.geometry.accumulation_steps
        elif self._unknown_progress:
            raise Error(
                "a loader reads ahead, so the sampler cannot tell what has been trained on; loop "
                "over sampler.microsteps(loader), or call state_dict(microsteps=N) after N batches"
            )
        state = _State()
        check(lib.rankfit_sampler_save(self._order.handle, Position(self._epoch, step), state))
        return dict(zip(_STATE_KEYS, state))

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        """Goes on from a saved state, at any world size and micro-batch size."""
        if not isinstance(state, Mapping) or "version" not in state:
            raise Error(f"{state!r:.80} is not a sampler's state; give what state_dict() returned")
        # A later version has its own keys, and the library's message for it says more.
        keys = _STATE_KEYS if state["version"] == 1 else _STATE_KEYS[:1]
        numbers = (whole_number(state.get(key), f"the state's {key}", 0, 64) for key in keys)
        position = Position()
        check(
            lib.rankfit_sampler_restore(
                self._order.handle, _State(*numbers), ctypes.byref(position)
            )
        )
        self._move_to(position.epoch, position.step)

    def _move_to(self, epoch: int, step: int) -> None:
        self._epoch, self._step, self._unknown_progress = epoch, step, False

    def _member(self, index: int) -> int:
        assert self._members
        group = bisect.bisect_right(self._starts, index) - 1
        return int(self._members[group][index - self._starts[group]])
