#!/usr/bin/env bats
# What the kernel lets a job use. CPUs 2n and 2n+1 are one core; 0-7 and GPUs 0 and 1 are one socket.
# shellcheck disable=SC2016 # the tasks expand these

load ../infra/cgroups

# as USER COMMAND...: with a folder of their own for records.
as() {
    XDG_STATE_HOME=$PWD/$1 setpriv --reuid="$1" --regid="$(id -g "$1")" --clear-groups "${@:2}"
}

@test "a job that is only sized keeps its one task, which gets the formula's CPUs and no others" {
    run -0 batch --gres=gpu:2 --dp-workers=4 <<<'srun sh -c "$SHOW; taskset -c 0-15 $SHOW"'
    equal "$(said | uniq -c | xargs)" "2 node1 rank=none cpus=0-7 cpuset=0-7 gpus=0,1"
}

@test "ranks get the formula's CPUs in whole cores of their own, and only the job's GPUs" {
    run -0 srun --dp-world-sizes=2 --dp-workers=3 "$SHOW"
    equal "$(said)" "$(lines "node1 rank=0 cpus=0-3 cpuset=0-7 gpus=0,1" \
        "node1 rank=1 cpus=4-7 cpuset=0-7 gpus=0,1")"
}

@test "their workers get the CPUs of both" {
    run -0 srun --dp-world-sizes=2 --dp-workers=3 /usr/bin/python3 "$ROOT/tests/plugin/show_workers.py"
    equal "$(said)" "$(lines "0 fork $(echo {0..7})" "0 rank 0 1 2 3" "1 fork $(echo {0..7})" "1 rank 4 5 6 7")"
}

@test "under --hint=nomultithread a rank has a core for each worker, and --gpu-bind leaves it its socket" {
    run -0 batch --hint=nomultithread --gpu-bind=map_gpu:3,2,1,0 --dp-world-sizes=4 --dp-workers=2 <<<'srun $SHOW'
    equal "$(shown cpus)" "0,2 4,6 8,10 12,14"
}

@test "ranks on both sockets each stay on the socket of their GPU" {
    run -0 srun --dp-world-sizes=4 --dp-workers=4 sh -c '$SHOW && echo "> $CUDA_VISIBLE_DEVICES"'
    equal "$(said | grep -v rank | uniq)" 0,1,2,3
    equal "$(shown cpus)" "0-3 4-7 8-11 12-15"
}

@test "two users' jobs share the node, and neither reaches the other's CPUs, GPUs or records" {
    ((EUID == 0)) || skip "a second user needs root"
    as daemon sbatch --output=first --dp-world-sizes=2 --dp-workers=2 \
        --wrap='srun sh -c "$SHOW; exec sleep 3000"'
    eventually has_lines 2 first
    run -0 as nobody srun --dp-world-sizes=2 --dp-workers=4 "$SHOW"
    equal "$(shown cpus), $(shown gpus)" "8-11 12-15, 2,3 2,3"
    output=$(<first)
    equal "$(shown cpus), $(shown gpus)" "0-1 2-3, 0,1 0,1"

    run -0 as nobody rankfit report --json
    equal "$(jq -r '[.user, .cpus.granted, (.worlds[].ranks | length)] | @sh' <<<"$output")" "'nobody' 8 2"
    run ! as nobody ls daemon/rankfit
    shows "Permission denied"
    equal "$(ps -o user= -C rankfit-monitor | sort -u)" daemon
}

@test "a signal reaches each rank once, and scancel ends what a rank has detached" {
    cat >rank <<'SCRIPT'
trap 'echo "USR1 $RANK" >>got' USR1
trap 'echo "TERM $RANK" >>got; exit' TERM
setsid sleep 3000 </dev/null &>/dev/null &
echo $! >>detached
while :; do wait; done
SCRIPT
    submit --dp-world-sizes=2 --dp-workers=2 <<<'srun bash rank'
    eventually has_lines 2 detached
    scancel --signal=USR1 "$JOB"
    eventually has_lines 2 got
    scancel "$JOB"
    eventually job_has_ended "$JOB"
    equal "$(sort got | xargs)" "TERM 0 TERM 1 USR1 0 USR1 1"
    # shellcheck disable=SC2046 # a list of ids
    eventually has_ended $(<detached)
}

@test "a rank that passes the job's memory is killed, Slurm says why, and the job has a report" {
    # In a batch job, srun would share the limit, and the kernel may kill that.
    run ! srun --dp-world-sizes=1 --dp-workers=2 --mem=100M \
        sh -c 'echo $SLURM_JOB_ID >id; exec dd if=/dev/zero of=/dev/null bs=300M count=1'
    shows "task 0: Out Of Memory"
    run -0 rankfit report --json "$(<id)"
    equal "$(jq -c '[.state, .memory.granted_bytes]' <<<"$output")" "[\"ended\",$((100 << 20))]"
}
