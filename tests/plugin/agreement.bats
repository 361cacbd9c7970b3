#!/usr/bin/env bats
# The plugin and `rankfit plan` give the same plan, or the same refusal, for random requests.

load ../infra/cluster

setup_file() {
    start_cluster --nodes=3 --threads-per-core=2
}

@test "on the site as it is generated" {
    python3 "$BATS_TEST_DIRNAME/agreement.py" 1 60
}

@test "under a cap that reduces the workers" {
    configure MaxCpusPerGpu=6 OnExcess=reduce CpuUnit=core OverheadCpus=2
    python3 "$BATS_TEST_DIRNAME/agreement.py" 2 60
}
