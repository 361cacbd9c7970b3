"""Ctrl-C and other signals, while a rank waits for a peer that does not come."""

import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy
import pytest
import rankfit
from expect import error, eventually, once_waiting
from ranks import PATIENCE, clean_environment, stop

# Longer than a test's patience, so a wait that only its deadline ends fails the test.
FOREVER = 10 * PATIENCE


def signal_once_waiting(group, number):
    once_waiting(group, partial(os.kill, os.getpid(), number))


def press_ctrl_c():
    def wait_for_work(group, finish):
        work = group.barrier(async_op=True)
        # Set once the work is there, or the handler could run before the wait.
        signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
        finish(work)

    def press_if_settling(_number, frame):
        while frame and frame.f_code.co_name != "_settle":
            frame = frame.f_back
        if frame and frame.f_locals.get("handle"):
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.raise_signal(signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGALRM, press_if_settling)
    world = rankfit.init(FOREVER)
    for blocks, call in (
        (True, lambda group: group.all_reduce(numpy.ones(3))),
        (True, lambda group: group.broadcast_batch(None, 1)),
        (True, lambda group: group.broadcast_bytes(None, 1)),
        (True, lambda group: group.subgroup([0])),
        (False, lambda group: wait_for_work(group, rankfit.Work.wait)),
        (False, lambda group: wait_for_work(group, lambda _: group.close())),
    ):
        group = world.subgroup([0, 1])
        if world.rank == 0:
            if blocks:
                signal_once_waiting(group, signal.SIGINT)
            with pytest.raises(KeyboardInterrupt):
                call(group)
            with error("the program interrupted it", "group_failed"):
                group.barrier()
            group.close()
        world.barrier()


def test_ctrl_c_ends_each_kind_of_wait_and_fails_its_group(fresh_ranks):
    assert fresh_ranks(2).run(press_ctrl_c) == [None, None]


def handle_and_go_on():
    world = rankfit.init(FOREVER)
    side = world.subgroup([0, 1])
    total = numpy.array(1)
    handled = []

    def handler(*_):
        with error("a signal handler cannot communicate while the rank waits"):
            side.barrier()
        handled.append(world.failed)

    def signal_then_release_the_peer():
        os.kill(os.getpid(), signal.SIGUSR1)
        eventually(lambda: handled)
        side.barrier()

    if world.rank == 0:
        signal.signal(signal.SIGUSR1, handler)
        once_waiting(world, signal_then_release_the_peer)
    else:
        side.barrier()
    world.all_reduce(total)
    return total, handled


def test_a_handler_that_returns_runs_during_the_wait_which_goes_on(fresh_ranks):
    assert fresh_ranks(2).run(handle_and_go_on) == [(2, [False]), (2, [])]


def close_and_exit_on_sigterm():
    meeting, world = rankfit.init(FOREVER), rankfit.init(FOREVER)

    def handler(*_):
        world.close()
        sys.exit(3)

    if world.rank == 0:
        signal.signal(signal.SIGTERM, handler)
        signal_once_waiting(world, signal.SIGTERM)
        with pytest.raises(SystemExit, match="3"):
            world.barrier()
        assert world.failed
        world.close()
    meeting.barrier()


def test_a_handler_may_close_the_world_and_exit(fresh_ranks):
    assert fresh_ranks(2, MALLOC_PERTURB_="165").run(close_and_exit_on_sigterm) == [None, None]


def test_ctrl_c_ends_a_rank_that_waits_for_the_others_to_start():
    joins = """
import os, signal, rankfit
signal.signal(signal.SIGINT, signal.default_int_handler)
print(os.getpid(), flush=True)
rankfit.init(backend="mpi")
"""
    command = ["mpiexec", "-n", "1", sys.executable, "-c", joins, ":", "-n", "1", "sleep", "600"]
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "env": clean_environment()}
    with subprocess.Popen(command, **options) as launcher:
        try:
            rank = int(launcher.stdout.readline())
            eventually(lambda: "librankfit-mpi" in Path(f"/proc/{rank}/maps").read_text())
            os.kill(rank, signal.SIGINT)
            assert launcher.wait(PATIENCE) == 128 + signal.SIGINT
        finally:
            stop(launcher)
