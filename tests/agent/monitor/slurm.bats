#!/usr/bin/env bats
# A task below its monitor behaves as one that Slurm started itself.

load ../../infra/cluster

setup_file() {
    start_cluster
}

# It notes each signal, and ends at the file "finish".
export LISTEN='trap "echo USR1 >>got" USR1; trap "echo HUP >>got" HUP; touch up; until [ -e finish ]; do sleep 0.05; done; sleep 1'

finish() {
    touch finish
    eventually job_is "$JOB" COMPLETED
}

gets_a_steps_signal_once() {
    eventually test -e up
    scancel --signal=USR1 "$JOB"
    eventually has_lines 1 got
    finish
    equal "$(xargs <got)" USR1
}

@test "a script gets each signal once, whether Slurm sends it to the script or to all" {
    submit --dp-world-sizes=1 <<<"$LISTEN"
    eventually test -e up
    scancel --batch --signal=USR1 "$JOB"
    eventually has_lines 1 got
    scancel --full --signal=HUP "$JOB"
    eventually has_lines 2 got
    scancel --batch --signal=HUP "$JOB"
    eventually has_lines 3 got
    finish
    equal "$(xargs <got)" "USR1 HUP HUP"
}

@test "a rank gets a step's signal once" {
    submit --dp-world-sizes=1 <<<'srun sh -c "$LISTEN"'
    gets_a_steps_signal_once
}

# As timeout does. It would have led its group already, were it not for the monitor.
export OWN_GROUP='import os, sys; os.setpgrp(); os.execvp("sh", ["sh", "-c", sys.argv[1]])'

@test "a script that makes its own process group gets each signal once, and so do its children" {
    submit --dp-world-sizes=1 <<<'exec python3 -c "$OWN_GROUP" "trap : HUP; sh -c \"\$LISTEN\"; true"'
    eventually test -e up
    scancel --full --signal=HUP "$JOB"
    eventually has_lines 1 got
    scancel --batch --signal=HUP "$JOB"
    finish
    equal "$(xargs <got)" HUP
}

@test "a rank that makes its own process group gets a step's signal once" {
    submit --dp-world-sizes=1 <<<'srun python3 -c "$OWN_GROUP" "$LISTEN"'
    gets_a_steps_signal_once
}

@test "rankfit run reaches such a rank too, and leaves nothing of it when it is killed" {
    CUDA_VISIBLE_DEVICES='' RANKFIT_BACKEND='' rankfit run --dp-world-sizes=1 -- \
        python3 -c "$OWN_GROUP" "(trap '' USR1; exec sleep 600) & echo \$! >child; $LISTEN" 3>&- &
    eventually test -e up
    kill -USR1 $!
    eventually has_lines 1 got
    kill -KILL $!
    eventually has_ended "$(<child)"
    equal "$(xargs <got)" USR1
}

@test "Slurm sees the task's own status or signal" {
    run -7 srun --dp-world-sizes=1 sh -c 'exit 7'
    run -139 srun --dp-world-sizes=1 sh -c 'ulimit -c 0; kill -SEGV $$'
    shows "Segmentation fault"
    submit --dp-world-sizes=1 <<<'exit 3'
    eventually job_is "$JOB" FAILED
    equal "$(field "$JOB" ExitCode)" 3:0
    submit --dp-world-sizes=1 <<<'kill -USR2 $$'
    eventually job_has_ended "$JOB"
    equal "$(field "$JOB" ExitCode)" 0:12
}

@test "a task has its own process id, input, signal mask and no further descriptor" {
    facts='echo $(($$ == SLURM_TASK_PID)) $(cat) $(grep ^Sig[BI] /proc/$$/status) $(ls /proc/$$/fd | wc -l)'
    measured=$(echo text | srun -Q --dp-world-sizes=1 sh -c "$facts")
    equal "$measured" "$(echo text | srun -Q --dp-world-sizes=1 --dp-report=none sh -c "$facts")"
    equal "${measured:0:6}" "1 text"
    equal "$(srun -Q --dp-world-sizes=1 sh -c 'cat /proc/$PPID/comm')" rankfit-monitor
}

@test "a shell on a terminal has job control" {
    run -0 script --quiet --return --command "srun --dp-world-sizes=1 --pty bash --norc -ic 'set -o | grep monitor'" /dev/null
    [[ $output =~ monitor[[:space:]]+on ]]
    hides "no job control"
}

@test "on a terminal the task leads the session, so one under timeout can read" {
    echo 'read -r _ _ _ _ group session _ front _ </proc/$$/stat; echo "> $((group == front && session == PPID))"' >facts
    run -0 script --quiet --return --command "srun --dp-world-sizes=1 --pty timeout 60 sh facts" /dev/null
    shows "> 1"
}

@test "a sampler that is killed or stuck harms no task" {
    for signal in KILL STOP; do
        run -5 srun --dp-world-sizes=1 sh -c "
            kill -$signal \$(tr ' ' '\n' </proc/\$PPID/task/\$PPID/children | grep -vx \$\$) && sleep 0.3 && exit 5"
    done
}
