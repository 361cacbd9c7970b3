"""What librankfit makes of its stored samples, and the variables that it reads."""

import json
import re
import subprocess
from pathlib import Path

SAMPLES = Path(__file__).with_name("samples")


def facts(library):
    import rankfit

    constants = subprocess.check_output(["readelf", "--string-dump=.rodata", library])
    for name in re.findall(rb"\]  (RANKFIT_[A-Z0-9_]+)$", constants, re.MULTILINE):
        yield f"variable of librankfit {name.decode()}"

    sampler = rankfit.Sampler(
        1000, global_batch_size=8, micro_batch_size=4, seed=7, world_size=2, rank=1
    )
    sampler.load_state_dict(json.loads((SAMPLES / "sampler.json").read_text()))
    yield f"stored sampler goes on with {next(iter(sampler))}"

    scaling = rankfit.float8.DelayedScaling()
    scaling.load_state_dict({"float8": bytes.fromhex((SAMPLES / "float8.hex").read_text())})
    stats = scaling.stats()
    yield f"stored float8 scaling has scale {stats.scale} and history {list(stats.history)}"
