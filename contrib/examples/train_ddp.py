"""An ordinary DistributedDataParallel script, which gets its workers and its report as it is.

srun --gres=gpu:4 --dp-workers=6 torchrun --nproc-per-node=4 train_ddp.py
"""

import argparse
from pathlib import Path

import torch
import torch.distributed as dist
from fashion import DEBIAN_FOLDER, FashionMnist, join_world, make_network, measure_accuracy
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Trains on Fashion-MNIST with DDP.")
    parser.add_argument("--data", type=Path, default=DEBIAN_FOLDER)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--batch-size", type=int, default=32, help="per rank")
    parser.add_argument("--lr", type=float, default=0.002)
    parser.add_argument("--samples", type=int, help="use only this many of each part")
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    device = join_world()
    leads = dist.get_rank() == 0
    if leads:
        print(f"{dist.get_world_size()} ranks on {device.type}", flush=True)

    data = FashionMnist(options.data, "train", options.samples)
    sampler: DistributedSampler[int] = DistributedSampler(data)
    loader = DataLoader(
        data,
        batch_size=options.batch_size,
        sampler=sampler,
        num_workers=1,
        persistent_workers=True,
        pin_memory=device.type == "cuda",
    )
    torch.manual_seed(0)
    network = make_network().to(device)
    model = nn.parallel.DistributedDataParallel(network)
    optimizer = torch.optim.Adam(model.parameters(), lr=options.lr)

    for epoch in range(options.epochs):
        sampler.set_epoch(epoch)
        for images, labels in loader:
            loss = nn.functional.cross_entropy(model(images.to(device)), labels.to(device))
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
        if leads:
            print(f"epoch {epoch + 1}: loss {loss.item():.4f}", flush=True)

    accuracy = measure_accuracy(
        network, FashionMnist(options.data, "t10k", options.samples), device
    )
    if leads:
        print(f"test accuracy: {accuracy:.4f}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
