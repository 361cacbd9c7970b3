"""Joining packs, and loss weights alone, over rankfit's groups and under plain DDP."""

import contextlib
import os
import random
import tempfile

import numpy
import pytest
import rankfit
import torch
import torch.distributed as dist
from expect import error
from torch import nn
from torch.utils.data import DataLoader

X = -100
WEIGHTINGS = ("token", "sample", "square")
VOCABULARY = 11


@pytest.mark.parametrize("kind", [torch.tensor, numpy.array])
def test_packs_are_joined(kind):
    joined = rankfit.join_packs(
        [
            {"tokens": kind(range(8)), "boundaries": kind([0, 3, 8]), "labels": kind(range(8))},
            {
                "tokens": kind(range(20, 36))[::2],
                "boundaries": [0, 2, 7],
                "padding_mask": [0, 0, 1, 0, 0, 0, 0, 0],
            },
        ]
    )
    assert {key: value.tolist() for key, value in joined.items()} == {
        "tokens": [*range(8), *range(20, 36, 2)],
        "labels": [*range(8), 22, X, X, 28, 30, 32, X, X],
        "positions": [0, 1, 2, 0, 1, 2, 3, 4, 0, 1, 0, 0, 1, 2, 3, 0],
        "padding_mask": [i in (10, 15) for i in range(16)],
        "boundaries": [0, 3, 8, 10, 15, 16],
        "max_length": 5,
    }
    assert all(isinstance(value, type(kind([0]))) for value in joined.values())
    assert str(joined["boundaries"].dtype).endswith("int32")


def test_it_collates_for_a_loader_with_workers():
    packs = [{"tokens": torch.arange(8), "boundaries": [0, cut, 8]} for cut in (3, 2)]
    sampler = rankfit.Sampler(packs, packed_samples_per_forward=2, shuffle=False, world_size=1)
    (joined,) = DataLoader(
        packs, batch_sampler=sampler, collate_fn=rankfit.join_packs, num_workers=1
    )
    assert joined["boundaries"].tolist() == [0, 3, 8, 10, 16]


@pytest.mark.parametrize(
    ("packs", "message"),
    [
        ([], "there are no packs"),
        ({"tokens": [1]}, "pack 0 is a str; give a list of dicts"),
        ([{"labels": [1]}], "pack 0 has no 'tokens'"),
        ([{"tokens": [1], "label": [1]}], "did you mean 'labels'"),
        ([{"tokens": [1], "attention_mask": [1]}], "give its opposite as 'padding_mask'"),
        ([{"tokens": [1]}, {"tokens": [1.5]}], "tokens of pack 1 are of float"),
        ([{"tokens": [[1, 2]]}], r"the shape \(1, 2\); give one row"),
        ([{"tokens": ["a"]}], "cannot be read"),
        ([{"tokens": [1, 2], "labels": [1]}], "one row of 2, like the tokens"),
        ([{"tokens": [1, 2], "boundaries": []}], "do not start with 0"),
        ([{"tokens": [1, 2], "boundaries": [0, 3]}], "end at 3, and it has 2 tokens"),
        ([{"tokens": [1, 2], "boundaries": [0, 2**32 + 1]}], "out of range"),
    ],
)
def test_bad_packs_are_refused(packs, message):
    with error(message):
        rankfit.join_packs(packs)


def test_rows_of_plain_labels_are_sequences():
    labels = numpy.array([[1, 1, X], [1, X, X], [X, X, X]])
    (weights,) = rankfit.loss_weights([labels], "sample")
    assert weights.tolist() == [[0.25, 0.25, 0], [0.5, 0, 0], [0, 0, 0]]
    assert weights.dtype == numpy.float32
    nothing = rankfit.loss_weights([torch.full((2,), X), torch.empty(0, 3)], "square")
    assert [weights.tolist() for weights in nothing] == [[0, 0], []]


def test_weights_that_would_be_wrong_are_refused(monkeypatch):
    labels = torch.ones(2, 2, dtype=torch.int64)
    with error("give a list of all its microsteps"):
        rankfit.loss_weights(labels)
    with error("give 'token', 'sample' or 'square'"):
        rankfit.loss_weights([labels], "tokens")
    with error("microstep 0 has no 'labels'"):
        rankfit.loss_weights([{"targets": labels}])
    with error("needs the labels' shape"):
        rankfit.loss_weights([{"labels": labels, "padding_mask": [True]}])
    with error("give a rankfit.Group"):
        rankfit.loss_weights([labels], group="world")
    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with error("must add up over 2 ranks"):
        rankfit.loss_weights([labels])


