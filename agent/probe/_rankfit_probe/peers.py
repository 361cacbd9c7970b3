"""Finds out whether another task of the world is about to do what this one is.

One task that starts a launcher may be running a helper. Only if several do is the training about
to run several times, and no task can know that alone. So each one calls the world's first node,
where the first to come listens. It uses the world's port on UDP, which nothing else needs.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import select
import socket
import time
from typing import Any

from .task import Task

# Tasks start together, but take different times to import PyTorch. A lone caller waits this long.
PATIENCE_SECONDS = 20.0
_CALL_AGAIN_SECONDS = 0.2


def _password() -> bytes:
    """Keeps other jobs out, without putting the secret itself on the network."""
    secret = os.environ.get("RANKFIT_RENDEZVOUS_SECRET", "")
    return hashlib.sha256(f"peers {secret}".encode()).digest()


def _listen(listener: socket.socket, place: Any) -> bool:
    # Debian gives a host's own name the address 127.0.1.1, which other nodes cannot reach.
    try:
        listener.bind(("", place[1]) if place[0] == "127.0.1.1" else place)
    except OSError:
        return False
    return True


def _receive(endpoint: socket.socket, password: bytes) -> tuple[bytes, Any] | None:
    poller = select.poll()
    poller.register(endpoint, select.POLLIN)
    if not poller.poll(1000 * _CALL_AGAIN_SECONDS):
        return None
    message, sender = endpoint.recvfrom(256)
    return (message[len(password) :], sender) if message.startswith(password) else None


def _take_calls(listener: socket.socket, task: Task, password: bytes, deadline: float) -> bool:
    """Stays until all tasks have called, as one that got no answer would go on to train."""
    own = str(task.number).encode()
    heard, siblings = {own}, set()
    while len(heard) < task.tasks and time.monotonic() < deadline:
        call = _receive(listener, password)
        if not call:
            continue
        number, caller = call
        if number == own:
            siblings.add(caller)  # Its end would make their parent stop this process too early.
            continue
        if number not in heard:
            heard.add(number)
            deadline = time.monotonic() + PATIENCE_SECONDS
        with contextlib.suppress(OSError):
            listener.sendto(password, caller)
    for caller in siblings if len(heard) > 1 else ():
        with contextlib.suppress(OSError):
            listener.sendto(password, caller)
    return len(heard) > 1


def others_do_the_same(task: Task) -> bool:
    password, deadline = _password(), time.monotonic() + PATIENCE_SECONDS
    family, kind, _, _, place = socket.getaddrinfo(task.address, task.port, 0, socket.SOCK_DGRAM)[0]
    with socket.socket(family, kind) as listener, socket.socket(family, kind) as caller:
        while time.monotonic() < deadline:
            if task.node == 0 and _listen(listener, place):
                return _take_calls(listener, task, password, deadline)
            caller.sendto(password + str(task.number).encode(), place)
            if _receive(caller, password):
                return True
    return False
