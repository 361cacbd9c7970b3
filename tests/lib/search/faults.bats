#!/usr/bin/env bats
# A search loses nothing to faults that are not its candidates' own.
# bats file_tags=quick
# shellcheck disable=SC2016 # the candidates expand these

load ../../infra/workstation
load ../../infra/search

export EXECUTOR=local

search() {
    CUDA_VISIBLE_DEVICES=0,1,2,3 exec rankfit search "$@"
}

@test "what crashes on a bad GPU is tried elsewhere, and that GPU is set aside" {
    behave '((GPU != 1))'
    GPUS=4 RESOURCES="strategy: even_share" CANDIDATE=./behave write_search
    run -0 search s.yaml
    shows "will be tried again, off GPU 1" "GPU 1 is set aside"
    equal "$(result '.status, .winner'), $(rung 2 name), $(rung 3 metric)" "complete c3, c3 c5 c7 c8, 0.25 0.5"
}

@test "a crash counts against a candidate only on a GPU that works" {
    behave '((GPU == 3))'
    GPUS=4 RUNGS=1 RESOURCES="strategy: single_gpu" CANDIDATE=./behave write_search "a, args: [1]" "b, args: [2]"
    run -0 search s.yaml
    equal "$(result '.status, .winner')" "complete a"
}

@test "candidates that crash wherever they run are dropped, and cost no GPU" {
    GPUS=2 RUNGS="1, 2" RESOURCES="strategy: even_share" \
        write_search {x,y,z}", args: [1, crash]" {a,b}", args: [2]"
    run -0 search s.yaml
    hides "set aside"
    equal "$(result '.status, .winner'), $(rung 2 world_size)" "partial a, 2"
}

@test "a leader that meets a full disk is tried again, at once or by the same command" {
    behave '[[ $RANKFIT_CANDIDATE$RANKFIT_TARGET == a2 && -e full ]] || return 0' \
        '[[ -s full ]] || rm full' 'echo weights >/dev/full'
    GPUS=1 RUNGS="1, 2" CANDIDATE=./behave write_search "a, args: [1]" "b, args: [2]" "c, args: [3]"
    touch full
    run -0 search --output-dir once s.yaml
    shows "a disk was full" "complete" "winner: a"

    echo for long >full
    run -1 search --prune s.yaml
    shows "the winner is in doubt, as a failed"
    equal "$(result '.status, .winner')" "doubtful b"
    run -1 rankfit status out
    rm full runs
    run -0 search s.yaml
    equal "$(result '.status, .winner'), $(grep ^start runs)" "complete a, start a 2 from 1 on 1"
}

@test "a leader's own crash leaves the winner in doubt, but not a follower's or a divergence" {
    local case
    for case in "1, crash:1:doubtful" "3, crash:0:partial" "1, nan:0:partial"; do
        IFS=: read -r arguments code verdict <<<"$case"
        rm -rf out
        GPUS=1 RUNGS="1, 2" write_search "a, args: [$arguments, 2]" "b, args: [2]" "c, args: [4]"
        run "-$code" search s.yaml
        equal "$(result '.status, .winner')" "$verdict b"
    done
}

@test "a result that comes late gives the promotions of an unbroken search, also after a prune" {
    # The candidate c is behind at first, and would win if it got to the last rung.
    behave '[[ $RANKFIT_CANDIDATE != a || -e mended ]]' '[[ $RANKFIT_CANDIDATE$RANKFIT_TARGET != c2 ]] || QUALITY=0'
    GPUS=1 RUNGS="1, 2" CANDIDATE=./behave write_search "a, args: [1]" "b, args: [2]" "c, args: [3]" "d, args: [4]"
    run -0 search s.yaml
    equal "$(result '.status, .winner')" "partial c"
    touch mended && rm runs
    run -0 search s.yaml
    equal "$(result '.status, .winner'), $(rung 1 status)" "complete a, promoted promoted eliminated eliminated"
    equal "$(grep ^start runs | cut -d' ' -f2,3 | xargs)" "a 1 a 2"
    [[ -s out/candidates/3-c/rung2-try1/checkpoint/epochs ]]

    # With a fifth result, a third candidate goes on.
    rm -r out mended
    GPUS=1 RUNGS="1, 2" CANDIDATE=./behave write_search "a, args: [9]" "b, args: [1]" "e, args: [2]" \
        "c, args: [3]" "d, args: [4]"
    run -0 search --prune s.yaml
    touch mended && rm runs
    run -0 search s.yaml
    shows "c: it has no usable checkpoint" "winner: c"
    grep -x "start c 2 from 0 on 1" runs
}

@test "a candidate that runs out of memory beside others is tried alone" {
    behave 'if [[ $RANKFIT_CANDIDATE == a ]] && mkdir once; then echo MemoryError; exit 1; fi' \
        '[[ $RANKFIT_CANDIDATE != b ]] || until grep -q alone out/search.log; do sleep 0.5; done'
    GPUS=2 RUNGS=1 RESOURCES="strategy: single_gpu" CANDIDATE=./behave write_search "a, args: [1]" "b, args: [2]"
    run -0 search s.yaml
    equal "$(result '.status, .winner'), $(cut -d' ' -f1,2 runs | xargs)" "complete a, start b end b start a end a"
}

