# shellcheck shell=bash
# Running the parts of a long check side by side. Source it after setup.sh.

PART_LOGS=$(mktemp -d)
declare -A RUNNING_PARTS=()
FAILED_PARTS=()
PART_SUMMARY=()

stop_parts() {
    local pid
    for pid in "${!RUNNING_PARTS[@]}"; do
        kill -- "-$pid" 2>/dev/null || true
    done
    rm -rf "$PART_LOGS"
}
trap stop_parts EXIT

# start_part NAME COMMAND...
start_part() {
    local log=$PART_LOGS/$1
    say "starting $1"
    # Job control gives it a process group, and keeps the shell from making it ignore Ctrl-C.
    set -m
    (
        TIMEFORMAT='%0R s, %0U + %0S s of CPU'
        { time ("${@:2}" >"$log" 2>&1); } 2>"$log.time"
    ) </dev/null &
    set +m
    RUNNING_PARTS[$!]=$1
}

# wait_for_parts [NAME]: for that one, or all. Prints the output of each that ends meanwhile.
wait_for_parts() {
    local pid name verdict
    while ((${#RUNNING_PARTS[@]})) && [[ $# == 0 || " ${RUNNING_PARTS[*]} " == *" $1 "* ]]; do
        for pid in "${!RUNNING_PARTS[@]}"; do
            ! kill -0 "$pid" 2>/dev/null || continue
            name=${RUNNING_PARTS[$pid]}
            unset "RUNNING_PARTS[$pid]"
            verdict=passed
            wait "$pid" || { verdict=FAILED && FAILED_PARTS+=("$name"); }
            PART_SUMMARY+=("$name $verdict in $(<"$PART_LOGS/$name.time")")
            printf '\n=== %s\n' "${PART_SUMMARY[-1]}"
            cat "$PART_LOGS/$name"
        done
        sleep 0.5
    done
}

# A failure is repeated here, where a reader of a long log looks first.
sum_up_parts() {
    local name
    for name in "${FAILED_PARTS[@]}"; do
        printf '\n=== from %s, which failed\n' "$name"
        awk '/^not ok/ { left = 30 } /^ok /  { left = 0 } left-- > 0' "$PART_LOGS/$name"
        echo ...
        tail -n 30 "$PART_LOGS/$name"
    done
    printf '\n=== after %d s\n' "$SECONDS"
    printf '%s\n' "${PART_SUMMARY[@]}"
    ((${#FAILED_PARTS[@]} == 0)) || die "failed: ${FAILED_PARTS[*]}"
}
