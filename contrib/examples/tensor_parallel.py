"""One rank of each tensor-parallel group reads the data, and the others get it by broadcast.

srun --dp-world-sizes=4 --dp-tensor-parallel=2 --dp-workers=2 python3 tensor_parallel.py

The model learns to count in steps. Each rank of a tensor group holds a slice of its hidden layer.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator

import rankfit
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset, Subset

VOCABULARY = 32
END_OF_DOCUMENT = 0
LABELS = 3
LENGTH = 24
HIDDEN = 48
SAMPLES = 960
MICRO_BATCH = 8

Batch = dict[str, torch.Tensor]


class Counting(Dataset[Batch]):
    """Documents that count in steps of their label + 1, packed into sequences."""

    def __getitem__(self, index: int) -> Batch:
        generator = torch.Generator().manual_seed(index)
        label = index % LABELS
        tokens: list[int] = []
        while len(tokens) <= LENGTH:
            start = int(torch.randint(1, VOCABULARY, (), generator=generator))
            tokens += [*range(start, VOCABULARY, label + 1), END_OF_DOCUMENT]
        contexts = torch.tensor(tokens[:LENGTH])
        return {
            "contexts": contexts,
            "targets": torch.tensor(tokens[1 : LENGTH + 1]),
            "labels": torch.tensor(label),
            "ctx_eod_mask": contexts == END_OF_DOCUMENT,
        }


def read_batches(data: rankfit.Group) -> Iterator[Batch]:
    share = Subset(Counting(), range(data.rank, SAMPLES // data.size * data.size, data.size))
    # A loader that does not shuffle may be for validation, so --dp-workers would leave it alone.
    workers = int(os.environ.get("RANKFIT_WORKERS", "0"))
    return iter(DataLoader(share, batch_size=MICRO_BATCH, num_workers=workers))


def compute_loss(model: nn.Module, batch: Batch, tensor: rankfit.Group) -> torch.Tensor:
    logits = model(batch["contexts"] + VOCABULARY * batch["labels"][:, None])
    # The gradient of a sum passes unchanged, so autograd need not see it.
    tensor.all_reduce(logits.detach())
    # Nothing tells what follows the end of a document.
    known = ~batch["ctx_eod_mask"]
    return nn.functional.cross_entropy(logits[known], batch["targets"][known])


def train(world: rankfit.Group) -> None:
    mesh = world.mesh(pipeline=1)  # the tensor size is that of --dp-tensor-parallel
    device = torch.device("cpu" if world.device is None else f"cuda:{world.device}")
    torch.manual_seed(mesh.tensor.rank)
    width = max(1, HIDDEN // mesh.tensor.size)
    model = nn.Sequential(nn.Embedding(LABELS * VOCABULARY, width), nn.Linear(width, VOCABULARY))
    optimizer = torch.optim.Adam(model.to(device).parameters(), lr=0.02)

    batches = read_batches(mesh.data) if mesh.loads else iter(())
    losses = []
    checksums: dict[str, int] = {}
    # The other ranks pass None. When the loading rank does too, the data has ended for all.
    while (batch := mesh.tensor.broadcast_batch(next(batches, None))) is not None:
        loss = compute_loss(model, batch, mesh.tensor)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        for parameter in model.parameters():
            mesh.data.all_reduce(parameter.grad, op="average")
        optimizer.step()
        losses.append(loss.item())
        for key, value in batch.items():
            checksums[key] = checksums.get(key, 0) + int(value.sum())

    sums = " ".join(f"{key}={total}" for key, total in checksums.items())
    sys.stdout.write(
        f"rank {world.rank} {'loaded' if mesh.loads else 'received'} {len(losses)} batches; "
        f"sums {sums}; loss {losses[0]:.2f} -> {losses[-1]:.2f}\n"
    )


if __name__ == "__main__":
    with rankfit.init() as everyone:
        train(everyone)
