"""The race's search by Optuna's successive halving. usage: race_optuna.py SLOTS EPOCHS SETTINGS

Threads would share one interpreter, so each slot is a process, and they share a journal file. They
are forked once PyTorch is imported. Nothing is saved, and a candidate that crashes ends the search.
"""

import json
import multiprocessing
import os
import sys

import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage
from race_work import Training

slots, epochs, settings = map(json.loads, sys.argv[1:])


def train(trial: optuna.Trial) -> float:
    training = Training(*settings[trial.suggest_int("setting", 0, len(settings) - 1)])
    loader = training.loader()
    for epoch in range(1, epochs + 1):
        loss = training.run_epoch(epoch, loader)
        trial.report(loss, epoch)
        if epoch < epochs and trial.should_prune():
            raise optuna.TrialPruned
    return loss


def open_study() -> optuna.Study:
    return optuna.create_study(
        study_name="race",
        storage=JournalStorage(JournalFileBackend(f"{os.environ['RACE_FOLDER']}/journal")),
        pruner=optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=2),
        load_if_exists=True,
    )


def run_one(_: int) -> None:
    open_study().optimize(train, n_trials=1)


study = open_study()
for number in range(len(settings)):
    study.enqueue_trial({"setting": number})
Training(*settings[0])  # The forks then have the data, and what the optimizer imports.
with multiprocessing.get_context("fork").Pool(slots) as pool:
    pool.map(run_one, range(len(settings)), chunksize=1)
