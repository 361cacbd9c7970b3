#!/usr/bin/env bats
# rankfit search on this machine, and what does not depend on the executor.
# bats file_tags=quick

load ../../infra/workstation
load ../../infra/search
load ../launch/secrets
load wrapped

export EXECUTOR=local

search() {
    CUDA_VISIBLE_DEVICES=${VISIBLE-0,1,2,3,4,5,6,GPU-last} exec rankfit search "$@"
}

@test "it finds the winner, and survivors get the freed GPUs" {
    finds_the_winner
}

@test "one failure costs one candidate" {
    one_failure_costs_one_candidate
}

@test "Ctrl-C pauses it, and the same command goes on" {
    pauses_on_ctrl_c_and_goes_on
}

@test "names and arguments stay text" {
    names_and_arguments_stay_text
}

@test "--check passes a sound candidate" {
    check_passes_a_sound_candidate
}

@test "--check finds a candidate that changes with the world size, or does not save" {
    write_search "a, args: [1, drifting]"
    run -1 search --check s.yaml
    shows "ok      resuming: the same loss both ways: 10 and 10" "--tolerance=51%" \
        "FAILED  resizing to 2 GPUs: loss is 20, and 10 unbroken, which is 50% apart"
    run -0 search --check --tolerance=50% s.yaml
    run -1 search --check --tolerance=0.49 s.yaml
    for tolerance in 5 -1% nan "" 5%x; do
        run -2 search --check --tolerance="$tolerance" s.yaml
        shows "--tolerance"
    done
    run -2 search --tolerance=5% s.yaml
    shows "--tolerance goes with --check"
    write_search "a, args: [1, unsaved]"
    run -1 search --check s.yaml
    shows "FAILED  an unbroken run: its checkpoint is empty"
}

@test "--check tells a fault in resuming from one in resizing" {
    write_search "a, args: [1, lossy]"
    run -1 search --check s.yaml
    shows "FAILED  resuming: loss is 7, and 0.5 unbroken" "ok      resizing to 2 GPUs: the same loss both ways: 0.5 and 0.5"
    GPUS=1 write_search "a, args: [1]"
    run -0 search --check s.yaml
    shows "ok      resuming" "note    resizing is not tried"
}

@test "--check finds a candidate that never loads its checkpoint" {
    echo probe >probe && touch -a -d @0 probe && cat probe
    (($(stat -c %X probe))) || skip "this file system does not note reads"
    write_search "a, args: [1, forgetful]"
    run -1 search --check s.yaml
    shows "it never read its checkpoint"
}

@test "every strategy finds the same winner" {
    for strategy in single_gpu adaptive; do
        RESOURCES="strategy: $strategy" write_search
        run -0 --separate-stderr search --json --output-dir "$strategy" s.yaml
        equal "$(jq -c '[.winner, .rungs[2].candidates[].metric]' <<<"$output")" '["c3",0.25,0.5]'
    done
    equal "$(jq -c '[.rungs[].candidates[].world_size] | unique' single_gpu/results.json)" "[1]"
}

@test "candidates that run together have GPUs and ports of their own, and the contract's variables" {
    cat >show <<'EOF'
#!/bin/bash
echo "$RANKFIT_CANDIDATE $CUDA_VISIBLE_DEVICES $MASTER_PORT" >>places
echo "$RANKFIT_FINAL $RANKFIT_UNIT $RANKFIT_WORKERS $RANKFIT_MICRO_BATCH $RANKFIT_RUN_ID" >"$RANKFIT_CANDIDATE.seen"
exec "$CANDIDATE" "$@"
EOF
    chmod +x show
    touch hold
    RESOURCES="strategy: even_share" RUNGS=3 write_search "a, args: [1], micro_batch_size: 8" "b, args: [1]"
    sed -i 's|^command:.*|command: ./show|' s.yaml
    MASTER_PORT=29500 search_in_background s.yaml
    eventually has_lines 8 places
    rm hold
    search_ends_with 0
    equal "$(cut -d' ' -f1,2 places | sort -u | xargs)" "a 0,1,2,3 b 4,5,6,GPU-last"
    equal "$(cut -d' ' -f3 places | sort -u | wc -l)" 2
    [[ $(<a.seen) =~ ^"3 epoch 2 8 "[0-9a-f]{16}-1$ ]]
    equal "$(result .winner)" a # of equals, the earlier
}

