"""The float8 sync and all-gather, on real MPI."""

import math

import numpy
import pytest
import rankfit
import torch
from expect import error
from rankfit import float8
from rankfit.float8 import DelayedScaling, DelayedScalingConfig, DynamicScaling
from test_float8 import DTYPES, FORMATS, pytorch_codes, pytorch_scale, with_amax


def traffic(group, action):
    before = group.stats()
    action()
    return group.stats().transfers - before.transfers, group.stats().bytes - before.bytes


def weights(step, dtype=torch.float32):
    generator = torch.Generator().manual_seed(step)
    return (torch.randn(24, 50, generator=generator) * (1 + step * 5 % 7)).to(dtype)


def test_a_sync_takes_the_largest_amax_of_all_ranks(world):
    scaling = rankfit.float8.DelayedScaling(
        rankfit.float8.DelayedScalingConfig(history_len=16), "e4m3"
    )
    codes, scale = scaling.cast(with_amax(2**world.rank))
    assert (codes.dtype, scale) == (torch.uint8, 448 / 2**world.rank)
    scaling.sync(world)
    assert scaling.cast(with_amax(1))[1] == 56


def test_one_all_reduce_syncs_all_tensors_and_keeps_a_nan(world):
    scalings = [DelayedScaling() for _ in range(3 * world.size)]
    for index, scaling in enumerate(scalings):
        if index % world.size == world.rank:
            scaling.cast(with_amax((index + 1, math.nan, math.inf)[index // world.size]))
        elif index > 0:
            scaling.cast(with_amax(0.5))
    assert traffic(world, lambda: float8.sync(iter(scalings), world, async_op=True).wait())[0] == 1
    found = [(scaling.stats().history, scaling.stats().nonfinite) for scaling in scalings]
    assert found == [((1,), 0), ((2,), 0), ((3,), 0), ((4,), 0)] + [((), 1)] * 8


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_gathered_shards_equal_pytorchs_cast_of_the_whole(world, format, dtype):
    delayed, dynamic = DelayedScaling(DelayedScalingConfig(2), format), DynamicScaling(format)
    history = []
    for step in range(5):
        whole = weights(step, dtype)
        amax = whole.abs().max().item()
        for scaling, basis in ((delayed, max(history[-2:], default=amax)), (dynamic, amax)):
            codes, scale = scaling.all_gather(world, whole.chunk(world.size)[world.rank])
            assert scale == pytorch_scale(basis, format, dtype)
            assert codes.equal(pytorch_codes(whole, scale, format))
        delayed.sync(world)
        history.append(amax)


def test_the_all_gather_sends_a_quarter_of_the_bytes(world):
    shard = numpy.full(1000, world.rank + 1, "float32")
    _, plain = traffic(world, lambda: world.all_gather(numpy.empty(4000, "float32"), shard))
    delayed, dynamic = DelayedScaling(), DynamicScaling()
    for scaling in (delayed, dynamic):
        assert traffic(world, lambda s=scaling: s.all_gather(world, shard)) == (2, plain / 4 + 8)
    dynamic.observe(shard)
    float8.sync([delayed, dynamic], world)
    for scaling in (delayed, dynamic):
        assert traffic(world, lambda s=scaling: s.all_gather(world, shard)) == (1, plain / 4)
        assert scaling.stats().scale == 112


def test_several_all_gathers_in_flight(world):
    scalings = [DynamicScaling() for _ in range(3)]
    shards = [weights(step).chunk(world.size)[world.rank] for step in range(3)]
    for scaling, shard in zip(scalings, shards):
        scaling.observe(shard)
    float8.sync(scalings, world)
    started = [scaling.start_all_gather(world, shard) for scaling, shard in zip(scalings, shards)]
    for step, (codes, scale, work) in enumerate(started):
        work.wait()
        assert codes.equal(DynamicScaling().cast(weights(step))[0])
        assert scale == pytorch_scale(weights(step).abs().max().item(), "e4m3", torch.float32)


def test_a_bad_all_gather_sends_nothing(world):
    scaling = DelayedScaling()
    before = world.stats().transfers
    with error("out has 3 elements; give it 12"):
        scaling.all_gather(world, with_amax(1), out=torch.empty(3, dtype=torch.uint8))
    assert world.stats().transfers == before
    codes, scale = scaling.all_gather(world, torch.tensor(2.0**world.rank))
    assert scaling.decode(codes, scale).tolist() == [1, 2, 4, 8]


def test_resuming_at_1_then_2_then_4_ranks_changes_no_code(world):
    config = DelayedScalingConfig(history_len=3)
    steady = DelayedScaling(config)
    state = steady.state_dict()["float8"]
    for size in (1, 2, 4):
        group = world.subgroup(range(size))
        resumed = DelayedScaling(config)
        resumed.load_state_dict({"float8": world.broadcast_bytes(state)})
        for step in range(4 * size, 4 * size + 4):
            expected, expected_scale = steady.cast(weights(step))
            steady.sync()
            if group is not None:
                codes, scale = resumed.all_gather(group, weights(step).chunk(size)[group.rank])
                resumed.sync(group)
                assert scale == expected_scale and codes.equal(expected)
        state = resumed.state_dict()["float8"]
    assert state == steady.state_dict()["float8"]
