# shellcheck shell=bash
# For the tests of reports. Load it after the cluster's or the workstation's library.

export TRAINEE=$ROOT/tests/lib/report/trainee.py
export NVML_STAND_IN=$ROOT/build/tests/lib/node

# Each test has its own reports, and sees the summaries.
fresh_reports() {
    export HOME=$BATS_TEST_TMPDIR/home XDG_STATE_HOME=$BATS_TEST_TMPDIR/state
    unset RANKFIT_REPORT
    mkdir -p "$HOME"
}

# take [SUBJECT]: sets REPORT, and checks that each of its ledgers adds up.
take() {
    REPORT=$(rankfit report --json "$@") || return
    holds '[.. | objects | select(has("not_measured"))] |
        all(([.[] | numbers] | add) - 2 * .total | fabs < 1e-4)'
}

# figure FILTER: of that report, on one line.
figure() {
    jq --raw-output --compact-output "$1" <<<"$REPORT" | xargs -d '\n'
}

holds() {
    jq --exit-status "$1" <<<"$REPORT" >/dev/null ||
        fail "not so: $1" "in: $(jq --compact-output 'del(.epochs)' <<<"$REPORT")"
}

has_records() {
    compgen -G "$XDG_STATE_HOME/rankfit/*/*/$1-*" >/dev/null
}

has_duty() {
    [[ $(rankfit report --json "$@" 2>/dev/null | jq .duty) == [01]* ]]
}

# The ids of this test's monitors, whose variables name its folder of records.
monitors() {
    local pid
    for pid in $(pgrep -x rankfit-monitor); do
        ! grep -qsxzF "XDG_STATE_HOME=$XDG_STATE_HOME" "/proc/$pid/environ" || echo "$pid"
    done
}
