"""Stands in on the host for a command that runs in the machine: its streams, signals and status."""

import contextlib
import fcntl
import os
import pickle
import select
import signal
import socket
import sys
import termios
import tty
from collections.abc import Iterator
from types import FrameType
from typing import Optional

from sandbox_messages import PIECE_BYTES, Kind, Start, receive, send, write_all
from sandbox_processes import STOP_SIGNALS

COMMAND_GRACE_SECONDS = 60


def window() -> bytes:
    return fcntl.ioctl(0, termios.TIOCGWINSZ, bytes(8))


def is_in_background() -> bool:
    """Reading the terminal would then stop this process."""
    try:
        return os.tcgetpgrp(0) != os.getpgrp()
    except OSError:
        return False


@contextlib.contextmanager
def raw_terminal(port: int) -> Iterator[None]:
    """The terminal in the machine does the echoing, and turns Ctrl-C into a signal."""
    before = termios.tcgetattr(0)
    signal.signal(signal.SIGWINCH, lambda *_: send(port, Kind.WINDOW, window()))
    tty.setraw(0, termios.TCSADRAIN)
    try:
        yield
    finally:
        with contextlib.suppress(termios.error):  # it may have hung up
            termios.tcsetattr(0, termios.TCSADRAIN, before)


def pass_on_signals(port: int) -> None:
    def pass_on(number: int, _frame: Optional[FrameType]) -> None:
        send(port, Kind.SIGNAL, bytes([number]))
        signal.alarm(COMMAND_GRACE_SECONDS)

    signal.signal(signal.SIGALRM, lambda *_: sys.exit(128 + signal.SIGKILL))
    for number in STOP_SIGNALS:
        signal.signal(number, pass_on)


def read_input() -> bytes:
    try:
        return os.read(0, PIECE_BYTES)
    except OSError:  # as under nohup
        return b""


def relay_streams(port: int) -> int:
    wants_input = False
    while True:
        reading = wants_input and not is_in_background()
        ready = select.select([port, 0] if reading else [port], [], [], 1)[0]
        if 0 in ready:
            send(port, Kind.INPUT, read_input())
            wants_input = False
        if port not in ready:
            continue
        kind, data = receive(port)
        if kind == Kind.EXIT:
            return data[0]
        if kind == Kind.WANTS_INPUT:
            wants_input = True
        else:
            try:
                write_all(data[0], data[1:])
            except BrokenPipeError:
                send(port, Kind.CLOSE, data[:1])


def relay_command(command: list[str], relay: socket.socket) -> int:
    port = relay.fileno()
    on_terminal = os.isatty(0) and os.isatty(1) and not is_in_background()
    start = Start(
        command=command,
        user=os.geteuid(),
        group=os.getegid(),
        groups=os.getgroups(),
        umask=os.umask(0o022),
        window=window() if on_terminal else b"",
        separate_errors=not os.path.sameopenfile(1, 2),
    )
    try:
        send(port, Kind.START, pickle.dumps(start))
        pass_on_signals(port)
        with raw_terminal(port) if on_terminal else contextlib.nullcontext():
            return relay_streams(port)
    except (EOFError, ConnectionError):
        print("sandbox: the machine node1 stopped before the command ended", file=sys.stderr)
        return 1
