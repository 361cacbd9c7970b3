"""Plays the search's part for a candidate, without `rankfit search`.

The frameworks take seconds to import. So each rank of a `rankfit run` imports them once, and forks
a fresh process for each start of a candidate.
"""

import atexit
import gc
import json
import os
import socket
import subprocess
import sys
import traceback

import rankfit
from expect import eventually
from ranks import BUILD, Ranks, clean_environment

GLOBAL_BATCH = 16
MICRO_BATCH = 4


def run_prefix(world_size, global_batch=GLOBAL_BATCH, micro_batch=MICRO_BATCH):
    return [
        *(BUILD / "cli/rankfit", "run", f"--dp-world-sizes={world_size}", "--dp-workers=1"),
        *(f"--dp-global-batch={global_batch}", f"--dp-micro-batch={micro_batch}", "--"),
    ]


class RunRanks(Ranks):
    def launch(self, command):
        environment = clean_environment(CUDA_VISIBLE_DEVICES="", HF_HUB_OFFLINE="1")
        command = [*run_prefix(self.size), *command]
        return [subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL)]


def signal_my_group(name="TERM"):
    """From outside, as Slurm does: a loader worker treats its own rank's signal differently."""
    subprocess.run(
        ["kill", "-s", name, "--", f"-{os.getpgrp()}"], start_new_session=True, check=True
    )
    eventually(lambda: rankfit._stop._requested)  # another thread may be the one that takes it


def in_a_fork(train, variables, folder, arguments):
    """Gives the exit status. The fork ends as a script does, with its exit handlers."""
    gc.freeze()  # A collection in the fork would copy all that the frameworks have imported.
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    status = 1
    try:
        os.setpgid(0, 0)
        os.environ.update(variables)
        os.chdir(folder)
        train(**arguments)
        status = 0
    except SystemExit as leaving:
        status = leaving.code
    except BaseException:
        (folder / "error").write_text(traceback.format_exc())
    finally:
        atexit._run_exitfuncs()
        sys.stdout.flush()
        os._exit(status)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Search:
    """One candidate's starts, each in a folder of its own."""

    def __init__(self, folder, unit, final):
        self.root, self.unit, self.final = folder, unit, final
        self.starts = 0
        self.folder = None

    def next_variables(self, target):
        resume = {"RANKFIT_RESUME_DIR": str(self.folder / "checkpoint")} if self.folder else {}
        self.starts += 1
        self.folder = self.root / f"start{self.starts}"
        (self.folder / "checkpoint").mkdir(parents=True)
        return {
            "RANKFIT_TARGET": str(target),
            "RANKFIT_FINAL": str(self.final),
            "RANKFIT_UNIT": self.unit,
            "RANKFIT_CHECKPOINT_DIR": str(self.folder / "checkpoint"),
            "RANKFIT_RESULT": str(self.folder / "result"),
            "RANKFIT_CANDIDATE": "only",
            "RANKFIT_RUN_ID": "only-1",
            **resume,
        }

    def result(self):
        assert any((self.folder / "checkpoint").iterdir())
        return json.loads((self.folder / "result").read_text())

    def start(self, ranks, train, target, **arguments):
        variables = self.next_variables(target)
        failure = run_forked(ranks, train, self.folder, variables, **arguments)
        assert not failure, failure
        return self.result()


def run_forked(ranks, train, folder, variables, **arguments):
    """Gives what went wrong, if anything."""
    folder.mkdir(exist_ok=True)
    variables = {**variables, "MASTER_PORT": str(free_port())}
    statuses = ranks.run(
        in_a_fork, train=train, variables=variables, folder=folder, arguments=arguments
    )
    if not any(statuses):
        return None
    error = folder / "error"
    return f"statuses {statuses}\n{error.read_text() if error.exists() else ''}"
