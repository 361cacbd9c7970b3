"""What surrounds each Python example of the manual, and what must hold after it.

A scene gets `run`, which executes the example among the given names and returns all names.
"""

import os
import signal
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from unittest.mock import patch

import rankfit
import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import DataLoader

SCENES = {}
JOB = {
    "RANKFIT_GLOBAL_BATCH": "8",
    "RANKFIT_ACCUMULATION_STEPS": "2",
    "RANKFIT_MICRO_BATCH": "4",
    "RANKFIT_WORKERS": "0",
}


def scene(page, heading, on_ranks=False):
    def register(function):
        SCENES[page, heading] = SimpleNamespace(play=function, on_ranks=on_ranks)
        return function

    return register


def play(page, heading, text, folder):
    def run(**names):
        names = {"os": os, "rankfit": rankfit, "torch": torch, "DataLoader": DataLoader} | names
        exec(compile(text, f"{page}: {heading}", "exec"), names)
        return SimpleNamespace(**names)

    os.chdir(folder)
    try:
        with patch.dict(os.environ, JOB):
            SCENES[page, heading].play(run)
    finally:
        os.chdir("/")


# Freeing a Gloo group joins its threads while it holds the GIL, for which one may be waiting.
KEPT_GROUPS = []


@contextmanager
def one_process_group():
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    KEPT_GROUPS.append(dist.group.WORLD)
    yield
    dist.destroy_process_group()


def regression():
    model = nn.Linear(2, 1)
    return model, torch.optim.SGD(model.parameters(), lr=0.01)


@scene("library.md", "A first program", on_ranks=True)
def collectives(run):
    rank = int(os.environ["OMPI_COMM_WORLD_RANK"])
    shard = torch.tensor([rank])
    after = run(tensor=torch.ones(2), gathered=shard.repeat(4), shard=shard, batch={"rank": shard})
    assert (after.tensor.tolist(), after.gathered.tolist()) == ([4, 4], [0, 1, 2, 3])
    assert after.batch["rank"] == (1 if rank == 2 else rank)
    after.world.close()


