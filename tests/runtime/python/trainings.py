"""One small training, as a user would write it for each framework.

Each leaves `weights` in the current folder if its script runs to the end, and `steps` as it goes.
The last rank's process group gets SIGTERM during step `signal_at`.
"""

import contextlib
import os

import lightning
import rankfit
import rankfit.huggingface
import rankfit.lightning
import rankfit.search
import torch
import torch.distributed as dist
import transformers
from rungs import GLOBAL_BATCH, signal_my_group
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

STEPS_PER_EPOCH = 6
EPOCHS = 4
SAMPLES = STEPS_PER_EPOCH * GLOBAL_BATCH


def make_data():
    torch.manual_seed(0)
    inputs = torch.randn(SAMPLES + 5, 8)
    network = nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Linear(16, 1))
    return TensorDataset(inputs, inputs[:, :1] * inputs[:, 1:2]), network


def make_optimizer(network, steps):
    """The rate falls with every step, and again at the end of every epoch but the first."""
    optimizer = torch.optim.SGD(network.parameters(), lr=0.1, momentum=0.9)
    per_step = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    per_epoch = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.7, patience=0)
    return optimizer, per_step, per_epoch


def note_step(step, signal_at):
    rank = int(os.environ["RANK"])
    if rank == 0:
        with open("steps", "a") as file:
            print(step, file=file)
    if step == signal_at and rank == int(os.environ["WORLD_SIZE"]) - 1:
        signal_my_group()


def leave_weights(network):
    if os.environ["RANK"] == "0":
        torch.save(nn.utils.parameters_to_vector(network.parameters()).detach(), "weights")


def with_ddp(signal_at=None):
    dist.init_process_group("gloo")
    data, network = make_data()
    sampler = rankfit.Sampler(data)
    candidate = rankfit.search.Candidate(sampler, epochs=EPOCHS)
    loader = DataLoader(data, batch_sampler=sampler, num_workers=candidate.workers)
    optimizer, per_step, per_epoch = make_optimizer(network, candidate.final_steps)
    candidate.track(network=network, optimizer=optimizer, per_step=per_step, per_epoch=per_epoch)
    model = nn.parallel.DistributedDataParallel(network)
    for _ in candidate.epochs():
        for (inputs, targets), last in candidate.microsteps(loader):
            with contextlib.nullcontext() if last else model.no_sync():
                loss = nn.functional.mse_loss(model(inputs), targets)
                (loss / sampler.geometry.accumulation_steps).backward()
            if last:
                note_step(candidate.step, signal_at)
                optimizer.step()
                optimizer.zero_grad()
                per_step.step()
        if candidate.step % sampler.steps_per_epoch == 0:
            per_epoch.step(1.0)
    inputs, targets = data.tensors
    candidate.finish(eval_loss=nn.functional.mse_loss(network(inputs), targets))
    leave_weights(network)
    dist.destroy_process_group()


class Regression(lightning.LightningModule):
    def __init__(self, network, signal_at):
        super().__init__()
        self.network, self.signal_at = network, signal_at

    def training_step(self, batch):
        return nn.functional.mse_loss(self.network(batch[0]), batch[1])

    def on_before_optimizer_step(self, optimizer):
        note_step(self.global_step + 1, self.signal_at)

    def validation_step(self, batch):
        self.log("eval_loss", self.training_step(batch), sync_dist=True)
        self.log("flat", 1.0, sync_dist=True)

    def configure_optimizers(self):
        steps = self.trainer.estimated_stepping_batches
        optimizer, per_step, per_epoch = make_optimizer(self.network, steps)
        return [optimizer], [
            {"scheduler": per_step, "interval": "step"},
            {"scheduler": per_epoch, "monitor": "flat"},
        ]


def with_lightning(signal_at=None, resumes=True, **overrides):
    data, network = make_data()
    sampler = rankfit.Sampler(data)
    search = rankfit.lightning.SearchCallback(sampler)
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    trainer = lightning.Trainer(**search.trainer_arguments(max_epochs=EPOCHS, **quiet) | overrides)
    trainer.fit(
        Regression(network, signal_at),
        DataLoader(data, batch_sampler=sampler, num_workers=search.workers),
        DataLoader(data, batch_size=len(data)),
        ckpt_path=search.resume_path if resumes else None,
    )
    leave_weights(network)


class NoteSteps(transformers.TrainerCallback):
    def __init__(self, signal_at):
        self.signal_at = signal_at

    def on_optimizer_step(self, args, state, control, **_):
        note_step(state.global_step + 1, self.signal_at)


def with_huggingface(signal_at=None, resumes=True, samples=SAMPLES, **more):
    torch.manual_seed(0)
    rows = (torch.randint(16, (samples, 1)) + torch.arange(6)) % 16
    data = [{"input_ids": row, "labels": row} for row in rows]
    sizes = {"vocab_size": 16, "n_positions": 6, "n_embd": 8, "n_layer": 1, "n_head": 2}
    no_dropout = dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), 0.0)
    model = GPT2LMHeadModel(GPT2Config(**sizes, **no_dropout, bos_token_id=0, eos_token_id=0))
    search = rankfit.huggingface.SearchCallback()
    arguments = search.training_arguments(
        num_train_epochs=EPOCHS,
        learning_rate=0.2,
        optim="sgd",
        warmup_steps=3,
        per_device_eval_batch_size=48,
        use_cpu=True,
        disable_tqdm=True,
        **{"eval_strategy": "epoch"} | more,
    )
    trainer = Trainer(
        model,
        TrainingArguments(**arguments),
        train_dataset=data,
        eval_dataset=data,
        callbacks=[search, NoteSteps(signal_at)],
    )
    trainer.train(resume_from_checkpoint=search.resume_path if resumes else None)
    leave_weights(model)
