"""usage: agreement.py SEED COUNT

Gives random requests to `rankfit plan` and to sbatch. Both must refuse with the same words, or
Slurm must hold the job that the command has planned.
"""

import json
import random
import re
import subprocess
import sys

# Of each group, at most one flag is drawn: its chance, then each flag with its values.
GROUPS = [
    (0.7, {"dp-workers": range(13)}),
    (0.2, {"dp-rank-cpus": range(4)}),
    (0.15, {"dp-tensor-parallel": [2, 4], "dp-pipeline-parallel": [2, 4]}),
    (0.2, {"dp-global-batch": [48, 64, 100], "dp-micro-batch": [1, 8]}),
    (0.25, {"nodes": [1, 2, 3, "1-2", "2-4"]}),
    (0.25, {"ntasks": [1, 2, 4, 8], "ntasks-per-node": [1, 2, 4]}),
    (0.3, {"gres": ["gpu", "gpu:2", "gpu:4", "gpu:5"], "gpus": [2, 4, 8], "gpus-per-node": [2, 4]}),
    (0.3, {"cpus-per-task": [1, 3, 8, 40], "mincpus": [4, 20], "cpus-per-gpu": [2, 9]}),
    (0.2, {"mem": ["2G", "30G"], "mem-per-cpu": ["500M", "1G"]}),
    (0.15, {"threads-per-core": [1, 2], "hint": ["nomultithread"]}),
]


def draw(dice):
    sizes = [dice.choice([1, 2, 2, 3, 4, 4, 6, 8, 12]) for _ in range(dice.choice([1, 1, 2, 3]))]
    flags = [f"--dp-world-sizes={','.join(map(str, sizes))}"]
    for chance, group in GROUPS:
        if dice.random() < chance:
            name = dice.choice(sorted(group))
            flags.append(f"--{name}={dice.choice(group[name])}")
    # Without a task count, sbatch refuses this one before any plugin sees it.
    if any(flag.startswith("--ntasks=") for flag in flags) and dice.random() < 0.5:
        flags.append(f"--gpus-per-task={dice.choice([1, 2])}")
    # From 23.02, sbatch itself refuses that flag without one for GPUs.
    if not any(flag.startswith(("--gres", "--gpus")) for flag in flags):
        flags = [flag for flag in flags if not flag.startswith("--cpus-per-gpu")]
    return flags + ["--exclusive"] * (dice.random() < 0.1)


def run(*command):
    return subprocess.run(command, capture_output=True, text=True)


def held_job(job):
    fields = dict(re.findall(r"(\S+?)=(\S*)", run("scontrol", "show", "job", job).stdout))
    stored = dict(re.findall(r";(\w+)=([^;]*)", fields["AdminComment"]))
    return {
        "nodes": {int(count) for count in fields["NumNodes"].split("-")},
        "tasks": int(fields["NumTasks"]),
        "cpus_per_task": int(fields["CPUs/Task"]),
        "gpus_per_node": int(re.search(r"gpu[:=]?(\d*)", fields["TresPerNode"])[1] or 1),
        "workers": int(stored["workers"]),
        "worlds": [int(size) for size in stored["worlds"].split(",")],
        "cpus": {
            term: int(stored.get(term, 0))
            for term in ("loader", "ranks", "overhead", "rounding", "shortfall", "total")
        },
    }


def planned_job(plan):
    return {
        "nodes": {plan["nodes"]},
        "tasks": plan["nodes"] * plan["tasks_per_node"],
        "worlds": [world["world_size"] for world in plan["worlds"]],
        **{key: plan[key] for key in ("cpus_per_task", "gpus_per_node", "workers", "cpus")},
    }


def compare(flags):
    """Returns whether the request has a plan, and what the two differ in."""
    command = run("rankfit", "plan", "--json", *flags)
    sbatch = run("sbatch", "--parsable", "--hold", "--wrap=true", *flags)
    if command.returncode:
        refusal = command.stderr.removeprefix("rankfit: error: ")
        # From this flag sbatch derives others, which the refusal then names, or it refuses itself.
        is_reworded = any(flag.startswith("--gpus-per-task") for flag in flags)
        agree = sbatch.returncode and (is_reworded or f"rankfit: {refusal}" in sbatch.stderr)
        return False, None if agree else command.stderr + sbatch.stderr
    if sbatch.returncode:
        return True, f"only sbatch refuses it:\n{sbatch.stderr}"
    plan = json.loads(command.stdout)
    planned, held = planned_job(plan), held_job(sbatch.stdout.strip())
    agree = planned == held and all(note in sbatch.stderr for note in plan["notes"])
    return True, None if agree else f"{planned}\n{held}\n{plan['notes']}\n{sbatch.stderr}"


def main(seed, count):
    dice = random.Random(seed)
    planned = differing = 0
    for _ in range(count):
        flags = draw(dice)
        has_plan, difference = compare(flags)
        planned += has_plan
        if difference:
            differing += 1
            print(*flags, f"\n{difference}")
    print(f"{planned} planned, {count - planned} refused, {differing} differ")
    sys.exit(1 if differing or not count / 5 < planned < count * 4 / 5 else 0)


main(*map(int, sys.argv[1:]))
