"""Leaves a copy of a candidate's Python behind, from which later candidates are forked.

The first try starts as ever. Before its script begins, the libraries that the script would import
first are imported here, and the process forks a snapshot. A later try is a fork of that snapshot
which returns from start(), so Python itself runs the script and ends it.

    leading     which imports come before any of the script's own code
    libraries   importing them, whether a fork can stand for a new process, and making it so
    teardown    how a fork ends
    forks       the snapshot, and what it says to the forwarder in lib/launch/snapshot.c
"""

from __future__ import annotations

import os
import site
import sys


def start(variable: str) -> None:
    link, order, forwarder = map(int, variable.split(","))
    if os.getppid() != forwarder:  # A wrapper stands between them, or the descriptors are gone.
        return
    if site.ENABLE_USER_SITE:  # Python would run it after this, and before the script.
        site.execusercustomize()
    known_modules = {name.partition(".")[0] for name in sys.modules}
    from . import leading

    try:
        program = leading.Program(known_modules)
        if program.find_steps():
            from . import forks

            forks.leave_snapshot(program, link, order)
        elif program.is_shadowing():
            os.set_inheritable(link, False)
            os.set_inheritable(order, False)
            os.execv(sys.executable, program.words)
    except (ImportError, OSError):
        return  # A Python without ctypes, or a machine without /proc, starts cold.
    finally:
        os.close(link)
        os.close(order)
