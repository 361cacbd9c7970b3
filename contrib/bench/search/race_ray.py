"""The race's search by Ray Tune's ASHA. usage: race_ray.py SLOTS EPOCHS SETTINGS

It is set up for speed: actors are reused, nothing is saved or logged, and the driver does not
import PyTorch. Run it only in a network namespace that has loopback alone, as the race does.
"""

import json
import os
import sys

import ray
from ray import tune

slots, epochs, settings = map(json.loads, sys.argv[1:])


def train(config: dict[str, list[float]]) -> None:
    from race_work import Training

    training = Training(*config["setting"])
    loader = training.loader()
    for epoch in range(1, epochs + 1):
        tune.report({"loss": training.run_epoch(epoch, loader)})


ray.init(
    num_cpus=slots,
    num_gpus=0,
    include_dashboard=False,
    log_to_driver=False,
    object_store_memory=100 << 20,
    _node_ip_address="127.0.0.1",
    _temp_dir=os.environ["RACE_FOLDER"],
)
scheduler = tune.schedulers.ASHAScheduler(max_t=epochs, grace_period=1, reduction_factor=2)
results = tune.Tuner(
    train,
    param_space={"setting": tune.grid_search(settings)},
    tune_config=tune.TuneConfig(metric="loss", mode="min", scheduler=scheduler, reuse_actors=True),
    run_config=tune.RunConfig(storage_path=os.environ["RACE_FOLDER"], verbose=0),
).fit()
sys.exit(results.num_errors)
