"""The sampler and the batch geometry, which need no backend."""

import copy
import io
import itertools
import json
import pickle
import random
import sys

import numpy
import pytest
import rankfit
import torch
from expect import error
from rankfit import Sampler
from ranks import run_command
from torch.utils.data import DataLoader

JOB_VARIABLES = ("RANK", "WORLD_SIZE", "RANKFIT_GLOBAL_BATCH", "RANKFIT_MICRO_BATCH")


@pytest.fixture(autouse=True)
def job(monkeypatch):
    for name in JOB_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    return lambda **values: [monkeypatch.setenv(name, str(n)) for name, n in values.items()]


def global_batches(ranks, state=None, **options):
    """The steps of an epoch, put together from every rank."""
    samplers = [Sampler(world_size=ranks, rank=rank, **options) for rank in range(ranks)]
    for sampler in samplers if state else ():
        sampler.load_state_dict(state)
    return [
        [index for microstep in zip(*step) for batch in microstep for index in batch]
        for step in zip(*(sampler.steps(sampler) for sampler in samplers))
    ]


def test_the_geometry_is_derived_or_refused(job):
    geometry = rankfit.batch_geometry(
        global_batch_size=64, micro_batch_size=4, accumulation_steps=2
    )
    assert geometry == rankfit.BatchGeometry(64, 4, 2, 8, 8)
    job(RANK=1, WORLD_SIZE=4, RANKFIT_GLOBAL_BATCH=64)
    geometry = rankfit.batch_geometry(packed_samples_per_forward=2)
    assert geometry == rankfit.BatchGeometry(64, 2, 8, 4, 16)
    assert geometry.packed_samples_per_forward == 2
    with error("100 does not divide into 4 ranks x micro-batch 8; use 96 or 128"):
        rankfit.batch_geometry(global_batch_size=100, micro_batch_size=8)
    with error("two names for one number"):
        rankfit.batch_geometry(micro_batch_size=4, packed_samples_per_forward=2)


def test_the_place_and_the_sizes_default_to_the_job(job):
    job(RANK=1, WORLD_SIZE=2, RANKFIT_GLOBAL_BATCH=8, RANKFIT_MICRO_BATCH=2)
    sampler = Sampler(range(21), shuffle=False, groups=[10, 11])
    assert list(sampler) == [[2, 3], [6, 7], [12, 13], [16, 17]]
    assert (sampler.rank, sampler.world_size, len(sampler), sampler.steps_per_epoch) == (1, 2, 4, 2)
    assert [sampler.is_last(microstep) for microstep in range(4)] == [False, True, False, True]
    assert Sampler(21, world_size=1).geometry.accumulation_steps == 4


@pytest.mark.parametrize("kind", [list, numpy.array, torch.tensor])
def test_groups_may_be_lists_of_indices(kind):
    groups = [kind(range(0, 20, 2)), kind(range(0)), kind(range(1, 20, 2))]
    batches = list(Sampler(20, 4, groups=groups))
    assert sorted(sum(index % 2 for index in batch) for batch in batches) == [0, 0, 4, 4]
    assert len({index for batch in batches for index in batch}) == 16
    assert list(Sampler(20, 4, groups=kind([10, 10]))) == list(Sampler(20, 4, groups=[10, 10]))


def test_the_order_depends_on_the_seed_and_the_epoch_alone():
    def order(seed, epoch):
        sampler = Sampler(100, global_batch_size=10, seed=seed)
        sampler.set_epoch(epoch)
        first = list(sampler)
        assert list(sampler) == first
        return tuple(map(tuple, first))

    assert order(7, 3) == order(7, 3)
    assert len({order(seed, epoch) for seed in range(4) for epoch in range(4)}) == 16


