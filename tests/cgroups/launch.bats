#!/usr/bin/env bats
# rankfit run and searches, where Slurm signals a task alone and enforces memory and GPUs.
# shellcheck disable=SC2016 # the ranks expand these

load ../infra/cgroups
load ../infra/search

export EXECUTOR=slurm_allocation RANKFIT_BACKEND='' SHOW=$ROOT/tests/cgroups/show_task
export USE_400_MIB='dd if=/dev/zero of=/dev/null bs=400M count=1'

# A trainer that starts no process, behind a wrapper that does not exec it.
write_wrapped_trainer() {
    cat >trainer <<'SCRIPT'
#!/bin/bash
trap 'echo USR1 >>got' USR1
trap 'echo TERM >>got; stop=1' TERM
exec 9<> <(:)
echo $$ >>pids
until [[ $stop ]]; do read -rt 0.2 -u 9; done
read -rt 2 -u 9
if [[ $RANKFIT_RESULT ]]; then
    echo 0 >"$RANKFIT_CHECKPOINT_DIR/epochs"
    echo '{"paused": true}' >"$RANKFIT_RESULT"
fi
echo saved >>got
SCRIPT
    lines '#!/bin/sh' ./trainer exit >wrapper
    chmod +x trainer wrapper
}

@test "each world lies on a socket with its CPUs, and one may use most of the job's memory" {
    run -0 salloc --dp-world-sizes=1,1,2 --dp-workers=4 --mem=600M rankfit run -- bash -c \
        '"$SHOW"; [[ {world} != 0 ]] || $USE_400_MIB || exit; echo >>done
         until [[ $(wc -l <done) == 4 ]]; do sleep 1; done'
    equal "$(said | grep -F '[world 2]' | cut -d' ' -f4-)" \
        "$(lines "rank=0 cpus=0-3 cpuset=0-7 gpus=0,1" "rank=1 cpus=4-7 cpuset=0-7 gpus=0,1")"
    equal "$(said | grep -vF '[world 2]' | cut -d' ' -f5 | sort | xargs)" "cpus=12-15 cpus=8-11"
}

@test "a small world goes first where the job's first GPU is the last of its socket" {
    salloc --quiet --no-shell --gres=gpu:1 --mem=100M
    run -0 salloc --dp-world-sizes=2,1 --dp-workers=1 --dp-report=none --mem=600M rankfit run -- \
        bash -c '"$SHOW"; echo >>done; until [[ $(wc -l <done) == 3 ]]; do sleep 1; done'
    equal "$(said | cut -d' ' -f2,7 | xargs)" "0] gpus=2,3 0] gpus=2,3 1] gpus=1"
}

@test "signals pass a wrapper once, and the trainer saves when the job is cancelled" {
    write_wrapped_trainer
    submit --dp-world-sizes=1 --dp-report=none <<<'exec rankfit run -- ./wrapper'
    eventually has_lines 1 pids
    scancel --signal=USR1 "$JOB"
    eventually has_lines 1 got
    scancel "$JOB"
    eventually job_has_ended "$JOB"
    equal "$(xargs <got)" "USR1 TERM saved"
}

@test "when a rank dies, its peer saves behind a wrapper" {
    write_wrapped_trainer
    run -1 salloc --dp-world-sizes=2 rankfit run -- \
        sh -c 'if [ $RANK = 0 ]; then ./trainer; else until [ -e pids ]; do sleep 1; done; false; fi; exit'
    equal "$(xargs <got)" "TERM saved"
}

@test "a search goes on from what its candidate saved as the job was cancelled, with the job's memory" {
    set -- --gres=gpu:2 --cpus-per-task=4 --mem=600M
    write_wrapped_trainer
    GPUS=2 RUNGS=1 RESOURCES="strategy: single_gpu" CANDIDATE=./wrapper write_search a
    submit "$@" <<<'rankfit search s.yaml'
    eventually has_lines 1 pids
    scancel "$JOB"
    eventually job_has_ended "$JOB"
    equal "$(xargs <got)" "TERM saved"

    lines '#!/bin/bash -e' '[[ -e $RANKFIT_RESUME_DIR/epochs ]]' "$USE_400_MIB" 'exec "$CANDIDATE" 1' >wrapper
    run -0 salloc "$@" rankfit search s.yaml
    shows "a: rung 1 paused" "winner: a"
}

@test "a candidate is not blamed for the memory that its neighbour runs out of" {
    behave 'if [[ $RANKFIT_CANDIDATE == greedy ]]; then' 'until [[ -e up ]]; do sleep 1; done' \
        'exec dd if=/dev/zero of=/dev/null bs=500M count=1' 'fi' \
        'touch up' 'until grep -q "greedy: rung 1 failed" out/search.log; do sleep 1; done' 'kill -KILL $$'
    GPUS=2 RUNGS=1 RESOURCES="strategy: single_gpu" SETTINGS="retries: 0" CANDIDATE=./behave \
        write_search greedy other
    RANKFIT_REPORT=none run -1 salloc --gres=gpu:2 --cpus-per-task=4 --mem=200M rankfit search s.yaml
    shows "greedy failed in rung 1: it ran out of memory" "other failed in rung 1: rank 0 ended (Killed), after"
}

@test "candidates that share a GPU each see it alone, and have CPUs of their own" {
    behave 'read -r _ _ _ cpus _ gpus < <("$SHOW")' 'echo "$CUDA_VISIBLE_DEVICES $cpus $gpus" >>seen' \
        'until (($(wc -l <seen) == 4)); do sleep 1; done'
    GPUS=2 RUNGS=1 RESOURCES="candidates_per_gpu: 2" CANDIDATE=./behave write_search c{1..4}", args: [1]"
    RANKFIT_REPORT=none run -0 salloc --dp-search=s.yaml rankfit search s.yaml
    equal "$(sort seen)" "$(lines {'0 cpus='{0-1,2-3},'1 cpus='{4-5,6-7}}' gpus=0,2')"
}
