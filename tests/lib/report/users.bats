#!/usr/bin/env bats
# Two ordinary users and an admin on root's sandbox. They are accounts that every Debian has.

load ../../infra/cluster

ONE=nobody OTHER=daemon ADMIN=bin ADMINS=adm

setup_file() {
    ((EUID == 0)) || return 0
    # Where any user can reach it, which this checkout need not be.
    SITE=$(mktemp -d /tmp/rankfit-test-XXXXXX)
    export SITE
    mkdir "$SITE/lib"
    cp "$ROOT"/build/{cli/rankfit,cli/rankfit-monitor,plugin/*.so} "$SITE/lib"
    chmod -R a+rX "$SITE"
    export PATH=$SITE/lib:$PATH
    start_cluster --installed "$SITE/lib" --nodes=1
}

teardown_file() {
    ((EUID == 0)) || return 0
    kill "$CLUSTER_PID"
    wait "$CLUSTER_PID" || true
    rm -r "$SITE"
}

setup() {
    ((EUID == 0)) || skip "only root can run jobs as other users"
    cd "$(mktemp -d "$SITE/test-XXXXXX")" || return
    chmod 755 .
    install -d -m 3773 -g "$ADMINS" reports
    install -d -m 700 roots
    echo precious >roots/file
    for user in "$ONE" "$OTHER" "$ADMIN"; do
        install -d -o "$user" "$user"
    done
    configure "ReportDir=$PWD/reports"
}

# The two share their primary group, as students often do.
as() {
    local groups=(--clear-groups)
    [[ $1 != "$ADMIN" ]] || groups=(--groups="$ADMINS")
    env -C "$1" -u XDG_STATE_HOME HOME="$PWD/$1" setpriv --reuid="$1" --regid=users "${groups[@]}" "${@:2}"
}

# job_of USER [SCRIPT]: with the most open umask. It sets JOB.
job_of() {
    JOB=$(umask 0 && as "$1" sbatch --parsable --dp-world-sizes=1 --wrap="${2-srun true; rankfit run -- true}")
    eventually job_has_ended "$JOB"
    job_is "$JOB" COMPLETED || fail "$(cat "$1/slurm-$JOB.out")"
}

root_has_written_nothing() {
    equal "$(find roots -mindepth 1) $(<roots/file)" "roots/file precious"
    equal "$(find reports "$ONE" "$OTHER" -mindepth 1 -user root)" ""
}

@test "neither reads the other's reports, and the admins' group reads both" {
    job_of "$ONE"
    first=$JOB
    job_of "$OTHER"
    run -0 as "$OTHER" rankfit report "$JOB"
    run -2 as "$OTHER" rankfit report "$first"
    folder=$(echo "$PWD/reports/$ONE/job-$first"-*)
    run -2 as "$OTHER" rankfit report "$folder"
    shows "Permission denied"
    run ! as "$OTHER" cat "$folder"/job-*.jsonl
    run ! as "$OTHER" ls ../reports
    run ! as "$OTHER" mv "../reports/$ONE" ../reports/mine
    run -0 --separate-stderr as "$OTHER" rankfit report --all --since today --csv
    equal "$(cut -d, -f1-3 <<<"$output" | xargs)" "user,partition,jobs $OTHER,gpu,1"
    # shellcheck disable=SC2154 # bats sets it
    [[ $stderr == *"other users' reports are left out"* ]]
    run -0 as "$ADMIN" rankfit report --all --since 1d --csv
    equal "$(cut -d, -f1-3 <<<"$output" | sort | xargs)" "$OTHER,gpu,1 $ONE,gpu,1 user,partition,jobs"
    run -0 as "$ADMIN" rankfit report "$folder"
    run ! as "$ADMIN" touch "$folder/x"
    root_has_written_nothing
}

@test "they cannot without setgid either, nor in their homes" {
    chmod g-s reports
    job_of "$ONE"
    run ! as "$OTHER" ls "../reports/$ONE"
    configure ReportDir=/nonexistent
    job_of "$ONE"
    [[ -d $ONE/.local/state/rankfit ]]
    run ! as "$OTHER" ls "../$ONE/.local/state/rankfit"
}

@test "a name that another has taken in ReportDir gets no records, and gives none" {
    for trap in "ln -s $PWD/roots" "ln -s $PWD/$OTHER" "mkdir -m 777"; do
        # shellcheck disable=SC2086
        as "$OTHER" $trap "../reports/$ONE"
        job_of "$ONE"
        run -0 as "$ONE" rankfit report "$JOB"
        equal "$(find reports "$OTHER" -user "$ONE")" ""
        root_has_written_nothing
        rm -d "reports/$ONE"
    done
}

@test "links in a user's own folders make root write nothing" {
    as "$ONE" ln -s "$PWD/roots" "../reports/$ONE"
    as "$ONE" ln -s "$PWD/roots" .local
    job_of "$ONE"
    root_has_written_nothing
    rm "reports/$ONE" "$ONE/.local"
    job_of "$ONE" "
        job=\$(dirname \$RANKFIT_RECORDS) && ln -s $PWD/roots \$job/step-0-0 && mkdir \$job/step-0-1 &&
        for name in job end step-0-1/monitor; do
            seq -f \"\$job/\$name-\$(hostname)-%.0f.jsonl\" \$\$ \$((\$\$ + 2000))
        done | /usr/bin/python3 -c 'import os, sys; [os.path.lexists(n) or os.symlink(\"$PWD/roots/file\", n) for n in sys.stdin.read().split()]' &&
        srun true && srun true"
    root_has_written_nothing
    run -0 as "$ADMIN" rankfit report --all
    hides precious
}
