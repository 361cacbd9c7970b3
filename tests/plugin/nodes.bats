#!/usr/bin/env bats
# A cluster whose nodes differ, and that changes while it runs. It has no rankfit.conf.

load ../infra/cluster

setup_file() {
    start_cluster --node 'cpus=32 gpus=v100:4 features=small' \
        --node 'cpus=128 memory=524288 gpus=a100:8 features=big' \
        --node 'cpus=128 memory=524288 gpus=a100:8 features=big' \
        --node 'cpus=64 gpus=h100:2,h100_1g.10gb:6 features=sliced' \
        --node 'cpus=16 gpus=t4:1 features=few' --node 'cpus=16 gpus=t4:2 features=few' \
        --slurm-conf 'NodeName=later NodeAddr=127.0.0.1 State=FUTURE CPUs=256 RealMemory=900000 Gres=gpu:32' \
        --slurm-conf 'PartitionName=mixed Nodes=node[1-3],later' \
        --slurm-conf 'PartitionName=sliced Nodes=node4' \
        --slurm-conf 'PartitionName=few Nodes=node[5-6]' \
        --slurm-conf 'PartitionName=single Nodes=node[2-3] MaxNodes=1 Hidden=YES'
}

setup() {
    cd "$BATS_TEST_TMPDIR" && rm -f "$CLUSTER/rankfit.conf"
}

# gets "CPUS NODES x GPUS" NODES FLAG...: Slurm gives the job that, and `rankfit plan` agrees.
gets() {
    local got
    echo "with ${*:3}"
    got=$(granted "${@:3}")
    equal "$got" "$1"
    # shellcheck disable=SC2053 # a pattern
    [[ $(last_job NodeList) == $2 ]] || fail "it ran on $(last_job NodeList)"
    equal "$(rankfit plan --json "${@:3}" | jq -r '"\(.cpus.total) \(.nodes) x \(.gpus_per_node)"')" "$1"
}

# refused FLAG...: by the plugin, and by `rankfit plan` in the same words, which are in $output.
refused() {
    local planned
    planned=$(! rankfit plan "$@" 2>&1)
    run -1 sbatch "$@" --wrap=true
    shows "${planned#rankfit: error: }"
}

is_planned() {
    [[ $(sbatch --test-only "$@" --wrap=true 2>&1) == *"CPUs = "* ]]
}

@test "a job is planned for the nodes that it can use" {
    gets "48 1 x 8" 'node[23]' --partition=mixed --dp-world-sizes=8 --dp-workers=6
    gets "96 2 x 8" 'node\[2-3\]' --partition=mixed --dp-world-sizes=16 --dp-workers=6
    gets "96 1 x 8" 'node[23]' --partition=mixed -N1 --gres=gpu:8 --dp-workers=12
    gets "64 1 x 4" 'node[23]' --partition=mixed --dp-world-sizes=4 -C big
    gets "64 1 x 4" node3 --partition=mixed --dp-world-sizes=4 -x 'node[1-2]'
    gets "32 1 x 4" node1 --partition=mixed --dp-world-sizes=4 --dp-workers=20 -w node1
    gets "80 1 x 4" 'node[23]' --partition=mixed --dp-world-sizes=4 --dp-workers=20
    gets "128 1 x 8" 'node[23]' --partition=mixed --dp-world-sizes=8 --exclusive
    gets "8 1 x 2" node6 --partition=few --gres=gpu:2 --dp-workers=4
    refused --partition=mixed --dp-world-sizes=20
    shows "the 16 GPUs of partition mixed (at 8 on each node"
}

@test "a job with whole nodes waits for the shape that it is planned for" {
    local flags=(--partition=mixed --dp-world-sizes=4 --exclusive)
    submit --partition=mixed --nodelist=node1 <<<'exec sleep 600'
    eventually job_is "$JOB" RUNNING
    run -0 submit "${flags[@]}" --exclude=node2 <<<true
    shows "the job excludes 1 node of other shapes"
    equal "$(last_job ExcNodeList) $(last_job JobState)" "node[2-3] PENDING"
    scancel --signal=KILL --full "$JOB"
    run -0 srun "${flags[@]}" sh -c 'echo "> $SLURMD_NODENAME $RANKFIT_WORKERS"'
    equal "$(said | uniq -c | xargs)" "4 node1 8"
}

