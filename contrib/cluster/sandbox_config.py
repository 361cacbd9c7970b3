"""The files and the environment that describe one sandbox."""

import ipaddress
import os
import shutil
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

BUILD = Path(__file__).resolve().parents[2] / "build"
DAEMON_PATH = "/usr/local/sbin:/usr/sbin:/sbin"
# A virtual machine's own files, which are slow or do not work in the folder that all share.
VM_LOCAL = Path("/run/sandbox")
VM_SOCKETS = 2
VM_PORT = 6817


@dataclass(frozen=True)
class Node:
    cpus: int
    threads: int
    memory: int
    gpus: list[tuple[str, int]]  # A type may be empty.
    features: str = ""


@dataclass(frozen=True)
class Shape:
    nodes: int
    cpus: int
    threads_per_core: int
    gpus: int
    gpu_type: str
    shards: int
    memory: int
    real_cpus: bool
    cgroups: bool
    plugins: bool
    accounting: bool
    installed: Optional[Path]
    slurm_lines: list[str]
    rankfit_lines: list[str]
    files: list[Path]
    shares: list[Path]
    unlike_nodes: list[Node]

    @property
    def node_list(self) -> list[Node]:
        usual = Node(self.cpus, self.threads_per_core, self.memory, [(self.gpu_type, self.gpus)])
        return self.unlike_nodes or [usual] * self.nodes

    @property
    def most_gpus(self) -> int:
        return max(sum(count for _, count in node.gpus) for node in self.node_list)

    @property
    def plugin_folder(self) -> Path:
        return self.installed or BUILD / "plugin"

    @property
    def node_names(self) -> list[str]:
        return [f"node{number}" for number in range(1, self.nodes + 1)]

    @property
    def sockets(self) -> int:
        return VM_SOCKETS if self.cgroups else 1

    @property
    def cores_per_socket(self) -> int:
        return self.cpus // self.threads_per_core // self.sockets

    def address(self, number: int) -> str:
        """Of that node. The virtual machines' network reaches nothing else."""
        return f"10.0.0.{number}" if self.cgroups else "127.0.0.1"

    def local_folder(self, folder: Path) -> Path:
        """For the daemons' sockets and state."""
        return VM_LOCAL if self.cgroups else folder


def host_name_is_loopback() -> bool:
    try:
        # The lookup that Slurm makes. It also fails where loopback is the only interface.
        found = socket.getaddrinfo(
            socket.gethostname(), None, socket.AF_INET, flags=socket.AI_ADDRCONFIG
        )
    except OSError:
        return False
    return all(ipaddress.ip_address(entry[4][0]).is_loopback for entry in found)


def make_environment(shape: Shape, folder: Path) -> dict[str, str]:
    """For the daemons and for the user's command alike."""
    foreign = ("SLURM", "SBATCH_", "SALLOC_", "SRUN_", "SQUEUE_", "SINFO_", "SCANCEL_", "PMIX_")
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(foreign)
    }
    environment["PATH"] = f"{os.environ.get('PATH', os.defpath)}:{DAEMON_PATH}"
    if not shape.installed:
        for name, part in (("PATH", "cli"), ("PYTHONPATH", "python")):
            environment[name] = ":".join(filter(None, [str(BUILD / part), environment.get(name)]))
    interface = "eth0" if shape.cgroups else "lo"
    environment.update(
        SLURM_CONF=str(folder / "slurm.conf"),
        RANKFIT_BACKEND="mpi",
        # The nodes share a host name, which crashes Open MPI's shared memory.
        OMPI_MCA_pml="ob1",
        OMPI_MCA_btl="self,tcp",
        OMPI_MCA_btl_tcp_if_include=interface,
        OMPI_MCA_oob_tcp_if_include=interface,
        PMIX_MCA_gds="hash",
        GLOO_SOCKET_IFNAME=interface,
    )
    if not shape.cgroups and not host_name_is_loopback():
        # Slurm can listen on every address or on the host name's, and on no other.
        (folder / "hosts").write_text("127.0.0.1 localhost\n")
        environment.update(
            LD_PRELOAD=f"libnss_wrapper.so {os.environ.get('LD_PRELOAD', '')}".strip(),
            NSS_WRAPPER_HOSTNAME="localhost",
            NSS_WRAPPER_HOSTS=str(folder / "hosts"),
        )
    return environment


