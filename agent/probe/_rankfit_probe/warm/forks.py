"""The snapshot: an idle copy of this Python that forks a try whenever its forwarder asks.

Both of them fork twice, so that the forwarder adopts the new process and it is the same child to it
as a new Python would be. A file has the next try's words and variables, and a byte on a socket asks
for it. The answer is the try's process id. A snapshot that cannot serve ends, and the forwarder
then starts a new Python.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import mmap
import os
import struct
import sys
import time
from typing import NoReturn

from .leading import Program
from .libraries import Libraries
from .teardown import Teardown

_NAME = b"rankfit-warm"
_SET_PDEATHSIG, _SET_NAME, _GET_NAME, _SET_MM, _SET_MM_MAP, _SIGKILL = 1, 15, 16, 35, 14, 9
_libc = ctypes.CDLL(None)
_libc.sbrk.restype = ctypes.c_void_p
Variables = dict[bytes, bytes]
Order = tuple[list[bytes], Variables]


def _prctl(*arguments: object) -> bool:
    words = (ctypes.c_ulong(a) if isinstance(a, int) else a for a in (*arguments, 0, 0, 0))
    return bool(_libc.prctl(*words) == 0)


def _variables_in(entries: list[bytes]) -> Variables:
    return dict(entry.partition(b"=")[::2] for entry in entries if entry)


def _read_order(order: int) -> Order:
    entries = os.pread(order, os.fstat(order).st_size, 0).split(b"\0")
    words = [entry[1:] for entry in entries if entry.startswith(b"=")]
    return words, _variables_in(entries[len(words) :])


def _flush() -> None:
    for stream in sys.stdout, sys.stderr:
        with contextlib.suppress(Exception):
            stream.flush()
    _libc.fflush(None)


def _fork_for(forwarder: int) -> bool:
    """Returns true in a new child of the forwarder's, and false in this process."""
    if between := os.fork():
        if os.waitpid(between, 0)[1]:
            raise ChildProcessError
        return False
    try:
        _prctl(_SET_NAME, _NAME)
        between = os.getpid()
        if os.fork():
            os._exit(0)
        while os.getppid() == between:
            time.sleep(0.0005)
        if os.getppid() == forwarder:
            return True
    except BaseException:
        os._exit(1)
    os._exit(1)


class _Start:
    """What a process was started with."""

    def __init__(self, words: list[bytes]) -> None:
        with open("/proc/self/environ", "rb") as file:
            self.variables = _variables_in(file.read().split(b"\0"))
        self.variables.pop(b"RANKFIT_WARM", None)
        self.words, self.folder, self.name = words, os.getcwd(), ctypes.create_string_buffer(16)
        _prctl(_GET_NAME, self.name)

    def again(self) -> NoReturn:
        _flush()
        os.chdir(self.folder)
        os.execve(sys.executable, self.words, self.variables)

    def show(self) -> bool:
        """Makes /proc give these, as ps and the monitor look there."""
        words = b"".join(word + b"\0" for word in self.words)
        text = words + b"".join(b"%s=%s\0" % pair for pair in self.variables.items())
        buffer = ctypes.create_string_buffer(text)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(buffer))
        with open("/proc/self/stat", "rb") as file:
            stat = [b"", b"", b"", *file.read().rpartition(b")")[2].split()]
        first = ctypes.addressof(buffer)
        places = [int(stat[field]) for field in (26, 27, 45, 46, 47)]  # of code, data and heap
        places += _libc.sbrk(ctypes.c_long(0)), int(stat[28])
        places += first, first + len(words), first + len(words), first + len(text)
        memory_map = struct.pack("11QPIi", *places, 0, 0, -1)
        return _prctl(_SET_MM, _SET_MM_MAP, memory_map, len(memory_map))

    def survives_fork(self) -> bool:
        """A pool of threads that does not end for a fork, as OpenMP's, would hang in it."""
        if not (child := os.fork()):
            try:
                os._exit(not (_prctl(_SET_NAME, _NAME) and self.show()))
            finally:
                os._exit(1)
        return os.waitpid(child, 0)[1] == 0 and not any(
            _has_work(thread) for thread in os.listdir("/proc/self/task")
        )


def _has_work(thread: str) -> bool:
    """A thread that has just been ended may still be listed."""
    for _ in range(50):
        try:
            with open(f"/proc/self/task/{thread}/comm") as file:
                if int(thread) == os.getpid() or file.read().startswith("jemalloc"):
                    return False
        except OSError:
            return False
        time.sleep(0.01)
    return True


