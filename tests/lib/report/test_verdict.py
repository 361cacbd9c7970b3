"""The verdict follows the ledger, on made-up records. verdicts.bats has real processes."""

import json
import random
import subprocess
from pathlib import Path

import pytest
from scenes import FOLDER, Rank, job, line, ranks, write

BUILD = Path(__file__).resolve().parents[3] / "build"
STOPPED = {"signal": 15, "stopped": 1}
MIB = 1 << 20


pytestmark = pytest.mark.usefixtures("empty_home")


def run(*arguments, status=0):
    result = subprocess.run(
        [BUILD / "cli/rankfit", *map(str, arguments)], capture_output=True, text=True, timeout=60
    )
    assert result.returncode == status, result.stderr
    return result.stdout + result.stderr


def report():
    return json.loads(run("report", "--json", FOLDER))


def verdict():
    found = report()
    return found["diagnosis"], found["lost_gpu_seconds"]


def told(what):
    command = [BUILD / "tests/lib/tell_of_job", what, FOLDER]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()


@pytest.mark.parametrize(
    ("fields", "diagnosis", "lost"),
    [
        ({"compute": 100, "data": 2}, "healthy", 0),
        ({"compute": 9, "data": 1, "collectives": 90}, "communication_bound", 180),
        ({"compute": 30, "data": 30, "collectives": 40}, "communication_bound", 80),
        ({"compute": 30, "data": 40, "collectives": 30}, "too_few_workers", 80),
        ({"compute": 100, "data": 20, "validation": 90}, "validation_bound", 180),
        ({"compute": 100, "validation": 20, "saving": 40}, "saving_bound", 80),
        ({"compute": 100, "validation": 10, "saving": 5}, "healthy", 0),
        ({"compute": 38, "data": 2, "startup": 60}, "startup_bound", 120),
        ({"compute": 50, "start": 100}, "startup_bound", 220),
        # None of these is notable by itself, but together they are.
        ({"compute": 45, "startup": 25, "collectives": 15, "validation": 15}, "startup_bound", 50),
        ({"compute": 50, "data": 50, "busy": 0.13}, "storage_bound", 100),
        ({"compute": 50, "data": 50, "busy": 0.13, "own_wait": 0.4}, "cpu_starved", 100),
        # The workers use too little to have taken the rank's CPU, and hardly wait themselves.
        ({"compute": 70, "data": 30, "busy": 0.01, "own_wait": 0.7}, "storage_bound", 60),
        ({"compute": 85, "data": 15, "busy": 0.02, "waiting": 0.1}, "storage_bound", 30),
        ({"compute": 50, "data": 50, "turnover": 40}, "workers_restart", 100),
        ({"compute": 50, "data": 50, "turnover": 20}, "too_few_workers", 100),
        ({"compute": 100, "busy": 0.3, "own": 0.29}, "healthy", 0),  # No worker can be spared.
        ({"compute": 20, "rest": 100}, "unknown", None),
        ({"unsplit": 100}, "too_few_workers", None),
        ({"unsplit": 100, "busy": 0.5}, "unknown", None),
    ],
)
def test_the_dearest_cause_is_named(fields, diagnosis, lost):
    job(ranks(2, **fields))
    assert verdict() == (diagnosis, lost)


