"""What earlier releases stored opens whole. stored.bats has the formats that need a Slurm."""

import json
import pickle
import shutil
from pathlib import Path

import pytest
import rankfit

STORED = Path(__file__).with_name("stored")
# A later release may judge the same figures better, and word them otherwise.
JUDGEMENTS = {"title", "diagnosis", "finding", "evidence", "advice", "suggested_options"}
JUDGEMENTS |= {"causes", "lost_gpu_seconds"}
CANDIDATE = """
echo "$1 $2 $3 $4 $(cat "$6/weights")" >started
echo saved >"$7/weights"
echo '{"loss": 0.25}' >"$8"
"""


def stored_json(name):
    return json.loads((STORED / name).read_text())


def assert_holds(new, old):
    """`new` has every value of `old`. It may have more fields."""
    if isinstance(old, dict):
        for key in old:
            assert key in new
            if key not in JUDGEMENTS:
                assert_holds(new[key], old[key])
    elif isinstance(old, list):
        assert len(new) == len(old)
        for pair in zip(new, old):
            assert_holds(*pair)
    else:
        assert new == (pytest.approx(old, abs=1e-5) if isinstance(old, float) else old)


def test_a_search_goes_on(command, tmp_path):
    """Its controller was killed in the last rung, and its candidate then paused."""
    state = shutil.copytree(STORED / "search", tmp_path / "search") / "state.json"
    state.write_text(state.read_text().replace("/tmp/lab", str(tmp_path)))
    shutil.copy(STORED / "search/state.yaml", tmp_path / "search.yaml")
    (tmp_path / "candidate.sh").write_text(CANDIDATE)
    before = stored_json("status.json")
    assert_holds(json.loads(command("status", "--json", "search")), before)

    results = json.loads(command("search", "--json", "search.yaml"))
    assert (tmp_path / "started").read_text() == "4 4 epoch a weights of a at 4\n"
    assert_holds(results["rungs"][0], before["rungs"][0])
    assert_holds(results["rungs"][1], {"candidates": [{"status": "finished", "metric": 0.25}]})
    assert_holds(results, {"status": "partial", "winner": "a"})


def test_records_give_the_report_that_they_gave(command):
    expected = stored_json("report.json")
    del expected["user"], expected["workers"]["suggested"]  # the folder's owner, and a judgement
    assert_holds(json.loads(command("report", "--json", STORED / "records")), expected)


def test_the_probes_records_give_the_report_that_their_summary_has(command):
    """Of two trainings with validation and saving, one was killed and the other raised."""
    expected = stored_json("probed/summary.json")["report"]
    del expected["user"], expected["workers"]["suggested"]
    assert_holds(json.loads(command("report", "--json", STORED / "probed/records")), expected)


def test_a_pruned_job_has_its_report_and_counts_in_the_totals(command, tmp_path):
    folder = tmp_path / ".local/state/rankfit/run-1-vm-1"
    folder.mkdir(parents=True)
    shutil.copy(STORED / "probed/summary.json", folder)
    summary = stored_json("probed/summary.json")
    expected = summary["report"]
    del expected["user"]
    assert_holds(json.loads(command("report", "--json")), expected)
    for view in ((), ("--html=-",)):
        assert expected["finding"] in command("report", *view)
    (job,) = json.loads(command("report", "--all", "--json"))["jobs"]
    assert (job["diagnosis"], job["gpus"]) == ("failed", 1)
    assert job["gpu_hours"] == pytest.approx(summary["ledger"]["total"] / 3600, abs=1e-5)


@pytest.mark.parametrize(
    "name, groups, following",
    [
        ("sampler.json", None, [691, 773, 938, 936]),
        ("grouped_sampler.json", [range(0, 64, 2), range(1, 64, 2)], [52, 14, 38, 8]),
    ],
)
def test_a_sampler_goes_on_with_the_same_samples(name, groups, following):
    state = stored_json(name)
    sampler = rankfit.Sampler(state["samples"], 8, 4, seed=7, groups=groups, world_size=2, rank=1)
    sampler.load_state_dict(state)
    assert (sampler.epoch, sampler.step, next(iter(sampler))) == (3, 5, following)


def test_a_float8_scaling_loads_from_its_state_and_from_a_pickle():
    loaded = rankfit.float8.DelayedScaling()
    loaded.load_state_dict({"float8": bytes.fromhex((STORED / "float8.hex").read_text())})
    for scaling in loaded, pickle.loads((STORED / "float8.pickle").read_bytes()):
        stats = scaling.stats()
        assert (stats.scale, stats.history, stats.nonfinite) == (56, (2, 8, 0.5), 1)
        scaling.sync()  # it was saved between a cast and its sync
        assert scaling.stats().history == (2, 8, 0.5, 16)
