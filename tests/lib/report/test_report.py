"""`rankfit report` on records whose figures are known, and on logs."""

import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
sys.path.append(str(ROOT / "contrib/bench"))
from made_up_records import Rank, write_job, write_world  # noqa: E402

HOSTILE = '=cmd|"<script>\x1b[2J\n%s,ü'
LOG = "epoch,world_size,gpu_seconds,epoch_train_seconds\n1,4,320,100\n2,4,680,100\n3,8,1040,60\n"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setenv("SLURM_CONF", str(tmp_path / "slurm.conf"))
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    monkeypatch.setenv("TZ", "UTC")
    monkeypatch.setenv("PATH", str(tmp_path))


def run(*arguments, status=0):
    command = [ROOT / "build/cli/rankfit", "report", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == status, result.stderr
    return result


def report(*arguments):
    return json.loads(run("--json", *arguments).stdout)


def job(*worlds, gpus=None, number=1, **facts):
    folder = Path(f"rankfit/job-{number}-test")
    for index, ranks in enumerate(worlds):
        write_world(folder / f"world-{index}", ranks, series=f"world {index}")
    end = max(rank.end for ranks in worlds for rank in ranks)
    write_job(folder, gpus or sum(map(len, worlds)), end, id=number, **facts)
    return folder


def world(size, **fields):
    return [Rank(number, size, **fields) for number in range(size)]


def fits_a_screen(text):
    return len(text.splitlines()) < 24 and max(map(len, text.splitlines())) < 80


def test_the_ledger_of_a_resized_training_adds_up():
    job(
        world(4, epochs=range(1, 3), epoch_seconds=100, compute=0.85, data=0.05),
        world(8, start=220, startup=20, epochs=range(3, 4), compute=0.75, data=0.25),
        gpus=8,
    )
    found = report(1)
    assert found["ledger"] == {
        "total": 8 * 300,
        "compute": 1040,
        "data": 40 + 120,
        "collectives": 80,
        "validation": None,
        "saving": None,
        "startup": 40 + 160,
        "idle": 4 * 210 + 8 * 10,
        "not_measured": 0,
    }
    assert (found["duty"], found["whole_job_duty"]) == (
        0.8125,
        pytest.approx(1040 / 2400, abs=1e-6),
    )
    assert found["steady_ledger"]["total"] == 1280
    epochs = [(each["epoch"], each["world_size"], each["duty"]) for each in found["epochs"]]
    assert epochs == [(1, 4, 0.85), (2, 4, 0.85), (3, 8, 0.75)]
    assert found["memory"]["peak_bytes"] == 8 << 30


def test_an_epoch_that_is_resumed_at_another_size_counts_each_part_once():
    job(world(1, epochs=range(1), compute=0.5), world(2, start=70, epochs=range(1), compute=0.75))
    found = report()
    assert [(each["epoch"], each["duty"]) for each in found["epochs"]] == [(0, 0.5), (0, 0.75)]
    assert found["duty"] == pytest.approx(2 / 3, abs=1e-6)


def test_a_rank_without_records_is_not_called_idle():
    job(world(4)[:3], gpus=4)
    assert [report()["ledger"][part] for part in ("idle", "not_measured")] == [0, 130]


def test_progress_alone_gives_a_duty_and_null_for_the_rest():
    folder = job(world(2)) / "world-0"
    for path in folder.glob("monitor-*"):
        path.unlink()
    for subject in (folder, next(folder.glob("progress-*"))):
        found = report(subject)
        assert (found["duty"], found["diagnosis"], found["gpus"]) == (0.75, "unknown", None)
        assert found["worlds"][0]["ranks"][1]["own"]["cpu_seconds"] is None
        assert (found["cpus"]["used"], found["ledger"]["idle"]) == (None, None)


@pytest.mark.parametrize(
    ("fields", "diagnosis", "options"),
    [
        ({"compute": 0.95, "data": 0.05}, "healthy", []),
        ({"compute": 0.5, "data": 0.5}, "too_few_workers", ["--dp-workers=5"]),
        ({"compute": 0.01, "data": 0.99}, "too_few_workers", ["--dp-workers=17"]),
        ({"busy": 0.7, "waiting": 0.3, "workers": 4}, "cpu_starved", ["--dp-workers=5"]),
        ({"busy": 0.125, "waiting": 0.875, "workers": 8}, "cpu_starved", []),  # They are pinned.
        ({"epoch_seconds": 0.1}, "startup_bound", []),
        ({"busy": 0.2}, "storage_bound", []),
        ({"busy": 0.1, "waiting": 0.1}, "storage_bound", []),
        ({"busy": 0.03, "waiting": 0.2, "workers": 1}, "cpu_starved", ["--dp-workers=2"]),
        ({"compute": 1, "data": 0, "busy": 0.01, "workers": 12}, "cpus_idle", ["--dp-workers=6"]),
        ({"compute": 1, "data": 0, "startup": 100}, "startup_bound", []),
        ({"startup": 1000}, "startup_bound", ["--dp-workers=4"]),
    ],
)
def test_diagnoses(fields, diagnosis, options):
    job(world(2, **fields))
    found = report()
    assert (found["diagnosis"], found["suggested_options"]) == (diagnosis, options)
    assert found["evidence"]
    assert fits_a_screen(run().stdout)


def test_healthy_worlds_do_not_pass_for_slow_storage_beside_a_busy_one():
    fed = {"compute": 1, "data": 0, "busy": 0.4}
    job(world(1, **fed), world(1, **fed), world(1, compute=0.4, data=0.6))
    found = report()
    assert [each["diagnosis"] for each in found["worlds"]] == ["healthy"] * 2 + ["too_few_workers"]
    assert (found["diagnosis"], found["evidence"][0]) == (
        "too_few_workers",
        "This holds for 1 of the 3 worlds.",
    )


def test_ranks_that_do_not_load_make_no_straggler():
    job([Rank(0, 2, compute=0.5, data=0.5), Rank(1, 2, compute=0.5, data=0, workers=0)])
    assert (report()["diagnosis"], report()["workers"]["suggested"]) == ("too_few_workers", 5)


def test_a_slow_loader_is_found_where_ddp_hides_the_wait_in_compute():
    job([*world(3, compute=1, data=0)[:2], Rank(2, 3, compute=0.6, data=0.4)])
    assert report()["diagnosis"] == "straggler"
    assert report()["evidence"][0].startswith("Rank 2 of world 0, on node0 waited for data 40%")


def test_a_shortfall_is_named_when_more_workers_are_suggested():
    job(world(1), shortfall=3)
    assert "3 CPUs short" in report()["warnings"][0]


@pytest.mark.parametrize("kind", ["progress", "monitor"])
def test_a_torn_last_line_is_skipped_wherever_it_ends(kind):
    path = next(job(world(1, epochs=range(3))).glob(f"*/{kind}-*"))
    whole = path.read_bytes()
    last = whole.rindex(b"\n", 0, -1) + 1
    path.write_bytes(whole[:last])
    expected = report()
    for end in range(last + 1, len(whole) - 1, 7):
        path.write_bytes(whole[:end])
        assert report() == expected
    assert expected["warnings"] == []


def test_other_damage_is_skipped_with_a_warning():
    folder = job(world(2)) / "world-0"
    path = folder / "progress-node0-100.jsonl"
    first, *rest = path.read_bytes().splitlines()
    junk = [b"\0" * 20000, b"[1]", b"{}", b'{"type":"interval","seconds":-1,"epoch":1e300}', b""]
    path.write_bytes(b"\xef\xbb\xbf" + b"\r\n".join([first, *junk, *rest]))
    (folder / "monitor-new-1.jsonl").write_text('{"format":2}\n')
    os.mkfifo(folder / "monitor-pipe-1.jsonl")
    (folder / "progress-link-1.jsonl").symlink_to(path.resolve())
    found = report()
    assert (found["duty"], found["ledger"]["compute"]) == (0.75, 180)
    assert [warning.split(": ")[1] for warning in found["warnings"]] == [
        "it is left out, as it needs a newer rankfit",
        "it is no plain file",
        "it is no plain file",
        "3 damaged lines are skipped",
    ]
    assert fits_a_screen(run().stdout)


@pytest.mark.parametrize("ending", [b"\r\n", b"\r"])
def test_records_may_have_any_line_ending(ending):
    folder = job(world(2))
    expected = report()
    for path in folder.rglob("*.jsonl"):
        path.write_bytes(path.read_bytes().replace(b"\n", ending))
    assert report() == expected


def test_a_workers_threads_are_not_shown_with_more_than_all_its_time():
    job(world(1, busy=0.5, waiting=1.5))
    assert "Workers: on a CPU 25%, waiting for one 75%, asleep 0%." in report()["evidence"]


def test_records_of_format_1_open_whole():
    stored = Path(__file__).with_name("records-version-1")
    expected = json.loads(stored.with_suffix(".json").read_text())
    found = report(stored)

    def compare(old, new):
        if isinstance(old, dict):
            for key in old:
                compare(old[key], new[key])
        elif isinstance(old, list):
            for pair in zip(old, new, strict=True):
                compare(*pair)
        else:
            assert new == (pytest.approx(old, abs=1e-5) if isinstance(old, float) else old)

    compare(expected, found)


def test_names_stay_text():
    folder = job(world(1), name=HOSTILE * 9, partition=HOSTILE)
    for index in (1, 2):
        write_world(folder / f"more-{index}", world(1), series=HOSTILE * 9)
    shown = run().stdout
    assert shown.startswith('job 1 (=cmd|"<script>?[2J?%s,ü')
    assert fits_a_screen(shown) and "\x1b" not in shown + run("--all").stdout
    assert "<script" not in run("--html", "-").stdout
    (_, row) = csv.reader(io.StringIO(run("--all", "--csv").stdout))
    assert row[1] == "'" + '=cmd|"<script>?[2J?%s,ü'


def test_many_worlds_and_epochs_fit_a_screen_in_ascii_too(monkeypatch):
    job(*[world(1, epochs=range(50), memory=1 << 31)] * 12, memory=1 << 30, shortfall=1, cpus=9)
    assert fits_a_screen(run().stdout) and "█" in run().stdout
    monkeypatch.setenv("LC_ALL", "C")
    shown = run().stdout
    assert shown.isascii() and "Submit next with: --dp-workers=4 --mem=" in shown


def test_the_last_job_is_the_one_that_changed_last():
    os.utime(job(world(1), number=7), (1, 2))
    os.utime(job(world(1), number=8), (1, 1))
    assert report()["job_id"] == 7


def test_a_log_has_the_duties_of_its_epochs():
    Path("log.csv").write_text(LOG)
    found = report("log.csv")
    assert (found["duty"], [each["duty"] for each in found["epochs"]]) == (0.8125, [0.8, 0.9, 0.75])
    assert run("log.csv").stdout.splitlines()[-1].split()[-5:] == ["75%", "8", "x", "60", "s"]
    run("log.csv", "--min-duty", "0.8125", "--html", "page.html")
    assert "Duty from a log" in Path("page.html").read_text()
    assert "below" in run("log.csv", "--min-duty=82%", status=1).stderr
    Path("late.csv").write_text(LOG.replace("1,4,320,100\n", ""))
    assert [each["duty"] for each in report("late.csv")["epochs"]] == [None, 0.75]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "no records of any job"),
        (["12"], "no records of job 12"),
        (["12_3"], "sacct"),
        (["missing.csv"], "cannot read missing.csv"),
        (["."], "holds no records"),
        (["log.csv", "--min-duty", "50"], "such as 0.5"),
        (["log.csv", "--min-duty", "nan"], "such as 0.5"),
        (["--html", "log.csv"], "would overwrite log.csv"),
        (["log.csv", "--csv"], "go with --all"),
        (["--all", "12"], "takes only"),
        (["--all", "--since", "2026-02-30"], "is no date"),
        (["--all", "--since", "31/01/2026"], "is no date"),
    ],
)
def test_bad_input_is_refused_with_the_fix(arguments, message):
    Path("log.csv").write_text(LOG)
    assert message in run(*arguments, status=2).stderr
    assert Path("log.csv").read_text() == LOG


def test_a_page_that_cannot_be_written_is_a_failure():
    job(world(1))
    assert "No space left" in run("--html", "/dev/full", status=1).stderr
