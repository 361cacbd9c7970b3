#!/usr/bin/env bats
# Tasks in pyxis's containers, with its stand-in before and after rankfit in plugstack.conf.
# shellcheck disable=SC2016 # the tasks expand these

load ../lib/cluster
load pyxis

setup_file() {
    export IMAGE=$BATS_FILE_TMPDIR/image
    make_image "$IMAGE" FROM_IMAGE=yes
    start_cluster --real-cpus
}

setup() {
    needs_user_namespaces
    cd "$BATS_TEST_TMPDIR" || return
}

@test "a task sees the image, its variables and its mounts, and nothing else of the node" {
    local look='echo "> $(ls /etc/in-image) $FROM_IMAGE $PWD $(ls) $(ls "$ROOT" 2>/dev/null)"'
    mkdir data && touch data/file
    set -- --container-image="$IMAGE" --container-mounts="$PWD/data:/data" --container-workdir=/data
    for order in before after; do
        use_pyxis $order
        FROM_IMAGE=no run -0 srun "$@" sh -c "$look"
        equal "$(said)" "/etc/in-image yes /data file "
        run -0 batch "$@" <<<"$look"
        equal "$(said)" "/etc/in-image yes /data file "
    done
}
