"""Races one small search in PyTorch, by rankfit, Ray Tune and Optuna, with start-up counted."""

import gzip
import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from harness import BUILD, ROOT, Targets

SCRIPTS = ROOT / "contrib/bench/search"
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
SLOTS, RUNGS, ROUNDS = 2, [1, 2, 4, 8], 3
OURS = ("rankfit, helper", "rankfit, unmodified")
# Short epochs show what a tool costs, and longer ones how little of that is left in a real search.
IMAGES_IN_EPOCH = (10_000, 60_000)
# Those that never wait train more the later the best come, so all get the same shuffled order.
SETTINGS = random.Random(0).sample(
    list(itertools.product([1e-4, 1e-3, 1e-2, 1e-1], [0.0, 0.01, 0.1])), 12
)
# A contestant has no network but loopback, and whatever it leaves running ends with it.
CAGE = ["unshare", "--user", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc"]
CAGE += ["sh", "-c", 'ip link set lo up && "$@"', "sh"]
VARIABLES = {
    "CUDA_VISIBLE_DEVICES": "",
    "OMP_NUM_THREADS": "1",
    "PYTHONPATH": f"{BUILD}/python:{SCRIPTS}",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # It then takes loopback for its own address.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
}


class Result(NamedTuple):
    wall: float
    cpu: float
    epochs: list[dict[str, Any]]


def unpack_data(path: Path, images: int) -> None:
    import torch

    def read(name: str, header_bytes: int) -> torch.Tensor:
        content = bytearray(gzip.decompress((FASHION_MNIST / f"{name}-ubyte.gz").read_bytes()))
        return torch.frombuffer(content, dtype=torch.uint8, offset=header_bytes)

    parts = [
        (read(f"{part}-images-idx3", 16).view(-1, 784), read(f"{part}-labels-idx1", 8).long())
        for part in ("train", "t10k")
    ]
    torch.save([[tensor[:images].clone() for tensor in part] for part in parts], path)


def write_search(folder: Path, is_plain: bool) -> Path:
    script = SCRIPTS / ("race_plain.py" if is_plain else "race_helper.py")
    pattern = {"pattern": r"val loss (\S+)"} if is_plain else {}
    strategy = {} if is_plain else {"strategy": "single_gpu"}
    search = {
        "command": [sys.executable, str(script), "--epochs", RUNGS[-1]],
        "objective": {"metric": "loss", "mode": "min", **pattern},
        "algorithm": {"rungs": RUNGS},
        "resources": {"gpus": SLOTS, "workers": 0, **strategy},
        "executor": {"type": "local", "output_dir": f"{folder}/out"},
        "candidates": [
            {"name": f"c{number}", "args": ["--lr", lr, "--decay", decay]}
            for number, (lr, decay) in enumerate(SETTINGS)
        ],
    }
    path = folder / "search.yaml"
    path.write_text(json.dumps(search))
    return path


def busy_seconds() -> float:
    """The whole machine's, as nobody waits for Ray's workers, so no parent learns their times."""
    ticks = [*map(int, Path("/proc/stat").read_text().split()[1:8])]
    return (sum(ticks) - ticks[3] - ticks[4]) / os.sysconf("SC_CLK_TCK")


def run(name: str, command: list[object], folder: Path, data: Path) -> Result:
    environment = {**os.environ, **VARIABLES, "RACE_FOLDER": str(folder), "RACE_DATA": str(data)}
    start, busy = time.monotonic(), busy_seconds()
    ended = subprocess.run(
        [*map(str, [*CAGE, *command])], env=environment, capture_output=True, text=True
    )
    wall, cpu = time.monotonic() - start, busy_seconds() - busy
    if ended.returncode != 0:
        raise SystemExit(f"{name} failed:\n{ended.stderr}")
    epochs = [*map(json.loads, (folder / "epochs.jsonl").read_text().splitlines())]
    if {tuple(epoch["setting"]) for epoch in epochs} != set(SETTINGS):
        raise SystemExit(f"{name} did not train every candidate")
    best = min((each for each in epochs if each["epoch"] == RUNGS[-1]), key=lambda e: e["loss"])
    training = sum(epoch["end"] - epoch["start"] for epoch in epochs) / (SLOTS * wall)
    print(
        f"  {name:<20} {wall:6.1f} {cpu:6.1f} {len(epochs):7} {100 * training:9.0f}%"
        f"  {best['loss']:.4f} at lr {best['setting'][0]:g}, decay {best['setting'][1]:g}",
        flush=True,
    )
    return Result(wall, cpu, epochs)


def start_up_share(result: Result, folder: Path) -> float:
    """From the search's decision to start each try, to that try's first epoch."""
    attempts = json.loads((folder / "out/state.json").read_text())["legs"]
    seconds = 0.0
    for epoch in (each for each in result.epochs if each["is_first"]):
        number = SETTINGS.index(tuple(epoch["setting"]))
        starts = (each.get("started", 0) for each in attempts if each.get("candidate", 0) == number)
        seconds += epoch["start"] - max(start for start in starts if start <= epoch["start"])
    return seconds / (SLOTS * result.wall)


def race_with(images: int) -> list[list[float]]:
    """For each kind of candidate: wall and CPU time over Ray's, and the share of start-up."""
    rivals = os.environ["RIVALS_PYTHON"]
    arguments = [*map(json.dumps, (SLOTS, RUNGS[-1], SETTINGS))]
    print(f"{len(SETTINGS)} candidates on {SLOTS} CPU slots, {RUNGS} epochs of {images:,} images")
    print(f"  {'':<20} wall s  CPU s  epochs  in epochs  the winner's loss")
    with tempfile.TemporaryDirectory(dir="/tmp") as top:  # Ray's sockets need a short path.
        folders = [Path(top, str(number)) for number in range(4)]
        for folder in folders:
            folder.mkdir()
        data = Path(top, "data.pt")
        unpack_data(data, images)
        # The first contestant must not be the one that reads these from the disk.
        warm_up = [*CAGE, rivals, "-c", "import optuna, ray.tune, torch._dynamo"]
        subprocess.run(warm_up, env={**os.environ, **VARIABLES}, check=True)
        ray = run("Ray Tune", [rivals, SCRIPTS / "race_ray.py", *arguments], folders[0], data)
        run("Optuna", [rivals, SCRIPTS / "race_optuna.py", *arguments], folders[1], data)
        figures = []
        for name, folder in zip(OURS, folders[2:]):
            search = write_search(folder, is_plain=folder == folders[3])
            ours = run(name, [BUILD / "cli/rankfit", "search", search], folder, data)
            figures.append([ours.wall / ray.wall, ours.cpu / ray.cpu, start_up_share(ours, folder)])
    return figures


def race(targets: Targets) -> None:
    for images in IMAGES_IN_EPOCH:
        for name, *rounds in zip(OURS, *(race_with(images) for _ in range(ROUNDS))):
            wall, cpu, start_up = map(statistics.median, zip(*rounds))
            targets.at_most(f"{name} / Ray Tune, wall time", wall, 0.7)
            targets.at_most(f"{name} / Ray Tune, CPU time", cpu, 0.7)
            targets.at_most(f"{name}: start-up, of the allocation", 100 * start_up, 15, "%")
