"""Lightning's own checkpoints, outside a search, resumed with other microsteps to a step."""

import lightning
import pytest
import rankfit
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from rankfit.lightning import SearchCallback
from torch.utils.data import DataLoader

pytestmark = pytest.mark.filterwarnings("ignore")
DATA = torch.arange(48.0)


class Line(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.slope = torch.nn.Parameter(torch.ones(1))

    def training_step(self, batch):
        return (self.slope * batch / 48 - 3).square().mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def fit(micro_batch, resume=None, workers=0, **arguments):
    sampler, module = rankfit.Sampler(DATA, 8, micro_batch, world_size=1), Line()
    trainer = lightning.Trainer(
        **SearchCallback(sampler).trainer_arguments(max_epochs=2, **arguments),
        accelerator="cpu",
        logger=False,
        enable_progress_bar=False,
        enable_checkpointing="callbacks" in arguments,
    )
    trainer.fit(
        module, DataLoader(DATA, batch_sampler=sampler, num_workers=workers), ckpt_path=resume
    )
    return trainer, (trainer.global_step, pytest.approx(module.slope.item(), rel=1e-5))


def test_every_checkpoint_resumes_to_the_same_weights(tmp_path):
    every_step = ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=1, save_top_k=-1)
    trainer, _ = fit(2, callbacks=[every_step])
    unbroken = (12, trainer.lightning_module.slope.item())
    fit(2, max_steps=4)[0].save_checkpoint(tmp_path / "cut.ckpt")
    fit(2, max_steps=6)[0].save_checkpoint(tmp_path / "whole.ckpt")
    for name in ("step=1", "step=5", "step=6", "step=7", "cut", "whole"):
        for micro_batch, workers in ((1, 0), (2, 1), (8, 0)):
            resumed = fit(micro_batch, tmp_path / f"{name}.ckpt", workers)[1]
            assert resumed == unbroken, f"{name}, micro-batch {micro_batch}"
