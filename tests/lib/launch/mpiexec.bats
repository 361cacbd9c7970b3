#!/usr/bin/env bats
# rankfit run outside Slurm, through mpiexec.

load ../../infra/workstation
load ../../infra/run_contract
load wrappers
load secrets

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

@test "no secret stands on a command line" {
    launch_in_background 4 --dp-world-sizes=2,2 -- sh -c "$NOTE_SECRETS; $WAIT"
    shows_no_secret
    touch finish
    ends_with 0
}

@test "each world's mpiexec has a temporary folder of its own, which is removed" {
    export TMPDIR=$PWD/tmp
    launch_in_background 3 --dp-world-sizes=2,1 -- sh -c "touch \$TMPDIR/kept; $WAIT"
    equal "$(find tmp -mindepth 1 -maxdepth 1 -type d | cut -d- -f1,2 | xargs)" \
        "tmp/rankfit-mpi tmp/rankfit-mpi"
    # MPICH keeps no files.
    [[ $(mpiexec --version) == HYDRA* ]] ||
        equal "$(find tmp -mindepth 2 | cut -d/ -f2 | sort -u | wc -l)" 2
    kill -KILL "$(head -1 pids.0)"
    touch finish
    ends_with 1
    equal "$(ls tmp)" kept
}

@test "a temporary folder that cannot be made is named" {
    touch file
    TMPDIR=$PWD/file run -1 launch --dp-world-sizes=1 -- true
    shows "cannot make mpiexec's folder in $PWD/file" "set TMPDIR"
}

@test "a trainer behind any wrapper gets SIGTERM once, and saves" {
    trainer_saves_behind_any_wrapper
}

@test "the other signals pass a wrapper too" {
    other_signals_pass_a_wrapper INT USR1
}

# pyxis leaves a task such a child, which keeps the image mounted for as long as it is stopped.
@test "a process that the task had before its rank started gets none of the rank's signals" {
    mkdir bin
    cat >bin/mpiexec <<SCRIPT
#!/bin/bash
exec $(command -v mpiexec) "\$1" "\$2" sh -c 'sh -c "kill -STOP \\\$\\\$; touch woken" >/dev/null 2>&1 &
    until ps -o stat= -p \$! | grep -q T; do sleep 0.05; done; echo \$! >bystander; exec "\$@"' - "\${@:3}"
SCRIPT
    chmod +x bin/mpiexec
    PATH=$PWD/bin:$PATH launch_in_background 1 --dp-world-sizes=1 -- "$TRAINER"
    kill -CONT "$(ps -o ppid= -p "$(<bystander)" | xargs)"
    kill -TERM "$RUN"
    eventually test -e got
    [[ $(ps -o stat= -p "$(<bystander)") == T* && ! -e woken ]]
    kill -KILL "$(<bystander)"
    ends_with 0
}