@scene("library.md", "Batches", on_ranks=True)
def batches(run):
    os.environ["RANKFIT_TENSOR_PARALLEL"] = "2"
    seen = []
    with rankfit.init() as world:
        keys = ("contexts", "targets", "labels", "ctx_eod_mask")
        loader = [dict.fromkeys(keys, torch.tensor([world.rank]))] * 3
        run(world=world, loader=loader, step=lambda *tensors: seen.extend(map(int, tensors)))
        assert seen == [world.rank // 2 * 2] * 12


@scene("float8.md", "Float8", on_ranks=True)
def delayed_scaling(run):
    with rankfit.init() as world:
        after = run(world=world, loader=range(2), tensor=torch.linspace(1, 2, 64))
    assert torch.allclose(after.restored.float(), after.tensor, rtol=0.07)


@scene("float8.md", "Many tensors at once")
def float8_many(run):
    from rankfit import float8

    scalings, shards = [float8.DynamicScaling() for _ in range(2)], [torch.ones(1), torch.ones(2)]
    after = run(float8=float8, scalings=scalings, shards=shards)
    assert [tensor.tolist() for tensor in after.restored] == [[1], [1, 1]]


@scene("float8.md", "The all-gather", on_ranks=True)
def float8_all_gather(run):
    from rankfit import float8

    with rankfit.init() as world:
        scalings = [float8.DynamicScaling("e4m3") for _ in range(2)]
        shards = [torch.tensor([2.0**world.rank])] * 2
        after = run(float8=float8, group=world, scalings=scalings, shards=shards)
    assert scalings[0].decode(after.codes, after.scale, torch.float32).tolist() == [1, 2, 4, 8]


@scene("training.md", "Overlapping collectives", on_ranks=True)
def domino(run):
    with rankfit.init() as world:
        stages = {"attention": torch.clone, "mlp": torch.clone, "head": torch.neg}
        after = run(mesh=world.mesh(tensor=2), packs=[torch.ones(1), torch.zeros(1)], **stages)
    assert list(map(int, after.outputs)) == [-4, 0]


@scene("training.md", "The sampler")
def sampler_loop(run):
    network, optimizer = regression()
    names = {"data": torch.ones(128, 2), "workers": 0, "nullcontext": nullcontext}
    with one_process_group():
        model = nn.parallel.DistributedDataParallel(network)
        names |= {"model": model, "optimizer": optimizer, "loss_of": lambda x: model(x).mean()}
        first = run(**names, checkpoint=None, epochs=1)
        resumed = run(**names, checkpoint={"sampler": first.state}, epochs=3)
    assert (first.state["epoch"], resumed.state["epoch"]) == (1, 3)


@scene("training.md", "Loss weights")
def loss_weights(run):
    table = nn.Embedding(4, 4)
    before = table.weight.clone()
    after = run(
        packs=[{"tokens": torch.arange(4)}] * 64,
        model=lambda batch: table(batch["tokens"]),
        optimizer=torch.optim.SGD(table.parameters(), lr=0.1),
        cross_entropy=nn.functional.cross_entropy,
    )
    assert len(after.step) == 32
    assert not torch.equal(table.weight, before)


@scene("candidates.md", "A PyTorch loop")
def candidate_loop(run):
    model, optimizer = regression()
    names = {"CosineAnnealingLR": torch.optim.lr_scheduler.CosineAnnealingLR}
    after = run(data=range(16), model=model, optimizer=optimizer, evaluate=lambda: 0.5, **names)
    assert after.candidate.step == 20


def lightning_module():
    import lightning

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model, self.optimizer = regression()

        def training_step(self, batch):
            return self.model(batch).square().mean()

        def validation_step(self, batch):
            self.log("validation_loss", self.training_step(batch))

        def configure_optimizers(self):
            return self.optimizer

    return Module()


class ModelWithLoss(nn.Linear):
    def forward(self, inputs):
        return {"loss": super().forward(inputs).square().mean()}


@scene("candidates.md", "Lightning")
def lightning_loop(run):
    from lightning import Trainer

    data = torch.ones(16, 2)
    names = {"Trainer": Trainer, "validation_loader": DataLoader(data, 16)}
    assert run(data=data, module=lightning_module(), **names).trainer.global_step == 20


@scene("candidates.md", "Hugging Face's Trainer")
def huggingface_loop(run):
    from transformers import Trainer, TrainingArguments

    data = [{"inputs": torch.ones(2)}] * 16
    names = {"Trainer": Trainer, "TrainingArguments": TrainingArguments, "rate": 0.01}
    after = run(model=ModelWithLoss(2, 1), data=data, held_out=data, **names)
    assert after.trainer.state.global_step == 6


@scene("candidates.md", "Accelerate")
def accelerate_loop(run):
    from accelerate import Accelerator
    from accelerate.utils import send_to_device

    torch.manual_seed(0)
    (model, optimizer), data = regression(), torch.randn(32, 2)
    optimizer.param_groups[0]["momentum"] = 0.9

    def loss_of(network, batch):
        return network(batch).square().mean()

    names = {"Accelerator": Accelerator, "send_to_device": send_to_device, "loss_of": loss_of}
    names |= {"nullcontext": nullcontext, "evaluate": lambda: loss_of(model, data)}
    before = loss_of(model, data)
    after = run(data=data, model=model, optimizer=optimizer, **names)
    assert after.candidate.step == after.candidate.target_steps
    assert loss_of(model, data) < before


@scene("measuring.md", "Other programs")
def progress_loop(run):
    after = run(epochs=2, loader=["first", "last"])
    assert (after.epoch, after.batch) == (1, "last")


@scene("measuring.md", "Lightning and the Hugging Face Trainer")
def progress_callbacks(run):
    import lightning
    import rankfit.huggingface
    import rankfit.lightning  # noqa: F401
    import transformers

    steps = []

    def fit(callbacks):
        trainer = lightning.Trainer(max_epochs=1, callbacks=callbacks)
        trainer.fit(lightning_module(), DataLoader(torch.ones(4, 2)))
        steps.append(trainer.global_step)

    def train(_, callbacks):
        data = [{"inputs": torch.ones(2)}] * 8
        trainer = transformers.Trainer(ModelWithLoss(2, 1), train_dataset=data, callbacks=callbacks)
        steps.append(trainer.train().global_step)

    run(lightning=SimpleNamespace(Trainer=fit), transformers=SimpleNamespace(Trainer=train))
    assert steps == [4, 3]


@scene("measuring.md", "Time spent in collectives")
def timed_collectives(run):
    with one_process_group():
        model = nn.parallel.DistributedDataParallel(regression()[0])
        assert run(model=model, loss=torch.ones(1)).loss == 1
        model(torch.ones(2)).backward()
    assert model.module.weight.grad.tolist() == [[1, 1]]


@scene("candidates.md", "Stopping on a signal")
def stopping(run):
    def train(step):
        if step == 3:
            signal.raise_signal(signal.SIGUSR1)

    saved = []
    after = run(signal=signal, steps=range(10), train=train, save=lambda: saved.append(True))
    assert (after.step, saved) == (3, [True])
