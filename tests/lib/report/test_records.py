"""What the reader makes of progress records, and how they are thinned, summed up and pruned."""

import json
import os
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
sys.path.append(str(ROOT / "contrib/bench"))
from made_up_records import START, Rank, line, write_job, write_lines, write_world  # noqa: E402
from week_of_records import write_week  # noqa: E402

NOBODY = 65534


pytestmark = pytest.mark.usefixtures("empty_home")


def rankfit(*arguments, status=0, **options):
    command = [ROOT / "build/cli/rankfit", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert result.returncode == status, result.stderr
    return result.stderr if status else result.stdout


def report(*arguments):
    return json.loads(rankfit("report", "--json", *arguments))


def job(number=1, size=2, facts=(), **fields):
    folder = Path(f"rankfit/job-{number}-test")
    ranks = [Rank(rank, size, **fields) for rank in range(size)]
    write_world(folder / "step", ranks)
    write_job(folder, size, ranks[0].end, id=number, **{"submit_dir": os.getcwd(), **dict(facts)})
    return folder


def progress(folder, *lines, rank=0, pid=100, start=0, name=None, **fields):
    first = line("progress", start, format=1, rank=rank, pid=pid, process_start=START + start)
    write_lines(folder / "step" / (name or f"progress-node0-{pid}.jsonl"), [first | fields, *lines])


def interval(end, data, compute, epoch=0, **fields):
    fields = {"seconds": (data or 0) + (compute or 0), **fields}
    return line("interval", end, epoch=epoch, data=data, compute=compute, **fields)


def pause(folder, start, end):
    times = {"from": START + start, "until": START + end, "seconds": end - start}
    for path in folder.glob("step/monitor-*"):
        with path.open("a") as file:
            print(json.dumps(line("pause", end, **times)), file=file)


def parts(*names):
    ledger = report()["ledger"]
    return [ledger[name] for name in names]


def grow_old(folder, days):
    then = time.time() - days * 86400
    for path in (*folder.rglob("*"), folder):
        os.utime(path, (then, then), follow_symlinks=False)


def learned(training):
    variables = {"RANKFIT_PROTOCOL": "2", "SLURM_RANKFIT_TRAINING": training}
    reply = rankfit("learn-workers", env=os.environ | variables)
    return dict(part.split("=") for part in reply.strip().split(";")[1:]).get("job")


FIRST_BATCH = line("first_batch", 10, seconds=10)


@pytest.mark.parametrize("epoch_steps", [200, 7200, 10**9])
def test_a_week_has_few_lines_and_loses_no_second(epoch_steps):
    folder = Path("week").resolve()
    folder.mkdir()
    program = [ROOT / "build/contrib/bench/report/train_a_week", str(epoch_steps)]
    subprocess.run(program, env={"RANKFIT_RECORDS": folder}, check=True)
    (path,) = folder.iterdir()
    assert path.stat().st_size < 50_000
    intervals = [json.loads(text) for text in path.read_text().splitlines()[2:]]
    steps = sum(each["steps"] for each in intervals)
    found = report(folder)
    assert found["steady_ledger"]["total"] == pytest.approx(7 * 86400 - 10, abs=1)
    assert found["ledger"]["compute"] == pytest.approx(steps * 0.35)
    assert found["ledger"]["collectives"] == pytest.approx(steps * 0.05)
    assert sum(each["samples"] for each in found["epochs"]) == 32 * steps
    separate = min(100, steps // epoch_steps)
    assert [each["samples"] for each in found["epochs"][:separate]] == [32 * epoch_steps] * separate
    long_wait = next(each for each in intervals if each["steps"] == 0 and each["compute"] == 0)
    before = intervals[intervals.index(long_wait) - 1]
    assert (long_wait["data"], long_wait["time"] - before["time"]) == pytest.approx((20.1, 20.1))


def test_a_week_of_512_ranks_would_take_under_60_mib():
    folder = Path("rankfit/job-1-test")
    write_week(folder, 4)
    assert sum(path.stat().st_size for path in folder.glob("*/*")) * 128 < 60 << 20
    found = report()
    assert (len(found["worlds"][0]["ranks"]), len(found["devices"])) == (4, 4)
    assert found["ledger"]["not_measured"] < 4 * 60


def test_epochs_that_ranks_have_merged_differently_add_up():
    folder = job()
    cuts = [[(0, 1), (1, 4), (4, 6)], [(0, 1), (1, 2), (3, 4), (7, 5)]]
    for rank, spans in enumerate(cuts):
        lines = [
            interval(20 + 10 * first, count, 3 * count, first, epochs=count, samples=8 * count)
            for first, count in spans
        ]
        progress(folder, FIRST_BATCH, *lines, rank=rank, pid=100 + rank)
    found = report()
    shown = [(each["epoch"], each["world_size"], each["duty"]) for each in found["epochs"]]
    assert shown == [(0, 2, 0.75), (1, 2, 0.75), (5, 2, 0.75), (10, 1, 0.75)]
    assert [each["samples"] for each in found["epochs"]] == [16, 72, 80, 16]
    assert found["steady_ledger"]["total"] == 4 * 23


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([interval(40, 1, 29), interval(61, 21, 0), interval(130, 1, 68)], [10, 3, 97]),
        ([interval(40, 1, 29), interval(61, 0, 21), interval(130, 1, 68)], [10, 2, 98]),
        ([interval(130, 5, 115)], [10, 5, 95]),
        ([interval(35, 5, 20), interval(130, 5, 60, 1)], [10, 10, 80]),
        ([interval(130, 40, 50, epochs=9)], [10, 40, 50]),
        ([line("first_batch", 70), interval(130, 5, 55)], [50, 5, 55]),
        (
            [interval(30, 1, 19), line("state", 70, since=START + 30, **{"in": "data"})],
            [10, 21, 19],
        ),
    ],
)
def test_a_pause_leaves_the_part_in_which_it_fell(lines, expected):
    folder = job(size=1)
    progress(folder, FIRST_BATCH, *lines)
    pause(folder, 40.5, 60.5)
    assert parts("startup", "data", "compute") == pytest.approx(expected)


