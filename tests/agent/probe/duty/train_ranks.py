"""Two ranks under DDP or, with the argument "fsdp", under FSDP.

Rank 1 loads slowly and rank 0 computes slowly, so that one waits for the other before forward, and
the other in backward. Rank 0 then waits once more, in an all-reduce of the script's own.
"""

import sys

import parts
import torch
import torch.distributed as dist
from parts import stopwatch

dist.init_process_group("gloo")
rank, sharded = dist.get_rank(), sys.argv[1:] == ["fsdp"]
network = parts.Network(parts.STEP_SECONDS * (1, 0.5)[rank])
if sharded:
    from torch.distributed.fsdp import fully_shard

    model = fully_shard(network, mesh=dist.init_device_mesh("cpu", (2,)))
else:
    model = torch.nn.parallel.DistributedDataParallel(network)
optimizer = parts.make_optimizer(model)
data = parts.TrainingData(ranks=2, load_seconds=parts.LOAD_SECONDS * (0.2, 1.2)[rank])
sampler = torch.utils.data.DistributedSampler(data)
loader = parts.Timed(parts.training_loader(data, sampler=sampler, persistent_workers=True))

for epoch in range(parts.EPOCHS):
    sampler.set_epoch(epoch)
    for step, batch in enumerate(loader, 1):
        optimizer.zero_grad()
        with stopwatch.during("collectives"):
            loss = model(**batch)["loss"]
            loss.backward()
        parts.work(parts.STEP_SECONDS * (0, 0.5)[rank])
        with stopwatch.during("collectives"):
            dist.all_reduce(loss.detach())
        optimizer.step()
        if step == parts.CHECKPOINT_EVERY:
            parts.validate(network, parts.validation_loader())
            if rank == 0:
                torch.save(optimizer.state_dict(), "checkpoint")
weights = network.state_dict()
if sharded:
    weights = {name: weight.detach().to_local() for name, weight in network.named_parameters()}
parts.finish(weights, rank)
dist.destroy_process_group()
