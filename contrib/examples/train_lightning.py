"""An ordinary Lightning script, which gets its workers and its report as it is.

srun --dp-world-sizes=4 --dp-workers=6 python3 train_lightning.py
"""

import argparse
import os
from pathlib import Path

import lightning
import torch
from fashion import DEBIAN_FOLDER, FashionMnist, make_network
from torch import Tensor, nn
from torch.utils.data import DataLoader


class Classifier(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.network = make_network()

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        images, labels = batch
        return nn.functional.cross_entropy(self.network(images), labels)

    def validation_step(self, batch: tuple[Tensor, Tensor]) -> None:
        images, labels = batch
        hits = self.network(images).argmax(1) == labels
        self.log("accuracy", hits.float().mean(), sync_dist=True)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=0.002)


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains on Fashion-MNIST with Lightning.")
    parser.add_argument("--data", type=Path, default=DEBIAN_FOLDER)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--samples", type=int, help="use only this many of each part")
    options = parser.parse_args()

    lightning.seed_everything(0, verbose=False)
    trainer = lightning.Trainer(
        strategy="ddp",
        devices=int(os.environ.get("LOCAL_WORLD_SIZE", "1")),
        num_nodes=int(os.environ.get("GROUP_WORLD_SIZE", "1")),
        max_epochs=options.epochs,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    training = FashionMnist(options.data, "train", options.samples)
    test = FashionMnist(options.data, "t10k", options.samples)
    trainer.fit(
        Classifier(),
        DataLoader(training, batch_size=32, shuffle=True, num_workers=1),
        DataLoader(test, batch_size=500),
    )
    if trainer.is_global_zero:
        device = trainer.strategy.root_device.type
        print(f"{trainer.world_size} ranks on {device}")
        print(f"test accuracy: {trainer.callback_metrics['accuracy']:.4f}")


if __name__ == "__main__":
    main()
