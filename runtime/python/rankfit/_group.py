"""A Group wraps one group of the library, and has its collectives as methods.

Beyond the C calls, it keeps tensors alive while an operation may still write to them, and keeps one
thread from freeing a group that another is using.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import threading
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import TracebackType
from typing import Any, Callable, Literal

from ._batch_in import Pool
from ._batch_out import Outgoing, narrowing_code
from ._error import Error
from ._library import (
    END_OF_DATA,
    MeshSizes,
    Totals,
    c_number,
    c_text,
    check,
    free,
    kept_alive,
    lib,
)
from ._marks import as_collective
from ._signals import after_wait, before_wait, inside_a_wait
from ._tensors import DTYPE_NAMES, FLOAT32, Memory, memory_of, stream_handle
from ._work import ENDED, Work

Op = Literal["sum", "average", "min", "max"]
_OPS = {"sum": 0, "average": 1, "min": 2, "max": 3}
# Keeps the calls that must not wait for a group's lock from meeting a group that is being freed.
_closing = threading.RLock()


@dataclass(frozen=True)
class Stats:
    """Totals since the group was made, and the scratch memory that it holds now."""

    transfers: int
    bytes: int
    scratch_bytes: int
    wait_seconds: float


@dataclass(frozen=True)
class Mesh:
    """This rank's group along each axis."""

    tensor: Group
    data: Group
    pipeline: Group

    @property
    def loads(self) -> bool:
        """Whether this rank reads data: it is first in its tensor group, at either end stage."""
        return self.tensor.rank == 0 and self.pipeline.rank in (0, self.pipeline.size - 1)


def _op_code(op: str) -> int:
    try:
        return _OPS[op]
    except (KeyError, TypeError):
        raise Error(f"op is {op!r}; give 'sum', 'average', 'min' or 'max'") from None


def _check_same_type(first: Memory, second: Memory) -> None:
    if first[2] != second[2]:
        names = f"{DTYPE_NAMES[first[2]]} and {DTYPE_NAMES[second[2]]}"
        raise Error(f"the tensors are of {names}; give both the same type")


