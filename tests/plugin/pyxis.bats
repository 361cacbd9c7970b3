#!/usr/bin/env bats
# Tasks in pyxis's containers, with its stand-in before and after rankfit in plugstack.conf.
# shellcheck disable=SC2016 # the tasks expand these

load ../infra/cluster
load ../lib/report/report
load pyxis
load containers

# Like NVIDIA's images, it sets variables that would mislead a program of the node.
setup_file() {
    start_site FROM_IMAGE=yes PYTORCH_VERSION=2 XDG_STATE_HOME=/nowhere LD_LIBRARY_PATH=/opt/lib
}

setup() {
    enter_home
}

TWO=(--dp-world-sizes=2 --dp-workers=1)

@test "a task has the files, folder and variables that it has without rankfit's options" {
    local look='echo "> $(ls /etc/in-image) $FROM_IMAGE $PWD $(ls) $(ls "$SITE/lib" 2>/dev/null)"
        env | grep -E "^(HOME|PATH|LD_|XDG_|PYXIS_CONT|MASTER_PORT)" | grep -v =6.... | awk "{print \"> \" \$0}"'
    mkdir data && touch data/file
    set -- --container-image="$IMAGE" --container-mounts="$PWD/data:/data" --container-workdir=/data
    for order in before after; do
        use_pyxis $order
        FROM_IMAGE=no run -0 srun "$@" sh -c "$look"
        shows "> /etc/in-image yes /data file "$'\n'
        plain=$(said)
        FROM_IMAGE=no run -0 srun --dp-world-sizes=1 "$@" sh -c "$look"
        equal "$(said | grep -v MASTER_PORT)" "$plain"
    done
}

@test "ranks are bound and measured, and write their progress" {
    for order in before after; do
        use_pyxis $order
        run -0 srun "${TWO[@]}" --container-image="$IMAGE" trainee
        ranks_are_bound
        ranks_are_measured
        run -0 batch "${TWO[@]}" <<<"srun --export=NONE --container-image=$IMAGE /bin/trainee"
        ranks_are_bound
        ranks_are_measured
    done
}

@test "so are those of a batch script in a container, whose launcher closes its descriptors" {
    for order in before after; do
        use_pyxis $order
        run -0 batch "${TWO[@]}" --container-image="$IMAGE" <<'EOF'
for rank in 0 1; do
    (eval "exec ${RANKFIT_RECORDS##*/}>&-" && export RANK=$rank LOCAL_RANK=$rank WORLD_SIZE=2 &&
        exec sh -c 'trainee; until grep -qs "\"id\":2" "$RANKFIT_RECORDS"/monitor-*; do sleep 0.1; done') &
done
wait
EOF
        shows "rankfit: duty"
        job_is_measured 2
        equal "$(figure '.worlds[].ranks[].rank')" "0 1"
    done
}

@test "a job that is only watched is measured too" {
    configure ReportOn=gpu
    for order in before after; do
        use_pyxis $order
        run -0 srun --gres=gpu:1 --container-image="$IMAGE" sh -c "trainee >/dev/null; $FINDS_PROBE"
        shows "> found" "rankfit: duty"
        job_is_measured 1
    done
}

@test "a user who is root in the container keeps their own folder of records" {
    set -- --dp-world-sizes=1 --container-image="$IMAGE" --container-remap-root
    for order in before after; do
        use_pyxis $order
        run -0 batch "$@" <<<'trainee; echo "> $UID $HOME"'
        shows "> 0 /root" "rankfit: duty"
        job_is_measured 1
        equal "$(ls "$REPORTS")" "$WHO"
    done
    rm -r "$REPORTS"
    for order in before after; do
        use_pyxis $order
        batch "$@" <<<trainee
        compgen -G "$HOME/.local/state/rankfit/job-$JOB-*/script-0/progress-*"
    done
}