def test_the_open_phase_of_a_killed_rank_counts_and_an_earlier_one_does_not():
    folder = job(size=1)
    state = line("state", 100, since=START + 40, **{"in": "collectives"})
    progress(folder, FIRST_BATCH, interval(40, 10, 20), state)
    assert parts("data", "compute", "collectives") == [10, 20, 60]
    assert report()["epochs"][0]["seconds"] == 90
    progress(folder, FIRST_BATCH, state, interval(40, 10, 20))
    assert parts("data", "compute", "collectives") == [10, 20, None]
    progress(folder, line("state", 100, since=START, **{"in": "startup"}), source="probe")
    assert parts("startup", "compute") == [100, None]


def test_a_loop_without_a_loader_has_its_time_and_no_duty():
    state = line("state", 100, since=START + 40, **{"in": "compute"})
    progress(job(size=1), FIRST_BATCH, interval(40, None, None, seconds=30, steps=9), state)
    found = report()
    assert (found["duty"], found["epochs"][0]["seconds"]) == (None, 90)


@pytest.mark.parametrize("names", [("100", "100-1"), ("100-1", "100")])
def test_the_programs_word_counts_over_the_probes(names):
    folder = job(size=1)
    probes, own = (f"progress-node0-{name}.jsonl" for name in names)
    progress(folder, FIRST_BATCH, interval(130, 60, 60), name=probes, source="probe")
    progress(folder, FIRST_BATCH, interval(130, 30, 90), name=own)
    assert parts("startup", "data", "compute") == [10, 30, 90]


