"""The probe's loading must be invisible to the program."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

PROBE = Path(__file__).resolve().parents[3] / "agent/probe"


def python(code, path, folder):
    variables = {"PYTHONPATH": path, "RANKFIT_GUARD": "damaged", "RANKFIT_RECORDS": str(folder)}
    command = [sys.executable, "-B", "-c", code]
    return subprocess.run(command, env=variables, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(
    "own", ["print('mine')", "import missing_module", "raise ValueError('mine')", None]
)
def test_the_users_sitecustomize_runs_as_it_would(tmp_path, own):
    if own:
        (tmp_path / "sitecustomize.py").write_text(own)
    code = "import sys; print(sys.path, 'mine' in globals())"
    if own == "print('mine')":
        code += "; import sitecustomize; print(sitecustomize.__file__)"
    plain, probed = (python(code, f"{first}{tmp_path}", tmp_path) for first in ("", f"{PROBE}:"))
    assert (probed.returncode, probed.stdout, probed.stderr) == (0, plain.stdout, plain.stderr)


@pytest.mark.parametrize("pattern", ["{}", "{}:/more", "/more:{}"])
def test_a_path_that_grows_from_nothing_keeps_the_current_folder(tmp_path, pattern):
    code = "import sys; print(sys.path)"
    plain, probed = (python(code, pattern.format(entry), tmp_path) for entry in ("", f"{PROBE}/"))
    assert probed.stdout == plain.stdout != ""


def test_it_imports_next_to_nothing(tmp_path):
    code = "import sys; names = [*sys.modules]; import json; print(json.dumps(names))"
    plain, probed = (json.loads(python(code, path, tmp_path).stdout) for path in ("", str(PROBE)))
    added = set(probed) - set(plain) - {"sitecustomize", "__future__", "atexit"}
    assert added == {"_rankfit_probe", "_rankfit_probe.imports"}


@pytest.mark.parametrize("source", ["def main(): return 7", "globals()['other'] = lambda: 7"])
def test_an_unknown_release_or_a_damaged_variable_changes_nothing(tmp_path, source):
    (tmp_path / "deepspeed/launcher").mkdir(parents=True)
    (tmp_path / "deepspeed/__init__.py").touch()
    (tmp_path / "deepspeed/launcher/runner.py").write_text(source)
    code = "from deepspeed.launcher.runner import *; print((globals().get('main') or other)())"
    result = python(code, str(PROBE), tmp_path)
    assert (result.returncode, result.stdout, result.stderr) == (0, "7\n", "")


def records(folder):
    paths = folder.glob("progress-*.jsonl")
    return [json.loads(line) for path in paths for line in path.read_text().splitlines()]


@pytest.mark.parametrize(
    "release, reason",
    [
        ("1.13.0+cu117", "PyTorch 1.13 is older than 2.4"),
        ("9.0", "PyTorch 9.0 has no torch.compiler.is_compiling"),
        ("", "this PyTorch does not say which release it is"),
    ],
)
def test_an_unknown_pytorch_turns_it_off_and_the_records_say_so(tmp_path, release, reason):
    (tmp_path / "torch.py").write_text(f"__version__ = {release!r}")
    for _ in range(2):  # However many Pythons find that, they leave one file.
        result = python("import torch; print(7)", str(PROBE), tmp_path)
        assert (result.returncode, result.stdout, result.stderr) == (0, "7\n", "")
    assert [line.get("reason") for line in records(tmp_path)] == [None, reason]


@pytest.mark.parametrize(
    "code", ["pass", "exit(3)", "import sys; sys.last_value = OSError()", "import json"]
)
def test_a_python_that_neither_trains_nor_fails_leaves_no_file(tmp_path, code):
    python(code, str(PROBE), tmp_path)
    assert not records(tmp_path)


@pytest.mark.parametrize(
    "message, cause",
    [
        ("CUDA error: out of memory", "gpu_memory"),
        ("unable to write to file </torch_81_7>: No space left on device (28)", "shared_memory"),
        ("It is possible that dataloader's workers are out of shared memory.", "shared_memory"),
        (
            "[gloo/transport/tcp] Timed out waiting 1800000ms for recv operation",
            "collective_timeout",
        ),
        ("[gloo/transport/tcp/pair.cc:534] Connection closed by peer [127.0.0.1]:9", "peer"),
        ("Connection reset by peer", None),
        ("No space left on device", None),
    ],
)
def test_an_uncaught_exception_is_told_with_the_kind_of_its_cause(tmp_path, message, cause):
    (tmp_path / "train.py").write_text(f"\nraise ValueError from RuntimeError({message!r})")
    plain, probed = (python("import train", path, tmp_path) for path in ("", str(PROBE)))
    assert (probed.returncode, probed.stderr) == (1, plain.stderr)
    _, line = records(tmp_path)
    assert (line["name"], line["cause"], line["where"]) == ("ValueError", cause, "train.py:2")


HYDRA_PROGRAM = """import hydra
@hydra.main(version_base=None, config_path=None)
def main(config):
    raise KeyError
main()
"""


@pytest.mark.parametrize("raises_again", [False, True])
def test_an_exception_that_hydra_catches_is_told_once(tmp_path, raises_again):
    (tmp_path / "train.py").write_text(HYDRA_PROGRAM)
    code = f"import os, runpy; os.environ['HYDRA_FULL_ERROR'] = '{raises_again:d}'"
    code += "; runpy.run_path('train.py', run_name='__main__')"
    plain, probed = (python(code, path, tmp_path) for path in ("", str(PROBE)))
    assert (probed.returncode, probed.stderr) == (1, plain.stderr)
    _, line = records(tmp_path)
    assert (line["name"], line["where"]) == ("KeyError", "train.py:4")


def test_candidates_that_start_in_one_second_have_a_hydra_folder_each(tmp_path):
    (tmp_path / "train.py").write_text(HYDRA_PROGRAM.replace("raise KeyError", "pass"))
    for run_id, folder in [("s-1", "${now:same}"), ("s-2", "${now:same}"), ("s-3", "mine")]:
        command = [sys.executable, "-B", "train.py", f"hydra.run.dir='{folder}'"]
        variables = {"PYTHONPATH": str(PROBE), "RANKFIT_RUN_ID": run_id}
        subprocess.run(command, env=variables, cwd=tmp_path, check=True)
    folders = {log.parent.name for log in tmp_path.glob("*/train.log")}
    assert folders == {"same-s-1", "same-s-2", "mine"}
