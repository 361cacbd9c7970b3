"""What a loader's sampler shows of its order, and the random generators that it may draw from."""

from __future__ import annotations

import pickle
import random
import sys
from typing import Any

torch: Any = sys.modules["torch"]
_DEEPEST_WRAPPING = 8


def samplers_of(loader: Any) -> list[Any]:
    """The one that the loader iterates, and those that it wraps in turn."""
    chain = [loader.sampler if loader.batch_sampler is None else loader.batch_sampler]
    while len(chain) < _DEEPEST_WRAPPING:
        inner = [getattr(chain[-1], name, None) for name in ("batch_sampler", "sampler")]
        if all(each is None for each in inner):
            break
        chain.append(inner[0] if inner[0] is not None else inner[1])
    return chain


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


def batches_in_pass(sampler: Any) -> int | None:
    """The len() of the script's own sampler may draw random numbers, or fail."""
    inner = getattr(sampler, "sampler", sampler)
    is_known = all(
        type(each).__module__.startswith(("torch.", "rankfit")) for each in (sampler, inner)
    )
    return len(sampler) if is_known else None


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
