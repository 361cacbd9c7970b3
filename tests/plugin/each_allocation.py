"""usage: each_allocation.py PROGRAM COMMAND...

Runs COMMAND once for each allocation that the plugins make in Slurm's PROGRAM, with that one
failing; see failing_malloc.c. It may fail, but if it does not, its lines that begin with "> " must
be those of a run with enough memory. With MEMORY_STAYS_OUT set, the later ones fail too.
"""

import ctypes
import itertools
import mmap
import os
import subprocess
import sys


class Control(ctypes.Structure):
    _fields_ = [
        ("program", ctypes.c_char * 16),
        *(
            (name, ctypes.c_int)
            for name in ("failing", "stays_out", "seen", "failed", "checks", "leaks", "crashes")
        ),
        ("site", ctypes.c_char * 64),
    ]


def run(control, program, failing, command):
    ctypes.memset(ctypes.addressof(control), 0, ctypes.sizeof(control))
    control.failing = failing
    control.stays_out = "MEMORY_STAYS_OUT" in os.environ
    control.program = program.encode()
    result = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        timeout=120,
    )
    control.program = b""
    return result


def marked(result):
    return sorted(line for line in result.stdout.splitlines() if line.startswith("> "))


def fault_of(control, result, usual):
    if control.crashes or result.returncode < 0:
        return "a crash"
    if control.leaks:
        return "a leak"
    if result.returncode == 0 and marked(result) != marked(usual):
        return "another result"
    if result.returncode != 0 and "error" not in result.stdout:
        return "a failure without a message"
    return None


def main(program, *command):
    with open(os.environ["FAILING_MALLOC_CONTROL"], "r+b") as file:
        control = Control.from_buffer(mmap.mmap(file.fileno(), 0))
    usual = run(control, program, 0, command)
    if (
        usual.returncode
        or not marked(usual)
        or not control.checks
        or fault_of(control, usual, usual)
    ):
        sys.exit(
            f"with enough memory: {control.checks} checks, {control.leaks} leaks\n{usual.stdout}"
        )
    faults = 0
    for failing in itertools.count(1):
        result = run(control, program, failing, command)
        if not control.failed:
            break
        fault = fault_of(control, result, usual)
        print(f"allocation {failing} at {control.site.decode()}: {fault or 'fine'}")
        if fault:
            faults += 1
            print(result.stdout)
    print(f"{failing - 1} allocations of {program} failed in turn")
    sys.exit(1 if faults or failing == 1 else 0)


main(*sys.argv[1:])
