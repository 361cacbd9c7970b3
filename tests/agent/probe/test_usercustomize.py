"""The probe must load behind a sitecustomize that a module has put before it."""

import subprocess
from pathlib import Path

PROBE = Path(__file__).resolve().parents[3] / "agent/probe"


def test_it_loads_behind_another_sitecustomize_and_hides_nothing(tmp_path):
    first, last = tmp_path / "module", tmp_path / "own"
    for folder, name in ((first, "sitecustomize"), (last, "usercustomize")):
        folder.mkdir()
        (folder / f"{name}.py").write_text("print(__name__)")
    code = (
        "import sys, usercustomize as u; print(u, sys.path); print('_rankfit_probe' in sys.modules)"
    )
    plain, probed = (
        subprocess.check_output(
            ["/usr/bin/python3", "-B", "-c", code],  # A venv has no usercustomize.
            env={"PYTHONPATH": path, "RANKFIT_RECORDS": str(tmp_path)},
            stderr=subprocess.STDOUT,
            text=True,
        )
        for path in (f"{first}:{last}", f"{first}:{PROBE}:{last}")
    )
    assert plain.startswith("sitecustomize\nusercustomize\n")
    assert probed == plain.replace("False\n", "True\n") != plain
