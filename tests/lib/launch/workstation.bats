#!/usr/bin/env bats
# rankfit run outside Slurm.
# bats file_tags=quick

load ../../infra/workstation
load ../../infra/run_contract
load wrappers

launch() {
    CUDA_VISIBLE_DEVICES=0,1,2,3 exec rankfit run "$@"
}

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

@test "a rank's workers end with it" {
    run -0 launch --dp-world-sizes=1,1 -- sh -c 'sleep 600 & echo $! >>workers'
    # shellcheck disable=SC2046
    eventually has_ended $(<workers)
}

@test "eight ranks start side by side, with no descriptor of rankfit's" {
    list='ls /proc/self/fd | xargs'
    meet='echo >>up; until [ "$(wc -l <up)" = 8 ]; do sleep 0.05; done'
    run -0 sh -c "$list"
    plain=$output
    CUDA_VISIBLE_DEVICES='' run -0 rankfit run --dp-world-sizes=8 -- sh -c "$meet; echo \"> \$($list)\""
    equal "$(said | uniq -c | xargs)" "8 $plain"
}

@test "a second Ctrl-C kills ranks that ignore the first" {
    launch_in_background 2 --dp-world-sizes=2 -- sh -c "trap '' INT; $WAIT"
    kill -INT "$RUN"
    eventually grep -q "second Ctrl-C" printed
    kill -INT "$RUN"
    ends_with 1
}

@test "GPU ids are opaque, and by default they are one world" {
    CUDA_VISIBLE_DEVICES=GPU-8a1f,MIG-77/1,GPU-03bc \
        run -0 rankfit run --dp-world-sizes=1,2 -- sh -c 'echo "> $CUDA_VISIBLE_DEVICES"'
    equal "$(said | uniq)" "$(lines "[world 0] GPU-8a1f" "[world 1] MIG-77/1,GPU-03bc")"
    ROCR_VISIBLE_DEVICES=3,5 run -0 rankfit run -- sh -c 'echo "> $WORLD_SIZE $ROCR_VISIBLE_DEVICES"'
    equal "$(said | xargs)" "2 3,5 2 3,5"
}

@test "without a GPU the ranks run on CPUs, and it says so" {
    for ids in "" -1; do
        CUDA_VISIBLE_DEVICES=$ids run -0 rankfit run --dp-world-sizes=3 -- sh -c 'echo "> $RANK"'
        shows "run on CPUs"
        equal "$(said | xargs)" "0 1 2"
    done
}

@test "bad input starts nothing" {
    run -2 launch --dp-world-sizes=4,1 -- touch started
    shows "5 ranks" "4 GPUs"
    run -2 launch --dp-world-size=0 -- touch started
    run -2 launch --dp-wokers=2 -- touch started
    shows --dp-workers
    run -2 launch -- touch started '{global_batch}'
    shows --dp-global-batch
    run -2 launch -- torchrun train.py
    shows "as torchrun would"
    run -2 launch --dp-workers=2
    shows "no command"
    [[ ! -e started ]]
}

@test "a trainer behind any wrapper gets SIGTERM once, and saves" {
    trainer_saves_behind_any_wrapper
}

@test "the other signals pass a wrapper too" {
    other_signals_pass_a_wrapper INT HUP QUIT USR1 USR2
}

@test "the peers of a dead rank save behind a wrapper" {
    peers_of_a_dead_rank_save_behind_a_wrapper
}

@test "a stop is not repeated when a rank dies of it" {
    a_stop_is_not_repeated_when_a_rank_dies_of_it
}

@test "a trainer that fails after its wrapper has gone fails its world" {
    TRAINER_STATUS=3 launch_in_background 1 --dp-world-sizes=1 -- \
        bash -c 'trap "kill \$!" TERM; "$TRAINER" & wait $!'
    kill -TERM "$RUN"
    ends_with 1
    shows "rank 0 exited with status 3"
}

@test "where nothing handles a signal, it ends the wrapper and all behind it" {
    launch_in_background 1 --dp-world-sizes=1 -- sh -c 'setsid sh -c "$WAIT"; touch went-on'
    kill -TERM "$RUN"
    ends_with 1
    shows "signal 15"
    world_has_ended 0
    [[ ! -e went-on ]]
}

@test "a child that had ended before the signal does not make a success of a rank that dies of it" {
    is_zombie() { [[ $(ps -o stat= -p "$1") == Z* ]]; }
    launch_in_background 1 --dp-world-sizes=1 -- sh -c 'sh -c "$WAIT" & exec sleep 600'
    touch finish
    eventually is_zombie "$(<pids.0)"
    kill -TERM "$RUN"
    ends_with 1
    shows "signal 15"
}

@test "Ctrl-Z stops a trainer behind a wrapper, and killing the command then leaves nothing" {
    is_stopped() { [[ $(ps -o stat= -p "$1") == T* ]]; }
    launch_in_background 1 --dp-world-sizes=1 -- sh -c 'setsid "$TRAINER"; exit'
    kill -TSTP "$RUN"
    eventually is_stopped "$(<pids.0)"
    eventually is_stopped "$RUN"
    kill -KILL "$RUN"
    eventually world_has_ended 0
}
