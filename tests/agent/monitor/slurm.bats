#!/usr/bin/env bats
# A measured task behaves as in plain Slurm. Every test's teardown shows that no node has drained.

load ../../infra/cluster
load ../../lib/report/report
load beside

setup_file() {
    start_cluster
}

setup() {
    cd "$BATS_TEST_TMPDIR" && fresh_reports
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

# As timeout does.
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
    # The shell reads its own facts, as they differ while it starts a child.
    facts='while read -r line; do case $line in Sig[BI]*) masks="$masks $line" ;; esac; done </proc/$$/status
        set -- /proc/$$/fd/*; echo $(($$ == SLURM_TASK_PID)) $(cat) $masks $#'
    measured=$(echo text | srun -Q --dp-world-sizes=1 sh -c "$facts")
    equal "$measured" "$(echo text | srun -Q --dp-world-sizes=1 --dp-report=none sh -c "$facts")"
    equal "${measured:0:6}" "1 text"
    equal "$(srun -Q --dp-world-sizes=1 sh -c 'cat /proc/$PPID/comm')" slurmstepd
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

@test "a script's signal to its own process group arrives, as in plain Slurm" {
    a_script_signals_its_own_group
}

@test "scancel --batch --signal=STOP stops the script, as in plain Slurm" {
    scancel_stops_the_script
}

@test "a task's parent, group, session, children, signals and descriptors are plain Slurm's" {
    tasks_are_as_in_plain_slurm
}

@test "a step has one monitor for all its tasks, which ends with them" {
    a_step_has_one_monitor
}

@test "a last sample and the summary follow a crash and scancel" {
    a_last_sample_follows 'os.kill(os.getpid(), 9)'
    a_last_sample_follows 'time.sleep(3000)'
}

@test "a monitor that is killed or stopped holds nothing up, and is not left behind" {
    a_lost_monitor_holds_nothing_up
}

@test "nor does one that hangs" {
    a_hanging_monitor_holds_nothing_up
}

@test "monitors survive the signals that a job is sent" {
    monitors_survive_a_steps_signals
}

@test "each node of a step has its own monitor" {
    submit --dp-world-sizes=8 --nodes=2 <<<"srun sh -c '$HOLD'"
    eventually has_lines 8 up
    has_monitors 3
    finish
    has_ended_records 9
}

@test "a task that ends early leaves the others measured" {
    run -0 srun --dp-world-sizes=2 sh -c '[ $RANK = 0 ] && exit
        until grep -qs "\"end\"" "$RANKFIT_RECORDS"/monitor-*; do sleep 0.1; done
        exec python3 -ISc "while __import__(\"time\").process_time() < 0.5: pass"'
    take
    holds '[.worlds[0].ranks[].own.cpu_seconds] | .[0] < 0.2 and .[1] > 0.4 and .[1] < 0.9'
}

@test "ranks that rankfit run starts inside a task are counted once" {
    run -0 srun --dp-workers=1 --gres=gpu:1 sh -c 'env -u SLURM_JOB_ID -u RANKFIT_RECORDS XDG_STATE_HOME=$PWD/inner rankfit run \
        --dp-world-sizes=1 -- python3 -ISc "while __import__(\"time\").process_time() < 1.5: pass"'
    take
    holds '.cpus.used * .seconds < 1'
    XDG_STATE_HOME=$PWD/inner take
    holds '.cpus.used * .seconds > 1.4'
}

@test "tasks that Slurm gives GPUs of their own are measured with those (on the NVML stand-in)" {
    LD_LIBRARY_PATH=$NVML_STAND_IN run -0 srun --ntasks=2 --nodes=1 --gpus-per-task=1 --dp-workers=1 sh -c \
        'until [ $(grep -ls uuid "$RANKFIT_RECORDS"/monitor-* | wc -l) = 2 ]; do sleep 0.1; done'
    take
    equal "$(figure '.devices[].uuid, .worlds[0].ranks[].gpu')" "GPU-0 GPU-1 0 1"
}

# The task and a rival share one CPU, and both end before the first sample is due.
@test "a task's wait for a CPU since the last sample counts" {
    cat >compete <<'SCRIPT'
import os, time
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
waited = lambda: int(open("/proc/self/schedstat").read().split()[1]) / 1e9
before = waited()
if not (rival := os.fork()):
    while True: pass
while waited() < before + 0.03: pass
os.kill(rival, 9)
time.sleep(0.1)
SCRIPT
    # On a busy machine the monitor itself may get no CPU in that time.
    for _ in 1 2 3 4 5; do
        run -0 srun --dp-world-sizes=1 --dp-workers=1 /usr/bin/python3 -IS compete
        take
        ! holds '.worlds[0].ranks[0].own.cpu_wait_seconds >= 0.03' || return 0
    done
    false
}

@test "the report says so if a step's monitor was killed" {
    submit --dp-world-sizes=2 <<<"srun sh -c '$HOLD; sleep 1.5'"
    eventually has_lines 2 up
    eventually has_monitors 2
    for pid in $(monitors); do
        ! grep -qz '^SLURM_STEP_ID=0' "/proc/$pid/environ" || kill -KILL "$pid"
    done
    finish
    take "$JOB"
    equal "$(figure '.warnings[]')" "The figures of 2 ranks stop early: the job ended first, or the monitor was killed."
}

# The ranks answer SIGTERM with status 1, as torchrun does, and the script outlives them.
@test "one task of a step asks whether it was cancelled, and then none of them has failed" {
    mkdir bin
    printf '#!/bin/sh\necho >>%q; exec %q "$@"\n' "$PWD/questions" "$(command -v scontrol)" >bin/scontrol
    chmod +x bin/scontrol
    submit --dp-world-sizes=8 --dp-workers=1 --dp-report=quiet <<<"PATH=$PWD/bin:\$PATH; trap : TERM
        srun sh -c 'trap \"exit 1\" TERM; $HOLD'; true"
    eventually has_lines 8 up
    scancel "$JOB"
    eventually job_has_ended "$JOB"
    recorded step-0-0
    holds '.exit | any(.stopped == 0)'
    equal "$(wc -l <questions)" 1
    take "$JOB"
    holds '.diagnosis != "failed"'

    PATH=$PWD/bin:$PATH run -3 srun --dp-world-sizes=8 --dp-workers=1 --dp-report=quiet sh -c 'exit 3'
    equal "$(wc -l <questions)" 2
    take "$(last_job JobId)"
    equal "$(figure .diagnosis)" failed
}

@test "a suspension is a pause" {
    submit --dp-world-sizes=1 <<<"srun sh -c '$HOLD_THROUGH_TSTP'"
    a_suspension_is_a_pause has_recorded step-0-0 .pause
}

@test "a monitor that stood still alone has seen no pause, and a launcher's ranks have their endings" {
    cat >launcher <<'SCRIPT'
import os, subprocess
hold = os.environ["HOLD"]
ranks = [subprocess.Popen(["sh", "-c", f"{hold}; {end}"], env={**os.environ, "LOCAL_RANK": str(rank)})
         for rank, end in enumerate(["exit 4", "kill -KILL $$", "kill -TERM $$"])]
os.system('until [ $(cat "$RANKFIT_RECORDS"/monitor-* | grep -c \\"exit\\") = 3 ]; do sleep 0.2; done')
exit(1)
SCRIPT
    submit --gres=gpu:3 --dp-workers=1 <<<"exec python3 -IS launcher"
    eventually has_recorded script-0 '.group | length == 4'
    kill -STOP "$(monitors)"
    sleep 1.2
    kill -CONT "$(monitors)"
    touch finish
    eventually job_has_ended "$JOB"
    recorded script-0
    equal "$(figure '.pause, ([.group as $groups | .exit[] | [.id > 0, $groups[.id].rank, .status, .signal, .stopped]] | sort[])')" \
        "null [false,0,1,null,0] [true,0,4,null,0] [true,1,null,9,0] [true,2,null,15,1]"
}

# The second begins its loader before it is known for a rank.
@test "processes of torch.multiprocessing are ranks, and their own children the workers" {
    cat >spawning.py <<'SCRIPT'
import multiprocessing, os, time
import torch

def wait_for(name):
    while not os.path.exists(name): time.sleep(0.1)

def train(rank):
    if rank == 1:
        multiprocessing.Process(target=wait_for, args=["finish"]).start()
    wait_for("join")
    torch.distributed.init_process_group("gloo", "file://" + os.path.abspath("store"), rank=rank, world_size=2)
    wait_for("finish")

torch.multiprocessing.start_processes(train, nprocs=2, start_method="fork")
SCRIPT
    submit --gres=gpu:2 --dp-workers=1 <<<"python3 spawning.py"
    eventually has_recorded script-0 '.sample[-1].workers >= 2'
    touch join
    eventually has_recorded script-0 '.group | length == 3'
    touch finish
    eventually job_is "$JOB" COMPLETED
    take "$JOB"
    equal "$(figure '.worlds[] | [.ranks[] | [.rank, .gpu, .workers.observed]]')" '[[0,"0",0],[1,"1",1]]'
}

# on_gpus SETTINGS SBATCH_FLAG...: runs a step on the NVML stand-in, in whose settings $$ is its task.
# It leaves the step's GPUs in REPORT.
on_gpus() {
    rm -rf up finish "$XDG_STATE_HOME"
    LD_LIBRARY_PATH=$NVML_STAND_IN NVML_STAND_IN_GPUS=@$PWD/gpus submit --dp-workers=1 "${@:2}" <<<"
        echo \"$1\" >gpus; srun sh -c '$HOLD'"
    eventually has_recorded step-0-0 '.gpu[0].joules or .gpu[0].shared_seconds > 0'
    touch finish
    eventually job_is "$JOB" COMPLETED
    recorded step-0-0
}

@test "a GPU that is shared counts the job's processes alone, and an idle one is known (on the NVML stand-in)" {
    # The script is no process of the step's, but of the job's.
    on_gpus "0:util=90,sm=40,tensor=10,pids=\$\$ 1:util=80,sm=50,pids=\$\$+$$ 2:util=50,pids=$$ 3:util=0" --gres=gpu:4
    equal "$(figure 'def percent(parts; $whole): parts | if . then . / $whole * 100 | round else . end;
        .gpu[] | [.id, percent(.busy_seconds; .seconds), percent(.sm_seconds, .tensor_seconds; .gpm_seconds),
            percent(.used_seconds, .shared_seconds; .watched_seconds), .joules > 0, .peak_memory / 1048576]')" \
        '["0",90,40,10,100,0,true,1024] ["1",40,null,null,100,100,false,256] ["2",0,null,null,0,100,false,0] ["3",0,null,null,0,0,true,4096]'
    # Clients of MPS have no utilisation of their own, and an id of another namespace may be the job's.
    on_gpus "0:util=90,mps=\$\$+$$ 1:util=0,pids=4194305" --gres=gpu:2
    equal "$(figure '.gpu[] | [.seconds > 0, .used_seconds > 0, .shared_seconds > 0]')" "[false,true,true] [true,true,false]"
}
