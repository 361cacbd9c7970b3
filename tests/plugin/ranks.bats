#!/usr/bin/env bats
# What the batch script, the ranks, launchers and helper steps see.
# bats file_tags=quick

load ../infra/cluster

setup_file() {
    start_cluster
}

export RANK_LINE='echo "> $RANK/$WORLD_SIZE $LOCAL_RANK/$LOCAL_WORLD_SIZE $GROUP_RANK/$GROUP_WORLD_SIZE"'
export STEP_LINE="echo \"> \$($STEP_CPUS) \$WORLD_SIZE \$CUDA_VISIBLE_DEVICES\""

world_of_eight() {
    for rank in {0..7}; do
        echo "$rank/8 $((rank % 4))/4 $((rank / 4))/2"
    done
}

# Leaves out what differs between any two jobs, and the two that only say what is measured.
slurm_variables() {
    local unique='JOB_?ID|SLUID|TASK_PID|_PORT|_PORTS|SRUN_COMM_HOST|PRIO_PROCESS|(START|END)_TIME'
    unique+='|RANKFIT_MEASURED|RANKFIT_TRAINING'
    grep -E '^\S+ SLURM_' "$1" | grep -vE "^\S+ SLURM_\w*($unique)=" | LC_ALL=C sort
}

# same_environment "DP FLAGS" "PLAIN FLAGS" [SBATCH_FLAG...]
same_environment() {
    local kind flags
    for kind in planned plain; do
        read -ra flags <<<"$1"
        shift
        batch "${flags[@]}" <<'SCRIPT' >"$kind"
env | grep ^SLURM_ | sed 's/^/script /'
srun sh -c 'env | grep ^SLURM_ | sed "s/^/task$SLURM_PROCID /" >task$SLURM_PROCID.env'
cat task*.env && rm task*.env
SCRIPT
    done
    grep -q '^script SLURM_CPUS_PER_TASK=' planned
    grep -q '^task1 SLURM_NTASKS=' planned
    diff <(slurm_variables plain) <(slurm_variables planned)
}

@test "sbatch, srun and salloc list the options" {
    for command in sbatch srun salloc; do
        run -0 "$command" --help
        shows --dp-{world-sizes,workers,rank-cpus,global-batch,micro-batch,env} \
            --dp-{tensor,pipeline}-parallel
    done
}

@test "each command shows the arithmetic once" {
    local line='rankfit: 48 CPUs = 48 loader (8 ranks x 6 workers), on 2 nodes x 4 GPUs'
    for command in 'sbatch --wrap' srun salloc; do
        read -ra words <<<"$command"
        run -0 "${words[0]}" --dp-world-sizes=8 --dp-workers=6 "${words[@]:1}" true
        equal "$(grep rankfit <<<"$output")" "${words[0]}: $line"
    done
    run -0 srun --quiet --dp-world-sizes=8 --dp-workers=6 true
    equal "$output" ""
}

@test "#SBATCH lines and a plain srun start the ranks" {
    run -0 batch <<'SCRIPT'
#SBATCH --dp-world-sizes=8 --dp-workers=6
srun sh -c "$RANK_LINE"
srun sh -c "[ \$RANK != 0 ] || echo step has \$($STEP_CPUS) CPUs"
SCRIPT
    equal "$(said)" "$(world_of_eight)"
    shows "step has 48 CPUs"
}

@test "a direct srun starts 8 ranks in a step of 48 CPUs" {
    run -0 srun --dp-world-sizes=8 --dp-workers=6 \
        sh -c "$RANK_LINE; [ \$RANK != 0 ] || echo step has \$($STEP_CPUS) CPUs"
    equal "$(said)" "$(world_of_eight)"
    shows "step has 48 CPUs"
}

@test "srun under salloc starts the ranks" {
    run -0 salloc --dp-world-sizes=8 --dp-workers=6 srun sh -c "$RANK_LINE"
    equal "$(said)" "$(world_of_eight)"
}

@test "the step can use every CPU of the job, however CPUs and GPUs are spelled" {
    for flags in -c2 '--cpus-per-gpu=2 --gpus=8' '-n8 --gpus-per-task=1' --ntasks-per-node=4 \
        '--gpus=8 --ntasks-per-gpu=1' '-N2 --gres=gpu:4' --exact; do
        echo "with $flags"
        read -ra words <<<"$flags"
        run -0 srun --dp-world-sizes=8 --dp-workers=6 "${words[@]}" sh -c "$STEP_LINE"
        equal "$(said | uniq -c | xargs)" "8 48 8 0,1,2,3"
        [[ $flags != --exact ]] || words=()
        run -0 batch --dp-world-sizes=8 --dp-workers=6 "${words[@]}" <<<'srun sh -c "$STEP_LINE"'
        equal "$(said | uniq -c | xargs)" "8 48 8 0,1,2,3"
    done
}

