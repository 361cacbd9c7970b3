"""One rank of a training. With SPAWN set, it starts two ranks itself."""

import os
from pathlib import Path

import torch
import torch.distributed as dist


def train(rank=-1, world_size=-1):
    dist.init_process_group("gloo", rank=rank, world_size=world_size)
    Path("training").touch()
    ranks = torch.ones(1)
    dist.all_reduce(ranks)
    workers = os.environ["RANKFIT_WORKERS"]
    os.write(1, f"> {dist.get_rank()}/{int(ranks)}:{workers}\n".encode())
    dist.barrier()
    dist.destroy_process_group()


def main():
    """For submitit."""
    import submitit

    submitit.helpers.TorchDistributedEnvironment().export()
    train()


if __name__ == "__main__" and "SPAWN" in os.environ:
    torch.multiprocessing.spawn(train, args=(2,), nprocs=2)
elif __name__ == "__main__":
    train()