def test_loss_sums_of_4_over_2_tokens_and_48_over_6_give_6_and_a_half(world):
    losses = [[[2.0, 2.0]], [[8.0], [8.0] * 5], [], [[]]][world.rank]
    before = world.stats().transfers
    weights = rankfit.loss_weights([torch.ones(len(row), dtype=int) for row in losses], group=world)
    assert world.stats().transfers == before + 1
    loss = sum((w @ torch.tensor(row) for w, row in zip(weights, losses)), torch.zeros(1))
    world.all_reduce(loss)
    assert loss.item() == 6.5


def random_packs(seed, count):
    pick = random.Random(seed)
    packs = []
    for _ in range(count):
        tokens = [pick.randrange(VOCABULARY) for _ in range(12)]
        labelled = pick.choice([0, 0.5, 1])
        packs.append(
            {
                "tokens": tokens,
                "labels": [(n + 1) % VOCABULARY if pick.random() < labelled else X for n in tokens],
                "boundaries": [0, *sorted(pick.sample(range(1, 13), pick.randint(1, 4)))],
            }
        )
    return packs


def make_model():
    torch.manual_seed(0)
    return nn.Embedding(VOCABULARY, VOCABULARY, dtype=torch.float64)


def gradient_by_definition(packs, weighting):
    model, loss, total = make_model(), 0, 0
    for pack in packs:
        for start, end in zip(pack["boundaries"], pack["boundaries"][1:]):
            tokens, labels = (torch.tensor(pack[key][start:end]) for key in ("tokens", "labels"))
            if count := (labels != X).sum().item():
                weight = count ** {"token": 0, "sample": -1, "square": -0.5}[weighting]
                loss += weight * nn.functional.cross_entropy(model(tokens), labels, reduction="sum")
                total += weight * count
    (loss / total).backward()
    return model.weight.grad


def accumulate(model, packs, weighting, per_forward, **how):
    sampler = rankfit.Sampler(packs, len(packs), packed_samples_per_forward=per_forward)
    loader = DataLoader(packs, batch_sampler=sampler, collate_fn=rankfit.join_packs)
    (step,) = sampler.steps(loader)
    for i, (batch, weights) in enumerate(zip(step, rankfit.loss_weights(step, weighting, **how))):
        waits = hasattr(model, "no_sync") and not sampler.is_last(i)
        with model.no_sync() if waits else contextlib.nullcontext():
            logits = model(batch["tokens"])
            losses = nn.functional.cross_entropy(logits, batch["labels"], reduction="none")
            (weights * losses).sum().backward()


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_summed_gradients_are_those_of_one_big_batch(world, weighting):
    for seed, per_forward in enumerate([1, 2, 4, 1, 2]):
        packs, model = random_packs(seed, 16), make_model()
        accumulate(model, packs, weighting, per_forward, group=world)
        world.all_reduce(model.weight.grad)
        expected = gradient_by_definition(packs, weighting)
        torch.testing.assert_close(model.weight.grad, expected, rtol=0, atol=1e-8)


@contextlib.contextmanager
def gloo(world):
    """Started by hand, as after mp.spawn: no variable says that there are several ranks."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if "COMM_WORLD" in name}
    with tempfile.TemporaryDirectory() as folder:
        store = world.broadcast_bytes(f"file://{folder}/store".encode()).decode()
        dist.init_process_group("gloo", store, world_size=world.size, rank=world.rank)
        try:
            yield
        finally:
            dist.destroy_process_group()
            os.environ.update(hidden)
        world.barrier()


def test_under_plain_ddp_they_are_too_with_one_exchange_per_step(world):
    def count_and_average(exchanges, bucket):
        exchanges.append(bucket)
        return hooks.allreduce_hook(None, bucket)

    from torch.distributed.algorithms.ddp_comm_hooks import default_hooks as hooks

    with gloo(world):
        for seed, weighting in enumerate(WEIGHTINGS):
            packs, exchanges = random_packs(seed, 16), []
            model = nn.parallel.DistributedDataParallel(make_model())
            model.register_comm_hook(exchanges, count_and_average)
            accumulate(model, packs, weighting, per_forward=1)
            expected = gradient_by_definition(packs, weighting)
            torch.testing.assert_close(model.module.weight.grad, expected, rtol=0, atol=1e-8)
            assert len(exchanges) == 1
