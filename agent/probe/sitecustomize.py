"""Loads rankfit's probe into a Python that starts with this folder on PYTHONPATH.

It then steps aside: the folder leaves sys.path, and the sitecustomize that this one hides is run.
Every Python in the job reads this file, so it must stay valid for the oldest, even Python 2.
"""

import os
import sys

try:  # noqa: SIM105, as contextlib would slow every start
    import _rankfit_probe  # noqa: F401
except Exception:
    pass  # The program runs without the probe, as it must on a Python that is too old for it.

_folder = os.path.dirname(__file__)
# A final slash says that PYTHONPATH was empty before. `PYTHONPATH=$PYTHONPATH:more` would then
# have left an empty entry, which stands for the current folder, and programs come to rely on it.
_entries = os.environ.get("PYTHONPATH", "").split(":")
if len(_entries) > 1 and _folder + "/" in _entries:
    try:  # noqa: SIM105
        sys.path[sys.path.index(_folder)] = os.getcwd()
    except (OSError, ValueError):
        pass
sys.path[:] = [entry for entry in sys.path if os.path.normpath(entry) != os.path.normpath(_folder)]

_this_module = sys.modules.pop(__name__)  # usercustomize.py runs this text too.
try:
    __import__(__name__)
except ImportError as _error:
    if getattr(_error, "name", __name__) != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, _this_module)

_warm = os.environ.pop("RANKFIT_WARM", None)
if _warm and sys.version_info >= (3, 9):
    __import__("_rankfit_probe.warm").warm.start(_warm)
