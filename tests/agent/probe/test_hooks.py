"""The probe's hooks change nothing in a program, and mark what they should.

The programs are in scenes.py, and run on the pinned and on the oldest PyTorch.
"""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
PROBE = HERE.parents[2] / "agent/probe"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rankfit"
PYTHONS = {"pinned": Path(sys.executable), "oldest": CACHE / "oldest/bin/python"}
UNCHANGED = ["identities", "lifetimes", "failure", "compiled", "compiled_autograd"]
UNCHANGED += ["group_in_python"]
MEASURED = ["preparation", "inference", "background_thread", "training_thread", "skipped_steps"]
MEASURED += ["saving", "spawned_ranks", "own_word", "another_release", "standin_gpu", "evaluation"]
MEASURED += ["compilation", "standin_gpus", "absent_rank"]


class Scene:
    def __init__(self, folder):
        self.folder = folder
        self.output = re.sub("rankfit: the training .*\n", "", (folder / "output").read_text())
        self.status = int((folder / "status").read_text())
        paths = (folder / "records").iterdir()
        self.files = [
            [*map(json.loads, filter(None, path.read_text().splitlines()))] for path in paths
        ]
        self.files.sort(key=lambda lines: (lines[0]["rank"], "source" in lines[0]))

    def lines(self, kind, file=0):
        return [line for line in self.files[file] if line["type"] == kind]

    def sum(self, key, file=0):
        values = [line[key] for line in self.lines("interval", file)]
        known = [value for value in values if value is not None]
        return sum(known) if known else None

    def holds_its_sleeps(self, *parts):
        """Each part has its own, and leaves room for the others'. No load can upset that."""
        slept = Counter(json.loads((self.folder / "slept").read_text()))
        for part in parts:
            assert 0 < slept[part] <= self.sum(part) + 1e-3, part
        booked = sum(self.sum(part) or 0 for part in ("seconds", "validation", "saving"))
        assert booked <= slept["all"] - slept["nowhere"] + 1e-3


