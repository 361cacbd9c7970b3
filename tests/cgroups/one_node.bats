#!/usr/bin/env bats
# What the kernel lets a job use. CPUs 2n and 2n+1 are one core; 0-7 and GPUs 0 and 1 are one socket.

load ../lib/cgroups

SHOW=$ROOT/tests/cgroups/show_task

@test "ranks get the formula's CPUs, each its own cores, and only the job's GPUs" {
    run -0 srun --dp-world-sizes=2 --dp-workers=4 "$SHOW"
    equal "$(said)" "$(lines "node1 rank=0 cpus=0-3 cpuset=0-7 gpus=0,1" \
        "node1 rank=1 cpus=4-7 cpuset=0-7 gpus=0,1")"
}
