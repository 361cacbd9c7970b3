"""Made-up reports, in the form of `rankfit report --json`."""

import random

START = 1_700_000_000
PARTS = ("compute", "data", "collectives", "startup", "idle", "not_measured")


def ledger(total, **parts):
    return {
        "total": total,
        **dict.fromkeys(PARTS),
        **parts,
        "not_measured": total - sum(parts.values()),
    }


def sum_of(ledgers, **more):
    parts = {
        part: sum(each[part] or 0 for each in ledgers)
        for part in PARTS[:-1]
        if any(each[part] is not None for each in ledgers)
    }
    return ledger(sum(each["total"] for each in ledgers) + sum(more.values()), **parts, **more)


def epoch(number, duty, series=None, size=1, seconds=10):
    total = size * seconds
    parts = {"compute": duty * total, "data": (1 - duty) * total * 0.8} if duty else {}
    return {
        "epoch": number,
        "series": series,
        "world_size": size,
        "seconds": seconds,
        "samples": None,
        "duty": duty,
        "ledger": ledger(total, **parts),
    }


def world(series, gpus, start, end, duty=0.8, startup=5, rung=None):
    """`gpus` count through nodes of four; None is a rank whose place is unknown."""
    seconds = end - start
    parts = {"compute": duty * (seconds - startup), "startup": startup} if duty else {}
    use = {"cpu_seconds": seconds / 2, "cpu_wait_seconds": 0.25, "bytes_read": 3 << 20}
    ranks = [
        {
            "rank": rank,
            "node": None if gpu is None else f"node{gpu // 4 + 1}",
            "gpu": None if gpu is None else str(gpu % 4),
            "start": START + start,
            "end": START + end,
            "duty": duty,
            "first_batch_seconds": startup if duty else None,
            "ledger": ledger(seconds, **parts),
            "cpus": 3,
            "peak_memory_bytes": 5 << 29,
            "own": use,
            "workers": {"observed": 2, **use},
        }
        for rank, gpu in enumerate(gpus)
    ]
    return {
        "series": series,
        "rung": rung,
        "world_size": len(ranks),
        "start": START + start,
        "end": START + end,
        "duty": duty,
        "ledger": sum_of([rank["ledger"] for rank in ranks]),
        "diagnosis": "too_few_workers" if duty else "unknown",
        "ranks": ranks,
    }


def job(worlds, epochs=(), **fields):
    steady = sum_of([each["ledger"] for each in epochs]) if epochs else None
    whole = sum_of([each["ledger"] for each in worlds], idle=10)
    end = max((each["end"] for each in worlds), default=START)
    return {
        "format": 1,
        "kind": "job",
        "title": "job 12 (train)",
        "user": "root",
        "partition": "gpu",
        "state": "ended",
        "start": START,
        "end": end,
        "seconds": end - START,
        "gpus": None,
        "duty": steady and steady["compute"] / steady["total"],
        "whole_job_duty": whole["compute"] and whole["compute"] / whole["total"],
        "ledger": whole,
        "steady_ledger": steady,
        "cpus": {"planned": 14, "granted": 16, "used": 9.5},
        "workers": {"planned": 2, "observed": 2, "suggested": 5},
        "memory": {"granted_bytes": 32 << 30, "peak_bytes": 10 << 30},
        "diagnosis": "too_few_workers",
        "finding": "The GPUs waited for data while every worker was busy.",
        "evidence": ["Workers were on a CPU for 97% of the time."],
        "advice": "Give each rank more workers.",
        "suggested_options": ["--dp-workers=5"],
        "warnings": [],
        "epochs": list(epochs),
        "rungs": [],
        "worlds": worlds,
        "devices": [],
        **fields,
    }


def log(duties):
    epochs = [epoch(number, duty) for number, duty in enumerate(duties, 1)]
    whole = sum_of([each["ledger"] for each in epochs if each["duty"]])
    duty = whole["compute"] / whole["total"]
    return {"kind": "log", "title": "metrics.csv", "duty": duty, "ledger": whole, "epochs": epochs}


def search(candidates, gpus=8, rung_count=4):
    """Each rung keeps half of the candidates, and spreads them over the GPUs."""
    chance = random.Random(1)
    names = [f"lr-{number}" for number in range(candidates)]
    worlds, epochs, rungs, now = [], [], [], 0
    for rung in range(1, rung_count + 1):
        size = max(gpus // len(names), 1)
        free = [now] * (gpus // size)
        for name in names:
            slot = free.index(min(free))
            start, duty = free[slot] + 1, chance.uniform(0.6, 0.9)
            free[slot] = start + 20 + 2**rung * chance.uniform(40, 60) / size
            places = range(slot * size, (slot + 1) * size)
            worlds.append(world(name, places, start, free[slot], duty, 15, rung))
            for number in range(2 ** (rung - 1) - (rung == 1), 2**rung):
                epochs.append(epoch(number, duty + chance.uniform(-0.02, 0.02), name, size))
        account = sum_of([each["ledger"] for each in worlds if each["rung"] == rung])
        rungs.append({"target": 2**rung, "duty": 0.75, "ledger": account})
        now, names = max(free), chance.sample(names, max(len(names) // 2, 1))
    return job(worlds, epochs, kind="search", title="search lr", gpus=gpus, rungs=rungs)


def large_job(ranks, epoch_count):
    chance = random.Random(2)
    only = world("world 0", range(ranks), 0, 10 * epoch_count + 60, startup=60)
    for rank in only["ranks"]:
        rank["first_batch_seconds"] = chance.uniform(10, 900)
        rank["duty"] = chance.uniform(0.7, 0.8)
    epochs = [epoch(n, chance.uniform(0.78, 0.82), "world 0", ranks) for n in range(epoch_count)]
    devices = [
        {"uuid": f"GPU-{n:08x}", "node": f"node{n // 4 + 1}", "name": "H100", "utilisation": 0.9}
        for n in range(ranks)
    ]
    return job([only], epochs, gpus=ranks, devices=devices)
