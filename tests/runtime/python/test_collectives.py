"""Every operation on every type, against a serial reference."""

import tracemalloc

import numpy
import pytest
import torch
from samples import MOVABLE, REDUCIBLE, as_kind, assert_same, in_both_frameworks, numbers, sample

# The last is beyond what the backend leaves to MPI's own reductions.
COUNTS = (0, 1, 7, 70_001)
reducible = pytest.mark.parametrize("kind", in_both_frameworks(REDUCIBLE))
movable = pytest.mark.parametrize("kind", in_both_frameworks(MOVABLE))


def reductions(size, count, kind):
    stack = torch.stack([numbers(rank, count) for rank in range(size)])
    total = stack.sum(0)
    average = total / size if "float" in kind else total // size
    results = {"sum": total, "average": average, "min": stack.amin(0), "max": stack.amax(0)}
    return [(op, as_kind(result, kind)) for op, result in results.items()]


def test_the_calls_as_the_manual_opens_with_them(world):
    tensor, shard = torch.full((3,), float(world.rank)), numpy.array([world.rank])
    gathered = numpy.empty(world.size, shard.dtype)
    batch = {"tokens": torch.tensor([world.rank])}

    world.all_reduce(tensor, op="sum")
    world.all_gather(gathered, shard)
    pair = world.subgroup([1, 2])
    if pair is not None:
        batch = pair.broadcast_batch(batch if pair.rank == 0 else None, root=0)

    assert tensor.tolist() == [6, 6, 6]
    assert gathered.tolist() == [0, 1, 2, 3]
    assert batch["tokens"].item() == [0, 1, 1, 3][world.rank]


@reducible
def test_all_reduce(world, kind):
    for count in COUNTS:
        for op, wanted in reductions(world.size, count, kind):
            tensor = sample(kind, world.rank, count)
            world.all_reduce(tensor, op)
            assert_same(tensor, wanted)


@reducible
def test_reduce_scatter(world, kind):
    for count in COUNTS:
        mine = slice(world.rank * count, (world.rank + 1) * count)
        for op, wanted in reductions(world.size, count * world.size, kind):
            whole, shard = sample(kind, world.rank, count * world.size), sample(kind, 9, count)
            world.reduce_scatter(shard, whole, op)
            assert_same(shard, wanted[mine])
            assert_same(whole, sample(kind, world.rank, count * world.size))
            world.reduce_scatter(whole[mine], whole, op)
            assert_same(whole[mine], wanted[mine])


@movable
def test_broadcast(world, kind):
    for root, count in enumerate(COUNTS):
        tensor = sample(kind, world.rank, count)
        world.broadcast(tensor, root)
        assert_same(tensor, sample(kind, root, count))


@movable
def test_all_gather(world, kind):
    for count in COUNTS:
        wanted, gathered = sample(kind, 0, world.size, count), sample(kind, 1, world.size, count)
        world.all_gather(gathered, wanted[world.rank])
        assert_same(gathered, wanted)


@movable
def test_send_and_receive(world, kind):
    for count in COUNTS:
        tensor = sample(kind, world.rank, count)
        if world.rank % 2:
            world.send(tensor, to=world.rank - 1)
        else:
            world.receive(tensor, source=world.rank + 1)
        assert_same(tensor, sample(kind, world.rank | 1, count))


def test_send_receive_around_a_ring_with_unequal_lengths(world):
    after, before = (world.rank + 1) % world.size, (world.rank - 1) % world.size
    incoming = torch.empty(300_000 * before, dtype=torch.int64)
    world.send_receive(numbers(world.rank, 300_000 * world.rank), after, incoming, before)
    assert_same(incoming, numbers(before, 300_000 * before))


@pytest.mark.parametrize("members", [[0, 1], [3, 1, 2], [0, 1, 2, 3]])
def test_sizes_around_the_backends_thresholds(world, members):
    group = world.subgroup(members)
    if group is None:
        return
    native, piece = group.size * 4096, 1 << 19
    for count in (8192, 8193, native, native + 1, piece, piece + 1, 2 * piece + 3):
        rows = numbers(count, group.size, count).int()
        tensor = rows[group.rank].clone()
        group.all_reduce(tensor)
        assert_same(tensor, rows.sum(0).int())
        group.broadcast(tensor.copy_(rows[group.rank]), root=1)
        assert_same(tensor, rows[1])
        gathered = torch.zeros_like(rows)
        group.all_gather(gathered, rows[group.rank])
        assert_same(gathered, rows)
        group.all_gather(gathered.zero_(), gathered[group.rank].copy_(rows[group.rank]))
        assert_same(gathered, rows)
    assert group.stats().scratch_bytes < 8 << 20


def test_a_count_beyond_what_an_int_holds(world):
    pair = world.subgroup([2, 3])
    if pair is not None:
        array = numpy.zeros(2**31 + 1, "uint8")
        array[-1] = world.rank
        pair.broadcast(array)
        assert array[-1] == 2


def test_all_ranks_get_the_same_bits_from_an_inexact_sum(world):
    for count in (100, 100_000):
        parts = torch.randn(world.size, count, generator=torch.Generator().manual_seed(1))
        tensor, everyones = parts[world.rank].clone(), torch.empty_like(parts)
        world.all_reduce(tensor)
        world.all_gather(everyones, tensor)
        assert_same(everyones, tensor.repeat(world.size, 1))
        torch.testing.assert_close(tensor, parts.sum(0))


def test_tensors_without_dimensions(world):
    for scalar in (torch.tensor(2.0), numpy.array(2.0)):
        world.all_reduce(scalar)
        assert scalar.item() == 8


def test_the_frameworks_meet_in_one_call(world):
    tensor = torch.ones(5) if world.rank % 2 else numpy.ones(5, "float32")
    world.all_reduce(tensor)
    gathered = numpy.zeros(20, "float32")
    world.all_gather(gathered, torch.as_tensor(tensor))
    assert gathered.tolist() == [4] * 20


@pytest.mark.parametrize("kind", ["torch.int32", "numpy.int32"])
def test_a_view_is_written_where_it_lies(world, kind):
    base = as_kind(torch.ones(3, 2), kind)
    world.all_reduce(base[1])
    assert base.tolist() == [[1, 1], [4, 4], [1, 1]]


def test_an_array_is_not_copied(world):
    array = numpy.ones(1 << 20)
    tracemalloc.start()  # NumPy reports its buffers to it
    world.all_reduce(array)
    world.broadcast(array)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < array.nbytes / 100
    assert array.min() == array.max() == 4


def test_barrier_holds_everyone_until_the_last_comes(world):
    side = world.subgroup(range(world.size))
    early = world.barrier(async_op=True) if world.rank else None
    side.barrier()
    assert early is None or not early.done()
    side.barrier()
    if early is None:
        world.barrier()
    else:
        early.wait()


@pytest.mark.parametrize("size", [0, 1, 241, 3_000_000])
def test_broadcast_bytes(world, size):
    data = numpy.random.default_rng(size).bytes(size)
    for form in (bytes, bytearray, memoryview):
        received = world.broadcast_bytes(form(data) if world.rank == 2 else None, root=2)
        assert type(received) is bytes
        assert received == data
