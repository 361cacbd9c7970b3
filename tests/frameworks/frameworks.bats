#!/usr/bin/env bats
# The quick start's recipes, with the real launchers and frameworks on CPUs. Each job trains once,
# or fails before any rank trains and names the fix.

load ../infra/cluster

setup_file() {
    start_cluster
    PYTHONPATH+=:$ROOT/tests/infra/brief_python
    # Without a GPU, DeepSpeed counts this many devices.
    export LOCAL_SIZE=2 TRITON_CACHE_DIR=$BATS_FILE_TMPDIR/triton HF_HOME=$BATS_FILE_TMPDIR/hf
}

# program NAME: makes train_NAME.py the job's train.py.
program() {
    cp "$BATS_TEST_DIRNAME/train_$1.py" train.py
}

# recipe HEADING [INDEX]: runs that batch script of the quick start.
recipe() {
    example quickstart.md "$@" | batch
}

# documented COMMAND: prints it, if the quick start has it.
documented() {
    grep -qF "\`$1\`" "$ROOT/docs/quickstart.md" || fail "the quick start lacks: $1" || return
    echo "$1"
}

# in_world SBATCH_FLAG... COMMAND: runs the quick start's command in a world of two.
in_world() {
    documented "${*: -1}" >command.sh && batch --dp-world-sizes=2 --dp-workers=2 "${@:1:$#-1}" <command.sh
}

