"""What root runs in each virtual machine: the node's daemons, and on node1 the user's command."""

import os
import pickle
import shutil
import signal
import stat
import sys
from pathlib import Path

from sandbox_cluster import Cluster, StartError
from sandbox_config import VM_PORT
from sandbox_serve import serve_command

CGROUPS = Path("/sys/fs/cgroup")
NVIDIA_MAJOR = 195


def make_cgroups() -> None:
    """As systemd would. This process, and so each daemon, becomes a service of system.slice."""
    service = CGROUPS / "system.slice/sandbox.service"
    service.mkdir(parents=True)
    for parent in (CGROUPS, service.parent):
        (parent / "cgroup.subtree_control").write_text("+cpuset +cpu +memory +pids")
    (service / "cgroup.procs").write_text("0")


class Guest(Cluster):
    start_timeout = 600
    poll_seconds = 0.5

    def start(self) -> None:
        name = os.uname().nodename
        make_cgroups()
        self._make_files()
        self.start_munge()
        if name != "node1":
            self.start_node(name)
            return
        self.start_controller(VM_PORT)
        self.start_node(name)
        # Asking sinfo all that time would take half of the machine from slurmd.
        self.wait_until("slurmd listens", lambda: self.is_listening(VM_PORT + 1))
        self.wait_until_ready()
        (self.folder / "ready").touch()

    def _make_files(self) -> None:
        # With no driver behind it, opening one gives ENXIO, or EPERM where a cgroup denies it.
        for number in range(self.shape.gpus):
            os.mknod(f"/dev/nvidia{number}", stat.S_IFCHR, os.makedev(NVIDIA_MAJOR, number))
            os.chmod(f"/dev/nvidia{number}", 0o666)
        nodes = enumerate(self.shape.node_names, 1)
        hosts = "".join(f"{self.shape.address(number)} {name}\n" for number, name in nodes)
        Path("/etc/hosts").unlink(missing_ok=True)
        Path("/etc/hosts").write_text(f"127.0.0.1 localhost\n{hosts}")
        self.local.mkdir()
        shutil.copy(self.folder / "munge.key", self.local)


def main(folder: Path) -> None:
    shape, environment = pickle.loads((folder / "guest.pickle").read_bytes())
    try:
        Guest(shape, folder, environment).start()
    except StartError as error:
        sys.exit(str(error))
    if os.uname().nodename == "node1":
        serve_command(shape.shares[0], environment)
    signal.pause()  # until the host ends this machine


if __name__ == "__main__":
    main(Path(sys.argv[1]))
