"""Finds the state that a data set's code can reach when it makes a batch.

State that lives on from one batch to the next makes the samples depend on which worker gets which
batch. The search begins at the methods that a loader calls, and follows the attributes and globals
that the script's code names. So a generator that only `__init__` uses does not count. An installed
library's code would lead to all of that library, so its objects count whole, and its code not at
all. The search runs none of the program's code, and ends after a fixed number of objects.
"""

from __future__ import annotations

import dis
import functools
import gc
import itertools
import os
import random
import sys
import types
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

torch: Any = sys.modules["torch"]
_MOST_OBJECTS = 3000
_MOST_ITEMS = 64  # A longer container holds data, and its first items stand for the rest.
_ENTRIES = ("__getitem__", "__getitems__", "__call__", "__getattr__")
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + "/", "<frozen"
_WRAPPED: dict[type, tuple[str, ...]] = {
    types.MethodType: ("__func__", "__self__"),
    types.BuiltinMethodType: ("__self__",),
    functools.partial: ("func", "args", "keywords"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget",),
}
_VALUES = (bool, int, float, str, bytes, type(None))


@functools.lru_cache(maxsize=_MOST_OBJECTS)
def _names_in(code: types.CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The attributes and the globals that it reads, with those of its inner functions."""
    steps = list(dis.get_instructions(code))
    inner = [_names_in(each) for each in code.co_consts if isinstance(each, types.CodeType)]
    attributes = {step.argval for step in steps if step.opname in ("LOAD_ATTR", "LOAD_METHOD")}
    names = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
    return (
        frozenset(attributes.union(*(each[0] for each in inner))),
        frozenset(names.union(*(each[1] for each in inner))),
    )


def _is_installed(path: str) -> bool:
    return "-packages/" in path


def _is_the_scripts(path: str) -> bool:
    return bool(path) and not _is_installed(path) and not path.startswith(_STANDARD_LIBRARY)


def _path_of(kind: type) -> str:
    """A notebook's classes have no file, and nor have those that are built into Python."""
    path = getattr(sys.modules.get(kind.__module__), "__dict__", {}).get("__file__")
    return str(path or ("" if kind.__module__ in sys.builtin_module_names else kind.__module__))


def _is_run_by_library(kind: type) -> bool:
    """PyTorch's Dataset has no state, and calls nothing."""
    stateful = (base for base in kind.__mro__ if base is kind or "__init__" in vars(base))
    return any(_is_installed(_path_of(base)) for base in stateful)


def _is_generator(thing: Any) -> bool:
    kind, numpy = type(thing), sys.modules.get("numpy.random")
    kinds = [random.Random, torch.Generator, types.GeneratorType, itertools.count, itertools.cycle]
    seeded = [random.random.__self__, torch.default_generator]  # type: ignore[attr-defined]
    if numpy:
        kinds += [numpy.Generator, numpy.RandomState]
        seeded.append(numpy.mtrand._rand)
    return issubclass(kind, tuple(kinds)) and not any(thing is each for each in seeded)


def _mark_of(thing: Any) -> Any:
    """What differs once the program has replaced it, or shuffled it in place."""
    kind, numpy = type(thing), sys.modules.get("numpy")
    if kind in _VALUES:
        return thing if thing == thing else "NaN"
    if numpy and issubclass(kind, numpy.ndarray):
        return id(thing), thing.flat[:_MOST_ITEMS].tobytes()
    if issubclass(kind, torch.Tensor) and not thing.is_inference():
        return id(thing), thing._version
    return id(thing), len(thing) if kind in (list, dict, set) else None


class Reach:
    """`marks` has a value for each place, which is a namespace's id and a name in it."""

    def __init__(self, dataset: Any, collate: Any) -> None:
        self.dependence: str | None = None  # why the samples would depend on the count
        self.marks: dict[tuple[int, Any], Any] = {}
        self._attributes = set(_ENTRIES)
        self._namespaces: dict[int, Mapping[str, Any]] = {}
        self._holders: set[int] = set()  # the ids of the script's own namespaces
        self._seen: dict[int, Any] = {}  # It holds them, so that no id is used twice.
        self._pending = deque([("dataset", dataset), ("collate_fn", collate)])
        while self._pending and len(self._seen) < _MOST_OBJECTS:
            name, thing = self._pending.popleft()
            if type(thing) not in _VALUES and id(thing) not in self._seen:
                self._seen[id(thing)] = thing
                self._visit(name, thing)
        self._seen.clear()
        self._pending.clear()
        self._namespaces.clear()

    def number_changed_since(self, before: Reach) -> str | None:
        """The name of a counter, or the like. A process's id only tells when to reopen a file."""
        for place, mark in self.marks.items():
            is_number = type(mark) in (int, float) and mark != os.getpid()
            if is_number and place[0] in before._holders and before.marks.get(place) != mark:
                return str(place[1])
        return None

    def _follow(self, holder: object, key: Any, thing: Any, name: str) -> None:
        self.marks[id(holder), key] = _mark_of(thing)
        self._pending.append((name, thing))

    def _look_in(self, namespace: Mapping[str, Any], names: Iterable[str]) -> None:
        for name in sorted(name for name in names if name in namespace):
            self._follow(namespace, name, namespace[name], name)

    def _add_namespace(self, namespace: Mapping[str, Any], is_whole: bool = False) -> None:
        if is_whole:
            names = itertools.islice(namespace, _MOST_OBJECTS)
            self._look_in(namespace, (n for n in names if type(n) is str and n != "__init__"))
        elif id(namespace) not in self._namespaces:
            self._namespaces[id(namespace)] = namespace
            self._look_in(namespace, self._attributes)

    def _visit(self, name: str, thing: Any) -> None:
        kind = type(thing)
        if _is_generator(thing):
            self.dependence = (
                self.dependence or f"its data set has a generator of its own (`{name}`)"
            )
        elif kind is types.FunctionType:
            self._visit_function(thing)
        elif issubclass(kind, types.ModuleType):
            if _is_the_scripts(vars(thing).get("__file__") or ""):
                self._add_namespace(vars(thing))
        elif issubclass(kind, type):
            for base in thing.__mro__:
                (members,) = gc.get_referents(vars(base))  # The view's own id would not last.
                if _is_the_scripts(_path_of(base)):
                    self._add_namespace(members, _is_run_by_library(thing))
                    self._holders.add(id(members))
                else:
                    self._look_in(members, (n for n in members if _is_generator(members[n])))
        else:
            for key, part in _parts_of(thing):
                self._follow(thing, key, part, name)
            if kind.__dictoffset__ and not issubclass(kind, torch.Tensor):
                members = object.__getattribute__(thing, "__dict__")
                self._add_namespace(members, _is_run_by_library(kind))
                self._pending.append((name, kind))
                if _is_the_scripts(_path_of(kind)):
                    self._holders.add(id(members))

    def _visit_function(self, function: types.FunctionType) -> None:
        if _is_the_scripts(function.__code__.co_filename):
            attributes, names = _names_in(function.__code__)
            new, self._attributes = attributes - self._attributes, self._attributes | attributes
            for namespace in list(self._namespaces.values()) if new else ():
                self._look_in(namespace, new)
            self._holders.add(id(function.__globals__))
            self._look_in(function.__globals__, names)
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
            if cell != types.CellType():  # which is empty
                self._follow(function, name, cell.cell_contents, name)
        arguments = function.__code__.co_varnames[: function.__code__.co_argcount]
        self._pending.extend(zip(reversed(arguments), reversed(function.__defaults__ or ())))
        self._pending.extend((function.__kwdefaults__ or {}).items())


def _parts_of(thing: Any) -> Iterator[tuple[Any, Any]]:
    """What it holds outside its __dict__."""
    kind = type(thing)
    for base, items in ((list, list.__iter__), (tuple, tuple.__iter__), (dict, dict.values)):
        if issubclass(kind, base):
            count = _MOST_ITEMS if base.__len__(thing) <= _MOST_ITEMS else 4
            yield from enumerate(itertools.islice(items(thing), count))
    if not kind.__dictoffset__ and _is_the_scripts(_path_of(kind)):  # It has __slots__.
        yield from enumerate(gc.get_referents(thing)[:_MOST_ITEMS], _MOST_ITEMS)
    for wrapper, names in _WRAPPED.items():
        if issubclass(kind, wrapper):
            yield from ((name, getattr(thing, name)) for name in names)
