"""Draws jobs as people write them: a header, a way to submit it, and its launch lines.

It also draws clusters whose nodes differ.
"""

import random
from dataclasses import dataclass

# Of each group, at most one entry is drawn. The first number is the chance of that.
NODES = (0.35, ["-N1", "--nodes=1", "-N2", "--nodes=2", "-N3", "--nodes=1-2", "-w node[1-2]"])
TASKS = (
    0.6,
    [f"-n{count}" for count in (1, 2, 3, 4, 6, 8)]
    + [f"--ntasks-per-node={count}" for count in (1, 1, 2, 3, 4, 4)]
    + ["--ntasks=8 --ntasks-per-node=4", "--ntasks-per-gpu=1", "--ntasks-per-gpu=2"],
)
GPUS = (
    0.98,
    [
        "--gres=gpu",
        "--gres=gpu:1",
        "--gres=gpu:2",
        "--gres=gpu:3",
        "--gres=gpu:4",
        "--gres=gpu:4",
        "--gres=gpu:a100:2",
        "--gpus-per-node=2",
        "--gpus-per-node=a100:4",
        "-G1",
        "--gpus=2",
        "--gpus=4",
        "--gpus=a100:6",
        "--gpus=6",
        "--gpus=8",
        "--gpus=8 --gpus-per-node=4",
        "--gpus-per-task=1",
        "--gpus-per-task=1",
        "--gpus-per-task=2",
        "--gpus-per-task=4",
        "--gpus=4 --gpus-per-task=1",
        "--sockets-per-node=1 --gpus-per-socket=2",
    ],
)
CPUS = (
    0.6,
    [f"-c{count}" for count in (1, 2, 3, 4, 8)]
    + [f"--cpus-per-task={count}" for count in (2, 6, 12, 24, 32)]
    + [f"--cpus-per-gpu={count}" for count in (1, 2, 3, 8)]
    + ["--mincpus=6", "--mincpus=20"],
)
MEMORY = (
    0.4,
    [
        "--mem=1G",
        "--mem=16G",
        "--mem=0",
        "--mem-per-gpu=2G",
        "--mem-per-gpu=12G",
        "--mem-per-cpu=200M",
        "--mem-per-cpu=1G",
        "--mem-per-cpu=3G",
        "--mem-per-cpu=8G",
    ],
)
THREADS = (0.2, ["--hint=nomultithread", "--hint=multithread", "--threads-per-core=1"])
BINDING = (
    0.2,
    ["--gpu-bind=closest", "--gpu-bind=none", "--gpu-bind=single:1", "--gpu-bind=map_gpu:1,0"],
)
OTHER = (
    0.2,
    [
        "--exclusive",
        "--exclusive",
        "--exclusive=user",
        "--overcommit",
        "--export=NONE",
        "--gres-flags=enforce-binding",
        "--distribution=cyclic",
        "--ntasks-per-core=1",
    ],
)
# For a cluster whose nodes differ.
PLACES = (0.3, ["-Ceven", "-Codd", "-Cfirst|even", "-xnode1", "-xnode[2-3]", "-wnode2", "-wnode3"])
MORE_GPUS = (0.2, ["--gres=gpu:8", "--gpus=12", "--gpus-per-node=6", "--gres=gpu:v100:2"])
GPUS_OF_NODES = ["a100:1", "a100:2", "a100:4", "a100:4", "a100:8", "v100:4", "a100:2,a100_1g.5gb:4"]

# A step's flags. With a leading "2x", two such steps must run at the same time.
WHOLE_JOB_STEPS = ["", "", "-c$SLURM_CPUS_PER_TASK", "-n$SLURM_NTASKS"]
STEPS = [
    *WHOLE_JOB_STEPS,
    "-n1",
    "-n2",
    "-n4",
    "-N1 -n1",
    "-N1",
    "--ntasks-per-node=1",
    "--ntasks-per-node=2",
    "-c1",
    "-c2",
    "-c8",
    "--exact",
    "--overlap -n1",
    "--mem-per-cpu=500M",
    "--gpus-per-task=1",
    "--gpu-bind=single:1",
    "2x --exact -N1 -n1 --gres=gpu:1 --mem=100M",
    "2x --exclusive -N1 -n1 -c1 --gpus=1 --mem=100M",
]


@dataclass(frozen=True)
class Job:
    command: str
    flags: list[str]
    steps: list[str]
    workers: int

    def __str__(self):
        return f"{self.command} {' '.join(self.flags)} --dp-workers={self.workers}; {self.steps}"

    def has(self, *beginnings):
        return any(flag.startswith(beginnings) for flag in self.flags)


def draw(seed, nodes_differ=False):
    dice = random.Random(seed)
    flags = []
    groups = [NODES, TASKS, GPUS, CPUS, MEMORY, THREADS, BINDING, OTHER]
    if nodes_differ:
        groups.append(PLACES)
        if dice.random() < MORE_GPUS[0]:
            groups[groups.index(GPUS)] = (1, MORE_GPUS[1])
    for chance, entries in groups:
        if dice.random() < chance:
            flags += dice.choice(entries).split()
    command = dice.choice(["sbatch"] * 4 + ["salloc", "srun"])
    steps = [""] if command == "srun" else list(dict.fromkeys(dice.choices(STEPS, k=2)))
    return Job(command, flags, steps, dice.choice([0, 1, 2, 3, 4, 6, 6, 7, 8, 12]))


def draw_nodes(seed):
    """Values for the sandbox's --node."""
    dice = random.Random(f"cluster {seed}")
    threads = dice.choice([[1], [2], [1, 2]])
    return [
        f"cpus={dice.choice([8, 16, 32, 32, 64, 96])} threads={dice.choice(threads)} "
        f"memory={dice.choice([32, 64, 256]) * 1024} gpus={dice.choice(GPUS_OF_NODES)} "
        f"features={'first' if number == 1 else 'odd' if number % 2 else 'even'}"
        for number in range(1, dice.randint(3, 4) + 1)
    ]
