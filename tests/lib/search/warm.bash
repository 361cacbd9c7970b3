# shellcheck shell=bash
# shellcheck disable=SC2154 # bats sets $output
# What warm starts must do under both executors that have them.

# write_script LINE...: train.py begins with these lines.
write_script() {
    cp "$ROOT/tests/lib/search/warm_candidate.py" .
    lines "$@" 'import sys, warm_candidate' \
        "warm_candidate.finish(${LOSS-float(sys.argv[1])}, ${MORE-})" >train.py
}

# write_warm_search [LINE...]: three candidates, one after the other, unless GPUS allows more.
write_warm_search() {
    (($#)) || set -- 'a, args: [3]' 'b, args: [1, "x y", ""]' 'c, args: [2]'
    GPUS=${GPUS-1} RUNGS=${RUNGS-1} write_search "$@"
    sed -i "s/^command: .*/command: [${COMMAND-python3, train.py}]/" s.yaml
}

# seen FILTER: of each rank of each try.
seen() {
    jq --raw-output --compact-output "$1" seen | xargs -d '\n'
}

# Runs the search cold and then warm, and leaves what the warm one has seen.
is_as_cold() {
    sed -i 's/output_dir: out,/& warm_start: false,/' s.yaml
    run -0 search s.yaml
    equal "$(jq -s 'any(.is_warm)' seen)" false
    jq -s "map(.same) | sort_by(.try)" seen >cold
    result '.rungs[].candidates[].metric' >>cold
    rm -r seen out
    sed -i 's/ warm_start: false,//' s.yaml
    run -0 search s.yaml
    jq -s "map(.same) | sort_by(.try)" seen >warm
    result '.rungs[].candidates[].metric' >>warm
    diff cold warm
}

all_have_ended() {
    local pid
    for pid in $(seen '.pids[]') "$@"; do has_ended "$pid" || return; done
}

snapshots() {
    pgrep -x rankfit-warm -P "$(seen '.pids[1]' | tr ' ' ,)"
}

forks_are_like_new_processes() {
    MORE='draws=[numpy.random.rand()]' write_script '"""Trains."""' 'import os, numpy.random'
    GPUS=2 RUNGS="1, 2" RESOURCES="allowed_world_sizes: [2]" write_warm_search
    is_as_cold
    equal "$(seen .is_warm)" "false false true true true true true true true true"
    equal "$(jq -s '[.[].draws[]] | unique | length' seen)" 20
    equal "$(jq -s '[.[] | [.gpus, .step]] | unique | length' seen)" 1
    equal "$(grep -v '^rankfit: ' out/candidates/*-b/rung2.log)" "the last words of b"
    all_have_ended
    run -0 rankfit report --json out
    equal "$(jq -c '[.worlds[].ranks[].exit_status]' <<<"$output")" "[0,0,0,0,0,0,0,0,0,0]"
}

a_new_size_takes_the_gpus_of_warm_worlds() {
    write_script 'import numpy'
    GPUS=2 RUNGS="1, 2" RESOURCES="strategy: even_share" write_warm_search {a,b}', args: [1]'
    run -0 search s.yaml
    equal "$(rung 2 world_size), $(seen .is_warm)" "2, false false false false"
    all_have_ended
}

a_forks_crash_is_its_own() {
    write_script 'import numpy'
    GPUS=2 RESOURCES="allowed_world_sizes: [2]" write_warm_search 'a, args: [3, litter]' \
        'b, args: [1, crash]' {c,d}', args: [2]'
    run -0 search s.yaml
    shows 'File "'"$PWD"'/train.py", line 3, in <module>' "the cause of the crash" "winner: c"
    [[ $(rung 1 reason) == *"exited with status 1"* ]]
    equal "$(jq -sc 'map(select(.name == "b").is_warm) | [first, last]' seen)" "[true,false]"
    all_have_ended "$(<litter)"
}

a_fork_pauses_and_nothing_is_left() {
    local left
    touch hold
    write_script 'import numpy'
    write_warm_search 'a, args: [3]' 'b, args: [1, hold]'
    search_in_background s.yaml
    eventually test -e holding-0
    left=$(snapshots)
    kill "-$1" "$SEARCH"
    eventually has_ended "$SEARCH"
    eventually all_have_ended "$left"
    equal "$(seen .is_warm)" "false true"
    eventually grep -qs '"paused"' out/candidates/*-b/rung1-try1/outcome.json
}

a_world_outlives_the_losers_that_a_pattern_stops() {
    # A step is not kept if its stop comes before the news that all of its ranks have started.
    lines 'import numpy, os, sys, time, warm_candidate' 'warm_candidate.finish(0)' 'time.sleep(0.7)' \
        'for loss in sys.argv[1:]: print("val loss", loss)' \
        'time.sleep(600 * (len(sys.argv) < 3))' >printing.py
    write_script
    mv printing.py train.py
    RESOURCES="world_size: 2" RUNGS="1, 2" write_pattern_search "a, args: [5, 4]" "b, args: [6]" \
        "c, args: [7]" "d, args: [3, 2]"
    sed -i 's/^command: .*/command: [python3, train.py]/' s.yaml
    run -0 search s.yaml
    equal "$(result '.status, .winner, .standings[].curve')" "complete d [3,2] [5,4] [6] [7]"
    equal "$(jq -sc 'map(select(.same.try[1] == "0").is_warm)' seen)" "[false,true,true,true]"
    all_have_ended
}

each_place_on_a_shared_gpu_is_warm() {
    write_script 'import numpy'
    RESOURCES="candidates_per_gpu: 2" write_warm_search {a,b,c,d}', args: [1]'
    run -0 search s.yaml
    equal "$(jq -sc 'sort_by(.name) | map(.is_warm)' seen)" "[false,false,true,true]"
    equal "$(jq -s 'map(.gpus) | unique | length' seen)" 1
    all_have_ended
}