def test_no_ledger_with_little_compute_is_healthy_and_each_adds_up():
    chance, seen = random.Random(1), set()
    parts = ("start", "startup", "compute", "data", "collectives", "validation", "saving", "rest")

    def draw_world():
        times = {part: chance.choice([0, 0, 1, 1, 10, 100]) * chance.random() for part in parts}
        times["compute"] += chance.choice([1, 100])
        return [
            Rank(
                **{part: time * chance.uniform(0.8, 1) for part, time in times.items()},
                busy=chance.random(),
                own=chance.random(),
            )
            for _ in range(chance.randint(1, 3))
        ]

    for _ in range(200):
        worlds = [draw_world() for _ in range(chance.choice([1, 1, 2]))]
        gpus = sum(map(len, worlds)) + chance.choice([0, 0, 0, 3])
        job(*worlds, gpus=gpus)
        found = report()
        ledger, causes = found["ledger"], found["causes"]
        total = ledger.pop("total")
        everyone = [rank for world in worlds for rank in world]
        assert total == pytest.approx(gpus * max(rank.end for rank in everyone), abs=1e-3)
        assert sum(ledger.values()) == pytest.approx(total, abs=1e-3)
        for part in parts[1:-1]:
            expected = sum(getattr(rank, part) for rank in everyone)
            assert ledger[part] == pytest.approx(expected, abs=1e-3)
        if found["diagnosis"] in ("healthy", "cpus_idle"):
            assert ledger["compute"] >= 0.6 * total and found["lost_gpu_seconds"] == 0
        elif found["diagnosis"] != "unknown":
            assert 0 < found["lost_gpu_seconds"] <= total
            assert found["diagnosis"] in [cause["diagnosis"] for cause in causes]
        # What took half of the time is named.
        for part, names in {"startup": "startup_bound", "saving": "saving_bound"}.items():
            assert ledger[part] < total / 2 or found["diagnosis"] == names
        seen.add(found["diagnosis"])
    assert len(seen) >= 10


def test_a_short_trial_still_tells_the_workers():
    job(ranks(1, startup=100, compute=10, data=10))
    found = report()
    assert (found["diagnosis"], found["suggested_options"]) == ("startup_bound", ["--dp-workers=5"])
    assert found["evidence"][-1] == "Also: Too few workers (10 GPU-s)."
    assert found["advice"].endswith(" Apart from that, a rank needs 5 workers.")


def test_a_small_cause_that_is_still_the_dearest_is_not_called_large():
    job(ranks(1, startup=140, compute=760, data=100))
    assert told("summary")[1] == "Long start-up. 14% of the GPU time went before the first batch."


def test_a_brief_start_up_yields_to_the_loader_and_needs_no_cure():
    job(ranks(1, startup=17, compute=73, data=10))
    assert verdict() == ("too_few_workers", 10) and "Long start-up" not in run("report", FOLDER)
    job(ranks(1, startup=10, compute=10))
    assert "only because the training was short" in report()["advice"]


def test_a_search_with_one_starved_candidate_is_bound_by_its_start_up():
    fed, starved = ranks(1, startup=60, compute=40), ranks(1, startup=60, compute=30, data=10)
    job(*[fed] * 4, starved, gpus=5, rung=1)
    assert verdict() == ("startup_bound", 300)


def test_ranks_that_wait_for_the_one_that_validates_make_no_straggler():
    job([Rank(compute=50, validation=100), *ranks(3, compute=50, collectives=100)])
    assert verdict() == ("validation_bound", 400)
    assert [cause["diagnosis"] for cause in report()["causes"]] == [
        "validation_bound",
        "startup_bound",
    ]


def test_a_loop_without_a_loader_gets_fewer_workers_and_no_duty():
    job(ranks(2, unsplit=100, planned=8, workers=0, own=0.39), cpus=16)
    found = report()
    assert (found["diagnosis"], found["suggested_options"]) == ("cpus_idle", ["--dp-workers=1"])
    assert (found["duty"], found["steps"], found["step_seconds"]) == (None, 100, 1)
    assert found["warnings"] == [] and "fed" not in found["finding"]
    assert told("summary")[0].startswith("duty not measured (the loop has no DataLoader); 100 ")


@pytest.mark.parametrize(
    ("fields", "cpus", "advice"),
    [
        ({"data": 100}, 2, "Give the DataLoader num_workers=5, and each GPU 6 CPUs."),
        ({"data": 100}, 8, "Give the DataLoader num_workers=5. The job has the CPUs for them."),
        ({"workers": 0}, 16, "Ask for 2 CPUs for each GPU, and the job starts sooner."),
    ],
)
def test_a_job_that_asked_for_no_workers_is_told_of_its_own_loader(fields, cpus, advice):
    job(ranks(1, compute=100, planned=None, **fields), cpus=cpus)
    assert (report()["advice"], report()["suggested_options"]) == (advice, [])
    assert advice in told("summary")


