#!/usr/bin/env bats
# Slurm grants what the plan says, on two nodes of 32 CPUs and 4 GPUs.
# bats file_tags=quick

load ../infra/cluster

setup_file() {
    start_cluster
}

# sized "CPUS NODES x GPUS" FLAG...: that is the job, and `rankfit plan` says the same.
sized() {
    local expected=$1
    shift
    equal "$(granted "$@")" "$expected"
    equal "$(rankfit plan --json "$@" | jq -r '"\(.cpus.total) \(.nodes) x \(.gpus / .nodes)"')" \
        "$expected"
}

@test "two worlds get the sum of their loaders, and a CPU per node to start them" {
    sized "50 2 x 4" --dp-world-sizes=4,4 --dp-workers=6
    sized "13 1 x 2" --dp-world-sizes=1,1 --dp-workers=6
}

@test "OverheadCpus=0 takes effect without a restart" {
    configure OverheadCpus=0
    sized "48 2 x 4" --dp-world-sizes=4,4 --dp-workers=6
}

@test "one world gets its loaders and no more" {
    sized "48 2 x 4" --dp-world-sizes=8 --dp-workers=6
    sized "24 2 x 3" --dp-world-sizes=6 --dp-workers=4
}

@test "without a world size, the GPUs requested are one world" {
    sized "24 1 x 4" --gres=gpu:4 --dp-workers=6
    sized "48 2 x 4" --gpus=8 --dp-workers=6
    sized "24 2 x 2" --nodes=2 --gpus-per-node=2 --dp-workers=6
}

@test "unequal worlds are rounded up to equal nodes" {
    sized "38 2 x 3" --dp-world-sizes=4,1 --dp-workers=6
}

@test "a rank has a CPU even without workers, and its own on request" {
    sized "4 1 x 4" --dp-world-sizes=4 --dp-workers=0
    sized "28 1 x 4" --dp-world-sizes=4 --dp-workers=6 --dp-rank-cpus=1
}

@test "the overhead is dropped when the loaders fill the nodes" {
    sized "64 2 x 4" --dp-world-sizes=4,4 --dp-workers=8
}

@test "too many workers share the node, are reduced or are rejected" {
    sized "32 1 x 4" --dp-world-sizes=4 --dp-workers=10
    run -0 batch --dp-world-sizes=4 --dp-workers=10 <<<'echo "> $RANKFIT_WORKERS"'
    equal "$(said)" 10

    configure OnExcess=reduce
    sized "32 1 x 4" --dp-world-sizes=4 --dp-workers=10
    run -0 batch --dp-world-sizes=4 --dp-workers=10 <<<'echo "> $RANKFIT_WORKERS"'
    equal "$(said)" 8

    configure OnExcess=reject
    run -1 sbatch --dp-world-sizes=4 --dp-workers=10 --wrap=true
    shows --dp-workers=8
}

@test "under tensor parallelism only the loading ranks count" {
    sized "24 2 x 4" --dp-world-sizes=8 --dp-tensor-parallel=4 --dp-workers=6
}

@test "eight worlds of one, a search's busiest moment" {
    sized "34 2 x 4" --dp-world-sizes=1,1,1,1,1,1,1,1 --dp-workers=4
}

@test "without a worker count, a GPU gets its share of the node" {
    sized "16 1 x 2" --dp-world-sizes=2
    configure DefaultWorkers=3
    sized "6 1 x 2" --dp-world-sizes=2
}

@test "too few CPUs are raised, with a message" {
    sized "24 1 x 4" --dp-world-sizes=4 --dp-workers=6 --cpus-per-task=2
    sized "24 1 x 4" --dp-world-sizes=4 --dp-workers=6 --cpus-per-gpu=2 --gpus=4
    if slurm_is_before 23.02; then
        sized "24 1 x 4" --dp-world-sizes=4 --dp-workers=6 --cpus-per-gpu=2
    else
        run -1 sbatch --dp-world-sizes=4 --dp-workers=6 --cpus-per-gpu=2 --wrap=true
        shows "did not request any GPU"
    fi
    run -0 sbatch --test-only --dp-world-sizes=4 --dp-workers=6 -c2 --wrap=true
    shows raised
}

@test "more CPUs are kept" {
    sized "32 1 x 4" --dp-world-sizes=4 --dp-workers=2 --cpus-per-task=8
    sized "28 1 x 4" --dp-world-sizes=4 --dp-workers=2 --cpus-per-gpu=7 --gpus=4
    sized "32 1 x 4" --dp-world-sizes=4 --dp-workers=2 --exclusive
}

@test "the user's nodes and tasks are kept" {
    sized "24 2 x 2" --dp-world-sizes=4 --dp-workers=6 --nodes=2
    sized "24 2 x 2" --dp-world-sizes=4 --dp-workers=6 --ntasks-per-node=2
    sized "48 2 x 4" --dp-world-sizes=8 --dp-workers=6 --ntasks-per-node=1
    sized "48 2 x 4" --dp-workers=6 --ntasks=8 --gpus-per-task=1
    equal "$(granted --dp-world-sizes=4 --dp-workers=6 --nodelist='node[1-2]')" "24 2 x 2"
}

@test "the plain flags that rankfit plan prints give the same job" {
    for worlds in 8 4,4 4,1; do
        read -ra flags < <(rankfit plan --dp-world-sizes=$worlds --dp-workers=6 | grep -oP 'sbatch \K.*')
        equal "$(granted "${flags[@]}")" "$(granted --dp-world-sizes=$worlds --dp-workers=6)"
    done
}
