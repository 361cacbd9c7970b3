"""A PyTorch training with a CPU-bound loader. A sleep stands in for the GPU's step."""

import argparse
import os
import time

import rankfit
import torch


class Costly(torch.utils.data.Dataset[torch.Tensor]):
    def __init__(self, length: int, cpu_seconds: float) -> None:
        self.length, self.cpu_seconds = length, cpu_seconds

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> torch.Tensor:
        done = time.thread_time() + self.cpu_seconds
        while time.thread_time() < done:
            pass
        return torch.full((3, 32, 32), float(index))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--step", type=float, required=True, help="seconds")
    parser.add_argument("--load", type=float, required=True, help="CPU seconds for a batch")
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--epochs", type=int, default=2)
    options = parser.parse_args()

    data = Costly(options.steps * 4, options.load / 4)
    workers = int(os.environ["RANKFIT_WORKERS"])
    loader = rankfit.progress(torch.utils.data.DataLoader(data, 4, num_workers=workers))
    for _ in range(options.epochs):
        for _ in loader:
            time.sleep(options.step)


if __name__ == "__main__":
    main()