def test_only_a_program_that_the_probe_cannot_see_is_told_to_wrap_its_loader():
    job(ranks(1, startup=None, rest=100, workers=0))
    assert "rankfit.progress()" in report()["advice"]
    job(ranks(1, startup=None, rest=600, workers=0, own=0.01))
    assert report()["advice"].startswith("Its processes hardly ran.")
    job(ranks(1, unsplit=100, workers=0, own=1))
    assert (report()["diagnosis"], report()["advice"]) == ("unknown", None)
    job(ranks(1, startup=None, rest=100, workers=0))
    head = line("progress", 1, format=1, source="probe", pid=100, process_start=0, rank=0)
    off = line("probe_off", 1, reason="PyTorch 9 is not known")
    write(FOLDER / "step-0/progress-node1-100.jsonl", [head, off])
    assert "rankfit.progress()" in report()["advice"]
    assert "PyTorch 9 is not known" in report()["warnings"][0]


def test_one_of_eight_ranks_neither_looks_good_nor_passes_the_gate():
    job(ranks(1, compute=90), gpus=8)
    found = report()
    assert verdict() == ("gpus_idle", 700)
    assert (found["duty"], found["gpus_used"], found["duty_of_all_gpus"]) == (1, 1, 0.125)
    assert told("summary")[0].startswith("duty 13% in steady state with 1 of 8 GPUs in use, 11%")
    assert found["advice"].startswith("Ask for 1 GPU, or make the program distributed")
    assert "1 of 8 ranks ran" in run("report", FOLDER, "--min-duty=0.1", status=1)
    # Start-up costs more here, but the unused GPU still counts.
    job(ranks(3, startup=100, compute=20), gpus=4)
    assert verdict()[0] == "startup_bound" and "never used 1 of its 4 GPUs" in report()["advice"]
    assert "duty 0.75, counting the unused" in run("report", FOLDER, "--min-duty=0.9", status=1)
    run("report", FOLDER, "--min-duty=0.7")


def test_without_nvml_or_a_plan_one_process_may_drive_all_gpus_of_its_node():
    job(ranks(1, compute=90), gpus=4, planned_ranks=None)
    found = report()
    assert (found["diagnosis"], found["gpus_used"], found["ledger"]["idle"]) == ("unknown", None, 0)
    job(ranks(1, compute=50, data=50), gpus=4, planned_ranks=None)
    assert "uses all 4 GPUs, as only 1 process trained" in told("summary")[2]
    job(ranks(1, compute=90), gpus=8, nodes=2, planned_ranks=None)
    assert verdict() == ("gpus_idle", 400) and "at most 4 of its 8" in report()["finding"]
    job(ranks(2, compute=90), gpus=4, planned_ranks=None)
    assert verdict() == ("gpus_idle", 200)


def test_a_lone_process_is_told_nothing_of_other_ranks():
    job(TRAINS, gpus=2, planned_ranks=None, devices=[WORKS, RESTS])
    assert report()["finding"] == "The job used 1 of its 2 GPUs."
    assert "make the program distributed" in report()["advice"]
    job([raises()])
    assert report()["advice"] == "Its error is in the job's output."


def test_a_job_that_is_still_importing_is_not_told_to_wrap_its_loader():
    job(ranks(1, startup=None, rest=10, workers=0, ending=None), is_running=True)
    assert (report()["finding"], report()["advice"]) == (
        "No training step has been seen yet.",
        None,
    )


def test_a_wide_step_before_a_narrow_training_hides_no_idle_gpus():
    job(ranks(4, startup=None, rest=5), ranks(1, start=5, compute=100))
    assert report()["finding"].startswith("1 of 4 ranks ran")


def test_trainings_that_drive_two_gpus_each_or_take_turns_on_one_are_counted_so():
    job(TRAINS, TRAINS, gpus=4, devices=[WORKS] * 4)
    assert report()["gpus_used"] == 4
    half = {"busy": 90, "used_seconds": 95}
    job(TRAINS, ranks(1, start=100, compute=90), gpus=2, devices=[half] * 2)
    assert report()["gpus_used"] == 1


@pytest.mark.parametrize(("seconds", "alarms"), [(200, 0), (400, 1)])
def test_a_running_job_has_some_minutes_to_reach_its_gpus(seconds, alarms):
    rank = Rank(startup=seconds, ending=None, still_in="startup")
    job([rank], devices=[RESTS], is_running=True)
    assert report()["diagnosis"] == ("gpus_idle" if alarms else "startup_bound")
    assert len(told("alarms")) == 2 * alarms


