#!/usr/bin/env python3
"""The reader's own program in the manual's examples: a rank and a candidate that trains nothing."""

import json
import os
from pathlib import Path

rank = int(os.environ.get("RANK", "0"))
if "RANK" in os.environ:
    assert rank < int(os.environ["WORLD_SIZE"]) and int(os.environ["RANKFIT_WORKERS"]) >= 0
if rank == 0 and "RANKFIT_TARGET" in os.environ:
    resumed = os.environ.get("RANKFIT_RESUME_DIR")
    epochs = json.loads(Path(resumed, "epochs").read_text()) if resumed else []
    epochs += range(len(epochs), int(os.environ["RANKFIT_TARGET"]))
    Path(os.environ["RANKFIT_CHECKPOINT_DIR"], "epochs").write_text(json.dumps(epochs))
    Path(os.environ["RANKFIT_RESULT"]).write_text(json.dumps({"validation_loss": 1 / len(epochs)}))
