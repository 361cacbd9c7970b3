"""The work that all contestants of the race share: a small network on Fashion-MNIST.

Each epoch adds a line to the file epochs.jsonl in $RACE_FOLDER, by which the race is judged.
"""

import argparse
import functools
import json
import os
import time
from collections.abc import Iterable
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

BATCH = 128


@functools.cache
def load_data() -> tuple[TensorDataset, TensorDataset]:
    """A process that runs several candidates reads it once."""
    train, held_out = torch.load(os.environ["RACE_DATA"])
    return TensorDataset(*train), TensorDataset(*held_out)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument("--lr", type=float, required=True)
    parser.add_argument("--decay", type=float, required=True)
    parser.add_argument("--epochs", type=int, default=1)
    return parser.parse_args()


class Training:
    def __init__(self, lr: float, decay: float) -> None:
        torch.manual_seed(0)
        torch.set_flush_denormal(True)  # Or an epoch's cost would depend on who has survived.
        self.network = nn.Sequential(nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10))
        self.optimizer = torch.optim.AdamW(self.network.parameters(), lr, weight_decay=decay)
        self.data, self._held_out = load_data()
        self._setting = [lr, decay]
        self._is_first = True

    def loader(self) -> Iterable[list[Tensor]]:
        return DataLoader(self.data, BATCH, shuffle=True, drop_last=True)

    def run_epoch(self, epoch: int, batches: Iterable[list[Tensor]]) -> float:
        """Trains, and returns the validation loss. Epochs count from 1."""
        start = time.time()
        for images, labels in batches:
            self.optimizer.zero_grad()
            torch.autograd.backward(self._loss(images, labels))
            self.optimizer.step()
        with torch.no_grad():
            loss = self._loss(*self._held_out.tensors).item()
        line = {"setting": self._setting, "epoch": epoch, "loss": loss, "is_first": self._is_first}
        with Path(os.environ["RACE_FOLDER"], "epochs.jsonl").open("a") as log:
            log.write(json.dumps({**line, "start": start, "end": time.time()}) + "\n")
        self._is_first = False
        return loss

    def _loss(self, images: Tensor, labels: Tensor) -> Tensor:
        return nn.functional.cross_entropy(self.network(images / 255), labels)
