"""An ordinary training of ResNet-50 on made-up images. It knows nothing of rankfit."""

import argparse
import time

import torch
from torch import nn


def convolution(inputs, outputs, size, stride=1):
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)


class Bottleneck(nn.Module):
    def __init__(self, inputs, width, stride):
        super().__init__()
        self.branch = nn.Sequential(
            *convolution(inputs, width, 1),
            nn.ReLU(),
            *convolution(width, width, 3, stride),
            nn.ReLU(),
            *convolution(width, 4 * width, 1),
        )
        projection = convolution(inputs, 4 * width, 1, stride) if inputs != 4 * width else ()
        self.shortcut = nn.Sequential(*projection)

    def forward(self, x):
        return torch.relu(self.branch(x) + self.shortcut(x))


def resnet50(width):
    layers, channels = [*convolution(3, width, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)], width
    for stage, blocks in enumerate((3, 4, 6, 3)):
        for block in range(blocks):
            layers.append(Bottleneck(channels, width << stage, 2 if stage and not block else 1))
            channels = 4 * width << stage
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 1000))


class Images(torch.utils.data.Dataset):
    def __init__(self, options):
        self.options = options

    def __len__(self):
        return self.options.steps * self.options.batch

    def __getitem__(self, index):
        time.sleep(self.options.read_seconds)
        side = self.options.side
        return torch.full((3, side, side), index % 256, dtype=torch.uint8), index % 1000


def parse(arguments=None):
    parser = argparse.ArgumentParser()
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--read-seconds", type=float, default=0)
    for name, default in {"steps": 80, "batch": 64, "side": 224, "width": 64}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    return parser.parse_args(arguments)


def main():
    options = parse()
    model = resnet50(options.width).to(options.device)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
    loader = torch.utils.data.DataLoader(
        Images(options),
        options.batch,
        shuffle=True,
        num_workers=2,
        pin_memory=options.device == "cuda",
        multiprocessing_context="fork",
    )
    for images, labels in loader:
        outputs = model(images.to(options.device, non_blocking=True) / 255)
        loss = nn.functional.cross_entropy(outputs, labels.to(options.device, non_blocking=True))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
