"""What a report asks for next, on made-up records, and where following it leads."""

import json
import math
import re
from dataclasses import dataclass, replace

import pytest
from scenes import FOLDER, Rank, job, line, monitor_head, ranks, write
from test_verdict import report, run, told

SET = {"state": "set", "workers": 2, "own_workers": 1}
BUSY_GPU = [{"busy": 49}]  # of 50 s in steps


@pytest.fixture(autouse=True)
def as_the_plugin_asks(empty_home, monkeypatch):
    monkeypatch.setenv("RANKFIT_PROTOCOL", "2")


def tuned(workers, limit=None):
    return {"state": "tuned", "workers": workers, "own_workers": 1, "limit": limit}


def left(workers, reason):
    return {"state": "left", "workers": workers, "own_workers": workers, "reason": reason}


def auto_takes():
    """As the next submission finds it, in the job's summary."""
    return int(re.search(r"workers=(\d+)", run("learn-workers"))[1])


@dataclass
class Training:
    """A batch's costs, in units of the GPU's step."""

    cpu: float
    sleep: float = 0
    own: float = 0.1
    spins: bool = False
    own_workers: int | None = None  # if the loader is left alone
    most_batches: float = math.inf  # that the storage gives

    def submit(self, cpus, rank_cpus=0, noise=1):
        """Writes the records of a run under auto, and returns its duty."""
        cpu, own = self.cpu * noise, 1 if self.spins else self.own
        by_cpus = cpus / (cpu + max(own - rank_cpus, 0))
        duty, limit = min((1, None), (by_cpus, "cpus"), (self.most_batches, "no_gain"))
        workers = self.own_workers or math.ceil(duty * (cpu + self.sleep) * 1.1)
        duty = min(duty, workers / (cpu + self.sleep))
        waiting = 1 - duty * (cpu + self.sleep) / workers if duty == by_cpus < 1 else 0
        rank = Rank(
            compute=1000 * duty,
            data=1000 * (1 - duty),
            planned=cpus,
            rank_cpus=rank_cpus,
            workers=workers,
            busy=duty * cpu / workers,
            waiting=waiting,
            own=duty * own,
            loader=left(workers, "iterable") if self.own_workers else tuned(workers, limit),
        )
        job([rank], devices=[{"busy": 990 * duty}], submit_dir=str(FOLDER.cwd()))
        return duty


@pytest.mark.parametrize(
    ("training", "least", "most", "duty"),
    [
        (Training(cpu=0.4, sleep=14), 1, 1, 1),
        (Training(cpu=1.7), 2, 3, 1),
        (Training(cpu=5.1), 6, 7, 1),
        (Training(cpu=3, sleep=9, own=0.6), 4, 5, 1),
        (Training(cpu=3, sleep=40, most_batches=0.25), 1, 2, 0.25),
        (Training(cpu=6, own_workers=2), 3, 3, 1 / 3),
        (Training(cpu=6, own_workers=8), 7, 8, 1),
    ],
)
@pytest.mark.parametrize("first", [1, 24])
def test_auto_finds_the_cpus_in_one_step_and_stays(training, least, most, duty, first):
    training.submit(first)
    taken = [auto_takes()]
    for noise in (1, 1.04, 0.96, 1.04, 0.96):
        assert training.submit(taken[-1], noise=noise) >= 0.95 * duty
        taken.append(auto_takes())
    assert all(least <= each <= most for each in taken) and len(set(taken[2:])) == 1


def test_spinning_is_no_need_and_gets_a_cpu_of_its_own():
    training = Training(cpu=2.5, spins=True)
    assert training.submit(3) < 0.9 and auto_takes() == 3
    found = report()
    assert found["suggested_options"] == ["--dp-workers=auto", "--dp-rank-cpus=1"]
    assert "spins while it waits for its GPU" in found["advice"]
    assert training.submit(3, rank_cpus=1) == 1 and auto_takes() == 3
    # A cut leaves room for it.
    training.submit(12)
    assert auto_takes() == 4 and training.submit(4) == 1


@pytest.mark.parametrize(
    ("fields", "devices", "options"),
    [
        ({}, BUSY_GPU, ["--dp-workers=5", "--dp-rank-cpus=1"]),
        ({"rank_cpus": 1}, BUSY_GPU, ["--dp-workers=5"]),
        ({}, [], ["--dp-workers=6"]),  # Nothing tells it from work.
        ({}, [{"busy": 30}], ["--dp-workers=6"]),  # It is work.
    ],
)
def test_a_busy_thread_spins_only_beside_a_busy_gpu(fields, devices, options):
    job(ranks(1, compute=50, data=50, own=0.5, **fields), devices=devices)
    assert report()["suggested_options"] == options