def test_a_process_that_only_infers_has_steps_unless_another_trains():
    folder = job(size=1)
    inference = FIRST_BATCH, interval(130, 60, 60, steps=16), line("inference", 10)
    progress(folder, *inference, source="probe")
    assert report()["steps"] == 16
    progress(folder, FIRST_BATCH, interval(130, 30, 90, steps=94), source="probe")
    expected = report()
    progress(folder, *inference, pid=50, source="probe")
    assert report() == expected and expected["steps"] == 94


def test_a_training_between_two_samples_keeps_its_tasks_plan():
    folder = job(size=1)
    planned = report()["workers"]["planned"]
    (monitor,) = folder.glob("step/monitor-*")
    first, *rest = map(json.loads, monitor.read_text().splitlines())
    write_lines(monitor, [first | {"role": "task"}, *rest])
    assert report()["workers"]["planned"] == planned > 0


def test_a_process_that_only_tells_of_a_fault_is_no_rank():
    folder = job()
    expected = report()
    raised = line("exception", 130, name="ChildFailedError", cause=None)
    progress(folder, raised, pid=50, start=-3, source="probe")
    progress(folder, raised, pid=51, start=5, rank=7, source="probe")
    progress(folder, raised | {"time": START + 6}, pid=52, start=5, source="probe")
    assert report() == expected
    for pid in (53, 54):
        progress(folder, line("probe_off", 1, reason="PyTorch 9\x1b"), pid=pid, source="probe")
    assert report()["warnings"] == ["The probe turned itself off: PyTorch 9?"]
    assert report()["ledger"] == expected["ledger"]


def gpu_hours():
    return sum(row["measured_gpu_hours"] for row in report("--all")["rows"])


def test_a_summary_follows_records_that_grow_and_leaves_the_jobs_order():
    folder = job(size=1)
    monitor = next(folder.glob("step/monitor-*"))
    monitor.write_text(monitor.read_text().replace('"end"', '"no end"'))
    grow_old(folder, 1)
    changed = folder.stat().st_mtime_ns
    report(1)
    summary = folder / "summary.json"
    assert json.loads(summary.read_text())["steady"]["seconds"] == 120
    assert folder.stat().st_mtime_ns == changed
    progress(folder, FIRST_BATCH, interval(130, 10, 50))
    report(1)
    assert json.loads(summary.read_text())["steady"]["seconds"] == 60


def test_a_summary_that_is_damaged_or_no_file_is_made_anew():
    folder = job(facts={"training": "train.py"})
    summary = folder / "summary.json"
    report(1)
    whole = summary.read_text()
    Path("other").write_text(whole.replace('"job_id":1', '"job_id":7'))
    for spoil in (
        lambda: summary.write_text(whole[:90]),
        lambda: summary.write_text(whole.replace('"format":1', '"format":2', 1)),
        lambda: summary.symlink_to(Path("other").resolve()),
        lambda: os.mkfifo(summary),
    ):
        summary.unlink()
        spoil()
        assert learned("train.py") == "1"
        assert not summary.is_symlink() and summary.read_text() == whole
    assert '"job_id":7' in Path("other").read_text()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_root_writes_and_removes_nothing_in_a_users_folder_and_believes_no_name():
    folder = job()
    grow_old(folder, 9)
    os.chown(folder, NOBODY, NOBODY)
    before = sorted(folder.rglob("*"))
    assert report(folder)["user"] == "nobody" and gpu_hours() > 0
    assert rankfit("prune", "--older-than=1d") == "removed nothing\n"
    assert sorted(folder.rglob("*")) == before
    os.chown(folder, 0, 0)
    rankfit("prune", "--older-than=1d")
    os.chown(folder, NOBODY, NOBODY)
    summary = folder / "summary.json"
    summary.write_text(summary.read_text().replace("made-up", "\\u001b[2J"))
    assert (report(folder)["user"], report(folder)["title"]) == ("nobody", "job 1 (?[2J)")