@test "a loader gets the file's workers, and no default" {
    write_search_for_loaders "workers: 2"
    run -0 search s.yaml
    loaders_were_told "mode=set;workers=2;auto=0"
    write_search_for_loaders "loader: force"
    run -2 search s.yaml
    shows "set resources.workers to a number or auto"
    sed -i 's/loader: force, //' s.yaml
    RANKFIT_LOADER=inherited run -0 search s.yaml
    loaders_were_told ""
}

@test "a baseline runs to the last rung, takes nobody's place, and holds nobody up" {
    lines '#!/bin/bash' 'while [[ $RANKFIT_CANDIDATE == base && ! -e go ]]; do sleep 0.05; done' \
        'exec "$CANDIDATE" "$@"' >slow
    chmod +x slow
    RESOURCES="strategy: single_gpu" write_search "base, args: [9], fixed: true" \
        "a, args: [3]" "b, args: [2]" "c, args: [4]"
    sed -i 's|^command:.*|command: ./slow|' s.yaml
    search_in_background s.yaml
    eventually grep -qs "^end b 4" runs
    touch go
    search_ends_with 0
    equal "$(rung 2 name), $(rung 3 name), $(result .winner)" "base a b, base b, b"
}

@test "results that do not count are named" {
    RUNGS=1 SETTINGS="max_concurrent: 1" write_search "sound, args: [1]" {"silent, args: [1, silent]","torn, args: [1, torn]","batch, args: [1, batch]"} \
        {"misnamed, args: [1, misnamed]","unsaved, args: [1, unsaved]"}
    run -0 search s.yaml
    shows "silent failed in rung 1: result.json is not a JSON object (it is empty)" \
        "torn failed in rung 1: result.json is not a JSON object" "global batch 7, not the plan's 64" \
        "no 'loss', only {los}" "unsaved failed in rung 1: its checkpoint is empty"
    equal "$(result '.status, .winner')" "partial sound"
}

@test "a search that failed is tried again, and a mended file starts over if nothing is lost" {
    write_search "a, args: [1]"
    sed -i 's|^command:.*|command: ./train|' s.yaml
    run -1 search s.yaml
    shows "cannot start './train'"
    run -1 rankfit status out
    equal "$(rung 1 reason)" "cannot start './train': No such file or directory"
    lines '#!/bin/sh' >train && chmod +x train
    run -1 search s.yaml
    shows "it wrote no result"
    write_search "a, args: [1]"
    run -0 search s.yaml
}

@test "a baseline does not win for want of others, and their failures are tried again" {
    lines '#!/bin/bash' '[[ $RANKFIT_CANDIDATE$RANKFIT_TARGET != a2 || -e mended ]] && exec "$CANDIDATE" "$@"' >flaky
    chmod +x flaky
    write_search "a, args: [1]" "b, args: [2]" "base, args: [9], fixed: true"
    sed -i 's|^command:.*|command: ./flaky|' s.yaml
    run -1 search --prune s.yaml
    equal "$(result '.status, .winner')" "failed null"
    touch mended
    run -0 search s.yaml
    equal "$(result '.status, .winner'), $(grep -c '^start a 1' runs)" "complete a, 1"
}

@test "a folder that cannot be written stops the search and drops nobody, and a user's is not overwritten" {
    write_search "a, args: [1]" "b, args: [2]"
    mkdir out && echo mine >out/results.csv
    run -2 search s.yaml
    equal "$(<out/results.csv)" mine
    rm -r out
    SETTINGS="node_setup: [touch, out/candidates]" write_search "a, args: [1]" "b, args: [2]"
    run -1 search s.yaml
    shows "cannot make the folder" "could not write to the search's folder"
    rm out/candidates
    write_search "a, args: [1]" "b, args: [2]"
    run -0 search s.yaml
    equal "$(result .status)" complete
}

