"""Imports a script's first libraries, and keeps a fork of that state equal to a new process.

A fork gets new entropy in each generator that a new process would have seeded from the system.
There is none if the imports have left anything that forks would share, if they have read a
variable that differs for the next try, or if one of their files has changed since.
"""

from __future__ import annotations

import contextlib
import gc
import os
import random
import re
import sys
import threading
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, NoReturn

from ..imports import after_import
from .leading import Program

# The first optimizer imports PyTorch's compiler, which takes half as long again as PyTorch.
_COMPILER = "torch._dynamo"
_COMPILERS_VARIABLES = re.compile(rb"TORCH(DYNAMO|INDUCTOR|_COMPILE)_|TRITON_|TMPDIR")
_ENVIRONS_MODULES = ("os", "collections.abc", "_collections_abc")
_STATES: dict[str, Callable[[Any], object]] = {
    "random": lambda module: module.getstate(),
    "numpy.random": lambda module: (module.get_state()[1].tolist(), module.get_state()[2:]),
    "torch": lambda module: module.get_rng_state().tolist(),
}


@contextlib.contextmanager
def _noting_reads(names: set[bytes]) -> Iterator[None]:
    """A name that comes from a loop over all variables, as for a child's copy, does not count."""
    environ, listed = os.environ, {}
    encode, decode = environ.encodekey, environ.decodekey

    def decode_key(key: Any) -> str:
        name = decode(key)
        listed[id(name)] = name
        return name

    def encode_key(name: str) -> Any:
        key: Any = encode(name)
        if id(name) not in listed:
            names.add(key)
        return key

    environ.encodekey, environ.decodekey = encode_key, decode_key
    try:
        yield
    finally:
        environ.encodekey, environ.decodekey = encode, decode


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_ino


def _has_made_optimizer() -> bool:
    method = sys.modules["torch"].optim.Optimizer.add_param_group
    return hasattr(getattr(method, "__wrapped__", None), "__dynamo_disable")


class Libraries:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._descriptors = set(os.listdir("/proc/self/fd"))
        self._states = {"random": _STATES["random"](random)}
        self._unseeded: dict[int, random.Random] = {}
        self._stamps: dict[str, tuple[int, int] | None] = {}
        self.read: set[bytes] = set()
        self.read_early: set[bytes] = set()  # by imports that the script would have made later

    def load(self) -> bool:
        """Returns whether the process can be forked."""
        seed, names = random.Random.seed, {"os": os}

        def note_seed(generator: Any, a: Any = None, *args: Any, **kwargs: Any) -> None:
            self._unseeded.pop(id(generator), None)
            if a is None:
                self._unseeded[id(generator)] = generator
            seed(generator, a, *args, **kwargs)

        def note_state(module: ModuleType) -> None:
            self._states[module.__name__] = _STATES[module.__name__](module)

        after_import(_STATES, note_state)
        sys.path.insert(0, self._program.folder)
        random.Random.seed = note_seed  # type: ignore[method-assign,assignment]
        gc.disable()
        try:
            with _noting_reads(self.read):
                for step in self._program.steps:
                    exec(step, names)
            if (
                "torch" in sys.modules
                and _COMPILER not in sys.modules
                and not _COMPILERS_VARIABLES.search(self._program.later_code)
                and self._can_fork()
            ):
                with _noting_reads(self.read_early):
                    __import__(_COMPILER)
            return self._can_fork()
        finally:
            gc.enable()
            random.Random.seed = seed  # type: ignore[method-assign]
            sys.path.remove(self._program.folder)

    def _can_fork(self) -> bool:
        """CUDA cannot be used after a fork once it has begun, and it begins by opening devices."""
        return (
            threading.active_count() == 1
            and set(os.listdir("/proc/self/fd")) <= self._descriptors
            and all(
                state(sys.modules[name]) == self._states.get(name)
                for name, state in _STATES.items()
                if name in sys.modules
            )
            and not self._has_own_generator()
        )

    def _has_own_generator(self) -> bool:
        numpy = sys.modules.get("numpy.random")
        kinds = set(numpy.BitGenerator.__subclasses__()) if numpy else set()
        return sum(type(each) in kinds for each in gc.get_objects()) > 1

    def settle(self) -> None:
        """Notes the files. Walking the libraries' objects would copy their pages in every fork."""
        modules = (each for each in sys.modules.values() if issubclass(type(each), ModuleType))
        files = (ModuleType.__getattribute__(each, "__dict__").get("__file__") for each in modules)
        self._stamps = {path: _stamp(path) for path in files if isinstance(path, str)}
        gc.freeze()

    def are_unchanged(self) -> bool:
        return all(_stamp(path) == stamp for path, stamp in self._stamps.items())

    def reseed(self) -> None:
        """Python does so itself for the module `random`, and CUDA's generators do not exist yet."""
        for generator in self._unseeded.values():
            generator.seed()
        if numpy := sys.modules.get("numpy.random"):
            numpy.seed()
        if torch := sys.modules.get("torch"):
            torch.default_generator.seed()

    def guard_early_reads(self, start_again: Callable[[], NoReturn]) -> None:
        """The script may yet change a variable that the compiler has read too early."""
        pid, values = os.getpid(), {name: os.environb.get(name) for name in self.read_early}

        def guarded(change: Callable[..., None]) -> Callable[..., None]:
            def check(name: Any, *value: Any) -> None:
                new = os.fsencode(value[0]) if value else None
                if values.get(os.fsencode(name), new) != new and os.getpid() == pid:
                    frame = sys._getframe(1)
                    while frame.f_back and frame.f_globals.get("__name__") in _ENVIRONS_MODULES:
                        frame = frame.f_back
                    is_torchs = frame.f_globals.get("__name__", "").startswith("torch.")
                    if not is_torchs and not _has_made_optimizer():
                        start_again()
                change(name, *value)

            return check

        if values:
            os.putenv, os.unsetenv = guarded(os.putenv), guarded(os.unsetenv)
