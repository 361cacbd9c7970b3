"""Moves a training's marks from the host's clock to the GPU's, with CUDA events.

The host runs ahead of the GPU, so its own clock would blame the loader for time in which the GPU
is still busy. Two events on the training's stream lie as far apart as the stream stood still
between them, or waited for another stream's collective. A mark stays here until the GPU has got to
its event. The host only ever asks whether it has, and never waits for it.

Only the training's own threads may call CUDA, and none while a graph is being captured: a query
would invalidate the graph, and an event would become part of it.
"""

from __future__ import annotations

import sys
import time
from _thread import allocate_lock
from collections import deque
from typing import Any

from .account import Account, Mark

# A mark that only says what has happened needs no event. The others begin or end a wait.
NO_EDGE, BEGINS, ENDS = range(3)
_POLL_SECONDS = 0.001
_MANY_AHEAD = 64  # Beyond these, the GPU is asked within a step too.
_MOST_AHEAD = 1 << 16  # Beyond these, as in a capture that never ends, the host's clock counts.


def gpu_of(tensor: Any) -> int | None:
    """None for a fake tensor too, whose GPU may never have been started."""
    torch = sys.modules["torch"]
    if not getattr(tensor, "is_cuda", False) or not torch.cuda.is_initialized():
        return None
    device: int = tensor.device.index
    return device if torch._C._cuda_hasPrimaryContext(device) else None


class Timeline:
    def __init__(self, device: int, reached: deque[Mark], captures: set[int]) -> None:
        self._cuda = sys.modules["torch.cuda"]
        self.ahead: deque[tuple[Mark, int, Any]] = deque()  # with their edges and events
        self.device, self.stream = device, self._cuda.current_stream(device)
        self._reached, self._captures = reached, captures
        self._spare_events: list[Any] = []
        self._latest_event: Any = None
        self._latest_time = 0.0
        self._lock = allocate_lock()

    @classmethod
    def find(cls, reached: deque[Mark], captures: set[int]) -> Timeline | None:
        """For the GPU that holds this process's tensors. An event on another would take memory."""
        cuda = sys.modules.get("torch.cuda")
        if cuda is None or not cuda.is_initialized():
            return None
        devices = (cuda.current_device(), *range(cuda.device_count()))
        try:
            device = next((each for each in devices if cuda.memory_reserved(each)), None)
        except RuntimeError:
            return None  # An allocator that was plugged in keeps no figures.
        if device is None or cuda.is_current_stream_capturing():
            return None
        return cls(device, reached, captures)

    def _is_capturing(self) -> bool:
        """CUDA only speaks of the calling thread's stream, and the probe of PyTorch's graphs."""
        return bool(self._captures) or self._cuda.is_current_stream_capturing()

    def follow(self) -> None:
        """The current stream is the one that computes. Others may copy or communicate."""
        if not self._is_capturing():
            self.stream = self._cuda.current_stream(self.device)

    def add(self, mark: Mark, edge: int) -> None:
        event = None
        if edge and not self._is_capturing():
            spare = self._spare_events
            try:
                event = spare.pop()
            except IndexError:
                event = self._cuda.Event(enable_timing=True)
            event.record(self.stream)
        self.ahead.append((mark, edge, event))
        # The garbage collector may drop a pass on any thread.
        if len(self.ahead) > _MANY_AHEAD and mark[0] is not Account.drop:
            self.catch_up()
            if len(self.ahead) > _MOST_AHEAD:
                self._reached.append(self.ahead.popleft()[0])

    def catch_up(self) -> None:
        """Passes on the marks that the GPU has got to."""
        if self._is_capturing() or not self._lock.acquire(False):
            return
        try:
            while self.ahead:
                mark, edge, event = self.ahead[0]
                if event is not None:
                    if not event.query():
                        return
                    mark = mark[0], self._time_of(event, edge, mark[1]), mark[2]
                self.ahead.popleft()
                self._reached.append(mark)
        finally:
            self._lock.release()

    def _time_of(self, event: Any, edge: int, host_time: float) -> float:
        reached = host_time
        if self._latest_event is not None:
            reached = self._latest_time + self._latest_event.elapsed_time(event) / 1000
            self._spare_events.append(self._latest_event)
            # The first event came later than the host made it, and the two clocks drift apart.
            # What puts that right must not count as a wait.
            if edge == BEGINS:
                reached = min(max(reached, host_time), time.monotonic())
        self._latest_event, self._latest_time = event, reached
        return reached

    def end(self, seconds: float) -> None:
        """What the GPU does not reach in time, as after a peer's death, keeps the host's clock."""
        deadline = time.monotonic() + seconds
        self.catch_up()
        while self.ahead and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            self.catch_up()
        self._reached.extend(mark for mark, _, _ in list(self.ahead))