class Group:
    """Some ranks, from init(), subgroup() or mesh(). All make the same calls in the same order.

    A root or a peer is a rank of this group. With `async_op` a call returns before it has ended.
    On NCCL it runs on `stream`, by default PyTorch's current one.
    """

    def __init__(self, handle: ctypes.c_void_p, world: Group | None, shortcuts: bool) -> None:
        device = lib.rankfit_group_device(handle)
        self.rank: int = lib.rankfit_group_rank(handle)
        self.size: int = lib.rankfit_group_size(handle)
        self.name: str = lib.rankfit_group_name(handle).decode(errors="replace")
        self.backend: str = lib.rankfit_group_backend(handle).decode()
        self.device: int | None = device if device >= 0 else None
        self._handle = handle  # NULL once it is closed
        self._lock = threading.RLock()  # held through a call, so no thread frees the group under it
        self._failure_seen = False
        self._world = world or self
        self._subgroups: list[Group] = []
        self._shortcuts = shortcuts
        self._pending: deque[Work] = deque()
        self._outgoing = Outgoing(self.device)
        self._pool = Pool()
        (world._subgroups if world else kept_alive).append(self)

    def __repr__(self) -> str:
        return f"<rankfit.Group {self.name!r}: rank {self.rank} of {self.size} on {self.backend}>"

    def __reduce__(self) -> str:
        raise Error("a group belongs to its process, and cannot be pickled or copied")

    # ---- Ranks and groups ----

    def to_world_rank(self, rank: int) -> int:
        world_rank: int = self._ask(lib.rankfit_to_world_rank, c_number(rank, "the rank"))
        if world_rank < 0:
            raise Error(f"group {self.name!r} has no rank {rank}; it has 0 to {self.size - 1}")
        return world_rank

    def from_world_rank(self, world_rank: int) -> int | None:
        """None for a rank outside the group."""
        rank: int = self._ask(lib.rankfit_from_world_rank, c_number(world_rank, "the rank"))
        return rank if rank >= 0 else None

    def subgroup(self, ranks: Iterable[int], name: str = "subgroup") -> Group | None:
        """A group of these ranks, in this order. All ranks call it; the others get None."""
        if not isinstance(ranks, Iterable):
            raise Error(f"the ranks are {ranks!r}; give a list")
        members = [c_number(rank, "a member") for rank in ranks]
        array = (ctypes.c_int * len(members))(*members)
        return self._make_group(lib.rankfit_subgroup, array, len(members), c_text(name, "the name"))

    def mesh(self, tensor: int | None = None, pipeline: int | None = None) -> Mesh:
        """All ranks call it. The sizes default to those of the job's request, else to 1."""
        if tensor == 0 or pipeline == 0:
            raise Error("a mesh's sizes start at 1; give None for those of the job's request")
        sizes = ctypes.byref(MeshSizes())
        given = [0 if size is None else c_number(size, "a size") for size in (tensor, pipeline)]
        check(self._ask(lib.rankfit_group_mesh, *given, sizes))
        groups = (self._make_group(lib.rankfit_axis_group, sizes, axis) for axis in range(3))
        return Mesh(*filter(None, groups))

    def _make_group(self, function: Callable[..., int], *arguments: Any) -> Group | None:
        made = ctypes.c_void_p()
        with self._lock:
            self._call(function, *arguments, ctypes.byref(made))
            return Group(made, self._world, self._shortcuts) if made else None

    # ---- Collectives ----

    def broadcast(
        self, tensor: Any, root: int = 0, *, async_op: bool = False, stream: Any = None
    ) -> Work:
        root = c_number(root, "the root")
        arguments = (*memory_of(tensor, self.device, root != self.rank), root)
        return self._run(lib.rankfit_broadcast, arguments, (tensor,), async_op, stream)

    def all_reduce(
        self, tensor: Any, op: Op = "sum", *, async_op: bool = False, stream: Any = None
    ) -> Work:
        """In place."""
        address, count, dtype = memory_of(tensor, self.device, True)
        arguments = (address, address, count, dtype, _op_code(op))
        return self._run(lib.rankfit_all_reduce, arguments, (tensor,), async_op, stream)

    def reduce_scatter(
        self, shard: Any, whole: Any, op: Op = "sum", *, async_op: bool = False, stream: Any = None
    ) -> Work:
        """`shard` gets the reduction of this rank's part of `whole`."""
        part, full = memory_of(shard, self.device, True), memory_of(whole, self.device, False)
        self._check_shard(part, full)
        arguments = (full[0], *part, _op_code(op))
        return self._run(lib.rankfit_reduce_scatter, arguments, (shard, whole), async_op, stream)

    def all_gather(
        self, gathered: Any, shard: Any, *, async_op: bool = False, stream: Any = None
    ) -> Work:
        """`gathered` gets every rank's `shard`, in rank order."""
        part, full = memory_of(shard, self.device, False), memory_of(gathered, self.device, True)
        self._check_shard(part, full)
        arguments = (part[0], full[0], part[1], part[2])
        return self._run(lib.rankfit_all_gather, arguments, (gathered, shard), async_op, stream)

    def send(self, tensor: Any, to: int, *, async_op: bool = False, stream: Any = None) -> Work:
        """It holds up the group's later calls. Ranks that send to each other use send_receive()."""
        arguments = (*memory_of(tensor, self.device, False), c_number(to, "the receiver"))
        return self._run(lib.rankfit_send, arguments, (tensor,), async_op, stream)

    def receive(
        self, tensor: Any, source: int, *, async_op: bool = False, stream: Any = None
    ) -> Work:
        arguments = (*memory_of(tensor, self.device, True), c_number(source, "the sender"))
        return self._run(lib.rankfit_receive, arguments, (tensor,), async_op, stream)

    def send_receive(
        self,
        outgoing: Any,
        to: int,
        incoming: Any,
        source: int,
        *,
        async_op: bool = False,
        stream: Any = None,
    ) -> Work:
        sent = memory_of(outgoing, self.device, False)
        received = memory_of(incoming, self.device, True)
        _check_same_type(sent, received)
        to, source = c_number(to, "the receiver"), c_number(source, "the sender")
        arguments = (*sent[:2], to, *received[:2], source, sent[2])
        tensors = (outgoing, incoming)
        return self._run(lib.rankfit_send_receive, arguments, tensors, async_op, stream)

    def barrier(self, *, async_op: bool = False, stream: Any = None) -> Work:
        return self._run(lib.rankfit_barrier, (), (), async_op, stream)

    def _check_shard(self, shard: Memory, whole: Memory) -> None:
        _check_same_type(shard, whole)
        if whole[1] != shard[1] * self.size:
            raise Error(
                f"the whole tensor has {whole[1]} elements; give it {shard[1] * self.size}, "
                f"which is {self.size} ranks x the shard's {shard[1]}"
            )

    def _run(
        self,
        function: Callable[..., int],
        arguments: tuple[int, ...],
        tensors: tuple[Any, ...],
        async_op: bool,
        stream: Any,
    ) -> Work:
        handle = None if self.device is None else stream_handle(stream, self.device, tensors)
        if async_op:
            return self._start(function, (*arguments, handle), tensors)
        with self._lock:
            try:
                self._call(function, *arguments, handle, None)
            except BaseException:
                # MPI cannot withdraw the operation that failed. Later ones never start.
                if not self._failure_seen and self.device is None and self._handle and self.failed:
                    kept_alive.append(tensors)
                    self._failure_seen = True
                raise
        return ENDED

    def _start(
        self, function: Callable[..., int], arguments: tuple[Any, ...], tensors: tuple[Any, ...]
    ) -> Work:
        work = Work(tensors, self.device is None)
        with self._lock:
            # Work that nobody waits for must not pile up.
            while self._pending and self._pending[0].done():
                self._pending.popleft()
            # It is listed before it starts, so that not even a Ctrl-C can drop its tensors.
            self._pending.append(work)
            self._call(function, *arguments, ctypes.byref(work._handle))
        return work

    # ---- Bytes and batches ----

    def broadcast_bytes(self, data: bytes | bytearray | memoryview | None, root: int = 0) -> bytes:
        """Gives all ranks the root's bytes. The others pass None."""
        root = c_number(root, "the root")
        sent = b""
        if root == self.rank:
            if not isinstance(data, (bytes, bytearray, memoryview)):
                raise Error(f"the root passed {type(data).__name__}; pass bytes")
            sent = bytes(data)
        address = ctypes.cast(ctypes.c_char_p(sent), ctypes.c_void_p)
        size = ctypes.c_size_t(len(sent))
        places = ctypes.byref(address), ctypes.byref(size)
        self._call(lib.rankfit_broadcast_bytes, *places, root)
        if root == self.rank:
            return sent
        try:
            return bytes((ctypes.c_char * size.value).from_address(address.value or 0))
        finally:
            free(address)

    def broadcast_batch(
        self, batch: Mapping[str, Any] | None, root: int = 0, *, float32_as: Any = None
    ) -> dict[str, Any] | None:
        """Gives all ranks the root's dict of tensors. The others pass None.

        When the root passes None too, the data has ended, and all get None. With `float32_as`,
        "float16" or "bfloat16", float32 tensors are narrowed before they travel. On NCCL,
        PyTorch's tensors arrive on the GPU.
        """
        before_wait()
        with self._lock:
            return self._broadcast_batch(batch, c_number(root, "the root"), float32_as)

    def _broadcast_batch(self, batch: Any, root: int, float32_as: Any) -> dict[str, Any] | None:
        group, device = self._open(), self.device
        sent: dict[str, Any] = {}
        unchanged, array, narrowing = False, None, FLOAT32
        if batch is not None and root == self.rank:
            narrowing = narrowing_code(float32_as)
            sent, unchanged = self._outgoing.describe(batch, narrowing)
            array = self._outgoing.array
            if unchanged and self.size == 1 and self._shortcuts and not self.failed:
                return sent
        stream = 0 if device is None else stream_handle(None, device)
        slot = self._pool.free_slot()
        status = as_collective(
            lib.rankfit_broadcast_batch,
            group,
            array,
            len(sent),
            narrowing,
            root,
            stream,
            slot.handle,
        )
        after_wait(status)
        if status == END_OF_DATA:
            return None
        if unchanged:
            return sent
        return slot.host_tensors() if device is None else slot.device_tensors(group, device, stream)

    # ---- State and teardown ----

    @property
    def failed(self) -> bool:
        return bool(self._ask(lib.rankfit_group_failed))

    def stats(self) -> Stats:
        totals = Totals(ctypes.sizeof(Totals))
        check(self._ask(lib.rankfit_group_stats, ctypes.byref(totals)))
        return Stats(totals.transfers, totals.bytes, totals.scratch_bytes, totals.wait_seconds)

    def abort(self) -> None:
        """Fails the group on this rank, and on the world all groups. Any thread may call it."""
        with _closing:
            lib.rankfit_group_abort(self._handle)

    def close(self) -> None:
        """Lets pending work end, then frees the group; the world frees all. All members call it."""
        if inside_a_wait():
            self.abort()  # the wait beneath this signal handler still uses the group
            return
        with contextlib.ExitStack() as locks:
            for group in (self, *self._subgroups):
                locks.enter_context(group._lock)
                while group._pending:
                    group._pending[0]._settle()
                    group._pending.popleft()
            with _closing:
                handle = self._handle.value
                for group in (self, *self._subgroups):
                    group._handle.value = None
                    group._pool = Pool()
                owner: list[Any] = kept_alive if self._world is self else self._world._subgroups
                if handle:
                    del owner[next(i for i, kept in enumerate(owner) if kept is self)]
            lib.rankfit_group_destroy(handle)

    def __enter__(self) -> Group:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        # The others are not coming to this close, so it must not wait for them.
        if error is not None:
            self.abort()
        self.close()

    def _open(self) -> ctypes.c_void_p:
        if not self._handle:
            raise Error(
                f"group {self.name!r} is closed; close it, or its world, after its last use"
            )
        return self._handle

    def _ask(self, function: Callable[..., int], *arguments: Any) -> int:
        """For the library's calls that return at once, which any thread may make at any time."""
        with _closing:
            return function(self._open(), *arguments)

    def _call(self, function: Callable[..., int], *arguments: Any, for_peers: bool = True) -> int:
        """For the library's calls that may wait, which without `for_peers` is for own work."""
        before_wait()
        with self._lock:
            arguments = self._open(), *arguments
            status = as_collective(function, *arguments) if for_peers else function(*arguments)
        after_wait(status)
        return status


def _forget_locks() -> None:
    """The threads that held them are not in a forked child, where calls must fail, not hang."""
    global _closing
    _closing = threading.RLock()
    for world in kept_alive:
        if isinstance(world, Group):
            for group in (world, *world._subgroups):
                group._lock = threading.RLock()
                for work in group._pending:
                    work._lock = threading.RLock()


os.register_at_fork(after_in_child=_forget_locks)
