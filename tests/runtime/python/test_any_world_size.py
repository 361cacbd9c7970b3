"""The examples, at world size 1 throughout and at 1, 2 and 4 through checkpoints."""

import sys
from collections import defaultdict

import numpy
import pytest
import torch
from ranks import BRIEF_PYTHON, BUILD, ROOT, run_command

STEPS = 50
GLOBAL_BATCH = 64
C_TRAINER = [BUILD / "contrib/examples/fashion_mnist/train"]
# 20 steps to an epoch, so that it is resumed in the middle of one and at the end of one.
DDP_TRAINER = [sys.executable, ROOT / "contrib/examples/train_resumable.py", "--samples=1300"]


def c_weights(folder):
    sampler_state_bytes = 64
    weights, _momentum = numpy.split(
        numpy.fromfile(folder / "checkpoint", "float32", offset=sampler_state_bytes), 2
    )
    return torch.from_numpy(weights)


def ddp_weights(folder):
    network = torch.load(folder / "checkpoint.pt")["network"]
    return torch.cat([tensor.flatten() for tensor in network.values()])


def train(trainer, folder, legs):
    """Gives the last checkpoint, and each step's samples."""
    folder.mkdir()
    resume = []
    for world_size, stop in legs:
        checkpoint = folder / f"step{stop}"
        request = (
            f"--dp-world-sizes={world_size} --dp-workers=1 --dp-global-batch={GLOBAL_BATCH} "
            "--dp-micro-batch=8"
        )
        flags = [f"--steps={STEPS}", f"--stop-at={stop}", f"--trace={folder / 'trace'}"]
        run_command(
            *(BUILD / "cli/rankfit", "run", *request.split(), "--", *trainer, *flags, *resume),
            f"--save={checkpoint}",
            PYTHONPATH=BRIEF_PYTHON,
            RANKFIT_BACKEND="mpi",
            CUDA_VISIBLE_DEVICES="",
        )
        resume = [f"--resume={checkpoint}"]
    traces, samples = list((folder / "trace").iterdir()), defaultdict(list)
    assert len(traces) == max(world_size for world_size, _ in legs)
    for line in (line for trace in traces for line in trace.read_text().splitlines()):
        step, sample = map(int, line.split())
        samples[step].append(sample)
    return checkpoint, {step: sorted(batch) for step, batch in samples.items()}


@pytest.mark.parametrize(
    ("trainer", "read_weights"),
    [(C_TRAINER, c_weights), (DDP_TRAINER, ddp_weights)],
    ids=["C", "DDP"],
)
def test_the_samples_are_the_same_and_the_weights_close(tmp_path, trainer, read_weights):
    alone, samples_alone = train(trainer, tmp_path / "alone", [(1, STEPS)])
    grown, samples_grown = train(trainer, tmp_path / "grown", [(1, 13), (2, 40), (4, STEPS)])
    assert [len(set(samples_alone[step])) for step in range(STEPS)] == [GLOBAL_BATCH] * STEPS
    assert samples_grown == samples_alone

    expected, early = read_weights(alone), read_weights(tmp_path / "grown/step13")
    difference = read_weights(grown) - expected
    print("difference:", difference.norm() / expected.norm(), difference.abs().max())
    assert difference.norm() <= 1e-5 * expected.norm()
    assert difference.abs().max() <= 1e-5 * expected.abs().max()
    assert (early - expected).norm() > 0.1 * expected.norm(), "it has hardly learned"
