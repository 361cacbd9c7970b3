#!/usr/bin/env bats
# objective.pattern: searches over scripts that know nothing of rankfit.
# bats file_tags=quick
# shellcheck disable=SC2016 # the scripts expand these

load ../../infra/workstation
load ../../infra/search
load pattern

export EXECUTOR=local
PRINTS='printf "val loss %s\n" "$@"'

search() {
    CUDA_VISIBLE_DEVICES=0,1 exec rankfit search "$@"
}

has_reached() {
    [[ $(rankfit status --json out | jq -c '.standings[0] | [.curve, .status]') == "$1" ]]
}

@test "a printing script is stopped when it loses" {
    stops_a_printing_script_when_it_loses
}

@test "a progress bar on standard output is drawn whole" {
    script 'exec python3 -c "import sys, tqdm
for _ in tqdm.trange(3, file=sys.stdout, postfix=\"word \" * 200 + \"val loss 0.125\"): pass"'
    RUNGS=1 write_pattern_search a
    run -0 search s.yaml
    equal "$(rung 1 metric)" 0.125
}

@test "a unit comes from its group, and may pass a rung's target" {
    script 'printf "step %s: val loss %s\n" 0 nan 150 "$1" 150 0 450 "$2" >&2'
    PATTERN='step (?P<unit>\d+): val loss (?P<metric>\S+)' RUNGS="100, 200, 450" \
        ALGORITHM="unit: step" write_pattern_search "a, args: [2, 1]"
    run -0 search s.yaml
    equal "$(result '.standings[].curve, .rungs[].candidates[].reason')" \
        "[2,1,1] it was read at step 150 it was read at step 450 null"
}

@test "the last metric of a script that ends early stands, and one that diverges is dropped" {
    script "$PRINTS"
    write_pattern_search "a, args: [5, 4, nan, 3]" "early, args: [2, 2, 1]" "nan, args: [1, nan, 0, 0]" \
        "base, args: [9, 9, 9, 9], fixed: true"
    run -0 search s.yaml
    equal "$(result '.status, .winner'), $(rung 3 metric)" "partial early, 3 1 9"
    equal "$(rung 3 reason)" "null it ended at epoch 3 null"
    shows "nan failed in rung 2: its loss is nan at epoch 2"
}

@test "after the last rung the leader runs on to its final save, and a result outlasts a crash" {
    script "$PRINTS" '[[ $RANKFIT_CANDIDATE != b ]] || sleep 600' 'echo >"$RANKFIT_CANDIDATE_DIR/model"' \
        '[[ $RANKFIT_CANDIDATE != c ]]'
    RUNGS=1 write_pattern_search "a, args: [1, 7, 7]" "b, args: [2, 0]" "c, args: [3]"
    run -0 search s.yaml
    shows "a: at epoch 2 it is past its last rung, and runs on" \
        "b: at epoch 2 it is past its last rung, and is stopped" "c: its result counts, but it may not have saved"
    equal "$(result .status), $(rung 1 metric), $(wc -l <starts)" "complete, 1 2 3, 3"
    [[ -f $(result .winner_checkpoint)/model ]]
}

@test "a pattern that matches nothing stops the search, and shows what was printed" {
    script 'echo "valid loss $1"; seq -f "iteration %g" 100'
    RUNGS=1 write_pattern_search "a, args: [2]" "b, args: [1]"
    run -1 search s.yaml
    shows "| valid loss 2" "| iteration 100" "matched none of its lines; mend objective.pattern"
    equal "$(wc -l <starts)" 1
    sed -i 's/val loss/valid loss/' s.yaml
    run -0 search s.yaml
    equal "$(result .winner)" b
    sed -i 's/valid loss/loss/' s.yaml
    run -2 search s.yaml
    shows "has changed in the objective"
}

# A script whose records show nine epochs, with so many seconds of validation in each.
script_with_records() {
    script "validation=$1" 'now=$EPOCHREALTIME' '{' \
        'jq -nc "{format: 1, type: \"progress\", time: $now, rank: 0, world_size: 1, pid: $$}"' \
        'jq -nc "range(9) | {type: \"interval\", time: $now, epoch: ., seconds: 0.01, data: 0,
            compute: 0.01, validation: $validation, steps: 1000}"' \
        '} >"$RANKFIT_RECORDS/progress-$HOSTNAME-$$.jsonl"' "${@:2}"
}

