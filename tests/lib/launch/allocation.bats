#!/usr/bin/env bats
# rankfit run inside a job.
# shellcheck disable=SC2030,SC2031 # each test is a subshell

load ../../infra/cluster
load ../../infra/run_contract
load slow_srun
load wrappers
load secrets

setup_file() {
    # Slurm's own SIGKILL then comes too late for any test.
    start_cluster --slurm-conf KillWait=90
}

# In a job of its own, and in place of this process, so that a test can signal it.
launch() {
    scancel --me
    salloc --quiet --no-shell --gres=gpu:4 --cpus-per-task=24
    read -r SLURM_JOB_ID < <(squeue --noheader --sort=-i --format=%A)
    SLURM_JOB_ID=$SLURM_JOB_ID exec rankfit run "$@"
}

export MEET='echo >>up; until [ "$(wc -l <up)" -ge "$0" ]; do sleep 0.05; done'

@test "worlds run side by side, on their own GPUs and ports" {
    worlds_run_side_by_side
}

@test "ranks see their world, in variables and placeholders" {
    ranks_see_their_world
}

@test "arguments stay text" {
    arguments_stay_text
}

@test "output is labelled line by line" {
    output_is_labelled_line_by_line
}

@test "one world has plain output, and reads the input" {
    one_world_has_plain_output_and_reads_input
}

@test "a dead rank ends its own world and no other" {
    dead_rank_ends_its_world_alone
}

@test "the status tells of a failure" {
    status_tells_of_failure
}

@test "signals reach every rank once" {
    signals_reach_every_rank_once
}

@test "killing the command leaves no rank" {
    killing_the_command_leaves_no_rank
}

@test "it inherits the job's request, and each world is a step with the plan's CPUs" {
    run -0 batch --dp-world-sizes=4,4 --dp-workers=6 <<'SCRIPT'
rankfit run -- sh -c "$MEET; echo \"> \$($STEP_CPUS) \$SLURM_NTASKS_PER_NODE {workers} \$SLURMD_NODENAME\"" 8
SCRIPT
    equal "$(said | uniq -c | xargs)" "4 [world 0] 24 4 6 node1 4 [world 1] 24 4 6 node2"
}

@test "a world that spans nodes runs beside a small one" {
    run -0 salloc --dp-world-sizes=4,1 --dp-workers=6 --mem=30G rankfit run -- \
        sh -c "$MEET"'; echo "> $RANK $GROUP_RANK $LOCAL_RANK $SLURMD_NODENAME:$CUDA_VISIBLE_DEVICES"' 5
    equal "$(said | cut -d' ' -f3-5 | xargs)" "0 0 0 1 0 1 2 1 0 3 1 1 0 0 0"
    equal "$(said | cut -d' ' -f6 | sort -u | wc -l)" 3
}

@test "the job's memory, however it is asked for, lets every world start" {
    for memory in --mem=0 --mem=1G --mem-per-cpu=100M --mem-per-gpu=2G; do
        rm -f up
        run -0 salloc --gpus=4 --dp-world-sizes=2,1,1 --dp-workers=2 "$memory" rankfit run -- sh -c "$MEET" 4
    done
}

@test "worlds that the job cannot hold are refused" {
    run -2 salloc --dp-world-sizes=2 rankfit run --dp-world-sizes=2,2 -- true
    shows "1 node x 2 GPUs"
}

@test "under srun it runs once, or says why not" {
    run -0 srun --dp-world-sizes=2,2 rankfit run -- sh -c 'echo "> $RANK:$CUDA_VISIBLE_DEVICES"'
    equal "$(said | xargs)" "[world 0] 0:0,1 [world 0] 1:0,1 [world 1] 0:2,3 [world 1] 1:2,3"
    hides "srun cannot start"
    run -2 srun --dp-world-sizes=2 rankfit run -- true
    shows "call it once"
}

@test "the site's MPI type stands, under rankfit run and under srun" {
    run -0 "$ROOT/contrib/sandbox" --slurm-conf MpiDefault=pmi2 -- salloc --dp-world-sizes=2 \
        sh -c 'rankfit run -- sh -c "$0" && srun sh -c "$0"' 'echo "> ${PMI_RANK-none}:${PMIX_RANK-none}"'
    equal "$(said | xargs)" "0:none 0:none 1:none 1:none"
}

@test "a job id that Slurm does not know is named" {
    SLURM_JOB_ID=987654 run -1 rankfit run -- true
    shows SLURM_JOB_ID 987654
}

@test "a rank's text does not pass for the news of a death" {
    run -0 salloc --dp-world-sizes=2 rankfit run -- \
        sh -c 'echo "srun: error: node1: task 1: Killed" >&2; sleep 0.5; echo "> alive"'
    equal "$(said | xargs)" "alive alive"
}

@test "a world whose node fails has failed, although srun may exit 0" {
    salloc --no-kill --dp-world-sizes=4,4 rankfit run -- sh -c "$WAIT" >printed 2>&1 3>&- &
    export RUN=$!
    eventually ranks_are_up 8
    scontrol update NodeName=node2 State=DOWN Reason=test
    eventually grep -q "world 1 failed: it lost the node node2" printed
    touch finish
    ends_with 1
    resume_node node2
}

@test "no secret stands on a command line, which accounting keeps" {
    launch_in_background 4 --dp-world-sizes=2,2 -- sh -c "$NOTE_SECRETS; $WAIT"
    shows_no_secret scontrol show step
    touch finish
    ends_with 0
}

@test "a trainer behind any wrapper gets SIGTERM once, and saves" {
    trainer_saves_behind_any_wrapper
}

@test "the other signals pass a wrapper too" {
    other_signals_pass_a_wrapper INT
}

# This Slurm signals every process of a step, and so kills the wrapper and the worker itself.
@test "a trainer outlives a wrapper that Slurm's signal has killed, and its status counts" {
    launch_in_background 2 --dp-world-sizes=2 -- sh -c '"$TRAINER" USR1; exit'
    kill -USR1 "$RUN"
    ends_with 0
    equal "$(xargs <got), $(wc -l <saved)" "SIGUSR1 SIGUSR1, 2"
}

@test "the peers of a dead rank save behind a wrapper" {
    peers_of_a_dead_rank_save_behind_a_wrapper
}

@test "a stop is not repeated when a rank dies of it" {
    a_stop_is_not_repeated_when_a_rank_dies_of_it
}

@test "a trainer behind a wrapper saves when its job is cancelled" {
    submit --dp-world-sizes=2 <<<'rankfit run -- sh -c "\"\$TRAINER\"; exit"'
    eventually ranks_are_up 2
    scancel "$JOB"
    eventually job_has_ended "$JOB"
    equal "$(xargs <got), $(wc -l <saved)" "SIGTERM SIGTERM, 2"
}

@test "the largest world gets its GPUs first, even if its srun is slow" {
    slow_down_srun --ntasks=2
    run -0 launch --dp-world-sizes=1,1,2 -- sh -c "$MEET"'; echo "> $CUDA_VISIBLE_DEVICES"' 4
    equal "$(said | tail -2 | xargs)" "[world 2] 0,1 [world 2] 0,1"
}

@test "a stop before a world's turn keeps it from starting" {
    slow_down_srun --ntasks=2 600
    launch --dp-world-sizes=1,2 -- touch started >printed 2>&1 3>&- &
    RUN=$!
    eventually test -e slowed
    kill -TERM "$RUN"
    ends_with 1
    shows "world 0 failed: it was stopped before it could start" "2 of 2 worlds failed"
    [[ ! -e started ]]
}
