"""Runs each page's commands in their order, on a sandbox of its own.

A `sh` example must succeed, and is submitted if it is a batch script. In a `console` example each
`$` line must print what follows it, where `...` stands for anything.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pages import MAN_PAGES, PAGES, ROOT, examples, find

# These need a root or a build of their own, and the named test takes them from the page.
RUN_ELSEWHERE = {
    ("admin.md", "Debian"): "packaging/debian.bats",
    ("admin.md", "RPM"): "packaging/rpm.bats",
    ("admin.md", "From source"): "packaging/source.bats",
    ("admin.md", "Enable"): "infra/installed.bash",
    ("admin.md", "Upgrade rankfit"): "packaging/debian.bats",
    ("admin.md", "Roll back"): "packaging/debian.bats",
    ("admin.md", "Remove"): "packaging/debian.bats",
    ("admin.md", "Upgrade Slurm"): "packaging/debian.bats",
    ("install.md", "From the repository"): "packaging/wheel.bats",
    ("install.md", "From a wheel"): "packaging/wheel.bats",
    ("library.md", "Build the C library"): "runtime/interface.bats",
    ("formats.md", "The log of Mode=advise"): "plugin/advice_log.bats",
}
# It shows a broken site on a Slurm release of its own.
ILLUSTRATIONS = {("admin.md", "Check an installation")}
# The tests and benchmarks themselves, and the demo, which tests/contrib/demo.bats runs.
ENTRY_POINT = re.compile(r"^(?:sudo )?((tests/|\.ci/|contrib/(bench/|demo))\S*)")
CHANGES_THE_MACHINE = re.compile(r"\b(sudo|apt-get|dnf|pip|meson)\s|[\s=>]/(?!dev/null)\w")
SITE_FOLDERS = {"/etc/slurm/": '"${SLURM_CONF%/*}"/', "/shared/": '"${SLURM_CONF%/*}"/'}
SANDBOX_FLAGS = {
    "admin.md": ["--slurm-conf", "JobSubmitPlugins="],
    "quickstart.md": ["--no-plugins"],
    "running.md": ["--no-plugins"],
}
# A reader waits for a job before looking at its results.
PREAMBLE = """
wait_for_jobs() {
    while [[ -n $(squeue --noheader) ]]; do sleep 0.1; done
}
sbatch() {
    command sbatch "$@" && wait_for_jobs
}
rankfit() {
    command rankfit "$@" && { [[ $1 != sbatch ]] || wait_for_jobs; }
}
"""


def commands_of(example):
    """Gives (command, output); without an output, the command must only succeed."""
    if (example.page, example.heading) in RUN_ELSEWHERE.keys() | ILLUSTRATIONS:
        return []
    if example.language == "console":
        return re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", example.text, re.MULTILINE)
    if example.file or (example.language != "sh" and example.page != "rankfit.1.scd"):
        return []
    if example.text.startswith("#!"):
        return [(f"sbatch <<'END'\n{example.text}END", None)]
    lines = [line for line in example.text.splitlines() if not ENTRY_POINT.match(line)]
    return [("(set -e\n" + "\n".join(lines) + "\n)", None)] if lines else []


def confined(command):
    for folder, own in SITE_FOLDERS.items():
        command = command.replace(folder, own)
    code = re.sub(r"#.*", "", command)
    assert not CHANGES_THE_MACHINE.search(code), "run it in a throwaway root: see RUN_ELSEWHERE"
    return command


def as_pattern(output):
    pattern = re.escape(output).replace(re.escape("...\n"), ".*").replace(re.escape("..."), ".*")
    return re.sub(r"(batch\\ job\\ )\d+", r"\1\\d+", pattern)


def run_on_sandbox(folder, script, *flags):
    (folder / "script").write_text(PREAMBLE + script)
    search_path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    subprocess.run(
        [ROOT / "contrib/sandbox", *flags, "--", "bash", "script"],
        cwd=folder,
        env=os.environ | {"PATH": search_path, "XDG_STATE_HOME": str(folder / "state")},
        stdin=subprocess.DEVNULL,
        check=True,
        timeout=600,
    )


def furnish(folder, page):
    """What the page's commands expect to find."""
    for name in ("train", "train.py"):
        shutil.copy(ROOT / "tests/docs/train.py", folder / name)
    (folder / "train.sh").write_text("#!/bin/sh\n")
    (folder / "contrib").mkdir()
    (folder / "contrib/examples").symlink_to(ROOT / "contrib/examples")
    sandbox = folder / "contrib/sandbox"
    sandbox.write_text(f'#!/bin/sh\nexec {shlex.quote(str(ROOT))}/contrib/sandbox "$@"\n')
    sandbox.chmod(0o755)
    for example in examples(page):
        if example.file:
            (folder / example.file).write_text(example.text)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES + MAN_PAGES if any(map(commands_of, examples(page)))],
    ids=lambda page: page.name,
)
def test_the_commands_do_what_the_page_says(page, tmp_path):
    furnish(tmp_path, page)
    commands = [command for example in examples(page) for command in commands_of(example)]
    if os.geteuid() != 0 and any("-o root" in command for command, _ in commands):
        pytest.skip("the page has a command for root")
    script = "".join(
        f"{{ {confined(command)}\n}} >{number}.output 2>&1; echo $? >{number}.status\n"
        for number, (command, _) in enumerate(commands)
    )
    script += "wait_for_jobs; squeue --noheader --states=all --format='%i %T' >jobs\n"
    run_on_sandbox(tmp_path, script, *SANDBOX_FLAGS.get(page.name, []))

    for number, (command, expected) in enumerate(commands):
        output = (tmp_path / f"{number}.output").read_text()
        succeeded = (tmp_path / f"{number}.status").read_text() == "0\n"
        assert succeeded != ("error:" in (expected or "")), f"{command}\n{output}"
        if expected is not None and not re.fullmatch(as_pattern(expected), output, re.DOTALL):
            assert output == expected, command
    for job, state in map(str.split, (tmp_path / "jobs").read_text().splitlines()):
        assert state == "COMPLETED", [path.read_text() for path in tmp_path.glob(f"*-{job}.out")]


