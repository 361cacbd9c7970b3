"""A search's length by strategy, and what planning and waiting cost. Sleeps stand in for GPUs."""

import json
import os
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from commands import Command, medians, sandbox
from harness import BUILD, ROOT, Targets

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
    targets.at_most("adaptive / lower bound", adaptive / (LOWER_BOUND_EPOCHS * EPOCH_SECONDS), 1.08)
    targets.at_least("single_gpu / adaptive", seconds["single_gpu", "perfect"] / adaptive, 2)
    targets.at_least("even_share / adaptive", seconds["even_share", "perfect"] / adaptive, 1.15)
    ratio = seconds["adaptive", "none"] / seconds["single_gpu", "none"]
    targets.at_most("without scaling: adaptive / single_gpu", ratio, 1.15)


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
    targets = Targets()
    time_planning(targets)
    measure_waiting(targets)
    time_strategies(targets)
    targets.exit()


if __name__ == "__main__":
    main()
