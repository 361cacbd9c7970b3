"""What the plugins add to a submission: inside slurmctld, and to the whole of sbatch."""

import subprocess
import tempfile

from commands import Command, medians, sandbox
from harness import BUILD, Targets

ROUNDS = 300
SHAPES, NODES_OF_SHAPE, NODES_OF_RACK = 20, 500, 50
OPTION = "_SLURM_SPANK_OPTION_rankfit_dp_"
WORKERS = f"{OPTION}workers=6"
TARGET = 50
# Each job's words for the timer, the CPUs that it must get, and the target in microseconds.
JOBS = {
    "one world of 8": (f"{OPTION}world_sizes=8 {WORKERS}", 48, TARGET),
    "two worlds of 4": (f"{OPTION}world_sizes=4,4 {WORKERS}", 48, TARGET),
    "worlds of 4, 2, 1, 1": (f"{OPTION}world_sizes=4,2,1,1 {WORKERS}", 48, TARGET),
    "one world of 1024": (f"{OPTION}world_sizes=1024 {WORKERS}", 6144, TARGET),
    "a job that keeps its tasks": (f"{WORKERS} --gpus=2", 12, TARGET),
    "a world of 2 with --constraint and --exclude": (
        f"{OPTION}world_sizes=2 {WORKERS} --constraint=ib&(rack3|rack90|rack170) "
        "--exclude=n[00101-00110],n04500",
        12,
        TARGET,
    ),
    "a world of 4 on whole nodes": (f"{OPTION}world_sizes=4 {WORKERS} --exclusive", 32, TARGET),
    "a job without a request": ("_SLURM_SPANK_OPTION_other_image=debian", 0, 1),
}


def describe_nodes() -> str:
    """They have no daemons. Each rack is a feature, as sites have it."""
    lines = []
    for rack, first in enumerate(range(1, SHAPES * NODES_OF_SHAPE, NODES_OF_RACK)):
        shape = first // NODES_OF_SHAPE
        gpus, cpus = (1, 2, 4, 8)[shape % 4], (32, 48, 64, 96, 128)[shape // 4]
        lines.append(
            f"NodeName=n[{first:05}-{first + NODES_OF_RACK - 1:05}] State=DOWN CPUs={cpus} "
            f"NodeAddr=127.0.0.1 RealMemory={cpus * 4096} Gres=gpu:type{shape // 4}:{gpus} "
            f"Features=ib,rack{rack}"
        )
    nodes = f"n[00001-{SHAPES * NODES_OF_SHAPE:05}]"
    return "\n".join([*lines, f"PartitionName=all Nodes={nodes} Default=YES\n"])


def time_job_submit(targets: Targets) -> None:
    timer = BUILD / "contrib/bench/job_submit/time_job_submit"
    plugin = BUILD / "plugin/job_submit_rankfit.so"
    with tempfile.NamedTemporaryFile("w") as nodes:
        nodes.write(describe_nodes())
        nodes.flush()
        with sandbox(f"--no-plugins --slurm-conf 'Include {nodes.name}'") as environment:
            for name, (words, cpus, target) in JOBS.items():
                figure, granted = subprocess.check_output(
                    [timer, plugin, *words.split()], env=environment, text=True
                ).split()
                if int(granted) != cpus:
                    raise SystemExit(f"{name} got {granted} CPUs, not {cpus}")
                targets.at_most(f"job_submit: {name}", float(figure), target, "us")


def time_sbatch(targets: Targets) -> None:
    sbatch = "sbatch --test-only --wrap=true"
    request = f"{sbatch} --dp-world-sizes=4,4 --dp-workers=6"
    flags = f"{sbatch} --nodes=2 --ntasks-per-node=1 --cpus-per-task=25 --gres=gpu:4"
    with sandbox() as with_plugins, sandbox("--no-plugins") as without:
        times = medians(
            {
                "plain flags, no plugins": Command(flags, without),
                "plain flags": Command(flags, with_plugins),
                "--dp- options": Command(request, with_plugins),
            },
            ROUNDS,
        )
    for name in ("plain flags", "--dp- options"):
        ratio = times[name] / times["plain flags, no plugins"]
        targets.at_most(f"sbatch --test-only: {name} / no plugins", ratio, 1.1)


def main() -> None:
    targets = Targets()
    time_job_submit(targets)
    time_sbatch(targets)
    targets.exit()


if __name__ == "__main__":
    main()
