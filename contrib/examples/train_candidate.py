"""A DDP training that is a candidate in a search, and an ordinary training outside one.

rankfit search contrib/examples/search_ddp.yaml
rankfit run --dp-world-sizes=2 --dp-global-batch=64 -- python3 train_candidate.py
"""

import argparse
import contextlib
import os
from pathlib import Path

import rankfit.search
import torch
import torch.distributed as dist
from fashion import DEBIAN_FOLDER, FashionMnist, join_world, make_network
from torch import nn
from torch.utils.data import DataLoader


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains on Fashion-MNIST, in a search or alone.")
    parser.add_argument("--lr", type=float, default=0.05)
    parser.add_argument("--epochs", type=int, default=2, help="outside a search")
    parser.add_argument("--samples", type=int, help="use only this many of each part")
    parser.add_argument("--data", type=Path, default=DEBIAN_FOLDER)
    options = parser.parse_args()
    device = join_world()

    data = FashionMnist(options.data, "train", options.samples, augment=False)
    sampler = rankfit.Sampler(data, int(os.environ.get("RANKFIT_GLOBAL_BATCH", "64")))
    candidate = rankfit.search.Candidate(sampler, epochs=options.epochs)
    loader = DataLoader(data, batch_sampler=sampler, num_workers=1)
    torch.manual_seed(0)
    network = make_network().to(device)
    optimizer = torch.optim.SGD(network.parameters(), lr=options.lr, momentum=0.9)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, candidate.final_steps)
    candidate.track(network=network, optimizer=optimizer, schedule=schedule)
    model = nn.parallel.DistributedDataParallel(network)

    for epoch in candidate.epochs():
        for (images, labels), last in candidate.microsteps(loader):
            with contextlib.nullcontext() if last else model.no_sync():
                loss = nn.functional.cross_entropy(model(images.to(device)), labels.to(device))
                torch.autograd.backward(loss / sampler.geometry.accumulation_steps)
            if last:
                optimizer.step()
                optimizer.zero_grad()
                schedule.step()
        if dist.get_rank() == 0:
            print(f"epoch {epoch + 1}: loss {loss.item():.4f}", flush=True)

    # The set is small, so every rank takes all of it.
    held_out = FashionMnist(options.data, "t10k", options.samples)
    with torch.no_grad():
        scores = network(held_out.images.to(device) / 255)
    validation_loss = nn.functional.cross_entropy(scores, held_out.labels.to(device))
    candidate.finish(validation_loss=validation_loss)
    if dist.get_rank() == 0:
        print(f"validation loss: {validation_loss:.4f}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
