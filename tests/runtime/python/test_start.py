"""init() under each way of starting ranks, and what it says when it cannot."""

import ctypes
import os
import re
import sys
from datetime import timedelta
from pathlib import Path
from unittest import mock

import numpy
import pytest
import rankfit
from expect import error
from ranks import BUILD, PATIENCE, clean_environment, run_command

# It never closes its world, like most scripts.
SUM_OF_RANKS = """
import os, sys, numpy, rankfit
world = rankfit.init(timeout=120)
total = numpy.array(world.rank + 1)
world.all_reduce(total)
sys.stdout.write(f"world {os.environ['RANKFIT_WORLD']}: {world.rank} of {world.size}: {total}\\n")
"""


def lines_of_sums(*sizes):
    return [
        f"world {world}: {rank} of {size}: {size * (size + 1) // 2}"
        for world, size in enumerate(sizes)
        for rank in range(size)
    ]


@pytest.fixture
def no_job():
    with mock.patch.dict(os.environ, clean_environment(RANKFIT_BACKEND="mpi"), clear=True):
        yield


def test_rankfit_run_starts_two_worlds_on_a_workstation():
    command = [BUILD / "cli/rankfit", "run", "--dp-world-sizes=3,2", "--", sys.executable, "-c"]
    output = run_command(*command, SUM_OF_RANKS, RANKFIT_BACKEND="mpi")
    assert sorted(re.findall("world .: .*: .*", output)) == lines_of_sums(3, 2)


def test_srun_starts_a_world_over_two_nodes(on_cluster):
    output = on_cluster("srun", "--dp-world-sizes=4", "--nodes=2", "python3", "-c", SUM_OF_RANKS)
    assert sorted(re.findall("world .: .*: .*", output)) == lines_of_sums(4)


def test_rankfit_run_starts_two_worlds_in_an_allocation(on_cluster):
    job = ["salloc", "--dp-world-sizes=2,2"]
    output = on_cluster(*job, "rankfit", "run", "--", "python3", "-c", SUM_OF_RANKS)
    assert sorted(re.findall("world .: .*: .*", output)) == lines_of_sums(2, 2)


def test_srun_without_mpi_is_told_the_fix(on_cluster):
    job = ["srun", "--mpi=none", "--dp-world-sizes=2"]
    output = on_cluster(*job, "python3", "-c", SUM_OF_RANKS, status=None)
    assert "rankfit.Error: " in output
    assert "MPI did not start this process" in output
    assert "srun --mpi=pmix" in output


def test_a_script_on_its_own_is_a_world_of_one(no_job):
    for timeout in (None, 5, 0.5, timedelta(minutes=1)):
        with rankfit.init(timeout) as world:
            array = numpy.arange(3.0)
            world.all_reduce(array, "average")
            assert (world.rank, world.size, array.tolist()) == (0, 1, [0, 1, 2])


@pytest.mark.parametrize(
    ("options", "variables", "pattern", "code"),
    [
        ({"timeout": 0}, {}, "the timeout is 0; give a positive number of seconds", "argument"),
        ({"timeout": "60"}, {}, "the timeout is '60'", "argument"),
        ({"timeout": float("nan")}, {}, "the timeout is nan", "argument"),
        ({"timeout": float("inf")}, {}, "the timeout is inf", "argument"),
        ({"device": "cuda:0"}, {}, "the device is 'cuda:0'; give a whole number", "argument"),
        ({"backend": "gloo"}, {}, "no backend 'gloo'; RANKFIT_BACKEND takes nccl or mpi", "setup"),
        ({}, {"RANKFIT_TIMEOUT": "soon"}, "RANKFIT_TIMEOUT is 'soon'", "setup"),
        ({}, {"RANK": "0"}, "RANK is set but WORLD_SIZE is not", "setup"),
        ({}, {"RANK": "0", "WORLD_SIZE": "2"}, "MPI did not start this process", "setup"),
    ],
)
def test_bad_options_and_variables(no_job, options, variables, pattern, code):
    with mock.patch.dict(os.environ, variables), error(pattern, code):
        rankfit.init(**options)


def test_without_a_gpu_the_default_backend_says_so_and_does_not_fall_back():
    output = run_command(
        sys.executable, "-c", "import rankfit; rankfit.init()", status=1, CUDA_VISIBLE_DEVICES=""
    )
    assert re.search("rankfit.Error: .*nccl backend.*set RANKFIT_BACKEND=mpi", output)


def test_init_before_importing_pytorch_leaves_it_its_own_nccl():
    script = """
import contextlib, rankfit
with contextlib.suppress(rankfit.Error):
    rankfit.init()
import torch
print(*{line.split()[-1] for line in open("/proc/self/maps") if "libnccl" in line})
"""
    libraries = run_command(sys.executable, "-c", script, CUDA_VISIBLE_DEVICES="").split()
    assert [Path(path).is_relative_to(sys.prefix) for path in libraries] == [True]


def use_the_programs_own_mpi(thread_level):
    mpi = ctypes.CDLL("libmpi.so.40", os.RTLD_GLOBAL)
    everyone = ctypes.byref(ctypes.c_char.in_dll(mpi, "ompi_mpi_comm_world"))
    assert mpi.MPI_Init_thread(None, None, thread_level, ctypes.byref(ctypes.c_int())) == 0
    array = numpy.ones(100_000)
    with rankfit.init(PATIENCE) as world:
        work = world.subgroup([1, 0]).all_reduce(array, async_op=True)
        assert mpi.MPI_Barrier(everyone) == 0
        work.wait()
    assert mpi.MPI_Barrier(everyone) == 0

    forgotten = rankfit.init(PATIENCE)
    assert mpi.MPI_Finalize() == 0
    with error("the program has finalized MPI", "backend"):
        forgotten.barrier()
    forgotten.close()
    with error("the program has finalized MPI", "setup"):
        rankfit.init()
    return array.sum()


@pytest.mark.parametrize("thread_level", [0, 3], ids=["single", "multiple"])
def test_a_program_that_starts_and_ends_mpi_itself(fresh_ranks, thread_level):
    ranks = fresh_ranks(2)
    assert ranks.run(use_the_programs_own_mpi, thread_level=thread_level) == [200_000] * 2
    assert ranks.close() == [0]
