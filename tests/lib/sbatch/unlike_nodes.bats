#!/usr/bin/env bats
# On nodes that differ, `rankfit sbatch` holds a job to the same ones as the plugins do.

load ../../infra/cluster
load both

setup_file() {
    start_both --node 'gpus=v100:4 features=small' --node 'cpus=128 gpus=a100:8 features=big' \
        --node 'cpus=64 gpus=h100:2,h100_1g.10gb:6 features=sliced'
}

held() {
    submit --hold "$@" <<<true
    for key in NumCPUs TresPerNode ExcNodeList; do
        field "$JOB" "$key" | sed 's#^gres[:/]##'
    done | xargs
}

@test "the shape, the GPUs' type and the excluded nodes are the same" {
    same held --dp-world-sizes=8 --dp-workers=6
    shows "48 gpu:8 node3"
    same held --dp-world-sizes=4 --exclusive
    shows "32 gpu:4 node[2-3]"
    same held --dp-world-sizes=2 --dp-workers=3 --gpus=2 --constraint=sliced
    shows "6 gpu:h100:2 (null)"
    lines '# not these' node1 >"$BATS_TEST_TMPDIR/bad"
    same held --dp-world-sizes=4 --exclude="$BATS_TEST_TMPDIR/bad"
    shows "64 gpu:4 node[1,3]"
}