@test "a mistyped metric stops the search at once, and what was trained counts after the fix" {
    GPUS=1 RUNGS=1 write_search "a, args: [2]" "b, args: [1]"
    sed -i 's/metric: loss/metric: los/' s.yaml
    run -1 search s.yaml
    shows "no 'los', only {loss, global_batch_size}; mend objective.metric"
    equal "$(result .status), $(grep -c ^start runs)" "interrupted, 1"
    sed -i 's/metric: los/&s/' s.yaml
    run -0 search s.yaml
    equal "$(result .status), $(rung 1 metric), $(grep -c ^start runs)" "complete, 2 1, 2"
    run -0 search s.yaml
    shows "nothing ran" "winner: b"
}

@test "a search that starts over deletes nothing" {
    GPUS=1 RUNGS=1 write_search "a, args: [1, nan]"
    run -1 search s.yaml
    GPUS=1 RUNGS=1 write_search "a, args: [1]"
    run -0 search s.yaml
    equal "$(echo out/candidates/1-a/*/checkpoint/epochs | wc -w)" 2
}

@test "a quiet candidate that makes progress goes on, and one that hangs after its result counts" {
    cat >quiet <<'EOF'
#!/bin/bash
if [[ $RANKFIT_CANDIDATE == steps ]]; then
    exec 4>"$RANKFIT_RECORDS/progress-$HOSTNAME-$$.jsonl"
    echo "{\"format\":1,\"type\":\"progress\",\"time\":$EPOCHREALTIME,\"rank\":0,\"world_size\":1,\"pid\":$$}" >&4
    echo "{\"type\":\"first_batch\",\"time\":$EPOCHREALTIME,\"seconds\":0}" >&4
else
    exec 4>"$RANKFIT_CANDIDATE_DIR/log"
fi
# They work for twice the limit, and until the one that does nothing has been dropped.
until (($(grep -c 'hung' out/search.log) >= 1 && SECONDS >= 16)) || [[ $RANKFIT_CANDIDATE == late ]]; do
    [[ $RANKFIT_CANDIDATE == stuck ]] ||
        echo "{\"type\":\"interval\",\"time\":$EPOCHREALTIME,\"epoch\":0,\"seconds\":0.5,\"steps\":1}" >&4
    sleep 0.5
done
"$CANDIDATE" "$@"
[[ $RANKFIT_CANDIDATE != late ]] || { trap '' TERM && exec sleep 600; }
EOF
    chmod +x quiet
    GPUS=4 RUNGS=1 RESOURCES="strategy: single_gpu" SETTINGS="silence_limit: 8, retries: 0" \
        write_search "steps, args: [2]" "files, args: [3]" "late, args: [1]" "stuck, args: [0]"
    sed -i 's|^command:.*|command: ./quiet|' s.yaml
    run -0 search s.yaml
    shows "late: it had reported and did not exit"
    equal "$(rung 1 status), $(result .winner)" "finished finished finished failed, late"
}

@test "a command that cannot keep the global batch is refused, and {rank_batch} keeps it" {
    behave 'echo "$WORLD_SIZE x $2 ${3#"$PWD"/}" >>seen' '[[ -d $3 ]]'
    GPUS=2 RUNGS="1, 2" RESOURCES="strategy: even_share" CANDIDATE=./behave \
        write_search {a,b}", args: [1, '{micro_batch}', '{candidate_dir}']"
    run -2 search s.yaml
    shows "is not told to accumulate 32 of them" "{rank_batch}"
    run -2 rankfit plan --dp-search=s.yaml --config "$ROOT/tests/compatibility/written/rankfit.conf"
    shows "{rank_batch}"
    sed -i 's/{micro_batch}/{rank_batch}/' s.yaml
    run -0 search s.yaml
    equal "$(sort -u seen)" "$(lines "1 x 64 out/candidates/"{1-a,2-b}/output "2 x 32 out/candidates/1-a/output")"
}

@test "a rank for which no process can be forked is tried again" {
    cat >no_fork.c <<'EOF'
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
int fork(void)
{
    if (!getenv("RANK") || (mkdir("first", 0777) && mkdir("second", 0777) && mkdir("third", 0777)))
        return ((int (*)(void))dlsym(RTLD_NEXT, "fork"))();
    errno = EAGAIN;
    return -1;
}
EOF
    cc -D_GNU_SOURCE -shared -fPIC -o no_fork.so no_fork.c
    GPUS=1 RUNGS=1 write_search "a, args: [1]"
    RANKFIT_REPORT=none LD_PRELOAD=$PWD/no_fork.so run -0 search s.yaml
    equal "$(grep -c "tried again: cannot start a process" <<<"$output")" 3
}

@test "with seeded faults the winner is that of a run without them, or is said to be in doubt" {
    local seed
    # A try's fate follows from the seed, its candidate, its rung and its number.
    behave '((GPU != SEED - 1))' '[[ $RANK == 0 && ! -e mended ]] || return 0' \
        'read -r sum _ < <(cksum <<<"$SEED ${RANKFIT_RESULT##*/candidates/}")' \
        'case $((sum % (SEED == 5 ? 6 : 16))) in' '0) kill -KILL $$ ;;' '1) kill -USR1 $$ ;;' \
        '2) kill -TERM $$ ;;' '3) echo weights >/dev/full ;;' 'esac'
    GPUS=4 RESOURCES="max_world_size: 2" CANDIDATE=./behave write_search
    export RANKFIT_REPORT=none
    for seed in {1..5}; do
        rm -rf out mended
        SEED=$seed run search s.yaml
        shows "will be tried again"
        if ((status)); then
            [[ $status$(result .status) =~ ^1(doubtful|failed)$ ]]
            touch mended
            SEED=$seed run -0 search s.yaml
        fi
        equal "$(result '.status, .winner'), $(rung 3 metric | cut -d' ' -f1)" "complete c3, 0.25"
    done
    [[ -e mended ]] # The last seed has more faults than retries.
}
