"""Subgroups, meshes and their life."""

import copy
import os
import pickle
from unittest import mock

import numpy
import pytest
import rankfit
from expect import error


def world_ranks_in(group, world):
    members = numpy.empty(group.size, "int64")
    group.all_gather(members, numpy.array([world.rank]))
    return members.tolist()


def test_the_world(world):
    assert (world.rank, world.size) == (int(os.environ["OMPI_COMM_WORLD_RANK"]), 4)
    assert (world.name, world.backend, world.device, world.failed) == ("world", "mpi", None, False)
    assert repr(world) == f"<rankfit.Group 'world': rank {world.rank} of 4 on mpi>"


def test_overlapping_subgroups_with_roots_that_are_not_rank_0(world):
    for members, root in (([3, 1, 0], 1), ([1, 2, 3], 2)):
        group = world.subgroup(members, name="trio")
        assert (group is not None) == (world.rank in members)
        if group is not None:
            value = numpy.array(world.rank)
            group.broadcast(value, root)
            assert value == members[root]
            assert (group.name, group.rank) == ("trio", members.index(world.rank))
            assert world_ranks_in(group, world) == members


def test_ranks_convert_both_ways_through_nested_groups(world):
    inner = world.subgroup([3, 2, 1, 0]).subgroup(numpy.array([0, 2]))
    assert (inner is not None) == (world.rank in (3, 1))
    if inner is not None:
        assert [inner.to_world_rank(rank) for rank in range(2)] == [3, 1]
        assert [inner.from_world_rank(rank) for rank in range(4)] == [None, 1, None, 0]
        with error("has no rank 2; it has 0 to 1"):
            inner.to_world_rank(2)
        with error("the root is 3; give a rank of this group, from 0 to 1, not a world rank"):
            inner.broadcast(numpy.zeros(1), root=3)


@pytest.mark.parametrize(
    ("tensor", "pipeline", "loading"),
    [(1, 1, [0, 1, 2, 3]), (2, 1, [0, 2]), (4, 1, [0]), (2, 2, [0, 2]), (1, 4, [0, 3])],
)
def test_mesh(world, tensor, pipeline, loading):
    mesh = world.mesh(tensor, pipeline)
    grid = numpy.arange(4).reshape(pipeline, -1, tensor)
    p, d, t = numpy.argwhere(grid == world.rank)[0]
    assert world_ranks_in(mesh.tensor, world) == grid[p, d, :].tolist()
    assert world_ranks_in(mesh.data, world) == grid[p, :, t].tolist()
    assert world_ranks_in(mesh.pipeline, world) == grid[:, d, t].tolist()
    assert mesh.loads == (world.rank in loading)


def test_a_mesh_defaults_to_the_jobs_request(world):
    with mock.patch.dict(os.environ, RANKFIT_TENSOR_PARALLEL="2"):
        asked, overridden = world.mesh(), world.mesh(tensor=4)
    assert (asked.tensor.size, overridden.tensor.size, world.mesh().tensor.size) == (2, 4, 1)


def test_a_group_of_one_transfers_nothing(world):
    alone = world.mesh().tensor
    array, result = numpy.arange(3.0), numpy.empty(3)
    alone.all_reduce(array, "average")
    alone.all_gather(result, array, async_op=True).wait()
    alone.barrier()
    assert result.tolist() == [0, 1, 2]
    assert alone.broadcast_bytes(b"abc") == b"abc"
    assert alone.broadcast_batch({"x": array})["x"] is array
    assert alone.broadcast_batch(None) is None
    assert alone.stats() == rankfit.Stats(transfers=0, bytes=0, scratch_bytes=0, wait_seconds=0)


def test_stats_count_transfers_and_bytes(world):
    group = world.subgroup(range(world.size))
    group.all_reduce(numpy.zeros(100, "float32"))
    group.all_gather(numpy.zeros(8), numpy.zeros(2))
    stats = group.stats()
    assert (stats.transfers, stats.bytes) == (2, 464)
    assert stats.wait_seconds > 0


def test_bad_lists_and_sizes_are_refused_and_the_world_goes_on(world):
    for pattern, call in {
        "list of ranks is empty": lambda: world.subgroup([]),
        "rank 1 is in the list twice": lambda: world.subgroup([1, 1]),
        "the member is 4; give a rank of this group": lambda: world.subgroup([0, 4]),
        "a member is 0.5; give a whole number": lambda: world.subgroup([0.5]),
        "the ranks are 2; give a list": lambda: world.subgroup(2),
        "the name is 7; give a str": lambda: world.subgroup([0], name=7),
        "tensor parallel 3 x pipeline parallel 1 does not divide the 4": lambda: world.mesh(3),
        "sizes start at 1": lambda: world.mesh(0),
    }.items():
        with error(pattern):
            call()
    assert world_ranks_in(world, world) == [0, 1, 2, 3]


def test_a_subgroup_outlives_its_parent_but_not_the_world(world):
    with world.subgroup(range(world.size)) as parent:
        child = parent.subgroup(range(world.size))
    assert world_ranks_in(child, world) == [0, 1, 2, 3]
    world.close()
    for group in (world, parent, child):
        for call in (
            group.barrier,
            group.stats,
            group.mesh,
            lambda group=group: group.all_reduce(numpy.zeros(1), async_op=True),
            lambda group=group: group.subgroup([0]),
            lambda group=group: group.broadcast_bytes(b""),
            lambda group=group: group.broadcast_batch(None),
        ):
            with error(f"group '{group.name}' is closed; close it, or its world, after its last"):
                call()
        group.abort()
        group.close()


def test_a_group_cannot_be_copied(world):
    for duplicate in (pickle.dumps, copy.copy, copy.deepcopy):
        with error("belongs to its process"):
            duplicate(world)