def slurm_plugin_folder() -> str:
    candidates = ("usr/lib*/*/slurm-wlm", "usr/lib*/slurm", "usr/local/lib*/slurm")
    for pattern in candidates:
        for folder in Path("/").glob(pattern):
            if (folder / "select_cons_tres.so").exists():
                return str(folder)
    raise FileNotFoundError("Slurm's plugins are not installed; install slurm-wlm-basic-plugins")


def slurm_year(environment: dict[str, str]) -> int:
    """22 for Slurm 22.05."""
    version = subprocess.run(
        ["slurmd", "-V"], env=environment, check=True, capture_output=True, text=True
    ).stdout
    return int(version.split()[1].split(".")[0])


def hardware(shape: Shape, node: Node, environment: dict[str, str]) -> str:
    if not shape.real_cpus:
        cores = node.cpus // node.threads // shape.sockets
        return f"Sockets={shape.sockets} CoresPerSocket={cores} ThreadsPerCore={node.threads}"
    measured = subprocess.run(
        ["slurmd", "-C"], env=environment, check=True, capture_output=True, text=True
    ).stdout.split()
    kept = ("CPUs=", "Boards=", "SocketsPerBoard=", "CoresPerSocket=", "ThreadsPerCore=")
    return " ".join(word for word in measured if word.startswith(kept))


def loopback_settings(shape: Shape, environment: dict[str, str]) -> dict[str, str]:
    """For daemons that share this machine, as any user."""
    host = environment.get("NSS_WRAPPER_HOSTNAME", socket.gethostname()).split(".")[0]
    return {
        "SlurmctldHost": f"{host}(127.0.0.1)",
        "SlurmUser": str(os.geteuid()),
        "SlurmdUser": str(os.geteuid()),
        "CommunicationParameters": "NoInAddrAny,NoCtldInAddrAny",
        "SlurmdParameters": "config_overrides",
        "ProctrackType": "proctrack/linuxproc",
        "TaskPlugin": "task/affinity" if shape.real_cpus else "task/none",
        "KillWait": "5",
    }


def cgroup_settings(shape: Shape) -> dict[str, str]:
    """For daemons that each have a virtual machine, as root."""
    return {
        "SlurmctldHost": f"node1({shape.address(1)})",
        "ProctrackType": "proctrack/cgroup",
        "TaskPlugin": "task/cgroup,task/affinity",
        "JobAcctGatherType": "jobacct_gather/cgroup",
        "PrologFlags": "Contain",
        # Emulation on a busy machine is slow enough to pass Slurm's usual deadlines.
        "MessageTimeout": "60",
        "BatchStartTimeout": "120",
        "UnkillableStepTimeout": "300",
    }


