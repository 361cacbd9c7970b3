"""Runs scripts side by side, each in a fork, so that they share the seconds that the imports take.

The argument is a JSON object. Each key is a folder to run in, and its value holds the `command`,
as the words after `python`, and more `variables`. The folder gets `output` and `status`.
"""

import gc
import json
import os
import runpy
import sys
import time
from pathlib import Path

# Starting takes most of a script's CPU time, which would blur the times of the others.
SECONDS_APART = 1


def import_frameworks():
    import accelerate  # noqa: F401
    import lightning  # noqa: F401
    import torch._dynamo
    import torch.distributed.fsdp
    import torch.distributed.launcher  # noqa: F401
    from transformers import Trainer, TrainingArguments  # noqa: F401


def run(folder, command, variables):
    os.chdir(folder)
    os.environ.update(variables)
    with open("output", "w") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    sys.path[0] = str(Path(__file__).parent / "duty")
    if command[0] == "-m":
        sys.argv = command[1:]
        runpy.run_module(command[1], run_name="__main__", alter_sys=True)
    else:
        sys.argv = command
        runpy.run_path(command[0], run_name="__main__")


def main():
    gc.disable()
    import_frameworks()
    gc.freeze()  # or a collection in each fork would copy all of these pages
    gc.enable()
    folders = {}
    for folder, settings in json.loads(sys.argv[1]).items():
        if (pid := os.fork()) == 0:
            run(folder, **settings)
            return  # It ends as a script does, with its exit handlers.
        folders[pid] = folder
        time.sleep(SECONDS_APART)
    for pid, folder in folders.items():
        Path(folder, "status").write_text(str(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])))


if __name__ == "__main__":
    main()