@pytest.fixture(scope="module", params=PYTHONS)
def folder(request, tmp_path_factory):
    python, top = PYTHONS[request.param], tmp_path_factory.mktemp(request.param)
    if not python.exists():
        pytest.skip("the oldest PyTorch is not installed; tests/run gets it with micromamba")
    plain = {"PATH": os.defpath, "HOME": str(top), "TMPDIR": str(top), "PYTHONHASHSEED": "0"}
    plain |= {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    probed = {**plain, "PYTHONPATH": str(PROBE), "RANKFIT_RECORDS": str(top)}
    probed |= {"RANKFIT_LOADER": "mode=set;workers=1;auto=0;job="}
    processes = [
        subprocess.Popen([python, HERE / "scenes.py", top / way, *names], env=environment)
        for way, names, environment in [
            ("alone", UNCHANGED, plain),
            ("probed", UNCHANGED + MEASURED, probed),
        ]
    ]
    assert [process.wait() for process in processes] == [0, 0]
    assert not list(top.glob("progress-*")), "a process that only imports PyTorch is no rank"
    return top


@pytest.fixture
def scene(folder):
    def read(name):
        found = Scene(folder / "probed" / name)
        assert found.status == 0, found.output
        assert not [line for lines in found.files for line in lines if line["type"] == "probe_off"]
        return found

    return read


def without_addresses(text):
    """Nor the times and process ids with which PyTorch's log begins its lines."""
    return re.sub(r"0x[0-9a-f]+|^(\[rank0\]:)?\[?[WIE]\d{4} \S+ (\d+ )?", "", text, flags=re.M)


@pytest.mark.parametrize("name", sorted(set(UNCHANGED) - {"failure"}))
def test_a_program_prints_the_same_and_is_measured(folder, scene, name):
    alone, probed = Scene(folder / "alone" / name), scene(name)
    assert without_addresses(probed.output) == without_addresses(alone.output) != ""
    assert len(probed.files) == 1 and probed.sum("steps") >= 4


def test_an_exception_is_told_without_its_message_and_prints_as_it_did(folder):
    alone, probed = (Scene(folder / way / "failure") for way in ("alone", "probed"))
    # Before Python 3.11, a function cannot take itself out of a traceback.
    output = probed.output
    if "oldest" in folder.name:
        output = re.sub(r'  File ".*/_rankfit_probe/.*\n.*\n', "", output)
    assert (probed.status, output) == (1, alone.output)
    (line,) = probed.lines("exception")
    assert (line["name"], line["cause"]) == ("OutOfMemoryError", "gpu_memory")
    number = int(line["where"].removeprefix("scenes.py:"))
    assert "the secret" in (HERE / "scenes.py").read_text().splitlines()[number - 1]
    assert "secret" not in str(probed.files) and probed.sum("steps") == 3


def test_neither_preparing_data_nor_a_loaders_worker_leaves_a_file(scene):
    assert scene("preparation").files == []


def test_inference_is_steady_state_and_what_follows_it_is_not(scene):
    scene("inference").holds_its_sleeps("compute")
    assert scene("inference").sum("samples") == 8
    assert scene("inference").lines("inference") and not scene("evaluation").lines("inference")


def test_a_rank_that_waits_at_the_rendezvous_says_where_it_stands(scene):
    waiting = scene("absent_rank")
    assert [(lines[0]["rank"], lines[0]["world_size"]) for lines in waiting.files] == [
        (0, 1),
        (1, 2),
    ]
    assert [lines[-1]["in"] for lines in waiting.files] == ["startup"] * 2


def test_compiling_the_first_step_is_start_up(scene):
    scene("compilation").holds_its_sleeps()
    assert scene("compilation").sum("steps") == 4


def test_a_validation_needs_no_loader(scene):
    scene("evaluation").holds_its_sleeps("validation")


def test_the_waits_of_a_thread_that_does_not_train_are_not_the_ranks(scene):
    beside = scene("background_thread")
    assert [beside.sum(key) for key in ("steps", "data", "compute")] == [20, None, None]
    within = scene("training_thread")  # Its first step shows which thread trains.
    assert within.sum("steps") == 5 and within.sum("data") > 0


def test_steps_that_the_scaler_skips_are_training_too(scene):
    assert [scene("skipped_steps").sum(key) for key in ("steps", "validation")] == [6, 0]


def test_each_way_of_saving_counts_unless_another_thread_does_it(scene):
    scene("saving").holds_its_sleeps("saving")


def test_spawned_ranks_have_their_numbers_their_waits_and_their_exceptions(scene):
    ranks = scene("spawned_ranks")
    assert [(lines[0]["rank"], lines[0]["world_size"]) for lines in ranks.files] == [(0, 2), (1, 2)]
    assert ranks.sum("collectives") > 0.04
    assert [line["name"] for line in ranks.lines("exception", 1)] == ["KeyError"]


def test_the_programs_word_counts_once_and_the_probe_adds_validation(scene):
    both = scene("own_word")
    (lines,) = both.files
    assert "source" not in lines[0] and (both.sum("steps"), both.sum("samples")) == (8, 40)
    both.holds_its_sleeps("validation")


def test_beside_a_probe_of_another_release_the_package_has_a_file_of_its_own(scene):
    both = scene("another_release")
    assert [lines[0].get("source") for lines in both.files] == [None, "probe"]
    assert (both.sum("samples", 0), both.sum("samples", 1)) == (40, 16)


def test_on_the_standin_the_streams_waits_count_and_a_graph_is_captured_and_trains(scene):
    gpu = scene("standin_gpu")
    gpu.holds_its_sleeps("compute", "collectives")
    assert (gpu.sum("steps"), gpu.sum("validation")) == (8, 0)


def test_on_the_standin_the_events_follow_the_loss_spare_any_capture_and_stay_few(scene):
    assert (scene("standin_gpus").output, scene("standin_gpus").sum("steps")) == ("True\n", 6)
