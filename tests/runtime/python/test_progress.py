"""rankfit.progress() and its marks."""

import copy
import gc
import itertools
import os
import pickle
import sys
import threading
import time
import warnings
from pathlib import Path

import numpy
import pytest
import rankfit
import torch
from expect import error, eventually
from rankfit._marks import recorder
from ranks import run_command
from records import LONG, SHORT, Sleeps, SlowData, column, read_epochs, read_lines, recording
from rungs import in_a_fork
from standin_torch_cuda import StandinCuda
from torch.utils.data import DataLoader, DistributedSampler, IterableDataset


def exhaust(batches):
    return list(iter(batches))


@recording
def test_known_sleeps_give_the_known_split():
    sleeps = Sleeps()
    loader = rankfit.progress(DataLoader(SlowData(sleeps, range(10)), batch_size=4))
    for _ in range(2):
        for _ in loader:
            sleeps.sleep("compute", SHORT)
            with rankfit.timed_collective():
                with rankfit.timed_collective():
                    pass
                sleeps.sleep("collectives")
        sleeps.sleep("nowhere", 4 * LONG)
    sleeps.check("data", "compute", "collectives", "nowhere")
    assert (column("steps"), column("samples")) == ({0: 3, 1: 3}, {0: 10, 1: 10})


class OnlyIndexed:
    def __getitem__(self, index):
        return [0, 1, 2][index]


class Stream(IterableDataset):
    def __iter__(self):
        return iter(range(3))


@recording
def test_any_iterable_gives_its_own_batches():
    loaders = [[0, 1, 2], range(3), dict.fromkeys(range(3)), (i for i in range(3)), OnlyIndexed()]
    loaders += [numpy.arange(3), DataLoader(Stream()), DataLoader(range(3), num_workers=1)]
    for loader in loaders:
        assert [int(batch) for batch in rankfit.progress(loader)] == [0, 1, 2]
    assert exhaust(rankfit.progress([])) == []
    assert column("steps") == dict.fromkeys(range(len(loaders)), 3) | {len(loaders): 0}


@recording
def test_an_iterator_stays_one():
    batches = rankfit.progress(iter(range(5)), samples=2)
    assert [next(batches), next(batches)] == [0, 1]
    assert list(itertools.islice(batches, 1)) == [2]
    assert [next(batches), next(batches), next(batches, None)] == [3, 4, None]
    assert sum(column("samples").values()) == 10
    of_torch = rankfit.progress(iter(DataLoader(range(3))))
    assert (len(of_torch), next(of_torch)) == (3, 0)


@recording
def test_length_and_attributes_are_the_loaders():
    loader = DataLoader(range(10), batch_size=4)
    wrapper = rankfit.progress(loader, epoch=3)
    wrapper.note = "mine"
    assert (len(wrapper), wrapper.batch_size, loader.note) == (3, 4, "mine")
    assert not hasattr(rankfit.progress(iter([])), "__len__")
    for twin in copy.copy(wrapper), pickle.loads(pickle.dumps(wrapper)):
        assert len(exhaust(twin)) == 3
    assert column("steps") == {3: 6}


class OwnLoader(DataLoader):
    closed = 0

    def __del__(self):
        OwnLoader.closed += 1


@recording
def test_a_data_loader_stays_one_and_records_when_it_is_rebuilt():
    loader = OwnLoader(range(8), batch_size=2)
    wrapper = rankfit.progress(rankfit.progress(loader), epoch=3, samples=5)
    assert isinstance(wrapper, OwnLoader) and vars(wrapper) is vars(loader)
    rebuilt = type(wrapper)(wrapper.dataset, batch_size=4)
    assert isinstance(rebuilt, OwnLoader) and len(exhaust(rebuilt)) == 2
    assert column("samples") == {3: 10}
    del wrapper
    gc.collect()
    assert OwnLoader.closed == 0


@recording
def test_a_loader_that_accelerate_has_prepared_can_skip_batches():
    loader = rankfit.progress(DataLoader(range(8), batch_size=2))
    from accelerate import Accelerator

    accelerator = Accelerator(cpu=True)
    prepared = accelerator.prepare(loader)
    assert accelerator.prepare(prepared) is prepared and prepared.total_batch_size == 2
    ends = [accelerator.gradient_state.end_of_dataloader for _ in prepared]
    assert ends == [False, False, False, True]
    assert len(exhaust(accelerator.skip_first_batches(prepared, 3))) == 1
    assert column("samples") == {0: 8, 1: 2}


def test_outside_a_job_it_only_iterates(monkeypatch):
    monkeypatch.delenv("RANKFIT_RECORDS", raising=False)
    assert type(iter(rankfit.progress([1]))) is type(iter([]))
    assert next(rankfit.progress(iter([7]))) == 7
    with rankfit.timed_collective():
        pass


@recording
def test_bad_arguments_are_refused():
    with error("the loader is a int; give something to loop over"):
        rankfit.progress(5)
    with error("epoch is -1"):
        rankfit.progress([], epoch=-1)
    with error("samples is 1.5"):
        rankfit.progress([], samples=1.5)
    with error("what samples= returned is 'many'"):
        exhaust(rankfit.progress([0], samples=lambda _: "many"))
    with error("give a DistributedDataParallel"):
        rankfit.time_ddp("model")


