# shellcheck shell=bash
# Finding and running many bats files. Source it.

# This only keeps a broken file from hanging the run. It is not BATS_TEST_TIMEOUT, whose timer can
# survive its test, and bats then waits for it.
FILE_TIME_LIMIT=1200
# So long after its last test, a file that still runs has left a process that holds bats's output.
LINGER_LIMIT=90

needs_sandbox() {
    grep -qE 'lib/cluster|contrib/(sandbox|demo)' "$1"
}

# run_bats_file FILE: prints its output in one piece.
run_bats_file() {
    local file=$1 log started=$SECONDS status=0
    log=$(mktemp)
    timeout --foreground --verbose --kill-after=10 "$FILE_TIME_LIMIT" \
        bats --tap --timing --print-output-on-failure "$file" >"$log" 2>&1 </dev/null || status=1
    if ((EPOCHSECONDS - $(stat --format=%Y "$log") > LINGER_LIMIT && status == 0)); then
        echo "not ok: a process that a test left behind kept bats waiting; start it with 3>&-" >>"$log"
        status=1
    fi
    printf '%s (%d s)\n%s\n' "$file" $((SECONDS - started)) "$(<"$log")"
    rm "$log"
    ((status == 0)) || echo "$file" >>"$FAILED_FILES"
}

# run_bats_files COUNT FILE...: so many at once, the largest first.
run_bats_files() {
    local count=$1 failed
    shift
    (($#)) || return 0
    local -x FAILED_FILES FILE_TIME_LIMIT=$FILE_TIME_LIMIT LINGER_LIMIT=$LINGER_LIMIT
    FAILED_FILES=$(mktemp)
    stat --format='%s %n' -- "$@" | sort -rn | cut -d' ' -f2- |
        xargs -d '\n' -P "$count" -n 1 bash -c "$(declare -f run_bats_file); run_bats_file \"\$0\"" ||
        echo "(xargs)" >>"$FAILED_FILES"
    failed=$(xargs <"$FAILED_FILES")
    rm "$FAILED_FILES"
    [[ -z $failed ]] || {
        say "failed files: $failed"
        return 1
    }
}