@pytest.mark.parametrize("seed", range(30))
def test_resuming_at_another_size_gives_the_rest_of_the_same_steps(seed):
    pick = random.Random(seed)
    groups = [pick.randrange(24, 100) for _ in range(pick.randint(1, 3))]
    options = dict(samples=sum(groups), groups=groups, global_batch_size=24, seed=seed)
    whole = global_batches(1, **options)
    before = Sampler(world_size=2, rank=1, micro_batch_size=pick.choice([1, 3, 12]), **options)
    done = pick.randrange(len(whole))
    list(itertools.islice(before.steps(before), done))
    state = json.loads(json.dumps(before.state_dict()))
    ranks, micro = pick.choice([(1, 8), (3, 2), (4, 6), (8, 1)])
    assert global_batches(ranks, state, micro_batch_size=micro, **options) == whole[done:]


@pytest.mark.parametrize("workers", [0, 2])
def test_the_state_is_what_was_trained_on_and_not_what_was_read_ahead(workers):
    def make(**place):
        sampler = Sampler(12, global_batch_size=4, micro_batch_size=2, shuffle=False, **place)
        return sampler, DataLoader(range(12), batch_sampler=sampler, num_workers=workers)

    sampler, loader = make()
    seen = [
        (batch.tolist(), last, sampler.state_dict()) for batch, last in sampler.microsteps(loader)
    ]
    assert [batch for batch, _, _ in seen[:2]] == [[0, 1], [2, 3]]
    assert [last for _, last, _ in seen] == [False, True] * 3
    places = [(state["epoch"], state["step"]) for _, _, state in seen]
    assert places == [(0, 0), (0, 1), (0, 1), (0, 2), (0, 2), (1, 0)]

    stored = io.BytesIO()
    torch.save(seen[1][2], stored)
    for rank, expected in enumerate([[[4, 5], [8, 9]], [[6, 7], [10, 11]]]):
        sampler, loader = make(world_size=2, rank=rank)
        sampler.load_state_dict(torch.load(io.BytesIO(stored.getvalue())))
        sampler.set_epoch(sampler.epoch)
        assert [batch.tolist() for batch in loader] == expected
        assert len(loader) == 3
        assert sampler.state_dict(microsteps=2)["epoch"] == 1
        sampler.set_epoch(1)
        assert len(list(loader)) == 3


def test_a_plain_loop_says_how_far_it_is():
    sampler = Sampler(40, global_batch_size=4, micro_batch_size=2)
    sampler.load_state_dict({**sampler.state_dict(), "step": 2})
    first = next(iter(sampler))
    with error(r"reads ahead.*state_dict\(microsteps=N\)"):
        sampler.state_dict()
    assert [sampler.state_dict(microsteps=n)["step"] for n in range(5)] == [2, 2, 3, 3, 4]
    assert next(iter(sampler)) == first


def test_a_loop_that_is_left_goes_on_at_its_step():
    sampler = Sampler(12, global_batch_size=4, shuffle=False)
    loader = DataLoader(range(12), batch_sampler=sampler, num_workers=1, persistent_workers=True)
    firsts = [next(sampler.steps(loader))[0][0].item() for _ in range(4)]
    assert firsts == [0, 4, 8, 0]
    assert (sampler.epoch, sampler.step) == (1, 1)


def test_reading_ahead_to_the_end_of_an_epoch_moves_nothing():
    sampler = Sampler(80, 8)
    sampler.load_state_dict({**sampler.state_dict(), "epoch": 2, "step": 7})
    assert sampler.state_dict(microsteps=0)["step"] == 7
    rest = list(sampler)
    with error("reads ahead"):
        sampler.state_dict()
    sampler.set_epoch(2)
    assert [batch for (batch,) in sampler.steps(sampler)] == rest
    state = sampler.state_dict(microsteps=0)
    assert (sampler.epoch, sampler.step) == (state["epoch"], state["step"]) == (3, 0)


def test_a_loop_that_has_lost_its_place_is_refused():
    sampler = Sampler(80, 8)
    start, early = sampler.state_dict(), iter(sampler)
    next(early)
    sampler.set_epoch(1)
    with error("started at another place"):
        next(sampler.steps(early))
    with error("moved inside its loop"):
        for _ in sampler.steps(sampler):
            sampler.load_state_dict(start)
    assert sampler.state_dict() == start


