#!/usr/bin/env bats
# The verdicts that no load on the machine can change, from real processes: how a job ended, and
# which of its GPUs it used. diagnoses_alone.bats has those that follow the clock.
# shellcheck disable=SC2016 # the tasks expand these

load ../../infra/cluster
load report

setup_file() {
    start_cluster
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    fresh_reports
}

export QUICK="$TRAINEE --step 0.01 --steps 3 --workers 0"
export ENDLESS="$TRAINEE --step 0.1 --steps 100000 --workers 0"

# ends SBATCH_FLAG... <SCRIPT: sets JOB and REPORT, and leaves the job's output as `run` does.
ends() {
    batch "$@" >printed || true
    run cat printed
    take "$JOB"
}

# reports FILTER: the running job's report says so. Asking takes CPU time from the job.
reports() {
    sleep 0.5
    take "$JOB" 2>/dev/null && holds "$1" 2>/dev/null
}

cancel() {
    scancel "$JOB"
    eventually job_has_ended "$JOB"
    take "$JOB"
}

@test "failed: the rank that went first, with its status, though the script goes on" {
    cat >rank <<'SCRIPT'
$QUICK
[ "$RANK" = 0 ] || exit 3
until grep -qs '"status":3' "$RANKFIT_RECORDS"/monitor-*; do sleep 0.1; done
exit 1
SCRIPT
    ends --dp-world-sizes=2 <<<"srun --kill-on-bad-exit=0 sh rank; true"
    equal "$(figure '.diagnosis, .failure.rank, .failure.exit_status')" "failed 1 3"
    shows "rankfit: Failed. Rank 1 on node1 exited with status 3."
    hides rankfit.progress
    run -1 rankfit report --min-duty 0 "$JOB"
}

@test "failed: a program that the script runs itself" {
    ends --gres=gpu:1 --dp-workers=1 <<<"$QUICK --then 'os.abort()'"
    equal "$(figure .diagnosis)" failed
    holds '.failure | .signal == 6 or .exit_status == 134'
    echo 'import missing' >train.py
    ends --gres=gpu:1 --dp-workers=1 <<<"srun $QUICK --no-progress; python3 train.py"
    shows "Failed. A program raised ModuleNotFoundError at train.py:1 and exited with status 1."
}

@test "a side step's status is no failure, nor is a status that answers scancel" {
    ends --dp-world-sizes=1 <<<"srun $QUICK; srun false"
    holds '.failure == null and .diagnosis != "failed"'
    shows "warning: The batch script exited with status 1, but no training has failed."
    submit --dp-world-sizes=1 <<<"srun sh -c 'trap \"exit 1\" TERM; $QUICK; touch up; while :; do sleep 0.2; done'"
    eventually test -e up
    cancel
    holds '.failure == null and .diagnosis != "failed" and .warnings == []'
}

@test "a step that timeout ends has not failed" {
    # SIGALRM is how timeout's own clock tells it that the time is up.
    submit --dp-world-sizes=1 <<<"echo \$\$ >timer; exec timeout 3000 srun $ENDLESS"
    eventually has_duty "$JOB"
    kill -ALRM "$(<timer)"
    eventually job_has_ended "$JOB"
    take "$JOB"
    holds '.failure == null and .diagnosis != "failed" and .stopped'
}

@test "out_of_memory: a full /dev/shm is named" {
    unshare --user --map-root-user --mount true || skip "this machine has no user namespaces"
    cat >fill.py <<'SCRIPT'
import glob, mmap, os, time
file = os.open("/dev/shm/batch", os.O_RDWR | os.O_CREAT)
os.ftruncate(file, 32 << 20)
batch = mmap.mmap(file, 0)
batch.write(bytes(16 << 20))
records = os.environ["RANKFIT_RECORDS"] + "/monitor-*"
while not any('"shm_peak":16777216' in open(path).read() for path in glob.glob(records)):
    time.sleep(0.2)
batch.write(b"more")
SCRIPT
    ends --dp-world-sizes=1 <<<"srun unshare --user --map-root-user --mount \
        sh -c 'mount -t tmpfs -o size=16M none /dev/shm && exec python3 -IS fill.py'"
    equal "$(figure '.diagnosis, .failure.lacked, .memory.shm_bytes, .suggested_options')" \
        "out_of_memory shared_memory 16777216 []"
    shows "The shared memory in /dev/shm ran out"
}

@test "gpus_idle: one process trains for a world of eight, and the gate fails" {
    ends --dp-world-sizes=8 <<<"$QUICK"
    equal "$(figure '.diagnosis, .gpus, .gpus_used')" "gpus_idle 8 1"
    holds '.duty_of_all_gpus <= 0.125 and .lost_gpu_seconds >= 0.87 * .ledger.total'
    shows "with 1 of 8 GPUs in use" "1 of 8 ranks ran" "first node alone"
    run -1 rankfit report --min-duty 0.9 "$JOB"
    shows "GPUs stand idle"
}

@test "gpus_idle: a job without a plan uses one GPU of four, or drives them all (on the NVML stand-in)" {
    configure ReportOn=gpu
    export LD_LIBRARY_PATH=$NVML_STAND_IN
    NVML_STAND_IN_GPUS="0:util=95 1:util=0 2:util=0 3:util=0" submit --gres=gpu:4 <<<"exec sleep 600"
    eventually reports '.diagnosis == "gpus_idle"'
    cancel
    equal "$(figure '.diagnosis, .gpus_used, .finding')" "gpus_idle 1 The job used 1 of its 4 GPUs."

    NVML_STAND_IN_GPUS="0:util=95 1:util=95 2:util=95 3:util=95" submit --gres=gpu:4 <<<"$ENDLESS"
    eventually reports '.steps > 20 and .ledger.compute > 2 * .worlds[0].ledger.compute'
    cancel
    holds '.gpus_used == 4 and (.ledger.compute - 4 * .worlds[0].ledger.compute | fabs < 1e-3)'
}

@test "gpus_idle: a job without a plan trains on the first of two nodes" {
    configure ReportOn=gpu
    ends --nodes=2 --gres=gpu:1 <<<"$QUICK"
    equal "$(figure '.diagnosis, .gpus, .gpus_used, .evidence[0]')" \
        "gpus_idle 2 1 Its processes ran on 1 of its 2 nodes."
}

@test "hung: a rank stands still and the other waits for it; not while a GPU works (on the NVML stand-in)" {
    local stop="--then 'time.sleep(3000)'" working
    LD_LIBRARY_PATH=$NVML_STAND_IN NVML_STAND_IN_GPUS="0:util=99 1:util=99 2:util=99 3:util=99" \
        submit --dp-world-sizes=1 <<<"srun $QUICK $stop"
    working=$JOB
    eventually has_duty "$working"
    cat >stop.py <<'SCRIPT'
if os.environ["RANK"] == "1":
    time.sleep(3000)
with rankfit.timed_collective():
    time.sleep(3000)
SCRIPT
    submit --dp-world-sizes=2 <<<"srun $QUICK --then \"\$(<stop.py)\""
    eventually reports '.diagnosis == "hung"'
    holds '.finding | test("^Rank 1 on node. has stood still for .*, at .*:[0-9]+.$")'
    holds '.lost_gpu_seconds >= 20 and any(.evidence[]; endswith("collective: 1 of 2."))'
    cancel
    equal "$(figure '.diagnosis, .state')" "hung ended"
    JOB=$working
    eventually reports '.worlds[0].ledger.not_measured >= 13'
    holds 'all(.causes[]; .diagnosis != "hung")'
}
