# shellcheck shell=bash
# What has to hold of the monitor however Slurm tracks processes. slurm.bats runs it with linuxproc,
# and tests/cgroups/monitor.bats with cgroups. Load it after lib/report/report.
# shellcheck disable=SC2016 # the tasks expand these

PLAIN=(--ntasks=2 --gres=gpu:2)
MEASURED=(--dp-world-sizes=2 --dp-workers=1)

has_monitors() {
    (($(monitors | wc -l) == $1))
}

# A task waits for this file. A shorter pause would keep a virtual machine busy.
export HOLD='echo $$ >>up; until [ -e finish ]; do sleep 1; done'

a_script_signals_its_own_group() {
    local script='trap : USR1; sh -c "trap \"echo saved; exit\" USR1; $HOLD" &
        until [ -e up ]; do sleep 0.1; done; kill -USR1 -- -$$ || touch finish; wait; wait; rm up'
    run -0 batch "${PLAIN[@]}" <<<"$script"
    shows saved
    run -0 batch "${MEASURED[@]}" --dp-report=quiet <<<"$script"
    shows saved
    take "$(last_job JobId)"
    equal "$(figure .state)" ended
}

has_state() {
    [[ $(ps -o stat= -p "$2") == $1* ]]
}

scancel_stops_the_script() {
    local flags
    for flags in "${PLAIN[*]}" "${MEASURED[*]}"; do
        rm -f up finish
        # shellcheck disable=SC2086 # a list of flags
        submit $flags <<<"$HOLD"
        eventually has_lines 1 up
        scancel --batch --signal=STOP "$JOB"
        eventually has_state T "$(<up)"
        scancel --batch --signal=CONT "$JOB"
        touch finish
        eventually job_is "$JOB" COMPLETED
    done
}

# wait() fails with ECHILD, or else the task has a child that it did not start.
tasks_are_as_in_plain_slurm() {
    local plain
    cat >facts <<'SCRIPT'
import os
try:
    children = os.waitpid(-1, os.WNOHANG)
except ChildProcessError:
    children = "childless"
parent = os.getppid()
masks = [line.split()[1] for line in open("/proc/self/status") if line[:4] in ("SigB", "SigI", "SigP", "ShdP")]
print(">", os.environ.get("SLURM_PROCID"), open(f"/proc/{parent}/comm").read().strip(), children,
      os.getpgrp() == os.getpid(), os.getsid(0) == os.getsid(parent),
      os.getpid() == int(os.environ["SLURM_TASK_PID"]), *masks, *sorted(os.listdir("/proc/self/fd")))
SCRIPT
    run -0 batch "${PLAIN[@]}" <<<'srun python3 -IS facts; exec python3 -IS facts'
    plain=$(said)
    equal "$(cut -d' ' -f1-4 <<<"$plain" | xargs)" \
        "0 slurmstepd childless True 0 slurmstepd childless True 1 slurmstepd childless False"
    run -0 batch "${MEASURED[@]}" <<<'srun python3 -IS facts; exec python3 -IS facts'
    equal "$(said)" "$plain"
    shows "more in \`rankfit report"
}

# Leaves a job running whose script and step wait for the file "finish".
hold_a_job() {
    rm -f up finish job.out
    submit "${MEASURED[@]}" <<<"${1-srun} sh -c '$HOLD'"
    eventually has_lines 2 up
}

has_ended_records() {
    equal "$(grep -l '"type":"end"' "$XDG_STATE_HOME"/rankfit/job-"$JOB"-*/*/monitor-* | wc -l)" "$1"
}

a_step_has_one_monitor() {
    local start
    for start in srun "rankfit run --"; do
        hold_a_job "$start"
        has_monitors 2
        touch finish
        eventually job_is "$JOB" COMPLETED
        has_ended_records 3
        eventually has_monitors 0
    done
}

