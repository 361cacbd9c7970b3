"""A test that takes `world` runs on every rank of a real one, and must pass on all."""

from functools import partial

import pytest
from ranks import DIED, ROOT, Ranks, in_a_world, run_command


@pytest.fixture(scope="session")
def world():
    ranks = Ranks(4)
    yield ranks
    assert not any(ranks.close()), "the ranks did not exit cleanly"


@pytest.fixture
def fresh_ranks():
    """Makes Ranks for this test alone, for what leaves a process unfit for more."""
    made = []

    def make(size, **variables):
        made.append(Ranks(size, **variables))
        return made[-1]

    yield make
    for ranks in made:
        ranks.close(0)


@pytest.fixture
def on_cluster(tmp_path):
    """Runs a command beside a private Slurm."""
    return partial(run_command, ROOT / "contrib/sandbox", "--", cwd=tmp_path)


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    ranks = pyfuncitem.funcargs.get("world")
    if not isinstance(ranks, Ranks):
        return None
    parameters = pyfuncitem.callspec.params if hasattr(pyfuncitem, "callspec") else {}
    results = ranks.run(in_a_world, test=pyfuncitem.function, parameters=parameters)
    if DIED in results:
        ranks.close(0)
        pytest.fail(f"rank {results.index(DIED)} died")
    return True
