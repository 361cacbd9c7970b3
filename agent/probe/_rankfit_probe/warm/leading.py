"""Finds what a script does before any code of its own, which is the same for every candidate.

That is its first imports, and variables that it sets to fixed texts between them. They can run
ahead of the script without changing the order of anything. An import of another module than a known
library ends the list, after the imports with which that module begins in turn.
"""

from __future__ import annotations

import ast
import os
import sys
from importlib.machinery import BuiltinImporter, ModuleSpec, PathFinder

# Any other package might read a candidate's arguments, the time or a file while it is imported.
_LARGE = {"numpy", "torch", "torchvision", "lightning", "pytorch_lightning", "transformers"}
_LIBRARIES = _LARGE | {
    *("accelerate", "datasets", "einops", "h5py", "hydra", "matplotlib", "omegaconf", "pandas"),
    *("PIL", "rankfit", "safetensors", "scipy", "sklearn", "torchmetrics", "tqdm", "yaml"),
}
_STANDARD = os.path.dirname(os.__file__)
_DEEPEST = 8


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _sets_variable(node: ast.stmt) -> bool:
    if isinstance(node, ast.Assign) and isinstance(target := node.targets[-1], ast.Subscript):
        is_it = len(node.targets) == 1 and ast.unparse(target.value) == "os.environ"
        return is_it and _is_text(target.slice) and _is_text(node.value)
    if isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
        is_it = ast.unparse(call.func) == "os.environ.setdefault" and not call.keywords
        return is_it and all(map(_is_text, call.args))
    return False


class Program:
    """The script or module that this Python is about to run."""

    def __init__(self, known_modules: set[str]) -> None:
        with open("/proc/self/cmdline", "rb") as file:
            self.words = file.read().split(b"\0")[:-1]
        self.head = self.words[: len(self.words) - len(sys.argv) + 1]  # all but its arguments
        self.is_module = sys.argv[0] == "-m"
        script = os.path.realpath(sys.argv[0])
        self.folder = os.getcwd() if self.is_module else os.path.dirname(script)
        self.steps: list[str] = []
        self.later_code = b""  # of the files that were looked at
        self._known_modules = known_modules
        self._is_worth_it = False

    def find_steps(self) -> list[str]:
        """Gives them as statements, or none if they import nothing large."""
        self.steps, self.later_code, self._is_worth_it = [], b"", False
        try:
            if self.is_module:
                self._follow(os.fsdecode(self.head[-1]), 0)
            elif os.path.isfile(sys.argv[0]):
                self._read(sys.argv[0], 0)
        except (OSError, SyntaxError, ValueError, RecursionError):
            return []  # Python will tell of it.
        return self.steps if self._is_worth_it and not getattr(sys.flags, "safe_path", 0) else []

    def is_shadowing(self) -> bool:
        """Whether the script's folder has a module with the name of one that was imported early."""
        names = {name.partition(".")[0] for name in sys.modules} - self._known_modules
        specs = (PathFinder.find_spec(name, [self.folder]) for name in names)
        return any(spec and spec.origin for spec in specs)

    def _find(self, name: str) -> ModuleSpec | None:
        return BuiltinImporter.find_spec(name) or PathFinder.find_spec(
            name, [self.folder, *sys.path]
        )

    def _is_library(self, module: str) -> bool:
        name = module.partition(".")[0]
        spec = self._find(name)
        origin = spec.origin or "" if spec else ""
        if "-packages/" in origin:  # A project's own `datasets` lies elsewhere.
            self._is_worth_it |= name in _LARGE
            return name in _LIBRARIES
        return name == "rankfit" or origin == "built-in" or origin.startswith(_STANDARD + "/")

    def _follow(self, module: str, depth: int) -> None:
        """A package comes before its modules, and may have nothing but imports."""
        first, *rest = module.split(".")
        spec = self._find(first) if depth < _DEEPEST else None
        while spec and (not spec.origin or self._read(spec.origin, depth + 1)) and rest:
            spec = PathFinder.find_spec(rest.pop(0), list(spec.submodule_search_locations or ()))

    def _take(self, module: str, statement: str, depth: int) -> bool:
        if not self._is_library(module):
            self._follow(module, depth)
            return False
        self.steps.append(statement)
        return True

    def _read(self, path: str, depth: int) -> bool:
        """Returns whether the file has nothing but steps."""
        if depth and not path.endswith(".py"):
            return False
        with open(path, "rb") as file:
            source = file.read()
        for node in ast.parse(source).body:
            if isinstance(node, ast.Import):
                goes_on = all(self._take(n.name, f"import {n.name}", depth) for n in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                goes_on = self._take(node.module, ast.unparse(node), depth)
            elif goes_on := _sets_variable(node):
                self.steps.append(ast.unparse(node))
            else:
                goes_on = isinstance(node, ast.Expr) and _is_text(node.value)
            if not goes_on:
                self.later_code += b"\n".join(source.splitlines()[node.lineno - 1 :])
                return False
        return True