@test "a world gets no MIG slices, unless it has one rank" {
    local gpus='scontrol --details show job $SLURM_JOB_ID | grep -oP " GRES=\Kgpu:[^(]*:[1-9]" | sed "s/^/> /"'
    refused --partition=sliced --dp-world-sizes=4
    shows h100_1g.10gb "use a world of 2"
    refused --partition=sliced --dp-world-sizes=2 --gres=gpu:h100_1g.10gb:2
    gets "4 1 x 1" node4 --partition=sliced --dp-world-sizes=1 --dp-workers=4 --gres=gpu:h100_1g.10gb:1
    for flags in "" --gres=gpu:2 --gpus=2 --gpus-per-node=2; do
        read -ra words <<<"--partition=sliced --dp-world-sizes=2 $flags"
        run -0 srun "${words[@]}" sh -c "$gpus"
        equal "$(said | xargs)" "gpu:h100:2 gpu:h100:2"
        run -0 salloc "${words[@]}" srun sh -c "$gpus"
        equal "$(said | xargs)" "gpu:h100:2 gpu:h100:2"
        run -0 batch "${words[@]}" <<<"srun sh -c ${gpus@Q}"
        equal "$(said | xargs)" "gpu:h100:2 gpu:h100:2"
    done
    run -0 submit --hold --partition=sliced --dp-world-sizes=2 <<<true
    shows "the job takes GPUs of type h100"
    submit --hold --dp-world-sizes=4 <<<true
    equal "$(field "$JOB" ExcNodeList)" node4
}

@test "a world above a partition's MaxNodes is refused" {
    refused --partition=single --dp-world-sizes=16
    shows "MaxNodes of partition single allows 1 node" "use a world of 8"
    gets "96 2 x 8" 'node\[2-3\]' --partition=single,mixed --dp-world-sizes=16 --dp-workers=6
}

@test "a reservation's nodes are the job's" {
    local flags=(--partition=mixed --reservation=course --dp-world-sizes=4)
    scontrol create reservation ReservationName=course Nodes=node3 Users="$(id -un)" StartTime=now Duration=5
    eventually is_planned "${flags[@]}"
    gets "64 1 x 4" node3 "${flags[@]}"
    refused --partition=mixed --reservation=course --dp-world-sizes=16
    eventually scontrol delete ReservationName=course

    scontrol create reservation ReservationName=cores Nodes=node3 CoreCnt=16 Users="$(id -un)" StartTime=now Duration=5
    eventually is_planned --reservation=cores --dp-world-sizes=4
    gets "16 1 x 4" node3 --reservation=cores --dp-world-sizes=4
    gets "16 1 x 4" node3 --reservation=cores --gres=gpu:4 --dp-workers=12
    eventually scontrol delete ReservationName=cores
}

@test "a job that comes right after a limit has changed keeps to it" {
    scontrol create PartitionName=shrinking Nodes=node3
    sleep 2 # Slurm tells changes apart by the second.
    scontrol update PartitionName=shrinking MaxCPUsPerNode=16
    gets "16 1 x 4" node3 --partition=shrinking --gres=gpu:4 --dp-workers=12
}

@test "a world is laid out on the nodes that are in service" {
    local flags=(--constraint='small|few' --dp-world-sizes=2 --dp-workers=12)
    is_for() {
        [[ $(sbatch --test-only "${flags[@]}" --wrap=true 2>&1) == *"rankfit: $1 CPUs"* ]]
    }
    eventually is_for 24
    scontrol update NodeName=node1 State=DRAIN Reason=test
    eventually is_for 16
    gets "16 1 x 2" node6 "${flags[@]}"
    scontrol update NodeName=node1 State=RESUME
}

@test "a new partition or feature needs no step by the admin" {
    scontrol create PartitionName=made Nodes=node3
    eventually is_planned --partition=made --dp-world-sizes=8
    gets "128 1 x 8" node3 --partition=made --dp-world-sizes=8

    scontrol update NodeName=node2 AvailableFeatures=big,fast
    eventually is_planned --dp-world-sizes=8 -C fast
    gets "128 1 x 8" node2 --dp-world-sizes=8 -C fast
}