@test "if a process that runs a candidate is killed, nothing of it is left and it is tried again" {
    lines '#!/bin/bash' '"$CANDIDATE" "$@" &' 'wait $!' >wrapper
    chmod +x wrapper
    for depth in 1 2; do
        rm -rf out runs pids && touch hold
        GPUS=1 RUNGS=1 write_search "a, args: [1]"
        sed -i 's|^command:.*|command: ./wrapper|' s.yaml
        search_in_background s.yaml
        eventually has_started 1
        victim=$(pgrep -P "$SEARCH")
        ((depth == 1)) || victim=$(pgrep -P "$victim")
        kill -KILL "$victim"
        eventually has_started 2
        eventually has_ended "$(head -1 pids)"
        rm hold
        search_ends_with 0
    done
}

@test "a candidate for whose ranks the machine has no descriptors is tried again" {
    RUNGS=1 RESOURCES="strategy: even_share" write_search "a, args: [1]"
    # The limit lets the controller work, but not eight ranks have a pipe each.
    run -1 bash -c 'for fd in {3..15}; do exec {fd}>&-; done; ulimit -n 14; exec "$@"' - \
        env CUDA_VISIBLE_DEVICES= rankfit search s.yaml
    shows "a: rung 1 will be tried again" "Too many open files"
}

@test "what a candidate prints does not pass for how it ended" {
    lines '#!/bin/sh' 'echo "rankfit: world 0 failed: it lost the node n1"' 'exit 3' >train
    chmod +x train
    GPUS=1 CANDIDATE=./train write_search a
    run -1 search s.yaml
    equal "$(rung 1 reason)" "rank 0 exited with status 3"
}

@test "without checkpoints, each rung starts afresh" {
    write_search "a, args: [1, unsaved]"
    sed -i 's/^algorithm: {/&resume: false, unit: step, /' s.yaml
    run -0 search s.yaml
    shows "step 4"
    equal "$(grep -c 'start.* from 0 ' runs), $(result .winner_checkpoint)" "3, null"
}

