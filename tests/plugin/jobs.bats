#!/usr/bin/env bats
# Arrays, requeues, partitions and nested jobs.

load ../infra/cluster

setup_file() {
    start_cluster --slurm-conf 'PartitionName=small Nodes=node2' \
        --slurm-conf 'PartitionName=other Nodes=node1' --slurm-conf JobRequeue=1
}

@test "a batch script has its plan in one variable" {
    run -0 batch --dp-world-sizes=2 --dp-workers=3 --export=NONE <<<'env | sed -n "s/^\(.*\)=rankfit:1;.*/> \1/p"'
    equal "$(said)" RANKFIT_PLAN
}

@test "every task of an array is sized, and has a port of its own" {
    submit --array=0-2 --dp-world-sizes=2 --dp-workers=5 <<'SCRIPT'
srun sh -c 'echo "$SLURM_ARRAY_TASK_ID:$RANK:$SLURM_CPUS_PER_TASK $MASTER_PORT" >>ranks'
SCRIPT
    eventually has_lines 6 ranks
    equal "$(cut -d' ' -f1 ranks | sort | xargs)" "0:0:5 0:1:5 1:0:5 1:1:5 2:0:5 2:1:5"
    equal "$(cut -d' ' -f2 ranks | sort -u | wc -l)" 3
}

@test "a requeued job keeps its plan" {
    submit --dp-world-sizes=2 --dp-workers=5 <<'SCRIPT'
srun sh -c 'echo "${SLURM_RESTART_COUNT-0}:$RANK:$RANKFIT_WORKERS${RANKFIT_LOADER:+L}" >>ranks'
[[ $SLURM_RESTART_COUNT ]] || exec sleep 600
SCRIPT
    eventually has_lines 2 ranks
    scontrol requeue "$JOB"
    eventually job_is "$JOB" PENDING
    sleep 2 # restarted sooner, even a plain job dies of "Job credential revoked"
    scontrol update JobId="$JOB" StartTime=now
    eventually has_lines 4 ranks
    equal "$(sort ranks | xargs)" "0:0:5L 0:1:5L 1:0:5L 1:1:5L"
    equal "$(field "$JOB" NumCPUs)" 10
}

@test "--export=NONE loses nothing of the plan" {
    run -0 batch --export=NONE --dp-world-sizes=2 --dp-workers=5 <<SCRIPT
echo "> script \$RANKFIT_WORKERS \$SLURM_CPUS_PER_TASK"
srun /bin/sh -c 'echo "> rank \$RANK \$RANKFIT_WORKERS"'
"$(command -v rankfit)" run -- sh -c 'echo "> run \$RANK \$RANKFIT_WORKERS"'
SCRIPT
    equal "$(said)" "$(lines "rank 0 5" "rank 1 5" "run 0 5" "run 1 5" "script 5 5")"

    run -0 srun --export=NONE --dp-world-sizes=2 --dp-workers=5 /bin/sh -c 'echo "> $RANK $RANKFIT_WORKERS"'
    equal "$(said | xargs)" "0 5 1 5"
}

# Writes ./show, which says what the probe is told of the loader, and whether Python would load it.
write_show() {
    cat >show <<'SCRIPT'
#!/bin/sh
case ${PYTHONPATH-} in *rankfit-probe*) probe=probe ;; *) probe=bare ;; esac
told=${RANKFIT_LOADER-none}
echo "> $1 ${told%";job=$SLURM_JOB_ID"} $probe"
SCRIPT
    chmod +x show
}

@test "the workers go to the loader of the script and of each step, also without a report" {
    write_show
    run -0 batch --export=NONE --gres=gpu:1 --dp-workers=5 --dp-report=none <<SCRIPT
./show 1
srun ./show 2
srun --dp-workers=2 --dp-loader=force ./show 3
srun --dp-workers=auto ./show 4
srun --dp-loader=keep ./show 5
srun --dp-workers=0 ./show 6
"$(command -v rankfit)" run --dp-loader=force -- ./show 7
"$(command -v rankfit)" run --dp-loader=keep -- ./show 8
PYTHONPATH= RANKFIT_REPORT=none "$(command -v rankfit)" measure -- ./show 9
SCRIPT
    equal "$(said)" "$(lines "1 mode=set;workers=5;auto=0 probe" "2 mode=set;workers=5;auto=0 probe" \
        "3 mode=force;workers=2;auto=0 probe" "4 mode=set;workers=5;auto=1 probe" "5 none bare" \
        "6 none bare" "7 mode=force;workers=5;auto=0 probe" "8 none bare" \
        "9 mode=set;workers=5;auto=0 probe")"
}

@test "srun and salloc, which start again with the plan's count, remember who chose it" {
    write_show
    configure OnExcess=reduce
    run -0 srun --dp-world-sizes=1 ./show default
    equal "$(said)" "default none probe"
    run -0 salloc --gres=gpu:1 --dp-workers=auto sh -c './show shell; srun ./show step'
    equal "$(said)" "$(lines "shell none bare" "step mode=set;workers=8;auto=1 probe")"
    run -0 srun --dp-world-sizes=1 --dp-workers=40 ./show reduced
    equal "$(said)" "reduced mode=set;workers=32;auto=0 probe"
    run -1 srun --gres=gpu:1 --dp-loader=force true
    shows "add --dp-workers=N or --dp-workers=auto"
}

