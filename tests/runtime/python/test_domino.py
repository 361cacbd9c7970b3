"""domino_forward."""

import pytest
import rankfit
import torch
from expect import error, eventually
from torch import nn


def make_layers(rank):
    """This rank's shards of three tensor-parallel blocks."""
    torch.manual_seed(rank)
    return [nn.Sequential(nn.Linear(64, 32), nn.GELU(), nn.Linear(32, 64)) for _ in range(3)]


@pytest.mark.parametrize("pack_count", [1, 2, 3])
def test_results_and_gradients_are_those_of_one_pack_after_another(world, pack_count):
    def gradients(outputs, layers):
        loss = sum(output.square().sum() for output in outputs)
        return torch.autograd.grad(loss, [p for layer in layers for p in layer.parameters()])

    torch.manual_seed(9)
    packs = [torch.randn(2, 50 + pack, 64) for pack in range(pack_count)]
    layers, serial = make_layers(world.rank), []
    for value in packs:
        for layer in layers:
            value = layer(value)
            world.all_reduce(value.detach())
        serial.append(value.tanh())
    stages = [*((layer, "all_reduce") for layer in layers), torch.tanh]
    interleaved = rankfit.domino_forward(world, packs, stages)
    assert len(interleaved) == pack_count
    assert all(map(torch.equal, serial, interleaved))
    for pair in zip(gradients(serial, layers), gradients(interleaved, layers)):
        torch.testing.assert_close(*pair)


def test_a_collective_is_in_flight_and_ends_during_the_next_compute(world):
    signals = world.subgroup(range(world.size))
    packs, started = [torch.ones(1 << 18), torch.ones(1)], []

    def compute(value):
        if value is packs[1] and world.rank == 0:
            assert not started[0].done()
            signals.barrier()
            eventually(lambda: packs[0].min() == world.size)  # with no call of the library
        elif value is packs[0] and world.rank != 0:
            signals.barrier()
        return value

    def communicate(value, stream):
        started.append(world.all_reduce(value, async_op=True, stream=stream))
        return started[-1]

    rankfit.domino_forward(world, packs, [(compute, communicate)])
    assert packs[1].item() == world.size


def test_a_stage_may_start_several_calls(world):
    def gather(value, stream):
        shard, gathered, total = value
        return [
            world.all_gather(gathered, shard, async_op=True, stream=stream),
            world.all_reduce(total, async_op=True, stream=stream),
        ]

    stages = [
        (lambda n: (torch.tensor([n * world.rank + 0.0]), torch.empty(4), torch.ones(1)), gather),
        lambda value: (value[1] + value[2]).tolist(),
    ]
    assert rankfit.domino_forward(world, [1, 2], stages) == [[4, 5, 6, 7], [4, 6, 8, 10]]
    assert rankfit.domino_forward(world, [], stages) == []


def test_mistakes_are_errors_and_leave_the_group_usable(world):
    def forward(*stages):
        return rankfit.domino_forward(world, [torch.ones(1, requires_grad=True)] * 2, stages)

    with error("stage 1 is .*; give compute"):
        forward(torch.neg, (torch.neg, "sum"))
    with error("return the Work of each call"):
        forward((torch.neg, lambda value, stream: None))
    with pytest.raises(ZeroDivisionError):
        forward((torch.neg, "all_reduce"), lambda value: 1 / 0)
    # The backward pass of exp needs its result, which the sum has overwritten.
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        forward((torch.exp, "all_reduce"))[0].backward()
    assert forward((torch.neg, "all_reduce"))[1].item() == -world.size