def test_what_is_not_run_here_exists():
    for (page, heading), test in RUN_ELSEWHERE.items():
        assert find(page, heading)
        assert page in (ROOT / "tests" / test).read_text()
    shell = [example for page in PAGES for example in examples(page) if example.language == "sh"]
    lines = [line for example in shell for line in example.text.splitlines()]
    programs = {found[1] for found in map(ENTRY_POINT.match, lines) if found}
    assert "contrib/demo" in programs
    assert not [program for program in programs if not os.access(ROOT / program, os.X_OK)]


def test_the_configuration_is_sound(tmp_path):
    (tmp_path / "rankfit.conf").write_text(find("rankfit.conf.5.scd", "EXAMPLES").text)
    checked = rankfit("config", "check", tmp_path / "rankfit.conf")
    assert (checked.returncode, checked.stderr) == (0, "")


def rankfit(*arguments):
    return subprocess.run([ROOT / "build/cli/rankfit", *arguments], capture_output=True, text=True)


def table(page, first_column):
    """The rows of the table that begins with that column, without Markdown."""
    text = (ROOT / "docs" / page).read_text()
    rows = re.search(rf"^\| {first_column} \|.*\n.*\n((\|.*\n)+)", text, re.MULTILINE)[1]
    return [[cell.strip(" `") for cell in row.split("|")[1:-1]] for row in rows.splitlines()]


@pytest.fixture
def plan(tmp_path):
    (tmp_path / "site").write_text("PartitionName=gpu Nodes=2 CpusPerNode=32 GpusPerNode=4\n")
    return lambda options: rankfit("plan", "--config", tmp_path / "site", *shlex.split(options))


def test_the_table_of_cpus(plan):
    for worlds, workers, options, grid, *terms in table("sizing.md", "worlds"):
        planned = plan(f"--json --dp-world-sizes={worlds} --dp-workers={workers} {options}")
        facts = json.loads(planned.stdout)
        assert f"{facts['nodes']} x {facts['gpus_per_node']}" == grid
        assert list(facts["cpus"].values()) == list(map(int, terms))


def test_the_table_of_refusals(plan):
    for options, message in table("sizing.md", "request"):
        assert plan(options).stderr == f"rankfit: error: {message}\n"
