# shellcheck shell=bash
# Containers as pyxis makes them, by its stand-in. Load it after infra/cluster.

# make_image FOLDER [NAME=VALUE...]: an image with bash and busybox's commands, and nothing of
# rankfit's. It sets these variables, and /etc/in-image tells a task that it is inside.
make_image() {
    local name
    mkdir -p "$1"/{bin,usr/bin,etc,dev,proc,root,sys,tmp,var/tmp}
    touch "$1"/etc/{passwd,group,in-image}
    lines PATH=/usr/bin:/bin "${@:2}" >"$1/etc/environment"
    cp /bin/busybox "$1/bin"
    cp /bin/bash-static "$1/bin/bash"
    for name in sh sleep cat ls grep awk touch mkdir mv; do
        ln -s busybox "$1/bin/$name"
    done
    ln -s /bin/busybox "$1/usr/bin/env"
}

# use_pyxis before|after: lists it before or after rankfit, for the jobs and steps that start from
# now on. $PYXIS_PLUGIN may hold the real one's path and arguments.
use_pyxis() {
    local pyxis="required ${PYXIS_PLUGIN:-$ROOT/build/tests/plugin/spank_pyxis_stand_in.so}"
    local rankfit
    rankfit=$(grep spank_rankfit.so "$CLUSTER/plugstack.conf")
    case $1 in
    before) lines "$pyxis" "$rankfit" ;;
    after) lines "$rankfit" "$pyxis" ;;
    esac >"$CLUSTER/plugstack.conf"
}

needs_user_namespaces() {
    unshare --user --map-root-user --mount mount --rbind /proc /proc 2>/dev/null ||
        skip "this machine has no user namespaces"
}
