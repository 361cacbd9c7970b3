"""What the PyTorch examples share. None of it knows rankfit."""

import gzip
import os
import sys
from pathlib import Path
from typing import Optional

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset, Subset

DEBIAN_FOLDER = Path("/usr/share/datasets/fashion-mnist")
SIDE = 28
CLASSES = 10


def read_idx(path: Path, header_bytes: int) -> Tensor:
    try:
        content = bytearray(gzip.decompress(path.read_bytes()))
    except (OSError, EOFError) as error:
        sys.exit(f"cannot read {path} ({error}); install dataset-fashion-mnist, or give --data")
    return torch.frombuffer(content, dtype=torch.uint8, offset=header_bytes)


class FashionMnist(Dataset[tuple[Tensor, Tensor]]):
    """Zalando's Fashion-MNIST. `part` is "train" or "t10k"."""

    def __init__(
        self, folder: Path, part: str, limit: Optional[int] = None, augment: bool = True
    ) -> None:
        pixels = read_idx(folder / f"{part}-images-idx3-ubyte.gz", header_bytes=16)
        labels = read_idx(folder / f"{part}-labels-idx1-ubyte.gz", header_bytes=8)
        self.images = pixels.view(-1, SIDE, SIDE)[:limit]
        self.labels = labels.long()[:limit]
        self.augment = augment and part == "train"

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        image = self.images[index] / 255
        if self.augment:
            image += 0.05 * torch.randn_like(image)
        return image, self.labels[index]


def make_network() -> nn.Module:
    return nn.Sequential(
        nn.Flatten(), nn.Linear(SIDE * SIDE, 128), nn.ReLU(), nn.Linear(128, CLASSES)
    )


def join_world() -> torch.device:
    if not torch.cuda.is_available():
        dist.init_process_group("gloo")
        return torch.device("cpu")
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
    dist.init_process_group("nccl", device_id=device)
    return device


@torch.no_grad()
def measure_accuracy(network: nn.Module, data: FashionMnist, device: torch.device) -> float:
    share = Subset(data, range(dist.get_rank(), len(data), dist.get_world_size()))
    correct = torch.zeros(1, device=device)
    for images, labels in DataLoader(share, batch_size=500):
        correct += (network(images.to(device)).argmax(1) == labels.to(device)).sum()
    dist.all_reduce(correct)
    return correct.item() / len(data)
