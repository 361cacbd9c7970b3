"""Stops a job whose tasks are each about to start a training of their own.

rankfit sees a launcher on srun's command line, but not behind a wrapper script, and it cannot see
that a program will spawn its own ranks. Such a job would train several times on the same GPUs, and
succeed. So a check goes before each function that begins a training. It gives the cause and the
fix if the call does not fit the world, and the process ends if other tasks find the same.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import sys
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

from .task import Task, current_task, in_batch_script, release

# Takes the task and the call's arguments by name. None lets the call pass.
Check = Callable[[Task, Mapping[str, Any]], "str | None"]
_USE_TORCHRUN = "use `srun torchrun` in its place"


def _separate_trainings(task: Task, culprit: str, fix_for_nodes: str) -> str:
    if task.started_by == "rankfit":
        fix = "rankfit starts the ranks itself, so give it the program of one rank"
    elif task.shares_its_node:
        fix = "submit the job with --ntasks-per-node=1, or start the program of one rank directly"
    else:
        fix = fix_for_nodes
    where = f"{task.tasks} ranks" if task.shares_its_node else f"{task.nodes} nodes"
    return f"{culprit} would start a separate training for each of the {where}; {fix}"


def check_torchrun(task: Task, arguments: Mapping[str, Any]) -> str | None:
    """accelerate goes through this too. A launcher per rank is sound if it starts one process."""
    config = arguments["config"]
    is_standalone = config.rdzv_endpoint == "localhost:0"
    joins_all_tasks = config.min_nodes <= task.tasks <= config.max_nodes and not is_standalone
    fits = joins_all_tasks and (config.nproc_per_node == 1 or not task.shares_its_node)
    if "accelerate.commands.launch" not in sys.modules:
        fix = "remove its --standalone and --nnodes"
        return None if fits else _separate_trainings(task, "torchrun", fix)
    if not fits:
        return _separate_trainings(task, "accelerate launch", _USE_TORCHRUN)
    # It gets the nodes from torchrun's variables, but does not divide --num_processes by them.
    if config.nproc_per_node == task.world_size:
        return (
            f"accelerate launch would start {task.world_size} ranks on each node; {_USE_TORCHRUN}"
        )
    return None


def check_accelerate(task: Task, _: Mapping[str, Any]) -> str | None:
    """It is about to start a single process, which is a rank only if this task is one."""
    if task.tasks == task.world_size:
        return None
    return _separate_trainings(task, "accelerate launch", _USE_TORCHRUN)


def check_accelerator(task: Task, _: Mapping[str, Any]) -> str | None:
    """In a task that is meant for a launcher, Accelerate takes a lone process for the world."""
    if task.tasks == task.world_size or "LOCAL_RANK" in os.environ:
        return None
    if sys.modules["torch"].distributed.is_initialized():
        return None
    fix = "leave --ntasks-per-node=1 out of the job, so that srun starts the ranks"
    return _separate_trainings(task, "this program", fix)


def check_deepspeed(task: Task, _: Mapping[str, Any]) -> str | None:
    if "--no_ssh" in sys.argv and not task.shares_its_node:
        return None
    return _separate_trainings(task, "deepspeed", _USE_TORCHRUN)


def _is_spawned_rank(task: Task, rank: int) -> bool:
    """Whether a rank's task has started this process as one of several ranks."""
    multiprocessing = sys.modules.get("multiprocessing")
    if not multiprocessing or not multiprocessing.parent_process():
        return rank != task.number and int(os.environ["LOCAL_RANK"]) != task.local_number
    # The child that happens to have its task's rank must not form a world with the other tasks'.
    process = multiprocessing.current_process()
    by_torch = getattr(process._target, "__module__", None) == "torch.multiprocessing.spawn"
    return rank != task.number or (by_torch and process._args[1] > 0)


def check_process_group(task: Task, arguments: Mapping[str, Any]) -> str | None:
    rank, size = (
        int(arguments[name] if arguments.get(name, -1) >= 0 else os.environ[name.upper()])
        for name in ("rank", "world_size")
    )
    if size == 1:
        return None
    if "TORCHELASTIC_RESTART_COUNT" in os.environ:  # torchrun started it, and has been checked
        is_separate = False
    elif task.shares_its_node:
        is_separate = _is_spawned_rank(task, rank)
    else:
        is_separate = rank == 0 and size <= task.world_size // task.nodes
    if not is_separate:
        release()
        return None
    return _separate_trainings(
        task,
        "this program spawns its own ranks, and",
        f"give its ranks a world size of {task.world_size}, and number them from SLURM_NODEID on",
    )


def check_lightning(task: Task, arguments: Mapping[str, Any]) -> str | None:
    """Lightning compares its settings with the job's only if it has more than one device."""
    trainer = arguments["self"]
    if trainer.world_size == task.world_size or (
        trainer.world_size >= task.tasks and trainer.num_nodes >= task.nodes
    ):
        return None
    return (
        f"Lightning would train in separate worlds of {trainer.world_size}, not in one of "
        f"{task.world_size}; give the Trainer devices={task.world_size // task.nodes} and "
        f"num_nodes={task.nodes}"
    )


def _check_lightning_without_srun(trainer: Any) -> str | None:
    """Where the job has several tasks, Lightning takes it that srun has started them."""
    environment = getattr(trainer.strategy, "cluster_environment", None)
    if type(environment).__name__ != "SLURMEnvironment" or trainer.world_size == 1:
        return None
    return (
        f"Lightning would wait for {trainer.world_size} ranks that nobody starts; put srun before "
        "the command, or ask for the GPUs with --gres in place of --dp-world-sizes"
    )


def _refusal(check: Check, arguments: Mapping[str, Any]) -> str | None:
    if check is check_lightning and in_batch_script():
        return _check_lightning_without_srun(arguments["self"])
    task = current_task()
    complaint = check(task, arguments) if task else None
    if not task or not complaint:
        return None
    from .peers import others_do_the_same

    if others_do_the_same(task):
        return f"{complaint}. If that is meant, add --dp-env=none"
    release()
    return None


def put_before(module: ModuleType, path: str, check: Check) -> None:
    """`path` names a function of the module, or a method of one of its classes."""
    *classes, name = path.split(".")
    owner = functools.reduce(getattr, classes, module)
    function = getattr(owner, name)

    @functools.wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        refusal = None
        with contextlib.suppress(Exception):  # What cannot be judged goes ahead.
            refusal = _refusal(check, inspect.signature(function).bind(*args, **kwargs).arguments)
        if refusal:
            # In one write, so that the tasks' lines do not mix.
            os.write(2, f"rankfit: error: {refusal}\n".encode())
            raise SystemExit(1)
        return function(*args, **kwargs)

    setattr(owner, name, checked)
