# shellcheck shell=bash
# What the tests of pyxis and Apptainer share: a node with this machine's CPUs, on which only rankfit
# binds tasks, and an ordinary user whose records lie in a ReportDir that no container mounts.
# Load it after infra/cluster, lib/report/report and pyxis.

# In a place that any user can reach, which this checkout need not be.
start_site() {
    umask 022
    SITE=$(mktemp -d /tmp/rankfit-test-XXXXXX)
    chmod 755 "$SITE"
    mkdir "$SITE/lib"
    cp "$ROOT"/build/{cli/rankfit,cli/rankfit-monitor,plugin/*.so,tests/plugin/spank_*.so} "$SITE/lib"
    cp -rL "$ROOT/build/plugin/rankfit-probe" "$SITE/lib"
    export SITE PATH=$SITE/lib:$PATH IMAGE=$SITE/image WHO
    export PYXIS_PLUGIN=${PYXIS_PLUGIN:-$SITE/lib/spank_pyxis_stand_in.so}
    [[ ${WHO-} ]] || WHO=$(if ((EUID == 0)); then echo daemon; else id -un; fi)
    make_trainee_image "$IMAGE" "$@"
    start_cluster --installed "$SITE/lib" --real-cpus --slurm-conf TaskPlugin=task/none
}

# make_trainee_image FOLDER [NAME=VALUE...]: with the program `trainee`, and the libraries it needs.
make_trainee_image() {
    local program=$ROOT/build/tests/plugin/image_trainee library
    make_image "$@"
    install "$program" "$1/bin/trainee"
    for library in $(env -u LD_PRELOAD ldd "$program" | grep -oP '/\S+'); do
        install -D "$library" "$1${library/#*\/librankfit//lib/librankfit}"
    done
    chown -R "$WHO" "$1"
}

teardown_file() {
    kill "$CLUSTER_PID"
    wait "$CLUSTER_PID" || true
    rm -rf "$SITE"
}

enter_home() {
    needs_user_namespaces
    cd "$(mktemp -d "$SITE/test-XXXXXX")" || return
    chmod 755 .
    install -d -m 1777 reports
    configure "ReportDir=$PWD/reports"
    export REPORTS=$PWD/reports HOME=$PWD/home
    unset XDG_STATE_HOME RANKFIT_REPORT
    install -d -o "$WHO" home
    cd home || return
}

as_user() {
    if ((EUID == 0)); then
        setpriv --reuid="$WHO" --regid="$WHO" --clear-groups "$@"
    else
        command "$@"
    fi
}

srun() { as_user srun "$@"; }
sbatch() { as_user sbatch "$@"; }
rankfit() { as_user rankfit "$@"; }
scancel() { command scancel "${@/#--user=*/--user=$WHO}"; }

# The last `run` showed ranks 0 and 1 of `trainee`, with no CPU in common.
ranks_are_bound() {
    equal "$(said | cut -d' ' -f1 | xargs)" "0 1"
    equal "$(said | cut -d' ' -f2- | xargs -n1 | sort | uniq -d)" ""
}

# job_is_measured COUNT: the latest report has the progress of so many trainees, and their CPU time.
job_is_measured() {
    take
    equal "$(figure '.user, .state, .epochs[].samples')" "$WHO ended $((4 * $1))"
    holds ".cpus.used * .seconds > 0.2 * $1"
}

ranks_are_measured() {
    job_is_measured 2
    holds '[.worlds[].ranks[] | .duty and .own.cpu_seconds > 0.2] == [true, true]'
}

# For a task: says whether a Python that it started would find the probe.
# shellcheck disable=SC2016 # the task expands it
export FINDS_PROBE='sh -c "ls \${PYTHONPATH%%:*}/sitecustomize.py" >/dev/null && echo "> found"'

# saves_on_signals COMMAND...: the job's script is that command, followed by a shell's arguments.
# shellcheck disable=SC2016 # the task expands it
saves_on_signals() {
    local task='trap "echo saved $RANK" USR1; trap "echo stopped $RANK; exit" TERM
        echo ready $RANK; while :; do sleep 0.1 & wait; done'
    rm -f job.out
    submit --dp-world-sizes=2 --dp-workers=1 <<<"${*@Q} -c ${task@Q}"
    eventually both_are ready
    scancel --signal=USR1 "$JOB"
    eventually both_are saved
    scancel --signal=TERM "$JOB"
    eventually job_has_ended "$JOB"
    both_are stopped
}

both_are() {
    grep -qsx "$1 0" job.out && grep -qx "$1 1" job.out
}
