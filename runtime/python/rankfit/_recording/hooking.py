"""Puts the recorder's marks around PyTorch's functions, in a way that the program cannot notice.

While torch.compile traces, a hook only calls the function that it stands for, so the graph is the
same. Where compiled code calls one after a graph break, Dynamo has been told to leave it alone.
"""

from __future__ import annotations

import functools
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any

Function = Callable[..., Any]
_watching: list[object] = []  # the recorders that backward() tells


def hide_frame(error: BaseException) -> None:
    """Takes the caller out of the traceback. From Python 3.11, a bare `raise` leaves it out."""
    if error.__traceback__:
        error.__traceback__ = error.__traceback__.tb_next


def is_from_signal_handler(error: BaseException) -> bool:
    """A handler runs wherever its thread happens to be, and what it raises is the program's."""
    handlers = map(signal.getsignal, signal.valid_signals())
    codes = {getattr(handler, "__code__", None) for handler in handlers}
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return any(
        frame.f_code in codes or any(value is caller for value in frame.f_locals.values())
        for caller, frame in zip(frames, frames[1:])
    )


def spanning(function: Function, begin: Callable[[], bool], end: Callable[[], None]) -> Function:
    """Calls `begin` before the function, and `end` after it if `begin` gave true."""
    is_compiling = sys.modules["torch"].compiler.is_compiling

    @functools.wraps(function)
    def spanned(*args: Any, **kwargs: Any) -> Any:
        if is_compiling():
            return function(*args, **kwargs)
        has_begun = begin()
        try:
            return function(*args, **kwargs)
        except BaseException as error:
            hide_frame(error)
            raise
        finally:
            if has_begun:
                end()

    return spanned


def _codes(thing: object) -> Iterator[CodeType]:
    if isinstance(thing, CodeType):
        yield thing
        for constant in thing.co_consts:
            yield from _codes(constant)
    elif isinstance(thing, FunctionType):
        yield from _codes(thing.__code__)
    elif isinstance(thing, property):
        yield from _codes(thing.fget)
    elif isinstance(thing, classmethod):
        yield from _codes(thing.__func__)
    elif isinstance(thing, type):
        for member in vars(thing).values():
            yield from _codes(member)


def hide_from_dynamo(package: str = __name__.rpartition(".")[0]) -> None:
    """Dynamo compiles every Python function that a compiled one calls, unless it is marked."""
    skip_code = getattr(sys.modules.get("torch._dynamo.eval_frame"), "skip_code", None)
    for name, module in sys.modules.copy().items():
        if skip_code and name.startswith(package):
            for member in list(vars(module).values()):
                if isinstance(member, (FunctionType, type)) and member.__module__ == name:
                    for code in _codes(member):
                        skip_code(code)


def in_backward() -> bool:
    """Whether the calling thread works for backward(). On a GPU, autograd has its own threads."""
    torch = sys.modules.get("torch")
    task = getattr(getattr(torch, "_C", None), "_current_graph_task_id", None)
    return task is not None and task() != -1


class _FinalCallbacks:
    """DDP and FSDP wait for their collectives in callbacks that autograd runs after the last
    gradient. One that is queued before the first gradient runs before theirs."""

    def __init__(self, recorder: Any, roots: Any) -> None:
        self._recorder, self._has_begun, self._hook = recorder, False, None
        # Compiled autograd traces hooks, and keeps its collectives inside the graph.
        compiled = sys.modules.get("torch._dynamo.compiled_autograd")
        if not getattr(compiled, "compiled_autograd_enabled", False):
            try:
                node = getattr(roots[0], "grad_fn", None) if roots else None
                self._hook = None if node is None else node.register_prehook(self._queue)
            except Exception as error:
                recorder.fail(error)

    def _queue(self, _: Any) -> None:
        sys.modules["torch"].autograd.Variable._execution_engine.queue_callback(self._begin)

    def _begin(self) -> None:
        self._has_begun = self._has_begun or self._recorder.begin_collective(on_any_thread=True)

    def end(self) -> None:
        if self._has_begun:
            self._recorder.end_collective()
        hook, self._hook = self._hook, None
        if hook is not None:
            hook.remove()


def watch_backward(recorder: Any) -> None:
    """Every backward() and grad() goes through one private function, which no compiler knows."""
    autograd = sys.modules["torch"].autograd
    run = getattr(autograd, "_engine_run_backward", None)
    if recorder in _watching or run is None:
        return
    is_compiling = getattr(sys.modules["torch"].compiler, "is_compiling", bool)

    @functools.wraps(run)
    def run_backward(roots: Any, *args: Any, **kwargs: Any) -> Any:
        if is_compiling():
            return run(roots, *args, **kwargs)
        is_outermost = not in_backward()
        is_timed = recorder.times_backward and is_outermost and kwargs.get("accumulate_grad")
        callbacks = _FinalCallbacks(recorder, roots) if is_timed else None
        try:
            gradients = run(roots, *args, **kwargs)
        except BaseException as error:
            hide_frame(error)
            raise
        finally:
            if callbacks:
                callbacks.end()
        if is_outermost:
            recorder.backward()
        return gradients

    _watching.append(recorder)
    autograd._engine_run_backward = autograd.graph._engine_run_backward = run_backward
    hide_from_dynamo()
