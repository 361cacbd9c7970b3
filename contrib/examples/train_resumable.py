"""A DDP training that can stop, and go on at another world size with the same result.

rankfit run --dp-world-sizes=1 -- python3 train_resumable.py --stop-at 20 --save first
rankfit run --dp-world-sizes=4 -- python3 train_resumable.py --resume first
"""

import argparse
import contextlib
import os
from pathlib import Path
from typing import Any

import rankfit
import torch
import torch.distributed as dist
from fashion import DEBIAN_FOLDER, FashionMnist, join_world, make_network, measure_accuracy
from torch import Tensor, nn
from torch.utils.data import DataLoader, StackDataset, TensorDataset


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Trains on Fashion-MNIST with DDP.")
    parser.add_argument("--data", type=Path, default=DEBIAN_FOLDER)
    parser.add_argument("--steps", type=int, default=500, help="of the whole training")
    parser.add_argument("--stop-at", type=int, help="stop early, when this many steps are done")
    parser.add_argument("--lr", type=float, default=0.1)
    parser.add_argument("--samples", type=int, help="use only this many of each part")
    parser.add_argument("--save", type=Path, help="write a checkpoint there at the end")
    parser.add_argument("--resume", type=Path, help="go on from a checkpoint")
    parser.add_argument("--trace", type=Path, help="append 'STEP SAMPLE' lines to a file per rank")
    return parser.parse_args()


def trace(folder: Path, step: int, samples: Tensor) -> None:
    folder.mkdir(exist_ok=True)
    with (folder / f"rank{dist.get_rank()}").open("a") as file:
        file.writelines(f"{step} {sample}\n" for sample in samples.tolist())


def main() -> None:
    options = parse_arguments()
    device = join_world()
    # Random noise would come from the worker that loads a sample, which the world size decides.
    data = FashionMnist(options.data, "train", options.samples, augment=False)
    sampler = rankfit.Sampler(data, int(os.environ.get("RANKFIT_GLOBAL_BATCH", "128")))
    loader = DataLoader(
        StackDataset(data, TensorDataset(torch.arange(len(data)))),
        batch_sampler=sampler,
        num_workers=1,
    )
    torch.manual_seed(0)
    network = make_network().to(device)
    optimizer = torch.optim.SGD(network.parameters(), lr=options.lr, momentum=0.9)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, options.steps)
    parts: dict[str, Any] = {
        "network": network,
        "optimizer": optimizer,
        "schedule": schedule,
        "sampler": sampler,
    }
    if options.resume:
        for name, state in torch.load(options.resume / "checkpoint.pt", device).items():
            parts[name].load_state_dict(state)
    model = nn.parallel.DistributedDataParallel(network)

    stop = min(options.stop_at or options.steps, options.steps)
    while schedule.last_epoch < stop:
        sampler.set_epoch(schedule.last_epoch // sampler.steps_per_epoch)
        for ((images, labels), (samples,)), last in sampler.microsteps(loader):
            if options.trace:
                trace(options.trace, schedule.last_epoch, samples)
            with contextlib.nullcontext() if last else model.no_sync():
                loss = nn.functional.cross_entropy(model(images.to(device)), labels.to(device))
                torch.autograd.backward(loss / sampler.geometry.accumulation_steps)
            if last:
                optimizer.step()
                optimizer.zero_grad()
                schedule.step()
                if schedule.last_epoch == stop:
                    break

    if options.save and dist.get_rank() == 0:
        options.save.mkdir(parents=True, exist_ok=True)
        draft = options.save / "checkpoint.new"
        torch.save({name: part.state_dict() for name, part in parts.items()}, draft)
        draft.replace(options.save / "checkpoint.pt")
    test = FashionMnist(options.data, "t10k", options.samples)
    accuracy = measure_accuracy(network, test, device)
    if dist.get_rank() == 0:
        print(f"test accuracy: {accuracy:.4f}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
