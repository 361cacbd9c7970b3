"""Runs the user's command in the machine, for sandbox_relay.py on the host."""

import contextlib
import fcntl
import os
import pickle
import queue
import select
import signal
import subprocess
import termios
import threading
from pathlib import Path

from sandbox_messages import PIECE_BYTES, Kind, Start, receive, send, write_all
from sandbox_processes import shell_status

# A terminal sends these to the command's children too.
KEYBOARD_SIGNALS = (signal.SIGINT, signal.SIGQUIT)


def take_terminal() -> None:
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


class Command:
    def __init__(self, port: int, start: Start) -> None:
        self.port = port
        self.start = start
        self.sending = threading.Lock()
        self.pieces: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        if start.window:
            self.input, stdin = os.openpty()
            fcntl.ioctl(self.input, termios.TIOCSWINSZ, start.window)
            output, stdout = os.dup(self.input), stdin
        else:
            stdin, self.input = os.pipe()
            output, stdout = os.pipe()
        # Our end of each stream, by the host's descriptor.
        self.outputs = {1: output}
        stderr = stdout
        if start.separate_errors:
            self.outputs[2], stderr = os.pipe()
        self.streams = (stdin, stdout, stderr)
        for stream in self.streams:
            os.fchown(stream, start.user, -1)  # so that /dev/stdout can be opened

    def run(self, folder: Path, environment: dict[str, str]) -> int:
        try:
            process = subprocess.Popen(
                self.start.command,
                cwd=folder,
                env=environment,
                stdin=self.streams[0],
                stdout=self.streams[1],
                stderr=self.streams[2],
                user=self.start.user,
                group=self.start.group,
                extra_groups=self.start.groups,
                umask=self.start.umask,
                start_new_session=True,
                preexec_fn=take_terminal if self.start.window else None,
            )
        except OSError as error:
            message = f"sandbox: cannot start {error.filename}: {error.strerror}\n"
            self.send(Kind.OUTPUT, b"\2" + os.fsencode(message))
            return 127
        for stream in set(self.streams):
            os.close(stream)
        threading.Thread(target=self._feed_input, daemon=True).start()
        self._serve(process.pid)
        return shell_status(process.wait())

    def send(self, kind: Kind, data: bytes = b"") -> None:
        with self.sending:
            send(self.port, kind, data)

    def _feed_input(self) -> None:
        with contextlib.suppress(OSError):  # the command has closed its input
            self.send(Kind.WANTS_INPUT)
            while piece := self.pieces.get():
                write_all(self.input, piece)
                self.send(Kind.WANTS_INPUT)
            os.close(self.input)

    def _serve(self, pid: int) -> None:
        ended = os.pidfd_open(pid)
        while True:
            ready = select.select([ended, self.port, *self.outputs.values()], [], [])[0]
            self._forward_output()
            if ended in ready:
                break
            if self.port in ready:
                self._obey(pid, *receive(self.port))
        # No pipe holds more than this, and a process that was left behind may write for ever.
        for _ in range(1024 * 1024 // PIECE_BYTES):
            self._forward_output()

    def _forward_output(self) -> None:
        ready = select.select(list(self.outputs.values()), [], [], 0)[0]
        for number in [number for number, output in self.outputs.items() if output in ready]:
            try:
                piece = os.read(self.outputs[number], PIECE_BYTES)
            except OSError:  # how a terminal ends
                piece = b""
            if piece:
                self.send(Kind.OUTPUT, bytes([number]) + piece)
            else:
                os.close(self.outputs.pop(number))

    def _obey(self, pid: int, kind: Kind, data: bytes) -> None:
        if kind == Kind.INPUT:
            self.pieces.put(data)
        elif kind == Kind.SIGNAL:
            os.kill(-pid if data[0] in KEYBOARD_SIGNALS else pid, data[0])
        elif kind == Kind.WINDOW and 1 in self.outputs:
            fcntl.ioctl(self.outputs[1], termios.TIOCSWINSZ, data)
        elif kind == Kind.CLOSE and data[0] in self.outputs:
            os.close(self.outputs.pop(data[0]))


def serve_command(folder: Path, environment: dict[str, str]) -> None:
    port = os.open(next(Path("/dev").glob("vport*")), os.O_RDWR)
    command = Command(port, pickle.loads(receive(port)[1]))
    command.send(Kind.EXIT, bytes([command.run(folder, environment)]))
