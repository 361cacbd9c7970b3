#!/usr/bin/env bats
# rankfit run and searches in pyxis's containers, whose image has nothing of rankfit's and no libc.
# shellcheck disable=SC2016,SC2030,SC2031 # the ranks expand these; each test is a subshell

load ../../infra/cluster
load ../../infra/run_contract
load ../../infra/search
load ../../plugin/pyxis

export EXECUTOR=slurm_allocation

setup_file() {
    export IMAGE=$BATS_FILE_TMPDIR/image
    make_image "$IMAGE" PYTORCH_VERSION=2
    cp "$CANDIDATE" "$IMAGE/bin/candidate"
    ln -s busybox "$IMAGE/bin/printf"
    start_cluster --real-cpus
    cp "$CLUSTER/plugstack.conf" "$BATS_FILE_TMPDIR"
    unset RANKFIT_BACKEND
}

setup() {
    needs_user_namespaces
    cd "$BATS_TEST_TMPDIR" || return
    export XDG_STATE_HOME=$BATS_FILE_TMPDIR/state$BATS_TEST_NUMBER
    use_pyxis before
}

launch() {
    scancel --me
    salloc --quiet --no-shell --dp-world-sizes=2 --dp-workers=1
    SLURM_JOB_ID=$(squeue --noheader --states=RUNNING --format=%A) \
        exec rankfit run --container-image="$IMAGE" "$@"
}

search() {
    exec salloc --quiet --dp-search=s.yaml --dp-workers=1 rankfit search "$@"
}

@test "ranks are bound and measured, and can write their records, in either order of the plugins" {
    for order in before after; do
        use_pyxis $order
        run -0 launch -- sh -c 'echo >"$RANKFIT_RECORDS/rank$RANK"
            test -f "${PYTHONPATH%%:*}/sitecustomize.py" || exit
            awk "BEGIN { while (i++ < 1000000); }"
            echo "> $RANK/$WORLD_SIZE $(ls /etc/in-image) $PWD ${LD_LIBRARY_PATH-}" \
                $(awk "/Cpus_allowed_list/ { print \$2 }" /proc/self/status)'
        equal "$(said | cut -d' ' -f1-3 | xargs)" "0/2 /etc/in-image $PWD 1/2 /etc/in-image $PWD"
        hides /.rankfit
        equal "$(said | awk '{ print $NF }' | sort -u | wc -l)" 2
        job=$(squeue --noheader --format=%A)
        equal "$(rankfit report --json "$job" | jq -c '[.. | .ranks? | arrays | .[] | .rank]')" "[0,1]"
    done
    equal "$(find "$XDG_STATE_HOME" -name 'rank[01]' | wc -l)" 4
}

@test "arguments stay text" {
    arguments_stay_text
}

@test "a trainer behind a wrapper gets SIGTERM once, and saves" {
    lines 'trap "echo TERM >>got; stop=1" TERM' 'echo $$ >>pids.0' \
        'until [[ $stop ]]; do sleep 0.05; done; sleep 1; echo >>saved' >trainer
    for report in quiet none; do
        rm -f pids.0 got saved
        launch_in_background 2 --dp-report=$report -- sh -c 'bash trainer; exit'
        kill -TERM "$RUN"
        ends_with 0
        equal "$(xargs <got), $(wc -l <saved)" "TERM TERM, 2"
    done
}

@test "enroot's port for PyTorch gives way to each world's, and to the user's" {
    run -0 launch --dp-world-sizes=1,1 -- sh -c 'echo "> $MASTER_PORT"'
    equal "$(said | cut -d' ' -f3 | sort -u | wc -l)" 2
    MASTER_PORT=23456 run -0 launch -- sh -c 'echo "> $MASTER_PORT"'
    equal "$(said | xargs)" "23456 23456"
}

@test "mounts and the working folder are pyxis's, given to rankfit run or to salloc" {
    mkdir 'my data' && touch 'my data/file'
    set -- --container-mounts="$PWD/my data:/data" --container-workdir=/data
    run -0 launch "$@" -- sh -c 'echo "> $PWD $(ls)"'
    equal "$(said | uniq)" "/data file"
    scancel --me
    run -0 salloc --dp-world-sizes=1 --container-image="$IMAGE" "$@" rankfit run -- sh -c 'echo "> $PWD $(ls)"'
    equal "$(said)" "/data file"
}

@test "a search's candidates save, resume and report from inside, under both of Slurm's executors" {
    mkdir work data && cd work && echo 1 >../data/quality
    lines 'exec candidate "$(($1 * $(cat /data/quality)))"' >show
    for EXECUTOR in slurm_allocation slurm; do
        GPUS=2 RUNGS="1, 2" RESOURCES="strategy: even_share" CANDIDATE=sh \
            SETTINGS="container_image: '$IMAGE', container_mounts: ['${PWD%/*}/data:/data']" \
            write_search "a, args: [show, 2]" "b, args: [show, 1]"
        sed -i 's/workers: 2/workers: 1/' s.yaml
        if [[ $EXECUTOR == slurm ]]; then
            run -0 rankfit search --output-dir=../$EXECUTOR s.yaml
        else
            run -0 search --output-dir=../$EXECUTOR s.yaml
        fi
        ln -sfn ../$EXECUTOR out
        equal "$(result .winner), $(rung 2 metric), $(rung 2 world_size)" "b, 0.5, 2"
    done
    equal "$(grep -cx "start b 2 from 1 on 2" runs)" 2
}

@test "what pyxis cannot do is refused before anything starts" {
    run -2 rankfit run --container-image="$IMAGE" -- true
    shows "for job steps alone" "batch script or under salloc"
    run -2 salloc --dp-world-sizes=1 rankfit run --container-mounts=/a:/b -- true
    shows "--container-mounts needs a container; add --container-image"
    run -2 launch --container-workdir= -- true
    shows "--container-workdir is empty"
    scancel --me
    GPUS=1 EXECUTOR=local SETTINGS="container_image: '$IMAGE'" write_search a
    run -2 rankfit search s.yaml
    shows "container_image needs executor.type: slurm"

    mkdir '$(touch x)' && cd '$(touch x)'
    GPUS=1 SETTINGS="container_image: '$IMAGE'" write_search a
    run -2 search s.yaml
    shows "pyxis cannot mount $PWD/out, as it has a '\$'"
    run -2 launch -- true
    shows "pyxis cannot mount $PWD, as it has a '\$'"

    cp "$BATS_FILE_TMPDIR/plugstack.conf" "$CLUSTER"
    run -2 launch -- true
    shows "this Slurm has no pyxis"
}
