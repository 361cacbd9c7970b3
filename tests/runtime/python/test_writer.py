"""The records reach the disk, however the process ends, and no disk holds the training up."""

import json
import signal
import subprocess
import sys

import pytest
from expect import eventually
from ranks import clean_environment, run_command

PREAMBLE = """import os, signal, sys, threading, time, rankfit
from rankfit._marks import recorder
"""


# Then no write can meet a script's own read.
ONLY_WHEN_FLUSHED = """from rankfit._recording import writer
writer._SHORTEST_PERIOD = writer._LONGEST_PERIOD = 999
"""


def run(folder, script, **options):
    command = sys.executable, "-c", PREAMBLE + ONLY_WHEN_FLUSHED + script
    return run_command(*command, cwd=folder, RANKFIT_RECORDS=str(folder), **options)


def lines_in(folder, kind=None):
    text = "".join(path.read_text() for path in folder.glob("progress-*.jsonl"))
    lines = [json.loads(line) for line in text.splitlines() if line]
    return [line for line in lines if kind in (None, line["type"])]


def test_a_training_that_stands_still_says_where_and_a_kill_loses_nothing_before(tmp_path):
    (tmp_path / "train.py").write_text(
        f"""{PREAMBLE}
for batch in rankfit.progress(range(9)):
    if batch == 5:
        with rankfit.timed_collective():
            threading.Event().wait()
"""
    )

    def has_stood_still():
        try:
            states = lines_in(tmp_path, "state")
        except ValueError:  # The read has met a write.
            return False
        return any(each["where"] and each["time"] > each["still_since"] + 0.2 for each in states)

    environment = clean_environment(RANKFIT_RECORDS=str(tmp_path), RANK="2", WORLD_SIZE="3")
    with subprocess.Popen([sys.executable, tmp_path / "train.py"], env=environment) as process:
        try:
            eventually(has_stood_still)
        finally:
            process.terminate()
    assert process.returncode == -signal.SIGTERM
    heading, first_batch, *intervals, state = lines_in(tmp_path)
    assert (heading["rank"], heading["world_size"], heading["pid"]) == (2, 3, process.pid)
    assert "source" not in heading and sum(each["steps"] for each in intervals) == 6
    assert (state["in"], state["where"]) == ("collectives", "train.py:7")
    assert heading["process_start"] < first_batch["time"] < state["still_since"]


def test_a_clean_end_leaves_no_state_and_the_thread_does_not_show(tmp_path):
    script = """
os.umask(0o777)
list(rankfit.progress(range(3)))
recorder.flush(99)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
os.kill(os.getpid(), signal.SIGTERM)
recorder.flush(99)
print(threading.active_count(), signal.sigwait([signal.SIGTERM]) == signal.SIGTERM)
"""
    assert run(tmp_path, script) == "1 True\n"
    assert lines_in(tmp_path)[-1]["type"] == "interval"
    assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o640]


def test_the_thread_is_gone_at_a_fork_of_which_python_would_warn_and_comes_back(tmp_path):
    script = """
from rankfit._recording import recorder as module
module._PYTHON_WARNS_OF_FORKS, module._FORK_SECONDS_FOR_FILE = True, 99
threads = lambda: len(os.listdir("/proc/self/task"))
for _ in rankfit.progress(range(2)):
    print(threads(), end=" ")
    if os.fork() == 0:
        os._exit(0)
    print(threads())
"""
    assert run(tmp_path, script) == "2 1\n2 1\n"
    assert sum(line["steps"] for line in lines_in(tmp_path, "interval")) == 2


def test_a_program_goes_on_that_turns_new_threads_into_coroutines_as_gevent_does(tmp_path):
    script = """
import _thread
_thread.start_new_thread = lambda *_: os._exit(9)
print(sum(rankfit.progress(range(3))))
"""
    assert run(tmp_path, script) == "3\n"


