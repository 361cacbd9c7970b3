#!/usr/bin/env bats
# The search over the C trainer, with real training on MPI.

load ../infra/cluster

setup_file() {
    start_cluster
}

# results_of EXECUTOR STRATEGY: the winner, and who reached each rung.
results_of() {
    local in_job=()
    sed -e "s|build/|$ROOT/&|; s|^resources: {|&strategy: $2, |; s|^executor: {|&type: $1, |" \
        "$ROOT/contrib/examples/search_c.yaml" >s.yaml
    [[ $1 != slurm_allocation ]] || in_job=(salloc --dp-search=s.yaml)
    CUDA_VISIBLE_DEVICES='' "${in_job[@]}" rankfit search --json --output-dir "$1-$2" s.yaml >"$1-$2.json" || return
    jq -c '[.status, .winner, [.rungs[].candidates | map(.name)]]' "$1-$2.json"
}

@test "each executor finds the same winner, and so do single_gpu and adaptive" {
    expected=$(results_of local single_gpu)
    [[ $expected == '["complete","lr=0.06",'* ]] || fail "$expected"
    for executor in local slurm_allocation slurm; do
        equal "$(results_of "$executor" adaptive)" "$expected"
        equal "$(jq -s 'map([.rungs[].candidates[].metric]) | transpose | all(.[0] / .[1] | . > 0.99 and . < 1.01)' \
            local-single_gpu.json "$executor-adaptive.json")" true
    done
    equal "$(jq -s '[.[].rungs[].candidates[].world_size] | max > 1' ./*-adaptive.json)" true
}
