"""Tells the records which exception has ended the program, and what kind of cause it has.

Its message may hold secrets, so it is only searched for the words of known causes.
"""

from __future__ import annotations

import functools
import re
import sys
import traceback
from collections.abc import Iterator
from typing import Any

from .recording.hooking import Function, hide_frame
from .recording.process import users_line
from .recording.recorder import recorder

# The first that matches wins. They are searched in the exception's name and message.
_CAUSES = {
    "gpu_memory": r"^OutOfMemoryError|(CUDA|HIP)( error:)? out of memory|CU\w+_STATUS_ALLOC_FAILED",
    "shared_memory": r"(insufficient|out of|allocate) shared memory|</torch_\w+>.*No space left",
    "collective_timeout": (
        r"Timed out waiting \d+ms for|collective operation timeout|monitoredBarrier in \d+"
        r"|^Dist\w+Error.*[Tt]ime(d )?out|^rankfit timeout"
    ),
    "peer": (
        r"gloo.*(Connection (closed|reset) by peer|Broken pipe)|ncclRemoteError"
        r"|remote process exited|^Dist\w+Error.*(closed|reset by peer|Broken pipe)"
    ),
}
# A launcher only repeats that a rank has failed, or that it was told to stop.
_OF_LAUNCHERS = (
    "ChildFailedError",
    "ProcessExitedException",
    "ProcessRaisedException",
    "SignalException",
)
_LONGEST_CHAIN = 8
_LONGEST_TEXT = 1 << 14
_LONGEST_NAME = 100


def _texts(error: BaseException | None) -> Iterator[str]:
    """Of the exception and those that led to it. str() would run the user's code."""
    for _ in range(_LONGEST_CHAIN):
        if error is None:
            return
        kind = type(error)
        name = f"rankfit {vars(error).get('code')}" if kind.__module__ == "rankfit" else None
        words = " ".join(word for word in error.args if isinstance(word, str))
        yield f"{name or kind.__name__} {words}"[:_LONGEST_TEXT]
        error = error.__cause__ or error.__context__


def cause_of(error: BaseException) -> str | None:
    texts = list(_texts(error))
    for cause, pattern in _CAUSES.items():
        if any(re.search(pattern, text) for text in texts):
            return cause
    return None


def tell(error: BaseException) -> None:
    name = type(error).__name__
    if name in _OF_LAUNCHERS or recorder.is_helper():
        return
    where = users_line(reversed(list(traceback.walk_tb(error.__traceback__))))
    recorder.note(
        {
            "type": "exception",
            "name": name[:_LONGEST_NAME],
            "cause": cause_of(error),
            "where": where,
        }
    )
    recorder.close()


def tell_of_uncaught() -> None:
    """Python keeps it in sys. An excepthook would show, and many programs set their own."""
    error = sys.last_value
    # Test runners and interactive shells put there what they have caught.
    if error is None or error.__traceback__ is None or hasattr(sys, "ps1"):
        return
    if error.__traceback__.tb_frame.f_globals["__name__"] in ("__main__", "runpy"):
        tell(error)


def telling_of_spawned(run: Function) -> Function:
    """torch.multiprocessing.spawn() catches what its ranks raise, and its parent kills the rest."""

    @functools.wraps(run)
    def run_rank(function: Function, *args: Any, **kwargs: Any) -> Any:
        def told(*arguments: Any) -> Any:
            try:
                return function(*arguments)
            except Exception as error:
                hide_frame(error)
                try:
                    tell(error)
                except Exception as own:
                    recorder.fail(own)
                raise

        return run(told, *args, **kwargs)

    return run_rank


def telling_of_hydras(is_under_debugger: Function) -> Function:
    """Hydra catches the program's exception, and exits with status 1 unless this gives true. Its
    SystemExit has no context, and a hook around the program would show in what Hydra prints."""

    @functools.wraps(is_under_debugger)
    def ask() -> Any:
        raises_again, error = is_under_debugger(), sys.exc_info()[1]
        is_in_handler = sys._getframe(1).f_code.co_name == "run_and_report"
        if is_in_handler and error is not None and not raises_again:
            try:
                tell(error)
            except Exception as own:
                recorder.fail(own)
        return raises_again

    return ask
