"""usage: probe_duty.py cuda|cpu

Holds the probe against trainings whose duty on a real GPU is known. It needs only PyTorch.

A step keeps the GPU busy for a fixed number of its cycles, and the loader sleeps. The known duty
is the GPU's time in the steps, by the script's own events, over the time that the loop took.

On a CPU this is a rehearsal of one short case, on a stand-in for torch.cuda, and is not judged.
"""

import contextlib
import re
import sys
import time

from measured import measure

STEPS = {"cuda": 100, "cpu": 3}
STEP_SECONDS, TOLERANCE = 0.04, 0.03
# The loader's seconds for a batch. In all but the first case, the host runs ahead of the GPU.
CASES = {"synchronised": 0.04, "hidden": 0.02, "starved": 0.08, "graph": 0.08, "ddp": 0.08}


class CudaStandin:
    """A cycle is a nanosecond of the host's, and all work ends at once."""

    stream = staticmethod(contextlib.nullcontext)

    def _sleep(self, cycles):
        time.sleep(cycles / 1e9)

    def synchronize(self):
        pass

    class Event:
        def __init__(self, enable_timing):
            self.time = None

        def record(self):
            self.time = time.monotonic()

        def elapsed_time(self, end):
            return 1000 * (end.time - self.time)


def train(device, case):
    import torch

    cuda, steps = torch.cuda if device == "cuda" else CudaStandin(), STEPS[device]

    class Data(torch.utils.data.Dataset):
        def __len__(self):
            return steps

        def __getitem__(self, index):
            time.sleep(CASES[case])
            return 0

    def busy_for(cycles):
        cuda.synchronize()
        start = time.monotonic()
        cuda._sleep(cycles)
        cuda.synchronize()
        return time.monotonic() - start

    def step():
        cuda._sleep(cycles)
        model(ones).sum().backward()
        optimizer.step()

    busy_for(10**9)  # The GPU's clock has to rise first.
    cycles = int(10**8 * STEP_SECONDS / busy_for(10**8))
    model, ones = torch.nn.Linear(8, 8).to(device), torch.ones(8, device=device)
    if case == "ddp":
        torch.distributed.init_process_group(
            "nccl" if device == "cuda" else "gloo",
            store=torch.distributed.HashStore(),
            rank=0,
            world_size=1,
        )
        model = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    with cuda.stream(cuda.Stream() if case == "graph" else None):
        for _ in range(3):
            step()
    cuda.synchronize()
    if case == "graph":
        graph = cuda.CUDAGraph()
        optimizer.zero_grad()
        with cuda.graph(graph):
            step()
    # A GPU that idles may lower its clock, so each step is timed where it runs.
    events = [[cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(steps)]
    start = None
    for _, (before, after) in zip(torch.utils.data.DataLoader(Data()), events):
        start = start or time.monotonic()
        before.record()
        graph.replay() if case == "graph" else step()
        after.record()
        if case == "synchronised":
            cuda.synchronize()
    cuda.synchronize()
    seconds = time.monotonic() - start
    busy = sum(before.elapsed_time(after) for before, after in events) / 1000
    print(f"known duty {busy / seconds:.4f}", flush=True)
    if case == "ddp":
        torch.distributed.destroy_process_group()


def agrees(device, case):
    probe = measure(__file__, device, case)
    known = float(re.search(r"known duty ([\d.]+)", probe.output)[1])  # NCCL may print too.
    is_close = device == "cpu" or abs(probe.duty - known) <= TOLERANCE
    is_right = is_close and probe.steps == STEPS[device] and not probe.reasons
    figures = f"duty {probe.duty:.3f}, known {known:.3f}, {probe.steps} steps"
    print("ok " if is_right else "BAD", f"{case}: {figures}", *probe.reasons, flush=True)
    return is_right


def main(device, case=None):
    if case:
        return train(device, case)
    return not all([agrees(device, each) for each in (CASES if device == "cuda" else ["ddp"])])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
