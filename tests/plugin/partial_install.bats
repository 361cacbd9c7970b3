#!/usr/bin/env bats
# A controller without our job_submit plugin, and Slurm's own default for MPI.

load ../infra/cluster

PLAN='rankfit: advice, not applied: 24 CPUs = 24 loader (4 ranks x 6 workers), on 1 node x 4 GPUs'
FLAGS='--partition=gpu --nodes=1 --ntasks-per-node=4 --cpus-per-task=6 --gres=gpu:4'
REQUEST=(--dp-world-sizes=4 --dp-workers=6)

count_of() {
    grep -cF -- "$1" <<<"$output"
}

# same_flags_as PLAN_FLAG...: the last `run` advised what `rankfit plan` does for these.
same_flags_as() {
    equal "$(sed -n 's/.*to get that, add //p' <<<"$output")" "$(rankfit plan --json "$@" | jq -r .sbatch_flags)"
}

setup_file() {
    start_cluster --slurm-conf JobSubmitPlugins= --slurm-conf MpiDefault=none
    slurm_has_pmix || export RANKFIT_BACKEND=nccl
}

@test "srun runs the job as it is, and says why" {
    run -0 srun --dp-world-sizes=4 sh -c 'echo "> ${RANK-none}"'
    equal "$(said)" none
    shows JobSubmitPlugins
}

@test "salloc's question about the plan leaves no job behind" {
    run -0 salloc --dp-world-sizes=4 squeue --noheader --format='> %T'
    equal "$(said)" RUNNING
}

@test "rankfit run needs no plan" {
    run -0 salloc -N2 --gres=gpu:4 --ntasks-per-node=1 -c24 \
        rankfit run --dp-world-sizes=4,2,2 -- sh -c '[ $RANK != 0 ] || echo "> $WORLD_SIZE $RANKFIT_WORKERS"'
    equal "$(said)" "$(lines "[world 0] 4 6" "[world 1] 2 6" "[world 2] 2 6")"
}

@test "rankfit run warns of a job with too few CPUs" {
    run -0 salloc --gres=gpu:4 -n4 rankfit run --dp-workers=6 -- true
    shows "1 CPU for each rank" "needs 6"
}

@test "rankfit run asks for PMIx when the backend is MPI" {
    slurm_has_pmix || skip "this Slurm was built without PMIx"
    run -0 salloc --gres=gpu:2 -n2 rankfit run -- sh -c 'echo "> ${PMIX_RANK-none}"'
    equal "$(said | xargs)" "0 1"
    RANKFIT_BACKEND=nccl run -0 salloc --gres=gpu:2 -n2 rankfit run -- sh -c 'echo "> ${PMIX_RANK-none}"'
    equal "$(said | xargs)" "none none"
}

