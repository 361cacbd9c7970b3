#!/usr/bin/env bats
# Each allocation of the plugins fails in turn, inside Slurm's own programs.

load ../infra/cluster

setup_file() {
    export FAILING_MALLOC_CONTROL=$BATS_FILE_TMPDIR/control
    truncate --size=4096 "$FAILING_MALLOC_CONTROL"
    export LD_PRELOAD=$ROOT/build/tests/plugin/failing_malloc.so
    start_cluster --nodes=1
}

DRIVER=$BATS_TEST_DIRNAME/each_allocation.py
REQUEST=(--dp-world-sizes=2 --dp-workers=3)
SHOW='echo "> $RANK $WORLD_SIZE $RANKFIT_WORKERS $SLURM_CPUS_ON_NODE"'
# The job is held, so that only its submission takes time.
SUBMIT='job=$(sbatch --parsable --hold "$@") || exit
    squeue --noheader --jobs="$job" --format="> %C %D %b"'

@test "in slurmctld" {
    configure "PartitionName=gpu MaxCpusPerGpu=8"
    # A file that has just changed is read again.
    python3 "$DRIVER" slurmctld sh -c "touch $CLUSTER/rankfit.conf; $SUBMIT" - \
        --dp-world-sizes=2,1 --dp-workers=3 --wrap=true
}

@test "in slurmctld, whose iconv reads a file in UTF-16" {
    echo "PartitionName=gpu MaxCpusPerGpu=8" >utf8.conf
    iconv --to-code=UTF-16 utf8.conf >"$CLUSTER/rankfit.conf"
    # glibc keeps the module that its first conversion loads, which would count as a leak.
    sbatch --test-only "${REQUEST[@]}" --wrap=true
    python3 "$DRIVER" slurmctld sh -c "touch $CLUSTER/rankfit.conf; $SUBMIT" - "${REQUEST[@]}" --wrap=true
}

@test "in sbatch" {
    lines '#!/bin/sh' '#SBATCH --ntasks=1 --ntasks-per-node=1' true >job.sh
    python3 "$DRIVER" sbatch sh -c "$SUBMIT" - "${REQUEST[@]}" job.sh
}

@test "in an srun that gives advice, as the controller lacks the plugin" {
    LD_PRELOAD=$ROOT/build/tests/plugin/failing_malloc.so "$ROOT/contrib/sandbox" \
        --nodes=1 --slurm-conf JobSubmitPlugins= -- python3 "$DRIVER" srun \
        sh -c 'srun "$@" && echo "> accepted"' - --test-only "${REQUEST[@]}" --nodes=1 torchrun
}

@test "in salloc" {
    python3 "$DRIVER" salloc salloc "${REQUEST[@]}" sh -c 'echo "> $RANKFIT_WORKERS $SLURM_NTASKS"'
}

@test "in an srun that makes its job" {
    python3 "$DRIVER" srun srun --mpi=none "${REQUEST[@]}" sh -c "$SHOW"
}

@test "in an srun inside a job" {
    salloc "${REQUEST[@]}" python3 "$DRIVER" srun srun --mpi=none -c1 sh -c "$SHOW"
}

@test "in a helper step's srun, for good" {
    MEMORY_STAYS_OUT=1 salloc "${REQUEST[@]}" python3 "$DRIVER" srun \
        srun --mpi=none --overlap -n1 sh -c "$SHOW"
}

@test "in a batch script's hook" {
    python3 "$DRIVER" slurmstepd sh -c 'job=$(sbatch --parsable "$@") || exit
        while squeue --noheader --jobs="$job" | grep -q .; do sleep 0.1; done; cat job.out' - \
        --output=job.out --export=ALL,SLURM_RANKFIT_NEEDS='9 9' --wrap='echo "> ran"'
}

@test "in a rank's hook" {
    python3 "$DRIVER" slurmstepd srun --mpi=none "${REQUEST[@]}" sh -c "$SHOW"
}
