"""A training that knows nothing of Slurm or its tools, and prints when each of its steps ended.

A sleep stands in for the GPU's work, and another for slow storage. Decoding really uses the CPU.
"""

import argparse
import multiprocessing
import time

import torch

BATCH_SIZE = 8


class Images(torch.utils.data.Dataset[torch.Tensor]):
    def __init__(self, batches: int, decode_seconds: float, read_seconds: float) -> None:
        self.length = batches * BATCH_SIZE
        self.decode_seconds, self.read_seconds = decode_seconds, read_seconds

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> torch.Tensor:
        time.sleep(self.read_seconds / BATCH_SIZE)
        end = time.thread_time() + self.decode_seconds / BATCH_SIZE
        while time.thread_time() < end:
            sum(range(200))
        return torch.rand(3, 32, 32)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--workers", type=int, default=1)
    for name in ("--epochs", "--batches"):
        parser.add_argument(name, type=int, required=True)
    for name in ("--decode", "--read", "--step"):
        parser.add_argument(name, type=float, required=True, help="seconds for a batch")
    options = parser.parse_args()
    images = Images(options.batches, options.decode, options.read)
    loader = torch.utils.data.DataLoader(images, BATCH_SIZE, True, num_workers=options.workers)
    model = torch.nn.Linear(3 * 32 * 32, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    for _ in range(options.epochs):
        for batch in loader:
            optimizer.zero_grad()
            model(batch.flatten(1)).mean().backward()
            optimizer.step()
            time.sleep(options.step)
            print(time.monotonic(), len(multiprocessing.active_children()))


if __name__ == "__main__":
    main()
