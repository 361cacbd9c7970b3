"""Keeps rankfit's own errors from the program, and the program's errors from rankfit."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

from ..recording.hooking import is_from_signal_handler


@contextlib.contextmanager
def caught(*kinds: type[Exception], then: Callable[[], object] = bool) -> Iterator[None]:
    """A signal handler's error passes, such as the one by which PyTorch tells of a dead worker."""
    try:
        yield
    except kinds as error:
        if is_from_signal_handler(error):
            raise
        then()