def test_gpus_that_are_held_after_the_training_are_idle():
    job(ranks(2, compute=40), end=150)
    assert verdict() == ("gpus_idle", 200)


WORKS, RESTS, OPENED = {"busy": 90}, {"busy": 0}, {"busy": 0, "used_seconds": 100}
OTHERS = {"busy": 0, "shared_seconds": 100}


@pytest.mark.parametrize(
    ("count", "devices", "diagnosis", "used"),
    [
        (1, [WORKS] * 4, "healthy", 4),
        (1, [WORKS, WORKS, RESTS, RESTS], "gpus_idle", 2),
        (1, [WORKS, OPENED, OPENED, OTHERS], "gpus_idle", 1),
        (4, [WORKS, RESTS, RESTS, RESTS], "gpus_idle", 1),
        (4, [RESTS] * 4, "gpus_idle", 0),
        (4, [OPENED] * 4, "unknown", 4),
        (1, [{"slice": 1, "used_seconds": 95}] * 4, "healthy", 4),
    ],
)
def test_nvml_tells_how_many_gpus_the_ranks_drove(count, devices, diagnosis, used):
    job(ranks(count, compute=90), gpus=4, devices=devices)
    found = report()
    assert (found["diagnosis"], found["gpus_used"]) == (diagnosis, used)
    assert found["ledger"]["compute"] == 90 * max(count, used)


@pytest.mark.parametrize(
    ("devices", "facts", "diagnosis"),
    [
        ([WORKS, RESTS], {}, "gpus_idle"),
        ([WORKS, WORKS], {}, "unknown"),
        ([], {}, "unknown"),
        ([], {"nodes": 2}, "gpus_idle"),
        ([{"busy": 100, "sm": 80}] * 2, {}, "healthy"),
        ([{"busy": 100, "sm": 15}] * 2, {}, "unknown"),
    ],
)
def test_a_program_without_progress_is_judged_by_its_gpus(devices, facts, diagnosis):
    job(script={"status": 0}, end=100, gpus=2, devices=devices, **facts)
    assert verdict()[0] == diagnosis


@pytest.mark.parametrize("fields", [{"compute": 100, "startup": 0}, {"startup": None, "rest": 100}])
def test_seven_ranks_that_wait_in_nccl_for_one_are_not_fed(fields):
    job(ranks(8, busy=0.5, **fields), devices=[{"busy": 99}] * 7 + [{"busy": 40}])
    assert verdict() == ("straggler", 8 * 59)
    assert report()["evidence"][0].startswith("GPU-7, on node1, was 40% utilised")


@pytest.mark.parametrize(
    ("fields", "gpu", "diagnosis"),
    [
        ({"own": 1}, {"busy": 30}, "host_bound"),
        ({"own": 1, "unsplit": 100, "compute": 0, "workers": 0}, {"busy": 30}, "host_bound"),
        ({"own": 1}, {"busy": 97}, "healthy"),  # It spins in .item().
        ({"own": 0.3}, {"busy": 30}, "unknown"),  # It spins only then, and else sleeps.
        ({"own": 0.8}, {"busy": 65}, "unknown"),  # It spins, and sleeps for most of the rest.
        ({"own": 1}, {"busy": 97, "sm": 10}, "unknown"),
    ],
)
def test_the_host_is_the_limit_only_if_the_gpu_rests_and_the_thread_does_not(
    fields, gpu, diagnosis
):
    job(ranks(1, **{"compute": 100, **fields}), devices=[gpu])
    assert verdict()[0] == diagnosis
    assert diagnosis != "host_bound" or verdict()[1] == 70


def raises(name="RuntimeError", cause=None, ending=None, **fields):
    exception = {"name": name, "cause": cause, "where": "train.py:7"}
    return Rank(**{"compute": 90, **fields}, exception=exception, ending=ending or {"status": 1})


