"""This module makes a training's random numbers follow from where it is, not from how it got there.

A resumed script seeds itself as at its first start, and would draw the same dropout masks again.
Saved generators could not mend that for a loader's workers, nor for ranks that a resize adds. So
each step and each batch gets seeds of its own, made of the script's seeds and of its place. Ranks
that the script seeded alike stay alike, and the others stay apart.
"""

from __future__ import annotations

import random
import sys
import threading
import weakref
import zlib
from collections.abc import Iterable, Iterator
from typing import Any


def _mix(*parts: Any) -> int:
    return zlib.crc32(repr(parts).encode())


def _seed_worker(indices: list[Any], seed: int) -> list[Any]:
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(_mix(seed))
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)
    return indices


class _Indices(list[Any]):
    """A worker unpickles a batch's indices just before it loads them, and that seeds it."""

    seed: int

    def __reduce__(self) -> tuple[Any, ...]:
        return _seed_worker, (list(self), self.seed)


def samplers_of(loader: Any) -> Iterator[Any]:
    """The loader, and the samplers within it."""
    yield loader
    for name in ("batch_sampler", "sampler"):
        if (inner := getattr(loader, name, None)) is not None:
            yield from samplers_of(inner)


def _generators_of(loader: Any) -> list[Any]:
    found = (getattr(part, "generator", None) for part in samplers_of(loader))
    return [generator for generator in found if hasattr(generator, "initial_seed")]


class Seeds:
    """Make it once the script has seeded itself."""

    def __init__(self) -> None:
        numpy, torch = sys.modules.get("numpy"), sys.modules.get("torch")
        self._python = random.getrandbits(32)
        self._numpy = int(numpy.random.randint(2**31)) if numpy else 0
        self._workers = torch.initial_seed() if torch else self._python
        self._first: dict[int, int] = {}  # the script's seed for each of PyTorch's generators
        self._thread = threading.get_ident()
        self.epoch = -1  # of the pass that has begun

    def set(self, *place: Any) -> None:
        if threading.get_ident() != self._thread:
            return  # One that reads ahead must not move the generators under a step.
        random.seed(_mix(self._python, place))
        if numpy := sys.modules.get("numpy"):
            numpy.random.seed(_mix(self._numpy, place))
        if torch := sys.modules.get("torch"):
            # CUDA has none until the script has started it.
            for generator in (torch.default_generator, *torch.cuda.default_generators):
                self._set_generator(generator, place)

    def _set_generator(self, generator: Any, place: Any) -> None:
        first = self._first.setdefault(id(generator), generator.initial_seed())
        generator.manual_seed(_mix(first, place))

    def for_batch(self, indices: list[Any], *place: int, loads_here: bool = True) -> list[Any]:
        """Makes them seed the worker that loads them, and with `loads_here` this process."""
        if loads_here:
            self.set("batch", place, indices[:1])
        seeded = _Indices(indices)
        seeded.seed = _mix(self._workers, place, indices[:1])
        return seeded

    def each(self, source: Iterable[Any]) -> Iterator[Any]:
        """For a source that draws as it goes, so that it gives the same when it is skipped."""
        for count, item in enumerate(source, 1):
            yield item
            self.set("fetch", self.epoch, count)

    def begin_pass(self, loader: Any, epoch: int) -> None:
        """For a loader without a rankfit.Sampler, before iter()."""
        self.epoch = epoch
        self.set("fetch", epoch, 0)
        for generator in _generators_of(loader):
            self._set_generator(generator, epoch)
        data = sys.modules.get("torch.utils.data")
        loader = getattr(loader, "base_dataloader", loader)  # within Accelerate's
        if (
            data
            and isinstance(loader, data.DataLoader)
            and not isinstance(loader.dataset, data.IterableDataset)
            and not hasattr(loader, "load_state_dict")
            and not isinstance(loader.batch_sampler, (_SeededBatches, type(None)))
        ):
            # Persistent workers' iterator would keep the sampler that it was made with.
            vars(loader).update(batch_sampler=_SeededBatches(loader, self))
            loader._iterator = None


class _SeededBatches:
    """Stands in for a loader's batch_sampler."""

    def __init__(self, loader: Any, seeds: Seeds) -> None:
        self.__wrapped__, self._seeds = loader.batch_sampler, seeds
        self._loader = weakref.ref(loader)  # A cycle would keep persistent workers alive.

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "__wrapped__"), name)

    def __len__(self) -> int:
        return len(self.__wrapped__)

    def __iter__(self) -> Iterator[Any]:
        seeds, here = self._seeds, not getattr(self._loader(), "num_workers", 0)
        # A loader with persistent workers has drawn from these only if this is its first pass.
        for generator in (sys.modules["torch"].default_generator, *_generators_of(self)):
            generator.manual_seed(generator.initial_seed())
        for count, batch in enumerate(self.__wrapped__):
            is_plain = type(batch) is list
            yield seeds.for_batch(batch, seeds.epoch, count, loads_here=here) if is_plain else batch