@test "sbatch, srun and salloc show the arithmetic and the flags, once" {
    local command
    for command in "sbatch --hold --wrap=true" "sbatch --test-only --wrap=true" "srun true" "srun --test-only true" "salloc true"; do
        # shellcheck disable=SC2086
        run -0 "${command%% *}" "${REQUEST[@]}" ${command#* }
        shows "${command%% *}: $PLAN" "to get that, add $FLAGS"
        equal "$(count_of "24 loader") $(count_of JobSubmitPlugins)" "1 1"
    done
    run -0 sbatch --hold --quiet "${REQUEST[@]}" --wrap=true
    hides rankfit
    run -0 sbatch --hold --wrap=true
    hides rankfit
    [[ $(sbatch --hold --parsable "${REQUEST[@]}" --wrap=true 2>/dev/null) =~ ^[0-9]+$ ]]
}

@test "the advice counts #SBATCH lines, then the environment, then the command line" {
    cat >job.sh <<'EOF'
#!/bin/bash
#SBATCH --comment="not -N9 # nor this" --dp-workers 3   # -N7

#SBATCH -N 2 --gres='gpu:2' --mem=2G
##SBATCH -N5
#SBATCH --cpus-per-gpu=5
true
#SBATCH -N6
EOF
    run -0 sbatch --hold job.sh
    same_flags_as --dp-workers=3 -N2 --gres=gpu:2 --mem=2G --cpus-per-gpu=5
    run -0 sbatch --hold <job.sh
    same_flags_as --dp-workers=3 -N2 --gres=gpu:2 --mem=2G --cpus-per-gpu=5
    SBATCH_GRES=gpu:3 run -0 sbatch --hold job.sh -N4
    same_flags_as --dp-workers=3 -N2 --gres=gpu:3 --mem=2G --cpus-per-gpu=5
    SBATCH_GRES=gpu:3 run -0 sbatch --hold --gres gpu:1 --nodes=1 --hint=compute_bound job.sh
    same_flags_as --dp-workers=3 -N1 --gres=gpu:1 --mem=2G --cpus-per-gpu=5 --hint=nomultithread
    run -0 sbatch --hold <(sed 's/--dp-workers 3/& --dp-world-sizes=4/' job.sh)
    shows "12 loader" "came through a pipe"
}

@test "the advice knows node lists, launchers and searches" {
    run -0 sbatch --hold -w 'node[1-2]' --exclusive=user "${REQUEST[@]}" --wrap=true
    same_flags_as "${REQUEST[@]}" -N2 -w 'node[1-2]'
    run -0 srun --test-only "${REQUEST[@]}" torchrun train.py
    same_flags_as "${REQUEST[@]}" --ntasks-per-node=1
    run -0 sbatch --hold --dp-search="$ROOT/contrib/examples/search_c.yaml" --wrap=true
    same_flags_as --dp-search="$ROOT/contrib/examples/search_c.yaml"
}

@test "what the plan would refuse goes in, with the reason" {
    run -0 sbatch --hold "${REQUEST[@]}" --dp-global-batch=100 --dp-micro-batch=8 --wrap=true
    shows "advice, not applied: global batch 100" Submitted
    run -0 sbatch --hold "${REQUEST[@]}" --overcommit --wrap=true
    shows "advice, not applied: --overcommit" Submitted
    lines '#!/bin/sh' '#SBATCH --dp-world-sizes=2' '#SBATCH hetjob' '#SBATCH -n1' true >job.sh
    run -0 sbatch --hold job.sh
    equal "$(count_of "advice, not applied: heterogeneous")" 1
}

@test "without rankfit.conf the advice goes by Slurm's nodes, and a broken one stops no job" {
    rm "$CLUSTER/rankfit.conf"
    run -0 sbatch --hold "${REQUEST[@]}" --wrap=true
    shows "$PLAN" "$FLAGS"
    echo Mood=advise >"$CLUSTER/rankfit.conf"
    run -0 srun "${REQUEST[@]}" --gres=gpu:4 true
    shows "rankfit.conf:1:" "for your admin" "too small: it has 1 CPU where it needs 24"
}

@test "a failing rankfit command stops no job" {
    ln -s /bin/false rankfit
    PATH=$PWD:$PATH run -0 sbatch --hold "${REQUEST[@]}" --wrap=true
    shows "no advice without the rankfit command" Submitted
}

@test "a rankfit command of another release gives no advice, and stops no job" {
    lines '#!/bin/sh' 'echo "SLURM_RANKFIT_NEEDS=99 9"; echo "rankfit: misread"' >rankfit
    chmod +x rankfit
    PATH=$PWD:$PATH run -0 srun "${REQUEST[@]}" --gres=gpu:4 true
    shows "no advice, as the rankfit command on PATH is of another release" "where it needs 24"
    hides misread
}

@test "a batch job that is too small is warned once, with srun or without" {
    run -0 batch "${REQUEST[@]}" --gres=gpu:2 -n2 -c3 --export=NONE <<<true
    equal "$(grep "too small" job.out | sed 's/.*rankfit: //')" \
        "this job is too small: it has 2 GPUs for 4 ranks, and 6 CPUs where it needs 24; submit it with $(
            rankfit plan --json "${REQUEST[@]}" --gres=gpu:2 -n2 -c3 | jq -r .sbatch_flags)"
    run -0 batch "${REQUEST[@]}" --gres=gpu:4 -n4 <<<'srun true; srun true; rankfit run -- true'
    equal "$(count_of "needs")" 1
    shows "it has 4 CPUs where it needs 24; submit it with $FLAGS"
}

@test "salloc's and srun's jobs are warned by their first step" {
    run -0 salloc "${REQUEST[@]}" --gres=gpu:4 -n4 sh -c 'srun true; srun true'
    equal "$(count_of "too small: it has 4 CPUs where it needs 24")" 1
    run -0 srun "${REQUEST[@]}" -c24 true
    equal "$(count_of "too small: it has 0 GPUs for 4 ranks;")" 1
}

@test "a job with the advised flags is not warned, nor is one that it submits" {
    configure MaxCpusPerGpu=4
    local request=(--dp-world-sizes=8 --dp-workers=6) flags
    read -ra flags < <(rankfit plan --json "${request[@]}" | jq -r .sbatch_flags)
    run -0 batch "${request[@]}" "${flags[@]}" <<<'srun true'
    hides "too small"
    run -0 batch "${request[@]}" --gpus=8 -N2 -n8 -c4 <<<'srun true'
    hides "too small"
    run -0 salloc "${request[@]}" "${flags[@]}" sh -c 'srun true; salloc -n1 -c4 srun true'
    hides "too small"
}
