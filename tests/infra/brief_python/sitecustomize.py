"""On PYTHONPATH, this spares a short training most of Python's garbage collections.

PyTorch's import makes a million objects, and walking them again and again, and at the exit, takes a
third of such a process's time. It is for tests of how trainings start, not of how they end.
"""

import atexit
import gc

gc.set_threshold(100_000)
atexit.register(gc.freeze)
