# shellcheck shell=bash
# Finding and running many bats files. Source it.

# A file that prints no result for so long has a test that hangs, or one has left a process that
# holds bats's output open. BATS_TEST_TIMEOUT misses the second, and its own timer can be that process.
export BATS_SILENCE_LIMIT=${BATS_SILENCE_LIMIT:-600}

# needs_sandbox FILE: it starts one, or what it loads does; and not in a root of its own.
needs_sandbox() {
    local sources
    mapfile -t sources < <(echo "$1" && sed -n "s|^load \(.*\)|${1%/*}/\1.bash|p" "$1")
    grep -qsE 'start_cluster|infra/cgroups|contrib/(sandbox|demo)' "${sources[@]}" &&
        ! grep -qsE 'tests/infra/releases|start_root' "${sources[@]}"
}

# run_bats_file FILE: prints its output in one piece.
run_bats_file() {
    local file=$1 log bats started=$SECONDS command=bats
    [[ $file != tests/cgroups/* ]] || command=tests/cgroups/run
    log=$(mktemp)
    set -m # for a process group
    # Tests send Ctrl-C, which whatever was started in the background ignores.
    env --default-signal=INT,QUIT "$command" --tap --timing --print-output-on-failure \
        "$file" >>"$log" 2>&1 </dev/null &
    bats=$!
    set +m
    # shellcheck disable=SC2064 # the variables are gone by then
    trap "kill -- -$bats 2>/dev/null; rm -f '$log'" EXIT
    until timeout --foreground 5 tail --pid="$bats" --sleep-interval=0.1 -f /dev/null; do
        ((EPOCHSECONDS - $(stat --format=%Y "$log") > BATS_SILENCE_LIMIT)) || continue
        {
            echo "not ok: nothing for $BATS_SILENCE_LIMIT s; a test hangs, or left a process without 3>&-"
            ps -ww --forest -eo pgid=,args= | sed -n "s/^ *$bats /# /p" | cut -c1-200
        } >>"$log"
        kill -KILL -- "-$bats"
    done
    wait "$bats" 2>/dev/null || echo "$file" >>"$FAILED_FILES"
    printf '%s (%d s)\n%s\n' "$file" $((SECONDS - started)) "$(<"$log")"
}

# run_bats_files COUNT FILE...: so many at once. The slowest should start first, and those are the
# few that are named here, then the largest.
run_bats_files() {
    local count=$1 failed
    shift
    (($#)) || return 0
    local -x FAILED_FILES
    FAILED_FILES=$(mktemp)
    stat --format='%s %n' -- "$@" |
        sed -E '\#/(frameworks|pytorch|sandbox|live|twins|no_memory|search/(slurm|allocation)|cgroups/monitor)\.bats$#s/^/9999/' |
        sort -rn | cut -d' ' -f2- |
        xargs -d '\n' -P "$count" -n 1 bash -c "$(declare -f run_bats_file); run_bats_file \"\$0\"" ||
        echo "(xargs)" >>"$FAILED_FILES"
    failed=$(xargs <"$FAILED_FILES")
    rm "$FAILED_FILES"
    [[ -z $failed ]] || {
        say "failed files: $failed"
        return 1
    }
}
