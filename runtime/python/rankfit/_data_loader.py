"""This module keeps a wrapped DataLoader a DataLoader.

Accelerate and Lightning share out the data only of a real DataLoader, and do so by building a new
one from its parts. So the wrapper's class derives from the loader's, and the two have one set of
attributes. What the frameworks build from it is wrapped again.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any


def is_data_loader(loader: object) -> bool:
    data = sys.modules.get("torch.utils.data")
    return data is not None and isinstance(loader, data.DataLoader)


def _keeping_the_wrapper(rebuild: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(rebuild)
    def rebuild_and_wrap(dataloader: Any, *args: Any, **kwargs: Any) -> Any:
        rebuilt = rebuild(dataloader, *args, **kwargs)
        wrap = getattr(type(dataloader), "_rankfit_wrap", None)
        return wrap(rebuilt) if wrap else rebuilt

    return rebuild_and_wrap


@functools.cache
def _follow_accelerate(module: Any) -> None:
    """Accelerate builds a class of its own, so nothing of the wrapper's would survive."""
    for name in ("prepare_data_loader", "skip_first_batches"):
        if hasattr(module, name):
            setattr(module, name, _keeping_the_wrapper(getattr(module, name)))


class _AsDataLoader:
    __slots__ = ()
    _rankfit_wrap: Callable[[Any], Any]
    _rankfit_wrapper: Iterable[Any]

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        """Lightning rebuilds a loader by calling its class."""
        return cls._rankfit_wrap(cls.__bases__[1](*args, **kwargs))

    def __getattr__(self, name: str) -> Any:
        # Accelerate asks this of each loader that it prepares, whenever it was imported.
        if name == "_is_accelerate_prepared":
            _follow_accelerate(sys.modules.get("accelerate.accelerator"))
        return getattr(self._rankfit_wrapper, name)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._rankfit_wrapper)

    def __reduce_ex__(self, _: Any) -> Any:
        return self._rankfit_wrapper.__reduce__()

    def __del__(self) -> None:
        """The loader's own __del__ would clean up what the loader still uses."""


def as_data_loader(loader: Any, wrapper: Any, wrap: Callable[[Any], Any]) -> Any:
    """Gives `wrapper` the class of `loader`. `wrap` wraps another loader in the same way."""
    members = {"__slots__": ("_rankfit_wrapper",), "_rankfit_wrap": staticmethod(wrap)}
    if isinstance(wrapper, Iterator):
        members["__next__"] = lambda self: next(self._rankfit_wrapper)
    kind = type(loader)
    if issubclass(kind, _AsDataLoader):
        kind = kind.__bases__[1]
    result: Any = object.__new__(type(kind.__name__, (_AsDataLoader, kind), members))
    object.__setattr__(result, "_rankfit_wrapper", wrapper)
    object.__setattr__(result, "__dict__", vars(loader))
    return result
