#!/usr/bin/env bats
# Tasks and scripts that call the real Apptainer themselves.
# shellcheck disable=SC2016 # the tasks expand these

load ../infra/cluster
load ../lib/report/report
load pyxis
load containers

setup_file() {
    # shellcheck source=contrib/setup.sh
    source "$ROOT/contrib/setup.sh"
    export PATH=$PATH:$RANKFIT_CACHE/apptainer/bin
    export APPTAINER_USERNS=1 APPTAINER_CONFIGDIR=$BATS_FILE_TMPDIR/apptainer
    # Apptainer lies in the home of whoever runs the tests.
    export WHO
    WHO=$(id -un)
    start_site
}

setup() {
    command -v apptainer >/dev/null || skip "no Apptainer; tests/run needs micromamba for it"
    enter_home
}

TWO=(--dp-world-sizes=2 --dp-workers=1)

@test "ranks are bound and measured, and write their progress, however closed the container is" {
    for flags in --contain "--contain --cleanenv" -C; do
        # shellcheck disable=SC2086
        run -0 srun "${TWO[@]}" apptainer exec $flags "$IMAGE" trainee
        ranks_are_bound
        ranks_are_measured
    done
}

@test "a call is found in a wrapper, and in a batch script without srun" {
    lines '#!/bin/sh' 'FLAGS="--compat"' 'export APPTAINER_BIND=/etc/passwd:/users' \
        'apptainer -q exec $FLAGS "$IMAGE" trainee' >wrapper
    run -0 batch "${TWO[@]}" <<<'srun sh wrapper'
    ranks_are_bound
    ranks_are_measured
    run -0 batch --dp-world-sizes=1 <<<'apptainer exec -ce "$IMAGE" trainee'
    job_is_measured 1
}

@test "under --cleanenv ranks have their GPUs and their address, and the user's own settings win" {
    local show='echo "> $RANK $CUDA_VISIBLE_DEVICES $MASTER_PORT $RANKFIT_WORKERS $OMP_NUM_THREADS $(ls /users)"
        : "${RANKFIT_CPUS:?}"'
    export APPTAINER_MOUNT=type=bind,source=/etc/passwd,destination=/users
    MASTER_PORT=1234 APPTAINERENV_RANKFIT_WORKERS=7 run -0 srun "${TWO[@]}" \
        apptainer exec -ce --env OMP_NUM_THREADS=3 "$IMAGE" sh -c "$show; trainee >/dev/null"
    equal "$(said)" "$(lines "0 0,1 1234 7 3 /users" "1 0,1 1234 7 3 /users")"
    ranks_are_measured
}

@test "a closed container has the loader's workers and the probe, also without a report" {
    local show='echo "> ${RANKFIT_LOADER%;*} $(ls "$PYTHONPATH" | grep sitecustomize)"'
    export RANKFIT_REPORT=none
    run -0 srun --gres=gpu:1 --dp-workers=2 apptainer exec -ce "$IMAGE" sh -c "$show"
    equal "$(said)" "mode=set;workers=2;auto=0 sitecustomize.py"
    run -0 rankfit run --dp-workers=2 -- apptainer exec -ce "$IMAGE" sh -c "$show"
    equal "$(said)" "mode=set;workers=2;auto=0 sitecustomize.py"
}

@test "a writable image, which cannot take the mount, runs as in plain Slurm" {
    cp -a "$IMAGE" writable
    for flag in --writable -w; do
        run -0 srun --dp-world-sizes=1 apptainer exec --no-mount home,cwd,tmp,bind-paths $flag writable trainee
        take
        holds '.cpus.used * .seconds > 0.2'
    done
}

@test "the probe stands before the PYTHONPATH that the container has in plain Slurm" {
    cp -a "$IMAGE" built
    mkdir -p built/.singularity.d/env
    touch built/.singularity.d/env/99-base.sh
    echo 'export PYTHONPATH=/of/image' >built/.singularity.d/env/90-environment.sh
    lines "$FINDS_PROBE" 'echo "> ${PYTHONPATH#*/rankfit-probe} $GIVEN"' >look
    PYTHONPATH=/of/job run -0 batch --gres=gpu:1 --dp-workers=1 <<'EOF'
look() { apptainer exec --env GIVEN="$1" "${@:2}" sh <look; }
look a --contain "$IMAGE"
look b --contain --cleanenv "$IMAGE"
look c --contain built
look d --compat built
look e --cleanenv --env PYTHONPATH=/of/flag built
PYTHONPATH=. look f "$IMAGE"
EOF
    equal "$(said | grep -c found)" 6
    equal "$(said | grep -v found | sort -k2)" \
        "$(lines ":/of/job a" "/ b" ":/of/image c" ":/of/image d" ":/of/flag e" ":. f")"
}

@test "signals reach the ranks" {
    saves_on_signals srun apptainer exec --contain --cleanenv "$IMAGE" bash
}

@test "no other task, step or job gets Apptainer's variables" {
    echo 'env | grep -oE "^APPTAINER(ENV_\w+|_MOUNT|_BINDPATH)" | sed "s/^/> /"' >ours
    run -0 batch "${TWO[@]}" <<<'# module load apptainer
        sh ours; srun sh ours'
    equal "$(said)" ""
    run -0 srun sh -c 'sh ours # apptainer exec -e'
    equal "$(said)" ""
    run -0 srun --dp-world-sizes=1 sh -c 'sh ours # apptainer exec image python -e'
    equal "$(said | xargs)" "APPTAINERENV_RANKFIT_PROBE APPTAINER_MOUNT"
    run -0 srun --dp-world-sizes=1 sh -c 'sh ours # apptainer build image x.def; apptainer exec image'
    equal "$(said)" ""
    run -0 batch "${TWO[@]}" <<<'# apptainer exec -e
        sh ours >own; srun sh ours; sbatch --output=next.out --wrap="sh ours; echo done"'
    equal "$(said)" ""
    grep -q APPTAINERENV_CUDA_VISIBLE_DEVICES own
    eventually grep -qs "done" next.out
    equal "$(<next.out)" "done"
}
