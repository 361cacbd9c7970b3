"""What may differ between a job and its twin with --dp-workers: its CPUs, and nothing else.

A job that is only watched may not even differ in those.
"""

import re
from collections import Counter
from operator import ge

from drawing import WHOLE_JOB_STEPS

OF_ANY_JOB = (
    r"SLURM_(JOB_?ID|JOB_SLUID|SLUID|STEP_?ID|TASK_PID|\w*PORTS?|JOB_(START|END)_TIME|PRIO_PROCESS)"
    r"|PMI\w+|SLURM_PMIX_ABORT\w+|SLURM_SPANK_\w+|_SLURM_SPANK_OPTION_\w+|SLURM_RANKFIT_\w+"
    r"|RANKFIT_\w+|TMPDIR|SHLVL|_"
)
COUNTING_CPUS = r"SLURM_(CPUS_\w+|JOB_CPUS_PER_NODE\w*|TRES_PER_TASK)"
# Slurm spreads tasks and GPUs by the CPUs, unless the header says how many each node gets.
OF_THE_SPREAD = (
    r"SLURM_(\w*TASKS_PER_NODE|GTIDS|LOCALID|NODEID|TOPOLOGY_ADDR|GPUS_ON_NODE|(JOB|STEP)_GPUS"
    r"|PMIX_MAPPING_SERV|MEM_PER_NODE)|SLURMD_(NODENAME|TRES_BIND)|\w+_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL"
    r"|ZE_AFFINITY_MASK"
)


def per_node(text):
    """Slurm's 4(x2),1 as a list."""
    groups = re.findall(r"(\d+)(?:\(x(\d+)\))?", text)
    return [int(count) for count, repeats in groups for _ in range(int(repeats or 1))]


def spread_is_open(job, plain):
    counts_in_all = job.has("-n", "--ntasks=", "--ntasks-per-gpu", "--gpus-per-task")
    tasks_are_open = counts_in_all and not job.has("--ntasks-per-node")
    gpus_are_open = job.has("--gpus=", "-G") and not job.has("--gpus-per-node")
    return len(plain.nodes) > 1 and (tasks_are_open or gpus_are_open or job.has("--nodes=1-2"))


def slurm_adds_cpus(job):
    """Newer releases give such a job more than any flag says, so only its need can be checked."""
    return job.has("--gres-flags=enforce-binding", "--gpus-per-socket")


def job_cpus(outcome):
    return per_node((outcome.script or outcome.steps[0][0])["SLURM_JOB_CPUS_PER_NODE"])


def compare_variables(where, plain, twin, free):
    def besides_cpus(variables):
        return re.sub(r"cpu[=:]\d+,?", "", variables.get("SLURM_TRES_PER_TASK", ""))

    for name in sorted(plain.keys() | twin.keys()):
        if plain.get(name) != twin.get(name) and not re.fullmatch(free, name):
            yield f"{where}: {name} is {twin.get(name)}, not {plain.get(name)}"
        elif name not in twin and re.fullmatch(COUNTING_CPUS, name):
            yield f"{where}: {name} is gone"
    if besides_cpus(plain) != besides_cpus(twin):
        yield f"{where}: SLURM_TRES_PER_TASK differs in more than CPUs"


def compare_cpus(job, plain, twin, threads):
    before, after = job_cpus(plain), job_cpus(twin)
    needs = [gpus * max(job.workers, 1) for gpus in twin.nodes.values()]
    is_open = spread_is_open(job, plain)
    found = f"CPUs {after} for {needs}, from {before}"
    # Releases differ on whether they grant this, so it may be given to the tasks.
    minimum = max([int(flag[10:]) for flag in job.flags if flag.startswith("--mincpus=")] + [0])

    if job.has("--mem=0"):  # under MaxMemPerCPU, that may take every CPU
        minimum = 32
    if slurm_adds_cpus(job) and all(map(ge, after, needs)):
        return
    if "--exclusive" in job.flags or (
        all(map(ge, before, needs)) and not is_open and not job.has("--mincpus")
    ):
        if after != before:
            yield f"the job had its CPUs, and was changed: {found}"
    elif sum(after) < sum(before) and after != before and not is_open:
        yield f"the job has lost CPUs: {found}"
    elif any(has < need for has, need in zip(after, needs)):
        # Where Slurm spreads the job, it does not always spread the CPUs like the GPUs.
        is_shown = "shortfall" in twin.messages or "goes in as it is" in twin.messages
        if not is_shown and not (is_open and sum(after) >= sum(needs)):
            yield f"a shortfall is not shown: {found}"
    # Releases differ in what these give, and the plan goes by the least.
    elif "shortfall" in twin.messages and not job.has(
        "--overcommit", "--mincpus", "--ntasks-per-core"
    ):
        yield f"a shortfall is shown that is none: {found}"
    # Each task, or each GPU's share, is rounded up to whole cores, and to what its memory takes.
    rounding = threads * max(8, *twin.nodes.values()) * (4 if job.has("--mem-per-cpu") else 1)
    if not is_open and any(
        has >= max(had, need, minimum) + rounding for has, had, need in zip(after, before, needs)
    ):
        yield f"the job has too many: {found}"


def step_cpus(tasks):
    return sum(
        {task["SLURMD_NODENAME"]: int(task["SLURM_CPUS_ON_NODE"]) for task in tasks}.values()
    )


def has_task_per_gpu(tasks, outcome):
    return Counter(task["SLURMD_NODENAME"] for task in tasks) == outcome.nodes


