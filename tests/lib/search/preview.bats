#!/usr/bin/env bats
# rankfit plan --dp-search, which needs no cluster.
# bats file_tags=quick

load ../../infra/workstation
load ../../infra/search

export EXECUTOR=slurm_allocation

plan() {
    echo "PartitionName=gpu Nodes=2 CpusPerNode=32 GpusPerNode=4" >site.conf
    rankfit plan --config site.conf --dp-search=s.yaml "$@"
}

@test "it shows rungs, waves, world sizes and the CPUs of the busiest moment" {
    RUNGS="1, 2, 4, 8" write_search c{1..12}
    run -0 plan
    shows "8 ranks x 2 workers" "= total         18" "12  8 x 1 GPU, then 4 x 2 GPUs" \
        "adaptive takes as long as 4 epochs on one GPU"
    equal "$(plan --json | jq -c '.search | [.length, .busiest_gpus, [.rungs[].candidates], .rungs[0].waves[1]]')" \
        '[4,8,[12,6,3,2],{"start":1,"candidates":4,"world_size":2}]'
}

@test "without Slurm or a file of nodes, it shows the search and plans no job" {
    RUNGS="1, 2, 4, 8" write_search c{1..12}
    run -0 env PATH="$ROOT/build/cli" rankfit plan --dp-search=s.yaml
    shows "12  8 x 1 GPU, then 4 x 2 GPUs" "no job is planned: cannot ask Slurm"
    hides sbatch
    equal "$(PATH=$ROOT/build/cli rankfit plan --json --dp-search=s.yaml | jq -c keys)" '["notes","search"]'
}

@test "even_share keeps the global batch, and warns where that leaves GPUs idle" {
    waves() {
        plan --json | jq -c '[.search.rungs[0].waves[].world_size, .notes[]]'
    }
    RUNGS=1 RESOURCES="strategy: even_share" write_search a b c d
    equal "$(waves)" "[2]"
    RUNGS=1 RESOURCES="strategy: even_share" write_search a
    equal "$(waves)" "[8]"
    sed -i 's/64, micro_batch_size: 2/48, micro_batch_size: 4/' s.yaml
    output=$(waves)
    shows "[4," "keeps 'a' to 4 of the 8 GPUs" "a multiple of 32"
    run -0 rankfit search --json <(sed 's/slurm_allocation/local/; s/name: a/&, args: [1]/' s.yaml)
    shows '"world_size": 4' '"accumulation_steps": 3' "warning: global batch 48"
    sed -i 's/48, micro_batch_size: 4/64, micro_batch_size: 3/' s.yaml
    run -2 plan
    shows "no world size keeps the global batch 64"
}

@test "candidates that share GPUs need fewer of them, and CPUs for each candidate" {
    RUNGS="1, 2" RESOURCES="candidates_per_gpu: 4" write_search c{1..11}
    run -0 plan
    shows "12 ranks x 2 workers" "11 x 1/4 GPU" "if sharing costs nothing, and at most 3 GPUs"
    equal "$(plan --json | jq -c '[.gpus, .cpus.loader, .search.candidates_per_gpu]')" "[3,24,4]"

    RESOURCES="candidates_per_gpu: 4, strategy: adaptive" write_search
    run -2 plan
    shows "s.yaml:5" "a candidate that shares a GPU has one rank"
    EXECUTOR=slurm RESOURCES="candidates_per_gpu: 4" write_search
    run -2 plan
    shows "s.yaml:5" "use slurm_allocation"
}
