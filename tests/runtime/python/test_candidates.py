"""Each kind of candidate, through rungs, pauses and world sizes, against an unbroken training."""

import functools
import json

import candidate_scripts as scripts
import noisy_trainings as noisy
import pytest
import torch
from pages import find
from rungs import GLOBAL_BATCH, RunRanks, Search, run_forked
from trainings import EPOCHS, STEPS_PER_EPOCH, with_ddp, with_huggingface, with_lightning

STEPS = EPOCHS * STEPS_PER_EPOCH
every_framework = pytest.mark.parametrize("train", [with_ddp, with_lightning, with_huggingface])


@pytest.fixture(scope="module")
def ranks():
    by_size = {size: RunRanks(size) for size in (1, 2)}
    yield by_size
    for world in by_size.values():
        world.close()


@pytest.fixture(scope="module")
def unbroken(ranks, tmp_path_factory):
    """The weights of the same script outside a search."""

    @functools.cache
    def weights(train):
        folder = tmp_path_factory.mktemp("unbroken")
        assert not run_forked(ranks[1], train, folder, {})
        assert steps_in(folder) == list(range(1, STEPS + 1))
        return torch.load(folder / "weights")

    return weights


def steps_in(folder):
    return [int(step) for step in (folder / "steps").read_text().split()]


def distance(search, expected):
    return (torch.load(search.folder / "weights") - expected).norm() / expected.norm()


def check_starts(search, ranks, train, starts, expected):
    """A start is (world size, target, the step that is signalled, the last step it must take)."""
    done, losses = 0, []
    for world_size, target, signal_at, last in starts:
        result = search.start(ranks[world_size], train, target, signal_at=signal_at)
        assert steps_in(search.folder) == list(range(done + 1, last + 1))
        done = last
        if last < target * (STEPS_PER_EPOCH if search.unit == "epoch" else 1):
            assert result == {"paused": True}
            assert not (search.folder / "weights").exists(), "the script went on"
            continue
        assert "paused" not in result
        assert result["global_batch_size"] == GLOBAL_BATCH
        assert result["final_target"] >= target
        assert last == STEPS or distance(search, expected) > 1e-3, "it has hardly learned since"
        losses.append(result["eval_loss"])
    print("difference:", distance(search, expected))
    assert distance(search, expected) < 1e-5
    assert len(set(losses)) == len(losses), "a metric is stale"
    assert losses[-1] < losses[0]


@every_framework
def test_rungs_of_epochs_with_pauses(train, ranks, unbroken, tmp_path):
    starts = [
        (2, 1, None, 6),
        (1, 3, 8, 8),
        (2, 3, 12, 12),  # a pause at the end of an epoch
        (1, 3, 18, 18),  # the signal comes too late to matter
        (2, 4, None, 24),
    ]
    check_starts(Search(tmp_path, "epoch", EPOCHS), ranks, train, starts, unbroken(train))


@every_framework
def test_rungs_of_steps_with_a_pause(train, ranks, unbroken, tmp_path):
    starts = [
        (1, 5, None, 5),
        (2, 12, 9, 9),
        (1, 12, None, 12),  # a rung at the end of an epoch
        (2, 19, None, 19),
        (1, 24, None, 24),
    ]
    check_starts(Search(tmp_path, "step", STEPS), ranks, train, starts, unbroken(train))


@pytest.mark.parametrize("train", [with_lightning, with_huggingface])
def test_a_script_that_forgets_to_resume_is_told(train, ranks, tmp_path):
    search = Search(tmp_path, "step", STEPS)
    search.start(ranks[1], train, 1)
    with pytest.raises(AssertionError, match=r"start afresh; give \w+\(\) \w+=search.resume_path"):
        search.start(ranks[1], train, 2, resumes=False)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"accumulate_grad_batches": 1}, "search.trainer_arguments"),
        ({"max_steps": 5}, "search.trainer_arguments"),
        ({"limit_train_batches": 8}, "drop limit_train_batches"),
    ],
)
def test_lightning_settings_that_would_change_the_training_are_refused(
    ranks, tmp_path, overrides, message
):
    with pytest.raises(AssertionError, match=f"rankfit.Error: .*{message}"):
        Search(tmp_path, "step", STEPS).start(ranks[1], with_lightning, 5, **overrides)


def test_the_trainers_epoch_with_a_short_last_step_is_as_long_at_any_size(ranks, tmp_path):
    search = Search(tmp_path, "epoch", 2)
    for world_size, target, steps in (2, 1, [1, 2, 3]), (1, 2, [4, 5, 6]):
        search.start(ranks[world_size], with_huggingface, target, samples=2 * GLOBAL_BATCH + 3)
        assert steps_in(search.folder) == steps


def test_outside_a_search_sigterm_still_ends_the_training(ranks, tmp_path):
    assert "statuses [-15]" in run_forked(ranks[1], with_ddp, tmp_path, {}, signal_at=2)


def draws_in(folder, rank=0):
    path = folder / f"draws{rank}"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def check_no_replay(passes):
    numbers = [number for each in passes for row in each["rows"] for number in row[1:]]
    numbers += [number for each in passes for number in each["pass"]]
    assert len(set(numbers)) == len(numbers) > 0


