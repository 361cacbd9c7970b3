"""Peers that die, stay away or disagree. Each test has processes of its own, without PyTorch."""

import gc
import os
import signal
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest
import rankfit
from expect import error, eventually, once_waiting
from ranks import BUILD, DIED, PATIENCE, run_command

# It also bounds init(), so it leaves room for a busy machine.
SHORT = 2


def worlds_with_short_deadlines(count):
    """With a patient world, on which the ranks can still meet."""
    patient = rankfit.init(PATIENCE)
    hasty = []
    for _ in range(count):
        patient.barrier()
        hasty.append(rankfit.init(SHORT))
    patient.barrier()
    return patient, hasty


def survive_a_killed_rank():
    patient, (world,) = worlds_with_short_deadlines(1)
    survivors = patient.subgroup([0, 2])
    if survivors is None:
        os.kill(os.getpid(), signal.SIGKILL)
    with error(r"all-reduce \(sum\) of 3 float64 on group 'world'.*peer is dead", "timeout"):
        world.all_reduce(numpy.ones(3))
    assert world.failed
    with error("failed earlier, in all-reduce", "group_failed"):
        world.barrier()
    world.close()
    total = numpy.array(1)
    survivors.all_reduce(total)
    patient.close()
    return total


def test_a_killed_rank_gives_the_others_an_error_and_their_other_groups_go_on(fresh_ranks):
    # Otherwise mpiexec would end the survivors before they notice.
    ranks = fresh_ranks(3, OMPI_MCA_orte_enable_recovery="1")
    assert ranks.run(survive_a_killed_rank) == [2, DIED, 2]


def test_a_killed_rank_ends_rankfit_run():
    script = """
import os, rankfit
world = rankfit.init()
if world.rank == 1:
    os.kill(os.getpid(), 9)
world.barrier()
print("passed the barrier")
"""
    command = [BUILD / "cli/rankfit", "run", "--dp-world-sizes=2", "--", sys.executable, "-c"]
    output = run_command(*command, script, status=None, RANKFIT_BACKEND="mpi")
    assert "passed the barrier" not in output
    assert "signal 9" in output


WAITS = {
    "barrier": lambda group: group.barrier(),
    "broadcast of 4": lambda group: group.broadcast(numpy.ones(4), 1),
    "all-reduce": lambda group: group.all_reduce(numpy.ones(1 << 20)),
    "reduce-scatter": lambda group: group.reduce_scatter(numpy.ones(1), numpy.ones(2)),
    "all-gather": lambda group: group.all_gather(
        numpy.ones(2), numpy.ones(1), async_op=True
    ).wait(),
    "send": lambda group: group.send(numpy.ones(1 << 20), 1),
    "receive": lambda group: group.receive(numpy.ones(1), 1),
    "byte broadcast": lambda group: group.broadcast_bytes(None, 1),
    "batch broadcast": lambda group: group.broadcast_batch(None, 1),
    "making a group": lambda group: group.subgroup([0, 1]),
}


def wait_for_a_stopped_rank():
    def wait_in_vain(name, world):
        with error(f"^{name}.* on group 'world'.*no answer in {SHORT} s", "timeout"):
            WAITS[name](world)
        world.close()

    patient, worlds = worlds_with_short_deadlines(len(WAITS))
    peer = int(patient.broadcast_bytes(b"%d" % os.getpid(), root=1))
    if patient.rank == 1:
        return
    os.kill(peer, signal.SIGSTOP)
    try:
        with ThreadPoolExecutor(len(WAITS)) as threads:
            list(threads.map(wait_in_vain, WAITS, worlds))
    finally:
        os.kill(peer, signal.SIGCONT)


def test_every_wait_for_a_stopped_rank_ends_and_names_its_operation(fresh_ranks):
    assert fresh_ranks(2).run(wait_for_a_stopped_rank) == [None, None]


def disagree_while_checking():
    world = rankfit.init(PATIENCE, check_calls=True)
    for first, second, their_calls in (
        (("float32", 3, "sum"), ("float32", 4, "sum"), ["of 4 float32", "of 3 float32"]),
        (("float32", 3, "sum"), ("int32", 3, "sum"), ["of 3 int32", "of 3 float32"]),
        (("float32", 3, "sum"), ("float32", 3, "max"), [r"\(max\)", r"\(sum\)"]),
    ):
        group = world.subgroup([0, 1], "gradients")
        dtype, count, op = second if world.rank else first
        with error(f"'gradients'.*another call: .*{their_calls[world.rank]}", "mismatch"):
            group.all_reduce(numpy.ones(count, dtype), op)
    with error("making a group of other ranks", "mismatch"):
        world.subgroup([world.rank])
    world.close()


