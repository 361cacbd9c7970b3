# shellcheck shell=bash
# Two sandboxes for a bats file: "plugins" has them, and on "alone" sbatch is `rankfit sbatch`.
# Load it after the cluster's library.

SIDES=(plugins alone)

# start_both [SANDBOX_FLAG...]
start_both() {
    start_cluster "$@"
    export CONF_plugins=$SLURM_CONF
    FIRST_CLUSTER_PID=$CLUSTER_PID
    start_cluster --no-plugins "$@"
    export CONF_alone=$SLURM_CONF
    rm -f "$CLUSTER/rankfit.conf"
}

teardown_file() {
    kill "$FIRST_CLUSTER_PID" "$CLUSTER_PID"
    wait "$FIRST_CLUSTER_PID" "$CLUSTER_PID" || true
}

# on SIDE: this shell is then on that cluster, with a folder and reports of its own.
on() {
    local conf=CONF_$1
    mkdir -p "$BATS_TEST_TMPDIR/$1"
    cd "$BATS_TEST_TMPDIR/$1" || return
    export SIDE=$1 SLURM_CONF=${!conf} HOME=$PWD XDG_STATE_HOME=$PWD/.local/state
}

sbatch() {
    if [[ $SIDE == alone ]]; then
        rankfit sbatch "$@"
    else
        command sbatch "$@"
    fi
}

teardown() {
    for side in "${SIDES[@]}"; do
        on "$side"
        scancel --quiet --user="$(id -un)"
        eventually cluster_is_idle
    done
}

# same COMMAND...: runs it on both at once. It must succeed and print the same, which it leaves as
# `run` does.
same() {
    local side pids=() failed=
    for side in "${SIDES[@]}"; do
        (on "$side" && set -e && "$@") >"$BATS_TEST_TMPDIR/$side.printed" 2>&1 3>&- &
        pids+=($!)
    done
    for side in 0 1; do
        wait "${pids[side]}" || failed+=" ${SIDES[side]}"
    done
    cd "$BATS_TEST_TMPDIR" || return
    sed -i -E 's#(/plugins|/alone)\b#/SIDE#g' plugins.printed alone.printed
    [[ -z $failed ]] || fail "it failed on:$failed" "$(tail -n 40 plugins.printed alone.printed)" || return
    diff plugins.printed alone.printed >differences || fail "$(head -n 60 differences)" || return
    run cat alone.printed
}

# shape: what Slurm has given JOB.
shape() {
    local key
    for key in JobState ExitCode JobName Partition NumNodes NumCPUs NumTasks CPUs/Task; do
        printf '%s=%s ' "$key" "$(field "$JOB" "$key")"
    done
    echo
}

# job SBATCH_FLAG... <SCRIPT: sbatch's messages, the job's sorted output, and its shape.
job() {
    rm -f job.out
    submit "$@"
    eventually job_has_ended "$JOB"
    LC_ALL=C sort job.out
    shape
}
