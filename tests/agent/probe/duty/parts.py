"""What the scripts in this folder share: slow data, a slow network, and a stopwatch.

The scripts are ordinary trainings that keep their own time, as many do. Sleeps stand in for the
work, so that they cost no CPU. They are long and few, so that a busy machine's delays between the
stopwatch and any other meter stay small beside them. The weights depend on the shuffling, on
dropout, and on the three generators that the workers augment with.
"""

import contextlib
import hashlib
import json
import os
import random
import time
from collections import Counter
from pathlib import Path

import numpy
import torch
from torch import nn

EPOCHS, BATCHES, BATCH_SIZE, FEATURES = 2, 8, 4, 6
WORKERS = int(os.environ.get("OWN_WORKERS", "2"))
VALIDATION_BATCHES = 2
CHECKPOINT_EVERY = 6  # batches, so that it falls within the epochs
LOAD_SECONDS, STEP_SECONDS, ASIDE_SECONDS = 1.4, 0.3, 0.5


def work(seconds):
    if not os.environ.get("WITHOUT_SLEEPS"):
        time.sleep(seconds)


def seconds_awake():
    """This thread's time on a CPU, and in the queue for one."""
    queued_nanoseconds = int(Path("/proc/thread-self/schedstat").read_text().split()[1])
    return time.thread_time() + queued_nanoseconds / 1e9


class Stopwatch:
    """Gives each moment to one phase.

    "between" is what a script cannot place. Most of it is the framework's own time after an
    optimizer step, which may belong to that step, or to the validation or saving that follows.
    """

    def __init__(self):
        self.seconds, self.has_trained = Counter(), False
        self.phase, self.since, self.awake = "startup", time.monotonic(), seconds_awake()

    def enter(self, phase):
        awake, now = seconds_awake(), time.monotonic()
        # The calls that wait for a peer compute too, so only their sleep is surely that wait.
        unsure = awake - self.awake if self.phase == "collectives" else 0
        self.seconds[self.phase] += now - self.since - unsure
        self.seconds["between"] += unsure
        self.phase, self.since, self.awake = phase, now, awake

    @contextlib.contextmanager
    def during(self, phase):
        outer = self.phase
        self.enter(outer if outer == "startup" else phase)
        try:
            yield
        finally:
            self.enter(outer)


stopwatch = Stopwatch()


class Timed:
    """A training's loader, on the stopwatch."""

    def __init__(self, loader):
        self.loader = loader

    def __getattr__(self, name):
        return getattr(self.loader, name)

    def __len__(self):
        return len(self.loader)

    def __iter__(self):
        with stopwatch.during("data"):
            return self._timed(iter(self.loader))

    def _timed(self, batches):
        while True:
            with stopwatch.during("data"):
                batch = next(batches, None)
            if batch is None:
                return
            stopwatch.enter("compute")
            if not stopwatch.has_trained:  # The start-up lasts until the first step's last batch.
                stopwatch.seconds.clear()
            yield batch


def sample(index):
    features = torch.sin(torch.arange(1.0, FEATURES + 1) * index)
    return {"features": features, "labels": features.sum(0, keepdim=True)}


class TrainingData(torch.utils.data.Dataset):
    def __init__(self, ranks=1, load_seconds=LOAD_SECONDS):
        self.length, self.load_seconds = ranks * BATCHES * BATCH_SIZE, load_seconds

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        work(self.load_seconds / BATCH_SIZE)
        item = sample(index)
        item["features"] += 0.1 * (torch.rand(FEATURES) + random.random() + numpy.random.rand())
        return item


class ValidationData(torch.utils.data.Dataset):
    def __len__(self):
        return VALIDATION_BATCHES * BATCH_SIZE

    def __getitem__(self, index):
        with stopwatch.during("validation"):
            work(ASIDE_SECONDS / len(self))
        return sample(index)


class Network(nn.Module):
    def __init__(self, step_seconds=STEP_SECONDS):
        super().__init__()
        torch.manual_seed(0)
        self.step_seconds = step_seconds
        self.layers = nn.Sequential(
            nn.Linear(FEATURES, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 1)
        )

    def forward(self, features, labels):
        stopwatch.has_trained |= self.training
        with stopwatch.during("compute" if self.training else "validation"):
            work(self.step_seconds if self.training else ASIDE_SECONDS / VALIDATION_BATCHES)
            return {"loss": nn.functional.mse_loss(self.layers(features), labels)}


class SlowToSave:
    def __reduce__(self):
        with stopwatch.during("saving"):
            work(ASIDE_SECONDS)
        return SlowToSave, ()

    def __deepcopy__(self, _):
        return self


def make_optimizer(network):
    optimizer = torch.optim.SGD(network.parameters(), lr=0.05, momentum=0.9)
    optimizer.param_groups[0]["ballast"] = SlowToSave()  # Every framework saves this.
    optimizer.register_step_post_hook(lambda *_: stopwatch.enter("between"))
    return optimizer


def training_loader(data=None, **options):
    return torch.utils.data.DataLoader(
        data or TrainingData(), BATCH_SIZE, num_workers=WORKERS, **options or {"shuffle": True}
    )


def validation_loader():
    return torch.utils.data.DataLoader(ValidationData(), BATCH_SIZE)


@torch.no_grad()
def validate(network, loader):
    network.eval()
    loss = sum(network(**batch)["loss"] for batch in loader)
    network.train()
    return loss


def finish(weights, rank=0):
    """Writes the stopwatch's figures and the weights' digest, and then is slow to end."""
    stopwatch.enter("end")
    assert all(tensor.isfinite().all() for tensor in weights.values())
    content = b"".join(tensor.numpy().tobytes() for tensor in weights.values())
    result = {"seconds": stopwatch.seconds, "weights": hashlib.sha256(content).hexdigest()}
    Path(f"result-{rank}.json").write_text(json.dumps(result))
    work(2 * ASIDE_SECONDS)
