"""Trainings that seed themselves once, and note every random number that they get.

Each rank appends a line to `drawsRANK` for each forward pass: the samples, what their augmentation
drew, and what the pass itself draws, as dropout would.
"""

import functools
import json
import os
import random

import lightning
import numpy
import rankfit
import rankfit.huggingface
import rankfit.lightning
import rankfit.search
import torch
import torch.distributed as dist
from rungs import GLOBAL_BATCH, MICRO_BATCH, signal_my_group
from torch.utils.data import DataLoader, Dataset, IterableDataset
from transformers import Trainer, TrainerCallback, TrainingArguments

STEPS_PER_EPOCH = 2
STEPS = 3 * STEPS_PER_EPOCH
SAMPLES = STEPS_PER_EPOCH * GLOBAL_BATCH


def seed():
    torch.manual_seed(0)
    numpy.random.seed(0)
    random.seed(0)


def draw():
    return [torch.rand((), dtype=torch.float64).item(), numpy.random.rand(), random.random()]


def sample(index):
    return {"rows": torch.tensor([index, *draw()], dtype=torch.float64)}


class Augmented(Dataset):
    def __len__(self):
        return SAMPLES

    def __getitem__(self, index):
        return sample(index)


class Stream(IterableDataset):
    def __init__(self, laps=1):
        self.laps = laps

    def __iter__(self):
        for _ in range(self.laps):
            yield from map(sample, torch.randperm(SAMPLES).tolist())


class Model(torch.nn.Linear):
    def __init__(self):
        super().__init__(1, 1)

    def forward(self, rows):
        if self.training:
            with open(f"draws{os.environ['RANK']}", "a") as file:
                print(json.dumps({"rows": rows.tolist(), "pass": draw()}), file=file)
        return {"loss": self.weight.square().sum()}


def make_loader(kind, workers):
    """The loader, and its rankfit.Sampler if it has one."""
    options = {"num_workers": workers, "persistent_workers": bool(workers) and kind != "stream"}
    if kind == "rankfit":
        sampler = rankfit.Sampler(SAMPLES)
        return DataLoader(Augmented(), batch_sampler=sampler, **options), sampler
    if kind == "stream":
        return DataLoader(Stream(), MICRO_BATCH, **options), None
    if kind == "generator":
        options["generator"] = torch.Generator().manual_seed(1)
    if kind == "distributed":
        place = int(os.environ["WORLD_SIZE"]), int(os.environ["RANK"])
        options["sampler"] = torch.utils.data.DistributedSampler(Augmented(), *place)
    return DataLoader(Augmented(), MICRO_BATCH, shuffle="sampler" not in options, **options), None


def loop(kind="rankfit", workers=0, signal_at=None):
    dist.init_process_group("gloo")
    loader, sampler = make_loader(kind, workers)
    candidate = rankfit.search.Candidate(sampler or loader, steps=STEPS)
    seed()
    model = Model()
    candidate.track(model=model)
    for _ in candidate.epochs():
        for batch, last in candidate.microsteps(loader):
            model(**batch)
            if last and candidate.step == signal_at:
                signal_my_group()
    candidate.finish(loss=1 + 2 * dist.get_rank())
    dist.destroy_process_group()


class Module(lightning.LightningModule):
    def __init__(self, make_optimizer, signal_at):
        super().__init__()
        self.save_hyperparameters()  # PyTorch does not load a partial unless it is told to.
        self.model = Model()

    def training_step(self, batch):
        return self.model(**batch)["loss"] + 0 * self.model.bias.sum()

    def on_before_optimizer_step(self, optimizer):
        if self.global_step + 1 == self.hparams.signal_at:
            signal_my_group()

    def validation_step(self, batch):
        self.log("loss", 1.0 + 2 * self.global_rank, batch_size=1)

    def configure_optimizers(self):
        return self.hparams.make_optimizer(self.parameters())


def with_lightning(kind="rankfit", workers=0, signal_at=None):
    seed()
    loader, sampler = make_loader(kind, workers)
    search = rankfit.lightning.SearchCallback(sampler)
    quiet = ("logger", "enable_progress_bar", "enable_model_summary", "enable_checkpointing")
    arguments = search.trainer_arguments(max_steps=STEPS, **dict.fromkeys(quiet, False))
    lightning.Trainer(**arguments).fit(
        Module(functools.partial(torch.optim.SGD, lr=0.1), signal_at),
        loader,
        DataLoader([sample(0)]),
        ckpt_path=search.resume_path,
    )


class SignalAt(TrainerCallback):
    def __init__(self, step):
        self.step = step

    def on_optimizer_step(self, args, state, control, **_):
        if state.global_step + 1 == self.step:
            signal_my_group()


def with_trainer(kind="own", workers=0, signal_at=None):
    search = rankfit.huggingface.SearchCallback()
    arguments = search.training_arguments(max_steps=STEPS, use_cpu=True, disable_tqdm=True)
    arguments["dataloader_num_workers"] = workers
    arguments["dataloader_persistent_workers"] = bool(workers) and kind != "stream"
    Trainer(
        Model(),
        TrainingArguments(**arguments, ddp_find_unused_parameters=True),
        train_dataset=Stream(laps=4) if kind == "stream" else Augmented(),
        eval_dataset=[sample(0)],
        callbacks=[search, SignalAt(signal_at)],
    ).train(resume_from_checkpoint=search.resume_path)
