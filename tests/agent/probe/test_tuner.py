"""The tuner's decisions, on a model of a loader, so that no machine's load can change them."""

import importlib.util
import random
from pathlib import Path
from typing import NamedTuple

import pytest

PATH = Path(__file__).resolve().parents[3] / "agent/probe/_rankfit_probe/workers/tuner.py"
SPEC = importlib.util.spec_from_file_location("tuner", PATH)
tuner = importlib.util.module_from_spec(SPEC)
SPEC.loader.exec_module(tuner)


class Model(NamedTuple):
    """Times are one batch's. The rank may see more CPUs than it gets, and storage may saturate."""

    step: float
    cpu: float
    sleep: float
    cpus: int = 8
    seen_cpus: int = 8
    reads_at_once: int = 1000

    def interval(self, count):
        limits = (self.cpu + self.sleep) / count, self.cpu / self.cpus
        return max(self.step, *limits, self.sleep / self.reads_at_once)

    def batch(self, count, noise):
        interval = self.interval(count)
        making = count * interval if interval > self.step else self.cpu + self.sleep
        queued = making - self.cpu - self.sleep if interval == self.cpu / self.cpus else 0
        late = (interval - self.step) * noise
        return tuner.Batch(self.step + late, late, making * noise, self.cpu * noise, queued * noise)


def counts_of(phases, own=1, room=(1000, "memory"), seed=0, stall_at=None):
    """The count at each step, and the tuner. Batches under way at a change are left out."""
    chosen, counts, skipped, draws = tuner.Tuner(own, 4), [], own, random.Random(seed)
    for model, steps in phases:
        for _ in range(steps):
            counts.append(before := chosen.count)
            batch = model.batch(before, draws.uniform(0.8, 1.2))
            if len(counts) == stall_at:
                batch = batch._replace(interval=5.1, late=5, making=5)
            if (skipped := skipped - 1) < 0:
                chosen.add(batch)
                if chosen.has_seen_enough(True):
                    chosen.decide(model.seen_cpus, lambda _: room)
                    skipped = 2 * before + chosen.count if chosen.count != before else 0
    return counts, chosen


def changes(counts):
    return sum(a != b for a, b in zip(counts, counts[1:]))


MODELS = {
    "enough CPUs": (Model(0.1, 0.55, 0), None),
    "too few CPUs": (Model(0.1, 2, 0), "cpus"),
    "CPUs shared with other ranks": (Model(0.1, 2, 0, 6, 24), "cpus"),
    "slow storage": (Model(0.1, 0.05, 3, 2, 2), None),
    "saturated storage": (Model(0.1, 0.01, 2, reads_at_once=6), "no_gain"),
    "quick steps": (Model(0.004, 0.004, 0.02), None),
    "one is enough": (Model(0.1, 0.05, 0), None),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", MODELS)
def test_it_nears_the_best_count_in_200_steps_and_settles(name, seed):
    model, limit = MODELS[name]
    counts, chosen = counts_of([(model, 10000)], seed=seed)
    fewest = next(n for n in range(1, 200) if model.interval(n) == model.interval(200))
    assert model.interval(200) / model.interval(min(counts[200:])) >= 0.95
    assert counts[-1] <= 2 * fewest and chosen.limit == limit
    assert changes(counts[300:]) <= 4


def test_idle_workers_go_and_come_back_when_they_are_needed():
    quick, slow = Model(0.1, 0.12, 0), Model(0.1, 0.1, 1)
    counts, _ = counts_of([(quick, 1000), (slow, 1000)], own=16)
    assert counts[999] == 2 and changes(counts[:1000]) == 1
    assert slow.interval(counts[-1]) == slow.step


def test_far_more_workers_than_cpus_are_cut():
    model = Model(0.1, 2, 0, 4, 4)
    counts, _ = counts_of([(model, 2000)], own=32)
    assert 4 <= counts[-1] <= 7 and changes(counts) == 1


def test_slow_first_steps_do_not_pass_for_a_rise_that_failed():
    counts, _ = counts_of([(Model(0.05, 0.01, 0.3), 7), (Model(0.01, 0.01, 0.3), 200)])
    assert counts[-1] >= 31


def test_one_stall_changes_nothing():
    counts, _ = counts_of([(Model(0.1, 0.15, 0), 2000)], own=2, stall_at=500)
    assert set(counts) == {2}


def test_a_need_that_keeps_changing_does_not_make_it_swing():
    phases = [(Model(0.1, 0.1, 0), 1500), (Model(0.1, 0.1, 0.7), 1500)]
    counts, _ = counts_of(phases * 12)
    assert changes(counts[len(counts) // 2 :]) == 0


def test_it_stays_within_its_room_and_says_so():
    counts, chosen = counts_of([(Model(0.1, 0.01, 3), 1000)], room=(5, "shared_memory"))
    assert max(counts) == 5 and chosen.limit == "shared_memory"
