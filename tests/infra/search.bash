# shellcheck shell=bash
# Searches over tests/lib/search/candidate, and what every executor must do with them.
# The test file sets EXECUTOR, and defines `search`: `rankfit search` with its arguments, by exec.

export CANDIDATE=$ROOT/tests/lib/search/candidate

# write_search [LINE...]: s.yaml, with these candidates or else eight of which c3 is the best.
# RESOURCES and SETTINGS are added to its resources and its executor.
write_search() {
    (($#)) || set -- "c"{'1, args: [5]','2, args: [7]','3, args: [1]','4, args: [8]'} \
        "c"{'5, args: [2]','6, args: [6]','7, args: [3]','8, args: [4]'}
    cat >s.yaml <<EOF
name: toy
command: ["$CANDIDATE"]
objective: {metric: loss, mode: min}
algorithm: {rungs: [${RUNGS-1, 2, 4}]}
resources: {gpus: ${GPUS-8}, workers: 2, global_batch_size: 64, micro_batch_size: 2, ${RESOURCES-}}
executor: {type: $EXECUTOR, output_dir: out, ${SETTINGS-}}
candidates:
EOF
    printf '  - {name: %s}\n' "$@" >>s.yaml
}

# behave LINE...: the command ./behave, which runs these lines and then the candidate, unless one of
# them fails. They see the rank's GPU as $GPU, and may change $QUALITY.
# shellcheck disable=SC2016 # the command expands these
behave() {
    lines '#!/bin/bash -e' 'IFS=, read -ra gpus <<<"$CUDA_VISIBLE_DEVICES"' \
        'GPU=${gpus[LOCAL_RANK]} QUALITY=$1' 'act() {' "$@" '}' 'act "$@"' \
        "exec '$CANDIDATE' \"\$QUALITY\"" >behave
    chmod +x behave
}

# result FILTER: from results.json, on one line.
result() {
    jq --raw-output --compact-output "$1" out/results.json | xargs -d '\n'
}

# rung NUMBER FIELD: of each candidate that reached it.
rung() {
    result ".rungs[$1 - 1].candidates[].$2"
}

has_started() {
    [[ -f runs ]] && (($(grep -c ^start runs) >= $1))
}

# So many candidates have all their ranks at the file "hold", as their logs show. Before that, a
# signal may find a rank without its handler, or the step not yet known.
are_holding() {
    local log count=0
    for log in out/candidates/*/rung1.log; do
        grep -qsx "holding $(grep -cs ^holding "$log")" "$log" && count=$((count + 1))
    done
    ((count >= $1))
}

search_in_background() {
    (search "$@") >printed 2>&1 3>&- &
    SEARCH=$!
}

search_ends_with() {
    eventually has_ended "$SEARCH"
    status=0
    wait "$SEARCH" || status=$?
    output=$(<printed)
    equal "$status" "$1" || fail "$output"
}

no_rank_is_left() {
    # By now an id may be another process's.
    [[ ! -s pids || $(ps -ww -o args= -p "$(paste -sd, pids)") != *"$CANDIDATE"* ]]
}

finds_the_winner() {
    RESOURCES="strategy: even_share" write_search
    run -0 search s.yaml
    shows "winner: c3" "/out/candidates/3-c3/rung3-try1/checkpoint"
    equal "$(result '.status, .winner, .rungs[].target')" "complete c3 1 2 4"
    equal "$(rung 2 name), $(rung 2 status)" "c3 c5 c7 c8, promoted promoted eliminated eliminated"
    equal "$(rung 3 metric), $(rung 3 world_size), $(rung 3 accumulation_steps)" "0.25 0.5, 4 4, 8 8"
    equal "$(grep ' c3 ' runs | grep ^start | xargs)" \
        "start c3 1 from 0 on 1 start c3 2 from 1 on 2 start c3 4 from 2 on 4"
    equal "$(<"$(result .winner_checkpoint)/epochs")" 4
}

one_failure_costs_one_candidate() {
    RUNGS="1, 2" SETTINGS="silence_limit: 8s, stop_limit: 1, retries: 0" write_search \
        {"crash, args: [3, crash, 2]","nan, args: [1, nan]","oom, args: [1, oom]"} \
        {"hang, args: [1, hang]","good, args: [2]","poor, args: [9]","worst, args: [10]"}
    run -0 search s.yaml
    shows "| the cause of the crash" "winner: good"
    equal "$(result '.status, .winner')" "partial good"
    output=$(result '.rungs[].candidates[] | select(.reason) | .name + ": " + .reason')
    shows "status 3" "nan: its loss is NaN" "oom: it ran out of memory" "hang: it hung"
    no_rank_is_left
}

# Candidates are in their first rung, and wait.
start_and_hold() {
    touch hold
    RUNGS="2, 4" write_search "a, args: [2]" "b, args: [1]" "deaf, args: [3, deaf]"
    sed -i 's/workers: 2/&, max_world_size: 2/' s.yaml
    search_in_background s.yaml
    eventually are_holding 3
}

pauses_on_ctrl_c_and_goes_on() {
    start_and_hold
    kill -INT "$SEARCH"
    search_ends_with 1
    shows "the same command goes on"
    no_rank_is_left
    equal "$(result .status), $(rung 1 status)" "interrupted, paused paused waiting"
    rm hold runs
    run -0 search s.yaml
    equal "$(grep ^start runs | cut -d' ' -f2-5 | sort | xargs -d '\n')" \
        "a 2 from 2 a 4 from 2 b 2 from 2 b 4 from 2 deaf 2 from 0"
    equal "$(result .winner), $(rung 2 metric)" "b, 0.5 0.25"
}

names_and_arguments_stay_text() {
    local name='=1+1, "$(touch x)" ../../{workers}; `touch x` %j'
    cat >show <<'EOF'
#!/bin/bash
printf '%s\n' "$RANKFIT_CANDIDATE" "${@:2}" >"seen$RANKFIT_TARGET"
exec "$CANDIDATE" "$1"
EOF
    chmod +x show
    RUNGS="1, 2" GPUS=1 write_search \
        "'$name', args: [1, '\$(touch x) *', ':', '{candidate}', '{resume_dir}', {workers}, 1e-3, 010]"
    sed -i 's|^command:.*|command: ./show|' s.yaml
    run -0 search s.yaml
    equal "$(<seen1)" "$(lines "$name" '$(touch x) *' : "$name" "" 2 1e-3 010)"
    grep -q '/rung1-try1/checkpoint$' seen2
    equal "$(result .winner)" "$name"
    equal "$(sed -n 2p out/results.csv | cut -c1-14)" "\"'=1+1, \"\"\$(to"
    equal "$(find . -name x -o -name '*.log' | grep -vc '^./out/')" 0
}

# Two candidates, of which the winner moves to two GPUs. Each rank notes what its probe is told.
write_search_for_loaders() {
    lines '#!/bin/bash' 'echo "$WORLD_SIZE ${RANKFIT_LOADER%;job=*}" >>loaders' 'exec "$CANDIDATE" "$@"' >show
    chmod +x show
    rm -rf out loaders
    RUNGS="1, 2" GPUS=2 write_search "a, args: [1]" "b, args: [2]"
    sed -i "s|^command:.*|command: ./show|; s/workers: 2/$1/" s.yaml
}

loaders_were_told() {
    equal "$(sort -u loaders)" "$(lines "1 $1" "2 $1")"
}

check_passes_a_sound_candidate() {
    export EPOCH_SECONDS=0.5
    RUNGS="1, 5" write_search "a, args: [1]" "b, args: [2]"
    run -0 search --check s.yaml
    shows "ok      it pauses on SIGTERM" "ok      resuming: the same loss both ways: 0.2 and 0.2" \
        "ok      resizing to 2 GPUs: the same loss both ways: 0.2 and 0.2"
    equal "$(grep -c ' b ' runs)" 0
    [[ ! -e out/state.json ]]
}

# candidates_share_gpus FIRST SECOND: six candidates are on these two GPUs at once.
# shellcheck disable=SC2016 # the candidates expand these
candidates_share_gpus() {
    behave 'echo "$CUDA_VISIBLE_DEVICES" >>seen' 'until (($(wc -l <seen) >= 6)); do sleep 0.05; done' 'sleep 1'
    GPUS=2 RUNGS=1 RESOURCES="candidates_per_gpu: 3" CANDIDATE=./behave write_search c{1..6}", args: [1]"
    run -0 search s.yaml
    equal "$(sort seen | xargs)" "$1 $1 $1 $2 $2 $2"
    # What the worlds on a GPU count adds up to the time from their first start to their last end.
    equal "$(rankfit report --json out | jq '[.worlds | group_by(.ranks[0].gpu)[] |
        (map(.ledger.total) | add) / ((map(.end) | max) - (map(.start) | min)) | . > 0.98 and . < 1.02]' -c)" \
        "[true,true]"
}