# The tasks spend their time after the monitor has last looked, as it is stopped until they end.
a_last_sample_follows() {
    local ending=$1 pid
    rm -f up finish job.out
    cat >spend <<'SCRIPT'
eval "$HOLD"
exec python3 -ISc '
import os, sys, time
start = time.process_time()
while time.process_time() < start + 1: pass
os.read(os.open("/dev/zero", os.O_RDONLY), 9 << 20)
open("spent", "w").close()
exec(sys.argv[1])' "$1"
SCRIPT
    rm -f spent
    submit --dp-world-sizes=1 --dp-workers=1 "${@:2}" <<<"srun sh spend '$ending'"
    eventually has_lines 1 up
    for pid in $(monitors); do kill -STOP "$pid"; done
    touch finish
    eventually test -e spent
    [[ $ending != *sleep* ]] || scancel "$JOB"
    eventually job_has_ended "$JOB"
    has_ended_records 2
    take "$JOB"
    holds '.state == "ended" and (.worlds[0].ranks[0].own | .cpu_seconds >= 1 and .bytes_read >= 8388608)'
    grep -q "more in \`rankfit report" job.out
    eventually has_monitors 0
}

a_lost_monitor_holds_nothing_up() {
    local signal pid
    for signal in KILL STOP; do
        rm -f up finish job.out
        submit "${MEASURED[@]}" <<<"srun sh -c '$HOLD; exit 5'"
        eventually has_lines 2 up
        for pid in $(monitors); do kill "-$signal" "$pid"; done
        touch finish
        eventually job_is "$JOB" FAILED
        equal "$(field "$JOB" ExitCode)" 5:0
        eventually has_monitors 0
    done
}

# It hangs in opening NVML, which is a pipe without a writer.
a_hanging_monitor_holds_nothing_up() {
    local status=0 driver
    driver=$(mktemp -d /dev/shm/rankfit-test-XXXXXX) # A virtual machine's shared folders hold no pipe.
    mkfifo "$driver/libnvidia-ml.so.1"
    LD_LIBRARY_PATH=$driver srun --gres=gpu:1 --dp-workers=1 sh -c "$HOLD; exit 5" 3>&- &
    eventually monitor_opens_a_pipe
    touch finish
    eventually has_ended $!
    wait $! || status=$?
    equal "$status" 5
    : <>"$driver/libnvidia-ml.so.1"
    rm -r "$driver"
    eventually has_monitors 0
}

monitor_opens_a_pipe() {
    grep -qsE 'wait_for_partner|fifo_open|pipe_wait' "/proc/$(monitors)/wchan"
}

monitors_survive_a_steps_signals() {
    local signal
    submit "${MEASURED[@]}" <<<"trap '' HUP INT USR1 ALRM TERM; srun sh -c 'trap \"\" HUP INT USR1 ALRM TERM; $HOLD'"
    eventually has_lines 2 up
    for signal in HUP INT USR1 ALRM TERM; do
        scancel --signal=$signal "$JOB.0"
        scancel --batch --signal=$signal "$JOB"
    done
    has_monitors 2
    touch finish
    eventually job_has_ended "$JOB"
    has_ended_records 3
    grep -q "more in \`rankfit report" job.out
}

# recorded LAUNCH: sets REPORT to the lines of that launch's monitors, such as step-0-0, for `holds`.
recorded() {
    # shellcheck disable=SC2034,SC2086 # `holds` reads it, and the name may be a pattern
    REPORT=$(cat "$XDG_STATE_HOME"/rankfit/*/$1/monitor-* 2>/dev/null |
        jq --null-input --raw-input '[inputs | fromjson?] | group_by(.type) | map({(.[0].type): .}) | add')
}

has_recorded() {
    recorded "$1" && holds "$2" 2>/dev/null
}

# With this, only Slurm's last means of stopping a task can be taken for the pause.
export HOLD_THROUGH_TSTP="trap \"\" TSTP; $HOLD"

# a_suspension_is_a_pause CONDITION...: suspends the job's step until that holds, and ends the job.
a_suspension_is_a_pause() {
    eventually has_lines 1 up
    scontrol suspend "$JOB"
    eventually "$@"
    sleep 1.5
    scontrol resume "$JOB"
    touch finish
    eventually job_is "$JOB" COMPLETED
    recorded step-0-0
    holds '([.pause[].seconds] | add) as $paused | $paused >= 1 and (.sample[-1].paused - $paused | fabs < 0.01)'
}
