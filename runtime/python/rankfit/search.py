"""This module makes a PyTorch training loop a candidate of `rankfit search`.

A candidate trains up to a rung's target, saves, reports its metrics, and later goes on, perhaps at
another world size. The same script still runs outside a search.
"""

from __future__ import annotations

import functools
import importlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

from ._error import Error
from ._geometry import torch_distributed, whole_number
from ._group import Group
from ._marks import recorder
from ._own_loader import ENDLESS, OwnLoader
from ._rung import Rung, current_rung, exit_paused, job_number, write_rank_result, write_result
from ._sampler import Sampler
from ._seeds import Seeds
from ._stop import should_stop, stop_on_signal

__all__ = ["Candidate", "Rung", "current_rung", "write_result"]

Batch = TypeVar("Batch")
_CHECKPOINT = "checkpoint.pt"


def _is_sharded(state: Any) -> bool:
    if isinstance(state, Mapping):
        return any(map(_is_sharded, state.values()))
    return type(state).__name__ in ("DTensor", "ShardedTensor")


class Candidate:
    """Runs a PyTorch training loop up to the rung's target, and saves and restores it.

    sampler        the loader's rankfit.Sampler; or, at a fixed world size, any loader itself
    epochs, steps  the training's length outside a search; give one
    group          rankfit's world, if the training does not use torch.distributed

    Make it before the loader's workers start. In a search, SIGTERM then pauses the training: it is
    saved, and microsteps() raises SystemExit(0). Outside one, nothing is caught, read or written.
    In both, each step is seeded from the script's own seeds and the step's number.
    """

    def __init__(
        self,
        sampler: Sampler | Iterable[Any],
        *,
        epochs: int | None = None,
        steps: int | None = None,
        group: Group | None = None,
    ) -> None:
        self._group = group
        self._sampler = (
            sampler if isinstance(sampler, Sampler) else OwnLoader(sampler, self._place()[1])
        )
        self._sizes = (
            self._sampler.geometry if isinstance(self._sampler, Sampler) else self._sampler
        )
        self.accumulation_steps: int = self._sizes.accumulation_steps
        if (epochs is None) == (steps is None):
            raise Error("give the training's length outside a search as epochs= or as steps=")
        in_epochs = steps is None
        target = final = whole_number(epochs if in_epochs else steps, "the length", 1, 63)
        self.rung: Rung | None = current_rung()
        if self.rung:
            in_epochs, target, final = self.rung.unit == "epoch", self.rung.target, self.rung.final
            stop_on_signal()
        steps_per_unit = self._sampler.steps_per_epoch if in_epochs else 1
        if steps_per_unit == ENDLESS:
            raise Error("a loader without a length has no epochs; use steps=, and `unit: step`")
        self.target_steps: int = target * steps_per_unit
        self._final_steps = final * steps_per_unit
        self._has_schedule = False
        self._parts: dict[str, Any] = {}

    @functools.cached_property
    def _seeds(self) -> Seeds:
        """Made when the loop begins, as a script may seed itself after it has made the helper."""
        return Seeds()

    @property
    def workers(self) -> int:
        """The job's workers for a loader. A script that asks for them sets its loader's itself."""
        return job_number("RANKFIT_WORKERS", 0)

    @property
    def final_steps(self) -> int:
        """The whole training's optimizer steps, by which to size a schedule."""
        self._has_schedule = True
        return self._final_steps

    @property
    def step(self) -> int:
        """The optimizer steps that are done, over all epochs and rungs."""
        return self._sampler.epoch * self._sampler.steps_per_epoch + self._sampler.step

    def track(self, **parts: Any) -> None:
        """Names what the checkpoint holds, and restores it if the candidate has run before.

        parts  anything with state_dict() and load_state_dict(), the same on every rank
        """
        parts = {"sampler": self._sampler, **parts}
        for name, part in parts.items():
            if not hasattr(part, "state_dict") or not hasattr(part, "load_state_dict"):
                raise Error(f"{name} cannot be saved; it needs state_dict() and load_state_dict()")
            if self.rung and _is_sharded(part.state_dict()):
                raise Error(
                    f"{name} is sharded, and only rank 0 saves here; save it with "
                    "torch.distributed.checkpoint, and report with write_result()"
                )
        if self._parts:
            raise Error("track() was called before; name all parts in one call")
        self._parts = parts
        if not self.rung or not self.rung.resume_dir:
            return
        path = self.rung.resume_dir / _CHECKPOINT
        if not path.is_file():
            raise Error(f"{path} is missing; start the search in a new output_dir", "setup")
        # The candidate wrote it itself, and a schedule's state may hold any object.
        saved = importlib.import_module("torch").load(path, "cpu", weights_only=False)
        if saved.keys() != parts.keys():
            raise Error(
                f"{path} holds {sorted(saved)}, but the script tracks {sorted(parts)}; undo that "
                "change, or start the search in a new output_dir"
            )
        for name, part in parts.items():
            part.load_state_dict(saved[name])

    def epochs(self) -> Iterator[int]:
        """Yields the epochs that are left. The first may be resumed, and the last cut short."""
        if self.rung and not self._parts:
            raise Error("nothing would be saved; first call track(model=..., optimizer=...)")
        while (before := self.step) < self.target_steps:
            epoch = before // self._sampler.steps_per_epoch
            if isinstance(self._sampler, Sampler):
                self._sampler.set_epoch(epoch)
                self._seeds.set("epoch", epoch)
            else:
                self._sampler.begin(self._seeds, epoch)
            yield epoch
            if self.step == before:
                raise Error(f"epoch {epoch} took no step; loop over candidate.microsteps(loader)")

    def microsteps(self, loader: Iterable[Batch]) -> Iterator[tuple[Batch, bool]]:
        """Like the sampler's: an epoch's batches up to the target, and whether each ends a step."""
        if self.step >= self.target_steps:
            return
        self._pause_if_asked()
        if isinstance(self._sampler, Sampler):
            self._sampler._seeds = self._seeds
            batches = self._sampler.microsteps(loader)
        else:
            batches = self._sampler.microsteps(loader, self._seeds)
        for count, (batch, last) in enumerate(batches):
            self._seeds.set("step", self.step - last, count % self.accumulation_steps)
            yield batch, last
            if last and self.step >= self.target_steps:
                return
            # After an epoch's last step, the script's own end of the epoch comes first.
            if last and self.step % self._sampler.steps_per_epoch:
                self._pause_if_asked()

    def finish(self, *, weight: Any = 1, **metrics: Any) -> None:
        """Saves, and reports each metric's mean over the ranks that give it. No rank waits.

        weight  of this rank in the mean, such as the number of samples that it has validated
        """
        if not self.rung:
            return
        self._save(self.rung)
        if self._has_schedule:
            metrics["final_target"] = self.rung.final
        write_rank_result(self._place()[0], metrics, self._sizes.global_batch_size, weight)

    def _place(self) -> tuple[int, int]:
        """The rank, and the world's size."""
        if self._group is not None:
            return self._group.rank, self._group.size
        if distributed := torch_distributed():
            return distributed.get_rank(), distributed.get_world_size()
        return job_number("RANK", 0), job_number("WORLD_SIZE", 1)

    def _save(self, rung: Rung) -> None:
        # On every rank, as a state_dict() may communicate.
        states = {name: part.state_dict() for name, part in self._parts.items()}
        if self._place()[0] == 0:
            importlib.import_module("torch").save(states, rung.checkpoint_dir / _CHECKPOINT)

    def _pause_if_asked(self) -> None:
        if not self.rung or not should_stop(self._group):
            return
        recorder.end_epoch()
        self._save(self.rung)
        leads = self._place()[0] == 0
        should_stop(self._group, wait=True)  # a barrier: no rank leaves while another needs it
        if self._group is not None:
            self._group.close()  # a `with` would take the exit for a failure, and abort
        exit_paused(leads)
