#!/usr/bin/env bats
# The slurm executor's apptainer_module and image, with real module systems and real Apptainer.
# shellcheck disable=SC2016,SC2030,SC2031 # other shells expand these; each test is a subshell

load ../../infra/cluster
load ../../infra/search

export EXECUTOR=slurm GPUS=1 RUNGS=1

# Only the module puts Apptainer on PATH.
write_modules() {
    export MODULEPATH=$BATS_FILE_TMPDIR/modulefiles
    mkdir -p "$MODULEPATH/apptainer"
    lines '#%Module' "append-path PATH $APPTAINER_BIN" 'setenv LOADED apptainer' \
        >"$MODULEPATH/apptainer/1.0"
    lines '#%Module' 'setenv COMPILER gcc' >"$MODULEPATH/gcc"
}

write_image() {
    export IMAGE=$BATS_FILE_TMPDIR/image
    mkdir -p "$IMAGE"/{bin,usr/bin,etc,dev,proc,sys,tmp,var/tmp}
    touch "$IMAGE"/etc/{passwd,group}
    echo yes >"$IMAGE/etc/in-image"
    cp /bin/bash-static "$IMAGE/bin/bash"
    cp /bin/busybox "$IMAGE/bin"
    for name in sh sleep awk usr/bin/env; do
        [[ $name == */* ]] || name=bin/$name
        ln -s /bin/busybox "$IMAGE/$name"
    done
    cp "$CANDIDATE" "$IMAGE/bin/candidate"
}

setup_file() {
    # shellcheck source=tests/infra/setup.sh
    source "$ROOT/tests/infra/setup.sh"
    export MODULES=$RANKFIT_CACHE/modules APPTAINER_BIN=$RANKFIT_CACHE/apptainer/bin
    export NO_APPTAINER=
    [[ -x $APPTAINER_BIN/apptainer ]] || NO_APPTAINER="no Apptainer; tests/run needs micromamba for it"
    has_user_namespaces || NO_APPTAINER="this machine has no user namespaces"
    export NO_NAMESPACES=${NO_APPTAINER##no Apptainer*}
    unset -f module ml
    unset BASH_ENV MODULESHOME LOADEDMODULES _LMFILES_ "${!LMOD_@}" "${!APPTAINER_C@}"
    export APPTAINER_CONFIGDIR=$BATS_FILE_TMPDIR/apptainer
    export APPTAINER_USERNS=1 # as for any user, also when root runs the tests
    write_modules
    [[ $NO_APPTAINER ]] || write_image
    start_cluster
}

search() {
    exec rankfit search "$@"
}

needs_modules() {
    [[ -f $MODULES/complete ]] || skip "no module systems; tests/run unpacks them"
}

# use_modules lmod/lmod|modules: as a login shell leaves it, but without the exported function.
use_modules() {
    needs_modules
    export MODULESHOME=$MODULES/usr/share/$1
}

export_module_function() {
    set +e
    # shellcheck disable=SC1091 # the module system's own
    source "$MODULESHOME/init/bash"
    set -e
    export -f module
    unset MODULESHOME
}

# write_container_search [LINE...]: the candidate's path exists in the image alone.
write_container_search() {
    [[ -z $NO_APPTAINER ]] || skip "$NO_APPTAINER"
    use_modules lmod/lmod
    CANDIDATE=${PROGRAM-/bin/candidate} \
        SETTINGS="apptainer_module: apptainer, image: '$IMAGE'" write_search "$@"
}

loads_in_each_job() {
    lines '#!/bin/sh' 'echo "$LOADED $COMPILER" >>loaded' "exec '$CANDIDATE' 1" >show
    chmod +x show
    CANDIDATE=./show SETTINGS="apptainer_module: gcc apptainer/1.0" write_search a
    run -0 search s.yaml
    equal "$(sort -u loaded), $(wc -l <loaded)" "apptainer gcc, $1"
}

reason_is() {
    run -1 search s.yaml
    output=$(result '.rungs[0].candidates[0].reason')
    shows "$@"
    [[ ! -e runs ]]
}

@test "Lmod loads the modules in each job, though module is not exported" {
    use_modules lmod/lmod
    RUNGS="1, 2" loads_in_each_job 2
}

@test "Environment Modules loads them, though module is not exported" {
    use_modules modules
    loads_in_each_job 1
}

@test "Lmod's exported function loads them" {
    use_modules lmod/lmod
    export_module_function
    loads_in_each_job 1
}

@test "Environment Modules' exported function loads them" {
    use_modules modules
    export_module_function
    loads_in_each_job 1
}

@test "a missing module is named" {
    use_modules lmod/lmod
    SETTINGS="apptainer_module: absent, retries: 0" write_search "a, args: [1]"
    reason_is "cannot load the module absent" "module avail"

    use_modules modules
    run -1 bash out/rankfit-job.sh log absent true
    grep "error: cannot load the module absent" log
}

@test "the job script finds either system in /etc/profile.d, or says that there is none" {
    [[ -z $NO_NAMESPACES ]] || skip "$NO_NAMESPACES"
    needs_modules
    SETTINGS="partition: nowhere" write_search
    run -2 search s.yaml # which has written the script
    for system in lmod modules none; do
        mkdir $system
        [[ $system == none ]] || cp "$MODULES/etc/profile.d/$system.sh" $system
        run unshare --user --map-root-user --mount sh -c \
            'mount --bind "$0" /etc/profile.d && bash out/rankfit-job.sh "$0.log" gcc printenv COMPILER' $system
    done
    equal "$status $(<lmod.log) $(<modules.log)" "1 gcc gcc"
    grep "has no module command; export MODULESHOME" none.log
}

@test "a missing image is named" {
    SETTINGS="image: absent.sif, retries: 0" write_search "a, args: [1]"
    reason_is "cannot read the image absent.sif: No such file" executor.image
}

@test "ranks save, resume and report from inside, in a folder that only rankfit has bound" {
    mkdir 'a,b:"c d' && cd 'a,b:"c d'
    export APPTAINER_CONTAIN=1 APPTAINER_CLEANENV=1
    GPUS=2 RUNGS="1, 2" RESOURCES="strategy: even_share" \
        write_container_search "a, args: [2]" "b, args: [1]"
    run -0 search --output-dir=../elsewhere s.yaml
    ln -s ../elsewhere out
    equal "$(result .winner), $(rung 2 metric), $(rung 2 world_size)" "b, 0.5, 2"
    equal "$(<"$(result .winner_checkpoint)/epochs")" 2
    grep -x "start b 2 from 1 on 2" runs
}

variables_reach_the_container() {
    local name='$(touch x) `touch x` $HOME "a", \n=b; '\''c'
    cat >show <<'SCRIPT'
#!/bin/bash
[[ -e /etc/in-image ]] || exit
printf '%s\n' "$RANK $LOCAL_RANK $WORLD_SIZE $RANKFIT_WORKERS $RANKFIT_ACCUMULATION_STEPS" \
    "$CUDA_VISIBLE_DEVICES ${MASTER_PORT:+port} ${UNRELATED-clean}" "$RANKFIT_CANDIDATE" "$@" >"seen$RANK"
exec /bin/candidate 1
SCRIPT
    chmod +x show
    export UNRELATED=kept
    GPUS=2 RESOURCES="allowed_world_sizes: 2" PROGRAM=./show \
        write_container_search "'${name//\'/\'\'}', args: ['{candidate}', '', --nv]"
    run -0 search s.yaml
    for rank in 0 1; do
        equal "$(<seen$rank)" "$(lines "$rank $rank 2 2 16" "0,1 port $1" "$name" "$name" "" --nv)"
    done
    [[ ! -e x ]]
}

@test "the rank's variables reach the container as plain text" {
    variables_reach_the_container kept
}

@test "they do so under APPTAINER_CLEANENV too" {
    APPTAINER_CLEANENV=1 variables_reach_the_container clean
}

# A file is mounted by a helper process in the step, which must outlive the signal.
@test "SIGTERM reaches the candidate, which can still read its image as it saves" {
    cat >show <<'SCRIPT'
#!/bin/bash
trap 'sleep 0.3; echo "$(</etc/in-image)" >>read-late' EXIT
source /bin/candidate
SCRIPT
    chmod +x show
    touch hold
    IMAGE=a.sif PROGRAM=./show write_container_search "a, args: [1]"
    PATH=$PATH:$APPTAINER_BIN apptainer --quiet build a.sif "$IMAGE"
    search_in_background s.yaml
    eventually are_holding 1
    kill -INT "$SEARCH"
    search_ends_with 1
    equal "$(rung 1 status)" paused
    equal "$(<read-late)" yes
    no_rank_is_left
}

@test "the other executors refuse both keys, and say where the module belongs" {
    for EXECUTOR in local slurm_allocation; do
        for key in apptainer_module image; do
            SETTINGS="$key: a" write_search
            run -2 search s.yaml
            shows "s.yaml:6: only \`type: slurm\` takes $key" "load the module in the batch script"
        done
    done
}

write_saving_wrapper() {
    lines '#!/bin/bash' 'trap "echo TERM >>got; stop=1" TERM' 'echo $$ >>"pids.$RANKFIT_WORLD"' \
        'until [[ $stop ]]; do sleep 0.05; done' 'sleep 1; echo "$(</etc/in-image)" >>saved' >trainer
    lines '#!/bin/bash' './trainer' 'exit' >wrapper
    chmod +x trainer wrapper
}

@test "under rankfit run, a container's ranks get their variables, record, and save behind a wrapper" {
    [[ -z $NO_APPTAINER ]] || skip "$NO_APPTAINER"
    PATH=$PATH:$APPTAINER_BIN
    write_saving_wrapper
    sed -i '2i echo "$RANK $RANKFIT_RENDEZVOUS_SECRET" >>seen; echo >"$RANKFIT_RECORDS/rank$RANK"' wrapper
    apptainer --quiet build a.sif "$IMAGE"
    export XDG_STATE_HOME=$BATS_FILE_TMPDIR/hidden
    salloc --quiet --no-shell --dp-world-sizes=2 --job-name='$(touch x)'
    for flag in --cleanenv --containall; do
        rm -f pids.0 got saved seen
        SLURM_JOB_ID=$(squeue --noheader --format=%A) rankfit run -- \
            apptainer exec $flag --bind "$PWD" --pwd "$PWD" a.sif ./wrapper >printed 2>&1 3>&- &
        eventually has_lines 2 pids.0
        run -0 ps -e -ww -o args=
        hides "$(head -1 seen | cut -d' ' -f2)"
        kill -TERM $!
        wait $!
        equal "$(cat got saved | xargs), $(cut -d- -f1 seen | sort | xargs)" \
            "TERM TERM yes yes, 0 rankfit 1 rankfit"
    done
    equal "$(find "$XDG_STATE_HOME" -name 'rank[01]' | wc -l)" 4
    [[ ! -e x ]]
}