def test_a_thread_that_its_workers_keep_off_the_cpu_needs_no_larger_batch():
    job(ranks(1, compute=100, own=0.55, own_wait=0.45), devices=[{"busy": 60}])
    found = report()
    assert (found["diagnosis"], found["suggested_options"]) == ("host_bound", ["--dp-rank-cpus=1"])
    assert "batch" not in found["advice"]


def test_a_number_that_is_copied_keeps_the_workers_that_hid_the_storage():
    for loader in (tuned(16), SET | {"workers": 16}, left(16, "depends_on_count")):
        job(ranks(1, compute=100, planned=16, workers=16, busy=0.02, loader=loader))
        found = report()
        assert (found["diagnosis"], found["warnings"]) == ("cpus_idle", [])
        assert (found["workers"]["suggested"], found["loader"]["cpus_for_auto"]) == (16, 1)
        assert found["suggested_options"] == ["--dp-workers=auto"]


def test_the_neediest_rank_and_the_steps_alone_decide_a_cut():
    fed = Rank(compute=100, planned=16, workers=8, busy=0.1, loader=tuned(8))
    for world, cpus in (
        ([fed] * 4, 2),
        ([replace(fed, busy=0.5), *[fed] * 3], 6),
        ([replace(fed, busy=0.25, saving=100)], 6),
    ):
        job(world)
        assert report()["loader"]["cpus_for_auto"] == cpus


def test_one_rank_whose_loader_ran_out_of_cpus_raises_them():
    slow = Rank(compute=50, data=50, loader=tuned(2, "cpus"))
    job([*ranks(3, compute=50, collectives=50, busy=0.1, loader=tuned(3)), slow])
    found = report()
    assert (found["diagnosis"], found["loader"]["cpus_for_auto"]) == ("straggler", 5)
    assert "will not help" not in found["advice"]


@pytest.mark.parametrize(
    ("loader", "busy", "advice", "options", "cpus"),
    [
        (SET, 0.9, "Give each rank more workers.", "--dp-workers=5", 5),
        (left(2, "reads_variable"), 0.9, "Give each rank more workers.", "--dp-workers=5", 5),
        (left(2, "doubt"), 0.9, "with --dp-loader=force", "--dp-workers=5 --dp-loader=force", 3),
        (left(2, "depends_on_count"), 0.9, "a number in place of auto", "--dp-workers=5", 3),
        (left(2, "iterable"), 0.9, "set num_workers=5 in the script.", "--dp-workers=5", 3),
        (left(2, "a new word"), 0.9, "set num_workers=5 in the script.", "--dp-workers=5", 3),
        (tuned(2, "memory"), 0.9, "raise --mem", "--dp-workers=auto", 3),
        (tuned(2, "cpus"), 0.9, "auto takes 5 CPUs", "--dp-workers=auto", 5),
        (SET, 0.1, "auto adds them", "--dp-workers=auto", 1),
        (left(2, "stateful"), 0.1, "set num_workers=5 in the script.", "--dp-workers=auto", 1),
        (left(2, "depends_on_count"), 0.1, "a number in place of auto", "--dp-workers=5", 1),
        (
            tuned(2, "no_gain"),
            0.1,
            "stopped at 2, as more workers brought no",
            "--dp-workers=auto",
            1,
        ),
        (tuned(2, "shared_memory"), 0.1, "/dev/shm", "--dp-workers=auto", 1),
        (tuned(2, "files"), 0.1, "ulimit -n", "--dp-workers=auto", 1),
    ],
)
def test_the_advice_is_what_would_change_this_loader(loader, busy, advice, options, cpus):
    job(ranks(2, compute=50, data=50, busy=busy, own=0.1, loader=loader))
    found = report()
    assert found["loader"] == {"reason": None, "limit": None, **loader, "cpus_for_auto": cpus}
    assert advice in found["advice"] and " ".join(found["suggested_options"]) == options
    # The next submission's note names this figure.
    assert options == f"--dp-workers={cpus}" or re.search(
        f"takes (only the )?{cpus} ", found["advice"]
    )
    assert "RANKFIT_WORKERS" not in json.dumps([found["advice"], found["warnings"]])
    assert found["advice"] in told("summary") and found["advice"].endswith(".")


