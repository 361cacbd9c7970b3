#!/usr/bin/env bats
# rankfit search as steps of a job, and --dp-search.

load ../../infra/cluster
load ../../infra/search
load ../launch/slow_srun
load pattern
load warm
load wrapped

export EXECUTOR=slurm_allocation

setup_file() {
    start_cluster
}

# In a job of its own, and in place of this process, so that a test can signal it.
search() {
    scancel --me
    salloc --quiet --no-shell --dp-search=s.yaml ${SALLOC_FLAG:+"$SALLOC_FLAG"}
    read -r SLURM_JOB_ID < <(squeue --noheader --sort=-i --format=%A)
    SLURM_JOB_ID=$SLURM_JOB_ID exec rankfit search "$@"
}

@test "it finds the winner, and survivors get the freed GPUs" {
    finds_the_winner
}

@test "a printing script is stopped when it loses" {
    stops_a_printing_script_when_it_loses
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

@test "--dp-search sizes the job for its busiest moment" {
    write_search
    sed -i 's/workers: 2/workers: 4/' s.yaml
    equal "$(granted --dp-search=s.yaml)" "34 2 x 4"
    equal "$(granted --dp-search=s.yaml --dp-workers=1)" "10 2 x 4"
    equal "$(rankfit plan --json --dp-search=s.yaml | jq -c '[.cpus[]]')" "[32,0,2,0,0,34]"
    sed -i 's/gpus: 8, //' s.yaml
    equal "$(granted --dp-search=s.yaml --gres=gpu:3)" "13 1 x 3"
    RESOURCES="strategy: single_gpu" write_search "a, args: [1]"
    equal "$(granted --dp-search=s.yaml)" "3 1 x 1"
}

@test "each loader gets the job's workers, or else the file's" {
    write_search_for_loaders "workers: auto, loader: force"
    run -0 salloc --dp-search=s.yaml --dp-workers=3 rankfit search s.yaml
    loaders_were_told "mode=force;workers=3;auto=0"
    write_search_for_loaders "loader: keep"
    sed -i 's/type: slurm_allocation/type: local/' s.yaml
    run -0 batch --gres=gpu:2 --dp-workers=1 --dp-loader=set <<<'rankfit search s.yaml'
    loaders_were_told "mode=set;workers=1;auto=0"
    write_search_for_loaders "workers: auto"
    run -0 rankfit plan --dp-search=s.yaml
    shows "tuned while it trains"
    write_search_for_loaders "loader: force"
    run -1 sbatch --dp-search=s.yaml --wrap=true
    shows "no count of workers"
}

@test "a bad search is refused at submission" {
    GPUS=16 write_search
    run -1 sbatch --dp-search=s.yaml --wrap=true
    shows "the search needs 16 GPUs, and partition gpu has 8; lower resources.gpus"
    run -1 salloc --dp-search=s.yaml --dp-world-sizes=2 true
    shows "are the search file's"
    sed -i 's/workers/wrokers/' s.yaml
    for command in "sbatch --wrap=true" "srun" "salloc"; do
        read -ra words <<<"$command"
        run ! "${words[@]}" --dp-search=s.yaml
        [[ $command == srun ]] || shows "s.yaml:5: resources has no key 'wrokers'; did you mean workers?"
    done
    equal "$(squeue --noheader)" ""
}

@test "all steps run at once, over both nodes, each with its share of CPUs, memory and GPUs" {
    cat >show <<'EOF'
#!/bin/bash
echo "$RANKFIT_TARGET $SLURMD_NODENAME:$CUDA_VISIBLE_DEVICES $(eval "$STEP_CPUS")" >>places
until (($(grep -c "^$RANKFIT_TARGET " places) == 8)); do sleep 0.05; done
exec "$CANDIDATE" "$@"
EOF
    chmod +x show
    RUNGS="1, 2, 3, 4" RESOURCES="strategy: even_share" \
        SETTINGS="node_setup: [sh, -c, 'echo \$SLURMD_NODENAME >>nodes']" write_search
    sed -i 's|^command:.*|command: ./show|; s/type: slurm_allocation, //' s.yaml
    run -0 batch --dp-search=s.yaml --mem=10G <<<'rankfit search s.yaml'
    equal "$(sort nodes | xargs)" "node1 node2"
    equal "$(sort -u places | awk '{ n[$1 " " $3]++ } END { for (k in n) print k, n[k] }' | sort | xargs -d '\n')" \
        "1 2 8 2 4 4 3 8 2 4 16 2"
    equal "$(grep -rl "step creation" out | wc -l)" 0
}

@test "a requeued job goes on, and drops nobody" {
    touch hold
    write_search
    submit --dp-search=s.yaml <<<'rankfit search s.yaml'
    eventually has_started 8
    scontrol requeue "$JOB"
    eventually job_is "$JOB" PENDING
    rm hold
    sleep 2 # restarted sooner, even a plain job dies of "Job credential revoked"
    scontrol update JobId="$JOB" StartTime=now
    eventually job_is "$JOB" COMPLETED
    equal "$(result '.status, .winner')" "complete c3"
}

@test "it has the candidates save before the job's time limit" {
    touch hold
    SETTINGS="stop_limit: 22" write_search "a, args: [1]"
    run -1 batch --dp-search=s.yaml --time=1 <<<'rankfit search s.yaml'
    shows "the job is near its time limit"
    equal "$(result .status), $(rung 1 status)" "interrupted, paused"
}

@test "a job that loses a node stops the search, and the next drops nobody" {
    touch hold
    RUNGS=1 write_search
    SALLOC_FLAG=--no-kill search_in_background s.yaml
    eventually has_started 8
    scontrol update NodeName=node2 State=DOWN Reason=test
    search_ends_with 1
    shows "the job has lost a node"
    rm hold
    resume_node node2
    run -0 search s.yaml
    equal "$(result '.status, .winner')" "complete c3"
}

@test "it says what kind of job it needs" {
    write_search
    run -2 rankfit search s.yaml
    shows "needs a job"
    run -2 salloc rankfit search s.yaml
    shows "the job has no GPUs"
    run -2 salloc --gres=gpu:4 rankfit search s.yaml
    shows "less than a core for each GPU"
    run -2 salloc --dp-search=s.yaml rankfit run -- true
    shows "rankfit search FILE"
}

@test "a candidate behind a wrapper pauses when the search is stopped" {
    pauses_behind_a_wrapper
}

@test "what a candidate saves as its job is cancelled is where the next job goes on" {
    resumes_what_a_cancelled_job_saved
}

@test "of the candidates that start together, the largest gets its GPUs first" {
    lines '#!/bin/sh' 'echo "$CUDA_VISIBLE_DEVICES" >"$RANKFIT_CANDIDATE.gpus"' "exec '$CANDIDATE' 1" >show
    chmod +x show
    touch hold
    slow_down_srun --ntasks=2
    RUNGS=1 RESOURCES="strategy: even_share" CANDIDATE=./show \
        write_search "a, micro_batch_size: 64" b "c, micro_batch_size: 64"
    submit --nodes=2 --gres=gpu:4 --cpus-per-task=8 <<<'rankfit search s.yaml'
    eventually are_holding 3
    rm hold
    eventually job_is "$JOB" COMPLETED
    equal "$(<b.gpus), $(sort a.gpus c.gpus | xargs)" "0,1, 2 3"
}

@test "it gives up on an srun that hangs, however slow scancel is, and keeps what the ranks saved" {
    mkdir slow
    lines '#!/bin/bash' '[[ $1 != --signal=9 ]] || { echo >>kills && sleep 5; }' \
        "exec $(command -v scancel) \"\$@\"" >slow/scancel
    chmod +x slow/scancel
    touch hold
    GPUS=1 RUNGS=1 SETTINGS="stop_limit: 3" write_search "a, args: [1]"
    PATH=$PWD/slow:$PATH search_in_background s.yaml
    eventually are_holding 1
    srun=$(pgrep -x srun -P "$(pgrep -P "$SEARCH")")
    kill -STOP "$srun"
    kill -INT "$SEARCH"
    search_ends_with 1
    eventually has_ended "$srun"
    equal "$(result .status), $(rung 1 status)" "interrupted, paused"
    (($(wc -l <kills) <= 4)) # More do not fit into the 20 s that it waits.
}

@test "steps keep off a bad GPU, although they cannot name theirs" {
    behave 'echo "$WORLD_SIZE ${#gpus[@]}" >>seen' '((GPU != 0))'
    GPUS=4 RUNGS="1, 2" RESOURCES="strategy: even_share" CANDIDATE=./behave \
        write_search "a, args: [1]" "b, args: [2]" "c, args: [3]" "d, args: [4]"
    run -0 search s.yaml
    [[ $output =~ "GPU node"[12]":0 is set aside" ]]
    equal "$(result '.status, .winner'), $(awk '$1 != $2' seen)" "complete a, "
}

@test "without srun nobody is dropped, and candidates that the job's SIGUSR1 ends start again" {
    GPUS=1 RUNGS=1 write_search "a, args: [1]"
    mkdir few
    ln -s "$(command -v rankfit)" "$(command -v scontrol)" few
    run -1 salloc --dp-search=s.yaml env PATH="$PWD/few" rankfit search s.yaml
    shows "stopping: cannot start srun"
    equal "$(result .status), $(rung 1 status)" "interrupted, waiting"
    ln -s /bin/false few/srun
    run -1 salloc --dp-search=s.yaml env PATH="$PWD/few" rankfit search s.yaml
    shows "srun exited with status 1, after 3 retries"

    touch hold
    submit --dp-search=s.yaml <<<'rankfit search s.yaml'
    eventually are_holding 1
    scancel --signal=USR1 "$JOB" # This reaches the steps alone, as sbatch's --signal does.
    eventually has_started 2
    rm hold
    eventually job_is "$JOB" COMPLETED
    equal "$(result .status)" complete
    grep "tried again: .*User defined signal 1" out/search.log
}

@test "candidates share the job's GPUs" {
    candidates_share_gpus 0 1
}

@test "a fork in a kept step is like a new process" {
    forks_are_like_new_processes
}

@test "a new size takes the GPUs of kept steps" {
    a_new_size_takes_the_gpus_of_warm_worlds
}

@test "a fork's crash is its own, and is tried again cold" {
    a_forks_crash_is_its_own
}

@test "a fork pauses when the search is stopped, and nothing is left" {
    a_fork_pauses_and_nothing_is_left TERM
}

@test "a warm world outlives the losers that a pattern stops" {
    a_world_outlives_the_losers_that_a_pattern_stops
}

@test "each place on a shared GPU is warm" {
    each_place_on_a_shared_gpu_is_warm
}

@test "a world on two nodes starts warm" {
    write_script 'import numpy'
    GPUS=8 RESOURCES="allowed_world_sizes: [8]" write_warm_search {a,b}', args: [1]'
    run -0 search s.yaml
    equal "$(jq -sc 'group_by(.name) | map([length, all(.is_warm)])' seen)" "[[8,false],[8,true]]"
    all_have_ended
}

@test "a step in which MPI has run is not kept" {
    write_script 'import ctypes, numpy' 'mpi = ctypes.CDLL("libmpi.so", ctypes.RTLD_GLOBAL)' \
        'mpi.MPI_Init(None, None)' 'mpi.MPI_Finalize()'
    write_warm_search {a,b}', args: [1]'
    run -0 search s.yaml
    equal "$(seen .is_warm), $(jq -s 'map(.step) | unique | length' seen)" "false false, 2"
}
