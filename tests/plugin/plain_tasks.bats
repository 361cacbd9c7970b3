#!/usr/bin/env bats
# Without --dp-world-sizes, a job is plain Slurm's but for its CPUs. The twins draw the general case.
# bats file_tags=quick

load ../infra/cluster

setup_file() {
    start_cluster --cpus 96 --slurm-conf ScronParameters=enable
}

export TASK_LINE="echo \"> \$SLURM_PROCID \$CUDA_VISIBLE_DEVICES \$SLURM_CPUS_PER_TASK \$RANKFIT_WORKERS\""

@test "one line in the header gives the script its CPUs, and says whose the tasks are" {
    run -0 batch <<'SCRIPT'
#SBATCH --gres=gpu:4 --dp-workers=6
sh -c "$TASK_LINE"
srun sh -c "$TASK_LINE; $STEP_CPUS"
SCRIPT
    shows "rankfit: 24 CPUs = 24 loader (4 ranks x 6 workers), on 1 node x 4 GPUs" \
        "the job's tasks are Slurm's; with --dp-world-sizes=4"
    equal "$(said | uniq -c | xargs) ${lines[-1]}" "2 0 0,1,2,3 24 6 24"
}

@test "a job that has its CPUs is not changed" {
    run -0 batch --gres=gpu:4 -c48 --dp-workers=8 <<<'srun sh -c "$TASK_LINE"'
    equal "$(last_job NumCPUs) $(said)" "48 0 0,1,2,3 48 8"
}

@test "no task is told that it is a rank" {
    local show='env | grep -E "^(RANK|\w*WORLD_SIZE|LOCAL_RANK|GROUP_RANK|MASTER_\w+|PET_\w+|TORCH\w+|OMP_NUM_THREADS)=" || echo "> none"'
    unset OMP_NUM_THREADS
    run -0 batch --gres=gpu:4 -n4 --dp-workers=2 <<<"$show; srun sh -c '$show'"
    equal "$(said | xargs)" "none none none none none"
    run -0 salloc --gres=gpu:4 --dp-workers=2 sh -c "$show"
    equal "$(said)" none
    run -0 srun --gres=gpu:4 -n4 --dp-workers=2 sh -c "$show"
    equal "$(said | xargs)" "none none none none"
}

@test "--gpus-per-task keeps its variables, and gives each task its own GPUs" {
    run -0 batch --ntasks-per-node=1 -N1 --gpus-per-task=4 --cpus-per-gpu=2 --dp-workers=4 \
        <<<'echo "> ${SLURM_GPUS_PER_TASK-${SLURM_TRES_PER_TASK##*[=:]}} $SLURM_CPUS_PER_GPU $SLURM_JOB_CPUS_PER_NODE"'
    equal "$(said)" "4 4 16"
    run -0 batch --ntasks=4 --gpus-per-task=1 --dp-workers=2 <<<'srun sh -c "$TASK_LINE"'
    equal "$(said)" "$(lines "0 0 2 2" "1 1 2 2" "2 2 2 2" "3 3 2 2")"
}

@test "a step keeps the tasks that it had, whether it counts them or srun does" {
    run -0 batch --gres=gpu:4 -c8 --dp-workers=6 <<'SCRIPT'
for flags in -c8 -c2 "-c$SLURM_CPUS_PER_TASK" "-n4 -c2"; do
    echo "> $flags: $(srun $flags printenv SLURM_CPUS_ON_NODE | uniq -c | xargs)"
done
SCRIPT
    equal "$(said)" "$(lines "-c24: 1 24" "-c2: 4 24" "-c8: 1 24" "-n4 -c2: 4 8")"
    run -0 batch --gres=gpu:4 --mincpus=4 --dp-workers=6 <<<'srun -n4 printenv SLURM_CPUS_ON_NODE'
    equal "$(grep -cx 24 <<<"$output")" 4
}

@test "a step keeps its memory, and a step on some of the nodes gets their CPUs" {
    run -0 batch --gres=gpu:4 -n4 -c2 --mem=16G --dp-workers=6 <<'SCRIPT'
srun --mem-per-cpu=2G true && echo "> whole"
for step in 1 2 3 4; do
    srun -n1 -c"$SLURM_CPUS_PER_TASK" --gres=gpu:1 --mem-per-cpu=2G \
        sh -c 'touch "step$0"; until [ "$(echo step?)" = "step1 step2 step3 step4" ]; do sleep 0.1; done
            echo "> $SLURM_CPUS_ON_NODE"' $step &
done
wait
SCRIPT
    equal "$(said | xargs)" "6 6 6 6 whole"
    run -0 batch -N2 --ntasks-per-node=1 --gres=gpu:4 -c4 --dp-workers=6 \
        <<<'srun -N1 -n1 -c4 -w node2 sh -c "echo \"> \$SLURM_CPUS_ON_NODE\""'
    equal "$(said)" 24
}