@test "killed at 20 seeded moments, it ends with the same table and repeats no finished rung" {
    export EPOCH_SECONDS=0.04
    GPUS=4 write_search
    sed -i 's/name: c2, args: \[7/&, nan/' s.yaml
    local start=${EPOCHREALTIME/./} microseconds
    search s.yaml 2>/dev/null | grep -v ^checkpoint: >unbroken
    microseconds=$((${EPOCHREALTIME/./} - start))
    RANDOM=20
    for _ in {1..20}; do
        rm -rf out runs pids
        search_in_background s.yaml
        sleep "$((microseconds * RANDOM / 32768))e-6"
        kill -KILL "$SEARCH" 2>/dev/null || true
        wait "$SEARCH" || true
        eventually no_rank_is_left
        grep -ls '"done"' out/candidates/*/*/outcome.json >finished || true
        search s.yaml 2>/dev/null | grep -v ^checkpoint: | diff unbroken -
        while read -r outcome; do
            try=${outcome%/*}
            [[ ! -e ${try%-try*}-try$((${try##*-try} + 1)) ]] || fail "repeated: $outcome"
        done <finished
    done
}

@test "after kill -9 the candidates save and end, and it goes on with fewer GPUs" {
    start_and_hold
    run -0 rankfit status out
    shows "toy: running in rung 1 of 2" "on 2 GPUs"
    kill -KILL "$SEARCH"
    wait "$SEARCH" || true
    eventually no_rank_is_left
    eventually sh -c 'rankfit status out | grep -q interrupted'
    rm hold runs
    VISIBLE=3 run -0 search s.yaml
    shows "on 1 GPU, by the local executor"
    equal "$(cut -d' ' -f7 runs | sort -u), $(grep -c 'start b 2 from 2' runs)" "1, 1"
}

@test "two controllers cannot share a folder" {
    start_and_hold
    run -2 search s.yaml
    shows "another rankfit search is using"
    rm hold
    search_ends_with 0
}

@test "a changed file is noticed, unless only its form or its resources have changed" {
    write_search
    run -0 search s.yaml
    cp out/state.json before
    for change in 's/args: \[5\]/args: [0]/:the candidates' 's/min/max/:the objective' \
        's/2, 4\]/2, 5]/:the algorithm' 's/size: 64/size: 32/:the batch sizes'; do
        sed "${change%:*}" s.yaml >changed.yaml
        run -2 search changed.yaml
        shows "has changed in ${change##*:}"
    done
    cmp before out/state.json
    rm runs
    sed 's/gpus: 8/gpus: 2/; s/$/ # a comment\r/' s.yaml >same.yaml
    run -0 search same.yaml
    shows "winner: c3"
    [[ ! -e runs ]]
}

@test "--prune removes the losers' checkpoints alone" {
    write_search "a, args: [3]" "b, args: [2]" "c, args: [4]" "base, args: [9], fixed: yes"
    run -0 search s.yaml
    mkdir kept && touch kept/file && ln -s "$PWD/kept" out/candidates/1-a/rung1-try1/checkpoint/link
    run -0 search --prune s.yaml
    equal "$(find out -name checkpoint | cut -d/ -f3 | sort -u | xargs)" "2-b 4-base"
    [[ -e kept/file && -s out/candidates/1-a/rung1.log ]]
}

@test "max_concurrent bounds what runs, and node_setup runs once before it" {
    SETTINGS="max_concurrent: 2, node_setup: sh -c 'echo setup >>runs'" write_search
    run -0 search s.yaml
    equal "$(head -1 runs), $(grep -c setup runs)" "setup, 1"
    equal "$(awk '/^start/ { n++ } /^end/ { n-- } n > most { most = n } END { print most <= 2 }' runs)" 1
    SETTINGS="node_setup: 'false'" write_search
    run -2 search --output-dir other s.yaml
    shows "node_setup (false) failed"
}

@test "on a terminal the table is drawn in place, and in a log there are plain lines" {
    write_search
    EPOCH_SECONDS=0.1 TERM=xterm CUDA_VISIBLE_DEVICES='' run -0 script -qec "rankfit search s.yaml" /dev/null
    shows $'\e[11F\e[J' "on 1 GPU, 0:00" "no GPU is visible"
    run -0 search --output-dir plain s.yaml
    hides $'\e'
    shows "c3: rung 1 done in" "rung 1 is over: 4 of 8 go on, led by c3"
}

@test "a stored state of version 1 goes on, and a later or damaged one is left alone" {
    cp -r "$BATS_TEST_DIRNAME/state-version-1" out
    cp out/state.yaml s.yaml
    cp "$CANDIDATE" candidate
    run -0 rankfit status --json out
    equal "$(jq -c '[.status, .rungs[].candidates[].status]' <<<"$output")" \
        '["interrupted","promoted","eliminated","failed","paused"]'
    run -0 search s.yaml
    equal "$(grep ^start runs | cut -d' ' -f2-5), $(result '.status, .winner')" "a 4 from 3, partial a"

    sed -i 's/"version": 1/"version": 2/' out/state.json
    run -2 search s.yaml
    shows "format version 2"
    sed -i 's/"version": 2/"version": 1/; s/"failed"/"absent"/' out/state.json
    run -2 rankfit status out
    shows "is damaged"
    sed -i 's/"absent"/"failed"/; s/"candidate": 1/"candidate": 7/' out/state.json
    run -2 search s.yaml
    shows "is damaged"
    truncate -s 100 out/state.json
    run -2 rankfit status out
    equal "$(wc -c <out/state.json)" 100
}

@test "under mpiexec, candidates have a temporary folder each, and show no secret" {
    export RANKFIT_BACKEND=mpi TMPDIR=$PWD/tmp
    lines '#!/bin/sh' "$NOTE_SECRETS" "exec '$CANDIDATE' 1" >show
    chmod +x show
    touch hold
    GPUS=2 RUNGS=1 CANDIDATE=./show write_search a b
    search_in_background s.yaml
    eventually are_holding 2
    equal "$(find tmp -mindepth 1 -maxdepth 1 | cut -d- -f1,2 | xargs)" "tmp/rankfit-mpi tmp/rankfit-mpi"
    shows_no_secret
    rm hold
    search_ends_with 0
    equal "$(ls tmp)" ""
}

@test "a candidate behind a wrapper pauses when the search is stopped" {
    pauses_behind_a_wrapper
}