free_port() {
    python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

# The frameworks look up the first node by its name.
resolve_nodes() {
    lines {,::ffff:}"127.0.0.1 localhost node1 node2 $(hostname)" >hosts # PyTorch asks for IPv6
    export LD_PRELOAD=libnss_wrapper.so NSS_WRAPPER_HOSTS=$PWD/hosts
}

wrapper() {
    printf '#!/bin/sh\n%s\n' "$1" >run.sh
    chmod +x run.sh
}

# trained_once NUMBER: each of two ranks has printed that, which is its workers or its samples.
trained_once() {
    equal "$(said | xargs)" "0/2:$1 1/2:$1"
}

# refused TEXT...
refused() {
    shows "rankfit: " "$@"
    [[ ! -e training ]] || fail "a rank has trained"
}

recorded_samples() {
    find "$XDG_STATE_HOME" -path "*/job-$JOB-*" -name 'progress-*.jsonl' -exec \
        jq --slurp 'map(.samples // 0) | add' {} \; | paste -sd' '
}

saves_and_requeues() {
    eventually test -e training.0 -a -e training.1
    scancel --signal=USR1 "$JOB"
    eventually grep -q "requeing job $JOB" job.out
    eventually job_is "$JOB" PENDING
    equal "$(field "$JOB" Restarts)" 1
    test -s hpc_ckpt_1.ckpt
}

@test "plain tasks: torchrun" {
    program ddp
    run -0 recipe torchrun
    trained_once 2
}

@test "plain tasks: accelerate launch, with a wrapped loader" {
    program accelerate
    run -0 recipe Accelerate
    trained_once 4
}

@test "plain tasks: deepspeed" {
    program ddp
    run -0 recipe DeepSpeed
    trained_once 2
}

@test "plain tasks: Lightning without srun, with a wrapped loader" {
    program lightning
    DEVICES=2 run -0 recipe Lightning 0
    trained_once 4
}

@test "plain tasks: Lightning with srun saves and requeues" {
    program lightning
    resolve_nodes
    DEVICES=2 WAIT_FOR_SIGNAL=1 submit < <(example quickstart.md Lightning 1)
    saves_and_requeues
}

@test "plain tasks: mp.spawn" {
    program ddp
    SPAWN=1 MASTER_ADDR=127.0.0.1 MASTER_PORT=$(free_port) run -0 recipe mp.spawn
    trained_once 2
}

@test "submitit sets the rank variables itself, in both kinds of job" {
    program ddp
    resolve_nodes
    example quickstart.md submitit >submit.py
    echo 'job.results()' >>submit.py
    for more in '' '"dp-world-sizes": 2, "dp-env": "none", '; do
        rm -rf logs
        python3 -c "$(sed "s/\"dp-workers\"/$more&/" submit.py)"
        run cat logs/*_log.out
        trained_once 3
    done
}

@test "a world: srun accelerate launch starts one launcher" {
    program accelerate
    run -0 in_world 'srun accelerate launch --multi_gpu --num_processes=2 train.py'
    trained_once 4
}

@test "a world: Accelerate shares out a wrapped loader over two nodes, and it still records" {
    program accelerate
    in_world --nodes=2 'srun python train.py' >printed
    run cat printed
    trained_once 4
    equal "$(recorded_samples)" "4 4"
}

@test "a world: srun accelerate launch on two nodes is refused if each would train alone" {
    program ddp
    run -1 batch --dp-world-sizes=4 --nodes=2 <<<'srun accelerate launch --num_machines=1 train.py'
    refused "srun torchrun"
    run -1 batch --dp-world-sizes=4 --nodes=2 <<<'srun accelerate launch train.py'
    refused "each of the 2 nodes" "srun torchrun"
}

@test "a world: Accelerate without a launcher is stopped in a launcher's tasks" {
    program accelerate
    run -1 batch --dp-world-sizes=4 --nodes=2 --ntasks-per-node=1 <<<'srun python3 train.py'
    refused "a separate training for each of the 2 nodes" "leave --ntasks-per-node=1 out"
}

@test "a world: srun deepspeed starts one launcher, and is refused on two nodes" {
    program ddp
    run -1 in_world --nodes=2 'srun deepspeed --num_gpus=2 train.py'
    refused "srun torchrun"
    run -0 in_world 'srun deepspeed --num_gpus=2 train.py'
    trained_once 2
}

@test "a world: a launcher behind a wrapper is stopped, and the named fix works" {
    program ddp
    for launcher in 'accelerate launch --multi_gpu --num_processes=2' 'deepspeed --num_gpus=2' \
        'torchrun --standalone --nproc-per-node=2'; do
        wrapper "$launcher train.py"
        run -1 batch --dp-world-sizes=2 <<<'srun ./run.sh'
        refused "${launcher%% -*} would start a separate training" --ntasks-per-node=1
    done
    run -1 batch --dp-world-sizes=2 <<<'rankfit run -- ./run.sh'
    refused "torchrun would start a separate training" "give it the program of one rank"
    run -0 in_world --ntasks-per-node=1 'srun ./run.sh'
    trained_once 2
}

@test "a world: a wrapper's torchrun --standalone is stopped on two nodes" {
    program ddp
    wrapper 'torchrun --standalone train.py'
    run -1 batch --dp-world-sizes=2 --nodes=2 <<<'srun ./run.sh'
    refused "each of the 2 nodes" --standalone
}

@test "a world: a program that spawns its ranks is stopped, and the named fix works" {
    program ddp
    SPAWN=1 run -1 in_world 'srun python train.py'
    refused "spawns its own ranks" --ntasks-per-node=1
    SPAWN=1 run -0 in_world --ntasks-per-node=1 'srun python train.py'
    trained_once 2
}

@test "a world: Lightning saves and requeues" {
    program lightning
    DEVICES=2 WAIT_FOR_SIGNAL=1 submit --dp-world-sizes=2 --requeue <<<'srun python train.py'
    saves_and_requeues
}

@test "a world: Lightning shares out a wrapped loader, in a step cut from a job of one task" {
    program lightning
    DEVICES=2 batch --dp-world-sizes=2 --ntasks=1 <<<'srun --ntasks=2 python train.py' >printed
    run cat printed
    trained_once 4
    equal "$(recorded_samples)" "4 4"
}

@test "a world: Lightning's defaults are stopped on two nodes" {
    program lightning
    run -1 in_world --nodes=2 'srun python train.py'
    refused "devices=1 and num_nodes=2"
}

@test "a world: Lightning without srun is stopped, and does not wait" {
    program lightning
    DEVICES=2 run -1 batch --dp-world-sizes=2 <<<'python train.py'
    refused "put srun before"
}
