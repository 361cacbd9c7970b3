"""A stand-in for torch.cuda's events: one stream, which works off queued time on the host's clock.

No GPU is used. It has no synchronize(), as nothing may make the host wait.
"""

import sys
import threading
import time


class StandinCuda:
    def __init__(self, device=0):
        self.device = device  # the one that holds memory
        self.busy_until = 0.0
        self.capturing = False
        self.capturer = None  # the only thread whose stream shows it, if there is just one
        self.error = None
        self.made = []
        sys.modules["torch.cuda"] = self

    def launch(self, seconds):
        self.busy_until = max(self.busy_until, time.monotonic()) + seconds

    def wait_event(self, seconds):
        """The other stream's event stands for how long this one has to wait for it."""
        if not self.capturing:
            self.launch(seconds)

    def finish(self):
        """The queued work turns out to end now."""
        self.busy_until = time.monotonic()
        for event in self.made:
            event.reached_at = min(event.reached_at, self.busy_until)

    def is_initialized(self):
        return True

    def current_device(self):
        return 0

    def device_count(self):
        return 2

    def memory_reserved(self, device):
        return int(device == self.device)

    def current_stream(self, device):
        assert device == self.device, "an event would make a context on another GPU"
        return self

    def is_current_stream_capturing(self):
        return self.capturing and self.capturer in (None, threading.get_ident())

    def Event(self, enable_timing):
        assert enable_timing
        self.made.append(StandinEvent(self))
        return self.made[-1]


class StandinEvent:
    def __init__(self, cuda):
        self.cuda, self.reached_at = cuda, None

    def record(self, stream):
        assert not stream.capturing, "the event would become part of the graph"
        self.reached_at = max(stream.busy_until, time.monotonic())

    def query(self):
        assert not self.cuda.capturing, "a query invalidates the capture"
        if self.cuda.error:
            raise self.cuda.error
        return time.monotonic() >= self.reached_at

    def elapsed_time(self, end):
        assert self.query() and end.query(), "CUDA refuses events that it has not reached"
        return (end.reached_at - self.reached_at) * 1000


class StandinGraph:
    def __init__(self, cuda):
        self.cuda = cuda

    def capture_begin(self):
        self.cuda.capturing, self.cuda.capturer = True, threading.get_ident()

    def capture_end(self):
        self.cuda.capturing = False

    def replay(self):
        pass