@recording
def test_break_and_exceptions_end_the_epoch_and_pass_through():
    sleeps, source = Sleeps(), (i for i in range(9))

    def failing():
        yield 0
        raise OSError("the loader's own")

    for batch in rankfit.progress(source):
        if batch == 1:
            break
    sleeps.sleep("nowhere")
    assert next(source) == 2, "the user's generator was closed"
    with pytest.raises(ZeroDivisionError) as kept:
        for batch in rankfit.progress([1, 0, 1]):
            with rankfit.timed_collective():
                1 / batch
    sleeps.sleep("nowhere")
    with pytest.raises(OSError, match="the loader's own"):
        exhaust(rankfit.progress(failing()))
    sleeps.sleep("nowhere")
    for _ in rankfit.progress([0]):
        sleeps.sleep("compute")
    sleeps.check("compute", "nowhere")
    assert kept and column("steps") == {0: 2, 1: 2, 2: 1, 3: 1}


@recording
def test_epochs_are_numbered_by_the_user_or_the_sampler():
    given = rankfit.progress([0], epoch=40)
    exhaust(given), exhaust(given)
    sampler = DistributedSampler(range(4), 1, 0)
    for epoch in 7, 9:
        sampler.set_epoch(epoch)
        exhaust(rankfit.progress(DataLoader(range(4), sampler=sampler)))
    exhaust(rankfit.progress(DataLoader(range(4), sampler=sampler)))  # set_epoch() forgotten
    ours = rankfit.Sampler(8, 4, 2, world_size=1)
    ours.set_epoch(20)
    exhaust(rankfit.progress(DataLoader(range(8), batch_sampler=ours)))
    assert list(column("samples").items()) == [
        (40, None),
        (41, None),
        (7, 4),
        (9, 4),
        (10, 4),
        (20, 8),
    ]


@recording
def test_a_look_at_the_first_batch_takes_no_epochs_number():
    for loader in rankfit.progress(range(3)), rankfit.progress(range(3), epoch=5):
        next(iter(loader))
        exhaust(loader), exhaust(loader)
    assert column("steps") == {0: 4, 1: 3, 5: 4, 6: 3}


@recording
def test_loaders_side_by_side_or_one_inside_another_share_an_epoch():
    for _ in range(2):
        exhaust(zip(rankfit.progress([0, 1], samples=1), rankfit.progress(range(9), samples=10)))
    exhaust(rankfit.progress(rankfit.progress([0, 1], samples=100), samples=3))
    for _ in range(2):
        exhaust(zip(rankfit.progress([0], samples=1), rankfit.progress([0], samples=4)))
    assert column("samples") == {0: 22, 1: 22, 2: 6, 3: 5, 4: 5}


class Lazy:
    def __init__(self, shape):
        self.find_shape = shape

    @property
    def shape(self):
        return self.find_shape()


@recording
def test_samples_are_counted_only_where_that_is_certain():
    rows, labels = torch.zeros(5, 3), torch.zeros(5)
    cases = [
        (DataLoader(rows, batch_size=2, drop_last=True), 4),
        (DataLoader(rows, batch_size=2, collate_fn=str), 5),
        (DataLoader(rows, batch_sampler=[[0], [1, 2]]), 3),
        (DataLoader(Stream(), batch_size=2), 3),
        ([{"x": rows, "more": [labels.numpy(), "text"]}], 5),
        ([rows], None),  # it may be five samples, or five points in time
        ([(rows.T, labels)], None),
        ([(Lazy(lambda: (float("nan"), 3)), Lazy(lambda: (float("nan"),)))], None),
        ([(Lazy(lambda: (None, 3)), Lazy(lambda: (None,)))], None),
        ([Lazy(lambda: 1 / 0)], None),
    ]
    for loader, _ in cases:
        exhaust(rankfit.progress(loader))
    exhaust(rankfit.progress([labels + 1], samples=lambda batch: batch.long().sum()))
    assert list(column("samples").values()) == [count for _, count in cases] + [5]


@recording
def test_a_child_forked_in_training_records_nothing():
    for _ in rankfit.progress(range(2)):
        assert in_a_fork(lambda: exhaust(rankfit.progress(range(9))), {}, Path.cwd(), {}) == 0
    assert column("steps") == {0: 2}


