#!/usr/bin/env bats
# A controller without our job_submit plugin, and Slurm's own default for MPI.

load ../lib/cluster

setup_file() {
    start_cluster --slurm-conf JobSubmitPlugins= --slurm-conf MpiDefault=none
}

@test "srun runs the job as it is, and says that the options had no effect" {
    run -0 srun --dp-world-sizes=4 sh -c 'echo "> ${RANK-none}"'
    equal "$(said)" none
    shows JobSubmitPlugins
}

@test "salloc's question about the plan leaves no job behind" {
    run -0 salloc --dp-world-sizes=4 squeue --noheader --format='> %T'
    equal "$(said)" RUNNING
}

@test "rankfit run needs no plan" {
    run -0 salloc -N2 --gres=gpu:4 --ntasks-per-node=1 -c24 \
        rankfit run --dp-world-sizes=4,2,2 -- sh -c '[ $RANK != 0 ] || echo "> $WORLD_SIZE $RANKFIT_WORKERS"'
    equal "$(said)" "$(lines "[world 0] 4 6" "[world 1] 2 6" "[world 2] 2 6")"
}

@test "rankfit run warns of a job with too few CPUs" {
    run -0 salloc --gres=gpu:4 -n4 rankfit run --dp-workers=6 -- true
    shows "1 CPU for each rank" "needs 6"
}

@test "rankfit run asks for PMIx when the backend is MPI" {
    run -0 salloc --gres=gpu:2 -n2 rankfit run -- sh -c 'echo "> ${PMIX_RANK-none}"'
    equal "$(said | xargs)" "0 1"
    RANKFIT_BACKEND=nccl run -0 salloc --gres=gpu:2 -n2 rankfit run -- sh -c 'echo "> ${PMIX_RANK-none}"'
    equal "$(said | xargs)" "none none"
}