def test_checking_mode_shows_the_other_ranks_call(fresh_ranks):
    assert fresh_ranks(2).run(disagree_while_checking) == [None, None]


def send_too_much(count):
    world = rankfit.init(PATIENCE)
    for call in (
        lambda group, array: group.broadcast(array, 1),
        lambda group, array: group.all_reduce(array),
        lambda group, array: (group.send if group.rank else group.receive)(array, 1 - group.rank),
    ):
        group = world.subgroup([0, 1])
        if world.rank == 0:
            memory = numpy.zeros(2 * count)  # Open MPI 4.1 writes all of a long message
            with error("a peer sent more than this call expects; RANKFIT_CHECK=1", "mismatch"):
                call(group, memory[:count])
            world.barrier()
        else:
            with ThreadPoolExecutor(1) as threads:
                threads.submit(call, group, numpy.ones(2 * count))
                world.barrier()
                group.abort()


@pytest.mark.parametrize("count", [2, 20_000])
def test_a_longer_message_is_an_error_and_does_not_end_the_process(fresh_ranks, count):
    assert fresh_ranks(2).run(send_too_much, count=count) == [None, None]


def broadcast_too_much_to_the_last():
    world = rankfit.init(PATIENCE)
    group = world.subgroup(range(world.size))
    memory = numpy.zeros(4)
    if world.rank == world.size - 1:
        with error("a peer sent more than this call expects", "mismatch"):
            group.broadcast(memory[:2])
    else:
        group.broadcast(memory)
    world.barrier()
    group.abort()


def test_nor_does_a_longer_message_in_one_of_mpis_own_collectives(fresh_ranks):
    """Those serve groups of more than four, and report to the program's error handler."""
    assert fresh_ranks(5).run(broadcast_too_much_to_the_last) == [None] * 5


def abort_and_get_a_late_message():
    world = rankfit.init(PATIENCE)
    groups = [world.subgroup([0, 1]) for _ in range(2)]
    if world.rank == 1:
        world.barrier()
        for group in groups:
            group.broadcast(numpy.ones(8), 1)
        world.barrier()
        return
    arrays = [numpy.zeros(8) for _ in range(3)]
    alive = [weakref.ref(array) for array in arrays]
    once_waiting(groups[0], groups[0].abort)
    with error("the program gave up on it", "group_failed"):
        groups[0].broadcast(arrays[0], 1)
    work = groups[1].broadcast(arrays[1], 1, async_op=True)
    groups[1].abort()
    assert work.done()
    for _ in range(2):
        with error("the program gave up on it", "group_failed"):
            work.wait()
    with error("failed earlier", "group_failed"):
        groups[0].broadcast(arrays[2], 1)
    del arrays
    for group in groups:
        group.close()
    world.barrier()
    world.barrier()
    gc.collect()
    # MPI may yet write to the first two. It never saw the third.
    assert [array() is not None for array in alive] == [True, True, False]


def test_a_failed_operation_keeps_its_memory_alive(fresh_ranks):
    assert fresh_ranks(2).run(abort_and_get_a_late_message) == [None, None]


def leave_while_a_thread_waits():
    bystanders = rankfit.init(PATIENCE)
    world = rankfit.init(PATIENCE)
    group = world.subgroup([0, 1])
    if world.rank == 0:
        with ThreadPoolExecutor(1) as threads:
            with pytest.raises(ZeroDivisionError), world:
                prefetch = threads.submit(group.broadcast_batch, None, 1)
                eventually(lambda: group.stats().transfers > 0)
                raise ZeroDivisionError
            with error("the program gave up on it", "group_failed"):
                prefetch.result()
    bystanders.barrier()


def test_an_exception_closes_the_world_safely_under_a_waiting_thread(fresh_ranks):
    # Freed memory is overwritten, so a use of it would show.
    ranks = fresh_ranks(2, MALLOC_PERTURB_="165")
    assert ranks.run(leave_while_a_thread_waits) == [None, None]


def wait_for_a_slow_rank():
    with rankfit.init(PATIENCE) as world:
        if world.rank == 1:
            time.sleep(1)
        before = time.process_time()
        world.barrier()
        return time.process_time() - before


def test_a_long_wait_leaves_the_cpu_to_the_loaders(fresh_ranks):
    assert fresh_ranks(2).run(wait_for_a_slow_rank)[0] < 0.25
