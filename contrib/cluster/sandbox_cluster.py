"""Starting munged, slurmctld and the slurmds."""

import os
import random
import re
import select
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from sandbox_accounting import start_accounting
from sandbox_config import Shape, write_files

# Below rankfit's PortRange and the kernel's ephemeral ports.
FIRST_PORT, LAST_PORT, PORTS_PER_SANDBOX = 10000, 19999, 100


class StartError(Exception):
    pass


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True


class Cluster:
    """The steps of a start. A subclass takes those that its machine needs."""

    start_timeout = 60
    poll_seconds = 0.02

    def __init__(self, shape: Shape, folder: Path, environment: dict[str, str]) -> None:
        self.shape = shape
        self.folder = folder
        self.local = shape.local_folder(folder)
        self.environment = environment
        self.daemons: dict[str, subprocess.Popen[bytes]] = {}
        # A start is given up once one of these can be read.
        self.stop_requests: list[socket.socket] = []

    def start(self) -> None:
        raise NotImplementedError

    def start_munge(self) -> None:
        files = [f"--{kind}-file={self.local}/munge.{kind}" for kind in ("key", "pid", "seed")]
        munge_socket = self.local / "munge.socket"
        self.spawn("munged", "munged", "--foreground", f"--socket={munge_socket}", *files)
        self.wait_until("munged starts", munge_socket.exists)

    def start_controller(self, port: int) -> None:
        (self.local / "state").mkdir()
        self.spawn("slurmctld", "slurmctld", "-D")
        self.wait_until("slurmctld listens", lambda: self.is_listening(port))

    def start_node(self, name: str) -> None:
        for part in ("spool", "tmp"):
            (self.local / name / part).mkdir(parents=True)
        (self.local / name / "tmp").chmod(0o1777)
        # Open MPI 5 looks its local peers up by the host's name, and Slurm lists the node's.
        self.spawn(name, "env", f"PMIX_HOSTNAME={name}", "slurmd", "-D", "-N", name)

    def wait_until_ready(self) -> None:
        self.wait_until("the nodes register", self._all_nodes_idle)
        # Until then rankfit asks for a retry, which sbatch --test-only does not make.
        log = self.folder / "slurmctld.log"
        settings = (self.folder / "slurm.conf").read_text()
        if re.search("^JobSubmitPlugins=.*rankfit", settings, re.M) and "ctldDebug" not in settings:
            self.wait_until("rankfit reads them", lambda: b"rankfit: plans" in log.read_bytes())

    @staticmethod
    def is_listening(port: int) -> bool:
        # A connection that says nothing would put an error into the daemon's log.
        wanted = f":{port:04X} 00000000:0000 0A "
        return wanted in Path("/proc/net/tcp").read_text()

    def spawn(self, name: str, *command: str, pass_fds: Sequence[int] = ()) -> None:
        with (self.local / f"{name}.out").open("wb") as output:
            self.daemons[name] = subprocess.Popen(
                command,
                env=self.environment,
                cwd=self.local,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=pass_fds,
            )

    def wait_until(self, event: str, happened: Callable[[], bool]) -> None:
        deadline = time.monotonic() + self.start_timeout
        while True:
            for name, daemon in self.daemons.items():
                if daemon.poll() is not None:
                    raise StartError(f"{name} stopped:\n{self._last_lines(name)}")
            if happened():
                return
            if time.monotonic() > deadline:
                logs = "\n".join(self._last_lines(name) for name in self.daemons)
                raise StartError(f"gave up waiting until {event}:\n{logs}")
            if select.select(self.stop_requests, [], [], self.poll_seconds)[0]:
                raise InterruptedError

    def ask(self, *command: str) -> str:
        result = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        if result.returncode != 0:
            raise StartError(f"{command[0]} failed: {result.stderr.strip()}")
        return result.stdout

    def _all_nodes_idle(self) -> bool:
        states = self.ask("sinfo", "--noheader", "--Node", "--partition=gpu", "--format=%t")
        return states.split() == ["idle"] * self.shape.nodes

    def _last_lines(self, name: str) -> str:
        text = (self.local / f"{name}.out").read_text(errors="replace")
        return "\n".join(text.splitlines()[-10:])


class LoopbackCluster(Cluster):
    """Every daemon on this machine."""

    def start(self) -> None:
        port = self._claim_ports()
        write_files(self.shape, self.folder, port, self.environment)
        # Slurm asks no more of a GPU than that its device file exists.
        for number in range(self.shape.most_gpus):
            (self.folder / f"placeholder-gpu{number}").symlink_to(os.devnull)
        self.start_munge()
        if self.shape.accounting:
            start_accounting(self, port + self.shape.nodes + 1)
        self.start_controller(port)
        for name in self.shape.node_names:
            self.start_node(name)
        self.wait_until_ready()

    def _claim_ports(self) -> int:
        """An abstract socket holds the block against other sandboxes, whoever runs them."""
        self.port_lock = socket.socket(socket.AF_UNIX)
        blocks = list(range(FIRST_PORT, LAST_PORT, PORTS_PER_SANDBOX))
        random.shuffle(blocks)
        for first in blocks:
            if all(is_free(first + offset) for offset in range(self.shape.nodes + 2)):
                try:
                    self.port_lock.bind(f"\0rankfit-sandbox-{first}")
                except OSError:
                    continue
                return first
        raise StartError(f"no ports from {FIRST_PORT} to {LAST_PORT} are free")
