#!/usr/bin/env bats
# What a search tells of its candidates, and how a finished one is extended.
# bats file_tags=quick

load ../../infra/workstation
load ../../infra/search

export EXECUTOR=local

search() {
    CUDA_VISIBLE_DEVICES=0,1 exec rankfit search "$@"
}

# write RUNGS LINE...: s.yaml, for a candidate whose loss is its last argument over its epochs.
write() {
    cat >train <<'SCRIPT'
#!/bin/bash
echo "$RANKFIT_CANDIDATE $RANKFIT_TARGET of $RANKFIT_FINAL${RANKFIT_RESUME_DIR:+ resumed}" >>trained
echo weights >"$RANKFIT_CHECKPOINT_DIR/weights"
last=${!#}
echo "{\"loss\": ${last#*=}e-$RANKFIT_TARGET${MORE-}}" >"$RANKFIT_RESULT"
SCRIPT
    chmod +x train
    lines "command: ./train" "objective: {metric: loss, mode: min}" "algorithm: {rungs: [$1]}" \
        "resources: {strategy: single_gpu}" "executor: {output_dir: out}" "${@:2}" >s.yaml
}

# What was trained since the last call.
trained() {
    sort trained | paste -sd,
    : >trained
}

@test "24 candidates of four long keys have 24 names in the log, and a table of 80 columns" {
    local key=model.encoder.transformer.layers
    write "1, 2, 4, 8" "grid: {$key.learning_rate=: [1e-4, 1e-3, 1e-2], $key.weight_decay=: [0, 0.01]," \
        "  $key.attention_dropout=: [0, 0.1], $key.warmup_steps=: [200, 100]}"
    run -0 --separate-stderr search s.yaml
    equal "$(sed -n 's/^[^ ]* [^ ]* \(.*\): rung 1 done.*/\1/p' out/search.log | sort -u | wc -l)" 24
    (($(grep -v ^checkpoint: <<<"$output" | wc -L) <= 80))
    equal "$(grep -cE '^#[0-9]+ .* [0-9.e-]+ +(winner|finished|eliminated)$' <<<"$output")" 24
    shows "winner: #2 1e-4,0,0,100" "  $key.warmup_steps=100"
    equal "$(result .winner)" \
        "$key.learning_rate=1e-4,$key.weight_decay=0,$key.attention_dropout=0,$key.warmup_steps=100"
    [[ $(result .winner_checkpoint) == */2-$key.learning_rate_1e-4_model.en/* ]]
}

@test "each parameter and each metric has a column, in which text stays text" {
    export MORE=', "top1": 0.5, "=cmd": "=1+1", "bad": NaN, "list": [1], "global_batch_size": 4'
    write 1 "grid: {--tag: ['@a,\"b', 010], --x: -1}" \
        "candidates: [{name: base, args: [in, --amp, --size, 3, -4, +a.b=c, --tag=1.10, --x, 2]}]"
    run -0 search s.yaml
    equal "$(result '.rungs[0].candidates[2] | .metrics, (.parameters | del(.tag))')" \
        '{"loss":0.2,"top1":0.5,"=cmd":"=1+1","bad":null} {"args":"in","amp":"true","size":"3 -4","a.b":"c","x":2}'
    run -0 python3 -c 'import csv
for row in csv.reader(open("out/results.csv")): print(*row[10:], sep="|")'
    equal "$output" "$(lines \
        "parameters.tag|parameters.x|parameters.args|parameters.amp|parameters.size|parameters.a.b|metrics.loss|metrics.top1|metrics.=cmd|metrics.bad" \
        "'@a,\"b|-1|||||-0.1|0.5|'=1+1|" "010|-1|||||-0.1|0.5|'=1+1|" "1.10|2|in|true|3 -4|c|0.2|0.5|'=1+1|")"
    grep -q '^name,rung,target,status,world_size,accumulation_steps,metric,seconds,reason,' out/results.csv
}

@test "the report's page has the results, and so has the page of status without any records" {
    write "1, 2" "sample: {count: 4, parameters: {--lr: {log_uniform: [1, 1000]}}}"
    run -0 search s.yaml
    run -0 rankfit report --html - out
    shows 'id="curves"' '<bdi>lr</bdi><small> · log scale' 'id="diagnosis"'
    rm -r out/records
    run -0 rankfit status --html page.html out
    equal "$(grep -o '<section id="[a-z]*' page.html | cut -d'"' -f2 | xargs)" "standings curves parameters"
    run -2 rankfit status --html out/results.csv out
}

@test "further candidates train only what is new, wherever the file has them" {
    write "1, 2, 3" "grid: {-q: [4, 6, 7, 8]}"
    run -0 search s.yaml
    trained
    write "1, 2, 3" "grid: {-q: [9, 1, 4, 6, 7, 8, 10]}"
    run -0 search s.yaml
    shows "3 new candidates and 0 new rungs"
    equal "$(trained)" "q=1 1 of 3,q=1 2 of 3 resumed,q=1 3 of 3 resumed,q=10 1 of 3,q=7 2 of 3 resumed,q=9 1 of 3"
    equal "$(cd out/candidates && echo *)" "1-q_4 2-q_6 3-q_7 4-q_8 5-q_9 6-q_1 7-q_10"
    run -0 search --output-dir fresh s.yaml
    diff <(rankfit status --json out | jq '.standings | map([.name, .status, .curve])') \
        <(jq '.standings | map([.name, .status, .curve])' fresh/results.json)
    trained
    run -0 search s.yaml
    equal "$(trained), $(result .winner)" ", q=1"
}

@test "a larger count trains the further draws, and a further parameter is refused" {
    write 1 "sample: {count: 2, parameters: {-q: {uniform: [1, 2]}}}"
    run -0 search s.yaml
    trained
    sed -i 's/count: 2/count: 3/' s.yaml
    run -0 search s.yaml
    equal "$(trained)" "sample-3 1 of 1"
    sed -i 's/{-q/{-a: 1, -q/' s.yaml
    run -2 search s.yaml
    shows "has changed in the candidates" "keep sample-1 "
}

@test "after further rungs, a late candidate has the final targets that the early ones had" {
    write "1, 2" "grid: {-q: [4, 6]}"
    run -0 search s.yaml
    trained
    write "1, 2, 4" "grid: {-q: [4, 6]}"
    run -0 search s.yaml
    shows "the final target changes from 2 to 4" "go on from their checkpoints"
    equal "$(trained)" "q=4 4 of 4 resumed"
    write "1, 2, 4" "grid: {-q: [1, 4]}"
    run -2 search s.yaml
    shows "keep q=6 as it was"
    write "1, 2, 3, 4" "grid: {-q: [4, 6]}"
    run -2 search s.yaml
    shows "keep rung 3 as it was"
    write "1, 2, 4" "grid: {-q: [1, 4, 6]}"
    run -0 search s.yaml
    equal "$(trained), $(result .winner)" "q=1 1 of 2,q=1 2 of 2 resumed,q=1 4 of 4 resumed, q=1"
}

@test "a pruned candidate trains from the start where that is fair, and otherwise the file is refused" {
    write "1, 2" "grid: {-q: [4, 6]}"
    run -0 search --prune s.yaml
    trained
    write "1, 2" "grid: {-q: [4, 6, 7, 8, 9]}"
    run -0 search --prune s.yaml
    equal "$(trained)" "q=6 2 of 2,q=7 1 of 2,q=7 2 of 2 resumed,q=8 1 of 2,q=9 1 of 2"
    cp out/state.json before
    write "1, 2, 4" "grid: {-q: [4, 6, 7, 8, 9]}"
    run -2 search s.yaml
    shows "q=6 may go on after rung 2, but its checkpoint is pruned"
    cmp before out/state.json
}

@test "a pruned search's winner can go on alone, and a mistyped addition can be mended" {
    write 1 "grid: {-q: [4, 6]}"
    run -0 search --prune s.yaml
    write 1 "grid: {-q: [4, 6, typo]}"
    run search s.yaml
    equal "$(rung 1 status)" "finished finished failed"
    trained
    write "1, 2" "grid: {-q: [4, 6]}"
    run -0 search s.yaml
    equal "$(trained), $(result .status)" "q=4 2 of 2 resumed, complete"
}

@test "an extension prunes only if it is asked to, and a winner without a checkpoint is said to be" {
    write 1 "grid: {-q: [4, 6]}"
    run -0 search --prune s.yaml
    write 1 "grid: {-q: [4, 6, 1]}"
    run -0 search s.yaml
    equal "$(echo out/candidates/*/*/checkpoint/weights | grep -o '[0-9]-q_.' | xargs)" "1-q_4 3-q_1"
    rm -r "$(result .winner_checkpoint)"
    run -0 rankfit status out
    shows "winner: q=1" "checkpoint: none"
}

@test "a candidate whose schedule goes by the final target starts anew when that changes" {
    local more flag
    for flag in --plain "--epochs={final}"; do
        [[ $flag == --plain ]] && more=', "final_target": 2' || more=
        rm -rf out
        write "1, 2" "candidates: [{name: a, args: ['$flag', 1]}, {name: b, args: ['$flag', 2]}]"
        sed -i 's/^algorithm: {/&minimum_promoted: 2, /' s.yaml
        MORE=$more run -0 search --prune s.yaml
        trained
        sed -i 's/rungs: \[1, 2/&, 4, 8/' s.yaml
        MORE=$more run -0 search s.yaml
        shows "trains there from the start"
        equal "$(trained)" "a 4 of 8,a 8 of 8 resumed,b 4 of 8,b 8 of 8 resumed"
    done
}
