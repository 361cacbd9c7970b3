#!/usr/bin/env bats
# Nodes with two threads per core, and GPUs that have a type.

load ../infra/cluster

setup_file() {
    start_cluster --threads-per-core=2 --gpu-type=a100
}

@test "each rank gets whole cores" {
    equal "$(granted --dp-world-sizes=4 --dp-workers=7)" "32 1 x 4"
    equal "$(rankfit plan --json --dp-world-sizes=4 --dp-workers=7 | jq -c '.cpus | [.rounding, .total]')" \
        "[4,32]"
    run -0 srun --dp-world-sizes=4 --dp-workers=7 sh -c "echo \"> \$($STEP_CPUS) \$RANKFIT_WORKERS\""
    equal "$(said | uniq -c | xargs)" "4 32 7"
}

@test "worlds with an odd number of workers run side by side" {
    run -0 salloc --dp-world-sizes=1,1,1 --dp-workers=3 rankfit run -- \
        sh -c 'echo >>up; until [ "$(wc -l <up)" = 3 ]; do sleep 0.1; done; echo "> $SLURM_CPUS_PER_TASK"'
    shows "14 CPUs"
    equal "$(said | xargs)" "[world 0] 4 [world 1] 4 [world 2] 4"
}

@test "under --hint=nomultithread a worker has a core, and the plan's total is Slurm's" {
    equal "$(granted --dp-world-sizes=2 --dp-workers=3 --hint=nomultithread)" "12 1 x 2"
    equal "$(rankfit plan --json --dp-world-sizes=2 --dp-workers=3 --hint=nomultithread | jq .cpus.total)" 12
    run -0 batch --dp-world-sizes=1,1 --dp-workers=3 --hint=nomultithread <<'SCRIPT'
rankfit run -- sh -c 'echo >>up; until [ "$(wc -l <up)" = 2 ]; do sleep 0.1; done; echo "> $SLURM_CPUS_PER_TASK"'
SCRIPT
    equal "$(said | xargs)" "[world 0] 3 [world 1] 3"
}

@test "--nodes with --hint=nomultithread still gives a task per rank" {
    local flags=(--dp-world-sizes=4 --dp-workers=3 --nodes=2 --hint=nomultithread)
    run -0 batch "${flags[@]}" <<<'srun sh -c "echo \"> \$RANK\""'
    equal "$(said | xargs)" "0 1 2 3"
    run -0 salloc "${flags[@]}" srun sh -c 'echo "> $RANK"'
    equal "$(said | xargs)" "0 1 2 3"
    run -0 srun "${flags[@]}" sh -c 'echo "> $RANK"'
    equal "$(said | xargs)" "0 1 2 3"
}

@test "CpuUnit=core gives each worker both threads" {
    configure CpuUnit=core
    equal "$(granted --dp-world-sizes=2 --dp-workers=3)" "12 1 x 2"
}

@test "the GPU type is kept, in each of Slurm's spellings" {
    for flags in --gres=gpu:a100:2 --gpus=a100:2 --gpus-per-node=a100:2 '-n2 --gpus-per-task=a100:1'; do
        echo "with $flags"
        read -ra words <<<"$flags"
        submit --hold --dp-world-sizes=2 --dp-workers=4 "${words[@]}" <<<true
        equal "$(field "$JOB" TresPerNode | tr / :) $(field "$JOB" NumCPUs)" "gres:gpu:a100:2 8"
        run -0 srun --dp-world-sizes=2 --dp-workers=4 "${words[@]}" sh -c 'echo "> $RANK:$CUDA_VISIBLE_DEVICES"'
        equal "$(said | xargs)" "0:0,1 1:0,1"
    done
    run -0 salloc --gpus=a100:4 --dp-world-sizes=2,2 rankfit run -- sh -c 'echo "> $CUDA_VISIBLE_DEVICES"'
    equal "$(said | cut -d' ' -f3 | sort -u | xargs)" "0,1 2,3"
}

@test "a GPU type that the partition lacks is refused" {
    run -1 sbatch --gres=gpu:h100:2 --dp-world-sizes=2 --dp-workers=4 --wrap=true
    shows h100 a100
}
