"""Looks into a loader: what its sampler shows of its order, and the generators it may draw from."""

from __future__ import annotations

import contextlib
import pickle
import random
import sys
from collections.abc import Iterator
from typing import Any

torch: Any = sys.modules["torch"]
PREFETCH_FACTOR = 2  # PyTorch's default, which a loader without workers lacks
_DEEPEST_WRAPPING = 8
_USUAL_MODULES = ("torch.", "accelerate.", "lightning.", "pytorch_lightning.", "rankfit")


@contextlib.contextmanager
def changed(loader: Any, workers: int, initialise: Any) -> Iterator[None]:
    """Only while its iterator is made, as a script may build other loaders from this one."""
    names = "num_workers", "worker_init_fn", "prefetch_factor", "multiprocessing_context"
    own = {name: getattr(loader, name) for name in names}
    try:
        loader.num_workers, loader.worker_init_fn = workers, initialise
        if not own["num_workers"]:
            # `force` vouches for a fork. Spawning would pickle the data and import PyTorch anew.
            loader.prefetch_factor, loader.multiprocessing_context = PREFETCH_FACTOR, "fork"
        yield
    finally:
        for name in reversed(names):
            setattr(loader, name, own[name])


def samplers_of(loader: Any) -> list[Any]:
    """The one that the loader iterates, and those that it wraps in turn."""
    chain = [loader.sampler if loader.batch_sampler is None else loader.batch_sampler]
    while len(chain) < _DEEPEST_WRAPPING:
        chain[-1] = getattr(chain[-1], "__wrapped__", chain[-1])  # by a search's helper
        inner = [getattr(chain[-1], name, None) for name in ("batch_sampler", "sampler")]
        if all(each is None for each in inner):
            break
        chain.append(inner[0] if inner[0] is not None else inner[1])
    return chain


def has_usual_samplers(loader: Any) -> bool:
    """Those end, and can be asked twice. The script's own may repeat, or count its passes."""
    return all(type(each).__module__.startswith(_USUAL_MODULES) for each in samplers_of(loader))


def rankfits_sampler(loader: Any) -> Any:
    for sampler in samplers_of(loader):
        if any(kind.__module__ == "rankfit" for kind in type(sampler).__mro__):
            return sampler
    return None


def may_shuffle(loader: Any) -> bool:
    """A sampler of the script's own is taken to, as validation seldom needs one."""
    for sampler in samplers_of(loader):
        if isinstance(shuffle := getattr(sampler, "shuffle", None), bool):
            return shuffle
        if isinstance(sampler, range) or "Sequential" in type(sampler).__name__:
            return False
    return True


class GeneratorStates:
    """The present states of the process's global generators, and of these of PyTorch's."""

    def __init__(self, *generators: Any) -> None:
        numpy = sys.modules.get("numpy.random")
        self._python = random.getstate()
        self._numpy = numpy and numpy.get_state()
        self._torch = [(each, each.get_state()) for each in (torch.default_generator, *generators)]

    def restore(self) -> None:
        random.setstate(self._python)
        if self._numpy:
            sys.modules["numpy.random"].set_state(self._numpy)
        for generator, state in self._torch:
            generator.set_state(state)

    def __bytes__(self) -> bytes:
        return pickle.dumps((self._python, self._numpy, [each.tolist() for _, each in self._torch]))


def states_for(loader: Any) -> GeneratorStates:
    """All that the start of a pass draws from, if its samplers are of the usual kinds."""
    found = (getattr(each, "generator", None) for each in (loader, *samplers_of(loader)))
    return GeneratorStates(*(each for each in found if isinstance(each, torch.Generator)))
