"""Calls a function when the program has imported a module, and imports nothing itself.

Importing PyTorch takes seconds, and most Python processes of a job never need it. So a finder at
the front of sys.meta_path waits for the named modules, and calls back once each has been executed.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False  # typing takes longer to import than all of this
if TYPE_CHECKING:
    from collections.abc import Callable, Container
    from types import ModuleType
    from typing import Any


class _Finder:
    """A finder that lets the others find the module, and follows its loader's work."""

    def __init__(self, names: Container[str], callback: Callable[[ModuleType], None]) -> None:
        self._names, self._callback = names, callback
        self._searching: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        # Another finder of this kind asks all the others too, and so this one again.
        if name not in self._names or name in self._searching:
            return None
        self._searching.add(name)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(
                filter(None, (each.find_spec(name, path, target) for each in finders)), None
            )
        finally:
            self._searching.discard(name)
        # Other loaders, such as a zip file's, serve many modules and must not be changed.
        if spec and type(spec.loader).__name__ in ("SourceFileLoader", "SourcelessFileLoader"):
            self._follow(spec.loader)
        return spec

    def _follow(self, loader: Any) -> None:
        execute = loader.exec_module

        def exec_module(module: ModuleType) -> None:
            vars(loader).pop("exec_module", None)
            execute(module)
            try:
                self._callback(module)
            except Exception:
                return  # This release of the module is unknown, and is left as it is.

        loader.exec_module = exec_module


def after_import(names: Container[str], callback: Callable[[ModuleType], None]) -> None:
    """The callback gets each of the modules before whoever imports it does."""
    sys.meta_path.insert(0, _Finder(names, callback))
