"""Rank processes that stay up and run the functions sent to them, as PyTorch is slow to import."""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import time
import traceback
from multiprocessing.connection import Client, Connection, wait
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / "build"
BRIEF_PYTHON = f"{BUILD}/python:{ROOT}/tests/infra/brief_python"
# No test waits this long unless it is failing.
PATIENCE = 120
DIED = "died"


def clean_environment(**variables):
    """That of a user's shell outside any job, with MPI kept on this machine."""
    outer = ("SLURM", "RANK", "LOCAL_", "WORLD_SIZE", "MASTER_", "PMI", "OMPI_")
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith(outer)},
        "PYTHONPATH": str(BUILD / "python"),
        "OMP_NUM_THREADS": "1",
        "GLOO_SOCKET_IFNAME": "lo",
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "OMPI_MCA_hwloc_base_binding_policy": "none",
        "OMPI_MCA_btl": "self,vader",
        "OMPI_MCA_oob_tcp_if_include": "lo",
        **variables,
    }


def stop(process):
    """SIGTERM first, on which mpiexec and the sandbox end what they started."""
    process.terminate()
    try:
        process.wait(20)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def run_command(*command, status=0, timeout=PATIENCE, cwd=None, **variables):
    """Gives all of its output. A `status` of None stands for any failure."""
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            [str(word) for word in command],
            env=clean_environment(**variables),
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(timeout)
        ended = process.returncode
        stop(process)
        log.seek(0)
        output = log.read()
    assert ended is not None, f"it hung:\n{output}"
    assert ended != 0 if status is None else ended == status, f"status {ended}:\n{output}"
    return output


class Ranks:
    """A world's processes. They start at the first run(), and again after one that failed."""

    def __init__(self, size, **variables):
        self.size = size
        self.variables = variables
        self.launchers = []
        self.links = []

    def launch(self, command):
        environment = clean_environment(RANKFIT_BACKEND="mpi", **self.variables)
        command = ["mpiexec", "-n", str(self.size), *command]
        return [subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL)]

    def start(self):
        with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
            listener.bind(f"{folder}/socket")
            listener.listen(self.size)
            listener.settimeout(PATIENCE)
            self.launchers = self.launch([sys.executable, __file__, f"{folder}/socket"])
            links = [Connection(listener.accept()[0].detach()) for _ in range(self.size)]
        self.links = sorted(links, key=Connection.recv)

    def run(self, function, /, **arguments):
        """Gives each rank's result, or DIED."""
        try:
            if not self.links:
                self.start()
            for link in self.links:
                link.send((function, arguments))
            return self.collect()
        except BaseException:
            self.close(0)
            raise

    def collect(self):
        results = {}
        deadline = time.monotonic() + PATIENCE
        while waiting := [link for link in self.links if link not in results]:
            ready = wait(waiting, deadline - time.monotonic())
            assert ready, f"ranks {[self.links.index(link) for link in waiting]} hang"
            for link in ready:
                try:
                    results[link], failure = link.recv()
                except EOFError:
                    results[link], failure = DIED, None
                assert not failure, f"on rank {self.links.index(link)}:\n{failure}"
        return [results[link] for link in self.links]

    def close(self, patience=PATIENCE):
        """Lets the ranks exit, and gives the launchers' statuses."""
        for link in self.links:
            link.close()
        for launcher in self.launchers:
            with contextlib.suppress(subprocess.TimeoutExpired):
                launcher.wait(patience)
            stop(launcher)
        statuses = [launcher.returncode for launcher in self.launchers]
        self.links, self.launchers = [], []
        return statuses


def in_a_world(test, parameters):
    import rankfit

    with rankfit.init(timeout=PATIENCE) as world:
        test(world=world, **parameters)


def serve(address):
    link = Client(address)
    link.send(int(os.environ.get("RANK") or os.environ["OMPI_COMM_WORLD_RANK"]))
    while True:
        try:
            function, arguments = link.recv()
        except EOFError:
            return
        try:
            link.send((function(**arguments), None))
        except BaseException:
            link.send((None, traceback.format_exc()))


if __name__ == "__main__":
    serve(sys.argv[1])