@test "a match is overdue by the training's progress, and not by time or by batches" {
    script_with_records 0.01 'while echo training; do sleep 0.2; done'
    write_pattern_search a b
    run -1 search s.yaml
    shows "| training" "stopping: the pattern has matched no line in 9 epochs with validation"
    script_with_records 0 'for _ in {1..12}; do echo training; sleep 0.2; done; echo "step 4 val loss 1"'
    PATTERN='step (?P<unit>\d+) val loss (\S+)' ALGORITHM="unit: step" write_pattern_search a
    run -0 search s.yaml
}

@test "a metric that is printed only after the last epoch does not pass for that of the first" {
    script_with_records 0 'echo "val loss 1"'
    write_pattern_search a b
    run -1 search --check s.yaml
    shows "a ended with 1 matching line, and rung 2 needs 2"
    run -1 search s.yaml
    equal "$(result .status), $(wc -l <starts)" "interrupted, 2"
    RUNGS=1 write_pattern_search a b
    run -0 search --output-dir anew s.yaml
}

@test "it goes with the other keys, and a stopped candidate is no failure in the report" {
    script "$PRINTS" '(($# == 4)) || sleep 600'
    RESOURCES="candidates_per_gpu: 2" ALGORITHM="asynchronous: true" \
        write_pattern_search "a, args: [1, 1, 1, 1]" "b, args: [2]"
    run -0 search s.yaml
    equal "$(result '.standings[].status')" "finished eliminated"
    run -0 rankfit report --json out
    equal "$(jq -c '[.diagnosis == "failed", .rungs, .worlds[].rung]' <<<"$output")" "[false,[],null,null]"
}

@test "a script that is tried again starts from nothing, and keeps the rungs that it has done" {
    script 'mkdir "$RANKFIT_CANDIDATE_DIR/left" || exit' \
        'trap "echo val loss 0; exit 0" TERM' 'case $(wc -l <starts) in' \
        '1) echo "val loss 3"; exit 1 ;;' \
        '2) printf "val loss %s\n" 7 2; while sleep 0.1; do :; done ;;' \
        '3) trap "exit 0" USR1; echo "val loss 7"; kill -USR1 $PPID; while :; do sleep 0.1; done ;;' \
        '*) printf "val loss %s\n" 7 7 7 1 ;;' 'esac'
    write_pattern_search a
    search_in_background s.yaml
    eventually has_reached '[[3,2],"running"]'
    kill -INT "$SEARCH"
    search_ends_with 1
    has_reached '[[3,2],"waiting"]'
    run -0 search s.yaml
    shows "a signal from elsewhere made it exit"
    equal "$(result '.status, .standings[].curve'), $(find out -name left | wc -l)" "complete [3,2,1], 4"
}

@test "an extended search compares schedules of one length" {
    script 'for epoch in $(seq "$1"); do echo "val loss $2.$1$epoch"; done'
    ARGUMENTS=", '{final}'" RUNGS="1, 2" write_pattern_search "a, args: [3]" "b, args: [2]"
    run -0 search s.yaml
    ARGUMENTS=", '{final}'" write_pattern_search "a, args: [3]" "b, args: [2]" "c, args: [1]" "d, args: [4]"
    run -0 search s.yaml
    equal "$(result '.standings[].curve')" "[1.21,1.22,1.44] [2.21,2.22,2.44] [3.21,3.22] [4.21]"
}

@test "--check shows the lines that match, and the plan counts those that go on" {
    script "$PRINTS" 'sleep 600'
    write_pattern_search "a, args: [5, 4]" b c d e f g h
    run -0 search --check s.yaml
    shows "epoch 2 is 4 in: val loss 4" "ok      loss is 4 in rung 2"
    script 'echo "val loss 1/3"; sleep 600'
    run -1 search --check s.yaml
    shows "FAILED  reading the metric: the pattern takes '1/3' for the metric"
    echo "PartitionName=gpu Nodes=1 CpusPerNode=32 GpusPerNode=4" >site.conf
    run -0 rankfit plan --json --config site.conf --dp-search=s.yaml
    equal "$(jq -c '.search | [.busiest_gpus, .rungs[].candidates]' <<<"$output")" "[1,8,5,3]"
}
