"""What the tests on made-up records share."""

import pytest


@pytest.fixture
def empty_home(tmp_path, monkeypatch):
    """There is no Slurm, unless a test writes an squeue."""
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "XDG_STATE_HOME", "PATH"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("SLURM_CONF", str(tmp_path / "slurm.conf"))