@test "under --exclusive the step gets the whole node" {
    run -0 srun --exclusive --dp-world-sizes=2 --dp-workers=2 \
        sh -c "echo \"> \$($STEP_CPUS) \$CUDA_VISIBLE_DEVICES\""
    equal "$(said | uniq -c | xargs)" "2 32 0,1"
}

@test "a list of partitions is kept, less those that cannot hold the job" {
    submit --hold --partition=small,other,gpu --dp-world-sizes=4 <<<true
    equal "$(field "$JOB" Partition | tr , '\n' | sort | xargs)" "gpu other small"

    run -0 srun --partition=small,gpu --dp-world-sizes=8 sh -c 'echo "> $SLURM_JOB_PARTITION"'
    equal "$(said | uniq)" gpu
    shows small
}

@test "a plain sbatch from inside a planned job is not resized, and is no rank" {
    cat >inner.sh <<'SCRIPT'
#!/bin/sh
srun sh -c 'echo "$SLURM_JOB_CPUS_PER_NODE ${RANK-none} ${RANKFIT_WORKERS-none} ${PET_NNODES-none}$RANKFIT_LOADER" >>inner'
SCRIPT
    run -0 batch --dp-world-sizes=1 --dp-workers=6 <<'SCRIPT'
sbatch -n1 -c1 inner.sh
srun sbatch -n1 -c1 inner.sh
rankfit run -- sbatch -n1 -c1 inner.sh
SCRIPT
    equal "$(grep -c rankfit: <<<"$output")" 1
    salloc --dp-world-sizes=1 --dp-workers=6 sbatch -n1 -c1 inner.sh
    eventually has_lines 4 inner
    equal "$(uniq inner)" "1 none none none"
}

@test "a planned sbatch from inside a planned job has only its own request" {
    cat >inner.sh <<'SCRIPT'
#!/bin/sh
srun sh -c 'echo "$RANK/$WORLD_SIZE:$RANKFIT_WORKERS:${RANKFIT_GLOBAL_BATCH-none}:$SLURM_CPUS_PER_TASK$RANKFIT_LOADER" >>inner'
SCRIPT
    run -0 batch --dp-world-sizes=1 --dp-workers=3 --dp-global-batch=64 <<'SCRIPT'
srun sbatch --dp-world-sizes=2 inner.sh
SCRIPT
    eventually has_lines 2 inner
    equal "$(sort inner | xargs)" "0/2:8:none:8 1/2:8:none:8"
}

@test "a job without the options is never touched" {
    RANKFIT_LOADER=inherited batch -n2 --gres=gpu:2 <<<'srun env' >printed 2>&1
    grep -q SLURM_PROCID=1 printed
    equal "$(grep -E 'rankfit:|^(RANK|PET_\w+|MASTER_\w+|RANKFIT_[WL]\w+)=' printed)" ""
    equal "$(field "$JOB" NumCPUs)" 2
    equal "$(field "$JOB" AdminComment)" ""
}

@test "a typed --ntasks is kept, and one that sbatch derived is not" {
    submit --hold --ntasks-per-node=2 --dp-world-sizes=4 <<<true
    equal "$(field "$JOB" NumTasks)" 4
    run -1 sbatch --ntasks-per-node=2 --ntasks=2 --dp-world-sizes=4 --wrap=true
    shows --ntasks=2
    run -1 submit --ntasks-per-node=2 --dp-world-sizes=4 <<<'#SBATCH -J name -n 2'
    shows --ntasks=2
    submit --hold --ntasks-per-node=2 --dp-world-sizes=4 <<<'#SBATCH -J name # not -n 2'
    equal "$(field "$JOB" NumTasks)" 4
}

@test "Mode=advise says what would change, and changes nothing" {
    configure Mode=advise
    run -0 sbatch --hold --parsable --dp-world-sizes=4 --dp-workers=6 --wrap=true
    shows "advice, not applied: 24 CPUs" --cpus-per-task=6
    equal "$(field "${lines[-1]}" NumCPUs)" 1

    run -0 srun --dp-world-sizes=5 sh -c 'echo "> ${RANK-none}"'
    shows "advice, not applied"
    equal "$(said)" none
}

@test "under Mode=advise, rankfit run still starts the job's own worlds" {
    local request=("--dp-world-sizes=2,2" --dp-workers=3 --gres=gpu:4 -c13)
    export SHOW='echo "> $WORLD_SIZE $RANKFIT_WORKERS"'
    configure Mode=advise
    run -0 batch "${request[@]}" --export=NONE <<<"$(command -v rankfit) run -- sh -c '$SHOW'"
    equal "$(said | uniq | xargs)" "[world 0] 2 3 [world 1] 2 3"
    run -0 salloc "${request[@]}" rankfit run -- sh -c "$SHOW"
    equal "$(said | uniq | xargs)" "[world 0] 2 3 [world 1] 2 3"

    run -0 salloc "${request[@]}" salloc --gres=gpu:1 rankfit run -- sh -c "$SHOW"
    equal "$(said)" "1 1"
}

@test "the plugins go on after scontrol reconfigure" {
    scontrol reconfigure
    equal "$(granted --dp-world-sizes=4,4 --dp-workers=6)" "50 2 x 4"
}
