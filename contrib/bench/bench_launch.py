"""How long `rankfit run` takes to start and end an empty command, in a job and outside one."""

import os

from commands import Command, medians, sandbox
from harness import BUILD, Targets

RANKFIT = BUILD / "cli/rankfit"
SHELL_LOOP = "for rank in 0 1 2 3; do RANK=$rank WORLD_SIZE=4 /bin/true & done; wait"


def time_in_allocation(targets: Targets) -> None:
    request = "salloc --quiet --dp-world-sizes=8 --dp-workers=6"
    flags = "salloc --quiet --nodes=2 --ntasks-per-node=4 --cpus-per-task=6 --gres=gpu:4"
    with sandbox(within=request) as planned, sandbox("--no-plugins", within=flags) as plain:
        times = medians(
            {
                "srun, no plugins": Command("srun /bin/true", plain),
                "srun": Command("srun /bin/true", planned),
                "rankfit run": Command(f"{RANKFIT} run -- /bin/true", planned),
            },
            rounds=41,
        )
    ratio = times["rankfit run"] / times["srun, no plugins"]
    targets.at_most("8 ranks on 2 nodes: rankfit run / bare srun", ratio, 1.2)


def time_on_workstation(targets: Targets) -> None:
    # With RANKFIT_BACKEND=mpi the time would be mpiexec's.
    plain = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("SLURM_", "RANKFIT_"))
    }
    plain["CUDA_VISIBLE_DEVICES"] = ""
    times = medians(
        {
            "shell loop": Command(f"sh -c '{SHELL_LOOP}'", plain),
            "rankfit run": Command(f"{RANKFIT} run --dp-world-sizes=4 -- /bin/true", plain),
            "torchrun": Command("torchrun --nproc-per-node=4 --no-python /bin/true", plain),
        },
        rounds=11,
    )
    ratio = times["torchrun"] / times["rankfit run"]
    targets.at_least("4 ranks on a workstation: torchrun / rankfit run", ratio, 50)


def main() -> None:
    targets = Targets()
    time_in_allocation(targets)
    time_on_workstation(targets)
    targets.exit()


if __name__ == "__main__":
    main()
