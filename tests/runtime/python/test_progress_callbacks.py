"""The progress callbacks, in real Lightning and the real Hugging Face Trainer."""

import lightning
import pytest
import rankfit
import torch
import transformers
from rankfit import huggingface
from rankfit.lightning import ProgressCallback, SearchCallback
from records import LONG, Sleeps, SlowData, column, read_lines, recording
from torch.utils.data import DataLoader

pytestmark = pytest.mark.filterwarnings("ignore")
# The frameworks' own work is compute, and must not be able to hide a sleep that is misplaced.
ASIDE = 10 * LONG


class Module(lightning.LightningModule):
    def __init__(self, sleeps, fails_at=None):
        super().__init__()
        self.slope = torch.nn.Parameter(torch.ones(1))
        self.sleeps, self.fails_at = sleeps, fails_at

    def training_step(self, batch):
        if self.global_step == self.fails_at:
            raise KeyError("the module's own")
        self.sleeps.sleep("compute")
        return (self.slope * batch).mean()

    def on_train_batch_end(self, *_):
        self.sleeps.sleep("compute")

    def validation_step(self, batch):
        self.sleeps.sleep("nowhere", ASIDE)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.01)


def lightning_trainer(*callbacks, **arguments):
    quiet = dict.fromkeys(("logger", "enable_progress_bar", "enable_model_summary"), False)
    settings = {"max_epochs": 2, "num_sanity_val_steps": 0, "enable_checkpointing": False}
    return lightning.Trainer(
        accelerator="cpu", callbacks=list(callbacks), **quiet, **settings | arguments
    )


@recording
def test_lightning_splits_its_time_and_leaves_validation_out():
    sleeps = Sleeps()
    loader = DataLoader(SlowData(sleeps, torch.arange(7.0)), batch_size=2)
    trainer = lightning_trainer(ProgressCallback(), val_check_interval=3)
    trainer.fit(Module(sleeps), loader, DataLoader([0]))
    sleeps.check("data", "compute", "nowhere")
    assert (column("steps"), column("samples")) == ({0: 4, 1: 4}, {0: 7, 1: 7})


class Stream(torch.utils.data.IterableDataset):
    def __init__(self, data):
        self.data = data

    def __iter__(self):
        return iter(self.data)


@recording
def test_lightning_reads_ahead_in_data_of_unknown_length():
    sleeps = Sleeps()
    data = SlowData(sleeps, torch.arange(6.0))
    data.fetched = -1  # Lightning has two batches before its first step
    lightning_trainer(ProgressCallback()).fit(Module(sleeps), DataLoader(Stream(data)))
    sleeps.check("data", "compute")
    assert column("samples") == {0: 6, 1: 6}


@recording
def test_lightning_goes_on_after_a_failure_and_a_resume_with_each_batch_counted_once():
    sleeps, sampler = Sleeps(), rankfit.Sampler(4, 2, 2, world_size=1)
    loader = DataLoader(torch.arange(4.0), batch_sampler=sampler)
    with pytest.raises(KeyError, match="the module's own"):
        lightning_trainer(ProgressCallback()).fit(Module(sleeps, fails_at=0), loader)
    sleeps.sleep("nowhere", ASIDE)
    first = lightning_trainer(ProgressCallback(), SearchCallback(sampler), max_epochs=1)
    first.fit(Module(sleeps), loader)
    first.save_checkpoint("saved")
    second = lightning_trainer(SearchCallback(sampler), max_epochs=3)
    second.fit(Module(sleeps), rankfit.progress(loader), ckpt_path="saved")
    sleeps.check("compute", "nowhere")
    assert column("samples") == {0: 2 + 4, 1: 4, 2: 4}


class Model(torch.nn.Module):
    def __init__(self, sleeps):
        super().__init__()
        self.slope = torch.nn.Parameter(torch.ones(1))
        self.sleeps = sleeps

    def forward(self, x):
        self.sleeps.sleep(*(("compute", LONG) if self.training else ("nowhere", ASIDE)))
        return {"loss": (self.slope * x).mean()}


class SlowLog(transformers.TrainerCallback):
    def __init__(self, sleeps):
        self.sleeps = sleeps

    def on_log(self, args, state, control, logs, **_):
        if "loss" in logs:
            self.sleeps.sleep("compute")


def train(sleeps, data, callbacks, resume=None, **arguments):
    settings = {"num_train_epochs": 2, "save_strategy": "no", "per_device_train_batch_size": 2}
    arguments = transformers.TrainingArguments(
        "out", use_cpu=True, disable_tqdm=True, **settings | arguments
    )
    trainer = transformers.Trainer(
        Model(sleeps), arguments, train_dataset=data, eval_dataset=ROWS[:1], callbacks=callbacks
    )
    trainer.train(resume_from_checkpoint=resume)


ROWS = [{"x": torch.tensor(float(i))} for i in range(8)]


@recording
def test_the_trainer_splits_its_time_and_leaves_evaluation_out():
    sleeps = Sleeps()
    data = SlowData(sleeps, ROWS)
    data.fetched = -1  # its loader reads a batch ahead
    callbacks = [SlowLog(sleeps), huggingface.ProgressCallback()]
    train(sleeps, data, callbacks, eval_strategy="steps", eval_steps=3, logging_steps=2)
    sleeps.check("data", "compute", "nowhere")
    assert (column("steps"), column("samples")) == ({0: 4, 1: 4}, {0: None, 1: None})


@recording
def test_the_trainer_resumes_in_its_epoch_and_two_callbacks_count_once():
    sleeps = Sleeps()
    callbacks = [huggingface.ProgressCallback(), huggingface.SearchCallback()]
    saving = {"save_strategy": "steps", "save_steps": 3, "gradient_accumulation_steps": 2}
    train(sleeps, ROWS, callbacks, **saving)
    assert column("steps") == {0: 2, 1: 2}
    train(sleeps, ROWS, callbacks, "out/checkpoint-3", **saving, num_train_epochs=3)
    assert column("steps") == {0: 2, 1: 3, 2: 2}


@recording
def test_the_trainer_numbers_passes_over_data_of_unknown_length():
    train(Sleeps(), Stream(ROWS[:4]), [huggingface.ProgressCallback()], max_steps=5)
    assert column("steps") == {0: 2, 1: 2, 2: 1}
    assert read_lines()[0]["world_size"] == 1
