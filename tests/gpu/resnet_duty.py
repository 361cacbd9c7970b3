"""usage: resnet_duty.py cuda|cpu

Holds the duty that the probe records for resnet.py against PyTorch's profiler, in the same run.
The profiler's duty is the share of the steady state in which a kernel or a copy ran. The probe also
counts the gaps between a step's kernels, so it may be a little higher.

On a CPU this is a rehearsal: the model is tiny, and the figures are not judged.
"""

import json
import runpy
import sys
import tempfile
from pathlib import Path

from measured import measure

BELOW, ABOVE = 0.03, 0.08
CASES = {
    "cuda": {"fed": [], "starved": ["--read-seconds=0.006"]},
    "cpu": {"rehearsal": ["--device=cpu", "--batch=2", "--side=32", "--width=2"]},
}
STEPS = {"cuda": 80, "cpu": 3}


def profile(path, arguments):
    """Runs the training, and writes the profiler's trace to `path`."""
    import resnet
    import torch

    options = resnet.parse(arguments)
    kind = options.device.upper()
    # The first pass loads cuDNN's kernels, which would be compute to the probe alone.
    images = torch.ones(options.batch, 3, options.side, options.side, device=options.device)
    resnet.resnet50(options.width).to(options.device)(images).sum().backward()
    sys.argv = [resnet.__file__, *arguments]
    activity = getattr(torch.profiler.ProfilerActivity, kind)
    with torch.profiler.profile(activities=[activity]) as profiler:
        runpy.run_path(resnet.__file__, run_name="__main__")
    profiler.export_chrome_trace(path)


def spans_in(trace, device):
    kinds = ("kernel", "gpu_memcpy", "gpu_memset") if device == "cuda" else ("cpu_op",)
    events = [event for event in trace["traceEvents"] if event.get("cat") in kinds]
    if not events:
        sys.exit("the profiler saw nothing on the device; CUPTI may not be allowed here")
    return sorted((event["ts"] / 1e6, (event["ts"] + event["dur"]) / 1e6) for event in events)


def busy_share(spans, seconds):
    """Of the last `seconds` before the device's work ended. Spans may overlap."""
    covered_until, busy = max(end for _, end in spans) - seconds, 0
    for start, end in spans:
        busy += max(0, end - max(start, covered_until))
        covered_until = max(covered_until, end)
    return busy / seconds


def agrees(device, case):
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "trace.json")
        arguments = *CASES[device][case], f"--steps={STEPS[device]}"
        probe = measure(__file__, "profile", str(trace), *arguments)
        busy = busy_share(spans_in(json.loads(trace.read_text()), device), probe.seconds)
    is_close = device == "cpu" or -BELOW <= probe.duty - busy <= ABOVE
    is_right = is_close and probe.steps == STEPS[device] and not probe.reasons
    verdict = " ".join(["ok" if is_right else "BAD", *probe.reasons])
    print(f"| {case} | {probe.steps} | {probe.duty:.3f} | {busy:.3f} | {verdict} |", flush=True)
    return is_right


if __name__ == "__main__":
    if sys.argv[1] == "profile":
        profile(sys.argv[2], sys.argv[3:])
    else:
        print(
            "| ResNet-50 | steps | probe's duty | profiler's | |\n|---|--:|--:|--:|---|", flush=True
        )
        sys.exit(not all([agrees(sys.argv[1], case) for case in CASES[sys.argv[1]]]))
