"""Holds the probe against trainings whose duty on a real GPU is known. It needs only PyTorch.

A step keeps the GPU busy for a fixed number of its cycles, and the loader sleeps. The known duty
is the GPU's time in the steps, by the script's own events, over the time that the loop took.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROBE = Path(__file__).resolve().parents[2] / "agent/probe"
STEPS, STEP_SECONDS, TOLERANCE = 100, 0.04, 0.03
# The loader's seconds for a batch. In all but the first case, the host runs ahead of the GPU.
CASES = {"synchronised": 0.04, "hidden": 0.02, "starved": 0.08, "graph": 0.08, "ddp": 0.08}


def train(case):
    import torch

    class Data(torch.utils.data.Dataset):
        def __len__(self):
            return STEPS

        def __getitem__(self, index):
            time.sleep(CASES[case])
            return 0

    def busy_for(cycles):
        torch.cuda.synchronize()
        start = time.monotonic()
        torch.cuda._sleep(cycles)
        torch.cuda.synchronize()
        return time.monotonic() - start

    def step():
        torch.cuda._sleep(cycles)
        model(ones).sum().backward()
        optimizer.step()

    busy_for(10**9)  # The GPU's clock has to rise first.
    cycles = int(10**8 * STEP_SECONDS / busy_for(10**8))
    model, ones = torch.nn.Linear(8, 8).cuda(), torch.ones(8, device="cuda")
    if case == "ddp":
        torch.distributed.init_process_group(
            "nccl", store=torch.distributed.HashStore(), rank=0, world_size=1
        )
        model = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    with torch.cuda.stream(torch.cuda.Stream() if case == "graph" else None):
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    if case == "graph":
        graph = torch.cuda.CUDAGraph()
        optimizer.zero_grad()
        with torch.cuda.graph(graph):
            step()
    # A GPU that idles may lower its clock, so each step is timed where it runs.
    events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(STEPS)]
    start = None
    for _, (before, after) in zip(torch.utils.data.DataLoader(Data()), events):
        start = start or time.monotonic()
        before.record()
        graph.replay() if case == "graph" else step()
        after.record()
        if case == "synchronised":
            torch.cuda.synchronize()
    torch.cuda.synchronize()
    seconds = time.monotonic() - start
    busy = sum(before.elapsed_time(after) for before, after in events) / 1000
    print(f"known duty {busy / seconds:.4f}", flush=True)
    if case == "ddp":
        torch.distributed.destroy_process_group()


def agrees(case):
    with tempfile.TemporaryDirectory() as folder:
        # PyTorch itself may come by PYTHONPATH, and the job around this may be measured too.
        paths = ":".join(filter(None, [str(PROBE), os.environ.get("PYTHONPATH")]))
        environment = {**os.environ, "PYTHONPATH": paths, "RANKFIT_RECORDS": folder}
        for name in "SLURM_RANKFIT_MEASURED", "RANKFIT_GUARD":
            environment.pop(name, None)
        output = subprocess.check_output([sys.executable, __file__, case], env=environment)
        (path,) = Path(folder).iterdir()
        lines = [json.loads(line) for line in path.read_text().splitlines()]
    known = float(re.search(rb"known duty ([\d.]+)", output)[1])  # NCCL may print too.
    intervals = [line for line in lines if line["type"] == "interval"]
    seconds, compute, steps = (
        sum(line[key] or 0 for line in intervals) for key in ("seconds", "compute", "steps")
    )
    duty = compute / seconds if seconds else float("nan")
    reasons = [line["reason"] for line in lines if line["type"] == "probe_off"]
    is_right = abs(duty - known) <= TOLERANCE and steps == STEPS and not reasons
    figures = f"duty {duty:.3f}, known {known:.3f}, {steps} steps"
    print("ok " if is_right else "BAD", f"{case}: {figures}", *reasons)
    return is_right


if __name__ == "__main__":
    sys.exit(train(sys.argv[1]) if sys.argv[1:] else not all([agrees(case) for case in CASES]))
