"""The Sampler gives every optimizer step the same samples at any world size.

The library computes the order. This module adds where the training is in it, which a DataLoader
cannot say, as it reads ahead.
"""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from ctypes import c_bool, c_int, c_size_t, c_uint64, c_void_p
from typing import Any, TypeVar

from ._error import Error
from ._geometry import BatchGeometry, Sizes, given_sizes, spawned_size_and_rank, whole_number
from ._library import Position, check, lib
from ._sample_groups import Groups, size_of
from ._seeds import Seeds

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
_GROUPS = _STATE_KEYS.index("groups")
_WIRING = "make it with DataLoader(data, batch_sampler=sampler)"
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
        count = size_of(samples, "the number of samples")
        self._groups = Groups(groups, count)

        spawned_size, spawned_rank = spawned_size_and_rank() or (None, None)
        if world_size is None:
            world_size = spawned_size
        if rank is None and world_size == spawned_size:
            rank = spawned_rank
        sizes = given_sizes(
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
        self._order = _Order(self._groups.sizes, count, seed, sizes, index, bool(shuffle))

        self.geometry: BatchGeometry = self._order.sizes.geometry()
        self.seed: int = seed
        self.rank: int = self._order.rank
        self.world_size: int = self.geometry.data_parallel_size
        self.steps_per_epoch: int = lib.rankfit_sampler_steps_per_epoch(self._order.handle)
        self._followed = False  # by microsteps(), which knows what has been trained
        self._begun: tuple[int, int] | None = None  # where the latest iteration began
        self._epoch = self._step = 0
        self._first_step = 0  # from which state_dict() counts microsteps
        self._unknown_progress = False
        self._seeds: Seeds | None = None  # a search's helper sets them

    @property
    def epoch(self) -> int:
        """The one in progress. When steps() or microsteps() has ended one, the next."""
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
        """It does not move the sampler on, as a loader reads ahead of the training."""
        self._leave_ended_epoch()
        epoch, members = self._epoch, self._groups.members
        self._begun = (epoch, self._step)
        self._first_step, self._unknown_progress = self._step, not self._followed
        indices = (c_uint64 * self.geometry.micro_batch_size)()
        for step in range(self._step, self.steps_per_epoch):
            for microstep in range(self.geometry.accumulation_steps):
                position = Position(epoch, step)
                check(lib.rankfit_sampler_indices(self._order.handle, position, microstep, indices))
                batch = [members[index] for index in indices] if members else indices[:]
                yield self._seeds.for_batch(batch, epoch, step) if self._seeds else batch

    def is_last(self, microstep: int) -> bool:
        """Whether the batch that enumerate() gives this number ends an optimizer step."""
        return (microstep + 1) % self.geometry.accumulation_steps == 0

    def microsteps(self, loader: Iterable[Batch]) -> Iterator[tuple[Batch, bool]]:
        """Yields each batch of a loader that uses this sampler, and whether it ends a step."""
        if getattr(loader, "batch_sampler", None) not in (None, self):
            raise Error(f"the loader has another batch_sampler; {_WIRING}")
        self._leave_ended_epoch()
        epoch, first, count = self._epoch, self._step, 0
        expected = (self.steps_per_epoch - first) * self.geometry.accumulation_steps
        self._followed = True
        try:
            for count, batch in enumerate(loader, 1):
                if self._begun not in (None, (epoch, first)):
                    raise Error("the loader was started at another place; pass it, not an iterator")
                if count > expected:
                    break
                step = first + count // self.geometry.accumulation_steps
                self._step, self._unknown_progress = step, False
                yield batch, self.is_last(count - 1)
                if (self._epoch, self._step) != (epoch, step):
                    raise Error("the sampler was moved inside its loop; after that, leave the loop")
        finally:
            self._followed, self._begun = False, None
            self._leave_ended_epoch()
        if count != expected:
            given = "more" if count > expected else count
            raise Error(f"the loader gave {given} batches, not the sampler's {expected}; {_WIRING}")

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

        A loop that uses neither steps() nor microsteps() says how many batches it has trained on
        since it began.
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
        state[_GROUPS] ^= self._groups.digest
        return dict(zip(_STATE_KEYS, state))

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        """Goes on from a saved state, at any world size and micro-batch size."""
        if not isinstance(state, Mapping) or "version" not in state:
            raise Error(f"{state!r:.80} is not a sampler's state; give what state_dict() returned")
        # A later version has its own keys, and the library's message for it says more.
        keys = _STATE_KEYS if state["version"] == 1 else _STATE_KEYS[:1]
        numbers = (whole_number(state.get(key), f"the state's {key}", 0, 64) for key in keys)
        saved, position = _State(*numbers), Position()
        saved[_GROUPS] ^= self._groups.digest
        check(lib.rankfit_sampler_restore(self._order.handle, saved, ctypes.byref(position)))
        self._move_to(position.epoch, position.step)

    def _move_to(self, epoch: int, step: int) -> None:
        self._epoch, self._step = epoch, step
        self._first_step = step
        self._unknown_progress = False

    def _leave_ended_epoch(self) -> None:
        if self._step == self.steps_per_epoch:
            self._move_to(self._epoch + 1, 0)
