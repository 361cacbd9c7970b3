#!/usr/bin/env bats
# Nodes that come and go: added ones, powered-down ones, and a controller that is reconfigured.

load ../infra/cluster

setup_file() {
    start_cluster --nodes=1 --slurm-conf MaxNodeCount=16 --slurm-conf TreeWidth=65533 \
        --slurm-conf SuspendProgram=/bin/true --slurm-conf ResumeProgram=/bin/true \
        --slurm-conf SuspendTime=3600 --slurm-conf SuspendExcNodes=node1 \
        --slurm-conf 'NodeName=cloud[1-2] NodeAddr=127.0.0.1 State=CLOUD CPUs=96 RealMemory=500000 Gres=gpu:8' \
        --slurm-conf 'PartitionName=cloud Nodes=cloud[1-2]' --slurm-conf 'PartitionName=all Nodes=ALL'
    # A newer Slurm takes no GPUs without their files.
    echo "NodeName=made Name=gpu File=/dev/placeholder[0-31]" >>"$CLUSTER/gres.conf"
}

# plans_for TEXT FLAG...: such a job is accepted, and the plan has that text.
plans_for() {
    [[ $(sbatch --hold "${@:2}" --wrap=true 2>&1) == *"$1"*"Submitted batch job"* ]]
}

reconfigure_with() {
    lines "$@" >>"$SLURM_CONF"
    scontrol reconfigure
}

@test "powered-down nodes are planned for where Slurm shows them" {
    local flags=(--partition=cloud --dp-world-sizes=16 --dp-workers=6)
    if slurm_is_before 23.02; then
        run -0 sbatch --hold "${flags[@]}" --wrap=true
        shows "the job goes in as it is" PrivateData=cloud
        run -2 rankfit plan "${flags[@]}"
        shows PrivateData=cloud
        run rankfit doctor
        shows "hides nodes of partition cloud"
        reconfigure_with PrivateData=cloud
    fi
    eventually plans_for "96 CPUs = 96 loader (16 ranks x 6 workers), on 2 nodes x 8 GPUs" "${flags[@]}"
    rankfit plan "${flags[@]}"
}

@test "a node that is created while Slurm runs is planned for" {
    local flags=(--partition=all --dp-world-sizes=32 --dp-workers=4)
    run ! plans_for "1 node x 32 GPUs" "${flags[@]}"
    scontrol create NodeName=made NodeAddr=127.0.0.1 State=CLOUD CPUs=128 RealMemory=500000 Gres=gpu:32
    eventually plans_for "128 CPUs = 128 loader (32 ranks x 4 workers), on 1 node x 32 GPUs" "${flags[@]}"
}

@test "what is added to slurm.conf is planned for" {
    local added=('PartitionName=added Nodes=node1') expected="1 node x 4 GPUs" size=4
    # An older Slurm takes a new node only at a restart.
    slurm_is_before 23.11 || {
        added=('NodeName=new NodeAddr=127.0.0.1 State=DOWN CPUs=48 RealMemory=90000 Gres=gpu:6'
            'PartitionName=added Nodes=new,node1') expected="1 node x 6 GPUs" size=6
    }
    run -1 sbatch --partition=added --dp-world-sizes=4 --wrap=true
    shows "there is no partition 'added'"
    reconfigure_with "${added[@]}"
    eventually plans_for "$expected" --partition=added --dp-world-sizes="$size"
}

@test "a job that comes during a reconfigure gets its plan" {
    local flags=(--dp-world-sizes=2 --dp-workers=3)
    scontrol reconfigure
    submit --hold "${flags[@]}" <<<true
    equal "$(field "$JOB" NumCPUs)" 6
    scontrol reconfigure
    run -0 salloc "${flags[@]}" printenv SLURM_NTASKS RANKFIT_WORKERS
    shows "$(lines 2 3)"
}
