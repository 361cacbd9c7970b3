# shellcheck shell=bash
# Running many bats files. Source it.

# run_side_by_side COUNT [FILE...]: the largest first, each one's output in one piece.
run_side_by_side() {
    local count=$1
    shift
    (($#)) || return 0
    # shellcheck disable=SC2016 # for the inner shell
    stat --format='%s %n' -- "$@" | sort -rn | cut -d' ' -f2- |
        BATS_TEST_TIMEOUT=300 xargs -d '\n' -P "$count" -n 1 bash -c '
            printed=$(bats --timing --print-output-on-failure "$0" 2>&1) && status=0 || status=1
            printf "%s (%d s)\n%s\n" "$0" "$SECONDS" "$printed"
            exit $status'
}

# run_bats_files FILE...: most wait for Slurm, so several run at once, each on its own sandbox.
# Those named *_alone.bats need an idle machine, so they run last and one at a time.
run_bats_files() {
    local file together=() alone=() status=0
    for file in "$@"; do
        if [[ $file == *_alone.bats ]]; then alone+=("$file"); else together+=("$file"); fi
    done
    run_side_by_side 3 "${together[@]}" || status=1
    run_side_by_side 1 "${alone[@]}" || status=1
    return "$status"
}
