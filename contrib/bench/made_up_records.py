"""Writes the records of a job that never ran, for the report's benchmark and tests."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

START = 1_700_000_000


class Rank(NamedTuple):
    """Times are seconds, and shares are of an epoch or of a worker's time."""

    number: int = 0
    world_size: int = 1
    start: float = 0
    startup: float = 10
    epochs: range = range(2)
    epoch_seconds: float = 60
    compute: float = 0.75
    data: float = 0.25
    workers: int = 2
    busy: float = 1
    waiting: float = 0
    memory: int = 1 << 30

    @property
    def end(self) -> float:
        return self.start + self.startup + len(self.epochs) * self.epoch_seconds


def write_lines(path: Path, lines: Iterable[dict[str, Any]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines))


def line(kind: str, time: float, **fields: Any) -> dict[str, Any]:
    return {"type": kind, "time": START + time, **fields}


def progress_lines(rank: Rank) -> Iterator[dict[str, Any]]:
    ready = rank.start + rank.startup
    place = {"rank": rank.number, "world_size": rank.world_size, "pid": 100 + rank.number}
    yield line("progress", ready, format=1, process_start=START + rank.start, **place)
    yield line("first_batch", ready, seconds=rank.startup)
    for count, epoch in enumerate(rank.epochs, 1):
        seconds = rank.epoch_seconds
        shares = {"data": rank.data, "compute": rank.compute}
        shares["collectives"] = max(1 - rank.data - rank.compute, 0)
        times = {name: round(share * seconds, 6) for name, share in shares.items()}
        yield line(
            "interval", ready + count * seconds, epoch=epoch, seconds=seconds, samples=64, **times
        )


def monitor_lines(rank: Rank, node: str) -> Iterator[dict[str, Any]]:
    yield line(
        "monitor", rank.start, format=1, role="rank", host=node, node=node, workers=rank.workers
    )
    place = {"rank": rank.number, "world_size": rank.world_size, "gpu": str(rank.number % 8)}
    yield line("group", rank.start, id=0, pid=100 + rank.number, start=START + rank.start, **place)
    for count in range(len(rank.epochs) + 1):
        trained = count * rank.epoch_seconds
        time, active = rank.start + rank.startup + trained, trained * rank.workers
        usage = {
            "cpu": rank.startup + trained / 10,
            "cpu_wait": 0.0123,
            "read": 123456789,
            "worker_cpu": active * rank.busy,
            "worker_cpu_wait": active * rank.waiting,
            "worker_read": int(trained * 1e7),
            "active_seconds": active,
            "active_cpu": active * rank.busy,
            "loading_seconds": trained if rank.workers else 0,
            "peak_memory": rank.memory,
            "workers": rank.workers,
        }
        yield line("sample", time, id=0, until=START + time, **usage)
    yield line("end", rank.end)


def write_world(folder: Path, ranks: Iterable[Rank], **launch: Any) -> None:
    for rank in ranks:
        node = f"node{rank.number // 8}"
        ending = f"{node}-{100 + rank.number}.jsonl"
        write_lines(folder / f"monitor-{ending}", monitor_lines(rank, node))
        write_lines(folder / f"progress-{ending}", progress_lines(rank))
        if launch:
            write_lines(
                folder / "launch-a-1.jsonl", [line("launch", rank.start, format=1, **launch)]
            )


def write_job(folder: Path, gpus: int, end: float, **facts: Any) -> None:
    facts = {"id": 1, "restart": 0, "name": "made-up", "start": START, "gpus": gpus, **facts}
    write_lines(folder / "job-a-1.jsonl", [line("job", 0, format=1, **facts)])
    write_lines(folder / "end-a-1.jsonl", [line("end", end, format=1)])
