"""Gives each candidate of a search its own output folder under Hydra.

Hydra names a run's folder by the second, in which several candidates may start. So a name that is
made of the time gets the candidate's run id at its end. Any other is the user's choice, and stays.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from typing import Any


def add_run_id(module: Any) -> None:
    compose = module.Hydra.compose_config

    @functools.wraps(compose)
    def compose_config(*arguments: Any, **keywords: Any) -> Any:
        config = compose(*arguments, **keywords)
        with contextlib.suppress(Exception):  # A Hydra that works otherwise keeps its folder.
            omegaconf = sys.modules["omegaconf"]
            folder = omegaconf.OmegaConf.to_container(config.hydra.run)["dir"]
            if "${now:" in folder:
                with omegaconf.read_write(config.hydra.run):
                    config.hydra.run.dir = f"{folder.rstrip('/')}-{os.environ['RANKFIT_RUN_ID']}"
        return config

    module.Hydra.compose_config = compose_config
