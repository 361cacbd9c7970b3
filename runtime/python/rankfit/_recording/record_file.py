"""This process's file of progress records, of which the disk only ever holds whole lines.

It is written as librankfit's are (progress/line_file.h): kept lines, and after them a tail that
each write replaces. The file is open only during a write. NFS then shows each line to other nodes,
and a program that closes all descriptors cannot come to own its number.
"""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterable
from typing import Any

_FLAGS = os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_MODE = 0o640
_MOST_NAMESAKES = 1000  # Containers on one node can share both the host's name and a process id.


def _encode(lines: Iterable[dict[str, Any]]) -> bytes:
    return "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines).encode()


class RecordFile:
    def __init__(self, folder: str, is_the_hosts: bool = False) -> None:
        """The host's file is written by whichever process comes first."""
        host = os.uname().nodename.replace("/", "_")
        self._stem = f"{folder}/progress-{host}-{0 if is_the_hosts else os.getpid()}"
        self._names = 1 if is_the_hosts else _MOST_NAMESAKES
        self._path: str | None = None
        self._kept = 0  # bytes
        self._waiting = b""  # These are to be kept, and are not written yet.

    def keep(self, lines: Iterable[dict[str, Any]]) -> None:
        self._waiting += _encode(lines)

    def start_again(self) -> None:
        self._kept, self._waiting = 0, b""

    def write(self, tail: Iterable[dict[str, Any]]) -> None:
        """What a full disk refuses is tried again the next time."""
        try:
            descriptor = os.open(self._path, _FLAGS) if self._path else self._create()
            try:
                self._replace_tail(descriptor, self._waiting + _encode(tail))
            finally:
                os.close(descriptor)  # NFS reports a full disk or a quota only here.
        except OSError:
            if not self._kept:
                self.remove()
        else:
            self._kept, self._waiting = self._kept + len(self._waiting), b""

    def remove(self) -> None:
        if self._path:
            with contextlib.suppress(OSError):
                os.unlink(self._path)
        self._path = None

    def _create(self) -> int:
        for number in range(self._names):
            path = f"{self._stem}-{number}.jsonl" if number else f"{self._stem}.jsonl"
            with contextlib.suppress(FileExistsError):
                descriptor = os.open(path, _FLAGS | os.O_CREAT | os.O_EXCL, _MODE)
                self._path = path
                with contextlib.suppress(OSError):
                    os.fchmod(descriptor, _MODE)  # The folder's mode protects it, not the umask.
                return descriptor
        raise FileExistsError(self._stem)

    def _replace_tail(self, descriptor: int, text: bytes) -> None:
        """One write covers all of the old tail, so that no reader finds a rest of it."""
        old_length = os.fstat(descriptor).st_size - self._kept
        if old_length < 0:
            raise OSError("somebody has cut the file short")
        covering = text.ljust(old_length, b"\n")
        end = self._kept
        try:
            if os.pwrite(descriptor, covering, self._kept) < len(covering):
                raise OSError("the disk is full")
            end += len(text)
        finally:
            if end < self._kept + len(covering):
                os.ftruncate(descriptor, end)
