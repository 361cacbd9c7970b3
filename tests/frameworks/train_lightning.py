"""A Lightning training with a wrapped loader of 8 samples.

DEVICES is the Trainer's. With WAIT_FOR_SIGNAL, it trains until the job has been requeued.
"""

import os
import time
from pathlib import Path

import lightning
import rankfit
import torch

WAITS = "WAIT_FOR_SIGNAL" in os.environ and not os.environ.get("SLURM_RESTART_COUNT")


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))
        self.samples = 0

    def training_step(self, batch):
        Path("training").touch()
        Path(f"training.{self.global_rank}").touch()
        # Both ranks take the signal here, as Lightning's saving must not cut into a collective.
        while WAITS:
            time.sleep(0.05)
        self.samples += len(batch)
        return (self.weight * batch).sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.001)


model = Model()
trainer = lightning.Trainer(
    devices=os.environ.get("DEVICES", "auto"),
    max_epochs=1,
    logger=False,
    enable_checkpointing=False,
    enable_progress_bar=False,
)
trainer.fit(model, rankfit.progress(torch.utils.data.DataLoader(torch.ones(8, 1), batch_size=2)))
os.write(1, f"> {trainer.global_rank}/{trainer.world_size}:{model.samples}\n".encode())
