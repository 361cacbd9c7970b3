"""How fast a search is. Each argument names a part to run, and without any, all run.

Only the race trains. Elsewhere sleeps stand in for GPUs.
"""

import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from commands import Command, medians, sandbox
from harness import BUILD, ROOT, Targets
from search_race import race

RANKFIT = BUILD / "cli/rankfit"
EPOCH_SECONDS = 24
LOWER_BOUND_EPOCHS = 4
RUNS = [
    ("adaptive", "perfect"),
    ("even_share", "perfect"),
    ("single_gpu", "perfect"),
    ("adaptive", "none"),
    ("single_gpu", "none"),
]
SHORTEST_EPOCH_SECONDS = 4
UNEQUAL_RUNS = [
    ("single_gpu", False),
    ("single_gpu", True),
    ("adaptive", False),
    ("adaptive", True),
]


def write_search(
    folder: str, candidates: int, scaling: str, executor: str, **resources: Any
) -> Path:
    search = {
        "command": [str(ROOT / "contrib/bench/search/sleeper"), EPOCH_SECONDS, scaling],
        "objective": {"metric": "loss", "mode": "min"},
        "algorithm": {"rungs": [1, 2, 4, 8]},
        "resources": {"workers": 4, "global_batch_size": 64, "micro_batch_size": 2, **resources},
        "executor": {"type": executor, "output_dir": f"{folder}/out"},
        "candidates": [{"name": f"c{i}", "args": [i * 5 % 12]} for i in range(candidates)],
    }
    path = Path(folder, "search.yaml")
    path.write_text(json.dumps(search))
    return path


def seconds_of(number: int) -> float:
    """From the submission to the end of the job, on a sandbox of its own."""
    strategy, scaling = RUNS[number]
    time.sleep(2 * number)  # or they would all start their ranks at the same moments
    with tempfile.TemporaryDirectory() as folder, sandbox() as environment:
        path = write_search(folder, 12, scaling, "slurm_allocation", strategy=strategy, gpus=8)
        command = ["salloc", f"--dp-search={path}", str(RANKFIT), "search", "--json", str(path)]
        start = time.monotonic()
        printed = subprocess.run(command, env=environment, capture_output=True, check=True).stdout
        seconds = time.monotonic() - start
    results = json.loads(printed)
    if (results["status"], results["winner"]) != ("complete", "c0"):
        raise SystemExit(f"{strategy} ended as {results['status']}, with {results['winner']}")
    return seconds


def time_strategies(targets: Targets) -> None:
    print(
        f"12 candidates on 8 placeholder GPUs; a sleep of {EPOCH_SECONDS} s stands in for an epoch"
    )
    with ThreadPoolExecutor(len(RUNS)) as pool:
        seconds = dict(zip(RUNS, pool.map(seconds_of, range(len(RUNS)))))
    for (strategy, scaling), figure in seconds.items():
        print(f"  {f'{strategy}, scaling: {scaling}':<56} {figure:8.1f} s")
    adaptive = seconds["adaptive", "perfect"]
    targets.at_most("adaptive / lower bound", adaptive / (LOWER_BOUND_EPOCHS * EPOCH_SECONDS), 1.04)
    targets.at_least("single_gpu / adaptive", seconds["single_gpu", "perfect"] / adaptive, 2)
    targets.at_least("even_share / adaptive", seconds["even_share", "perfect"] / adaptive, 1.15)
    ratio = seconds["adaptive", "none"] / seconds["single_gpu", "none"]
    targets.at_most("without scaling: adaptive / single_gpu", ratio, 1.15)


class Unequal(NamedTuple):
    seconds: float
    idle: float
    displaced: float
    winner: str


def idle_while_waiting(worlds: list[dict[str, Any]], gpus: int) -> float:
    """GPU-seconds without a rank, at times when a candidate that trains later is not training."""
    times = sorted(world[key] for world in worlds for key in ("start", "end"))
    seconds = 0.0
    for since, until in zip(times, times[1:]):
        running = [world for world in worlds if world["start"] <= since < world["end"]]
        to_come = {world["series"] for world in worlds if world["start"] > since}
        if to_come - {world["series"] for world in running}:
            seconds += (until - since) * (gpus - sum(world["world_size"] for world in running))
    return seconds