@test "flags on an srun inside the job do not starve the ranks" {
    for flags in --exact -c1 -uc1 '-uc 1' '-n4 --gpus-per-task=1' --cpus-per-gpu=1; do
        echo "with $flags"
        read -ra words <<<"$flags"
        run -0 salloc --dp-world-sizes=4 --dp-workers=6 srun "${words[@]}" sh -c "$STEP_LINE"
        equal "$(said | uniq -c | xargs)" "4 24 4 0,1,2,3"
    done
    for variable in SRUN_CPUS_PER_TASK=1 SLURM_EXACT=1; do
        run -0 salloc --dp-world-sizes=4 --dp-workers=6 env "$variable" srun sh -c "$STEP_LINE"
        equal "$(said | uniq -c | xargs)" "4 24 4 0,1,2,3"
    done
}

@test "a planned job has the SLURM_* environment of the plain flags" {
    same_environment "--dp-world-sizes=8 --dp-workers=6" \
        "--nodes=2 --ntasks-per-node=4 --cpus-per-task=6 --gres=gpu:4"
    same_environment "--dp-world-sizes=4,4 --dp-workers=6" \
        "--nodes=2 --ntasks-per-node=1 --cpus-per-task=25 --gres=gpu:4"
    same_environment "--dp-world-sizes=4 --dp-workers=6 -n4 --gpus-per-task=1 --cpus-per-gpu=2" \
        "--nodes=1 --ntasks-per-node=4 --cpus-per-task=6 --gres=gpu:4"
}

@test "so do a direct srun and salloc" {
    local dump='env | grep ^SLURM_ | sed "s/^/task$SLURM_PROCID /" >"$0.$SLURM_PROCID"'
    for command in srun salloc; do
        $command --dp-world-sizes=8 --dp-workers=6 sh -c "$dump" planned-$command
        $command -N2 --ntasks-per-node=4 -c6 --gres=gpu:4 sh -c "$dump" plain-$command
        grep -q SLURM_NTASKS=8 planned-$command.*
        # salloc exports every plugin's options after the last hook has run.
        [[ $command == srun ]] || sed -i /SLURM_SPANK_/d planned-$command.*
        diff <(slurm_variables <(cat plain-$command.*)) <(slurm_variables <(cat planned-$command.*))
    done
}

@test "all ranks meet at one address and port, with one secret" {
    run -0 srun --dp-world-sizes=8 \
        sh -c 'echo "> $MASTER_ADDR $MASTER_PORT $RANKFIT_RENDEZVOUS_SECRET ${TORCHELASTIC_RUN_ID-none}"'
    equal "$(said | uniq | wc -l)" 1
    read -r address port secret run_id < <(said)
    equal "$address" 127.0.0.1
    ((port >= 20000 && port < 29000))
    [[ $secret == rankfit-* ]]
    equal "$run_id" none
}

@test "the batch script has what all ranks share, and no RANK" {
    run -0 batch --dp-world-sizes=8 --dp-workers=3 --dp-global-batch=256 --dp-micro-batch=8 <<'SCRIPT'
echo "> ${RANK-none} $RANKFIT_WORKERS $RANKFIT_GLOBAL_BATCH $RANKFIT_MICRO_BATCH $RANKFIT_ACCUMULATION_STEPS"
SCRIPT
    equal "$(said)" "none 3 256 8 4"
}

@test "only the first rank of a tensor group has workers" {
    run -0 srun --dp-world-sizes=8 --dp-tensor-parallel=4 --dp-workers=6 \
        sh -c 'echo "> $RANK:$RANKFIT_WORKERS"'
    equal "$(said | xargs)" "0:6 1:0 2:0 3:0 4:6 5:0 6:0 7:0"
}

@test "the user's MASTER_ADDR, MASTER_PORT and OMP_NUM_THREADS stand" {
    local report='echo "> $MASTER_ADDR $MASTER_PORT $OMP_NUM_THREADS"'
    MASTER_ADDR=localhost MASTER_PORT=29500 OMP_NUM_THREADS=3 \
        run -0 srun --dp-world-sizes=2 sh -c "$report"
    equal "$(said | uniq)" "localhost 29500 3"
    run -0 env -u OMP_NUM_THREADS srun --dp-world-sizes=2 sh -c 'echo "> $OMP_NUM_THREADS"'
    equal "$(said | uniq)" 1
}

@test "--dp-env=none leaves out torchrun's variables, and keeps rankfit's" {
    run -0 srun --dp-world-sizes=2 --dp-workers=5 --dp-env=none \
        sh -c 'echo "> ${RANK-none} ${MASTER_ADDR-none} $SLURM_CPUS_PER_TASK $RANKFIT_WORKERS"'
    equal "$(said | uniq -c | xargs)" "2 none none 5 5"
}

@test "a helper step is left alone" {
    for world in 4 8; do
        run -0 salloc --dp-world-sizes=$world srun -N1 -n1 sh -c 'echo "> ${RANK-none} ${MASTER_PORT-none}"'
        equal "$(said)" "none none"
    done
}

