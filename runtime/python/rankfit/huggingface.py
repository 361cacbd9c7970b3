"""These are callbacks for Hugging Face's Trainer.

ProgressCallback records where the time goes. SearchCallback also makes the training a candidate of
`rankfit search`.
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

from transformers import TrainerCallback, TrainingArguments

from ._error import Error
from ._marks import recorder, time_ddp
from ._rung import Rung, current_rung, exit_paused, job_number, numbers_among, write_result
from ._seeds import Seeds
from ._stop import should_stop, stop_on_signal

__all__ = ["ProgressCallback", "SearchCallback"]

_FROM_THE_JOB = {
    "per_device_train_batch_size": "RANKFIT_MICRO_BATCH",
    "gradient_accumulation_steps": "RANKFIT_ACCUMULATION_STEPS",
    "dataloader_num_workers": "RANKFIT_WORKERS",
}


def _latest_checkpoint(folder: Path) -> Path:
    steps = [path.name.partition("-")[2] for path in folder.glob("checkpoint-*")]
    latest = max(filter(str.isdecimal, steps), key=int, default=None)
    if latest is None:
        raise Error(f"{folder} has no checkpoint-N; start the search in a new output_dir", "setup")
    return folder / f"checkpoint-{latest}"


def _data_parallel_size(args: Any, model: Any) -> int:
    """As the Trainer works it out, which a callback cannot ask."""
    config = getattr(sys.modules["accelerate.state"].AcceleratorState(), "parallelism_config", None)
    deepspeed = getattr(args, "hf_deepspeed_config", None)
    tensor = (
        getattr(model, "_tp_size", None)
        or (deepspeed and deepspeed.get_value("tensor_parallel.autotp_size"))
        or getattr(config, "tp_size", 1)
    )
    shared = tensor * getattr(config, "cp_size", 1) * getattr(config, "sp_size", 1)
    return int(args.world_size // shared)


class ProgressCallback(TrainerCallback):
    """Records where the training's time goes, for `rankfit report`.

    The Trainer has no hook at its loader. It fetches a step's batches once it has logged, evaluated
    and saved for the step before, so the wait begins when none of these is due any more.
    """

    _epoch = -1
    _in_epoch = False
    _in_step = False  # where the model may log too

    def on_train_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        self._epoch = -1
        if args.world_size > 1 and not args.fsdp and not args.deepspeed and "model" in given:
            time_ddp(given["model"])

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        # Over data of unknown length, state.epoch stays below 1.
        self._epoch, self._in_epoch = max(int(state.epoch or 0), self._epoch + 1), True
        self._wait()

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._in_step = True
        if self._in_epoch and not recorder.computing:  # else a second callback has counted it
            self._wait()
            recorder.batch(None)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._in_step = False
        self._after_step(control)

    def on_log(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._after_step(control)

    def on_evaluate(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if args.save_strategy != "best":  # which decides on a checkpoint only after this
            self._after_step(control)

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._after_step(control)

    def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._in_epoch = self._in_step = False
        recorder.end_epoch()

    def _wait(self) -> None:
        # With the batches, the Trainer gathers the number of all ranks' labels.
        recorder.wait(self._epoch, holds_collectives=True)

    def _after_step(self, control: Any) -> None:
        # Logging comes first and waits for the GPU, so it still belongs to the step.
        if not self._in_epoch or self._in_step or control.should_log:
            return
        if control.should_evaluate or control.should_save:
            recorder.end_epoch()
        else:
            self._wait()


class SearchCallback(ProgressCallback):
    """Stops at the rung's target or on SIGTERM, saves, and reports what the Trainer has logged.

        search = SearchCallback()
        arguments = TrainingArguments(**search.training_arguments(num_train_epochs=3))
        trainer = Trainer(model, arguments, ..., callbacks=[search])
        trainer.train(resume_from_checkpoint=search.resume_path)

    It evaluates at the target, unless `evaluate` is false. Outside a search it only records
    progress, and seeds each step.
    """

    def __init__(self, *, evaluate: bool = True) -> None:
        self.rung: Rung | None = current_rung()
        self.resume_path: str | None = None
        self._evaluate = evaluate
        self._metrics: dict[str, float] = {}
        self._reached = False
        self._paused = False
        if self.rung:
            stop_on_signal()
            if self.rung.resume_dir:
                self.resume_path = str(_latest_checkpoint(self.rung.resume_dir))

    def training_arguments(self, **arguments: Any) -> dict[str, Any]:
        """Your TrainingArguments, with what the job and the search decide in their place."""
        for name, variable in _FROM_THE_JOB.items():
            if number := job_number(variable, 0):
                arguments[name] = number
        return {**arguments, **self._fixed_by_the_search()}

    def _fixed_by_the_search(self) -> dict[str, Any]:
        if not self.rung:
            return {}
        # The final length, or the learning rate would fall to zero in each rung.
        length = {"num_train_epochs": self.rung.final, "max_steps": -1}
        # It would take SIGTERM for itself, and end the training as if that were done.
        has_jit = hasattr(TrainingArguments, "enable_jit_checkpoint")
        return {
            **({"enable_jit_checkpoint": False} if has_jit else {}),
            **(length if self.rung.unit == "epoch" else {"max_steps": self.rung.final}),
            "output_dir": str(self.rung.checkpoint_dir),
            "save_only_model": False,
            "ignore_data_skip": False,
            "auto_find_batch_size": False,
            "dataloader_drop_last": False,  # with it, an epoch's steps depend on the world size
        }

    def on_init_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        """The search has counted every rank as one with data of its own."""
        if self.rung and not args.deepspeed:  # whose configuration has its copy by now
            microstep = args.train_batch_size * _data_parallel_size(args, given["model"])
            steps = job_number("RANKFIT_GLOBAL_BATCH", 0) // microstep
            args.gradient_accumulation_steps = steps or args.gradient_accumulation_steps

    def on_train_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        super().on_train_begin(args, state, control, **given)
        self._seeds = Seeds()
        if self.rung and args.save_total_limit == 1 and args.metric_for_best_model:
            args.save_total_limit = 2  # With 1 it keeps the best, and deletes the one to resume.
        for name, value in self._fixed_by_the_search().items():
            if getattr(args, name) != value:
                raise Error(
                    f"{name} is {getattr(args, name)!r}, and the search needs {value!r}; use "
                    "TrainingArguments(**search.training_arguments(...))"
                )
        if self.resume_path and not state.global_step:
            raise Error(
                "it would start afresh; give train() resume_from_checkpoint=search.resume_path"
            )

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        super().on_epoch_begin(args, state, control)
        self._seeds.begin_pass(given["train_dataloader"], self._epoch)

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        super().on_step_begin(args, state, control)
        self._seeds.set("step", state.global_step)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self.rung:
            self._stop_if_due(self.rung, state, control)
        super().on_step_end(args, state, control)

    def _stop_if_due(self, rung: Rung, state: Any, control: Any) -> None:
        # max_steps is the final length in steps, whatever the unit.
        self._reached = state.global_step * rung.final >= state.max_steps * rung.target
        self._paused = not self._reached and should_stop()
        if self._reached or self._paused:
            control.should_training_stop = control.should_log = True
            control.should_evaluate = self._reached and self._evaluate
            control.should_save = False

    def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        """It follows every stop. Together with an evaluation, save_strategy="best" could veto."""
        super().on_epoch_end(args, state, control)
        if self.rung and control.should_training_stop:
            # The checkpoint holds the generators, and they replace those of on_epoch_begin().
            self._seeds.set("fetch", self._epoch + 1, 0)
            control.should_save = True
            control.should_evaluate = False

    def on_log(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        super().on_log(args, state, control)
        logged = given.get("logs") or {}
        if "train_runtime" not in logged:  # that summary is of this start alone
            self._metrics.update(numbers_among(logged))

    def on_train_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if not self.rung:
            return
        should_stop(wait=True)  # a barrier: every rank has saved its part
        if self._paused:
            exit_paused(state.is_world_process_zero)
        if state.is_world_process_zero:
            batch = args.train_batch_size * args.gradient_accumulation_steps
            batch *= _data_parallel_size(args, given["model"])
            write_result(
                {**self._metrics, "global_batch_size": batch, "final_target": self.rung.final}
            )
