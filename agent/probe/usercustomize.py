"""Loads the probe where another sitecustomize has come before ours, as `module load` may bring one.

Python asks for this module next, unless the user's own packages are turned off, as in most venvs.
It is not found if our sitecustomize has run, as that takes this folder off sys.path.
"""

import os

with open(os.path.join(os.path.dirname(__file__), "sitecustomize.py"), "rb") as _source:
    _code = _source.read()
exec(_code)
