"""A flood of submissions, a third of them bad: whether slurmctld bears it, and at what cost.

usage: bench_stress.py [SUBMISSIONS], where a number below the default judges survival alone
"""

import json
import os
import random
import shlex
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from commands import sandbox
from harness import Targets

SUBMISSIONS = 10_000
CLIENTS = 8
BATCH = 100
RECONFIGURE_SECONDS = 3
# While Slurm 22.05 reads slurm.conf again, it forgets the sandbox's AuthInfo and drops clients,
# rarely after it has taken their job. It does so without the plugins too.
DROPPED = ("Zero Bytes were transmitted", "missing socket error", "Connection reset by peer")
# Every job stays in the controller's memory to the end.
SANDBOX = "--slurm-conf MaxJobCount=100000 --slurm-conf MinJobAge=3600"
SBATCH = ["sbatch", "--parsable", "--output=/dev/null", "--wrap=true"]

VALID = [
    "--dp-world-sizes=8 --dp-workers=6",
    "--dp-world-sizes=4,4 --dp-workers=6",
    "--dp-world-sizes=4,2,1,1 --dp-workers=3 --dp-global-batch=64",
    "--dp-world-sizes=2 --dp-workers=4 --dp-rank-cpus=1 --mem=8G",
    "--dp-world-sizes=8 --dp-tensor-parallel=2 --dp-pipeline-parallel=2",
    "--gres=gpu:1 --dp-workers=2",
]
# sbatch accepts each of these, so that it is the controller that has to refuse it.
BAD = [
    "--dp-world-sizes=12",
    "--dp-world-sizes=65536 --dp-workers=1024",
    "--dp-world-sizes=" + ",".join(str(1 + world % 7) for world in range(1024)),
    "--dp-world-sizes=4 --dp-global-batch=100 --dp-micro-batch=8",
    "--dp-world-sizes=6 --dp-tensor-parallel=4",
    "--dp-world-sizes=8 --nodes=1",
    "--dp-world-sizes=4 --cpus-per-task=30000",
    "--dp-world-sizes=4 --ntasks=2000000000",
    "--dp-world-sizes=12 --gres=gpu:%n%s%n:4",
    "--dp-world-sizes=4 --overcommit",
    "--dp-world-sizes=4 --partition=" + ",".join(["gpu"] * 17),
    "--dp-world-sizes=4 --partition='\x1b[2J\né'",
    "--gres=gpu:4 --dp-global-batch=10",
]


@dataclass
class Cluster:
    environment: dict[str, str]
    may_drop_clients: bool = False

    def run(self, *command: str) -> "subprocess.CompletedProcess[str]":
        return subprocess.run(
            command, env=self.environment, capture_output=True, text=True, errors="replace"
        )

    def ask(self, *command: str) -> str:
        result = self.run(*command)
        if result.returncode:
            raise SystemExit(f"{command[0]} failed: {result.stderr}")
        return result.stdout

    def submit(self, flags: str) -> bool:
        """False if rankfit refuses the job."""
        result = self.run(*SBATCH, *shlex.split(flags))
        if self.may_drop_clients and any(words in result.stderr for words in DROPPED):
            return self.submit(flags)
        if result.returncode and "error: rankfit: " not in result.stderr:
            raise SystemExit(f"sbatch {flags[:200]} failed: {result.stderr}")
        return result.returncode == 0

    def flood(self, requests: Iterable[str]) -> list[bool]:
        with ThreadPoolExecutor(CLIENTS) as clients:
            return list(clients.map(self.submit, requests))

    def keep_reconfiguring(self, is_over: threading.Event) -> int:
        count = 0
        while count == 0 or not is_over.wait(RECONFIGURE_SECONDS):
            self.ask("scontrol", "create", f"PartitionName=new{count}", "Nodes=node1")
            self.ask("scontrol", "reconfigure")
            count += 1
        return count

    def controller(self) -> int:
        return int(Path(self.environment["SLURM_CONF"]).with_name("slurmctld.pid").read_text())

    def kibibytes(self) -> int:
        status = Path(f"/proc/{self.controller()}/status").read_text()
        return int(status.partition("RssAnon:")[2].split()[0])

    def jobs(self, states: str) -> int:
        return len(self.ask("squeue", "--noheader", f"--states={states}", "--format=%i").split())


def draw_requests(count: int) -> list[str]:
    dice = random.Random(1)
    return [dice.choice(VALID if number % 3 else BAD) for number in range(count)]