def test_the_rank_that_failed_first_is_blamed_and_not_its_peers():
    job(
        [
            raises(cause="peer", compute=89),
            Rank(compute=91, ending=STOPPED),
            raises("KeyError", rest=5),
        ]
    )
    found = report()
    assert (
        found["finding"]
        == "Rank 2 on node1 raised KeyError at train.py:7 and exited with status 1."
    )
    assert found["failure"] == {
        "series": "world 0",
        "rank": 2,
        "node": "node1",
        "exit_status": 1,
        "signal": None,
        "exception": "KeyError",
        "where": "train.py:7",
        "lacked": None,
    }
    assert "Failed" in run("report", FOLDER, "--min-duty=0", status=1)
    job([Rank(compute=91, ending={"status": 1}), Rank(compute=90, ending={"signal": 11})])
    assert report()["finding"] == "Rank 1 on node1 was killed by signal 11 (Segmentation fault)."


def test_a_failure_costs_what_is_lost_however_the_program_saves():
    for saving in (0, 1):
        job([raises(compute=90 - saving, saving=saving), Rank(compute=90, rest=20, ending=STOPPED)])
        assert verdict() == ("failed", 2 * 10 + 2 * 20)
        assert ("no checkpoint was seen" in report()["evidence"][0]) == (not saving)
    job([Rank(startup=90, still_in="startup", ending={"status": 1})])
    assert verdict() == ("failed", 90)
    job([Rank(startup=None, rest=90, workers=0, ending={"status": 1})])
    assert verdict() == ("failed", None)


TRAINS = ranks(1, compute=90)
SIDE_STEP = ranks(1, start=100, startup=None, rest=1, ending={"status": 1})


@pytest.mark.parametrize(
    ("worlds", "facts"),
    [
        ([[Rank(compute=90, ending={"status": 1, "stopped": 1})]], {}),
        ([[raises(ending={"status": 1, "stopped": 1})]], {}),
        ([[raises(cause="peer"), Rank(compute=89, ending=STOPPED)]], {}),
        ([[raises("KeyboardInterrupt", ending={"signal": 2, "stopped": 1})]], {}),
        ([[Rank(compute=90, ending={"signal": 10})]], {}),
        ([[Rank(compute=90, ending={"status": 124})]], {}),
        ([ranks(2, compute=90, ending={"signal": 9})], {"script": {"status": 124}}),
        ([], {"inner": Rank(compute=900, ending=None), "script": {"status": 124}}),
        ([TRAINS, SIDE_STEP], {"script": {"status": 0}}),
        ([TRAINS, SIDE_STEP], {"script": {"status": 1}}),
        ([[raises(compute=1)], ranks(1, start=12, compute=900)], {}),
        ([TRAINS, [raises()]], {"rung": 1, "gpus": 2}),
        ([], {"inner": Rank(compute=900, ending=None), "script": {"status": 1}, "end": 960}),
    ],
)
def test_what_is_no_failure_of_the_job(worlds, facts):
    job(*worlds, **facts)
    found = report()
    assert (found["diagnosis"], found["failure"]) == ("healthy", None)
    assert bool(found["warnings"]) == (facts.get("script") == {"status": 1})


@pytest.mark.parametrize(("kills", "says"), [(None, "dmesg"), (0, "killed nothing for memory")])
def test_sigkill_is_laid_to_memory_only_where_that_can_be(kills, says):
    killed = ranks(1, compute=90, ending={"signal": 9})
    job(killed, node={"step_oom_kills": kills}, script={"status": 124}, end=200)
    advice = report()["advice"]
    assert says in advice and "when a step's srun is ended" in advice


def test_a_requeued_job_has_not_failed_in_its_first_attempt():
    job([raises()], ranks(1, start=200, startup=None, rest=10))
    write(
        FOLDER / "job-a-2.jsonl", [line("job", 200, format=1, id=1, start=200, restart=1, gpus=1)]
    )
    assert report()["failure"] is None
    assert report()["worlds"][0]["diagnosis"] == "failed"


def test_a_search_fails_only_with_all_its_candidates():
    job([raises()], [raises()], rung=1)
    assert report()["finding"].startswith("Rank 0 of candidate 0 on node1 raised")


def test_the_script_speaks_for_a_rank_whose_ending_was_not_seen():
    job(inner=Rank(compute=90, ending=None), script={"status": 139})
    assert report()["finding"] == "The batch script exited with status 139."
    assert report()["failure"]["rank"] is None