@pytest.mark.parametrize("forged", [None, -1, 1e308, "<b>\x1b%n", [None], {}])
def test_a_forged_summary_shows_as_text(forged):
    def forge(value):
        if isinstance(value, dict):
            return {key: forge(member) for key, member in value.items()}
        return [*map(forge, value), forged] if isinstance(value, list) else forged

    summary = job() / "summary.json"
    rankfit("prune", "--older-than=0d")
    stored = json.loads(summary.read_text())["report"]
    head = summary.read_text().splitlines()[0]
    stored = forge(stored) | {key: stored[key] for key in ("title", "diagnosis")}
    summary.write_text(f'{head}\n"report":{json.dumps(stored)}}}')
    assert "\x1b" not in rankfit("report", 1)
    assert "<b>?%n" not in rankfit("report", "--html=-", 1)


def test_auto_learns_nothing_from_another_training_or_one_that_did_not_train():
    job(1, facts={"training": "train.py"})
    job(2, facts={"name": "old.sh"})
    job(3, facts={"training": "eval.py"})
    job(4, facts={"training": "train.py", "submit_dir": "/elsewhere"})
    for path in job(5, facts={"training": "train.py"}, busy=0.01).glob("step/progress-*"):
        path.unlink()
    early = job(6, size=1, facts={"training": "train.py"}, epoch_seconds=5)
    with next(early.glob("step/monitor-*")).open("a") as file:
        print(json.dumps(line("exit", 20, id=0, status=1)), file=file)
    for number in range(1, 7):
        grow_old(Path(f"rankfit/job-{number}-test"), 9 - number)
    names = ("train.py", "jobs/old.sh", "eval.py", "new.py")
    assert [learned(name) for name in names] == ["1", "2", "3", None]


def test_auto_does_not_wait_for_large_records_that_have_no_summary():
    grow_old(job(1, facts={"training": "train.py"}), 1)
    large = job(2, facts={"training": "train.py"})
    os.truncate(next(large.glob("step/monitor-*")), 100 << 20)
    assert learned("train.py") == "1"


def test_a_pruned_job_keeps_its_report_its_totals_and_its_advice():
    old, new = job(1, facts={"training": "train.py"}), job(2)
    shutil.copytree(old / "step", "outside")
    (old / "step/ended").mkdir()
    for name in ("notice-hang", "step/asked", "step/ended/task-1"):
        (old / name).touch()
    for name in ("notes.jsonl", "step/loss.jsonl"):
        (old / name).write_text("{}")
    (old / "link").symlink_to(Path("outside").resolve())
    (old / "step/link").symlink_to(Path("outside").resolve())
    grow_old(old, 31)
    grow_old(new, 29)
    before = sorted(old.rglob("*"))
    assert f"{old}\nwould remove the records of 1 job" in rankfit(
        "prune", "--older-than", "30d", "--dry-run"
    )
    assert sorted(old.rglob("*")) == before
    views = [("report", 1), ("report", "--json", 1), ("report", "--html=-", 1), ("report",)]
    views.append(("report", "--all", "--csv"))
    expected = [rankfit(*view) for view in views]
    assert rankfit("prune", "--older-than", "720H").startswith("removed the records of 1 job")
    assert sorted(os.listdir(old)) == ["link", "notes.jsonl", "step", "summary.json"]
    assert sorted(os.listdir(old / "step")) == ["link", "loss.jsonl"]
    (old / "notes.jsonl").write_text("The user's own files are no records.")
    assert len(os.listdir("outside")) == 4 and (new / "step").exists()
    assert [rankfit(*view) for view in views] == expected
    assert learned("train.py") == "1"
    assert rankfit("prune", "--older-than", "30d") == "removed nothing\n"