@recording
def test_threads_that_loop_at_once_get_all_their_batches():
    cuda, totals = StandinCuda(), []
    sys.setswitchinterval(1e-6)

    def loop():
        total = 0
        for _ in range(300):
            for batch in rankfit.progress([1, 2]):
                with rankfit.timed_collective():
                    total += batch
        totals.append(total)

    threads = [threading.Thread(target=loop) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    recorder.close()
    assert totals == [900] * 4 and cuda.made
    assert sum(column("steps").values()) > 0


@recording
def test_on_the_standin_a_wait_behind_queued_work_is_compute_and_blocks_nothing():
    cuda = StandinCuda(device=1)
    for batch in rankfit.progress(SlowData(Sleeps(), range(4))):
        if batch == 0:
            cuda.launch(1000)
        if batch == 3:
            cuda.finish()
            cuda.launch(0.2)
    eventually(lambda: time.monotonic() > cuda.busy_until)
    recorder.close()
    epoch = read_epochs()[0]
    assert epoch["compute"] >= 3 * LONG + 0.2 - 1e-3


@recording
def test_on_the_standin_the_gpus_idle_time_is_data():
    cuda, sleeps = StandinCuda(), Sleeps()

    def loader():
        for batch in range(3):
            yield batch
            eventually(lambda: time.monotonic() > cuda.busy_until)
            sleeps.sleep("data")

    for _ in rankfit.progress(loader()):
        cuda.launch(LONG)
        sleeps.slept["compute"] += LONG - 1e-3
    recorder.close()
    sleeps.check("data", "compute")


@recording
def test_on_the_standin_a_marked_collective_takes_the_streams_time_not_the_hosts():
    cuda = StandinCuda()
    for _ in rankfit.progress(range(2)):
        cuda.launch(0.1)
        with rankfit.timed_collective():
            cuda.launch(LONG)
    recorder.close()
    epoch = read_epochs()[0]
    assert epoch["collectives"] >= 2 * LONG - 1e-4
    assert epoch["compute"] >= 0.2 - 1e-3


@recording
def test_on_the_standin_a_capture_or_a_failed_gpu_is_left_alone():
    cuda = StandinCuda()
    for batch in rankfit.progress(range(3)):
        with rankfit.timed_collective():
            cuda.capturing = batch == 1
    for _ in rankfit.progress(range(3)):
        cuda.error = RuntimeError("CUDA error")
    _, _, epoch, *_, last = read_lines()
    assert (epoch["steps"], last["type"], last["reason"]) == (3, "probe_off", "CUDA has failed")


def run_script(folder, script, *prefix, **options):
    command = [*prefix, sys.executable, "-c", f"import contextlib, os, rankfit\n{script}"]
    return run_command(*command, cwd=folder, RANKFIT_RECORDS=str(folder), **options)


def test_the_interpreters_exit_ends_the_epoch(tmp_path):
    script = "p = rankfit.progress([0, 1]); list(p); kept = iter(p); next(kept); exit(3)"
    assert run_script(tmp_path, script, status=3) == ""
    assert {n: each["steps"] for n, each in read_epochs(tmp_path).items()} == {0: 2, 1: 1}


def test_a_missing_folder_goes_unnoticed(tmp_path):
    script = "print(list(rankfit.progress([1])))"
    assert run_script(tmp_path, script, "env", "RANKFIT_RECORDS=absent") == "[1]\n"
    assert not any(tmp_path.iterdir())


ON_MPI = """
import numpy, pathlib, time
with rankfit.init() as world:
    os.environ["RANKFIT_RECORDS"] += f"/{world.rank}"
    for mark in contextlib.nullcontext, rankfit.timed_collective:
        flag = pathlib.Path(mark.__name__)
        for _ in rankfit.progress([0]):
            if world.rank == 0:
                flag.touch()
            else:
                while not flag.exists():
                    time.sleep(0.005)
                time.sleep(0.5)
            with mark():
                world.all_reduce(numpy.ones(1))
            time.sleep(0.1)
"""


def test_on_mpi_the_wait_for_a_late_peer_is_collectives_and_counts_once(tmp_path):
    for rank in "01":
        (tmp_path / rank).mkdir()
    run_script(tmp_path, ON_MPI, "mpiexec", "-n", "2", RANKFIT_BACKEND="mpi")
    assert [read_lines(tmp_path / rank)[0]["rank"] for rank in "01"] == [0, 1]
    for epoch in 0, 1:
        waits, late = (read_epochs(tmp_path / rank)[epoch] for rank in "01")
        assert waits["collectives"] > 0.1 and waits["compute"] >= 0.099
        assert late["compute"] >= 0.599


@recording
def test_the_wait_for_a_late_peer_in_ddp_is_collectives():
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    peer = os.fork()
    rank = int(peer == 0)
    torch.distributed.init_process_group(
        "gloo", f"file://{Path.cwd()}/store", rank=rank, world_size=2
    )
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2))
    if rank == 1:
        eventually(Path("waiting").exists)
        time.sleep(0.5)
        model(torch.ones(2)).sum().backward()
        eventually(Path("done").exists)
        os._exit(0)
    sleeps = Sleeps()
    rankfit.time_ddp(model)
    rankfit.time_ddp(model)
    with warnings.catch_warnings(action="error"):
        torch.save(model.module, "model")
    model.module.weight.register_hook(lambda _: sleeps.sleep("compute") or Path("waiting").touch())
    for _ in rankfit.progress([0]):
        model(torch.ones(2)).sum().backward()
        sleeps.sleep("compute")
    Path("done").touch()
    os.waitpid(peer, 0)
    sleeps.check("compute")
    assert read_epochs()[0]["collectives"] > 0.1
