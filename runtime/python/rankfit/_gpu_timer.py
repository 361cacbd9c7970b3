"""This module times waits as the GPU sees them, with CUDA events on PyTorch's current stream.

The host runs ahead of the GPU, so its own clock would blame the loader for time in which the GPU
is still busy. Synchronising at each step would cure that, and end the overlap that is being
measured. Two events on the stream lie as far apart as the stream stood still between them.
"""

from __future__ import annotations

import contextlib
import sys
import time
from collections import deque
from typing import Any

# An epoch may end because a peer has died, and the queue then never drains.
_DRAIN_TIMEOUT_SECONDS = 10.0
_POLL_SECONDS = 0.0005


class GpuTimer:
    def __init__(self, cuda: Any, device: int) -> None:
        self._cuda = cuda
        self._device = device
        self._spans: deque[tuple[Any, Any]] = deque()

    @classmethod
    def find(cls) -> GpuTimer | None:
        """For the GPU that holds this process's tensors. An event on another would take memory."""
        cuda = sys.modules.get("torch.cuda")
        if cuda is None or not cuda.is_initialized():
            return None
        devices = (cuda.current_device(), *range(cuda.device_count()))
        return next((cls(cuda, each) for each in devices if cuda.memory_reserved(each)), None)

    def mark(self) -> Any:
        """An event behind the work that is queued. None while a graph is being captured."""
        if self._is_capturing():
            return None
        event = self._cuda.Event(enable_timing=True)
        event.record(self._cuda.current_stream(self._device))
        return event

    def idle_since(self, start: Any) -> float:
        """The seconds since the GPU reached the mark. It blocks only a GPU that has run dry."""
        if self._is_capturing() or not start.query() or (end := self.mark()) is None:
            return 0.0
        end.synchronize()
        return float(start.elapsed_time(end)) / 1000

    def end_span(self, start: Any) -> None:
        if (end := self.mark()) is not None:
            self._spans.append((start, end))

    def take_spans(self) -> float | None:
        """The seconds of the spans that the GPU has got through, if there are any."""
        milliseconds = []
        with contextlib.suppress(IndexError):  # another thread has taken the last
            while self._spans and not self._is_capturing():
                start, end = self._spans.popleft()
                if not (start.query() and end.query()):
                    self._spans.appendleft((start, end))
                    break
                milliseconds.append(start.elapsed_time(end))
        return sum(milliseconds) / 1000 if milliseconds else None

    def drain(self) -> None:
        end, deadline = self.mark(), time.monotonic() + _DRAIN_TIMEOUT_SECONDS
        while end is not None and not end.query() and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)

    def _is_capturing(self) -> bool:
        """Then an event would join the graph, and a query of one would invalidate the capture."""
        return bool(self._cuda.is_current_stream_capturing())