@pytest.mark.parametrize(
    ("train", "kind", "workers", "world_size"),
    [
        (noisy.loop, "rankfit", 0, 1),
        (noisy.loop, "rankfit", 2, 1),
        (noisy.loop, "shuffled", 0, 1),
        (noisy.loop, "generator", 1, 1),
        (noisy.loop, "distributed", 0, 2),
        (noisy.loop, "stream", 0, 1),
        (noisy.loop, "stream", 1, 1),
        (noisy.with_lightning, "rankfit", 0, 1),
        (noisy.with_lightning, "rankfit", 1, 1),
        (noisy.with_lightning, "shuffled", 0, 1),
        (noisy.with_lightning, "distributed", 1, 1),
        (noisy.with_lightning, "stream", 0, 1),
        (noisy.with_lightning, "stream", 1, 1),
        (noisy.with_trainer, "shuffled", 0, 1),
        (noisy.with_trainer, "shuffled", 1, 1),
        (noisy.with_trainer, "stream", 1, 1),
    ],
)
def test_a_resumed_training_draws_what_an_unbroken_one_does(
    ranks, tmp_path, train, kind, workers, world_size
):
    world, given = ranks[world_size], {"kind": kind, "workers": workers}
    assert not run_forked(world, train, tmp_path, {}, **given)
    search, folders = Search(tmp_path, "step", noisy.STEPS), []
    # The rung ends with an epoch, and the pause comes within one.
    for target, signal_at in (2, None), (noisy.STEPS, 3), (noisy.STEPS, None):
        result = search.start(world, train, target, signal_at=signal_at, **given)
        assert result.get("global_batch_size") == (None if signal_at else GLOBAL_BATCH)
        folders.append(search.folder)
    for rank in range(world_size):
        unbroken = draws_in(tmp_path, rank)
        assert [each for folder in folders for each in draws_in(folder, rank)] == unbroken
        check_no_replay(unbroken)
        order = [row[0] for each in unbroken for row in each["rows"]]
        share = noisy.SAMPLES // world_size
        epochs = [tuple(order[at : at + share]) for at in range(0, len(order), share)]
        assert [len(set(epoch)) for epoch in set(epochs)] == [share] * 3


@pytest.mark.parametrize("train", [noisy.loop, noisy.with_lightning, noisy.with_trainer])
def test_a_resize_replays_no_draw_and_every_rank_counts(ranks, tmp_path, train):
    search, passes = Search(tmp_path, "step", noisy.STEPS), []
    for world_size, target in (1, 2), (2, 3), (1, noisy.STEPS):
        result = search.start(ranks[world_size], train, target)
        passes += draws_in(search.folder)
        # Rank 0 reports 1 and rank 1 reports 3. The Trainer gathers its metrics itself.
        assert train is noisy.with_trainer or result["loss"] == world_size
    check_no_replay(passes)


@pytest.mark.parametrize("train", [noisy.loop, noisy.with_lightning])
def test_a_scripts_own_loader_goes_by_epochs_and_keeps_its_world_size(ranks, tmp_path, train):
    search = Search(tmp_path, "epoch", 3)
    for target in 1, 2:
        search.start(ranks[2], train, target, kind="distributed")
        assert len(draws_in(search.folder)) == 4
    with pytest.raises(AssertionError, match=r"2 to 1; set resources.allowed_world_sizes: \[2\]"):
        search.start(ranks[1], train, 3, kind="distributed")


def test_cudas_generators_follow_the_step_too(ranks, tmp_path):
    assert not run_forked(ranks[1], scripts.draw_on_standins_for_two_gpus, tmp_path, {})


@pytest.mark.parametrize(
    ("second", "mean"),
    [({"loss": 9}, 3), ({"loss": 9, "weight": 0}, 1), ({"loss": None}, 1), ({}, 1)],
)
def test_the_result_is_the_weighted_mean_of_the_ranks_that_report(ranks, tmp_path, second, mean):
    reports = [{"loss": 1, "weight": 3}, second]
    result = Search(tmp_path, "epoch", 1).start(ranks[2], scripts.finish_with, 1, reports=reports)
    assert result == {"loss": mean, "global_batch_size": GLOBAL_BATCH}


def test_a_trainer_that_keeps_only_its_best_checkpoint_resumes_from_its_last(ranks, tmp_path):
    # With the highest loss as the best, that is the first.
    best = {"load_best_model_at_end": True, "greater_is_better": True, "save_total_limit": 1}
    best |= {"eval_strategy": "steps", "eval_steps": 4, "save_steps": 4}
    search = Search(tmp_path, "step", 12)
    for first, target in (1, 7), (8, 10), (11, 12):
        search.start(ranks[1], with_huggingface, target, **best)
        assert steps_in(search.folder) == list(range(first, target + 1))


def test_a_trainer_with_its_own_checkpoints_on_sigterm_pauses(ranks, tmp_path):
    search = Search(tmp_path, "step", STEPS)
    result = search.start(ranks[1], with_huggingface, 6, signal_at=2, enable_jit_checkpoint=True)
    assert (result, steps_in(search.folder)) == ({"paused": True}, [1, 2])


@pytest.mark.parametrize("how", ["model", "tp_size", "cp_size"])
def test_the_trainer_keeps_the_global_batch_where_ranks_share_samples(ranks, tmp_path, how):
    search = Search(tmp_path, "step", 1)
    variables = search.next_variables(1)
    assert not run_forked(
        ranks[2], scripts.share_samples_between_ranks, search.folder, variables, how=how
    )
    result = json.loads((search.folder / "result").read_text())
    assert result == {"global_batch_size": GLOBAL_BATCH, "final_target": 1}


def test_the_accelerate_recipe_resumes_at_other_sizes(ranks, tmp_path):
    def loss(search, world_size, target):
        result = search.start(
            ranks[world_size], scripts.follow_the_accelerate_recipe, target, text=text
        )
        return result["validation_loss"]

    text = find("candidates.md", "Accelerate").text
    broken = Search(tmp_path / "broken", "epoch", 3)
    losses = [loss(broken, world_size, target) for world_size, target in ((1, 1), (2, 2), (1, 3))]
    assert losses[2] == pytest.approx(loss(Search(tmp_path, "epoch", 3), 1, 3), rel=1e-5)
    assert losses[2] < losses[1] < losses[0]
