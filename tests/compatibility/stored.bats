#!/usr/bin/env bats
# What the release 93d236e left with Slurm: the plan of a waiting job, and lines in the log.
# bats file_tags=quick

load ../infra/cluster

STORED=$BATS_TEST_DIRNAME/stored

setup_file() {
    start_cluster
}

@test "a job that was planned by the release starts its ranks" {
    submit --hold --nodes=1 --ntasks-per-node=4 --cpus-per-task=2 --gres=gpu:4 \
        --dp-world-sizes=4 --dp-workers=1 --dp-report=quiet <<'SCRIPT'
srun sh -c 'echo "> $RANK of $WORLD_SIZE: $RANKFIT_WORKERS $RANKFIT_TENSOR_PARALLEL" \
    "$RANKFIT_GLOBAL_BATCH $RANKFIT_MICRO_BATCH $RANKFIT_ACCUMULATION_STEPS$RANKFIT_LOADER"'
SCRIPT
    scontrol update JobId="$JOB" AdminComment="$(<"$STORED/admin_comment")"
    scontrol release "$JOB"
    eventually job_has_ended "$JOB"
    equal "$(sed -n 's/^> //p' job.out | sort)" "$(lines "0 of 4: 2 2 64 4 8" "1 of 4: 0 2 64 4 8" \
        "2 of 4: 2 2 64 4 8" "3 of 4: 0 2 64 4 8")"
}

# fields NUMBER <LOG: those of that advice line, but for the user and the words for people.
fields() {
    grep -o 'rankfit-advice: .*' | sed -n "$1p" | tr ' ' '\n' | sed -E 's/^(uid|reason)=.*/\1=/' | sort
}

@test "the advice lines have every field that the release logged" {
    local line
    configure Mode=advise
    sbatch --hold -J train --dp-world-sizes=2,2 --dp-workers=6 --gres=gpu:4 -c8 --wrap=true
    sbatch --hold -J train --dp-world-sizes=4 --dp-global-batch=100 --dp-micro-batch=8 --wrap=true
    for line in 1 2; do
        fields "$line" <"$STORED/advice.log" >released
        [[ -s released ]]
        equal "$(fields "$line" <"$CLUSTER/slurmctld.log" | grep -Fxf released)" "$(<released)"
    done
}