@test "mpirun finds the slots that it had" {
    local show='echo "> $SLURM_TASKS_PER_NODE"'
    for flags in "--gres=gpu:2 --mincpus=2" "--gpus=2 --cpus-per-gpu=1" --gpus=6; do
        read -ra words <<<"$flags"
        equal "$(batch "${words[@]}" --dp-workers=6 <<<"$show" | grep '^>')" \
            "$(batch "${words[@]}" <<<"$show")"
    done
}

@test "on a busy cluster the job waits for its CPUs, and takes no further node" {
    for node in node1 node2; do
        submit --nodelist=$node -c80 --mem=1G <<<'exec sleep 600'
        eventually job_is "$JOB" RUNNING
    done
    for flags in "--gpus=4" "-n4 --gres=gpu:4" "-n4 --gpus-per-task=1"; do
        read -ra words <<<"$flags"
        run -0 salloc --immediate=60 "${words[@]}" printenv SLURM_JOB_NUM_NODES
        grep -qx 1 <<<"$output"
        run -1 salloc --immediate=1 "${words[@]}" --dp-workers=6 true
        shows "rankfit: 24 CPUs"
    done
}

@test "rankfit run starts a rank on each of its GPUs" {
    run -0 batch --gres=gpu:2 --dp-workers=3 <<<'rankfit run -- sh -c "echo \"> \$RANK/\$WORLD_SIZE \$RANKFIT_WORKERS\""'
    equal "$(said | xargs)" "0/2 3 1/2 3"
    run -0 batch --nodes=1-2 --gres=gpu:1 --dp-workers=3 <<<'rankfit run -- sh -c "echo \"> \$RANK/\$WORLD_SIZE\""'
    equal "$(said | xargs)" "0/2 1/2"
}

@test "what cannot be planned goes in as it is, with the reason" {
    run -0 srun --dp-workers=6 echo "> ran"
    shows "the job goes in as it is: the request names no GPUs"
    hides "had no effect"
    equal "$(said)" ran
    run -0 sbatch --hold --gres=gpu --dp-workers=6 : --ntasks=1 --wrap=true
    shows "the job goes in as it is: heterogeneous"
    configure OverheadCpu=2
    run -0 batch --gres=gpu:2 --dp-workers=6 <<<'echo "> $SLURM_JOB_CPUS_PER_NODE"'
    shows "the job goes in as it is: " "rankfit.conf:"
    equal "$(said)" 1
}

@test "OnExcess=reject is the one refusal" {
    configure MaxCpusPerGpu=4
    equal "$(granted --gres=gpu:2 --dp-workers=6)" "8 1 x 2"
    configure OnExcess=reject
    run -1 sbatch --gres=gpu:2 --dp-workers=6 --wrap=true
    shows "use --dp-workers=4"
}

@test "a script that comes through Slurm's API, as from slurmrestd, is sized by its header" {
    lines '#!/bin/sh' '#SBATCH --comment="--dp-workers=1" --dp-world-sizes 2 # --dp-workers=2' \
        '#SBATCH --dp-workers=3' "srun sh -c 'echo \$RANK:\$RANKFIT_WORKERS >>ranks'" '#SBATCH --dp-workers=4' >job.sh
    run -0 "$ROOT/build/tests/plugin/api_submit" "$(<job.sh)"
    eventually has_lines 2 ranks
    equal "$(field "${lines[-1]}" NumCPUs) $(sort ranks | xargs)" "6 0:3 1:3"

    run -1 "$ROOT/build/tests/plugin/api_submit" $'#!/bin/sh\n#SBATCH --dp-wrokers=3\ntrue'
    shows "the script has --dp-wrokers, which is no option"
}

@test "so is an entry of scrontab" {
    command -v scrontab || skip "this Slurm was packaged without scrontab"
    lines '#SCRON --dp-world-sizes=2 --dp-workers=3' '@yearly true' >entries
    run -0 scrontab entries
    equal "$(last_job NumCPUs) $(last_job TresPerNode)" "6 gres/gpu:2"
    scrontab -r
}

@test "a step that fills the nodes starts where they have unequal GPUs" {
    run -0 salloc --nodes=2 --gpus=6 --dp-workers=6 srun --immediate=30 --cpus-per-task=1 \
        sh -c 'echo "> $SLURMD_NODENAME"'
    equal "$(said | xargs)" "node1 node2"
}
