"""Stopping on a signal: the agreement, the loader's workers, and what a candidate refuses."""

import json
import math
import multiprocessing
import os
import signal
import sys
import time
from unittest import mock

import numpy
import pytest
import rankfit
import rankfit.search
import torch
from expect import error
from ranks import PATIENCE, run_command
from rungs import RunRanks, Search, run_forked, run_prefix, signal_my_group
from torch.utils.data import DataLoader


@pytest.fixture(scope="module")
def rank():
    ranks = RunRanks(1)
    yield ranks
    ranks.close()


def load_through_a_signal(method, name):
    rankfit.stop_on_signal(signal.Signals[f"SIG{name}"])
    loader = DataLoader(
        range(20), num_workers=1, multiprocessing_context=method, persistent_workers=True
    )
    batches = iter(loader)
    assert not rankfit.should_stop()
    signal_my_group(name)  # a spawned worker is still importing
    assert next(batches) == 0
    signal_my_group(name)
    assert [int(batch) for batch in batches] == list(range(1, 20))
    assert rankfit.should_stop()

    # The interpreter's exit does this, and waits.
    (worker,) = multiprocessing.active_children()
    worker.terminate()
    worker.join(PATIENCE)
    assert worker.exitcode == 0


@pytest.mark.parametrize(
    ("method", "name"),
    [("fork", "TERM"), ("fork", "USR1"), ("spawn", "TERM"), ("forkserver", "TERM")],
)
def test_a_worker_outlives_the_signal_but_obeys_its_rank(rank, tmp_path, method, name):
    assert not run_forked(rank, load_through_a_signal, tmp_path, {}, method=method, name=name)


def terminate_other_children():
    rankfit.stop_on_signal()
    for method, daemon in ("fork", True), ("forkserver", True), ("forkserver", False):
        context = multiprocessing.get_context(method)
        child = context.Process(target=time.sleep, args=(PATIENCE,), daemon=daemon)
        child.start()
        child.terminate()
        child.join(PATIENCE)
        assert child.exitcode == -signal.SIGTERM
    assert not signal.pthread_sigmask(signal.SIG_BLOCK, [])


def test_terminate_still_ends_any_other_process(rank, tmp_path):
    assert not run_forked(rank, terminate_other_children, tmp_path, {})


ON_A_RANKFIT_GROUP = """
import os, signal, rankfit.search, torch
with rankfit.init() as world:
    sampler = rankfit.Sampler(160)
    candidate = rankfit.search.Candidate(sampler, steps=1, group=world)
    candidate.track(model=torch.nn.Linear(1, 1))
    for epoch in candidate.epochs():
        for batch, last in candidate.microsteps(sampler):
            if last and candidate.step == 13 and world.rank == 1:
                signal.raise_signal(signal.SIGTERM)
"""


def test_a_candidate_on_a_rankfit_group_pauses_and_exits_cleanly(tmp_path):
    search = Search(tmp_path, "step", 50)
    command = *run_prefix(2), sys.executable, "-c", ON_A_RANKFIT_GROUP
    run_command(*command, RANKFIT_BACKEND="mpi", **search.next_variables(50))
    assert search.result() == {"paused": True}
    position = torch.load(search.folder / "checkpoint/checkpoint.pt")["sampler"]
    assert (position["epoch"], position["step"]) == (1, 3)


def test_on_a_torch_group_of_gpus_the_host_waits_only_for_the_previous_answer(monkeypatch):
    """Stand-ins take the place of CUDA's events and of NCCL, and the tensors stay on the CPU."""
    events, full = [], torch.full

    def new_event():
        events.append(mock.Mock())
        return events[-1]

    distributed = mock.Mock(ProcessGroup=mock.Mock)
    distributed.get_backend_config.return_value = "cuda:nccl"
    distributed.get_world_size.return_value = 2
    monkeypatch.setattr("rankfit._torch_group.torch_distributed", lambda: distributed)
    monkeypatch.setattr("rankfit._stop._requested", False)
    monkeypatch.setattr(torch, "full", lambda *given, dtype, device: full(*given, dtype=dtype))
    monkeypatch.setattr(torch.cuda, "Event", new_event)
    assert not rankfit.should_stop() and not rankfit.should_stop()
    distributed.all_reduce.side_effect = lambda total, group: total.add_(1)  # the peer's request
    assert not rankfit.should_stop()
    assert [event.synchronize.called for event in events] == [True, True, False]
    assert rankfit.should_stop()
    other_group = mock.Mock()
    assert rankfit.should_stop(other_group, wait=True) and events[-1].synchronize.called
    assert rankfit.should_stop(other_group)


