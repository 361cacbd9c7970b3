#!/usr/bin/env bats
# Each diagnosis, from real processes on real CPUs. Sleeps stand in for the GPU and for storage.
# Each cause costs some 3 s, as it must outweigh the start-up, and Slurm rounds a job's start down.

load ../../infra/cluster
load report

setup_file() {
    start_cluster --real-cpus
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    fresh_reports
}

# train WORLD_SIZE PLANNED_WORKERS TRAINEE_OPTION...
train() {
    rm -f clocks
    run -0 srun --dp-world-sizes="$1" --dp-workers="$2" "$TRAINEE" --clocks=clocks "${@:3}"
    take
}

# The report agrees with the ranks' own clocks, which a slow machine keeps only roughly at that duty.
has_duty_of() {
    local own
    own=$(jq --slurp '(map(.compute) | add) / (map(.seconds) | add)' clocks)
    holds "(.duty - $own | fabs < 0.02) and ($own - $1 | fabs < 0.15)"
}

@test "healthy: the worker keeps up" {
    train 1 1 --step 0.1 --cpu 0.05 --steps 20
    equal "$(figure '.diagnosis, .suggested_options, .warnings, .workers')" \
        'healthy [] [] {"planned":1,"observed":1,"suggested":1}'
    has_duty_of 1
    holds '.cpus | .planned >= 1 and .granted == .planned and .used > 0.25 and .used < 0.7'
    shows "rankfit: Healthy."
    rankfit report --min-duty 0.9
}

@test "too_few_workers: one busy worker, which auto then doubles" {
    train 1 1 --step 0.1 --cpu 0.2
    equal "$(figure '.diagnosis, .suggested_options')" 'too_few_workers ["--dp-workers=3"]'
    has_duty_of 0.5
    shows "submit next with --dp-workers=3"
    run -1 rankfit report --min-duty 60%
    shows "is below --min-duty=0.6"
    train 1 auto --step 0.1 --cpu 0.15
    shows "--dp-workers=auto takes 3, as the report of job"
    holds '.duty > 0.85'
}

@test "too_few_workers: the rank loads by itself" {
    train 1 0 --step 0.1 --cpu 0.1 --steps 16
    equal "$(figure '.diagnosis, .workers.observed')" "too_few_workers 0"
    has_duty_of 0.5
}

@test "cpu_starved: four workers on a CPU that was planned for one" {
    run -0 srun --dp-world-sizes=1 --dp-workers=1 --hint=nomultithread "$TRAINEE" --cpu 0.1 --workers 4 --steps 30
    take
    equal "$(figure '.diagnosis, .workers.planned, .workers.observed')" "cpu_starved 1 4"
    holds '.workers.suggested >= 2 and (.worlds[0].ranks[0].workers | .cpu_wait_seconds > 2 * .cpu_seconds)'
    shows "4 workers were seen in a rank, for 1 planned"
}

@test "storage_bound: the worker sleeps, and more CPUs are not suggested" {
    train 1 1 --step 0.05 --storage 0.2 --steps 12
    equal "$(figure '.diagnosis, .suggested_options, .workers.suggested')" "storage_bound [] 1"
    has_duty_of 0.26
}

@test "cpus_idle: two workers with little to do" {
    train 1 2 --step 0.1 --cpu 0.005 --steps 20
    equal "$(figure '.diagnosis, .suggested_options')" 'cpus_idle ["--dp-workers=1"]'
}

@test "straggler: one rank computes longer" {
    train 2 1 --step 0.05,0.15 --steps 18 --all-reduce
    equal "$(figure .diagnosis)" straggler
    holds '.evidence[0] | startswith("Rank 1 of world 0, on node1 waited in collectives")'
    has_duty_of 0.667
    holds '.steady_ledger | .collectives / .total + .compute / .total > 0.97'
}

@test "startup_bound: the first batch comes late" {
    train 1 1 --startup 2 --steps 10
    equal "$(figure .diagnosis)" startup_bound
    holds '.ledger.startup > 2 and .ledger.startup < 3 and .duty > 0.97 and .whole_job_duty < 0.35'
}

