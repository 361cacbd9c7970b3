#!/usr/bin/env bats
# rankfit plan, which needs no cluster. The arithmetic itself is tested in tests/planner.
# bats file_tags=quick

load ../infra/workstation

plan() {
    lines "PartitionName=gpu Default=YES Nodes=2 CpusPerNode=32 GpusPerNode=4 DefMemPerCpu=2G" \
        "PartitionName=big Nodes=8 CpusPerNode=96 ThreadsPerCore=2 GpusPerNode=8" >rankfit.conf
    rankfit plan --config=rankfit.conf "$@"
}

@test "the JSON has the documented fields" {
    run -0 plan --json --dp-world-sizes=4,4 --dp-workers=6
    equal "$(jq -cS . <<<"$output")" "$(jq -cS . <<'JSON'
{"partition": "gpu", "mode": "enforce", "nodes": 2, "gpus": 8, "gpus_per_node": 4,
 "tasks_per_node": 1, "cpus_per_task": 25, "cpus_per_gpu": null, "keeps_tasks": false,
 "workers": 6, "memory_per_node_mib": 51200,
 "cpus": {"loader": 48, "ranks": 0, "overhead": 2, "rounding": 0, "shortfall": 0, "total": 50},
 "requested_extra_cpus": 0,
 "worlds": [
  {"world_size": 4, "nodes": 1, "accumulation_steps": 1, "global_batch_size": null, "micro_batch_size": null},
  {"world_size": 4, "nodes": 1, "accumulation_steps": 1, "global_batch_size": null, "micro_batch_size": null}],
 "sbatch_flags": "--partition=gpu --nodes=2 --ntasks-per-node=1 --cpus-per-task=25 --gres=gpu:4",
 "notes": []}
JSON
    )"
}

@test "the text shows the arithmetic, the memory and the plain flags" {
    run -0 plan --dp-world-sizes=4,1 --dp-workers=6 --dp-global-batch=64 --dp-micro-batch=4
    output=$(tr -s ' ' <<<"$output")
    shows "2 nodes x 3 GPUs" "38 GiB" "loader 30 4+1 ranks x 6 workers" "+ overhead 2" \
        "+ rounding 6" "= total 38" "1 of the job's 6 GPUs will be idle" \
        "sbatch --partition=gpu --nodes=2 --ntasks-per-node=1 --cpus-per-task=19 --gres=gpu:3"
}

@test "Slurm's flags are read as sbatch reads them" {
    run -0 plan --json -p big -N 2 -G a100:8 --dp-workers 5
    equal "$(jq -c '[.partition, .nodes, .gpus, .cpus.total]' <<<"$output")" '["big",2,8,48]'
}

@test "without a cluster, the nodes in the rankfit.conf beside slurm.conf count" {
    export SLURM_CONF=$PWD/slurm.conf
    run -2 env PATH="$ROOT/build/cli" rankfit plan --dp-world-sizes=8
    shows "cannot ask Slurm for its nodes" "--config"
    plan --dp-world-sizes=1 >/dev/null
    run -0 env PATH="$ROOT/build/cli" rankfit plan --dp-world-sizes=8 --dp-workers=6
    shows "--cpus-per-task=6"
}

@test "bad input gives status 2, the cause and the fix, and no JSON" {
    run -2 --separate-stderr plan --json --dp-world-sizes=4 --dp-global-batch=100 --dp-micro-batch=8
    equal "$output" ""
    [[ ${stderr?} == *"--dp-global-batch=96 or 128"* ]]
    run -2 plan --dp-world-size 4 --dp-wrokers=6
    shows "did you mean --dp-workers"
    run -2 plan --dp-world-sizes=4 --partition=gpus
    shows gpus "gpu"
    run -2 plan --dp-world-sizes=4 --nodes=many
    shows --nodes many
    run -2 rankfit plan --config=absent.conf --dp-world-sizes=4
    shows "absent.conf: No such file"
}

@test "output that cannot be written gives status 1" {
    run -1 eval 'plan --dp-world-sizes=4 >/dev/full'
    shows "No space"
}

@test "the command has help, a version and a hint for a typo" {
    for command in plan run config; do
        run -0 rankfit "$command" --help
        shows "usage: rankfit $command"
    done
    run -0 rankfit --version
    [[ $output =~ ^rankfit\ [0-9]+\.[0-9]+\.[0-9]+$ ]]
    run -2 rankfit paln
    shows plan
    run -2 rankfit
    shows usage
}
