"""Starts the rankfit command that pip has installed.

The command, the monitor and the probe lie side by side in this folder, where they find each other
as in a build. Only Python knows where pip has put it, so pip's script in bin/ comes here first.
"""

import os
import signal
import sys
from typing import NoReturn


def main() -> NoReturn:
    """Becomes the command. A job inherits from it, so what Python's start has changed is undone."""
    program = os.path.join(os.path.dirname(__file__), "rankfit")
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    # In os.environ, Python may have set LC_CTYPE, and rankfit's probe has taken its variables.
    with open("/proc/self/environ", "rb") as given:
        entries = [entry.partition(b"=") for entry in given.read().split(b"\0")]
    try:
        os.execve(program, sys.argv, {name: value for name, _, value in entries if name})
    except OSError as error:
        sys.exit(
            f"rankfit: error: cannot start {program}: {error.strerror}; install rankfit-slurm "
            "again, on a file system that lets programs run"
        )
