"""Writes the records of a made-up job, for verdicts that real processes would need hours for.

All times are seconds from the job's start. Each rank is a task with one interval of training.
"""

import json
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

START = 1_700_000_000
FOLDER = Path("rankfit/job-1-test")
TIMES = {"time", "start", "until", "from", "since", "still_since", "process_start"}
TIMES |= {"quiet_from", "quiet_until", "busy_at", "worked_at"}


@dataclass
class Rank:
    start: float = 0
    startup: float | None = 10  # None for a program that records no progress
    compute: float = 0
    data: float = 0
    turnover: float = 0  # of data
    collectives: float = 0
    unsplit: float = 0  # steady state of a loop without a loader
    validation: float = 0
    saving: float = 0
    rest: float = 0  # after the training
    node: str = "node1"
    planned: int | None = 2
    rank_cpus: int | None = None
    loader: dict | None = None  # the probe's line
    workers: int = 2
    busy: float = 0.9  # of a worker's time
    waiting: float = 0  # for a CPU, likewise
    own: float = 0.2  # CPUs
    own_wait: float = 0  # for a CPU, of its time
    ending: dict | None = field(default_factory=lambda: {"status": 0})
    exception: dict | None = None
    still_in: str | None = None  # the phase in which it spends `rest`
    is_active: bool = False  # meanwhile
    is_silent: bool = False  # Its writer stops when `rest` begins.
    longest_step: float = 1

    @property
    def steady(self):
        return self.compute + self.data + self.collectives + self.unsplit

    @property
    def trained_at(self):
        return self.start + (self.startup or 0) + self.steady + self.validation + self.saving

    @property
    def end(self):
        return self.trained_at + self.rest


def ranks(count, **fields):
    return [Rank(**fields) for _ in range(count)]


def line(kind, time, **fields):
    fields = {"type": kind, "time": time, **fields}
    dated = {
        key: START + fields[key] for key in TIMES.intersection(fields) if fields[key] is not None
    }
    return json.dumps(fields | dated) + "\n"


def write(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(lines))


def progress_lines(rank, place):
    ready = rank.start + rank.startup
    yield line("progress", ready, format=1, process_start=rank.start, source="probe", **place)
    if rank.steady:
        parts = ["collectives", "validation", "saving"]
        parts += [] if rank.unsplit else ["compute", "data", "turnover"]
        times = {part: getattr(rank, part) for part in parts}
        yield line("first_batch", ready)
        yield line("interval", rank.trained_at, epoch=0, seconds=rank.steady, steps=100, **times)
    if rank.loader:
        yield line("loader", ready, **rank.loader)
    if rank.exception:
        yield line("exception", rank.trained_at, **rank.exception)
    if rank.still_in:
        state = {"in": rank.still_in, "since": rank.trained_at, "still_since": rank.trained_at}
        heard = rank.trained_at if rank.is_silent else rank.end
        yield line("state", heard, longest_step=rank.longest_step, where="train.py:42", **state)


def samples(rank, group):
    ready = rank.start + (rank.startup or 0)
    for time in (ready + 1e-3, (ready + rank.trained_at) / 2, rank.trained_at - 1e-3, rank.end):
        seconds = max(time - ready, 0)
        active = seconds * rank.workers
        usage = {
            "cpu": seconds * rank.own,
            "cpu_wait": seconds * rank.own_wait,
            "worker_cpu": active * rank.busy,
            "worker_cpu_wait": active * rank.waiting,
            "active_seconds": active,
            "active_cpu": active * rank.busy,
            "loading_seconds": seconds if rank.workers else 0,
            "workers": rank.workers,
        }
        if not rank.is_active:
            usage |= {"quiet_from": rank.trained_at, "quiet_until": rank.end}
        yield line("sample", time, id=group, until=time, **usage)
    if rank.ending:
        yield line("exit", rank.end, id=group, **rank.ending)


def gpu_line(number, end, busy=None, sm=None, **fields):
    """`busy` and `sm` are seconds."""
    fields = {"uuid": f"GPU-{number}", "from": 0, "watched_seconds": end, **fields}
    if busy is not None:
        fields = {"seconds": end, "busy_seconds": busy, "busy_at": end if busy else 0, **fields}
        fields = {"used_seconds": end if busy else 0, "shared_seconds": 0, **fields}
    if sm is not None:
        fields |= {"gpm_seconds": end, "sm_seconds": sm, "tensor_seconds": sm / 2}
    return line("gpu", end, **fields)


def monitor_head(rank, role):
    place = {"host": rank.node, "node": rank.node, "workers": rank.planned}
    place |= {"rank_cpus": rank.rank_cpus}
    return line("monitor", rank.start, format=1, role=role, **place)


def write_world(folder, world, more, is_running):
    for number, rank in enumerate(world):
        place = {"rank": number, "world_size": len(world), "pid": 100 + number}
        name = f"{rank.node}-{100 + number}.jsonl"
        lines = [monitor_head(rank, "rank"), line("group", 0, id=0, start=rank.start, **place)]
        lines += [*samples(rank, 0), *(more if number == 0 else [])]
        lines += [] if is_running and not rank.ending else [line("end", rank.end)]
        write(folder / f"monitor-{name}", lines)
        if rank.startup is not None:
            write(folder / f"progress-{name}", progress_lines(rank, place))


def write_script(script, inner, more):
    """`inner` is a rank that the script has started by itself."""
    lines = [monitor_head(script, "script"), line("group", 0, id=0, pid=1, start=0)]
    if inner:
        place = {"rank": 0, "world_size": 1, "pid": 100}
        lines += [line("group", 0, id=1, start=inner.start, **place), *samples(inner, 1)]
        write(FOLDER / "script-0/progress-node1-100.jsonl", progress_lines(inner, place))
    lines += [*samples(script, 0), *more, line("end", script.end)]
    write(FOLDER / "script-0/monitor-node1-1.jsonl", lines)


def job(*worlds, devices=(), node=None, script=None, inner=None, end=0, **facts):
    """`script` is the batch script's ending, and `node` the first world's figures of memory."""
    shutil.rmtree(FOLDER, ignore_errors=True)
    is_running, rung = facts.pop("is_running", False), facts.pop("rung", None)
    end = max(end, inner.end if inner else 0, *(rank.end for world in worlds for rank in world))
    more = [gpu_line(number, end, **device) for number, device in enumerate(devices)]
    more += [line("node", end, **node)] if node else []
    for index, world in enumerate(worlds):
        write_world(FOLDER / f"step-{index}", world, [] if index else more, is_running)
        if rung:
            launch = line("launch", 0, format=1, series=f"candidate {index}", rung=rung)
            write(FOLDER / f"step-{index}/launch-a-1.jsonl", [launch])
    if script:
        whole = replace(inner or Rank(planned=None), startup=None, workers=0, own=0, ending=script)
        whole = replace(whole, rest=whole.rest + end - whole.end)
        write_script(whole, inner, [] if worlds else more)
    facts = {"gpus": max(map(len, worlds), default=1), "nodes": 1, "restart": 0, **facts}
    facts.setdefault("planned_ranks", facts["gpus"])
    write(FOLDER / "job-a-1.jsonl", [line("job", 0, format=1, id=1, start=0, **facts)])
    if not is_running:
        write(FOLDER / "end-a-1.jsonl", [line("end", end, format=1)])