def _end_after_mpi(snapshot: mmap.mmap) -> None:
    """MPI takes only one process for each task. Without its snapshot, the task ends."""
    with contextlib.suppress(OSError):
        with open("/proc/self/maps", "rb") as maps:
            paths = {line.split(None, 5)[-1].strip() for line in maps if b"/libmpi" in line}
        was_used = ctypes.c_int()
        for path in map(os.fsdecode, paths):
            library = ctypes.CDLL(path, os.RTLD_NOLOAD)
            if hasattr(library, "MPI_Initialized") and not was_used:
                library.MPI_Initialized(ctypes.byref(was_used))
        pid = struct.unpack("i", snapshot)[0]
        for _ in range(100 if was_used and pid else 0):  # until its forwarder has reaped it
            os.kill(pid, _SIGKILL)
            time.sleep(0.01)


def _find_folder(program: Program, words: list[bytes]) -> int | None:
    """The word that `env -C` takes, if tries may differ in it: nothing is imported from there."""
    wrapper = words[: -len(program.words)]
    paths = [sys.argv[0], *filter(None, os.environ.get("PYTHONPATH", "").split(":"))]
    if b"-C" not in wrapper or not all(map(os.path.isabs, paths)):
        return None
    here = os.path.join(os.getcwd(), "")
    if any(os.path.join(path, "").startswith(here) for path in [program.folder, *sys.path]):
        return None
    return wrapper.index(b"-C") + 1


def _serve(
    program: Program, libraries: Libraries, start: _Start, first: Order, link: int, order: int
) -> None:
    """Returns in each try, and raises in the snapshot when that is to end."""
    forwarder, steps = os.getppid(), program.steps
    words, variables = first
    head = words[: len(words) - len(sys.argv) + 1]
    at = _find_folder(program, words)
    while True:
        if not os.read(link, 1):
            raise EOFError
        new_words, new = _read_order(order)
        if at and new_words[at] != head[at] and os.path.isabs(new_words[at]):
            head[at], start.folder = new_words[at], os.fsdecode(new_words[at])
            os.chdir(start.folder)
        changed = {name for name in {*variables, *new} if variables.get(name) != new.get(name)}
        for finder in sys.path_importer_cache.values():
            getattr(finder, "invalidate_caches", int)()
        if (
            new_words[: len(head)] != head
            or changed & (libraries.read | libraries.read_early)
            or any(start.variables.get(name) != variables.get(name) for name in changed)  # by env
            or (b"RANKFIT_RECORDS" in new) != (b"RANKFIT_RECORDS" in variables)
            or not os.path.samefile(start.folder, ".")
            or program.find_steps() != steps
            or program.is_shadowing()
            or not libraries.are_unchanged()
        ):
            raise EOFError
        if _fork_for(forwarder):
            break
    try:
        start.words = program.head + new_words[len(head) :]
        sys.argv[1:] = map(os.fsdecode, new_words[len(head) :])
        getattr(sys, "orig_argv", [])[:] = map(os.fsdecode, start.words)
        for environment in os.environb, start.variables:
            environment.update({name: new[name] for name in changed & new.keys()})
            for name in changed - new.keys():
                environment.pop(name, None)
        libraries.reseed()
        if not (
            start.show() and _prctl(_SET_NAME, start.name) and _prctl(_SET_PDEATHSIG, _SIGKILL)
        ):
            raise OSError
    except BaseException:
        os.write(link, struct.pack("ii", 0, 0))
        raise
    os.write(link, struct.pack("ii", os.getpid(), 0))


def leave_snapshot(program: Program, link: int, order: int) -> None:
    start, libraries, began = _Start(program.words), Libraries(program), time.monotonic()
    forwarder, first_order = os.getppid(), _read_order(order)
    os.set_inheritable(link, False)
    os.set_inheritable(order, False)
    if first_order[0][-len(program.words) :] != program.words:  # A wrapper has the name `python`.
        start.again()
    teardown = Teardown()
    try:
        can_fork = libraries.load()
    except Exception:
        start.again()  # The script will meet the same error, in its own line.
    if program.is_shadowing() or (libraries.read_early and not can_fork):
        start.again()
    _flush()
    is_snapshot, pid = False, mmap.mmap(-1, 4)
    with contextlib.suppress(OSError):
        if can_fork and start.survives_fork():
            libraries.settle()
            teardown.shorten()
            atexit.register(_end_after_mpi, pid)
            is_snapshot = _fork_for(forwarder)
    if is_snapshot:
        try:
            pid[:] = struct.pack("i", os.getpid())
            os.write(link, struct.pack("ii", os.getpid(), int(1000 * (time.monotonic() - began))))
            _serve(program, libraries, start, first_order, link, order)
        except BaseException:
            os._exit(0)
    libraries.guard_early_reads(start.again)