def test_a_state_belongs_to_the_members_of_its_groups():
    def sampler(*groups):
        return Sampler(80, 8, groups=groups)

    state = sampler(range(0, 80, 2), range(1, 80, 2)).state_dict()
    sampler(set(range(0, 80, 2)), numpy.arange(1, 80, 2)).load_state_dict(state)
    with error("other groups"):
        sampler(40, 40).load_state_dict(state)
    assert sampler(list(range(40)), range(40, 80)).state_dict() == sampler(40, 40).state_dict()


def test_a_stored_state_of_version_1_goes_on_with_the_same_samples():
    state = json.loads(
        '{"version": 1, "samples": 1000, "global_batch_size": 4, "seed": 7, "shuffle": 1, '
        '"groups": 2568081002867825, "epoch": 3, "step": 100}'
    )
    options = dict(samples=1000, global_batch_size=4, seed=7, groups=[600, 400])
    assert global_batches(4, state, **options)[0] == [710, 633, 805, 887]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_keeps_its_place(duplicate):
    sampler = Sampler(100, 10, world_size=2, rank=1, seed=5)
    sampler.set_epoch(2)
    next(sampler.steps(sampler))
    twin, rest = duplicate(sampler), list(sampler)
    del sampler
    assert list(twin) == rest
    assert len(rest) == 9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(samples=-1), "the number of samples is -1"),
        (dict(samples="100"), "the number of samples is '100'"),
        (dict(samples=3), "too few for one step of 4"),
        (dict(global_batch_size=None), "there is no batch size"),
        (dict(global_batch_size=0), "global_batch_size is 0"),
        (dict(global_batch_size=2**32 + 4), "global_batch_size is 4294967300"),
        (dict(micro_batch_size=2.0), "micro_batch_size is 2.0"),
        (dict(seed=-1), "seed is -1"),
        (dict(world_size=2), "give the rank too"),
        (dict(world_size=2, rank=2), "rank 2 is not among the 2"),
        (dict(groups=2), "give a list of sizes"),
        (dict(groups=[]), "the groups hold 0 samples, not 100"),
        (dict(groups=[50, range(50)]), "give one kind"),
        (dict(groups=[range(50), range(50)]), "sample 0 is in the groups twice"),
        (dict(groups=[range(1, 101)]), "sample 100 is not one of the 100"),
        (dict(groups=[numpy.where(numpy.ones(100))]), "not a flat list"),
    ],
)
def test_bad_options_are_refused(options, message):
    with error(message):
        Sampler(**{"samples": 100, "global_batch_size": 4, **options})


def test_a_foreign_state_or_loader_is_refused():
    sampler = Sampler(100, 4)
    for state, message in [
        (None, "not a sampler's state"),
        ({"version": 2, "new": []}, "has version 2"),
        ({"version": 1}, "the state's samples is None"),
        (Sampler(100, 4, seed=1).state_dict(), "saved with seed 1, and this sampler has 0"),
    ]:
        with error(message):
            sampler.load_state_dict(state)
    for loader in (range(2), range(100), DataLoader(range(100), batch_size=4)):
        with error("batch_sampler=sampler"):
            list(sampler.steps(loader))


def test_a_billion_samples_need_no_memory_backend_or_framework():
    script = """if True:
        import rankfit, resource, sys
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        sampler = rankfit.Sampler(10**9, global_batch_size=1000)
        sampler.load_state_dict({**sampler.state_dict(), "step": 999_990})
        assert len({index for batch in sampler for index in batch}) == 10_000
        assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < before + 10_000
        assert "librankfit-" not in open("/proc/self/maps").read()
        assert not {"torch", "numpy"} & set(sys.modules)
    """
    run_command(sys.executable, "-c", script)
