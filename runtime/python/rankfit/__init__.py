"""Groups, collectives and keyed batch broadcast for data-parallel training, on NCCL or MPI."""

from . import float8 as float8
from ._error import Error
from ._group import Group, Mesh, Stats
from ._library import VERSION
from ._work import Work
from ._world import init

__all__ = ["Error", "Group", "Mesh", "Stats", "Work", "init"]
__version__: str = VERSION

# Tracebacks and pickles should not name the private modules.
for _name in __all__:
    globals()[_name].__module__ = __name__
