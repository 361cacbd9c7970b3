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
    equal "$(grep -cE '^#[0-9]+ .* [0-9.e-]+  (winner|finished|eliminated)$' <<<"$output")" 24
    shows "winner: #2 1e-4,0,0,100" "  $key.warmup_steps=100"
    equal "$(result .winner)" \
        "$key.learning_rate=1e-4,$key.weight_decay=0,$key.attention_dropout=0,$key.warmup_steps=100"
    [[ $(result .winner_checkpoint) == */2-$key.learning_rate_1e-4_model.e/* ]]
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
