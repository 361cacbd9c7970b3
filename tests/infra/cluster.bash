# shellcheck shell=bash
# One sandbox for all tests of a bats file: call start_cluster from setup_file.

# shellcheck source=tests/infra/checks.bash
source "$(dirname "${BASH_SOURCE[0]}")/checks.bash"

# start_cluster [SANDBOX_FLAG...]: afterwards this shell's Slurm commands reach the sandbox.
start_cluster() {
    local handover=$BATS_FILE_TMPDIR/environment entry
    rm -f "$handover"
    # The sandbox ends with this shell, even if that is killed.
    "$ROOT/contrib/sandbox" "$@" -- sh -c \
        'env -0 >"$0.new" && mv "$0.new" "$0" && exec tail --pid="$1" -f /dev/null' \
        "$handover" "$BASHPID" 3>&- &
    CLUSTER_PID=$!
    until [[ -f $handover ]]; do
        kill -0 "$CLUSTER_PID" || fail "the sandbox did not start" || return
        sleep 0.05
    done
    unset "${!SLURM@}" "${!SBATCH_@}" "${!SALLOC_@}" "${!SRUN_@}"
    while IFS= read -r -d '' entry; do
        case $entry in
        SLURM_CONF=* | PATH=* | PYTHONPATH=* | RANKFIT_* | OMPI_* | PMIX_* | GLOO_* | LD_PRELOAD=* | NSS_*)
            export "${entry?}"
            ;;
        esac
    done <"$handover"
    export CLUSTER=${SLURM_CONF%/*}
    touch "$CLUSTER/rankfit.conf"
    cp "$CLUSTER/rankfit.conf" "$BATS_FILE_TMPDIR/rankfit.conf"
}

teardown_file() {
    [[ ${CLUSTER_PID-} ]] || return 0
    kill "$CLUSTER_PID"
    wait "$CLUSTER_PID" || true
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

cluster_is_idle() {
    [[ -z $(squeue --noheader) && $(sinfo --noheader --partition=gpu --format=%t) == idle ]]
}

# So every test also shows that the controller is still up and that no node has drained.
teardown() {
    [[ ${CLUSTER-} ]] || return 0
    cp "$BATS_FILE_TMPDIR/rankfit.conf" "$CLUSTER/rankfit.conf"
    scancel --quiet --user="$(id -un)"
    eventually cluster_is_idle
}

# Debian's 26.05 has none.
slurm_has_pmix() {
    [[ $(srun --mpi=list 2>&1) == *pmix* ]]
}

# slurm_is_before RELEASE: such as 23.02.
slurm_is_before() {
    local version
    version=$(sinfo --version)
    [[ ${version##* } < $1 ]]
}

# configure LINE...: adds lines to rankfit.conf, for this test alone.
configure() {
    lines "$@" >>"$CLUSTER/rankfit.conf"
}

# field JOB KEY: a value from `scontrol show job`.
field() {
    scontrol --oneliner show job "${1:?}" | grep -oP "(^| )$2=\K\S*"
}

# last_job KEY: the same of the newest job, as `run` keeps JOB to itself.
last_job() {
    field "$(squeue --noheader --states=all --format=%A | sort -n | tail -n 1)" "$1"
}

job_is() {
    [[ $(field "$1" JobState) == "$2" ]]
}

job_has_ended() {
    [[ -z $(squeue --noheader --jobs="$1") ]]
}

# submit SBATCH_FLAG... <SCRIPT: sets JOB. Its output goes to the file "job.out".
submit() {
    { echo '#!/bin/bash' && cat; } >job.sh
    JOB=$(sbatch --parsable --output=job.out --open-mode=append "$@" job.sh)
}

# batch SBATCH_FLAG... <SCRIPT: runs a job to its end, prints its output, and returns its status.
batch() {
    rm -f job.out
    submit "$@" || return
    eventually job_has_ended "$JOB"
    cat job.out
    job_is "$JOB" COMPLETED
}

# granted SBATCH_FLAG...: what Slurm gives such a job, as "CPUS NODES x GPUS_PER_NODE".
granted() {
    submit "$@" <<<'exec sleep 600' || return
    eventually job_is "$JOB" RUNNING
    echo "$(field "$JOB" NumCPUs) $(field "$JOB" NumNodes) x" \
        "$(scontrol --details show job "$JOB" | grep -oP ' GRES=gpu\S*?:\K\d+(?=\()' | sort -u)"
    scancel --signal=KILL --full "$JOB"
    eventually job_has_ended "$JOB"
}

# For a task: prints the CPUs of its own step, as Slurm counts them.
export STEP_CPUS='scontrol show step "$SLURM_JOB_ID.$SLURM_STEP_ID" | grep -oP " CPUs=\K\d+"'

# A node that was set down comes back by itself if it happens to register.
resume_node() {
    scontrol update NodeName="$1" State=RESUME || [[ $(sinfo --noheader --nodes="$1" --format=%T) != down* ]]
}
