"""Marks the waits for other ranks: in torch.distributed's calls, in DDP and in FSDP.

Dynamo knows torch.distributed's functions by their identity, so those stay as they are. The marks
are one level down, in the methods of a process group and of the work that they return. On a GPU
such a method only makes a stream wait, and the timeline shows for how long the training's did.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import time
from types import ModuleType
from typing import Any

from .recording.hooking import Function, spanning
from .recording.recorder import recorder

# Each release of PyTorch has most of these.
_GROUP_METHODS = (
    *("allreduce", "allreduce_coalesced", "reduce", "broadcast", "barrier", "monitored_barrier"),
    *("allgather", "allgather_coalesced", "_allgather_base", "allgather_into_tensor_coalesced"),
    *("all_gather_single", "all_gather_single_coalesced", "gather", "scatter"),
    *("reduce_scatter", "_reduce_scatter_base", "reduce_scatter_tensor_coalesced"),
    *("reduce_scatter_single", "reduce_scatter_single_coalesced"),
    *("alltoall", "alltoall_base", "all_to_all_single"),
    *("send", "recv", "recv_anysource", "_end_coalescing"),
)
# Other parts of torch.distributed wait for streams that only copy, as DDP does for its inputs.
_FSDP = ("torch.distributed.fsdp.", "torch.distributed._composable.fsdp.")
_MOST_MILLISECONDS_FOR_GLOO = 1000


def as_collective(function: Function) -> Function:
    return spanning(function, recorder.begin_collective, recorder.end_collective)


class _MarkedMethod:
    """Marks a method of a C++ class, but not for its subclasses in Python.

    pybind11 would take it for their override of the method, and call it without end.
    """

    def __init__(self, kind: type, name: str) -> None:
        self._kind, self._plain = kind, vars(kind)[name]
        self._marked = as_collective(getattr(kind, name))

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        method = self._marked if type(instance) is self._kind else self._plain
        return method.__get__(instance, owner)


def _mark_methods(kind: type, *names: str) -> None:
    for name in names:
        if name in vars(kind):
            setattr(kind, name, _MarkedMethod(kind, name))


def _mark_first_rebuild(reducers: Any) -> None:
    """DDP asks before every forward pass, but only rebuilds its buckets once."""
    plain, marked = vars(reducers)["_rebuild_buckets"], as_collective(reducers._rebuild_buckets)

    def _rebuild_buckets(self: Any) -> Any:
        if has_rebuilt := marked(self):
            reducers._rebuild_buckets = plain
        return has_rebuilt

    reducers._rebuild_buckets = _rebuild_buckets


def _marking_stream_waits(wait_event: Function, torch: ModuleType) -> Function:
    """FSDP communicates on streams of its own, and then makes the training's wait for those."""
    is_compiling, marked = torch.compiler.is_compiling, as_collective(wait_event)

    @functools.wraps(wait_event)
    def wait(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not is_compiling() and (timeline := recorder.timeline) and self == timeline.stream:
            caller = sys._getframe(1)
            if caller.f_code.co_name == "wait_stream" and caller.f_back:
                caller = caller.f_back
            if caller.f_globals.get("__name__", "").startswith(_FSDP):
                return marked(self, *args, **kwargs)
        return wait_event(self, *args, **kwargs)

    return wait


def _hook_waits(torch: ModuleType) -> None:
    distributed = torch.distributed
    _mark_methods(distributed.ProcessGroup, *_GROUP_METHODS)
    _mark_methods(distributed.Work, "wait")
    _mark_methods(torch._C.Future, "wait")
    # DDP also waits before a forward pass: once for its buckets, and each time for its buffers.
    _mark_first_rebuild(distributed.Reducer)
    distributed._broadcast_coalesced = as_collective(distributed._broadcast_coalesced)
    torch.cuda.Stream.wait_event = _marking_stream_waits(torch.cuda.Stream.wait_event, torch)
    recorder.times_backward = True


def _hook_rendezvous(module: Any) -> None:
    """init_process_group() checks its timeout just before it waits for the other ranks. A hook
    there is in none of the tracebacks and warnings of that wait."""
    check = module._check_valid_timeout

    @functools.wraps(check)
    def check_timeout(timeout: Any) -> None:
        check(timeout)
        if (caller := sys._getframe(1)).f_code.co_name == "init_process_group":
            rank, size = (caller.f_locals.get(name, -1) for name in ("rank", "world_size"))
            is_given = type(rank) is int and type(size) is int and 0 <= rank < size and size > 1
            recorder.expect_training((rank, size) if is_given else None)

    module._check_valid_timeout = check_timeout


def _hook_store(stores: Any) -> None:
    """A program may make the store itself. Launchers do so too, and are no ranks."""
    plain = vars(stores)["__init__"]
    marked = spanning(stores.__init__, recorder.begin_rendezvous, recorder.end_rendezvous)

    class Constructor:
        def __get__(self, instance: Any, owner: Any = None) -> Any:
            caller = str(sys._getframe(1).f_globals.get("__name__"))
            is_programs = instance is not None and not caller.startswith("torch.")
            return (marked if is_programs else plain).__get__(instance, owner)

    stores.__init__ = Constructor()


def _gloo_is_at_work() -> bool:
    for thread in os.listdir("/proc/self/task"):
        with contextlib.suppress(OSError), open(f"/proc/self/task/{thread}/stat", "rb") as stat:
            if b"(pt_gloo_runloop) R" in stat.read():
                return True
    return False


def _let_gloo_finish() -> None:
    """A thread of Gloo's may need the GIL to free its last work, and PyTorch holds the GIL while it
    joins that thread. How often this hangs depends on timing, which the probe must not worsen."""
    for _ in range(_MOST_MILLISECONDS_FOR_GLOO):
        time.sleep(0.001)
        if not _gloo_is_at_work():
            return


def hook_distributed(torch: ModuleType) -> None:
    """The marks of waits are put in place when the process joins its first group."""
    if not torch.distributed.is_available():
        return
    module = torch.distributed.distributed_c10d
    if hasattr(module, "_check_valid_timeout"):
        _hook_rendezvous(module)
    _hook_store(torch.distributed.TCPStore)
    set_default_group = module._update_default_pg
    hook_once = functools.cache(_hook_waits)

    @functools.wraps(set_default_group)
    def join(group: Any) -> None:
        set_default_group(group)
        try:
            if group is None:
                _let_gloo_finish()
            elif recorder.is_probed:
                hook_once(torch)
                # The ranks that a program spawns itself have no variables that say so.
                recorder.expect_training((group.rank(), group.size()) if group.size() > 1 else None)
        except Exception as error:
            recorder.fail(error)

    module._update_default_pg = join
