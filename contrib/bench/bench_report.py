"""Whether a report's advice works, and what measuring and reporting cost."""

import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from commands import sandbox
from harness import BUILD, ROOT, Targets
from made_up_records import Rank, write_job, write_world
from week_of_records import write_week

RANKFIT = BUILD / "cli/rankfit"
TRAIN = ["python3", str(ROOT / "contrib/bench/report/train.py")]
MIB = 1 << 20
# The monitors sample more often in a job's first minute, and measure memory as it grows.
SETTLING_SECONDS, WATCHED_SECONDS = 75, 60
REPORT_ROUNDS = 9
MANY_JOBS, MANY_USERS = 10_000, 2_000


def last_report(environment: Mapping[str, str]) -> Any:
    return json.loads(subprocess.check_output([RANKFIT, "report", "--json"], env=environment))


def close_the_loop(targets: Targets, folder: Path) -> None:
    with sandbox("--real-cpus") as environment:
        duties = []
        for workers in ("1", "auto"):
            request = ["srun", "--quiet", "--dp-world-sizes=1", f"--dp-workers={workers}"]
            costs = ["--step=0.1", "--load=0.19", "--steps=100"]
            subprocess.run([*request, *TRAIN, *costs], env=environment, cwd=folder, check=True)
            report = last_report(environment)
            duties.append(report["duty"])
            print(
                f"  --dp-workers={workers}: {report['workers']['planned']} planned, duty "
                f"{report['duty']:.3f}, {report['diagnosis']}"
            )
    targets.at_most(
        "one CPU-bound worker: duty's distance from 0.5", abs(duties[0] - 0.5), 0.05, ""
    )
    targets.at_least("again with --dp-workers=auto: duty", duties[1], 0.85, "")


def monitors_of(environment: dict[str, str]) -> list[Path]:
    """A monitor is nobody's child, so it is known by its folder of records."""
    mark = f"XDG_STATE_HOME={environment['XDG_STATE_HOME']}".encode()
    listed = subprocess.run(
        ["pgrep", "-x", "-u", str(os.getuid()), "rankfit-monitor"], capture_output=True, check=False
    )
    processes = (Path(f"/proc/{int(pid)}") for pid in listed.stdout.split())
    return [each for each in processes if mark in (each / "environ").read_bytes().split(b"\0")]


def cpu_seconds(processes: list[Path]) -> float:
    files = (file for process in processes for file in process.glob("task/*/schedstat"))
    return sum(int(file.read_text().split()[0]) for file in files) / 1e9


def proportional_bytes(processes: list[Path]) -> int:
    rollups = ((process / "smaps_rollup").read_text() for process in processes)
    return sum(int(text.split("Pss:")[1].split()[0]) for text in rollups) * 1024


def time_monitors(targets: Targets) -> None:
    environment = dict(os.environ, CUDA_VISIBLE_DEVICES="", PYTHONPATH=str(BUILD / "python"))
    request = [str(RANKFIT), "run", "--dp-world-sizes=8", "--dp-workers=8", "--dp-report=quiet"]
    costs = ["--step=0.25", "--load=0.02", "--steps=100000"]
    quiet = subprocess.DEVNULL
    with subprocess.Popen([*request, "--", *TRAIN, *costs], env=environment, stderr=quiet) as run:
        try:
            time.sleep(SETTLING_SECONDS)
            monitors = monitors_of(environment)
            before = cpu_seconds(monitors)
            time.sleep(WATCHED_SECONDS)
            after, memory = cpu_seconds(monitors), proportional_bytes(monitors)
        finally:
            run.terminate()
    workers = sum(
        rank["workers"]["observed"] for rank in last_report(environment)["worlds"][0]["ranks"]
    )
    if len(monitors) != 1 or workers != 64:
        raise SystemExit(f"found {len(monitors)} monitors, and {workers} workers")
    print(f"  {'the first ' + str(SETTLING_SECONDS) + ' s':<56} {before / SETTLING_SECONDS:8.2%}")
    share = (after - before) / WATCHED_SECONDS * 100
    targets.at_most("monitors of 8 PyTorch ranks and 64 workers: of one CPU", share, 0.5, "%")
    targets.at_most("their memory (PSS), in MiB", memory / MIB, 5, "")


def time_progress_call(targets: Targets) -> None:
    printed = subprocess.check_output([BUILD / "contrib/bench/progress/time_progress"])
    targets.at_most("a progress call in C", json.loads(printed)["call_ns"], 200, "ns")


def make_job(folder: Path, ranks: int, epochs: int) -> Path:
    job = folder / f"{ranks}x{epochs}"
    world = [Rank(number, ranks, epochs=range(epochs)) for number in range(ranks)]
    write_world(job / "step", world)
    write_job(job, ranks, world[0].end)
    return job


