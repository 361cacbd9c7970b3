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
from ._own_loader import begin_epoch, check_world_size
from ._recording.loaders import SampleCounter, sample_counter
from ._rung import Rung, current_rung, exit_paused, job_number, numbers_among, write_rank_result
from ._sampler import Sampler
from ._seeds import Seeds
from ._stop import should_stop, stop_on_signal

# Lightning has two names, and a Trainer takes only callbacks from its own.
if not TYPE_CHECKING and "pytorch_lightning" in sys.modules and "lightning" not in sys.modules:
    from pytorch_lightning import Callback
else:
    from lightning.pytorch import Callback

__all__ = ["ProgressCallback", "SearchCallback"]

_CHECKPOINT = "checkpoint.ckpt"
_WIRING = "make the Trainer with Trainer(**search.trainer_arguments(...))"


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

    `sampler` is the training loader's batch_sampler; without one, the world size must stay the
    same. Outside a search the callback only records progress, seeds each step, moves the sampler
    from epoch to epoch, which Lightning does not do for a batch_sampler, and keeps its place in
    checkpoints, which then resume at any world size.
    """

    def __init__(self, sampler: Sampler | None = None) -> None:
        if sampler is not None and not isinstance(sampler, Sampler):
            raise Error(f"that is a {type(sampler).__name__}; give a rankfit.Sampler, or nothing")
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
        arguments["callbacks"] = [
            *(callbacks if isinstance(callbacks, list) else [callbacks]),
            self,
        ]
        if self._sampler:
            arguments["accumulate_grad_batches"] = self._sampler.geometry.accumulation_steps
            arguments["use_distributed_sampler"] = False
        elif steps := job_number("RANKFIT_ACCUMULATION_STEPS", 0):
            arguments["accumulate_grad_batches"] = steps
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
        self._world_size = trainer.world_size
        if stage == "fit":
            self._seeds = Seeds()
            if self._sampler:
                self._sampler._seeds = self._seeds
            if self.resume_path:
                self._trust_own_checkpoint(trainer.strategy)
        if self.rung:
            # Lightning's SIGTERM handler starts a collective wherever the rank happens to be, and
            # then ends it without a checkpoint. No public switch turns it off.
            trainer._signal_connector.register_signal_handlers = lambda: None

    def _trust_own_checkpoint(self, strategy: Any) -> None:
        """The candidate wrote it itself, and hyperparameters may be any object."""
        load = strategy.load_checkpoint

        def load_whole(path: Any, **options: Any) -> Any:
            if "weights_only" in options and str(path) == str(self.resume_path):
                options["weights_only"] = False
            return load(path, **options)

        strategy.load_checkpoint = load_whole

    def state_dict(self) -> dict[str, Any]:
        if not self._sampler:
            return {"world_size": self._world_size, "steps": self._steps}
        state = self._sampler.state_dict(microsteps=0)
        state["epoch"], state["step"] = divmod(self._steps, self._sampler.steps_per_epoch)
        return state

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if not self._sampler:
            self._steps = state_dict["steps"]
            if self.rung:
                check_world_size(state_dict, self._world_size)
            return
        self._sampler.load_state_dict(state_dict)
        self._steps = self._sampler.epoch * self._sampler.steps_per_epoch + self._sampler.step

    def on_load_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        """Lightning counts a rank's batches, of which a step has fewer in a larger world."""
        state = checkpoint.get("callbacks", {}).get(self.state_key)
        if not state:
            return
        progress = checkpoint["loops"]["fit_loop"]["epoch_loop.batch_progress"]
        if not self._sampler:
            if progress["is_last_batch"]:  # Under max_steps, it would skip the next epoch.
                progress.update(current=dict.fromkeys(progress["current"], 0), is_last_batch=False)
            return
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
        if self.rung and self.rung.final not in (trainer.max_epochs, trainer.max_steps):
            raise Error(_WIRING)
        if self.rung and self.rung.unit == "step" and len(trainer.optimizers) > 1:
            raise Error("Lightning counts each optimizer's steps; use `unit: epoch` with several")
        if self.resume_path and not self._steps:
            raise Error("it would start afresh; give fit() ckpt_path=search.resume_path")
        ranks = (trainer.distributed_sampler_kwargs or {}).get("num_replicas", 1)
        if self._sampler:
            self._check_sampler(trainer, self._sampler, ranks)
            self._batch = self._sampler.geometry.global_batch_size
        else:
            batch = getattr(trainer.train_dataloader, "batch_size", None) or 0
            self._batch = batch * trainer.accumulate_grad_batches * ranks
            self._find_place(trainer)
        super().on_train_start(trainer, pl_module)

    def _check_sampler(self, trainer: Any, sampler: Sampler, ranks: int) -> None:
        if getattr(trainer.train_dataloader, "batch_sampler", None) is not sampler:
            raise Error("make the training loader with DataLoader(data, batch_sampler=sampler)")
        if trainer.accumulate_grad_batches != sampler.geometry.accumulation_steps:
            raise Error(_WIRING)
        if ranks != sampler.world_size:
            raise Error(
                f"the Trainer has {ranks} ranks and the sampler {sampler.world_size}; start "
                "the ranks with srun, `rankfit run` or torchrun, and not through Lightning"
            )
        if self.rung and trainer.num_training_batches != len(sampler):
            raise Error("a search counts whole epochs; drop limit_train_batches, and use less data")

    def _find_place(self, trainer: Any) -> None:
        """Lightning has begun the loader at epoch 0's first batch, wherever it resumes."""
        loop = trainer.fit_loop
        if any(hasattr(loader, "load_state_dict") for loader in loop._combined_loader.flattened):
            return
        self._begin_epoch(trainer)
        progress = loop.epoch_loop.batch_progress
        done = 0 if progress.is_last_batch else progress.current.ready
        fetcher = iter(loop._data_fetcher)
        for count in range(1, done + 1):
            next(fetcher, None)
            self._seeds.set("fetch", trainer.current_epoch, count)
        fetcher.fetched -= done  # Lightning adds them itself.

    def _begin_epoch(self, trainer: Any) -> None:
        for loader in trainer.fit_loop._combined_loader.flattened:
            begin_epoch(loader, self._seeds, trainer.current_epoch)

    def on_train_epoch_start(self, trainer: Any, pl_module: Any) -> None:
        super().on_train_epoch_start(trainer, pl_module)
        if self._sampler:
            self._sampler.set_epoch(trainer.current_epoch)
            self._steps = trainer.current_epoch * self._sampler.steps_per_epoch
            self._seeds.set("epoch", trainer.current_epoch)
        elif self._seeds.epoch != trainer.current_epoch:
            self._begin_epoch(trainer)

    def on_train_batch_start(
        self, trainer: Any, pl_module: Any, batch: Any, batch_idx: int
    ) -> None:
        super().on_train_batch_start(trainer, pl_module, batch, batch_idx)
        step, microstep = divmod(batch_idx, trainer.accumulate_grad_batches)
        self._seeds.set("step", trainer.current_epoch, step, microstep)

    def on_train_batch_end(
        self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        super().on_train_batch_end(trainer, pl_module, outputs, batch, batch_idx)
        if not self._sampler:
            self._seeds.set("fetch", trainer.current_epoch, batch_idx + 1)
        ends_epoch = trainer.is_last_batch or batch_idx + 1 == trainer.num_training_batches
        if (batch_idx + 1) % trainer.accumulate_grad_batches and not ends_epoch:
            return
        self._steps += 1
        if not self.rung:
            return
        if ends_epoch:
            # While it counts as restarting, Lightning skips the epoch's ReduceLROnPlateau.
            trainer.fit_loop.on_iteration_done()
        done = trainer.current_epoch + ends_epoch if self.rung.unit == "epoch" else self._steps
        if done >= self.rung.target:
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
            trainer.fit_loop.epoch_loop.batch_progress.is_last_batch = True
            if self._sampler:
                self._steps = trainer.current_epoch * self._sampler.steps_per_epoch
            self._save(trainer, self.rung)
        if self._paused:
            exit_paused(trainer.is_global_zero)
        if trainer.lr_scheduler_configs:
            metrics["final_target"] = self.rung.final
        write_rank_result(trainer.global_rank, metrics, self._batch)

    def _save(self, trainer: Any, rung: Rung) -> None:
        trainer.save_checkpoint(rung.checkpoint_dir / _CHECKPOINT, weights_only=False)
        self._saved = True
