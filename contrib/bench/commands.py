"""Timing whole commands side by side, on sandboxes or on this machine."""

import contextlib
import os
import shlex
import statistics
import subprocess
import time
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from harness import ROOT


class Command(NamedTuple):
    line: str
    environment: Mapping[str, str]


@contextlib.contextmanager
def sandbox(flags: str = "", within: str = "") -> Iterator[dict[str, str]]:
    """Gives the environment in a sandbox, or in what the command `within` starts there."""
    holder = ["sh", "-c", "env -0; printf '\\0'; exec cat"]
    command = [str(ROOT / "contrib/sandbox"), *shlex.split(flags), "--", *within.split(), *holder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        listing = b""
        while not listing.endswith(b"\0\0"):
            piece = os.read(process.stdout.fileno(), 1 << 16)
            if not piece:
                raise SystemExit("the sandbox did not start")
            listing += piece
        entries = (os.fsdecode(entry).partition("=") for entry in listing[:-2].split(b"\0"))
        yield {name: value for name, _, value in entries}


def milliseconds(command: Command) -> float:
    words = shlex.split(command.line)
    start = time.perf_counter()
    result = subprocess.run(words, env=command.environment, capture_output=True, input=b"")
    elapsed = time.perf_counter() - start
    if result.returncode != 0:
        raise SystemExit(f"{command.line} failed:\n{result.stderr.decode()}")
    return elapsed * 1000


def medians(commands: Mapping[str, Command], rounds: int) -> dict[str, float]:
    """Runs the commands in turn, after one round to warm up, and prints their median times."""
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(rounds + 1):
        for name, command in commands.items():
            times[name].append(milliseconds(command))
    result = {name: statistics.median(figures[1:]) for name, figures in times.items()}
    for name, figure in result.items():
        print(f"  {name:<56} {figure:8.1f} ms")
    return result