def test_a_rank_that_the_monitor_missed_ran_in_the_script():
    job(inner=Rank(compute=1, ending=None), script={"status": 139}, gpus=2, nodes=2)
    monitor = FOLDER / "script-0/monitor-node1-1.jsonl"
    write(monitor, [each for each in monitor.read_text().splitlines(True) if '"id": 1' not in each])
    assert report()["finding"] == "The batch script exited with status 139."
    write(monitor, [monitor.read_text().replace('"status": 139', '"status": 0')])
    assert report()["evidence"][0] == "Its processes ran on 1 of its 2 nodes."


KILLS = {"oom_kills": 1, "step_oom_kills": 1, "peak_memory": 200 * MIB}
KILLS |= {"memory_limit": 200 * MIB, "step_memory_limit": 200 * MIB}
FULL_SHM = {"shm_size": 16 * MIB, "shm_peak": 16 * MIB}


@pytest.mark.parametrize(
    ("rank", "node", "lacked", "options"),
    [
        (Rank(compute=9, data=9, ending={"signal": 9}), KILLS, "memory", ["--mem=300M"]),
        (raises(), KILLS, "memory", ["--mem=300M"]),
        (raises("OutOfMemoryError", "gpu_memory"), None, "gpu_memory", []),
        (raises(cause="shared_memory"), None, "shared_memory", []),
        (Rank(compute=90, ending={"signal": 7}), FULL_SHM, "shared_memory", []),
        (Rank(compute=9, rest=99, still_in="data", ending=STOPPED), FULL_SHM, "shared_memory", []),
    ],
)
def test_each_memory_that_runs_out_has_its_own_fix(rank, node, lacked, options):
    job([rank], node=node, memory=200 * MIB)
    found = report()
    assert (found["diagnosis"], found["failure"]["lacked"]) == ("out_of_memory", lacked)
    assert (found["suggested_options"], found["warnings"]) == (options, [])
    assert ("/dev/shm" in found["advice"]) == (lacked == "shared_memory")


def test_a_kill_that_the_training_outlived_is_a_warning():
    job(TRAINS, node=KILLS)
    assert report()["diagnosis"] == "healthy"
    assert report()["warnings"][0] == "The kernel killed 1 process for memory."
    job([raises("KeyError")], node=FULL_SHM)
    assert report()["diagnosis"] == "failed"


def stands(phase, **fields):
    return Rank(**{"compute": 1000, "rest": 400, "ending": STOPPED, **fields}, still_in=phase)


SPINS = {"busy": 1400}
WAITS = {"busy": 1400, "sm": 900, "worked_at": 1010}
COMPUTES = {"busy": 1400, "sm": 1200, "worked_at": 1410}
HAS_STOPPED = {"busy": 1000, "busy_at": 1010}


@pytest.mark.parametrize(
    ("world", "devices", "is_hung"),
    [
        ([stands("compute")], [], True),
        ([stands("data")], [HAS_STOPPED], True),
        ([stands("validation")], [], True),
        ([stands("compute", compute=5, rest=11)], [], True),
        ([stands("compute"), stands("collectives", is_active=True)], [HAS_STOPPED, SPINS], True),
        ([stands("data"), stands("compute", is_active=True)], [HAS_STOPPED, SPINS], True),
        ([stands("collectives", is_active=True)] * 2, [SPINS] * 2, True),
        ([stands("compute", is_active=True)] * 2, [WAITS] * 2, True),
        ([stands("compute", is_active=True)] * 2, [SPINS] * 2, True),
        ([stands("compute", is_active=True), stands("collectives")], [SPINS] * 2, True),
        ([stands("collectives"), Rank(compute=1000)], [], True),
        ([stands("data", is_silent=True), Rank(compute=1000)], [], True),
        ([stands("compute", is_silent=True), stands("collectives")], [], True),
        ([stands("compute", is_silent=True, is_active=True)], [], False),
        ([stands("compute", is_silent=True)], [SPINS], False),
        ([stands("saving", is_silent=True)], [], False),
        ([stands("compute", rest=200)], [], False),
        ([stands("compute", longest_step=60)], [], False),
        ([stands("validation", compute=5, rest=200)], [], False),
        ([stands("saving", rest=9000), stands("collectives", rest=9000)], [], False),
        ([stands("data", is_active=True)], [], False),
        ([stands("compute", is_active=True), stands("collectives")], [HAS_STOPPED, SPINS], False),
        ([stands("compute")], [SPINS], False),
        ([stands("compute", is_active=True)], [SPINS], False),
        ([stands("compute", is_active=True, compute=5, rest=200)] * 2, [SPINS] * 2, False),
        ([stands("compute", is_active=True)] * 2, [SPINS] * 3, False),
        ([stands("compute")] * 2, [SPINS] * 2, False),  # They sleep while a server generates.
        ([stands("validation", is_active=True)] * 2, [SPINS] * 2, False),
        ([stands("compute", is_active=True)] * 2, [COMPUTES, WAITS], False),
        ([stands("collectives"), Rank(compute=1000, rest=400, ending=STOPPED)], [], False),
    ],
)
def test_a_hang_is_true_or_absent(world, devices, is_hung):
    job(world, devices=devices)
    assert (verdict() == ("hung", world[0].rest * len(world))) == is_hung
    assert is_hung or "hung" not in json.dumps(report())


