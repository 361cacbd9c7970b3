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
        yield from _codes(getattr(thing, "__wrapped__", None))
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


def has_compiled() -> bool:
    counters = getattr(sys.modules.get("torch._dynamo.utils"), "counters", {})
    return bool(counters.get("stats", {}).get("unique_graphs"))


def in_backward() -> bool:
    """Whether the calling thread works for backward(). On a GPU, autograd has its own threads."""
    torch = sys.modules.get("torch")
    task = getattr(getattr(torch, "_C", None), "_current_graph_task_id", None)
    return task is not None and task() != -1


class _FinalCallbacks:
    """DDP and FSDP wait for their collectives in callbacks that autograd runs after the last
    gradient. One that is queued before the first gradient runs before theirs."""

    def __init__(self, recorder: Any, engine: Any) -> None:
        self._recorder = recorder
        self._is_expected = self._has_begun = False
        self._queue = lambda _: engine.queue_callback(self._begin)

    def expect(self, roots: Any, keeps_graph: bool) -> Any:
        """Gives the hook's handle if that has to be removed, as the graph outlives the pass."""
        # Compiled autograd traces hooks, and keeps its collectives inside the graph.
        compiled = sys.modules.get("torch._dynamo.compiled_autograd")
        try:
            node = getattr(roots[0], "grad_fn", None) if roots else None
            if node is None or getattr(compiled, "compiled_autograd_enabled", False):
                return None
            hook, self._is_expected = node.register_prehook(self._queue), True
        except Exception as error:
            self._recorder.fail(error)
            return None
        return hook if keeps_graph else None

    def _begin(self) -> None:
        if self._is_expected:
            self._is_expected, self._has_begun = False, self._recorder.begin_collective(True)

    def end(self, hook: Any) -> None:
        has_begun, self._is_expected, self._has_begun = self._has_begun, False, False
        if has_begun:
            self._recorder.end_collective()
        if hook is not None:
            hook.remove()


def watch_backward(recorder: Any) -> None:
    """Every backward() and grad() goes through one private function, which no compiler knows."""
    torch = sys.modules["torch"]
    autograd = torch.autograd
    run = getattr(autograd, "_engine_run_backward", None)
    if recorder in _watching or run is None:
        return
    is_compiling = getattr(torch.compiler, "is_compiling", bool)
    graph_task = torch._C._current_graph_task_id
    compilation = torch._guards.CompileContext.try_get
    is_trainings_thread = recorder.is_trainings_thread
    callbacks = _FinalCallbacks(recorder, autograd.Variable._execution_engine)

    @functools.wraps(run)
    def run_backward(roots: Any, *args: Any, **kwargs: Any) -> Any:
        if is_compiling():
            return run(roots, *args, **kwargs)
        accumulates = kwargs.get("accumulate_grad")
        # The compiler calls grad() to trace the backward pass, and older ones do not say so.
        is_step = graph_task() == -1 and (accumulates or not compilation())
        is_timed = recorder.times_backward and is_step and accumulates and is_trainings_thread()
        hook = callbacks.expect(roots, len(args) < 2 or args[1]) if is_timed else None
        try:
            gradients = run(roots, *args, **kwargs)
        except BaseException as error:
            hide_frame(error)
            raise
        finally:
            if is_timed:
                callbacks.end(hook)
        if is_step:
            recorder.backward(roots)
        return gradients

    _watching.append(recorder)
    autograd._engine_run_backward = autograd.graph._engine_run_backward = run_backward
    hide_from_dynamo()
