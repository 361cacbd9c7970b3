"""`rankfit report --all`, on records and summaries whose figures are known."""

import csv
import io
import json
import os
import pwd
import re
import shutil
import subprocess
import sys
import time
import unicodedata
from pathlib import Path

import pytest
from test_page import Parser, rows

ROOT = Path(__file__).resolve().parents[3]
sys.path.append(str(ROOT / "contrib/bench"))
from made_up_records import START, Rank, write_job, write_world  # noqa: E402

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rankfit"
HOUR, KWH = 3600, 3.6e6
ME = pwd.getpwuid(os.geteuid()).pw_name
HOSTILE = '=cmd|"}<script>\\\x1b[2J\n%s,\u202e号' + "号" * 20
SHOWN = '=cmd|"}<script>\\?[2J?%s,???号' + "号" * 20

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give folders to other users")


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "XDG_STATE_HOME", "PATH"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("SLURM_CONF", str(tmp_path / "slurm.conf"))
    monkeypatch.setenv("TZ", "UTC")
    Path("reports").mkdir()
    Path("rankfit.conf").write_text(
        f"ReportDir={tmp_path}/reports\nPartitionName=gpu GPUsPerNode=4 CPUsPerNode=32\n"
    )


def run(*arguments, status=0):
    command = [ROOT / "build/cli/rankfit", "report", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=500)
    assert result.returncode == status, result.stderr
    return result


def totals(*arguments):
    return json.loads(run("--all", "--json", *arguments).stdout)


def table(*arguments):
    return list(csv.DictReader(io.StringIO(run("--all", "--csv", *arguments).stdout)))


def page():
    parser = Parser()
    parser.feed(run("--all", "--html=-").stdout)
    (root,) = parser.open
    return root


def metrics():
    """What promtool accepts without a remark, by the name and labels of each sample."""
    text = run("--all", "--prometheus").stdout
    check = [CACHE / "promtool/promtool", "check", "metrics"]
    checked = subprocess.run(check, input=text, capture_output=True, text=True)
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")
    samples = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    assert len(dict(samples)) == len(samples)
    return {name: float(value) for name, value in samples}


def value_of(cell):
    return float(cell) if cell[:1].isdigit() else cell or None


def pick(items, *keys):
    return [tuple(item[key] for key in keys) for item in items]


def folder_of(number, user=ME):
    folder = Path(f"reports/{user}/job-{number}-test")
    folder.mkdir(parents=True)
    for each in (folder.parent, folder):
        os.chown(each, pwd.getpwnam(user).pw_uid, -1)
    return folder


def recorded(number, size, gpus=None, user=ME, partition="gpu", **fields):
    """A job that trains for an hour."""
    folder = folder_of(number, user)
    hour = {"startup": 0, "epochs": range(1), "epoch_seconds": HOUR}
    write_world(folder / "step", [Rank(rank, size, **hour, **fields) for rank in range(size)])
    write_job(folder, gpus or size, HOUR, id=number, partition=partition, planned_ranks=size)
    return folder


def summarised(number, hours, diagnosis="healthy", lost=0, idle=0, kwh=None, user=ME, **fields):
    """A job of which only the summary is left."""
    head = {
        "format": 1,
        "job_id": number,
        "state": "ended",
        "name": f"train-{number}",
        "partition": "gpu",
        "diagnosis": diagnosis,
        "start": START,
        "end": START + HOUR,
        "gpus": 4,
        "lost_seconds": lost and lost * HOUR,
        "joules": kwh and kwh * KWH,
        "ledger": {"total": hours * HOUR, "idle": idle and idle * HOUR},
        **fields,
    }
    path = folder_of(number, user) / "summary.json"
    path.write_text(json.dumps(head, ensure_ascii=False)[:-1] + ',\n"report":{}}\n')


def some_jobs():
    summarised(1, 100, "gpus_idle", lost=30, idle=30, kwh=20)
    summarised(2, 40, "storage_bound", lost=20, kwh=10)
    summarised(3, 40, "storage_bound", lost=16, idle=2, partition="big")
    summarised(4, 12, kwh=5)
    summarised(5, 8, "unknown", lost=None, idle=None, partition="old")


