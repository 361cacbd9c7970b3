"""Ends a fork without taking its libraries apart, which costs more than a short training.

The script's exit handlers and objects end as in any Python, so the files that it has left open are
written out. So does whatever it loads after the snapshot.
"""

from __future__ import annotations

import atexit
import ctypes
import sys
import weakref
from types import ModuleType


class Teardown:
    def __init__(self) -> None:
        """Make it before the libraries load, so that its handler runs after theirs."""
        self._own = set(sys.modules)
        self._libraries: set[str] = set()
        atexit.register(self._leave_libraries)

    def shorten(self) -> None:
        """C's exit handlers run from the last to the first, so only the libraries' are left out."""
        self._libraries = set(sys.modules) - self._own - {"__mp_main__"}
        for finalizer, info in weakref.finalize._registry.items():  # type: ignore[attr-defined]
            if getattr(info.func, "__module__", None) == "torch.library":
                finalizer.atexit = False
        libc = ctypes.CDLL(None)
        if hasattr(libc, "on_exit"):
            libc.on_exit(libc._exit, None)
            libc["__cxa_atexit"](libc.fflush, None, None)

    def _leave_libraries(self) -> None:
        if not self._libraries:
            return
        # The collector must see the script's globals, which were frozen with the libraries.
        main = sys.modules["__main__"]
        for each in main, vars(main):
            ctypes.pythonapi.PyObject_GC_UnTrack(ctypes.py_object(each))
            ctypes.pythonapi.PyObject_GC_Track(ctypes.py_object(each))
        sys.modules["__main__"] = sys.modules.pop("__main__")  # The last module is cleared first.
        modules = sys.modules.copy()
        libraries = [sys.modules.pop(name, None) for name in self._libraries]
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(libraries))
        # A library may hold one of the script's functions, and with it their globals. Python then
        # clears those only if their module is still alive, which a reference to itself ensures.
        for name in {"__main__", *modules.keys() - self._libraries - self._own}:
            if type(modules[name]) is ModuleType:
                vars(modules[name])["_rankfit_module"] = modules[name]
