#!/usr/bin/env bats
# With the site's plugin before ours, a job that rankfit enlarged would pass its rules unseen.

load ../infra/cluster

setup_file() {
    start_cluster --slurm-conf JobSubmitPlugins=lua,rankfit --file "$BATS_TEST_DIRNAME/job_submit.lua"
}

@test "a job that would grow is refused, with the admin's fix" {
    for flags in "--dp-world-sizes=8 --dp-workers=6" "--gres=gpu:4 --dp-workers=6" \
        "--dp-world-sizes=2 --dp-workers=1 -n2" "--dp-world-sizes=2,2 --exclusive"; do
        read -ra words <<<"$flags"
        run -1 sbatch "${words[@]}" --wrap=true
        shows "ask your admin to put rankfit first in JobSubmitPlugins=lua,rankfit"
        for command in srun salloc; do
            run -1 $command "${words[@]}" true
            shows "put rankfit first"
        done
    done
    equal "$(squeue --noheader)" ""
}

@test "one that has its size runs" {
    local flags
    read -ra flags < <(rankfit plan --json --dp-world-sizes=4 --dp-workers=6 | jq -r .sbatch_flags)
    run -0 batch --dp-world-sizes=4 --dp-workers=6 "${flags[@]}" <<<'srun sh -c "echo \"> \$RANK\""'
    equal "$(said | xargs)" "0 1 2 3"
    run -0 srun --gres=gpu:2 -c12 --dp-workers=6 printenv RANKFIT_WORKERS
    equal "${lines[-1]}" 6
}

@test "advice enlarges nothing, and so is given" {
    configure Mode=advise
    run -0 sbatch --hold --dp-world-sizes=8 --dp-workers=6 --wrap=true
    shows "advice, not applied: 48 CPUs"
}

# Only in this order can the site's plugin answer in the place of ours.
@test "srun and salloc submit no worlds after an answer of another release" {
    local answer plan='worlds=2;workers=1;nodes=1;gpus_per_node=2;tasks_per_node=2;cpus_per_task=1;total=2'
    for answer in " gpu 2 rankfit:1;$plan" "" "3;partitions=gpu;gpus_per_node=2 rankfit:1;$plan" \
        "2;partitions=gpu;gpus_per_node=2 rankfit:2;$plan"; do
        for command in srun salloc; do
            run -1 $command --dp-world-sizes=2 --comment="say rankfit-answer:$answer" true
            shows "of different releases; ask your admin"
            hides rankfit-answer
        done
    done
    # A job without worlds goes on to its real submission, which gets the same reply here.
    run -1 salloc --gres=gpu:1 --dp-workers=1 --comment="say rankfit-answer: other" true
    shows "salloc: rankfit: the rankfit plugins" "error: rankfit-answer: other"
}