def slurm_settings(
    shape: Shape, folder: Path, port: int, environment: dict[str, str]
) -> dict[str, str]:
    local = shape.local_folder(folder)
    settings = {
        # Each sandbox counts its jobs from 1, and reports are kept by job and cluster.
        "ClusterName": folder.name.removeprefix("rankfit-"),
        "SlurmctldPort": str(port),
        "AuthInfo": f"socket={local}/munge.socket",
        # Ours first, as a package may have put another rankfit into Slurm's folder.
        "PluginDir": f"{shape.plugin_folder}:{slurm_plugin_folder()}",
        "PlugStackConfig": f"{folder}/plugstack.conf",
        "StateSaveLocation": f"{local}/state",
        "SlurmctldPidFile": f"{local}/slurmctld.pid",
        "SlurmctldLogFile": f"{folder}/slurmctld.log",
        "SlurmdPidFile": f"{local}/%n/slurmd.pid",
        "SlurmdLogFile": f"{folder}/%n/slurmd.log",
        "SlurmdSpoolDir": f"{local}/%n/spool",
        "TmpFS": f"{local}/%n/tmp",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_Core_Memory",
        "SchedulerParameters": "batch_sched_delay=0,sched_interval=1,sched_min_interval=0",
        "DefMemPerCPU": str(max(1, min(1024, shape.memory // shape.cpus))),
        "GresTypes": "gpu,shard" if shape.shards else "gpu",
        "MpiDefault": "pmix" if Path(slurm_plugin_folder(), "mpi_pmix.so").exists() else "pmi2",
        "MailProg": "/bin/true",
        "ReturnToService": "2",
    }
    settings |= cgroup_settings(shape) if shape.cgroups else loopback_settings(shape, environment)
    if shape.accounting:
        settings |= {
            "AccountingStorageType": "accounting_storage/slurmdbd",
            "AccountingStorageHost": "127.0.0.1",
            "AccountingStoragePort": str(port + shape.nodes + 1),
            "AccountingStoragePass": f"{local}/munge.socket",
            "AccountingStorageEnforce": "limits,qos",
            "AccountingStorageTRES": "gres/gpu",
        }
    if shape.plugins:
        settings["JobSubmitPlugins"] = "rankfit"
    return settings


def slurm_conf(shape: Shape, folder: Path, port: int, environment: dict[str, str]) -> list[str]:
    replaced = {line.split("=")[0].strip().lower() for line in shape.slurm_lines}
    lines = [
        f"{key}={value}"
        for key, value in slurm_settings(shape, folder, port, environment).items()
        if key.lower() not in replaced
    ]
    for number, (name, node) in enumerate(zip(shape.node_names, shape.node_list), 1):
        gres = [f"gpu:{kind}:{count}" if kind else f"gpu:{count}" for kind, count in node.gpus]
        gres += [f"shard:{shape.shards * shape.gpus}"] if shape.shards else []
        lines.append(
            f"NodeName={name} NodeAddr={shape.address(number)} Port={port + number} "
            f"{hardware(shape, node, environment)} RealMemory={node.memory} Gres={','.join(gres)}"
            + (f" Features={node.features}" if node.features else "")
        )
    lines.append(f"PartitionName=gpu Nodes={','.join(shape.node_names)} Default=YES State=UP")
    return lines + [line for line in shape.slurm_lines if not line.endswith("=")]


def cgroup_conf(shape: Shape, environment: dict[str, str]) -> list[str]:
    if shape.cgroups:
        limits = [f"Constrain{what}=yes" for what in ("Cores", "Devices", "RAMSpace", "SwapSpace")]
        # slurmd then makes the scope that it would ask systemd for, and the machine needs none.
        return ["CgroupPlugin=cgroup/v2", "IgnoreSystemd=yes", *limits]
    # Left to itself, slurmd makes cgroups even if no plugin uses them. Before 24.05 it cannot be
    # told not to, but the plugin for version 1 then does nothing.
    return ["CgroupPlugin=disabled" if slurm_year(environment) >= 24 else "CgroupPlugin=cgroup/v1"]


def gpu_line(kind: str) -> str:
    return f"Name=gpu Type={kind}" if kind else "Name=gpu"


def gres_conf(shape: Shape, folder: Path) -> list[str]:
    shards = [f"Name=shard Count={shape.shards * shape.gpus}"] if shape.shards else []
    lines = []
    if not shape.cgroups:
        for name, node in zip(shape.node_names, shape.node_list):
            first = 0
            for kind, count in node.gpus:
                files = f"{folder}/placeholder-gpu[{first}-{first + count - 1}]"
                lines.append(f"NodeName={name} {gpu_line(kind)} File={files}")
                first += count
        return lines + shards
    for number in range(shape.gpus):
        first = number * shape.sockets // shape.gpus * shape.cores_per_socket
        last = first + shape.cores_per_socket - 1
        lines.append(f"{gpu_line(shape.gpu_type)} File=/dev/nvidia{number} Cores={first}-{last}")
    return lines + shards


def write_files(shape: Shape, folder: Path, port: int, environment: dict[str, str]) -> None:
    """slurmctld listens on `port`, and the nodes on those after it."""
    plugin = f"required {shape.plugin_folder}/spank_rankfit.so"
    for name, lines in {
        "slurm.conf": slurm_conf(shape, folder, port, environment),
        "cgroup.conf": cgroup_conf(shape, environment),
        "gres.conf": gres_conf(shape, folder),
        "plugstack.conf": [plugin] if shape.plugins else [],
    }.items():
        (folder / name).write_text("".join(f"{line}\n" for line in lines))
    if shape.rankfit_lines:
        (folder / "rankfit.conf").write_text("".join(f"{line}\n" for line in shape.rankfit_lines))
    for name in shape.node_names:
        (folder / name).mkdir()
    (folder / "munge.key").touch(mode=0o600)
    (folder / "munge.key").write_bytes(os.urandom(128))
    for path in shape.files:
        shutil.copy(path, folder)