def check_survival(count: int) -> None:
    """The nodes run the jobs meanwhile, so the task hook has its share."""
    requests = draw_requests(count)
    with sandbox(SANDBOX) as environment:
        cluster = Cluster(environment)
        controller = cluster.controller()
        accepted = cluster.flood(requests)
        wrong = [flags for flags, taken in zip(requests, accepted) if taken != (flags in VALID)]
        held, ran = cluster.jobs("all"), cluster.jobs("COMPLETED")
        cluster.ask("scancel", "--quiet", "--state=PENDING")
        ranks = cluster.ask("srun", "--dp-world-sizes=8", "printenv", "RANK").split()
        failed = cluster.jobs("FAILED,NODE_FAIL")
        unwell = cluster.ask("sinfo", "--noheader", "--list-reasons")
        os.kill(controller, 0)
        restarted = cluster.controller() != controller
    print(f"  {sum(accepted)} accepted, {count - sum(accepted)} refused, {ran} run meanwhile")
    for fault, has_happened in {
        f"wrongly accepted or refused: {wrong[:1]}": bool(wrong),
        f"slurmctld holds {held} jobs": held != sum(accepted),
        f"{failed} jobs have failed": failed > 0,
        f"a node is drained or down: {unwell}": bool(unwell),
        f"a last job had the ranks {ranks}": sorted(ranks) != [str(rank) for rank in range(8)],
        "slurmctld has restarted": restarted,
    }.items():
        if has_happened:
            raise SystemExit(fault)
    print("  slurmctld stayed up, no node drained, no job failed, and a last job got its ranks")


def check_reconfigures(count: int) -> None:
    """An admin changes the cluster meanwhile. The jobs are held, and each must have its plan."""
    requests = draw_requests(count)
    is_over = threading.Event()
    with sandbox(SANDBOX) as environment, ThreadPoolExecutor(1) as admin:
        cluster = Cluster(environment, may_drop_clients=True)
        reconfigures = admin.submit(cluster.keep_reconfiguring, is_over)
        try:
            accepted = cluster.flood(f"--hold {flags}" for flags in requests)
        finally:
            is_over.set()
        print(f"  {count} more during {reconfigures.result()} reconfigures")
        plans = cluster.ask("squeue", "--noheader", "--Format=admin_comment:10").split()
    if accepted != [flags in VALID for flags in requests]:
        raise SystemExit("a job was wrongly accepted or refused")
    if set(plans) != {"rankfit:1;"} or len(plans) < sum(accepted):
        raise SystemExit(f"{plans.count('rankfit:1;')} of {sum(accepted)} jobs have a plan")
    print("  slurmctld stayed up, and each job that it took has its plan")


def compare_cost(count: int, targets: Targets) -> None:
    """Held jobs, so that neither cluster works in the other's turn."""
    with sandbox(SANDBOX) as loaded, sandbox(f"{SANDBOX} --no-plugins") as plain:
        clusters = {"plugins": Cluster(loaded), "no plugins": Cluster(plain)}
        plans = [clusters["plugins"].ask("rankfit", "plan", "--json", *r.split()) for r in VALID]
        shapes = {"plugins": VALID, "no plugins": [json.loads(p)["sbatch_flags"] for p in plans]}

        def turn(name: str) -> float:
            requests = [f"--hold {shapes[name][job % len(VALID)]}" for job in range(BATCH)]
            start = time.perf_counter()
            if not all(clusters[name].flood(requests)):
                raise SystemExit("a valid job was refused")
            return time.perf_counter() - start

        for name in clusters:  # to warm up
            turn(name)
        seconds = dict.fromkeys(clusters, 0.0)
        before = {name: cluster.kibibytes() for name, cluster in clusters.items()}
        grown: dict[str, list[int]] = {name: [] for name in clusters}
        turns = count // BATCH
        for number in range(turns):
            for name in sorted(clusters, reverse=number % 2 == 1):
                seconds[name] += turn(name)
                grown[name].append(clusters[name].kibibytes() - before[name])
        # slurmctld saves its jobs every few seconds, through a buffer that holds them all.
        growth = {name: statistics.median(figures[-9:]) for name, figures in grown.items()}
        sizes = [
            sorted(cluster.ask("squeue", "--noheader", "--format=%C %D %m %b").splitlines())
            for cluster in clusters.values()
        ]
    if sizes[0] != sizes[1]:
        raise SystemExit(f"the two clusters hold different jobs: {set(sizes[0]) ^ set(sizes[1])}")
    for name in clusters:
        print(
            f"  {name:<12} {turns * BATCH} jobs, {turns * BATCH / seconds[name]:.0f} a second; "
            f"slurmctld grew by {growth[name] / 1024:.1f} MiB"
        )
    targets.at_least("rate / no plugins", seconds["no plugins"] / seconds["plugins"], 0.9)
    targets.at_most(
        "slurmctld's growth / no plugins", growth["plugins"] / growth["no plugins"], 1.1
    )


def main() -> None:
    count = int(sys.argv[1]) if sys.argv[1:] else SUBMISSIONS
    targets = Targets()
    check_survival(count)
    check_reconfigures(count)
    if count >= SUBMISSIONS:
        compare_cost(count * 2 // 3, targets)
    targets.exit()


if __name__ == "__main__":
    main()
