#!/usr/bin/env bats
# algorithm.asynchronous and resources.candidates_per_gpu, on this machine.
# bats file_tags=quick
# shellcheck disable=SC2016 # the candidates expand these

load ../../infra/workstation
load ../../infra/search

export EXECUTOR=local

search() {
    CUDA_VISIBLE_DEVICES=4,5,6,7 exec rankfit search "$@"
}

make_asynchronous() {
    sed -i 's/^algorithm: {/&asynchronous: true, /' s.yaml
}

@test "a candidate goes on before its rung is over, pauses when it is displaced, and may get back in" {
    mkdir aside && touch aside/hold
    behave 'case $RANKFIT_CANDIDATE$RANKFIT_TARGET in' 'quick2) cd aside ;;' \
        'slow1) until grep -qs ^holding out/candidates/*-quick/rung2.log; do sleep 0.05; done ;;' 'esac'
    GPUS=2 RUNGS="1, 2" RESOURCES="strategy: single_gpu" CANDIDATE=./behave \
        write_search "slow, args: [1]" "quick, args: [2]"
    make_asynchronous
    run -0 search s.yaml
    shows "quick: rung 2 paused" "rung 1 is over: 1 of 2 go on, led by slow"
    equal "$(result '.status, .winner'), $(rung 1 status)" "complete slow, promoted eliminated"
    equal "$(grep -c ^start aside/runs)" 1

    rm aside/*
    echo "  - {name: poor, args: [9]}" >>s.yaml
    run -0 search s.yaml
    equal "$(result .winner), $(grep ^start aside/runs)" "slow, start quick 2 from 2 on 1"
}

@test "a failure is tried again although it was displaced, once it gets back in" {
    behave 'case $RANKFIT_CANDIDATE$RANKFIT_TARGET in' 'quick2) [[ -e mended ]] && QUALITY=0 ;;' \
        'slow1) until grep -q "quick: rung 2 failed" out/search.log; do sleep 0.05; done ;;' 'esac'
    GPUS=2 RUNGS="1, 2" RESOURCES="strategy: single_gpu" SETTINGS="retries: 0" CANDIDATE=./behave \
        write_search "slow, args: [1]" "quick, args: [2]"
    make_asynchronous
    run -0 search s.yaml
    equal "$(result '.status, .winner')" "complete slow"

    touch mended
    echo "  - {name: poor, args: [9]}" >>s.yaml
    run -0 search s.yaml
    equal "$(result '.status, .winner')" "complete quick"
}

@test "an asynchronous search ends with the promotions and the winner of a synchronous one" {
    standings() {
        jq -c '[.status, .winner, (.rungs[].candidates | map(select(.status != "eliminated") | .name))]' "$1/results.json"
    }
    # The first to arrive are poor in the first rung, and would win any later one.
    behave '((RANKFIT_TARGET == 1 || QUALITY < 6)) || QUALITY=0' '((QUALITY != 3)) || sleep 0.3'
    GPUS=4 CANDIDATE=./behave write_search c{'9, args: [9]','8, args: [8]','1, args: [1]','2, args: [2]'} \
        c{'3, args: [3]','4, args: [4]','7, args: [7]'} "base, args: [5], fixed: true"
    run -0 search --output-dir waiting s.yaml
    make_asynchronous
    run -0 search --prune s.yaml
    equal "$(standings out)" "$(standings waiting)"
    equal "$(result .winner)" c1
    hides "trains from the start"
}

@test "what is sure to count starts before what may be displaced" {
    GPUS=1 RUNGS="1, 2" write_search c{'4, args: [4]','3, args: [3]','2, args: [2]','1, args: [1]'}
    make_asynchronous
    run -0 search s.yaml
    equal "$(grep ^start runs | cut -d' ' -f3 | xargs), $(result .winner)" "1 1 1 1 2 2, c1"
}

@test "candidates share GPUs evenly, and the report counts each GPU once" {
    candidates_share_gpus 4 5
}

@test "candidates on one GPU divide its CPUs" {
    (($(nproc) > 1)) || skip "this machine has one CPU"
    behave 'grep Cpus_allowed_list /proc/self/status >>cpus'
    GPUS=1 RUNGS=1 RESOURCES="candidates_per_gpu: 2" CANDIDATE=./behave write_search {a,b}", args: [1]"
    run -0 search s.yaml
    equal "$(sort -u cpus | wc -l)" 2
}

@test "a shared GPU that fills up is nobody's fault, and the candidate gets one to itself" {
    # The candidate big fits at its second try, and huge never does.
    behave 'touch "on.$RANKFIT_CANDIDATE"' 'case $RANKFIT_CANDIDATE$RANKFIT_RESULT in' \
        'big*try1/* | huge*) rm "on.$RANKFIT_CANDIDATE"; echo "CUDA out of memory" >&2; exit 1 ;;' \
        'big*) echo on.* >beside ;;' '*) sleep 0.3 ;;' 'esac' 'rm "on.$RANKFIT_CANDIDATE"'
    GPUS=1 RUNGS=1 RESOURCES="candidates_per_gpu: 3" CANDIDATE=./behave \
        write_search "big, args: [1]" "huge, args: [0]" {a,b}", args: [2]"
    run -0 search s.yaml
    shows "big: rung 1 will be tried again, with a GPU to itself" "huge failed in rung 1: it ran out of memory"
    hides "set aside"
    equal "$(result '.status, .winner'), $(<beside)" "partial big, on.big"

    sed -i 's/output_dir: out/&, retries: 0/' s.yaml
    run -1 search --output-dir once s.yaml
    shows "the winner is in doubt" "lower resources.candidates_per_gpu"
}

@test "candidates that share keep off a bad GPU" {
    behave '((GPU != 4))'
    GPUS=2 RESOURCES="candidates_per_gpu: 2" CANDIDATE=./behave write_search
    run -0 search s.yaml
    equal "$(result '.status, .winner'), $(rung 2 name)" "complete c3, c3 c5 c7 c8"
}
