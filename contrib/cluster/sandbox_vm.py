"""The host's side of --cgroups: one qemu for each node.

A machine has no disk. It boots Debian's kernel, and its root is this machine's, read over 9p with
its own changes kept in memory. So it runs the very Slurm, build and PyTorch that are here. A few
folders are shared both ways. vm_init sets that up and starts sandbox_guest.py, which starts the
daemons. Two machines are joined by a socket pair, so this machine's network has no part in it.
"""

import os
import pickle
import re
import socket
import subprocess
import sys
from pathlib import Path

from sandbox_cluster import Cluster
from sandbox_config import VM_PORT, Shape, write_files

HERE = Path(__file__).resolve().parent
# For the kernel, the daemons and the changes to the root, beside what Slurm hands out.
SYSTEM_MEMORY_MIB = 1024
KERNEL_OPTIONS = (
    "rdinit=/vm_init console=ttyS0 loglevel=1 panic=-1 net.ifnames=0 ipv6.disable=1",
    # An emulated CPU may stand still for long, which is no fault of its clock or of the kernel.
    "tsc=reliable no_timer_check nowatchdog rcupdate.rcu_cpu_stall_suppress=1",
    # qemu translates a library anew for each address that it is loaded at.
    "norandmaps",
    # These only cost time here.
    "mitigations=off init_on_alloc=0 numa_balancing=disable audit=0 apparmor=0 cryptomgr.notests",
    "transparent_hugepage=never noautogroup psi=0 thash_entries=1024",
)


def records_folder(environment: dict[str, str]) -> Path:
    state = environment.get("XDG_STATE_HOME", "")
    return (Path(state) if os.path.isabs(state) else Path.home() / ".local/state") / "rankfit"


def clock_options() -> list[str]:
    """A machine's cycle counter is this one's, whose rate Linux shows as half of its BogoMIPS.

    Left to measure the rate on a busy host, a kernel can be wrong several times over. Its clock
    then runs away, and the other node refuses its credentials.
    """
    found = re.search(r"^bogomips\s*: ([\d.]+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return [f"tsc_early_khz={round(float(found[1]) * 500)}"] if found else []


def export(tag: str, folder: Path, *options: str) -> list[str]:
    path = str(folder).replace(",", ",,")
    fixed = f"local,mount_tag={tag},path={path},security_model=none,multidevs=remap"
    return ["-virtfs", ",".join([fixed, *options])]


def hardware(shape: Shape) -> list[str]:
    topology = f"sockets={shape.sockets},cores={shape.cores_per_socket}"
    memory = (shape.memory + SYSTEM_MEMORY_MIB) // shape.sockets
    options = [
        # With a thread for each CPU, those that spin on a lock keep its holder from running.
        *("-accel", "tcg,thread=single"),
        # It has threads, and all that NumPy needs. Emulated AVX would be slower than none.
        *("-cpu", "Nehalem"),
        *("-smp", f"{shape.cpus},{topology},threads={shape.threads_per_core}"),
        *("-m", f"{memory * shape.sockets}M"),
    ]
    cpus = shape.cpus // shape.sockets
    for number in range(shape.sockets):
        own_cpus = f"{number * cpus}-{(number + 1) * cpus - 1}"
        options += ["-object", f"memory-backend-ram,id=memory{number},size={memory}M"]
        options += ["-numa", f"node,memdev=memory{number},cpus={own_cpus}"]
    return options


class VirtualCluster(Cluster):
    start_timeout = 900
    poll_seconds = 0.1

    def __init__(
        self, shape: Shape, folder: Path, environment: dict[str, str], relay: socket.socket
    ) -> None:
        super().__init__(shape, folder, environment)
        self.local = folder
        self.kernel = Path(environment.pop("RANKFIT_KERNEL"))
        self.relay = relay
        self.cable = socket.socketpair()

    def start(self) -> None:
        write_files(self.shape, self.folder, VM_PORT, self.environment)
        shares = self._shared_folders()
        self._write_boot_files(shares)
        for number, name in enumerate(self.shape.node_names, 1):
            self._boot(number, name, shares)
        # Only qemu holds it now, so the command's relay notices if the machine ends.
        self.relay.close()
        self.wait_until("the machines have booted", (self.folder / "ready").exists)

    def _shared_folders(self) -> list[Path]:
        """None lies within another."""
        records = records_folder(self.environment)
        wanted = {self.folder.resolve(), *self.shape.shares}
        try:
            records.mkdir(mode=0o700, parents=True, exist_ok=True)
            wanted.add(records.resolve())
        except OSError:
            pass  # The user has no home. rankfit says so if a job has records to keep.
        return sorted(path for path in wanted if wanted.isdisjoint(path.parents))

    def _write_boot_files(self, shares: list[Path]) -> None:
        init = subprocess.run(
            ["busybox", "cpio", "-o", "-H", "newc"],
            input=b"vm_init\n",
            cwd=HERE,
            check=True,
            capture_output=True,
        ).stdout
        (self.folder / "initrd").write_bytes((self.kernel / "initrd.cpio").read_bytes() + init)
        (self.folder / "shares").write_bytes(b"".join(bytes(path) + b"\n" for path in shares))
        (self.folder / "guest").write_text(f"{sys.executable}\n{HERE}/sandbox_guest.py\n")
        # The environment may hold the user's secrets.
        (self.folder / "guest.pickle").touch(mode=0o600)
        (self.folder / "guest.pickle").write_bytes(pickle.dumps((self.shape, self.environment)))

    def _boot(self, number: int, name: str, shares: list[Path]) -> None:
        # The kernel hands these to vm_init as variables.
        variables = f"folder={self.folder} node={name} address={self.shape.address(number)}"
        descriptors = [self.cable[number - 1].fileno()]
        command = [
            # A busy Linux shares its CPUs out by session, and each machine needs a whole share.
            *("setsid", "setpriv", "--pdeathsig", "KILL", "qemu-system-x86_64"),
            *("-nodefaults", "-no-user-config", "-no-reboot", "-display", "none"),
            *("-serial", "stdio", "-kernel", f"{self.kernel}/vmlinuz"),
            *("-initrd", f"{self.folder}/initrd"),
            *("-append", " ".join([*KERNEL_OPTIONS, *clock_options(), variables])),
            *("-netdev", f"socket,id=cable,fd={descriptors[0]}"),
            *("-device", f"virtio-net-pci,netdev=cable,mac=52:54:00:00:00:{number:02x},romfile="),
            *hardware(self.shape),
            *export("root", Path("/"), "readonly=on"),
        ]
        for index, path in enumerate(shares):
            command += export(f"share{index}", path)
        if number == 1:
            descriptors.append(self.relay.fileno())
            command += ["-chardev", f"socket,id=relay,fd={self.relay.fileno()}"]
            command += ["-device", "virtio-serial-pci", "-device", "virtserialport,chardev=relay"]
        self.spawn(name, *command, pass_fds=descriptors)