def test_a_shell_that_waits_for_input_does_not_stand_still(tmp_path):
    script = """
import json
sys.ps1 = ">>> "
list(rankfit.progress([0]))
writer._place_of = lambda _: ("one place", "train.py:1")
for _ in range(3):
    time.sleep(0.01)
    recorder.flush(99)
state = json.loads(open(*os.listdir()).readlines()[-1])
print(state["where"], state["time"] - state["still_since"] < 0.005)
"""
    assert run(tmp_path, script) == "train.py:1 True\n"


@pytest.mark.parametrize("notes", [[], ["exception"]])
def test_a_slow_start_up_has_a_file_only_until_it_ends_well(tmp_path, notes):
    script = f"""
writer._SLOW_START_SECONDS, recorder.is_probed = 0, True
recorder.expect_training((1, 2))
recorder.flush(99)
print('"in":"startup"' in open(*os.listdir()).read())
recorder.close()
for kind in {notes}:
    recorder.note({{"type": kind}})
    recorder.close()
"""
    assert run(tmp_path, script) == "True\n"
    assert [line["type"] for line in lines_in(tmp_path)] == (notes and ["progress", *notes])


def test_a_file_system_that_hangs_holds_up_neither_the_training_nor_its_end(tmp_path):
    script = """
hangs = threading.Event()
os.pwrite = lambda *_: hangs.set() or time.sleep(9999)
list(rankfit.progress(range(3)))
recorder.flush(0)
hangs.wait()
print(sum(rankfit.progress(range(10000))), len(recorder._marks) < 1000)
"""
    assert run(tmp_path, script) == "49995000 True\n"


def test_a_disk_that_is_full_for_a_while_tears_no_line_and_loses_none(tmp_path):
    script = """
import glob, json, resource
def epochs(count):
    for _ in range(count):
        list(rankfit.progress([0]))
    recorder.flush(99)
epochs(2)
resource.setrlimit(resource.RLIMIT_FSIZE, (1500, -1))
epochs(20)
lines = [json.loads(line) for line in open(*glob.glob("progress-*"))]
resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
epochs(1)
print(len(lines) < 10)
"""
    assert run(tmp_path, script) == "True\n"
    assert {line["epoch"] for line in lines_in(tmp_path, "interval")} == set(range(23))


def test_a_namesake_in_another_container_keeps_its_file(tmp_path):
    script = """
open(f"progress-{os.uname().nodename}-{os.getpid()}.jsonl", "w").close()
list(rankfit.progress([0]))
"""
    run(tmp_path, script)
    assert sorted(path.stat().st_size > 0 for path in tmp_path.iterdir()) == [False, True]


@pytest.mark.parametrize("batches", [3, 3000], ids=["in the writer", "in the training"])
def test_an_error_of_its_own_turns_it_off_and_is_told(tmp_path, batches):
    script = f"""
from rankfit._recording.intervals import Intervals
Intervals.count = lambda *_: 1 / 0
print(len(list(rankfit.progress(range({batches})))))
"""
    assert run(tmp_path, script) == f"{batches}\n"
    (line,) = lines_in(tmp_path, "probe_off")
    assert "ZeroDivisionError" in line["reason"]


@pytest.mark.parametrize("handler", ["stop", "functools.partial(stop)"])
def test_what_a_signal_handler_raises_inside_the_recorder_is_the_programs(tmp_path, handler):
    script = f"""
import functools
from rankfit._recording import recorder as module
def stop(number, frame):
    raise TimeoutError
signal.signal(signal.SIGALRM, {handler})
try:
    for _ in rankfit.progress(range(3)):
        def interrupted():
            module.monotonic = time.monotonic
            signal.raise_signal(signal.SIGALRM)
        module.monotonic = interrupted
except TimeoutError:
    print("stopped")
"""
    assert run(tmp_path, script) == "stopped\n"
    assert not lines_in(tmp_path, "probe_off")
