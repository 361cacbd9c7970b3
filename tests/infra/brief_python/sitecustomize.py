"""On PYTHONPATH, this spares a short training most of Python's garbage collections.

PyTorch's import makes so many objects that walking them, again and again and at the exit, takes a
quarter of such a process's time. It is for tests of how trainings start, not of how they end.
"""

import atexit
import gc

gc.set_threshold(100_000)
atexit.register(gc.freeze)
