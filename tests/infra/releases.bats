#!/usr/bin/env bats
# What a root of tests/infra/releases keeps from the machine, and from the next run.
# shellcheck disable=SC2016

load ../infra/workstation

RELEASES=$ROOT/tests/infra/releases

need_root() {
    ((EUID == 0)) || skip "only root can enter a root"
}

@test "bad input gives status 2 and the choices" {
    run -2 "$RELEASES" test 23.02
    shows "no root for '23.02'" "22.05 24.11 26.05"
    run -2 "$RELEASES" run -- true
    shows "needs one release"
    run -2 "$RELEASES" run --with 'a;b' 24.11
    shows "with commas"
    run -2 "$RELEASES" run --share absent 24.11
    shows "'absent' is none"
    run -2 "$RELEASES" test --bare
    shows "test has no option --bare"
}

@test "a command runs in a copy of the checkout, with the release's Slurm and no cgroups" {
    need_root
    run -7 "$RELEASES" run 24.11 -- sh -c \
        'echo "> $(slurmd -V)"; echo "> $(sha256sum <meson.build)"; ls -A /sys/fs/cgroup | sed "s/^/> /"
        ! grep cgroup /proc/mounts && exit 7'
    equal "$(said | grep -v '^slurm-wlm 24\.11\.')" "$(sha256sum <"$ROOT/meson.build")"
    shows "> slurm-wlm 24.11."
}

@test "installing Slurm starts no daemon" {
    need_root
    run -0 "$RELEASES" run 24.11 -- sh -c \
        'dpkg-reconfigure munge slurmctld slurmd && ps -e -o comm= | sed "s/^/> /"'
    equal "$(said | xargs)" "bash ps sed sh"
}

@test "only what is written to a shared folder outlives a run" {
    need_root
    "$RELEASES" run --bare --share . 24.11 -- touch /etc/changed "$PWD/kept" "$PWD/../lost"
    "$RELEASES" run --bare 24.11 -- test ! -e /etc/changed
    [[ -e kept && ! -e ../lost && ! -e /etc/changed ]]
}

@test "no process and no mount is left after SIGKILL" {
    need_root
    local marker=1$RANDOM$RANDOM run sleeper
    "$RELEASES" run --bare 24.11 -- sh -c 'setsid sleep "$0" & wait' "$marker" 3>&- &
    run=$!
    eventually pgrep --exact --full "sleep $marker"
    sleeper=$(pgrep --exact --full "sleep $marker")
    run -1 grep /releases/ /proc/mounts
    kill -KILL "$run"
    eventually has_ended "$sleeper"
}

@test "a root is removed only once no run holds it" {
    need_root
    export XDG_CACHE_HOME=$PWD
    mkdir -p rankfit/releases/{22.05,24.11}/base
    run -1 flock --shared rankfit/releases/24.11.lock "$RELEASES" remove 24.11
    shows "still using it"
    "$RELEASES" remove 24.11
    equal "$(echo rankfit/releases/*/base)" rankfit/releases/22.05/base
}
