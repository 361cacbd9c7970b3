"""Checks that run on the ranks."""

import contextlib
import threading
import time

import pytest
import rankfit
from ranks import PATIENCE


@contextlib.contextmanager
def error(pattern, code="argument"):
    with pytest.raises(rankfit.Error, match=pattern) as caught:
        yield
    assert caught.value.code == code, f"{caught.value.code}: {caught.value}"


def once_waiting(group, action):
    """Runs `action` on another thread as soon as the group's next operation has started."""
    before = group.stats().transfers

    def watch():
        eventually(lambda: group.stats().transfers > before)
        action()

    threading.Thread(target=watch, daemon=True).start()


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.005)