@test "communication_bound: the ranks wait for each other by turns" {
    train 2 1 --step 0.01 --late 0.2 --steps 18 --all-reduce
    equal "$(figure .diagnosis)" communication_bound
    holds '.lost_gpu_seconds - 7.2 | fabs < 0.6'
    hides "were fed"
}

@test "host_bound: the thread is busy and the GPU rests (on the NVML stand-in)" {
    export LD_LIBRARY_PATH=$NVML_STAND_IN
    NVML_STAND_IN_GPUS=0:util=20 train 1 1 --step 0.1 --steps 22 --spin
    equal "$(figure .diagnosis)" host_bound
}

@test "a rank that spins beside its worker is told to take a CPU of its own (on the NVML stand-in)" {
    LD_LIBRARY_PATH=$NVML_STAND_IN NVML_STAND_IN_GPUS=0:util=100 run -0 srun --dp-world-sizes=1 \
        --dp-workers=1 --hint=nomultithread "$TRAINEE" --spin --step 0.1 --cpu 0.15 --steps 8
    take
    holds '.suggested_options[-1] == "--dp-rank-cpus=1" and all(.causes[]; .diagnosis != "host_bound")'
}

@test "straggler: one GPU rests while the other waits in NCCL (on the NVML stand-in)" {
    LD_LIBRARY_PATH=$NVML_STAND_IN NVML_STAND_IN_GPUS="0:util=100 1:util=40" train 2 1 --step 0.1 --steps 20
    equal "$(figure '.diagnosis, .duty > 0.9')" "straggler true"
    holds '.evidence[0] | startswith("GPU-1, on node1, was 40% utilised")'
}

@test "cpus_idle: a loop without a loader, after which auto takes fewer workers" {
    cat >loop.py <<'SCRIPT'
import time
born = time.monotonic()
import torch
weight = torch.ones(1, requires_grad=True)
optimizer = torch.optim.SGD([weight], lr=0.1)
for _ in range(int((time.monotonic() - born + 2) * 2 / 0.05)):
    weight.sum().backward()
    time.sleep(0.05)
    optimizer.step()
SCRIPT
    run -0 srun --gres=gpu:1 --dp-workers=2 python3 loop.py
    take
    equal "$(figure '.diagnosis, .duty, .workers, .warnings')" \
        'cpus_idle null {"planned":2,"observed":0,"suggested":1} []'
    holds '.step_seconds - 0.05 | fabs < 0.01'
    run -0 sbatch --test-only --gres=gpu:1 --dp-workers=auto --wrap="python3 loop.py"
    shows "takes 1, as the report of job"
}

@test "a suspension is left out, and is not taken for slow storage" {
    pause_after_asking() { sleep 0.05; } # The training must not end first.
    submit --dp-world-sizes=1 --dp-workers=1 <<<"srun $TRAINEE --workers 0 --step 0.1 --storage 0.005 --steps 25"
    eventually has_duty "$JOB"
    scontrol suspend "$JOB"
    sleep 6
    scontrol resume "$JOB"
    eventually job_has_ended "$JOB"
    take "$JOB"
    equal "$(figure .diagnosis)" healthy
    # The pause's ends are known to a few tenths of a second, which count as data or as compute.
    holds '.paused_seconds > 3 and .duty > 0.87 and .duty < 0.98 and (.steady_ledger.total - 5.3 | fabs < 1)'
}

@test "without progress records, a worker that never rests is still named" {
    train 1 1 --cpu 0.1 --no-progress
    equal "$(figure '.diagnosis, .duty, .ledger.compute, .workers.suggested')" "too_few_workers null null 3"
    train 1 1 --storage 0.1 --steps 8 --no-progress
    equal "$(figure '.diagnosis, .workers.suggested')" "unknown null"
    run -1 rankfit report --min-duty 0.1
    shows "none was measured"
}