def test_a_hang_names_the_rank_that_the_others_wait_for_and_is_no_compute():
    job([stands("collectives"), stands("compute")])
    found = report()
    assert found["finding"] == (
        "Rank 1 on node1 has stood still for 6 min 40 s, outside its loader, at train.py:42."
    )
    assert (found["ledger"]["compute"], found["ledger"]["not_measured"]) == (2000, 400)
    job([stands("data", is_silent=True)])
    assert report()["finding"].endswith("6 min 40 s, with all of its Python stopped.")
    job([stands("data")])
    assert [cause["diagnosis"] for cause in report()["causes"]] == ["hung"]
    assert report()["suggested_options"] == []


def test_a_hang_that_nccls_watchdog_ends_is_named_with_its_place():
    endings = ({"signal": 6}, STOPPED)
    world = [stands("compute", is_active=True, rest=600, ending=each) for each in endings]
    job(world, devices=[{"busy": 1600}] * 2)
    found = report()
    assert verdict() == ("failed", 1200) and found["ledger"]["compute"] == 2000
    assert "had stood still for 10 min" in found["evidence"][1]
    assert "until its timeout" in found["advice"]


def test_what_follows_a_training_until_the_time_limit_is_no_compute():
    job([stands("compute", compute=600, rest=3600, is_active=True)])
    assert (verdict(), report()["ledger"]["compute"]) == (("unknown", None), 600)


@pytest.mark.parametrize(
    ("gpu", "diagnosis"),
    [
        ({"busy": 3000}, "unknown"),
        ({"busy": 1000, "busy_at": 1100}, "unknown"),  # It has had no request since.
        ({"busy": 3000, "sm": 2500}, "healthy"),
        ({"busy": 40}, "unknown"),
    ],
)
def test_a_server_is_not_starting_up(gpu, diagnosis):
    server = Rank(startup=0, rest=3600, still_in="startup", workers=0, own=1, ending=STOPPED)
    job([server], devices=[gpu])
    assert verdict()[0] == diagnosis


def test_ranks_that_get_their_batches_from_another_wait_for_its_loader():
    fed = ranks(3, unsplit=50, collectives=50, planned=None, workers=0)
    job([Rank(compute=50, data=50, planned=None), *fed])
    assert verdict() == ("too_few_workers", 200)


def test_the_busy_children_of_any_program_are_no_loader():
    job(ranks(1, startup=None, rest=100, planned=None), devices=[{"busy": 50}])
    assert verdict() == ("unknown", None)


def test_a_week_with_nccl_at_full_utilisation_is_judged_by_its_ledger():
    week = 7 * 86400
    for share, diagnosis in ((0.1, "healthy"), (0.4, "communication_bound")):
        times = {"compute": (1 - share) * week, "collectives": share * week}
        job(ranks(64, startup=200, own=1, **times), devices=[{"busy": week}] * 64)
        assert verdict()[0] == diagnosis


