"""What the guard lets pass, and how tasks find their peers. tests/frameworks has what it stops.

Each task is a fork of this process, with the real PyTorch behind the guard.
"""

import multiprocessing
import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from torch.distributed.launcher import api

sys.path.append(str(Path(__file__).resolve().parents[3] / "agent/probe"))
from _rankfit_probe import guard, peers
from _rankfit_probe.task import Task

FORK = multiprocessing.get_context("fork")
REFUSED, ASKED = 1, 77


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def task_of(number, tasks, nodes, port, world_size=None):
    node, local_number = divmod(number, tasks // nodes)
    size = world_size or tasks
    return Task("srun", number, local_number, node, tasks, nodes, size, "127.0.0.1", port)


def as_task(task, program, folder, may_ask):
    os.chdir(folder)
    multiprocessing.process._parent_process = None  # A real task is no child of Python.
    os.environ.update(
        RANKFIT_GUARD=";".join(f"{name}={value}" for name, value in task._asdict().items()),
        RANK=str(task.number),
        LOCAL_RANK=str(task.local_number),
        WORLD_SIZE=str(task.world_size),
        GLOO_SOCKET_IFNAME="lo",
    )
    guard.put_before(dist, "init_process_group", guard.check_process_group)
    guard.put_before(api, "launch_agent", guard.check_torchrun)
    if not may_ask:  # A sound program must not even be held up.
        peers.others_do_the_same = lambda _: os._exit(ASKED)
    program(task)


def statuses(processes):
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return [process.exitcode for process in processes]


def run_world(program, folder, nodes=1, world_size=2, may_ask=False):
    port = free_port()
    tasks = [task_of(number, 2, nodes, port, world_size) for number in range(2)]
    return statuses(
        [FORK.Process(target=as_task, args=(task, program, folder, may_ask)) for task in tasks]
    )


def in_children(function, *argument_lists):
    sys.exit(max(statuses([FORK.Process(target=function, args=each) for each in argument_lists])))


def join(rank=-1, size=-1, store="world"):
    address = f"file://{Path(store).absolute()}"
    if rank < 0:
        rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    dist.init_process_group("gloo", address, timedelta(seconds=60), size, rank)
    dist.barrier()


def launch(processes, nodes=1, endpoint="localhost:0"):
    config = api.LaunchConfig(
        nodes, nodes, processes, run_id="r", rdzv_backend="c10d", rdzv_endpoint=endpoint
    )
    api.elastic_launch(config, "true")()


def with_subgroups(task):
    join()
    for rank in range(2):
        dist.new_group([rank])


def in_reverse_order(task):
    join(1 - task.number, 2)


def with_its_gpu_pinned(task):
    os.environ["LOCAL_RANK"] = "0"
    join()


def in_a_child(task):
    in_children(join, ())


def in_one_spawned_child(task):
    torch.multiprocessing.start_processes(lambda _: join(), start_method="fork")


def with_a_helper_of_one(task):
    in_children(join, (0, 1, f"helper{task.number}"))


def with_a_launcher_after_joining(task):
    join()
    in_children(launch, (2,))


def with_a_launcher_of_one_process_per_rank(task):
    launch(1, nodes=2, endpoint=f"127.0.0.1:{task.port}")


@pytest.mark.parametrize(
    "program",
    [
        with_subgroups,
        in_reverse_order,
        with_its_gpu_pinned,
        in_a_child,
        in_one_spawned_child,
        with_a_helper_of_one,
        with_a_launcher_after_joining,
        with_a_launcher_of_one_process_per_rank,
    ],
)
@pytest.mark.parametrize("nodes", [1, 2])
def test_a_sound_program_passes_at_once(program, nodes, tmp_path):
    assert run_world(program, tmp_path, nodes) == [0, 0]


def test_one_task_may_launch_a_helper(tmp_path, monkeypatch):
    monkeypatch.setattr(peers, "PATIENCE_SECONDS", 0.5)
    assert run_world(lambda task: task.number or launch(2), tmp_path, may_ask=True) == [0, 0]


def test_ranks_that_are_spawned_on_each_node_must_span_the_nodes(tmp_path, capfd):
    def spanning(task):
        in_children(join, (2 * task.node, 4), (2 * task.node + 1, 4))

    assert run_world(spanning, tmp_path, nodes=2, world_size=4) == [0, 0]
    alone = run_world(lambda _: join(0, 2), tmp_path, nodes=2, world_size=4, may_ask=True)
    assert alone == [REFUSED] * 2
    assert "give its ranks a world size of 4" in capfd.readouterr().err


def test_every_caller_is_answered_and_one_task_alone_is_not(monkeypatch):
    port = free_port()
    tasks = [task_of(number, 8, 2, port) for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(peers.others_do_the_same, tasks))
        monkeypatch.setattr(peers, "PATIENCE_SECONDS", 0.5)
        assert not any(pool.map(peers.others_do_the_same, [tasks[1]] * 3))


def test_a_task_of_another_job_is_not_heard(tmp_path, monkeypatch):
    def with_its_own_secret(task):
        os.environ["RANKFIT_RENDEZVOUS_SECRET"] = str(task.number)
        sys.exit(peers.others_do_the_same(task))

    monkeypatch.setattr(peers, "PATIENCE_SECONDS", 1)
    assert run_world(with_its_own_secret, tmp_path, may_ask=True) == [0, 0]