def test_totals_by_partition_since_a_date():
    recorded(1, 4, partition="a")
    recorded(2, 2, compute=0.5, data=0.5, partition="a")
    recorded(3, 1, compute=0.9, data=0.1, partition="b", gpus=2)
    write_job(folder_of(4), 1, HOUR, partition="c")
    write_job(folder_of(5), 1, HOUR, partition="straddles", start=START - 86400)
    found = list(csv.reader(io.StringIO(run("--all", "--since", "2023-11-14", "--csv").stdout)))
    assert [row[1:7] for row in found] == [
        ["partition", "jobs", "gpu_hours", "measured_gpu_hours", "data_gpu_hours", "data_share"],
        ["a", "2", "6.000000", "6.000000", "2.000000", "0.333333"],
        ["b", "1", "2.000000", "1.000000", "0.100000", "0.100000"],
        ["c", "1", "1.000000", "0.000000", "", ""],
    ]
    shown = run("--all", "--since=2023-11-14T22:00").stdout
    assert shown.splitlines()[4].split() == ["all", "-", "4", "9.00", "7.00", "2.10", "30%"]
    assert "Only jobs that began since 2023-11-14 22:00 count" in shown
    assert len(totals()["rows"]) == 4
    assert totals("--since", "yesterday")["rows"] == totals("--since", "1h")["rows"] == []
    assert totals("--since", "9999w")["rows"] == totals()["rows"]


def test_a_job_has_the_cause_and_the_ledger_of_its_own_report():
    recorded(1, 2, compute=0.5, data=0.5)
    recorded(2, 1, compute=1, data=0, gpus=4)
    for _from_records_then_from_summaries in range(2):
        assert pick(
            totals()["jobs"], "job_id", "diagnosis", "lost_gpu_hours", "idle_gpu_hours"
        ) == [
            (2, "gpus_idle", 3, 3),
            (1, "too_few_workers", 1, 0),
        ]
    assert json.loads(run("--json", 2).stdout)["diagnosis"] == "gpus_idle"


def test_a_running_job_counts_up_to_its_latest_record():
    folder, now = folder_of(1), time.time() - START
    # Its latest record lies ahead, so that it is fresh however slow this test is.
    rank = Rank(start=now, startup=0, epochs=range(1), epoch_seconds=HOUR, compute=0.5, data=0.5)
    write_world(folder / "step", [rank])
    write_job(folder, 1, 0, start=START + now)
    (folder / "end-a-1.jsonl").unlink()
    found = totals()
    assert pick(found["jobs"], "state", "gpu_hours") == [("running", 1)]
    assert found["total"]["running_jobs"] == 1
    assert "\n1+ " in run("--all").stdout and "still running" in page().one("jobs").text


def test_losses_are_summed_by_cause_and_ranked():
    some_jobs()
    found = totals()
    assert pick(found["causes"], "diagnosis", "jobs", "gpu_hours", "lost_gpu_hours") == [
        ("storage_bound", 2, 80, 36),
        ("gpus_idle", 1, 100, 30),
        ("healthy", 1, 12, 0),
        ("unknown", 1, 8, None),
    ]
    assert pick(found["partitions"], "partition", "lost_gpu_hours", "main_cause") == [
        ("gpu", 50, "gpus_idle"),
        ("big", 16, "storage_bound"),
        ("old", None, None),
    ]
    assert pick(found["users"], "user", "idle_gpu_hours", "main_cause") == [
        (ME, 32, "storage_bound")
    ]
    assert [job["job_id"] for job in found["jobs"]] == [1, 2, 3, 4, 5]
    lines = [" ".join(line.split()) for line in run("--all").stdout.splitlines()]
    assert "storage_bound 2 80.00 36.00 2.00 >10.00" in lines
    assert [line.split()[0] for line in lines if "train-" in line] == ["1", "2", "3"]
    assert "Lost to main causes: 66 of 200 GPU-hours (33%); not known in 1 job." in lines


@pytest.mark.parametrize("by", ["user", "partition", "cause", "job"])
def test_csv_has_the_fields_of_json(by):
    heading = run("--all", "--csv", "--by", by).stdout
    some_jobs()
    expected = totals("--by", by)[f"{by}s"]
    assert heading == ",".join(expected[0]) + "\n"
    for row, item in zip(table("--by", by), expected, strict=True):
        assert {key: value_of(text) for key, text in row.items()} == item


