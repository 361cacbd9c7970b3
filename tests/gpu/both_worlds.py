"""Joins the same ranks in librankfit and in torch.distributed. In a rehearsal they use the CPU."""

import contextlib
import os
import tempfile

import rankfit
import torch


@contextlib.contextmanager
def both_worlds():
    """Gives librankfit's world, and the device of its tensors."""
    with (
        rankfit.init(timeout=60, shortcuts=False) as world,
        tempfile.TemporaryDirectory() as folder,
    ):
        device = torch.device("cpu" if world.device is None else f"cuda:{world.device}")
        if device.type == "cuda":
            torch.cuda.set_device(device)
        os.environ.update(GLOO_SOCKET_IFNAME="lo")
        path = world.broadcast_bytes(f"{folder}/store".encode()).decode()
        torch.distributed.init_process_group(
            "nccl" if device.type == "cuda" else "gloo",
            store=torch.distributed.FileStore(path, world.size),
            rank=world.rank,
            world_size=world.size,
        )
        yield world, device
        torch.distributed.destroy_process_group()
        world.barrier()  # Rank 0's folder holds the store.