@test "a task per node belongs to a launcher, however it is spelled" {
    export REPORT="echo \"> \${RANK-none} \$PET_NODE_RANK/\$PET_NNODES \$PET_NPROC_PER_NODE \$($STEP_CPUS)\""
    local expected
    expected=$(lines "none 0/2 4 48" "none 1/2 4 48")
    for flags in --ntasks-per-node=1 -n2 '-N2 -n2'; do
        echo "with $flags"
        read -ra words <<<"$flags"
        run -0 srun --dp-world-sizes=8 --dp-workers=6 "${words[@]}" sh -c "$REPORT"
        equal "$(said)" "$expected"
        run -0 batch --dp-world-sizes=8 --dp-workers=6 "${words[@]}" <<<'srun sh -c "$REPORT"'
        equal "$(said)" "$expected"
        run -0 salloc --dp-world-sizes=8 --dp-workers=6 srun "${words[@]}" sh -c "$REPORT"
        equal "$(said)" "$expected"
    done
}

@test "so it does on one node, where a single task is otherwise a helper" {
    local report="echo \"> \${RANK-none} \${PET_NPROC_PER_NODE-none} \${MASTER_ADDR-none} \$($STEP_CPUS)\""
    run -0 salloc --dp-world-sizes=4 --dp-workers=6 srun --ntasks-per-node=1 sh -c "$report"
    equal "$(said)" "none 4 127.0.0.1 24"
}

@test "--gpu-bind is dropped, so that LOCAL_RANK indexes a rank's own GPU" {
    export SHOW='echo "> $LOCAL_RANK $CUDA_VISIBLE_DEVICES"'
    local binding=--gpu-bind=map_gpu:3,2,1,0 expected
    expected=$(printf '%s 0,1,2,3\n' 0 1 2 3)
    run -0 batch --dp-world-sizes=4 "$binding" <<<'srun sh -c "$SHOW"'
    equal "$(said)" "$expected"
    shows "--gpu-bind is dropped"
    run -0 srun --dp-world-sizes=4 "$binding" sh -c "$SHOW"
    equal "$(said)" "$expected"
    shows "--gpu-bind is dropped"
    run -0 salloc --dp-world-sizes=4 "$binding" srun --gpu-bind=single:1 sh -c "$SHOW"
    equal "$(said)" "$expected"
}

@test "with one GPU per node, a task is both rank and launcher" {
    run -0 srun --dp-world-sizes=2 --nodes=2 sh -c 'echo "> $RANK $PET_NODE_RANK $PET_NPROC_PER_NODE"'
    equal "$(said)" "$(lines "0 0 1" "1 1 1")"
}

@test "torchrun flags that would split or hang the world are refused" {
    for flag in --standalone --nnodes=4; do
        run -1 srun --dp-world-sizes=8 torchrun "$flag" train.py
        shows "rankfit: " "${flag%=*}"
        run -1 salloc --dp-world-sizes=8 srun torchrun "$flag" train.py
        shows "rankfit: " "${flag%=*}"
    done
}

@test "a step that is refused holds up no later one" {
    configure PortRange=20000-20002
    cat >script.sh <<'SCRIPT'
srun torchrun --standalone train.py || echo "> refused before it is made"
python3 -c 'import socket, subprocess
with socket.create_server(("127.0.0.1", 20000)):
    subprocess.run(["srun", "echo", "> ran"], check=True)' || echo "> refused once it is made"
timeout 50 srun -n2 echo "> then"
SCRIPT
    run -0 salloc --dp-world-sizes=8 bash script.sh
    shows PortRange
    equal "$(said)" "$(lines "refused before it is made" "refused once it is made" "then" "then")"
}

@test "a plain srun in a job of several worlds points to rankfit run" {
    run -0 salloc --dp-world-sizes=4,4 srun sh -c 'echo "> ${RANK-none}"'
    shows "rankfit run"
    equal "$(said | xargs)" "none none"
}

@test "options on a step change what ranks are told, but not the worlds" {
    run -0 salloc --dp-world-sizes=2 --dp-workers=6 srun --dp-workers=2 sh -c 'echo "> $RANKFIT_WORKERS"'
    equal "$(said | xargs)" "2 2"
    run -1 salloc --dp-world-sizes=2 srun --dp-world-sizes=1,1 true
    shows "rankfit run"
}

@test "OpenMP settings that would pin the workers are named" {
    OMP_PLACES=cores run -0 srun --dp-world-sizes=2 true
    shows OMP_PLACES=cores "unset it"
    OMP_PROC_BIND=close run -0 sbatch --test-only --dp-world-sizes=2 --wrap=true
    shows OMP_PROC_BIND=close
}

@test "steps start although the inherited CPU counts disagree" {
    export SLURM_CPUS_PER_TASK=4 SLURM_TRES_PER_TASK=cpu=8
    run -0 batch --dp-world-sizes=2 --dp-workers=6 <<<'srun sh -c "echo \"> \$SLURM_CPUS_PER_TASK\""'
    equal "$(said | xargs)" "6 6"
    run -0 salloc --dp-world-sizes=1,1 --dp-workers=6 \
        env SLURM_CPUS_PER_TASK=4 SLURM_TRES_PER_TASK=cpu=8 rankfit run -- printenv SLURM_CPUS_PER_TASK
    shows "[world 0] 6" "[world 1] 6"
}