def test_only_the_worst_jobs_are_listed_unless_all_are_asked_for():
    for number in range(1, 211):
        summarised(number, 300, "storage_bound", lost=number)
    assert [job["job_id"] for job in totals()["jobs"]] == list(range(210, 110, -1))
    assert len(totals("--by=job")["jobs"]) == len(table("--by=job")) == 210
    assert run("--all").stdout.count("train-") == 10
    assert run("--all", "--by=job").stdout.count("train-") == 210
    assert page().one("jobs").text.count("train-") == 200


def test_energy_is_a_total_only_if_every_job_gave_it():
    some_jobs()
    found = totals()
    keys = ("energy_kwh", "metered_kwh", "metered_gpu_hours")
    assert pick([found["total"], *found["partitions"]], *keys) == [
        (None, 35, 152),
        (35, 35, 152),
        (None, None, 0),
        (None, None, 0),
    ]
    shown = " ".join(run("--all").stdout.split())
    assert "Energy: more than 35 kWh. It was measured in only 3 of 5 jobs, with 76%" in shown


def test_the_page_has_the_figures_and_is_private():
    some_jobs()
    found = page()
    figures = [each.text for each in found.find("figure")]
    assert figures == ["200 GPU-h", "66 GPU-h", "32 GPU-h", "> 35 kWh"]
    assert rows(found.one("causes"))[0].endswith("2 jobs 36 GPU-h")
    worst = found.one("jobs").find("total")[1].text
    assert worst.startswith(f"train-1 job 1 · {ME}") and worst.endswith("100 30 30 20")
    run("--all", "--html", "all.html")
    assert Path("all.html").stat().st_mode & 0o077 == 0
    assert not re.search(r"<script|<link|<img|src=|href=|url\(|://", Path("all.html").read_text())
    assert "No space left" in run("--all", "--html=/dev/full", status=1).stderr


def test_prometheus_gets_base_units_and_no_sample_of_what_was_not_measured():
    some_jobs()
    found = {name.replace(f'user="{ME}",', ""): value for name, value in metrics().items()}
    assert found['rankfit_lost_gpu_seconds{partition="gpu",diagnosis="gpus_idle"}'] == 30 * HOUR
    assert found['rankfit_gpu_seconds{partition="gpu",part="idle"}'] == 30 * HOUR
    assert found['rankfit_metered_energy_joules{partition="gpu"}'] == 35 * KWH
    assert sum(found[name] for name in found if "rankfit_gpu_seconds" in name) == 200 * HOUR
    assert {name: found[name] for name in found if '"old"' in name} == {
        'rankfit_jobs{partition="old",diagnosis="unknown"}': 1,
        'rankfit_gpu_seconds{partition="old",part="not_measured"}': 8 * HOUR,
    }


def test_no_jobs_give_every_view():
    assert (totals()["total"]["jobs"], totals()["total"]["energy_kwh"]) == (0, None)
    assert table() == [] and len(run("--all").stdout.splitlines()) == 1
    assert page().one("h2").text == "No jobs"
    assert metrics() == {"rankfit_unreadable_folders": 0, "rankfit_since_timestamp_seconds": 0}


def test_names_stay_text_and_tables_fit_80_columns():
    hours = 9_999_999
    names = {"name": HOSTILE, "partition": HOSTILE, "cluster": HOSTILE, "end": START + 1e7}
    for number in range(4_000_000_000, 4_000_000_020):
        summarised(number, hours, "communication_bound", hours, hours, kwh=hours, **names)
    summarised(1, 1, HOSTILE, **names)
    for by in ([], ["--by=user"], ["--by=partition"], ["--by=cause"], ["--by=job"]):
        for line in run("--all", *by).stdout.splitlines():
            assert line.isprintable()
            assert sum(1 + (unicodedata.east_asian_width(each) == "W") for each in line) < 80
    assert set(pick(table("--by=job"), "name", "partition")) == {("'" + SHOWN,) * 2}
    assert totals()["jobs"][0]["name"] == SHOWN
    assert [each["diagnosis"] for each in totals()["causes"]] == ["communication_bound", "unknown"]
    assert not page().find("script") and page().one("jobs").find("bdi")[0].text == SHOWN
    label = json.dumps(SHOWN, ensure_ascii=False)
    assert metrics()[f'rankfit_jobs{{user="{ME}",partition={label},diagnosis="unknown"}}'] == 1


def test_a_user_cannot_invent_partitions_without_end():
    for number in range(1, 61):
        summarised(number, 1, partition=f"p{number}")
    found = dict(pick(totals()["rows"], "partition", "jobs"))
    assert (len(found), found["(other)"]) == (51, 10)


