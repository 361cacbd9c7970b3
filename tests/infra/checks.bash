# shellcheck shell=bash
# Assertions for bats. Each says what it expected when it fails.

bats_require_minimum_version 1.5.0
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
export ROOT
# Every job is measured, as by default. Its summary is for the tests of reports, which unset this.
export RANKFIT_REPORT=quiet XDG_STATE_HOME=${BATS_FILE_TMPDIR-}/state

fail() {
    printf '%s\n' "$@" >&2
    return 1
}

equal() {
    [[ $1 == "$2" ]] || fail "expected:" "$2" "got:" "$1"
}

# shows TEXT...: the last `run` printed each of them.
shows() {
    local text
    for text in "$@"; do
        # shellcheck disable=SC2154 # bats sets it
        [[ $output == *"$text"* ]] || fail "the output lacks: $text" || return
    done
}

hides() {
    [[ $output != *"$1"* ]] || fail "the output holds: $1"
}

# said: the last `run`'s lines that begin with "> ", less that mark, sorted. Tasks print with the mark
# so that Slurm's and rankfit's messages do not get in the way.
said() {
    grep -E '^(\[world [0-9]+\] )?> ' <<<"$output" | sed 's/> //' | LC_ALL=C sort
}

lines() {
    printf '%s\n' "$@"
}

# example PAGE HEADING [INDEX]: prints that example of the manual.
example() {
    /usr/bin/python3 -B "$ROOT/tests/docs/pages.py" "$@"
}

# pause_after_asking LAST FIRST: when the last try and the first began, in microseconds. Asking Slurm
# costs more CPU time than most jobs do, so the pause is a quarter of the wait so far, within bounds.
pause_after_asking() {
    local milliseconds=$((($1 - $2) / 4000))
    sleep "$((milliseconds < 50 ? 50 : milliseconds > 500 ? 500 : milliseconds))e-3"
}

# eventually COMMAND...: waits until it succeeds. The limit only keeps a broken test from hanging.
eventually() {
    local deadline=$((SECONDS + ${PATIENCE_SECONDS-180})) began=${EPOCHREALTIME//[.,]/} asked
    until asked=${EPOCHREALTIME//[.,]/} && "$@"; do
        ((SECONDS < deadline)) || fail "never happened: $*" || return
        pause_after_asking "$asked" "$began"
    done
}

has_lines() {
    [[ -f $2 ]] && (($(wc -l <"$2") >= $1))
}

# A zombie has ended too; whether it is reaped depends on the machine's init.
has_ended() {
    local pid
    for pid in "$@"; do
        [[ $(ps -o stat= -p "$pid") =~ ^(Z.*)?$ ]] || return
    done
}
