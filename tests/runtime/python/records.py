"""Reading progress records, and holding them against sleeps in a way that no load can upset."""

import atexit
import contextlib
import json
import signal
import time
from collections import Counter, defaultdict
from pathlib import Path

import torch
from rankfit._marks import recorder
from rankfit._recording import writer
from ranks import PATIENCE
from rungs import in_a_fork

PARTS = ("data", "compute", "collectives")
SHORT, LONG = 0.01, 0.03


def recording(test):
    """A process has one account, so the test runs in a fork. It records into its folder."""

    def alone():
        atexit._clear()  # they are pytest's
        torch.set_num_threads(1)  # OpenMP's threads do not survive a fork
        signal.alarm(PATIENCE)
        writer._SHORTEST_PERIOD = writer._LONGEST_PERIOD = PATIENCE  # No write may meet a read.
        test()

    def forked(tmp_path):
        (tmp_path / "error").write_text("it died or hung")
        status = in_a_fork(alone, {"RANKFIT_RECORDS": str(tmp_path)}, tmp_path, {})
        assert status == 0, (tmp_path / "error").read_text()

    return forked


def read_lines(folder="."):
    """Those of this process are brought up to date first."""
    recorder.flush(PATIENCE)
    (path,) = Path(folder).glob("progress-*.jsonl")
    text = path.read_text()
    assert text.endswith("\n")
    lines = [json.loads(line) for line in text.splitlines() if line]
    return [line for line in lines if line["type"] != "state"]


def read_epochs(folder="."):
    """The sums of each epoch's intervals, in the order of the file. A null makes a sum None."""
    heading, first_batch, *intervals = read_lines(folder)
    assert (heading["format"], heading["type"]) == (1, "progress")
    assert first_batch["type"] == "first_batch"
    epochs = defaultdict(Counter)
    for line in intervals:
        assert line["type"] == "interval"
        assert sum(line[part] or 0 for part in PARTS) <= line["seconds"]
        sums = epochs[line["epoch"]]
        for key in (*PARTS, "seconds", "samples", "steps"):
            sums[key] = None if None in (sums[key], line[key]) else sums[key] + line[key]
    return dict(epochs)


def column(key):
    return {number: sums[key] for number, sums in read_epochs().items()}


class Sleeps:
    """Each part must hold the sleeps that belong to it, and the records must leave room for those
    that belong to none. That pins every sleep down, however long anything else takes."""

    def __init__(self):
        self.restart()

    def restart(self):
        self.slept, self.start = Counter(), time.monotonic()

    @contextlib.contextmanager
    def timing(self, part):
        start = time.monotonic()
        yield
        self.slept[part] += time.monotonic() - start

    def sleep(self, part, seconds=LONG):
        with self.timing(part):
            time.sleep(seconds)

    def check(self, *expected):
        passed, epochs = time.monotonic() - self.start, read_epochs().values()
        assert set(self.slept) == set(expected)
        for part in set(PARTS) & set(expected):
            assert sum(each[part] or 0 for each in epochs) >= self.slept[part] - 1e-4, part
        assert sum(each["seconds"] for each in epochs) <= passed - self.slept["nowhere"] + 1e-4


class SlowData:
    """The start-up ends with the first batch, so only later fetches sleep."""

    def __init__(self, sleeps, items):
        self.sleeps, self.items, self.fetched = sleeps, items, 0

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        return self.__getitems__([index])[0]

    def __getitems__(self, indices):
        items = [self.items[index] for index in indices]
        if self.fetched > 0:
            self.sleeps.sleep("data")
        else:
            self.sleeps.restart()
        self.fetched += 1
        return items