@pytest.mark.parametrize(
    "forged",
    [
        {"ledger": {"total": 1e17}, "end": 1e17},
        {"ledger": {"total": 1e10}},
        {"ledger": {"total": 1, "idle": 1e9}},
        {"steady": {"seconds": 1e17}},
        {"steady": {"seconds": 1, "data": 1e9}},
        {"steady": {"seconds": 1, "unsplit": 1e9}},
        {"gpus": 1e17},
    ],
)
def test_figures_that_no_job_can_have_are_left_out_with_a_warning(forged):
    some_jobs()
    expected = totals()
    summarised(6, 1, **forged)
    warning = f"left out 1 job of {ME}, with figures that no job can have"
    assert totals() == {**expected, "warnings": [warning]}
    assert warning in run("--all", "--csv").stderr and warning in page().one("warnings").text


def test_a_job_loses_no_more_than_it_had_and_uses_no_more_than_gpus_can():
    summarised(1, 2, "storage_bound", lost=1e9, kwh=1e9)
    assert pick(totals()["jobs"], "lost_gpu_hours", "energy_kwh") == [(2, None)]


@as_root
def test_pipes_and_links_of_one_user_change_nothing_and_root_writes_nothing():
    summarised(1, 10, "storage_bound", lost=5, user="nobody")
    victim = recorded(2, 1, user="nobody").resolve()
    recorded(3, 1, user="daemon")
    expected, files = totals(), set(victim.rglob("*"))
    assert pick(expected["users"], "user", "jobs") == [("nobody", 2), ("daemon", 1)]
    for number, name in enumerate(["summary.json", "job-a-1.jsonl"]):
        os.mkfifo(folder_of(10 + number, "daemon") / name)
        (folder_of(20 + number, "daemon") / name).symlink_to("/dev/zero")
    (folder_of(30, "daemon") / "summary.json").symlink_to(victim.parent / "job-1-test/summary.json")
    (folder_of(31, "daemon") / "job-a-1.jsonl").symlink_to(victim / "job-a-1.jsonl")
    Path("reports/daemon/job-32-test").symlink_to(victim)
    Path("reports/alias").symlink_to(victim.parent)
    # This is what a reader would find if the folder were swapped for a link while it lists them.
    os.chown(recorded(33, 1, user="daemon"), victim.stat().st_uid, -1)
    assert totals() == expected
    assert set(victim.rglob("*")) == files


@as_root
def test_hundreds_of_users_get_their_names_or_else_their_numbers():
    names = {entry.pw_uid: entry.pw_name for entry in reversed(pwd.getpwall())}
    for uid in range(1, 251):
        summarised(uid, uid)
        os.chown(f"reports/{ME}/job-{uid}-test", uid, -1)
    expected = {names.get(uid, str(uid)): uid for uid in range(1, 251)}
    assert dict(pick(totals()["users"], "user", "gpu_hours")) == expected


@as_root
def test_records_without_end_cost_their_user_alone():
    summarised(1, 1, user="daemon")
    endless = recorded(2, 1, user="daemon")
    for number in range(1000):
        path = endless / f"step/monitor-b-{number}.jsonl"
        path.write_text('{"format":1,"type":"monitor"}\n')
        os.truncate(path, 1 << 28)
    recorded(3, 2, user="nobody")
    found = metrics()
    shutil.rmtree(endless)
    assert found['rankfit_left_out_jobs{user="daemon"}'] == 1
    for user, hours in (("daemon", 1), ("nobody", 2)):
        parts = [found[name] for name in found if f'rankfit_gpu_seconds{{user="{user}"' in name]
        assert sum(parts) == hours * HOUR


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--prometheus", "--prometheus must go with --all"),
        ("--by=job", "--by must go with --all"),
        ("--all --min-duty=0.5", "--min-duty is for one job"),
        ("--all --csv --json", "only one of"),
        ("--all --html=page.html --prometheus", "only one of"),
        ("--all --by=job --prometheus", "leave out --by"),
        ("--all --by=job --html=page.html", "leave out --by"),
        ("--all --by=node", "give user, partition, cause or job"),
        ("--all --html log.csv", "would overwrite log.csv"),
    ],
)
def test_options_that_do_not_go_together_are_refused(arguments, message):
    Path("log.csv").write_text("precious")
    assert message in run(*arguments.split(), status=2).stderr
    assert Path("log.csv").read_text() == "precious" and not Path("page.html").exists()
