"""Whether binding costs throughput, where the ranks' loaders are uneven and where they are even."""

import contextlib
import os
import statistics
import subprocess
import sys

from commands import sandbox
from harness import ROOT, Targets

ROUNDS = 7
# The two ranks' shares of the loading.
LOADS = {"rank 0 reads for all": "1 0", "loads of 3 to 1": "0.75 0.25", "even loads": "0.5 0.5"}
# The third is bound without the probe, so that each rank's workers are held to its own CPUs.
WORLDS = {
    "unbound": ["--cpu-bind=none", sys.executable],
    "bound": [sys.executable],
    "held": [sys.executable, "-E"],
}


def start(environment: dict[str, str], words: list[str]) -> "subprocess.Popen[bytes]":
    script = str(ROOT / "contrib/bench/binding/time_loaders.py")
    return subprocess.Popen(
        ["srun", "--overlap", *words, script],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=environment,
    )


def steps_a_second(world: "subprocess.Popen[bytes]", load: str) -> float:
    assert world.stdin and world.stdout
    world.stdin.write(f"{load}\n".encode())
    return float(world.stdout.readline())


def main() -> None:
    targets = Targets()
    request = f"salloc --quiet --dp-world-sizes=2 --dp-workers={(os.cpu_count() or 2) // 2}"
    with sandbox("--real-cpus", within=request) as environment, contextlib.ExitStack() as stack:
        worlds = {name: stack.enter_context(start(environment, WORLDS[name])) for name in WORLDS}
        for world in worlds.values():
            steps_a_second(world, "0 0")  # No world is timed while another still starts.
        for title, load in LOADS.items():
            held = steps_a_second(worlds["held"], load)
            rounds = [
                [steps_a_second(worlds[name], load) for name in ("unbound", "bound")]
                for _ in range(ROUNDS)
            ]
            unbound, bound = map(statistics.median, zip(*rounds))
            print(f"  steps a second: {unbound:.1f} unbound, {bound:.1f} bound, {held:.1f} held")
            targets.at_least(f"{title}: bound / unbound", bound / unbound, 0.97)
    targets.exit()


if __name__ == "__main__":
    main()
