"""Lightning, which validates before it trains, and never asks a loader for more than its length."""

import lightning
import parts


class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.network = parts.Network()

    def training_step(self, batch):
        return self.network(**batch)["loss"]

    def validation_step(self, batch):
        self.log("loss", self.network(**batch)["loss"], batch_size=parts.BATCH_SIZE)

    def configure_optimizers(self):
        return parts.make_optimizer(self)


module = Module()
trainer = lightning.Trainer(
    accelerator="cpu",
    max_epochs=parts.EPOCHS,
    val_check_interval=parts.CHECKPOINT_EVERY,
    logger=False,
    enable_progress_bar=False,
    enable_model_summary=False,
)
trainer.fit(module, parts.Timed(parts.training_loader()), parts.validation_loader())
parts.finish(module.state_dict())