@test "a world keeps its own port, or the user's, in an image of PyTorch" {
    configure PortRange=23000-23099
    for order in before after; do
        use_pyxis $order
        PYXIS_CONTAINER_IMAGE=$IMAGE run -0 srun "${TWO[@]}" sh -c 'echo "> $RANK $WORLD_SIZE $MASTER_PORT"'
        [[ $(said | xargs) =~ ^0\ 2\ (230..)\ 1\ 2\ (230..)$ ]]
        equal "${BASH_REMATCH[1]}" "${BASH_REMATCH[2]}"
        PYXIS_CONTAINER_ENV=FROM_IMAGE FROM_IMAGE=no MASTER_PORT=1234 run -0 srun --dp-world-sizes=1 \
            --container-image="$IMAGE" sh -c 'echo "> $MASTER_PORT $FROM_IMAGE $PYXIS_CONTAINER_ENV"'
        equal "$(said)" "1234 no FROM_IMAGE"
    done
}

@test "ranks can load the probe, which stops a wrapper from training twice" {
    for order in before after; do
        use_pyxis $order
        run -0 srun "${TWO[@]}" --container-image="$IMAGE" sh -c "$FINDS_PROBE"
        equal "$(said | xargs)" "found found"
    done
}

@test "with rankfit last, the probe goes before an image's own PYTHONPATH" {
    make_image own PYTHONPATH=/of/image
    chown -R "$WHO" own
    use_pyxis before
    run -0 srun --gres=gpu:1 --dp-workers=1 --container-image="$PWD/own" sh -c "$FINDS_PROBE"'
        echo "> ${PYTHONPATH#*:}"'
    equal "$(said | xargs)" "/of/image found"
}

@test "signals reach the ranks" {
    for order in before after; do
        use_pyxis $order
        saves_on_signals srun --container-image="$IMAGE" bash
    done
}

@test "a task holds no descriptor of a folder but those of its records and the probe, and none without a report" {
    local folders='for each in /proc/$$/fd/*; do [ ! -d $each ] || echo "> $each"; done
        echo "> ${RANKFIT_RECORDS-none}"'
    for order in before after; do
        use_pyxis $order
        run -0 srun --dp-world-sizes=1 --container-image="$IMAGE" sh -c "$folders"
        equal "$(said | uniq -c | awk '{print $1}' | sort | xargs)" "1 2"
        run -0 srun --dp-world-sizes=1 --dp-report=none --container-image="$IMAGE" sh -c "$folders"
        equal "$(said)" none
    done
}

@test "a container has the loader's workers and the probe, also without a report" {
    local show='echo "> ${RANKFIT_LOADER%;*} $(ls "${PYTHONPATH%%:*}" | grep sitecustomize)"'
    for order in before after; do
        use_pyxis $order
        run -0 srun --gres=gpu:1 --dp-workers=2 --dp-report=none --container-image="$IMAGE" sh -c "$show"
        equal "$(said)" "mode=set;workers=2;auto=0 sitecustomize.py"
    done
}

@test "what another plugin hides from a task stays hidden" {
    ((EUID == 0)) || skip "only root's slurmd can hide a folder"
    local hider="required $SITE/lib/spank_hider.so $PWD/private"
    local look='for each in $(grep -ls "^rankfit-monitor" /proc/[0-9]*/comm); do
        grep -qs "$1" ${each%/*}/environ && ls ${each%/*}/root$0 && echo "> $(cat $each)"; done; true'
    mkdir private && touch private/secret
    set -- --dp-world-sizes=1 --container-image="$IMAGE" sh -c "$look" "$PWD/private" "HOME=$HOME"
    use_pyxis before
    echo "$hider" >>"$CLUSTER/plugstack.conf"
    run srun "$@"
    shows "neither bound nor measured: ask your admin to list rankfit after $SITE/lib/spank_hider.so"
    hides secret
    use_pyxis before
    sed -i "1i $hider" "$CLUSTER/plugstack.conf"
    run -0 srun "$@"
    equal "$(said)" rankfit-monitor
    hides secret
}
