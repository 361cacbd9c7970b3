"""Puts the probe's hooks into PyTorch once the program has imported it, and into the frameworks.

The hooks only leave marks with the recorder. They go into methods and private functions, as
compilers and pickle know the public functions by their identity. A PyTorch that lacks one of the
places is not measured at all, since half of the marks would give false times.
"""

from __future__ import annotations

import functools
import io
import re
import sys
import weakref
from collections.abc import Callable
from types import ModuleType
from typing import Any

from . import collectives, failure, loaders
from .imports import after_import
from .recording import hooking
from .recording.hooking import Function
from .recording.recorder import recorder

_OLDEST_TORCH = (2, 4)
_NEEDED = (
    "compiler.is_compiling",
    "autograd._engine_run_backward",
    "_C._current_graph_task_id",
    "_guards.CompileContext.try_get",
    "utils.data.dataloader._BaseDataLoaderIter.__next__",
    "serialization._save",
)


def _as_saving(function: Function) -> Function:
    return hooking.spanning(function, recorder.begin_save, recorder.end_save)


def _as_saving_to_files(save: Function) -> Function:
    """Tensors are pickled by saving them into memory, which is no checkpoint."""
    marked = _as_saving(save)

    @functools.wraps(save)
    def save_to(saved: Any, file: Any, *args: Any, **kwargs: Any) -> Any:
        return (save if isinstance(file, io.BytesIO) else marked)(saved, file, *args, **kwargs)

    return save_to


def _beside(
    function: Function,
    before: Callable[[Any], None] | None = None,
    after: Callable[[Any], None] | None = None,
) -> Function:
    """Both get the object whose method is called. `after` does so even if that fails."""
    is_compiling = sys.modules["torch"].compiler.is_compiling

    @functools.wraps(function)
    def told(self: Any, *args: Any, **kwargs: Any) -> Any:
        if is_compiling():
            return function(self, *args, **kwargs)
        if before:
            before(self)
        try:
            return function(self, *args, **kwargs)
        except BaseException as error:
            hooking.hide_frame(error)
            raise
        finally:
            if after:
                after(self)

    return told


def _after_new_optimizer(_: Any) -> None:
    recorder.expect_training()


def _before_evaluation(model: Any) -> None:
    recorder.infer()
    if getattr(model, "training", False):
        recorder.evaluate(model)


# A module, and what is put around its functions. A release that lacks one goes without its marks.
_HOOKS: dict[str, dict[str, Callable[[Function], Function]]] = {
    "torch.serialization": {
        "_open_zipfile_writer": _as_saving,
        "_save": _as_saving,
        "_open_zipfile_writer_file.__exit__": _as_saving,
        "_legacy_save": _as_saving_to_files,
    },
    "torch.nn.modules.module": {
        "Module.eval": functools.partial(_beside, before=_before_evaluation)
    },
    "torch.optim.optimizer": {
        "Optimizer._patch_step_function": functools.partial(_beside, after=_after_new_optimizer)
    },
    "torch.multiprocessing.spawn": {"_wrap": failure.telling_of_spawned},
    "torch.distributed._functional_collectives": {
        "AsyncCollectiveTensor.trigger_wait": collectives.as_collective,
        "AsyncCollectiveTensor.wait": collectives.as_collective,
    },
    "torch.distributed.checkpoint.state_dict_saver": {
        "_save_state_dict": _as_saving,
        "async_save": _as_saving,
    },
    "safetensors.torch": {"save_file": _as_saving},
    # The frameworks gather the state first, or write it from memory afterwards.
    "lightning.pytorch.trainer.trainer": {"Trainer.save_checkpoint": _as_saving},
    "pytorch_lightning.trainer.trainer": {"Trainer.save_checkpoint": _as_saving},
    "transformers.trainer": {"Trainer._save_checkpoint": _as_saving},
    "accelerate.accelerator": {"Accelerator.save_state": _as_saving},
    "accelerate.data_loader": {
        "DataLoaderDispatcher._fetch_batches": lambda function: loaders.marking_dispatch(
            function, sys.modules["torch"]
        )
    },
    "torch._dynamo.eval_frame": {},
}


def _look_up(owner: Any, path: str) -> Any:
    for name in filter(None, path.split(".")):
        owner = getattr(owner, name, None)
    return owner


def _hook_module(module: ModuleType) -> None:
    for path, around in _HOOKS[module.__name__].items():
        holder, _, name = path.rpartition(".")
        if function := _look_up(module, path):
            setattr(_look_up(module, holder), name, around(function))
    if module.__name__ == "torch._dynamo.eval_frame":
        hooking.hide_from_dynamo(__name__.rpartition(".")[0])


def _hook_steps(torch: ModuleType) -> None:
    is_compiling = torch.compiler.is_compiling

    def after_step(optimizer: Any, *_: Any) -> None:
        if not is_compiling():
            recorder.step(optimizer)

    hooking.watch_backward(recorder)
    sys.modules["torch.optim.optimizer"].register_optimizer_step_post_hook(after_step)


def _hook_graphs(graphs: Any) -> None:
    """Once a CUDA graph holds the backward pass, its replay is all that is left of a step."""
    backwards_before: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
    training: weakref.WeakSet[Any] = weakref.WeakSet()

    def before_begin(graph: Any) -> None:
        recorder.captures.add(id(graph))
        backwards_before[graph] = recorder.backwards

    def after_begin(graph: Any) -> None:
        if not sys.modules["torch.cuda"].is_current_stream_capturing():  # It has failed.
            recorder.captures.discard(id(graph))

    def after_end(graph: Any) -> None:
        recorder.captures.discard(id(graph))
        if backwards_before.pop(graph, recorder.backwards) != recorder.backwards:
            training.add(graph)

    def after_replay(graph: Any) -> None:
        if graph in training and not hooking.in_backward():
            recorder.backward()
            recorder.step(graph)

    graphs.capture_begin = _beside(graphs.capture_begin, before_begin, after_begin)
    graphs.capture_end = _beside(graphs.capture_end, after=after_end)
    graphs.replay = _beside(graphs.replay, after=after_replay)


def _why_not(torch: ModuleType) -> str | None:
    release = re.match(r"(\d+)\.(\d+)", str(getattr(torch, "__version__", "")))
    if not release:
        return "this PyTorch does not say which release it is"
    if tuple(map(int, release.groups())) < _OLDEST_TORCH:
        return "PyTorch {} is older than {}.{}".format(release[0], *_OLDEST_TORCH)
    missing = next((path for path in _NEEDED if _look_up(torch, path) is None), None)
    return missing and f"PyTorch {release[0]} has no torch.{missing}"


def hook_torch(torch: ModuleType) -> None:
    if reason := _why_not(torch):
        recorder.give_up(reason)
        return
    try:
        loaders.hook_data_loader(torch)
        collectives.hook_distributed(torch)
        _hook_steps(torch)
        _hook_graphs(torch.cuda.CUDAGraph)
        for name in _HOOKS.keys() & sys.modules.keys():
            _hook_module(sys.modules[name])
        after_import(_HOOKS, _hook_module)
    except Exception as error:
        if hooking.is_from_signal_handler(error):
            raise
        recorder.give_up(f"PyTorch {torch.__version__} is not built as expected")
    else:
        recorder.is_probed = True
