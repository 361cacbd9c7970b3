"""Each kind of candidate, through rungs, pauses and world sizes, against an unbroken training."""

import functools

import pytest
import torch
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
