"""`pip install` of runtime/ alone into an empty environment. pip fetches its build tools."""

import json
import shlex
import shutil
import sys

import pytest
from pages import find
from ranks import ROOT, run_command

BUILD_PATIENCE = 600
FROM_CHECKOUT, FROM_GIT, FROM_WHEEL = range(3)
USER_PROGRAM = """
import rankfit

with rankfit.init(timeout=60) as world:
    batch = world.mesh().tensor.broadcast_batch(None)
    world.barrier(async_op=True).wait()
    world.all_reduce(batch, op="mean")
    world.subgroup([0]).barrier()
"""


def install(folder, example, meson_option="-Dmpi=enabled", **variables):
    """Runs that example of the manual, and gives the new environment's Python, without a source."""
    source, python = folder / "source", folder / "venv/bin/python"
    shutil.copytree(ROOT / "runtime", source / "runtime")
    run_command(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    setting = shlex.quote(f"--config-settings=setup-args={meson_option}")
    pip = shlex.join([sys.executable, "-m", "pip", "--python", str(python)])
    commands = find("library.md", "Install the Python package", example).text
    script = f'pip() {{ {pip} "$@" {setting}; }}\n{commands}'
    variables |= {"PYTHONPATH": "", "CFLAGS": "-O0"}
    run_command("sh", "-ec", script, cwd=source, timeout=BUILD_PATIENCE, **variables)
    shutil.rmtree(source)
    return python


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return install(tmp_path_factory.mktemp("install"), FROM_WHEEL)


def check_main_job(python, on_cluster):
    script = """
import rankfit, sys
with rankfit.init() as world:
    sys.stdout.write(f"> {world.size} {world.broadcast_bytes(b'%d' % world.rank, root=3)}\\n")
"""
    job = ["srun", "--dp-world-sizes=4", "--dp-workers=6", "--nodes=2"]
    output = on_cluster(*job, python, "-I", "-c", script)
    assert "24 CPUs" in output
    assert output.count("> 4 b'3'\n") == 4


def test_from_a_wheel_it_runs_a_job(python, on_cluster):
    check_main_job(python, on_cluster)


def test_from_a_git_url_it_runs_a_job(tmp_path, on_cluster):
    repository = tmp_path / "rankfit.git"
    run_command(ROOT / "tests/infra/snapshot", repository)
    python = install(tmp_path, FROM_GIT, "-Dnccl=disabled", REPOSITORY=repository.as_uri())
    shutil.rmtree(repository)
    check_main_job(python, on_cluster)


def test_importing_loads_neither_mpi_nor_cuda_nor_a_framework(python):
    script = """
import importlib.metadata, json, rankfit
facts = rankfit.__file__, rankfit.__version__, importlib.metadata.version("rankfit")
print(json.dumps([*facts, open("/proc/self/maps").read()]))
"""
    file, version, installed, maps = json.loads(run_command(python, "-I", "-c", script))
    assert file.startswith(str(python.parents[1]))
    assert version == installed == (ROOT / "runtime/VERSION").read_text().strip()
    assert "site-packages/rankfit/librankfit.so" in maps
    assert not [name for name in ("libmpi", "libcuda", "libnccl", "torch") if name in maps]


def test_the_installed_package_communicates(python):
    script = """
import rankfit, sys
world = rankfit.init(backend="mpi")
sys.stdout.write(world.broadcast_bytes(b"from %d;" % world.rank, root=1).decode())
"""
    assert run_command("mpiexec", "-n", "2", python, "-I", "-c", script) == "from 1;" * 2


def test_the_installed_package_is_typed(python, tmp_path):
    (tmp_path / "train.py").write_text(USER_PROGRAM)
    mypy = [sys.executable, "-m", "mypy", "--strict", "--python-executable", python, "train.py"]
    output = run_command(*mypy, status=1, cwd=tmp_path, PYTHONPATH="")
    errors = [line for line in output.splitlines() if ": error: " in line]
    assert [line.split(":")[1] + " " + line.split()[-1] for line in errors] == [
        "7 [arg-type]",
        "8 [union-attr]",
    ]


def test_it_installs_and_imports_on_a_machine_without_cuda_or_mpi(tmp_path):
    # The build finds only these programs, so neither mpicc nor nvcc nor pkg-config.
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in ("cc", "as", "ld", "ar", "nm", "readelf", "ninja", "sh", "rm", "uname"):
        (tools / name).symlink_to(shutil.which(name))
    no_toolkit = f"-Dtoolkit_home={tmp_path}/nowhere"
    python = install(tmp_path, FROM_CHECKOUT, no_toolkit, PATH=str(tools))
    script = """
import rankfit
try:
    rankfit.init(backend="mpi")
except rankfit.Error as error:
    print(error.code, error)
"""
    output = run_command(python, "-I", "-c", script)
    assert output.startswith("setup the mpi backend is not installed")
    assert "build rankfit on a machine with MPI" in output
    assert [path.name for path in tmp_path.glob("venv/lib/*/*/rankfit/*.so")] == ["librankfit.so"]
