#!/usr/bin/env bats
# The site stays in charge: its Lua plugin judges the job as it will run, and may change it, as may
# scontrol. The ranks are then right, or their step fails with the cause.

load ../infra/cluster

setup_file() {
    start_cluster --slurm-conf 'PartitionName=second Nodes=node2' \
        --slurm-conf 'PartitionName=gpus-only Nodes=node[1-2]' \
        --slurm-conf JobSubmitPlugins=rankfit,lua --file "$BATS_TEST_DIRNAME/job_submit.lua"
}

export RANK_LINE='echo "> ${RANK-none}/${WORLD_SIZE-none}"'

# changed_while_waiting "SCONTROL SETTINGS" SBATCH_FLAG... <SCRIPT
changed_while_waiting() {
    local settings
    read -ra settings <<<"$1"
    rm -f job.out
    submit --hold "${@:2}"
    scontrol update JobId="$JOB" "${settings[@]}"
    scontrol release "$JOB"
    eventually job_has_ended "$JOB"
    cat job.out
    job_is "$JOB" COMPLETED
}

@test "the site's rules judge the job that rankfit has made" {
    for command in "sbatch --wrap" srun salloc; do
        read -ra words <<<"$command"
        run -1 "${words[0]}" --comment=no-account --dp-world-sizes=8 --dp-workers=1 "${words[@]:1}" true
        shows "GPUs need an account"
        run -1 "${words[0]}" --dp-world-sizes=8 --dp-workers=6 "${words[@]:1}" true
        shows "at most 40 CPUs"
        run -1 "${words[0]}" -N2 --gres=gpu:4 --dp-workers=6 "${words[@]:1}" true
        shows "at most 40 CPUs"
        run -0 "${words[0]}" --partition=gpus-only --dp-world-sizes=2 "${words[@]:1}" true
    done
}

@test "the plan stays with the job, beside another plugin's comment and message" {
    run -0 sbatch --hold --parsable --comment=append --dp-world-sizes=4,4 --dp-workers=4 --wrap=true
    shows "a word from Lua"
    run -0 scontrol show job "${lines[-1]}"
    shows "AdminComment=rankfit:1;worlds=4,4;" " from-lua" NumCPUs=34 TimeLimit=00:07:00

    run -0 srun --comment=append --dp-world-sizes=2 sh -c "$RANK_LINE"
    equal "$(said | xargs)" "0/2 1/2"
    shows "rankfit: 16 CPUs"
    equal "$(grep -c 'a word from Lua' <<<"$output")" 1
}

@test "a job whose comment is overwritten runs as planned" {
    local request=(--dp-world-sizes=2 --dp-workers=3)
    run -0 batch --comment=overwrite --export=NONE "${request[@]}" <<<"srun /bin/sh -c '$RANK_LINE'"
    equal "$(last_job AdminComment) $(said | xargs)" "from-lua 0/2 1/2"
    run -0 srun --comment=overwrite "${request[@]}" sh -c "$RANK_LINE"
    equal "$(said | xargs)" "0/2 1/2"
    run -0 salloc --comment=overwrite "${request[@]}" srun sh -c "$RANK_LINE"
    equal "$(said | xargs)" "0/2 1/2"
    run -0 changed_while_waiting AdminComment=ticket-7 "${request[@]}" <<<'srun sh -c "$RANK_LINE"'
    equal "$(said | xargs)" "0/2 1/2"
}

@test "so do its several worlds" {
    run -0 batch --comment=overwrite --dp-world-sizes=2,1 --dp-workers=3 <<<'rankfit run -- sh -c "$RANK_LINE"'
    equal "$(said)" "$(lines "[world 0] 0/2" "[world 0] 1/2" "[world 1] 0/1")"
}

@test "a job that is sent to another partition runs there" {
    run -0 batch --comment=move --dp-world-sizes=2 <<<'srun sh -c "$RANK_LINE"'
    equal "$(last_job Partition) $(said | xargs)" "second 0/2 1/2"
    run -0 batch --comment=route --gres=gpu:2 --dp-workers=3 <<<true
    equal "$(last_job Partition) $(last_job NumCPUs)" "second 6"
}

@test "a job whose CPUs are cut runs on those that it has" {
    run -0 batch --comment=halve --dp-world-sizes=2 --dp-workers=6 <<<'srun sh -c "$RANK_LINE"'
    equal "$(last_job NumCPUs) $(said | xargs)" "6 0/2 1/2"
    run -0 batch --comment=halve --gres=gpu:2 -n2 --dp-workers=6 <<<'srun sh -c "echo \"> \$SLURM_CPUS_PER_TASK\""'
    equal "$(last_job NumCPUs) $(said | xargs)" "6 3 3"
}

@test "a job that no longer holds its plan starts no rank, and says why" {
    run -1 changed_while_waiting NumNodes=2-2 --dp-world-sizes=4 --dp-workers=1 <<'SCRIPT'
srun -N1 -n1 echo "> helper"
srun -n4 sh -c "$RANK_LINE"
srun sh -c "$RANK_LINE"
SCRIPT
    shows "was changed after it was planned: it has 2 nodes, and its 4 ranks were planned on 1"
    equal "$(said)" helper

    run -1 batch --comment=one-node --dp-world-sizes=8 --dp-workers=1 <<<'srun sh -c "$RANK_LINE"'
    shows "it has 1 node, and its 8 ranks were planned on 2"
    equal "$(said)" ""

    run -1 changed_while_waiting Gres=gpu:1 --dp-world-sizes=4 --dp-workers=1 <<<'srun sh -c "$RANK_LINE"'
    shows "it has 1 GPU on each node, for 4 ranks"
    equal "$(said)" ""
}
