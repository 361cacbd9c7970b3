#!/usr/bin/env bats
# contrib/sandbox --cgroups, seen from this machine. Each start boots a machine, so a test checks much.
# shellcheck disable=SC2016

load ../infra/workstation

SANDBOX=("$ROOT/contrib/sandbox" --cgroups --cpus=4)
export PATIENCE_SECONDS=500

@test "the command has this folder, its streams and its status, and the flags apply" {
    mkdir here also elsewhere
    echo extra >extra.conf
    head -c 300000 /dev/urandom >input
    cat >here/script <<'SCRIPT'
cat
{
    id -u && hostname && echo "$PWD $GREETING" && command -v rankfit && python3 -c 'import rankfit'
    scontrol show config | grep -E '^(KillWait|ProctrackType|JobSubmitPlugins)' | tr -s ' '
    sinfo --noheader --format='%z %m %G'
    cd "${SLURM_CONF%/*}" && tail -qn1 rankfit.conf extra.conf
} >&2
touch "$OLDPWD"/{kept,../also/kept,../elsewhere/lost}
exit 7
SCRIPT
    status=0
    env -C here GREETING="a b" "${SANDBOX[@]}" --share ../also --file ../extra.conf --no-plugins \
        --gpus=2 --memory=1000 --slurm-conf KillWait=7 --rankfit-conf RankCpus=1 -- bash script \
        <input >output 2>errors || status=$?
    equal "$(grep -v '^sandbox: \(unpacking\|installing\)' errors | tail -10)" \
        "$(lines "$EUID" node1 "$PWD/here a b" "$ROOT/build/cli/rankfit" "JobSubmitPlugins = (null)" \
            "KillWait = 7 sec" "ProctrackType = proctrack/cgroup" "2:1:2 1000 gpu:2" RankCpus=1 extra |
            sed 's/gpu:2$/&(S:0-1)/')"
    equal "$status" 7
    cmp input output
    [[ -e here/kept && -e also/kept && ! -e elsewhere/lost ]]
}

@test "it has no port or cgroup here, passes a signal on, and leaves nothing after SIGKILL" {
    local sandbox qemu keeper
    setsid "${SANDBOX[@]}" -- sh -c 'trap "echo >stopped" TERM; dirname "$SLURM_CONF" >folder
        while :; do sleep 1; done' 3>&- </dev/zero &
    sandbox=$!
    eventually has_lines 1 folder
    keeper=$(pgrep --parent "$sandbox")
    qemu=$(pgrep --parent "$keeper" qemu)
    equal "$(<"/proc/$qemu/cgroup")" "$(</proc/self/cgroup)"
    equal "$(ss --all --tcp --udp --raw --packet --processes | grep -F "pid=$qemu,")" ""

    kill -TERM "$sandbox"
    eventually has_lines 1 stopped
    kill -KILL -- "-$sandbox"
    eventually has_ended "$keeper" "$qemu"
    [[ ! -e $(<folder) ]]
}

@test "on a terminal it gives a shell, where Ctrl-C ends only the running command" {
    SHELL=/bin/sh run -3 /usr/bin/python3 "$ROOT/tests/contrib/on_terminal.py" \
        "Slurm is up" $'sh -c \'echo size $(stty size); exec sleep 3000\'\n' \
        "size 30 100" $'\003' "^C" $'exit 3\n' -- "${SANDBOX[@]}"
}

@test "a cluster that cannot start says why" {
    run -1 "${SANDBOX[@]}" --slurm-conf NoSuchKey=1 -- touch started
    shows NoSuchKey
    [[ ! -e started ]]
}

@test "bad flags give status 2 and the fix" {
    run -2 "${SANDBOX[@]}" --nodes=3 -- true
    shows "use --nodes 1 or 2"
    run -2 "${SANDBOX[@]}" --cpus=6 -- true
    shows "a multiple of 4"
    run -2 "${SANDBOX[@]}" --real-cpus -- true
    shows "not allowed with"
    run -2 "${SANDBOX[@]}" --share absent -- true
    shows "'absent' is no folder"
    run -2 env -C / "${SANDBOX[@]}" -- true
    shows "cannot share all of /"
    run -2 "$ROOT/contrib/sandbox" --share . -- true
    shows "--share is for --cgroups"
}
