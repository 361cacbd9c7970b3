#!/usr/bin/env bats

load ../infra/workstation

# Starts a job with a step, leaves the sandbox's folder in the file "$0", and waits for "finish".
BUSY='sbatch --quiet --output=/dev/null --dp-world-sizes=8 \
        --wrap="srun sh -c \"echo >>$0.ranks; exec sleep 600\""
    until [ "$(cat "$0.ranks" 2>/dev/null | wc -l)" = 8 ]; do sleep 0.05; done
    dirname "$SLURM_CONF" >"$0"
    until [ -e finish ]; do sleep 0.05; done'

descendants() {
    local child
    for child in $(pgrep --parent "$1"); do
        echo "$child"
        descendants "$child"
    done
}

# start_busy NAME: sets SANDBOX, which leads a process group as it would on a terminal.
start_busy() {
    setsid env --default-signal=INT "$ROOT/contrib/sandbox" -- sh -c "$BUSY" "$1" 3>&- &
    SANDBOX=$!
}

await_busy() {
    eventually has_lines 1 "$1"
    mapfile -t PROCESSES < <(descendants "$SANDBOX")
    ps -o comm= "${PROCESSES[@]}" >names
    equal "$(grep -xE 'munged|slurmctld|slurmd|slurmstepd|srun' names | sort -u | xargs)" \
        "munged slurmctld slurmd slurmstepd srun"
}

teardown() {
    touch finish
}

listens_on_loopback_alone() {
    ss --no-header --listening --tcp --udp --numeric --processes |
        grep -wF "$(printf 'pid=%s\n' "${PROCESSES[@]}")" | awk '{ print $5, $7 }' >sockets
    grep -q slurmctld sockets
    equal "$(grep -vE '^(127\.|\[::1\])' sockets)" ""
}

# No process has been moved, and none has loaded the plugin that would make cgroups for it.
leaves_cgroups_alone() {
    local pid
    for pid in "${PROCESSES[@]}"; do
        [[ $(cat "/proc/$pid/comm" 2>/dev/null) == slurm* ]] || continue
        equal "$(<"/proc/$pid/cgroup")" "$(</proc/self/cgroup)"
        run -1 grep cgroup_v2 "/proc/$pid/maps"
    done
}

@test "it runs the command in this folder, and returns its status" {
    run -7 "$ROOT/contrib/sandbox" -- sh -c \
        'sinfo --noheader --format="> %P %D %c %m %G"; echo "> $PWD $RANKFIT_BACKEND"
        python3 -c "import rankfit, torch" && exit 7'
    equal "$(said)" "$(lines "$PWD mpi" "gpu* 2 32 131072 gpu:4")"
    run -127 "$ROOT/contrib/sandbox" -- no-such-program
}

@test "without a command it runs a shell" {
    SHELL=/bin/sh run -3 "$ROOT/contrib/sandbox" <<<'srun echo "> from a job"; exit 3'
    equal "$(said)" "from a job"
}

@test "flags change the shape, and a world of 8 on nodes of 6 GPUs lies 2 x 4" {
    run -0 "$ROOT/contrib/sandbox" --gpus=6 --cpus=48 -- srun --dp-world-sizes=8 --dp-workers=6 \
        sh -c 'echo "> $SLURM_JOB_CPUS_PER_NODE $CUDA_VISIBLE_DEVICES"'
    equal "$(said | uniq -c | xargs)" "8 24(x2) 0,1,2,3"
}

@test "two run at once, on loopback alone, outside cgroups, and leave nothing" {
    start_busy first
    local first=$SANDBOX
    start_busy second
    await_busy second
    listens_on_loopback_alone
    leaves_cgroups_alone
    eventually has_lines 1 first
    touch finish
    wait "$first"
    wait "$SANDBOX"
    has_ended "${PROCESSES[@]}"
    [[ $(<first) != $(<second) && ! -e $(<first) && ! -e $(<second) ]]
}

@test "nothing is left after Ctrl-C, or after SIGKILL" {
    for signal in INT KILL; do
        start_busy $signal
        await_busy $signal
        kill -$signal -- "-$SANDBOX"
        wait "$SANDBOX" || true
        [[ $signal == KILL ]] || has_ended "${PROCESSES[@]}"
        eventually has_ended "${PROCESSES[@]}"
        [[ ! -e $(<$signal) ]]
    done
}

@test "it stays on loopback where the host's name has another address" {
    echo "192.0.2.1 elsewhere" >hosts
    LD_PRELOAD=libnss_wrapper.so NSS_WRAPPER_HOSTNAME=elsewhere NSS_WRAPPER_HOSTS=$PWD/hosts \
        start_busy named
    await_busy named
    listens_on_loopback_alone
    touch finish
    wait "$SANDBOX"
}

AS_NOBODY=(setpriv --reuid=nobody --regid=nogroup --clear-groups)

# two_worlds_in_a_copy COMMAND...: where any user can reach it, which this checkout need not be.
two_worlds_in_a_copy() {
    local copy status=0
    copy=$(mktemp -d /tmp/rankfit-test-XXXXXX)
    (cd "$ROOT" && cp -rL --parents contrib/{sandbox,setup.sh,cluster} build/{build.ninja,cli/rankfit{,-monitor},plugin/*.so} "$copy")
    # So that the sandbox takes the copy for built, even as root.
    : >"$copy/build/build.ninja"
    chmod -R a=rX "$copy"
    env -C "$copy" "$@" salloc --dp-world-sizes=4,2,2 --dp-workers=6 --mem=1280M \
        rankfit run -- sh -c 'echo "> $(id -u)" >&2' || status=$?
    chmod -R u+w "$copy" && rm -r "$copy"
    return "$status"
}

@test "an ordinary user can run it" {
    local as_user=()
    ((EUID != 0)) || as_user=("${AS_NOBODY[@]}" --reset-env)
    run -0 two_worlds_in_a_copy "${as_user[@]}" contrib/sandbox --
    equal "$(said | wc -l)" 8
    shows "50 CPUs"
    hides "> 0"
}

@test "on root's sandbox, rankfit run works for a user who may not look at the nodes" {
    ((EUID == 0)) || skip "a second user needs root"
    run -0 two_worlds_in_a_copy contrib/sandbox --slurm-conf PrivateData=nodes -- "${AS_NOBODY[@]}"
    equal "$(said | wc -l)" 8
    hides "> 0"
}

@test "a cluster that cannot start says why" {
    run -1 "$ROOT/contrib/sandbox" --slurm-conf NoSuchKey=1 -- touch started
    shows NoSuchKey
    run -2 "$ROOT/contrib/sandbox" --nodes=0 -- touch started
    [[ ! -e started ]]
}
