"""The Hugging Face Trainer, with two batches to a step."""

import parts
import transformers

ACCUMULATION = 2


class Trainer(transformers.Trainer):
    def get_train_dataloader(self):
        return parts.Timed(super().get_train_dataloader())

    def get_eval_dataloader(self, *_):
        """Without workers, in which the stopwatch would not see the time."""
        return self.accelerator.prepare(parts.validation_loader())


arguments = transformers.TrainingArguments(
    "checkpoints",
    use_cpu=True,
    num_train_epochs=parts.EPOCHS,
    per_device_train_batch_size=parts.BATCH_SIZE,
    gradient_accumulation_steps=ACCUMULATION,
    dataloader_num_workers=parts.WORKERS,
    eval_strategy="steps",
    eval_steps=parts.CHECKPOINT_EVERY // ACCUMULATION,
    save_steps=parts.CHECKPOINT_EVERY // ACCUMULATION,
    disable_tqdm=True,
    report_to=[],
)
network = parts.Network()
Trainer(
    network,
    arguments,
    train_dataset=parts.TrainingData(),
    eval_dataset=parts.ValidationData(),
    optimizers=(parts.make_optimizer(network), None),
).train()
parts.finish(network.state_dict())