@pytest.mark.parametrize(
    ("fields", "gpus", "raised"),
    [
        ({"compute": 100}, 1, []),
        ({"compute": 15}, 4, []),
        ({"compute": 25}, 4, ["GPUs stand idle"]),
        ({"compute": 5, "data": 10}, 1, []),
        ({"compute": 85, "data": 15}, 1, []),
        ({"compute": 15, "data": 15, "startup": 200}, 2, ["GPUs stand idle", "Too few workers"]),
        ({"compute": 5, "rest": 25, "still_in": "data"}, 1, []),
        ({"compute": 5, "rest": 35, "still_in": "data"}, 1, ["No progress"]),
    ],
)
def test_an_alarm_waits_until_it_is_no_passing_state(fields, gpus, raised):
    job(ranks(1, ending=None, **fields), gpus=gpus, is_running=True)
    assert [each.split(".")[0] for each in told("alarms")[::2]] == raised


def test_the_figures_of_gpus_and_memory_are_shown():
    whole = {"busy": 900, "sm": 700, "joules": 720_000}
    node = {"peak_memory": 373 * MIB, "memory_limit": 1024 * MIB, "oom_kills": 0, **FULL_SHM}
    job(ranks(2, compute=900, validation=60, saving=30), devices=[whole] * 2, node=node)
    found = report()
    assert found["memory"] == {
        "granted_bytes": 1024 * MIB,
        "peak_bytes": 373 * MIB,
        "source": "cgroup",
        "oom_kills": 0,
        "shm_bytes": 16 * MIB,
        "shm_peak_bytes": 16 * MIB,
    }
    keys = ("sm_activity", "tensor_activity", "energy_kwh", "mig", "shared")
    assert [found["devices"][0][key] for key in keys] == [0.7, 0.35, 0.2, False, False]
    assert (found["energy_kwh"], found["steady_ledger"]["total"]) == (0.4, 1800)
    text, page = run("report", FOLDER), run("report", FOLDER, "--html", "-")
    for figure in ("120 GPU-s", "60 GPU-s", "0.4 kWh", "373 MiB", "35%", "9 s"):
        assert figure in text and figure in page
    assert len(text.splitlines()) < 24

    job(TRAINS * 2, devices=[{"slice": 1, "used_seconds": 99}, {"busy": 40, "shared_seconds": 50}])
    assert report()["energy_kwh"] is None
    assert "1 MIG slice, 1 shared with others" in run("report", FOLDER)


@pytest.mark.parametrize("size", [2, 4])
def test_ranks_that_never_meet_hang_and_get_a_notice(size):
    job([stands("startup", compute=0, workers=0, ending=None)] * 2, is_running=True)
    for path in FOLDER.glob("step-0/*"):
        path.write_text(path.read_text().replace('"world_size": 2', f'"world_size": {size}'))
    finding, advice = told("alarms")
    assert verdict()[0] == "hung" and "in its start-up, at train.py:42" in finding
    assert "MASTER_ADDR" in advice


def test_a_crash_is_not_cured_by_workers():
    job([raises(data=90)])
    assert (report()["suggested_options"], report()["workers"]["suggested"]) == ([], 5)


def test_the_cause_of_a_lost_probe_is_the_advice():
    job(ranks(1, startup=None, rest=100, workers=0))
    monitor = FOLDER / "step-0/monitor-node1-100.jsonl"
    write(monitor, [monitor.read_text(), line("no_probe", 1, cause="path")])
    assert "has replaced PYTHONPATH" in report()["advice"]
    assert "warning" not in run("report", FOLDER)
    assert "(no training step was seen)" in told("summary")[0]
    assert "has replaced PYTHONPATH" in told("summary")[1]


def test_the_text_says_what_its_figures_are():
    job(TRAINS, TRAINS, gpus=None, node={"peak_memory": 2 * MIB}, memory=MIB)
    text = run("report", FOLDER)
    assert "GPU" not in text and "180 rank-s" in text and "duty of world 0 (2)" in text
    assert "Memory was overdrawn: 2 MiB of 1 MiB" in text
    for ending in (STOPPED, {"status": 0}):
        job([Rank(compute=90, ending=STOPPED)], script=ending, end=101)
        assert ("cancelled or out of time" in run("report", FOLDER)) == (ending is STOPPED)
