#!/usr/bin/env bats
# rankfit run outside Slurm, through mpiexec.

load ../../lib/workstation
load ../../lib/run_contract

launch() {
    RANKFIT_BACKEND=mpi CUDA_VISIBLE_DEVICES=0,1,2,3 exec rankfit run "$@"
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
