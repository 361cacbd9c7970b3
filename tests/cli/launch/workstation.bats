#!/usr/bin/env bats
# rankfit run outside Slurm.

load ../../lib/workstation
load ../../lib/run_contract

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
