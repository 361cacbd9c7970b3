# shellcheck shell=bash
# For the files in tests/cgroups. Each runs as a whole on node1 of its own `contrib/sandbox --cgroups`,
# which tests/cgroups/run starts. All of cluster.bash is here too, but for start_cluster.

# shellcheck source=tests/infra/cluster.bash
source "$(dirname "${BASH_SOURCE[0]}")/cluster.bash"

# The one folder that both nodes can write.
export CLUSTER=${SLURM_CONF:+${SLURM_CONF%/*}}
export XDG_STATE_HOME=$CLUSTER/records
PATIENCE_SECONDS=${PATIENCE_SECONDS-400}
# MPI slows the start of every step. A test that needs it calls use_mpi.
export RANKFIT_BACKEND='' SLURM_MPI_TYPE=none
export SHOW=$ROOT/tests/cgroups/show_task

# A machine's CPUs share one of the host's. So that the job gets most of it, asking gets a fifth.
pause_after_asking() {
    local microseconds=$((${EPOCHREALTIME//[.,]/} - $1))
    sleep $((1 + 4 * microseconds / 1000000))
}

use_mpi() {
    RANKFIT_BACKEND=mpi
    unset SLURM_MPI_TYPE
}

# shown KEY: its values in what $SHOW printed in the last `run`, by node and rank.
shown() {
    said | grep -oP " $1=\K\S+" | xargs
}

setup_file() {
    grep -qsx ProctrackType=proctrack/cgroup "$CLUSTER/slurm.conf" ||
        fail "this needs Slurm with cgroups; run it with tests/run or tests/cgroups/run" || return
    touch "$CLUSTER/rankfit.conf"
    cp "$CLUSTER/rankfit.conf" "$BATS_FILE_TMPDIR/rankfit.conf"
}

teardown_file() {
    :
}

setup() {
    cd "$(mktemp -d "$CLUSTER/test-XXXXXX")" && chmod 1777 .
}

# Of this node: the cgroups of jobs, and the processes under Slurm but the one that holds its scope.
leftovers() {
    local scope pid
    for scope in /sys/fs/cgroup/system.slice/*slurmstepd.scope; do
        find "$scope" -mindepth 1 -maxdepth 1 -type d ! -name system ! -name slurmd
        for pid in $(<"$scope/system/cgroup.procs"); do
            ps -o args= -p "$pid" | grep -v 'slurmstepd infinity$'
        done
    done
    return 0
}

has_no_leftovers() {
    [[ -z $(leftovers) ]]
}

# So every test also shows that no node has drained, and that its jobs left nothing on node1.
teardown() {
    cp "$BATS_FILE_TMPDIR/rankfit.conf" "$CLUSTER/rankfit.conf"
    scancel --quiet --partition=gpu
    eventually cluster_is_idle || fail "$(sinfo --list-reasons && squeue)" || return
    eventually has_no_leftovers || fail "$(leftovers)"
}