def test_a_healthy_job_says_so_if_auto_will_take_fewer_cpus():
    job(ranks(1, compute=100, planned=8, workers=8, busy=0.4, loader=tuned(8)))
    found = report()
    assert found["diagnosis"] == "healthy" and "auto takes 5 CPUs" in found["advice"]


@pytest.mark.parametrize(
    "fields", [{"loader": tuned(2, "cpus")}, {"loader": SET}, {"planned": None}]
)
def test_the_start_of_workers_is_no_need(fields):
    job(ranks(1, compute=10, data=90, turnover=80, **fields))
    found = report()
    assert (found["diagnosis"], found["suggested_options"]) == ("workers_restart", [])
    assert "persistent_workers=True" in found["advice"] and found["workers"]["suggested"] == 2
    assert not found["loader"] or found["loader"]["cpus_for_auto"] == 2
    job(ranks(1, compute=40, data=60, turnover=20, **fields))
    assert report()["workers"]["suggested"] == 5  # as for a wait of half the time


def test_a_loader_without_workers_is_told_to_force_them_and_gets_no_cpus_until_then():
    alone = {"workers": 0, "planned": 8, "own": 0.9, "loader": left(0, "no_workers")}
    job(ranks(1, compute=10, data=90, **alone))
    found = report()
    assert (found["suggested_options"][-1], found["warnings"]) == ("--dp-loader=force", [])
    assert found["loader"]["cpus_for_auto"] == 1
    assert "left alone, as its data may not survive a fork" in run("report", FOLDER)


def test_a_program_that_the_probe_does_not_set_is_told_of_the_variable():
    job(ranks(1, compute=50, data=50, planned=8, busy=0.1))
    found = report()
    assert (found["loader"], found["workers"]["suggested"]) == (None, 8)
    assert "any other loader must read RANKFIT_WORKERS" in found["warnings"][0]


def tune(changed, phases):
    """A phase of 10 s has workers, their share on a CPU, and the share of data."""
    rank = Rank(compute=10 * len(phases), planned=8, startup=0)
    job([rank])
    place = {"rank": 0, "world_size": 1, "pid": 100}
    progress = [line("progress", 0, format=1, process_start=0, **place), line("first_batch", 0)]
    monitor = [monitor_head(rank, "rank"), line("group", 0, id=0, start=0, **place)]
    active = cpu = 0
    for number, (workers, busy, data) in enumerate(phases, 1):
        end, active, cpu = 10 * number, active + 10 * workers, cpu + 10 * workers * busy
        times = {"seconds": 10, "data": 10 * data, "compute": 10 * (1 - data)}
        usage = {"worker_cpu": cpu, "active_cpu": cpu, "active_seconds": active, "cpu": end / 10}
        usage |= {"worker_cpu_wait": 0, "cpu_wait": 0, "loading_seconds": end, "workers": workers}
        progress.append(line("interval", end, epoch=0, **times))
        monitor.append(line("sample", end, id=0, until=end, **usage))
    progress += [line("loader", 0, **tuned(1)), line("loader", changed, **tuned(phases[-1][0]))]
    write(FOLDER / "step-0/progress-node1-100.jsonl", progress)
    write(FOLDER / "step-0/monitor-node1-100.jsonl", [*monitor, line("end", rank.end)])
    return report()


@pytest.mark.parametrize("changed", [25, 119])
def test_a_tuned_loader_is_judged_at_its_last_count(changed):
    found = tune(changed, [(1, 1, 0.75)] * 3 + [(8, 0.5, 0)] * 9)
    assert found["finding"] == "The GPUs waited for data until the workers were tuned."
    assert (found["diagnosis"], found["lost_gpu_seconds"]) == ("too_few_workers", 22.5)
    assert found["evidence"][-1] == "The script asks for 1 worker, and tuning ended at 8."
    assert "8 once tuned, 8 at the peak" in run("report", FOLDER)
    assert found["loader"]["cpus_for_auto"] == 6
    found = tune(changed, [(1, 1, 0.9)] * 3 + [(2, 0.4, 0.5)] * 9)
    assert found["diagnosis"] == "storage_bound"
    assert "Once the workers were tuned, it took 50%." in found["evidence"]
