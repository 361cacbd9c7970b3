"""Runs a drawn job on the idle cluster, and collects what its script and its tasks saw."""

import json
import os
import re
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

# Only what plain Slurm would keep waiting for ever meets these limits. A twin is given longer.
PATIENCE = {"plain": 3, "twin": 60}

TASK = """#!/bin/sh
/usr/bin/env -0 >"$1.$SLURM_PROCID"
[ -n "$2" ] || exit 0
until [ -e "$2.0" ]; do /bin/sleep 0.02; done
"""
DESCRIBE = 'scontrol --details show job "$SLURM_JOB_ID" >job'


@dataclass
class Outcome:
    messages: str
    description: str = ""  # scontrol's
    nodes: dict[str, int] = field(default_factory=dict)  # the GPUs of each
    script: dict[str, str] = field(default_factory=dict)
    steps: list[list[dict[str, str]] | None] = field(default_factory=list)  # None if it failed


def run(*command, **options):
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options
    )


def launch_lines(index, flags, patience):
    srun = f"timeout -s KILL {patience} srun {flags.removeprefix('2x')} ./task"
    if not flags.startswith("2x"):
        return f"{srun} step{index} && : >done{index}"
    return (
        f"{srun} step{index} beside{index} & other=$!\n"
        f"{srun} beside{index} step{index} && wait $other && : >done{index}\nwait"
    )


def write_script(job, flags, steps, folder, patience):
    lines = ["#!/bin/bash", *(f"#SBATCH {' '.join(flags)}",) * (job.command == "sbatch")]
    lines += ["/usr/bin/env -0 >script", DESCRIBE]
    lines += [launch_lines(index, step, patience) for index, step in steps]
    for name, text in (("task", TASK), ("job.sh", "\n".join(lines) + "\n: >ended\n")):
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)


def wait_until_idle():
    while run("squeue", "--noheader").stdout:
        time.sleep(0.1)


def submit(job, flags, folder, patience, alone):
    if job.command == "sbatch":
        result = run(*["rankfit"] * alone, "sbatch", "--output=out", "job.sh", cwd=folder)
        deadline = time.monotonic() + patience
        while result.returncode == 0 and not (folder / "ended").exists():
            if not (folder / "script").exists() and time.monotonic() > deadline:
                break
            time.sleep(0.05)
        out = folder / "out"
        return result.stderr + (out.read_text() if out.exists() else "")
    program = ["./job.sh"]
    if job.command == "srun":
        scontrol = run("sh", "-c", "command -v scontrol").stdout.strip()
        first = f"[ $SLURM_PROCID != 0 ] || SLURM_CONF=$0 {DESCRIBE.replace('scontrol', scontrol)}"
        conf = run("printenv", "SLURM_CONF").stdout.strip()
        program = ["/bin/sh", "-c", f"{first}; exec ./task step0", conf]
    limit = ["timeout", "-s", "KILL", str(3 * patience)]
    result = run(*limit, job.command, f"--immediate={patience}", *flags, *program, cwd=folder)
    if job.command == "srun" and result.returncode == 0:
        (folder / "done0").touch()
    return result.stderr


def read_variables(path):
    """The paths lack the probe and rankfit's srun at their front, and its prolog is left out."""
    variables = dict(entry.split("=", 1) for entry in path.read_text().split("\0") if entry)
    if variables.get("SLURM_TASK_PROLOG", "").endswith("/rankfit"):
        del variables["SLURM_TASK_PROLOG"]
    own = re.sub(r"^[^:]*/rankfit-probe(/$|:)", "", variables.pop("PYTHONPATH", ""))
    path = re.sub(r"^[^:]*/state/rankfit/[^:]*:", "", variables.get("PATH", ""))
    return variables | {"PYTHONPATH": own, "PATH": path}


def read_nodes(description):
    nodes = {}
    for names, rest in re.findall(r"^ +Nodes=node\[?([\d,-]+)\]? (.*)", description, re.M):
        gpus = sum(map(int, re.findall(r"gpu[^\s(,]*:(\d+)\(", rest)))
        for span in names.split(","):
            first, _, last = span.partition("-")
            for number in range(int(first), int(last or first) + 1):
                nodes[f"node{number}"] = gpus
    return nodes


def has_its_gpus(job, description, nodes):
    """For a few headers, plain Slurm 22.05 grants other GPUs than they ask for."""
    granted = sum(nodes.values())
    in_all = re.search(r"TresPerJob=\S*?(\d+)$", description, re.M)
    per_task = re.search(r"TresPerTask=\S*gpu\S*?(\d+)$", description, re.M)
    if 0 in nodes.values():
        return not job.has("--gres=", "--gpus", "-G")
    if "--exclusive" in job.flags or not (in_all or per_task):
        return True
    if in_all:
        return granted == int(in_all[1])
    return granted == int(re.search(r"NumTasks=(\d+)", description)[1]) * int(per_task[1])


def run_job(job, folder: Path, plain: Outcome | None = None, sized=True, alone=False):
    """With `plain`, it gets only the steps that have run there, and if `sized` --dp-workers."""
    patience = PATIENCE["twin" if plain else "plain"]
    flags = job.flags + [f"--dp-workers={job.workers}"] * bool(plain and sized)
    steps = [(i, step) for i, step in enumerate(job.steps) if not plain or plain.steps[i]]
    for path in folder.iterdir():
        path.unlink()
    write_script(job, flags, steps, folder, patience)
    outcome = Outcome(submit(job, flags, folder, patience, alone))
    if not (folder / "ended").exists():
        run("scancel", "--quiet", "--partition=gpu")
    wait_until_idle()
    if (folder / "job").exists():
        description = outcome.description = (folder / "job").read_text()
        outcome.nodes = read_nodes(description)
        if not plain and not has_its_gpus(job, description, outcome.nodes):
            outcome.nodes = {}
    if (folder / "script").exists():
        outcome.script = read_variables(folder / "script")
    for index in range(len(job.steps)):
        files = sorted(folder.glob(f"step{index}.*"), key=lambda path: int(path.suffix[1:]))
        has_run = (folder / f"done{index}").exists()
        outcome.steps.append([read_variables(path) for path in files] if has_run else None)
    return outcome


def run_watched(job, folder: Path, plain: Outcome):
    """Runs it without options under ReportOn=gpu. Returns its outcome, and its report or None."""
    site = Path(os.environ["SLURM_CONF"]).with_name("rankfit.conf")
    site.write_text("ReportOn=gpu\n")
    outcome = run_job(job, folder, plain, sized=False)
    site.unlink()
    number = re.match(r"(?:JobId=(\d+))?", outcome.description)[1] or "0"
    report = json.loads(run("rankfit", "report", "--json", number).stdout or "null")
    is_of_this_cluster = report and not any("another's" in text for text in report["warnings"])
    return outcome, report if is_of_this_cluster else None