def cost_of_report(job: Path, epochs: int) -> tuple[float, float]:
    """The seconds and the peak MiB of the JSON form, which is the dearest."""
    start = time.perf_counter()
    # A child of this process would start with its size as its peak.
    command = ["/usr/bin/time", "--format=%M", str(RANKFIT), "report", "--json", str(job)]
    result = subprocess.run(command, capture_output=True, check=True)
    seconds = time.perf_counter() - start
    if len(json.loads(result.stdout)["epochs"]) != epochs:
        raise SystemExit("the report lacks epochs")
    return seconds, int(result.stderr) / 1024


def time_reports(targets: Targets, folder: Path) -> None:
    sizes = [(256, 100), (2560, 100), (256, 1000)]
    jobs = [(make_job(folder, ranks, epochs), epochs) for ranks, epochs in sizes]
    # In turns, as a shared machine's speed drifts.
    rounds = [[cost_of_report(*job) for job in jobs] for _ in range(REPORT_ROUNDS)]
    costs = []
    for (ranks, epochs), runs in zip(sizes, zip(*rounds, strict=True), strict=True):
        costs.append((statistics.median(run[0] for run in runs), max(run[1] for run in runs)))
        size = f"{ranks} ranks x {epochs} epochs"
        print(f"  {size:<45} {costs[-1][1]:6.1f} MiB {costs[-1][0]:8.3f} s")
    (seconds, peak), *larger = costs
    targets.at_most("a report on 256 ranks x 100 epochs", seconds, 1, "s")
    targets.at_most("its memory, in MiB", peak, 100, "")
    targets.at_most("ten times the input: time", max(cost[0] for cost in larger) / seconds, 10)
    targets.at_most("ten times the input: memory", max(cost[1] for cost in larger) / peak, 10)


def timed(
    *arguments: str, before: Callable[[], object] = list, **variables: str
) -> tuple[float, str]:
    """The median seconds of a command and its output. Its CPU time tells of a machine's load."""
    clock, cpu = [], []
    for _ in range(REPORT_ROUNDS):
        before()
        start, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        printed = subprocess.check_output(
            [RANKFIT, *arguments], env=os.environ | variables, stderr=subprocess.STDOUT, text=True
        )
        clock.append(time.perf_counter() - start)
        cpu.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used)
    print(f"  {'CPU time of rankfit ' + arguments[0]:<56} {statistics.median(cpu):8.3f} s")
    return statistics.median(clock), printed


def time_auto(targets: Targets, what: str, training: str, teacher: int | None) -> None:
    seconds, reply = timed("learn-workers", RANKFIT_PROTOCOL="2", SLURM_RANKFIT_TRAINING=training)
    if (f"job={teacher}" not in reply) if teacher else ("job=" in reply):
        raise SystemExit(f"auto has answered {reply}")
    targets.at_most(what, seconds, 0.1, "s")


def time_week(targets: Targets, records: Path) -> None:
    job = records / "job-1-bench"
    write_week(job, 512, submit_dir=os.getcwd(), training="train.py")
    size = sum(path.stat().st_size for path in job.rglob("*.jsonl"))
    targets.at_most("512 ranks for a week: their records, in MiB", size / MIB, 100, "")
    summary = job / "summary.json"
    seconds, printed = timed(
        "close-report", "1", "summary", before=lambda: summary.unlink(missing_ok=True)
    )
    if "duty" not in printed or not summary.exists():
        raise SystemExit(f"there is no summary: {printed}")
    print(f"  {'the summary, in MiB':<56} {summary.stat().st_size / MIB:8.2f}")
    targets.at_most("the summary at the job's end", seconds, 2, "s")
    time_auto(targets, "--dp-workers=auto after it", "train.py", 1)
    shutil.rmtree(job)


def time_many_jobs(targets: Targets, records: Path) -> None:
    """As root it gives them to many users."""
    model = records / "job-1-bench"
    write_week(model, 1, submit_dir=os.getcwd(), training="train.py")
    subprocess.run([RANKFIT, "report", "1"], check=True, stdout=subprocess.DEVNULL)
    for number in range(2, MANY_JOBS + 1):
        shutil.copytree(model, records / f"job-{number}-bench", copy_function=os.link)
    time_auto(targets, "auto for a new training, among 10,000 jobs", "new.py", None)
    for number, job in enumerate(records.iterdir() if os.geteuid() == 0 else ()):
        os.chown(job, 100_000 + number % MANY_USERS, -1)
    seconds, printed = timed("report", "--all", "--json")
    if sum(row["jobs"] for row in json.loads(printed)["rows"]) != MANY_JOBS:
        raise SystemExit("the totals lack jobs")
    targets.at_most("the totals of 10,000 jobs", seconds, 1, "s")


def main() -> None:
    """With the argument `records`, it leaves out the jobs that really run."""
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.pop("RANKFIT_BACKEND", None)
        if sys.argv[1:] != ["records"]:
            close_the_loop(targets, Path(folder))
            time_monitors(targets)
            time_progress_call(targets)
        time_reports(targets, Path(folder))
        os.environ.update(HOME=folder, XDG_STATE_HOME=folder)
        time_week(targets, Path(folder, "rankfit"))
        time_many_jobs(targets, Path(folder, "rankfit"))
    targets.exit()


if __name__ == "__main__":
    main()
