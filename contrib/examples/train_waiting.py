"""An ordinary PyTorch script whose one loader worker is too few. It knows nothing of rankfit.

So that it shows the same on any machine, two sleeps stand in for slow storage and for a GPU.
"""

import time

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

SECONDS_TO_READ_A_SAMPLE = 0.005
GPU_SECONDS_OF_A_STEP = 0.010


class SlowFiles(Dataset[tuple[Tensor, Tensor]]):
    def __len__(self) -> int:
        return 4000

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        time.sleep(SECONDS_TO_READ_A_SAMPLE)
        features = torch.randn(16, generator=torch.Generator().manual_seed(index))
        return features, features.sum(0, keepdim=True)


def main() -> None:
    torch.manual_seed(0)
    loader = DataLoader(SlowFiles(), batch_size=8, shuffle=True, num_workers=1)
    model = nn.Linear(16, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.002)
    start = time.monotonic()
    for features, targets in loader:
        loss = nn.functional.mse_loss(model(features), targets)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        time.sleep(GPU_SECONDS_OF_A_STEP)
        optimizer.step()
    print(f"{len(loader)} steps in {time.monotonic() - start:.1f} s, last loss {loss.item():.6f}")


if __name__ == "__main__":
    main()
