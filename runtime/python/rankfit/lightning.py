"""These are callbacks for Lightning's Trainer.

ProgressCallback records where the time goes. SearchCallback also makes the training a candidate of
`rankfit search`.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._error import Error
from ._marks import recorder, time_ddp
from ._recording.loaders import SampleCounter, sample_counter
from ._rung import Rung, current_rung, exit_paused, job_number, numbers_among, write_result
from ._sampler import Sampler
from ._stop import should_stop, stop_on_signal

# Lightning has two names, and a Trainer takes only callbacks from its own.
if not TYPE_CHECKING and "pytorch_lightning" in sys.modules and "lightning" not in sys.modules:
    from pytorch_lightning import Callback
else:
    from lightning.pytorch import Callback

__all__ = ["ProgressCallback", "SearchCallback"]

_CHECKPOINT = "checkpoint.ckpt"


class ProgressCallback(Callback):
    """Records where the training's time goes, for `rankfit report`."""

    _count_samples: SampleCounter | None = None  # None unless it is recording
    _in_step = False

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        first = next(each for each in trainer.callbacks if isinstance(each, ProgressCallback))
        loop = trainer.fit_loop.epoch_loop
        before_fetch = getattr(loop, "_on_before_fetch", None)
        if not recorder.wanted or first is not self or before_fetch is None:
            return

        def wait_for_batch() -> None:
            before_fetch()
            if not self._in_step:  # a step that takes `dataloader_iter` fetches for itself
                recorder.wait(trainer.current_epoch)

        # The public hooks would count loggers and other callbacks as waiting for data.
        loop._on_before_fetch = wait_for_batch
        self._count_samples = sample_counter(trainer.train_dataloader)
        if type(trainer.strategy.model).__name__ == "DistributedDataParallel":
            time_ddp(trainer.strategy.model)

    def on_train_epoch_start(self, trainer: Any, pl_module: Any) -> None:
        if self._count_samples:
            recorder.wait(trainer.current_epoch)  # the loader's workers start next

    def on_train_batch_start(
        self, trainer: Any, pl_module: Any, batch: Any, batch_idx: int
    ) -> None:
        self._in_step = True
        if self._count_samples:
            recorder.wait(trainer.current_epoch)  # a prefetched batch had none
            recorder.batch(self._count_samples(batch, batch_idx))

    def on_train_batch_end(
        self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self._in_step = False

    def on_validation_start(self, trainer: Any, pl_module: Any) -> None:
        self._leave_epoch()

    def on_save_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        self._leave_epoch()

    def on_train_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        self._leave_epoch()

    def on_train_end(self, trainer: Any, pl_module: Any) -> None:
        self._stop_recording(trainer)

    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        self._stop_recording(trainer)

    def _leave_epoch(self) -> None:
        if self._count_samples:
            recorder.end_epoch()

    def _stop_recording(self, trainer: Any) -> None:
        self._leave_epoch()
        if self._count_samples:
            del trainer.fit_loop.epoch_loop._on_before_fetch
        self._count_samples, self._in_step = None, False


class SearchCallback(ProgressCallback):
    """Stops at the rung's target or on SIGTERM, saves, and reports what the module has logged.

        search = SearchCallback(sampler)
        trainer = Trainer(**search.trainer_arguments(max_epochs=10))
        trainer.fit(module, loader, validation, ckpt_path=search.resume_path)

    `sampler` is the training loader's batch_sampler. Outside a search the callback only records
    progress, moves the sampler from epoch to epoch, which Lightning does not do for a
    batch_sampler, and keeps its place in checkpoints, which then resume at any world size.
    """

    def __init__(self, sampler: Sampler) -> None:
        if not isinstance(sampler, Sampler):
            raise Error(f"the sampler is a {type(sampler).__name__}; give a rankfit.Sampler")
        self.rung: Rung | None = current_rung()
        self.resume_path: Path | None = None
        self._sampler = sampler
        self._steps = 0  # Lightning's global_step counts each of several optimizers
        self._saved = False
        self._paused = False
        if self.rung:
            stop_on_signal()
            if self.rung.resume_dir:
                self.resume_path = self.rung.resume_dir / _CHECKPOINT

    @property
    def workers(self) -> int:
        """The job's workers for a loader. A script that asks for them sets its loader's itself."""
        return job_number("RANKFIT_WORKERS", 0)

    def trainer_arguments(self, **arguments: Any) -> dict[str, Any]:
        """Your arguments for the Trainer, with this callback and with what the job decides."""
        callbacks = arguments.get("callbacks") or []
        arguments.update(
            callbacks=[*(callbacks if isinstance(callbacks, list) else [callbacks]), self],
            accumulate_grad_batches=self._sampler.geometry.accumulation_steps,
            use_distributed_sampler=False,
        )
        if os.environ.get("RANK") and os.environ.get("LOCAL_WORLD_SIZE"):
            arguments["devices"] = job_number("LOCAL_WORLD_SIZE", 1)
            arguments["num_nodes"] = job_number("GROUP_WORLD_SIZE", 1)
        if self.rung:
            in_epochs = self.rung.unit == "epoch"
            arguments.update(
                max_epochs=self.rung.final if in_epochs else -1,
                max_steps=-1 if in_epochs else self.rung.final,
                min_epochs=None,
                min_steps=None,
            )
            # Candidates would race for the next lightning_logs/version_N.
            arguments.setdefault("default_root_dir", self.rung.checkpoint_dir)
        return arguments

    def setup(self, trainer: Any, pl_module: Any, stage: str) -> None:
        if self.rung:
            # Lightning's SIGTERM handler starts a collective wherever the rank happens to be, and
            # then ends it without a checkpoint. No public switch turns it off.
            trainer._signal_connector.register_signal_handlers = lambda: None

    def state_dict(self) -> dict[str, Any]:
        state = self._sampler.state_dict(microsteps=0)
        state["epoch"], state["step"] = divmod(self._steps, self._sampler.steps_per_epoch)
        return state

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._sampler.load_state_dict(state_dict)
        self._steps = self._sampler.epoch * self._sampler.steps_per_epoch + self._sampler.step

    def on_load_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        """Lightning counts a rank's batches, of which a step has fewer in a larger world."""
        state = checkpoint.get("callbacks", {}).get(self.state_key)
        if not state:
            return
        progress = checkpoint["loops"]["fit_loop"]["epoch_loop.batch_progress"]
        under_way = progress["total"]["ready"] - progress["total"]["completed"]
        epochs = checkpoint["loops"]["fit_loop"]["epoch_progress"]
        if state["step"] and epochs["current"]["processed"] > state["epoch"]:
            # Saved after max_steps had cut an epoch, which Lightning then counts as whole.
            under_way = 1
            for scope in ("current", "total"):
                epochs[scope].update(ready=state["epoch"] + 1, started=state["epoch"] + 1)
                epochs[scope].update(processed=state["epoch"], completed=state["epoch"])
        total = state["epoch"] * self._sampler.steps_per_epoch + state["step"]
        in_last_batch = epochs["current"]["processed"] < state["epoch"]
        current = self._sampler.steps_per_epoch if in_last_batch else state["step"]
        for scope, steps in (("current", current), ("total", total)):
            batches = steps * self._sampler.geometry.accumulation_steps
            progress[scope] = dict.fromkeys(progress[scope], batches)
            progress[scope]["completed"] = max(batches - under_way, 0)
        progress["is_last_batch"] = in_last_batch

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        if getattr(trainer.train_dataloader, "batch_sampler", None) is not self._sampler:
            raise Error("make the training loader with DataLoader(data, batch_sampler=sampler)")
        if trainer.accumulate_grad_batches != self._sampler.geometry.accumulation_steps or (
            self.rung and self.rung.final not in (trainer.max_epochs, trainer.max_steps)
        ):
            raise Error("make the Trainer with Trainer(**search.trainer_arguments(...))")
        ranks = (trainer.distributed_sampler_kwargs or {}).get("num_replicas", 1)
        if ranks != self._sampler.world_size:
            raise Error(
                f"the Trainer has {ranks} ranks and the sampler {self._sampler.world_size}; start "
                "the ranks with srun, `rankfit run` or torchrun, and not through Lightning"
            )
        if self.rung and self.rung.unit == "step" and len(trainer.optimizers) > 1:
            raise Error("Lightning counts each optimizer's steps; use `unit: epoch` with several")
        if self.resume_path and not self._steps:
            raise Error("it would start afresh; give fit() ckpt_path=search.resume_path")
        if self.rung and trainer.num_training_batches != len(self._sampler):
            raise Error("a search counts whole epochs; drop limit_train_batches, and use less data")
        super().on_train_start(trainer, pl_module)

    def on_train_epoch_start(self, trainer: Any, pl_module: Any) -> None:
        super().on_train_epoch_start(trainer, pl_module)
        self._sampler.set_epoch(trainer.current_epoch)
        self._steps = trainer.current_epoch * self._sampler.steps_per_epoch

    def on_train_batch_end(
        self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        super().on_train_batch_end(trainer, pl_module, outputs, batch, batch_idx)
        if not self._sampler.is_last(batch_idx):
            return
        self._steps += 1
        if not self.rung:
            return
        per_epoch = self._sampler.steps_per_epoch
        ends_epoch = self._steps % per_epoch == 0
        if ends_epoch:
            # While it counts as restarting, Lightning skips the epoch's ReduceLROnPlateau.
            trainer.fit_loop.on_iteration_done()
        if self._steps >= self.rung.target * (per_epoch if self.rung.unit == "epoch" else 1):
            trainer.check_val_every_n_epoch = 1  # with should_stop, it validates now
        elif should_stop():
            self._paused = True
        else:
            return
        trainer.should_stop = True
        # Once it has stopped, Lightning counts the epoch as whole.
        if not ends_epoch:
            self._save(trainer, self.rung)
            if self._paused:
                exit_paused(trainer.is_global_zero)

    def on_train_end(self, trainer: Any, pl_module: Any) -> None:
        super().on_train_end(trainer, pl_module)
        if not self.rung:
            return
        metrics = numbers_among(trainer.callback_metrics)
        if not self._saved:
            # Another callback may have cut the epoch short.
            self._steps = trainer.current_epoch * self._sampler.steps_per_epoch
            self._save(trainer, self.rung)
        if self._paused:
            exit_paused(trainer.is_global_zero)
        if trainer.is_global_zero:
            write_result({**metrics, "global_batch_size": self._sampler.geometry.global_batch_size})

    def _save(self, trainer: Any, rung: Rung) -> None:
        trainer.save_checkpoint(rung.checkpoint_dir / _CHECKPOINT, weights_only=False)
        self._saved = True
