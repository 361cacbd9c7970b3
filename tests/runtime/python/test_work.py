"""Asynchronous calls, and threads."""

import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy
import torch
from expect import eventually


def test_every_call_can_be_asynchronous_and_they_run_in_order(world):
    rank, size = world.rank, world.size
    tensor, shard = torch.full((size,), rank + 1.0), torch.empty(1)
    gathered, passed_on, last = torch.empty(size), torch.empty(1), torch.full((1,), float(rank))
    one_way = world.send if rank % 2 else world.receive
    works = [
        world.broadcast(tensor, root=2, async_op=True),
        world.all_reduce(tensor, async_op=True),
        world.reduce_scatter(shard, tensor, async_op=True),
        world.all_gather(gathered, shard, async_op=True),
        world.send_receive(shard, (rank + 1) % size, passed_on, (rank - 1) % size, async_op=True),
        one_way(last, rank ^ 1, async_op=True),
        world.barrier(async_op=True),
    ]
    works[-1].wait()
    assert all(work.done() for work in works)
    assert gathered.tolist() == [48] * size
    assert (passed_on.item(), last.item()) == (48, rank | 1)


def test_a_blocking_call_gives_work_that_has_ended(world):
    work = world.barrier()
    assert work.done()
    work.wait()
    work.wait()


def test_work_goes_on_while_the_program_does_something_else(world):
    array = numpy.ones(1 << 20, "float32")
    work = world.all_reduce(array, async_op=True)
    eventually(lambda: array.min() == 4)
    work.wait()


def test_work_keeps_its_tensors_until_it_ends_and_no_longer(world):
    side = world.subgroup(range(world.size))
    if world.rank == 0:
        side.barrier()
    array = numpy.ones(1000)
    alive = weakref.ref(array)
    world.all_reduce(array, async_op=True)
    del array
    assert alive() is not None
    if world.rank != 0:
        side.barrier()
    world.barrier()
    world.barrier(async_op=True).wait()
    assert alive() is None


def test_closing_lets_pending_work_end(world):
    group = world.subgroup(range(world.size))
    tensor = torch.ones(500_000)
    work = group.all_reduce(tensor, async_op=True)
    group.close()
    assert tensor.eq(4).all()
    assert work.done()
    work.wait()


def test_groups_can_be_waited_for_in_any_order(world):
    groups = [world.subgroup(range(world.size)) for _ in range(2)]
    tensors = [torch.ones(100_000), torch.ones(100_000)]
    order = [0, 1] if world.rank % 2 else [1, 0]
    for work in [groups[i].all_reduce(tensors[i], async_op=True) for i in order]:
        work.wait()
    assert all(tensor.eq(4).all() for tensor in tensors)


def test_threads_communicate_at_once_on_groups_of_their_own(world):
    def count(group):
        totals = [numpy.array(step) for step in range(50)]
        for total in totals:
            group.all_reduce(total)
        return totals

    groups = [world.subgroup(range(world.size)) for _ in range(3)]
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(count, groups)) == [list(range(0, 200, 4))] * 3


def test_a_waiting_thread_lets_the_others_run(world):
    side = world.subgroup(range(world.size))
    if world.rank == 0:
        before = world.stats().transfers
        with ThreadPoolExecutor(1) as threads:
            waiting = threads.submit(world.barrier)
            eventually(lambda: world.stats().transfers > before)
            assert not waiting.done()
            side.barrier()
            waiting.result()
    else:
        side.barrier()
        world.barrier()
