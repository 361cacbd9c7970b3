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
