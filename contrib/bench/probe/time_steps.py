"""Times a training's steps that do next to nothing, so that what is added to them shows.

For each line of its input it prints the CPU seconds that a step took in one more block of steps.
"""

import sys
import time

import torch
import torch.distributed as dist

STEPS = 200


def main() -> None:
    kind = sys.argv[1]
    model: torch.nn.Module = torch.nn.Linear(1, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0)
    if kind == "ddp":
        dist.init_process_group("gloo", "tcp://127.0.0.1:0", rank=0, world_size=1)
        model = torch.nn.parallel.DistributedDataParallel(model)
    data = torch.utils.data.TensorDataset(torch.ones(STEPS, 1))
    batches = [[torch.ones(1, 1)]] * STEPS if kind == "bare" else torch.utils.data.DataLoader(data)
    for _ in sys.stdin:
        start = time.process_time()
        for (inputs,) in batches:
            optimizer.zero_grad()
            model(inputs).backward()
            optimizer.step()
        print((time.process_time() - start) / STEPS, flush=True)
    if kind == "ddp":
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
