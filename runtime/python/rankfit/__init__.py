"""rankfit gives data-parallel training its groups, collectives and keyed batch broadcast.

init() joins the ranks on NCCL or MPI and returns a Group. Sampler, loss_weights() and progress()
need no such group. All of it is a thin layer over librankfit, and imports no framework by itself
until a call needs one.
"""

from . import float8 as float8
from ._domino import domino_forward
from ._error import Error
from ._geometry import BatchGeometry, batch_geometry
from ._group import Group, Mesh, Stats
from ._library import VERSION
from ._loss_weights import loss_weights
from ._marks import time_ddp, timed_collective
from ._packing import join_packs
from ._progress import progress
from ._sampler import Sampler
from ._stop import request_stop, should_stop, stop_on_signal
from ._work import Work
from ._world import init

__all__ = [
    "BatchGeometry",
    "Error",
    "Group",
    "Mesh",
    "Sampler",
    "Stats",
    "Work",
    "batch_geometry",
    "domino_forward",
    "init",
    "join_packs",
    "loss_weights",
    "progress",
    "request_stop",
    "should_stop",
    "stop_on_signal",
    "time_ddp",
    "timed_collective",
]
__version__: str = VERSION

# Tracebacks and pickles should not name the private modules.
for _name in __all__:
    globals()[_name].__module__ = __name__
