"""What the built programs take and give, found by running them on the stored samples."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

SAMPLES = Path(__file__).with_name("samples")
TESTS = Path(__file__).resolve().parents[1]
# Their values differ from run to run, or are words for people.
UNSTEADY = re.compile(
    r"seconds|notes|folder|checkpoint|MASTER_|_DIR|RESULT|RUN_ID|RECORDS|SECRET|PYTHONPATH"
)
INTERNAL_VARIABLES = re.compile(r"EXPORTED|OWN_STEP|RESTARTED|WORLD_RECORDS|GUARD")


def run(rankfit, *arguments, folder=SAMPLES):
    with tempfile.TemporaryDirectory() as empty:  # a run's records must not land among the samples
        home = empty if folder == SAMPLES else str(folder)
        environment = {"PATH": os.environ["PATH"], "HOME": home, "CUDA_VISIBLE_DEVICES": ""}
        result = subprocess.run(
            [rankfit, *arguments], cwd=folder, env=environment, capture_output=True, text=True
        )
    if result.returncode:
        raise ValueError(f"rankfit {' '.join(map(str, arguments))} fails: {result.stderr}")
    return result.stdout


def option_facts(rankfit):
    """The --dp- options of sbatch, srun and salloc come from the same table."""
    for command in re.findall(r"^  (\w+) ", run(rankfit, "--help"), re.MULTILINE):
        text = run(rankfit, command, "--help")
        for letter, name in re.findall(r"^  (?:(-\w), )?(--[\w-]+=?)", text, re.MULTILINE):
            yield f"option {command} {name}"
            if letter:
                yield f"option {command} {letter} is {name}"
        for name in re.findall(r"\{\w+\}", text):
            yield f"placeholder {command} {name}"


def json_facts(name, value, with_values=False):
    if isinstance(value, dict):
        for key, member in value.items():
            yield from json_facts(f"{name}.{key}", member, with_values)
    elif isinstance(value, list):
        yield f"json {name}: list"
        for index, member in enumerate(value):
            yield from json_facts(f"{name}[{index if with_values else ''}]", member, with_values)
    else:
        yield f"json {name}"  # a null may get a value later
        if value is not None and with_values and not UNSTEADY.search(name):
            yield f"json {name} = {json.dumps(value)}"
        elif value is not None:
            yield f"json {name}: {({bool: 'switch', str: 'text'}).get(type(value), 'number')}"


def variable_facts(where, listing):
    for name, value in re.findall(r"^([A-Z_]+)=(.*)", listing, re.MULTILINE):
        if name not in (
            "PATH",
            "HOME",
            "PWD",
            "CUDA_VISIBLE_DEVICES",
        ) and not INTERNAL_VARIABLES.search(name):
            yield f"variable of {where} {name}" + ("" if UNSTEADY.search(name) else f" = {value}")


def plan_facts(rankfit):
    for name, flags in {
        "worlds": "--dp-world-sizes=4,2 --dp-workers=14 --dp-global-batch=64 --dp-micro-batch=4",
        "typed": "--dp-world-sizes=2 --partition=mixed --gres=gpu:old:2 --dp-workers=20",
        "trial": "--partition=trial --dp-world-sizes=4",
    }.items():
        plan = run(rankfit, "plan", "--json", "--config=rankfit.conf", *flags.split())
        yield from json_facts(f"plan({name})", json.loads(plan), with_values=True)
    plan = run(rankfit, "plan", "--json", "--config=rankfit.conf", "--dp-search=grid.yaml")
    yield from json_facts("plan(search)", json.loads(plan))


def rank_facts(rankfit):
    flags = ["--dp-world-sizes=1", "--dp-workers=3", "--dp-global-batch=8", "--dp-micro-batch=2"]
    yield from variable_facts("a rank", run(rankfit, "run", *flags, "--", "env"))


def search_facts(rankfit):
    """The stored search goes on from a try that ended while no controller ran."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copytree(SAMPLES / "search", folder / "search")
        shutil.copy(SAMPLES / "search/state.yaml", folder / "search.yaml")
        results = run(rankfit, "search", "--json", "search.yaml", folder=folder)
        yield from json_facts("search", json.loads(results), with_values=True)
        yield from variable_facts("a candidate", (folder / "environment").read_text())
        yield f"placeholders of a candidate = {(folder / 'placeholders').read_text().strip()}"
        columns = (folder / "search/results.csv").read_text().splitlines()[0].split(",")
        yield from (f"results.csv column {index} = {each}" for index, each in enumerate(columns))
    status = run(rankfit, "status", "--json", TESTS / "cli/search/state-version-1")
    yield from json_facts("status", json.loads(status), with_values=True)


def doctor_facts(rankfit):
    """With no Slurm on its path and none of its files, so it finds an error."""
    environment = {"PATH": str(SAMPLES), "SLURM_CONF": str(SAMPLES / "missing.conf")}
    command = [rankfit, "doctor", "--json", "--role=login"]
    findings = json.loads(subprocess.run(command, env=environment, capture_output=True).stdout)
    yield from json_facts("doctor", {**findings, "slurm": None})


def report_facts(rankfit):
    """tests/lib/report checks the figures of the stored records."""
    records = TESTS / "cli/report/records-version-1"
    yield from json_facts("report", json.loads(run(rankfit, "report", "--json", records)))
    log = run(rankfit, "report", "--json", "duty.csv")
    yield from json_facts("report(log)", json.loads(log), with_values=True)
    with tempfile.TemporaryDirectory() as name:
        shutil.copytree(records, Path(name, ".local/state/rankfit/job-1-sandbox"))
        totals = run(rankfit, "report", "--all", "--json", folder=name)
        yield from json_facts("report(all)", json.loads(totals))
        columns = run(rankfit, "report", "--all", "--csv", folder=name).splitlines()[0].split(",")
        yield from (f"report(all) column {index} = {each}" for index, each in enumerate(columns))


def facts(rankfit):
    for source in (option_facts, plan_facts, rank_facts, search_facts, doctor_facts, report_facts):
        try:
            yield from source(rankfit)
        except ValueError as error:
            yield f"failure: {error}"
