"""What sandbox_relay.py on the host and sandbox_serve.py in the machine say over a serial port.

The host sends the next piece of input only when asked. So a command that does not read never
blocks the port, and a signal always gets through.
"""

import enum
import os
import struct
from typing import NamedTuple

HEADER = struct.Struct("!BI")
PIECE_BYTES = 32 * 1024


class Kind(enum.IntEnum):
    # To the machine.
    START = enum.auto()  # a pickled Start
    INPUT = enum.auto()  # empty at its end
    SIGNAL = enum.auto()  # its number
    WINDOW = enum.auto()  # the terminal's struct winsize
    CLOSE = enum.auto()  # a descriptor whose reader has gone
    # To the host.
    WANTS_INPUT = enum.auto()
    OUTPUT = enum.auto()  # a descriptor, then what was written to it
    EXIT = enum.auto()  # the status


class Start(NamedTuple):
    command: list[str]
    user: int
    group: int
    groups: list[int]
    umask: int
    window: bytes  # empty without a terminal
    separate_errors: bool  # stderr does not go where stdout does


def write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


def read_exactly(descriptor: int, count: int) -> bytes:
    data = b""
    while len(data) < count:
        piece = os.read(descriptor, count - len(data))
        if not piece:
            raise EOFError
        data += piece
    return data


def send(port: int, kind: Kind, data: bytes = b"") -> None:
    write_all(port, HEADER.pack(kind, len(data)) + data)


def receive(port: int) -> tuple[Kind, bytes]:
    kind, length = HEADER.unpack(read_exactly(port, HEADER.size))
    return Kind(kind), read_exactly(port, length)
