"""Small candidates that each try one thing, for the ranks of test_candidates.py to run."""

import os
from types import SimpleNamespace
from unittest.mock import patch

import rankfit.huggingface
import rankfit.search
import torch
from accelerate import ParallelismConfig
from manual_scenes import accelerate_loop
from noisy_trainings import Model
from rungs import GLOBAL_BATCH
from transformers import Trainer, TrainingArguments


def draw_on_standins_for_two_gpus():
    def run(first_step):
        gpus = [torch.Generator().manual_seed(seed) for seed in (1, 2)]
        sampler = rankfit.Sampler(48)
        sampler.load_state_dict(sampler.state_dict() | {"step": first_step})
        candidate = rankfit.search.Candidate(sampler, epochs=1)
        with patch.object(torch.cuda, "default_generators", gpus):
            steps = (last for _ in candidate.epochs() for _, last in candidate.microsteps(sampler))
            return [torch.rand((), generator=gpu).item() for _ in steps for gpu in gpus]

    unbroken = run(0)
    assert run(1) == unbroken[8:]
    assert len(set(unbroken)) == 24


def finish_with(reports):
    torch.distributed.init_process_group("gloo")
    candidate = rankfit.search.Candidate(rankfit.Sampler(16), epochs=1)
    candidate.track()
    if report := reports[int(os.environ["RANK"])]:
        candidate.finish(**report)
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


def share_samples_between_ranks(how):
    """Accelerate divides models only over GPUs, so the Trainer is only told, and takes no step."""
    search, model = rankfit.huggingface.SearchCallback(), Model()
    arguments = TrainingArguments(**search.training_arguments(use_cpu=True))
    trainer = Trainer(model, arguments, callbacks=[search])
    if how == "model":
        model._tp_size = 2
    else:
        trainer.accelerator.state.parallelism_config = ParallelismConfig(**{how: 2})
    hook = arguments, trainer.state, trainer.control
    trainer.callback_handler.on_init_end(*hook)
    assert trainer.get_total_train_batch_size(arguments) == GLOBAL_BATCH
    search.on_train_end(*hook, model=model)
    torch.distributed.destroy_process_group()


def follow_the_accelerate_recipe(text):
    def run(**names):
        names |= {"rankfit": rankfit, "DataLoader": torch.utils.data.DataLoader}
        exec(text, names)
        assert names["accelerator"].num_processes == int(os.environ["WORLD_SIZE"])
        return SimpleNamespace(**names)

    os.environ["ACCELERATE_USE_CPU"] = "1"
    accelerate_loop(run)
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()