def test_a_prune_stays_out_of_the_home_folder_while_xdg_names_another(monkeypatch):
    home = Path(".local/state/rankfit")
    home.mkdir(parents=True)
    folder = Path(shutil.move(job(), home))
    grow_old(folder, 9)
    assert "unset XDG_STATE_HOME" in rankfit("prune", "--older-than=1w")
    assert (folder / "step").exists()
    monkeypatch.delenv("XDG_STATE_HOME")
    assert "removed the records of 1 job" in rankfit("prune", "--older-than=1w")


def test_a_prune_that_was_interrupted_keeps_the_whole_report_and_is_finished():
    folder = job()
    grow_old(folder, 9)
    expected = report(1)
    shutil.copytree(folder / "step", "saved", ignore=shutil.ignore_patterns("*-101.jsonl"))
    rankfit("prune", "--older-than=1w")
    shutil.move("saved", folder / "step")
    assert report(1) == expected
    rankfit("prune", "--older-than=1w")
    assert os.listdir(folder) == ["summary.json"] and report(1) == expected


def test_records_stay_if_their_summary_cannot_be_written():
    folder = job()
    before = sorted(folder.rglob("*"))

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    assert "File too large" in rankfit("prune", "--older-than=0d", status=1, preexec_fn=limit)
    assert sorted(folder.rglob("*")) == before


def test_records_stay_if_one_of_them_cannot_be_read():
    folder = job()
    progress(folder, FIRST_BATCH, format=2)
    report(1)
    before = sorted(folder.rglob("*"))
    assert "needs a newer rankfit" in rankfit("prune", "--older-than=0d", status=1)
    assert sorted(folder.rglob("*")) == before


def test_a_job_that_may_be_waiting_to_run_again_is_kept_while_slurm_fails():
    folder = job()
    Path("squeue").symlink_to("/bin/false")
    assert "Slurm does not answer" in rankfit("prune", "--older-than=0d")
    assert (folder / "step").exists()


def test_a_job_without_an_end_is_kept_while_slurm_cannot_say():
    folder = job()
    (folder / "end-a-1.jsonl").unlink()
    assert "still running" in rankfit("prune", "--older-than=0d")
    grow_old(folder, 9)
    assert "Slurm does not answer" in rankfit("prune", "--older-than=0d")
    assert (folder / "step").exists()


def test_the_summary_of_thousands_of_epochs_and_ranks_is_trimmed():
    folder = job(size=1, epochs=range(2000))
    groups = (line("group", 0, id=rank, rank=rank + 1, start=START) for rank in range(12000))
    first = line("monitor", 0, format=1, role="rank")
    write_lines(folder / "step/monitor-a-1.jsonl", [first, *groups])
    rankfit("prune", "--older-than=0d")
    found = report(1)
    assert (found["duty"], len(found["epochs"]), found["worlds"][0]["ranks"]) == (0.75, 500, [])
    assert "no room for the list of ranks" in found["warnings"][-1]
    assert "duty 75%" in rankfit("report") and "</html>" in rankfit("report", "--html=-")


@pytest.mark.parametrize("age", ["30", "6m", "-1d", "1.5d", "d", "", "1d2h", "99999999999d"])
def test_an_age_that_cannot_be_read_removes_nothing(age):
    folder = job()
    assert "as 12h, 30d or 8w" in rankfit("prune", f"--older-than={age}", status=2)
    assert "--older-than 30d" in rankfit("prune", status=2)
    assert (folder / "step").exists()


def test_a_log_of_a_million_epochs_fits_a_gigabyte():
    with open("log.csv", "w") as log:
        log.write("epoch,world_size,gpu_seconds,epoch_train_seconds\n")
        log.writelines(f"{epoch},4,{3 * epoch},1\n" for epoch in range(1, 1_100_001))

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (1_000_000 << 10,) * 2)

    shown = rankfit("report", "log.csv", preexec_fn=limit)
    assert "duty 75%" in shown and "epoch 1100000 " in shown and "groups" in shown