def compare_step(job, index, plain, twin, free):
    before, after, where = plain.steps[index], twin.steps[index], f"srun {job.steps[index]}"
    if job.steps[index].startswith("2x"):  # either may have come first
        free += f"|{OF_THE_SPREAD}|SLURM_STEP_NODELIST"
    if len(before) <= len(plain.nodes):  # a task per node lies the same either way
        free += "|SLURM_DISTRIBUTION"
    if not after:
        yield f"{where}: it has failed"
    elif len(after) != len(before):
        yield f"{where}: {len(after)} tasks, not {len(before)}"
    else:
        for one, other in zip(before, after):
            yield from compare_variables(where, one, other, free)
        if has_task_per_gpu(before, plain) and not has_task_per_gpu(after, twin):
            yield f"{where}: its tasks no longer lie with the GPUs"
        if step_cpus(after) < step_cpus(before) and not (
            spread_is_open(job, plain) or slurm_adds_cpus(job)
        ):
            yield f"{where}: {step_cpus(after)} CPUs, down from {step_cpus(before)}"
        needs = sum(twin.nodes.values()) * job.workers
        had_the_job = (
            step_cpus(before) == sum(job_cpus(plain)) and job.steps[index] in WHOLE_JOB_STEPS
        )
        if had_the_job and step_cpus(after) < min(needs, sum(job_cpus(twin))):
            yield f"{where}: only {step_cpus(after)} of the job's CPUs, {job_cpus(twin)}"


def differences(job, plain, twin, threads):
    """`plain` has run."""
    if len(twin.nodes) != len(plain.nodes):
        return [f"nodes {twin.nodes}, not {plain.nodes}"]
    if not twin.script and not twin.steps[0]:
        return ["its step has failed"]
    found = []
    free = f"{OF_ANY_JOB}|{COUNTING_CPUS}"
    if spread_is_open(job, plain):
        free += f"|{OF_THE_SPREAD}"
    if sum(twin.nodes.values()) != sum(plain.nodes.values()) or (
        twin.nodes != plain.nodes and not spread_is_open(job, plain)
    ):
        found.append(f"GPUs {twin.nodes}, not {plain.nodes}")
    # Without a task count it follows the CPUs, and no plugin has a say in salloc's variables.
    if "SLURM_NTASKS" not in plain.script and (job.command == "salloc" or slurm_adds_cpus(job)):
        free += "|SLURM_TASKS_PER_NODE"
    found += compare_variables("script", plain.script, twin.script, free)
    found += compare_cpus(job, plain, twin, threads)
    for index, tasks in enumerate(plain.steps):
        if tasks:
            found += compare_step(job, index, plain, twin, free)
    return list(dict.fromkeys(found))


def is_left_open(line, job, plain, threads):
    """Whether plain Slurm itself varies in that by the nodes that it picks."""
    follows_cpus = re.match(r"script: SLURM_TASKS_PER_NODE|srun (-c\S+)?: \d+ tasks", line)
    if follows_cpus and (len(threads) > 1 or slurm_adds_cpus(job)):
        return "SLURM_NTASKS" not in plain.script
    # The plan tells of the smallest nodes that the job may get.
    if "a shortfall is shown" in line:
        return True
    # srun counts the tasks of the listed nodes alone, even if the job has more.
    return "of the job's CPUs" in line and job.has("-w") and job.has("--ntasks-per-node")


def differences_on_unlike_nodes(job, plain, twin, threads):
    """Slurm picks among unlike nodes by the CPUs too, so the twin may get others than `plain`."""
    if not twin.nodes:
        return ["it was refused, or has not started"]
    if twin.nodes == plain.nodes:
        found = differences(job, plain, twin, max(threads))
        return [line for line in found if not is_left_open(line, job, plain, threads)]
    if sum(twin.nodes.values()) != sum(plain.nodes.values()) and "--exclusive" not in job.flags:
        return [f"GPUs {twin.nodes}, not {plain.nodes}"]
    return [
        f"srun {flags}: it has failed"
        for flags, before, after in zip(job.steps, plain.steps, twin.steps)
        if before and not after
    ]


def request_of(outcome):
    """What scontrol shows of a job, but for its id and its times."""
    return re.sub(
        r"\b(JobId|SLUID|\w*Time|LastSchedEval|Priority|AllocNode:Sid|Scheduler)=\S*|SubmitLine=.*",
        "",
        # A job without a limit gets one of a year if it is the backfill scheduler that starts it.
        outcome.description.replace("TimeLimit=365-00:00:00", "TimeLimit=UNLIMITED"),
    ).split()


def differences_when_watched(job, plain, watched, report):
    found = [f"scontrol shows {word}" for word in set(request_of(watched)) - set(request_of(plain))]
    found += compare_variables("script", plain.script, watched.script, OF_ANY_JOB)
    for flags, before, after in zip(job.steps, plain.steps, watched.steps):
        # Either of two steps may have come first.
        free = f"{OF_ANY_JOB}|{OF_THE_SPREAD}|SLURM_STEP_NODELIST" if "2x" in flags else OF_ANY_JOB
        if before and len(after or []) != len(before):
            found.append(f"srun {flags}: {len(after or [])} tasks, not {len(before)}")
        for one, other in zip(before or [], after or []):
            found += compare_variables(f"srun {flags}", one, other, free)
    if "rankfit" in watched.messages:
        found.append("rankfit has spoken")
    gpus = sum(plain.nodes.values())
    has_task = job.command == "sbatch" or any(watched.steps)
    if (report and report["gpus"]) != (gpus if gpus and has_task else None):
        found.append(f"the report has {report and report['gpus']} GPUs, for {gpus}")
    return [f"watched: {line}" for line in dict.fromkeys(found)]
