#!/usr/bin/env bats
# The monitor under proctrack/cgroup. Every teardown shows that no node has drained, and that no
# process or cgroup is left.
# shellcheck disable=SC2016 # the tasks expand these

load ../infra/cgroups
load ../lib/report/report
load ../agent/monitor/beside

setup() {
    cd "$(mktemp -d "$CLUSTER/test-XXXXXX")" && chmod 1777 .
    export XDG_STATE_HOME=$PWD/state
    unset RANKFIT_REPORT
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

@test "a last sample follows a kill for memory" {
    a_last_sample_follows 'b"x" * (900 << 20)' --mem=300M
    grep -qiE "out.of.memory|oom.kill" job.out
    equal "$(figure '.diagnosis, .failure.lacked, .suggested_options')" 'out_of_memory memory ["--mem=450M"]'
    grep -q "rankfit: submit next with --mem=450M" job.out
    recorded step-0-0
    holds '.exit[0].signal == 9 and (.node[0] | .step_oom_kills >= 1 and .oom_kills >= 1 and
        .memory_limit == 314572800 and .step_memory_limit == 314572800 and .peak_memory > 200 * 1048576)'
}

is_frozen() {
    grep -qx "frozen 1" "/sys/fs/cgroup$(cut -d: -f3 "/proc/$(<up)/cgroup")/cgroup.events"
}

# One job shows it all, as each takes long here. The daemon fills the page cache.
@test "memory has /dev/shm's files but no page cache, a daemon counts, and a freeze is a pause" {
    cat >task <<'SCRIPT'
head -c 20M /dev/zero >/dev/shm/held
(sh -c 'until [ -e orphaned ]; do sleep 1; done; head -c 16M "$LARGE" >/dev/null; touch read; exec sleep 3000' &)
touch orphaned
until [ -e read ]; do sleep 1; done
eval "$HOLD_THROUGH_TSTP"
awk '/^(in)?active_file / { sum += $2 } END { print sum }' "/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)/memory.stat" >cache
rm /dev/shm/held
SCRIPT
    LARGE=$(gcc -print-prog-name=cc1) submit --dp-world-sizes=1 --dp-workers=1 <<<"srun sh task"
    a_suspension_is_a_pause is_frozen
    holds ".sample[-1] | .read > 36 * 1048576 and (.peak_memory - 20 * 1048576 | . > 0 and . < $(<cache))"
    take "$JOB"
    holds '.memory | .source == "cgroup" and .oom_kills == 0 and .peak_bytes > 20 * 1048576 and
        .shm_peak_bytes >= 20 * 1048576 and .shm_bytes > .shm_peak_bytes'
    holds '.paused_seconds >= 1'
}

@test "a monitor is in a cgroup of its step's tasks" {
    hold_a_job
    for pid in $(monitors); do cat "/proc/$pid/cgroup"; done >cgroups
    equal "$(grep -oE 'step_\w+/user/task_' cgroups | sort | xargs)" "step_0/user/task_ step_batch/user/task_"
    equal "$(sed 's|/step_.*||' cgroups | uniq)" "$(sed 's|/step_.*||' "/proc/$(head -1 up)/cgroup")"
}

@test "a step's monitor runs on the CPUs of all its ranks, and on no others" {
    run -0 srun "${MEASURED[@]}" sh -c 'echo $$ >>up; until [ $(wc -l <up) = 2 ]; do sleep 0.2; done
        echo "> $RANK $(taskset -p $$ | cut -d: -f2) $(taskset -p $(pgrep -nx rankfit-monitor) | cut -d: -f2)"
        echo $$ >>seen; until [ $(wc -l <seen) = 2 ]; do sleep 0.2; done'
    read -r _ _ first monitor _ _ second _ < <(grep '^>' <<<"$output" | sort | xargs)
    ((0x$first != 0x$second && (0x$first | 0x$second) == 0x$monitor))
}

@test "tasks whose cgroups hide each other's GPUs have a monitor each" {
    submit --ntasks=2 --gpus-per-task=1 --dp-workers=1 <<<"srun sh -c '$HOLD'"
    eventually has_lines 2 up
    has_monitors 3
    touch finish
    eventually job_is "$JOB" COMPLETED
    has_ended_records 3
}

@test "a step that waits for its tasks' children does not wait for the monitor for good" {
    ! slurm_is_before 25.05 || skip "srun has --wait-for-children from Slurm 25.05"
    run -0 srun "${MEASURED[@]}" --wait-for-children true
    take
    holds '.worlds[0].ranks | length == 2'
    run ! srun "${MEASURED[@]}" --wait-for-children --kill-on-bad-exit sh -c '[ $RANK = 1 ] || kill -KILL $$; exec sleep 3000'
    shows "task 0: Killed"
}