def test_signals_that_cannot_be_caught_are_refused():
    with error("signal 9 cannot request a stop"):
        rankfit.stop_on_signal(signal.SIGKILL)
    with error("the signal is 'TERM'; give a whole number"):
        rankfit.stop_on_signal("TERM")


def test_ranks_with_no_group_cannot_agree(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "0")
    with error("the stop must be agreed over 2 ranks; give the data-parallel group"):
        rankfit.should_stop()


@pytest.fixture
def search(tmp_path, monkeypatch):
    search = Search(tmp_path, "epoch", 8)
    for name, value in search.next_variables(2).items():
        monkeypatch.setenv(name, value)
    return search


def test_the_rung_is_the_environments(search, monkeypatch):
    folder = search.folder / "checkpoint"
    rung = rankfit.search.Rung("only", "only-1", "epoch", 2, 8, folder, None)
    assert rankfit.search.current_rung() == rung
    monkeypatch.delenv("RANKFIT_RESULT")
    assert rankfit.search.current_rung() is None


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("RANKFIT_TARGET", "1.5", "RANKFIT_TARGET is '1.5'; give a whole number from 1"),
        ("RANKFIT_FINAL", "1", "RANKFIT_FINAL is '1'; give a whole number from 2"),
        ("RANKFIT_UNIT", "hour", "give 'epoch' or 'step'"),
        ("RANKFIT_CHECKPOINT_DIR", "", "but RANKFIT_CHECKPOINT_DIR is not"),
    ],
)
def test_a_broken_rung_is_refused(search, monkeypatch, name, value, message):
    monkeypatch.setenv(name, value)
    with error(message, "setup"):
        rankfit.search.current_rung()


def test_a_result_holds_numbers_of_any_kind_exactly(search):
    with error("the metric 'loss' is tensor.*give a single number"):
        rankfit.search.write_result({"loss": torch.zeros(2)})
    with error("the metric 'loss' is '1'"):
        rankfit.search.write_result({"loss": "1"})
    given = {'val/"é"\\': 0.1, "tensor": torch.ones(1, requires_grad=True), "n": numpy.int64(3)}
    rankfit.search.write_result({**given, "lost": math.inf})
    result = json.loads((search.folder / "result").read_text())
    assert result == {'val/"é"\\': 0.1, "tensor": 1, "n": 3, "lost": math.inf}


def misuse_a_candidate():
    from torch.distributed.fsdp import fully_shard

    sampler = rankfit.Sampler(64)
    with error("give a rankfit.Sampler, or the loader"):
        rankfit.search.Candidate(torch.utils.data.DistributedSampler(range(64), 1, 0), epochs=1)
    with error("a loader without a length has no epochs; use steps=, and `unit: step`"):
        rankfit.search.Candidate(iter(range(64)), steps=1)
    with error("a step takes 4 batches"):
        rankfit.search.Candidate(range(3), epochs=1)
    with error("as epochs= or as steps="):
        rankfit.search.Candidate(sampler)
    candidate = rankfit.search.Candidate(sampler, epochs=1)
    assert (candidate.target_steps, candidate.final_steps) == (8, 32)
    with error("nothing would be saved"):
        next(candidate.epochs())
    with error("rate cannot be saved"):
        candidate.track(rate=0.1)
    with error("model is sharded"):
        candidate.track(model=fully_shard(torch.nn.Linear(2, 2)))
    candidate.track(model=torch.nn.Linear(2, 2))
    with error("epoch 0 took no step"):
        list(candidate.epochs())
    with error("the weight is 'all'; give a number"):
        candidate.finish(weight="all")
    candidate.finish()

    os.environ["RANKFIT_RESUME_DIR"] = os.environ["RANKFIT_CHECKPOINT_DIR"]
    with error(r"holds \['model', 'sampler'\], but the script tracks \['network', 'sampler'\]"):
        rankfit.search.Candidate(sampler, epochs=1).track(network=torch.nn.Linear(2, 2))


def test_a_candidate_refuses_what_would_lose_or_repeat_work(rank, tmp_path):
    Search(tmp_path, "epoch", 8).start(rank, misuse_a_candidate, 2)