def run_unequal(number: int) -> Unequal:
    strategy, is_asynchronous = UNEQUAL_RUNS[number]
    draws = random.Random(0)
    time.sleep(2 * number)
    with tempfile.TemporaryDirectory() as folder, sandbox() as environment:
        path = write_search(folder, 0, "perfect", "slurm_allocation", strategy=strategy, gpus=8)
        search = json.loads(path.read_text())
        search["command"][1] = SHORTEST_EPOCH_SECONDS
        search["algorithm"]["asynchronous"] = is_asynchronous
        search["candidates"] = [
            {"name": f"c{loss}", "args": [loss, draws.randint(100, 400)]}
            for loss in draws.sample(range(32), 32)
        ]
        path.write_text(json.dumps(search))
        command = ["salloc", f"--dp-search={path}", str(RANKFIT), "search", "--json", str(path)]
        start = time.monotonic()
        printed = subprocess.run(command, env=environment, capture_output=True, check=True).stdout
        seconds = time.monotonic() - start
        command = [str(RANKFIT), "report", "--json", f"{folder}/out"]
        worlds = json.loads(subprocess.check_output(command, env=environment))["worlds"]
    # Candidate cN is the Nth best in every rung, and half go on.
    displaced = sum(
        (world["end"] - world["start"]) * world["world_size"]
        for world in worlds
        if int(world["series"][1:]) >= 32 >> world["rung"] - 1
    )
    shares = (100 * part / (8 * seconds) for part in (idle_while_waiting(worlds, 8), displaced))
    return Unequal(seconds, next(shares), next(shares), json.loads(printed)["winner"])


def time_unequal(targets: Targets) -> None:
    shortest = SHORTEST_EPOCH_SECONDS
    print(f"32 candidates on 8 placeholder GPUs, with epochs of {shortest} to {4 * shortest} s")
    print(f"  {'':<28} length  idle while candidates wait  displaced  winner")
    with ThreadPoolExecutor(len(UNEQUAL_RUNS)) as pool:
        results = dict(zip(UNEQUAL_RUNS, pool.map(run_unequal, range(len(UNEQUAL_RUNS)))))
    for (strategy, is_asynchronous), (seconds, idle, displaced, winner) in results.items():
        name = f"{strategy}, asynchronous" if is_asynchronous else strategy
        print(f"  {name:<26} {seconds:6.1f} s {idle:26.1f}% {displaced:9.1f}%  {winner}")
        if winner != "c0":
            raise SystemExit(f"{name} has the wrong winner")
    for strategy in ("single_gpu", "adaptive"):
        idle = results[strategy, True].idle
        targets.at_most(f"{strategy}, asynchronous: idle while candidates wait", idle, 5, "%")


def time_planning(targets: Targets) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = write_search(folder, 1000, "perfect", "slurm_allocation", gpus=512)
        site = Path(folder, "rankfit.conf")
        site.write_text("PartitionName=gpu Nodes=64 CpusPerNode=64 GpusPerNode=8\n")
        command = Command(f"{RANKFIT} plan --config {site} --dp-search={path}", os.environ)
        (milliseconds,) = medians({"rankfit plan": command}, rounds=5).values()
    targets.at_most("planning 1,000 candidates on 512 GPUs", milliseconds / 1000, 1, "s")


def family_of(pid: int) -> list[int]:
    """The controller, and the processes of rankfit's own that it has forked."""
    children = map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
    own = (child for child in children if Path(f"/proc/{child}/comm").read_text() == "rankfit\n")
    return [pid, *(member for child in own for member in family_of(child))]


def cpu_seconds(pids: list[int]) -> float:
    return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in pids) / 1e9


def mebibytes(pids: list[int]) -> float:
    """Shared pages count once."""
    texts = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    return sum(int(text.split("\nPss:")[1].split()[0]) for text in texts) / 1024


def measure_waiting(targets: Targets) -> None:
    window = 15
    with tempfile.TemporaryDirectory() as folder:
        path = write_search(folder, 1000, "none", "local", gpus=8)
        with subprocess.Popen(
            [RANKFIT, "search", path],
            env={**os.environ, "CUDA_VISIBLE_DEVICES": ""},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ) as controller:
            time.sleep(3)
            family = family_of(controller.pid)
            before = cpu_seconds(family)
            time.sleep(window)
            share, memory = (cpu_seconds(family) - before) / window, mebibytes(family)
            controller.send_signal(signal.SIGINT)
    print(f"waiting for 8 of 1,000 candidates: the controller and its {len(family) - 1} forks")
    targets.at_most("memory while it waits, in MiB", memory, 50, "")
    targets.at_most("CPU while it waits", 100 * share, 1, "%")


def main() -> None:
    parts = {
        "planning": time_planning,
        "waiting": measure_waiting,
        "strategies": time_strategies,
        "unequal": time_unequal,
        "race": race,
    }
    if not parts.keys() >= set(sys.argv[1:]):
        raise SystemExit(f"the parts of this benchmark are: {' '.join(parts)}")
    targets = Targets()
    for name in sys.argv[1:] or parts:
        parts[name](targets)
    targets.exit()


if __name__ == "__main__":
    main()
