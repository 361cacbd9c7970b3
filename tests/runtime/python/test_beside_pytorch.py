"""Life in a PyTorch program: its loader workers, and torch.distributed."""

import copy
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor

import rankfit
import torch
import torch.distributed as dist
from expect import eventually
from torch.utils.data import DataLoader


def test_forked_workers_feed_a_broadcast_over_several_epochs(world):
    tensor = world.mesh(tensor=2).tensor
    dataset = [{"tokens": torch.full((600,), index)} for index in range(12)]
    loader = DataLoader(dataset, batch_size=2, num_workers=1, multiprocessing_context="fork")
    for _ in range(2):
        pending = world.all_reduce(ones := torch.ones(100_000), async_op=True)
        batches = iter(loader if tensor.rank == 0 else ())
        seen = []
        while (batch := tensor.broadcast_batch(next(batches, None))) is not None:
            seen += batch["tokens"][:, -1].tolist()
        pending.wait()
        assert seen == list(range(12))
        assert ones.eq(4).all()


def test_a_worker_cannot_communicate_and_cannot_harm_its_rank(world):
    def misbehave(_samples):
        outcomes = []
        for call in (group.barrier, lambda: group.broadcast_batch(None), rankfit.init):
            try:
                call()
            except rankfit.Error as failure:
                outcomes.append((failure.code, "forked child" in str(failure)))
        world.abort()
        world.close()
        return outcomes

    group = world.subgroup(range(world.size))
    if world.rank == 0:
        # The fork comes while another thread is inside a call on the group.
        with ThreadPoolExecutor(1) as threads:
            waiting = threads.submit(group.barrier)
            eventually(lambda: group.stats().transfers > 0)
            loader = DataLoader(
                [0], num_workers=1, collate_fn=misbehave, multiprocessing_context="fork"
            )
            outcomes = list(loader)
            world.barrier()
            waiting.result()
        assert outcomes == [[("setup", True)] * 3]
    else:
        world.barrier()
        group.barrier()


def test_gradients_averaged_by_rankfit_equal_those_of_ddp_on_gloo(world):
    with tempfile.TemporaryDirectory() as folder:
        store = os.fsdecode(world.broadcast_bytes(os.fsencode(f"{folder}/store")))
        dist.init_process_group("gloo", f"file://{store}", rank=world.rank, world_size=world.size)
        torch.manual_seed(world.rank)
        ours = torch.nn.Linear(200, 100)
        theirs = torch.nn.parallel.DistributedDataParallel(copy.deepcopy(ours))
        inputs = torch.randn(8, 200)

        for parameter in ours.parameters():
            world.broadcast(parameter.detach())
        ours(inputs).square().mean().backward()
        works = [world.all_reduce(p.grad, "average", async_op=True) for p in ours.parameters()]
        theirs(inputs).square().mean().backward()
        for work, mine, reference in zip(works, ours.parameters(), theirs.parameters()):
            work.wait()
            torch.testing.assert_close(mine.grad, reference.grad)
        del theirs
        dist.destroy_process_group()
        world.barrier()
