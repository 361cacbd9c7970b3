"""What the plugins add to a submission: inside slurmctld, and to the whole of sbatch."""

import subprocess
import tempfile
import time
from pathlib import Path

from commands import Command, medians, sandbox
from harness import BUILD, Targets

ROUNDS = 300
SITE = "PartitionName=gpu Default=YES Nodes=512 CpusPerNode=32 GpusPerNode=4\n"
OPTION = "_SLURM_SPANK_OPTION_rankfit_dp_"
# Each job's SPANK variables, the CPUs that it must get, and the target in microseconds.
JOBS = {
    "two worlds of 4": ([f"{OPTION}world_sizes=4,4", f"{OPTION}workers=6"], 50, 20),
    "one world of 8": ([f"{OPTION}world_sizes=8", f"{OPTION}workers=6"], 48, 20),
    "one world of 1024": ([f"{OPTION}world_sizes=1024", f"{OPTION}workers=6"], 6144, 20),
    "worlds of 4, 2, 1, 1": ([f"{OPTION}world_sizes=4,2,1,1", f"{OPTION}workers=6"], 50, 20),
    "a job without a request": (["_SLURM_SPANK_OPTION_other_image=debian"], 0, 1),
}


def time_job_submit(targets: Targets) -> None:
    timer = BUILD / "contrib/bench/job_submit/time_job_submit"
    plugin = BUILD / "plugin/job_submit_rankfit.so"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rankfit.conf").write_text(SITE)
        time.sleep(2.5)  # a file younger than 2 s is read again for each job
        for name, (variables, cpus, target) in JOBS.items():
            figure, granted = subprocess.check_output(
                [timer, plugin, *variables], env={"SLURM_CONF": f"{folder}/slurm.conf"}, text=True
            ).split()
            if int(granted) != cpus:
                raise SystemExit(f"{name} got {granted} CPUs, not {cpus}")
            targets.at_most(f"job_submit: {name}", float(figure), target, "us")


def time_sbatch(targets: Targets) -> None:
    sbatch = "sbatch --test-only --wrap=true"
    request = f"{sbatch} --dp-world-sizes=4,4 --dp-workers=6"
    flags = f"{sbatch} --nodes=2 --ntasks-per-node=1 --cpus-per-task=25 --gres=gpu:4"
    with sandbox() as with_plugins, sandbox("--no-plugins") as without:
        time.sleep(2.5)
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
