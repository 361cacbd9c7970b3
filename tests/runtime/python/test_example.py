"""contrib/examples/tensor_parallel.py on the sandbox."""

import re

from ranks import ROOT

REPORT = re.compile(r"rank (\d) (\w+) (\d+) batches; sums (.*); loss (\S+) -> (\S+)")


def test_the_keys_reach_each_tensor_group_from_its_one_loading_rank(on_cluster):
    job = ["srun", "--dp-world-sizes=4", "--dp-tensor-parallel=2", "--dp-workers=1", "--nodes=2"]
    output = on_cluster(*job, "python3", ROOT / "contrib/examples/tensor_parallel.py")
    _, roles, counts, sums, first_losses, last_losses = zip(*sorted(REPORT.findall(output)))

    assert roles == ("loaded", "received", "loaded", "received")
    assert counts == ("60",) * 4
    assert re.findall(r"(\w+)=[1-9]", sums[1]) == ["contexts", "targets", "labels", "ctx_eod_mask"]
    assert sums[0] == sums[1] != sums[2] == sums[3]
    # A guess among 32 tokens has a loss of 3.5.
    assert all(float(loss) > 3 for loss in first_losses)
    assert all(float(loss) < 0.1 for loss in last_losses)
