#!/usr/bin/env bats
# What rankfit sbatch leaves to sbatch or to the plugins, and what it cannot do without them.
# shellcheck disable=SC2016 # the jobs expand these
# bats file_tags=quick

load ../../infra/cluster
load ../report/report
load both

setup_file() {
    start_both
}

setup() {
    on alone
}

export QUICK="$TRAINEE --step 0.01 --steps 3 --workers 0"

@test "where the plugins are installed, the job is theirs" {
    on plugins
    lines '#!/bin/sh' '#SBATCH --dp-workers=3' true >job.sh
    JOB=$(rankfit sbatch --parsable --hold --dp-world-sizes=2 <job.sh)
    equal "$(field "$JOB" NumCPUs)" 6
    [[ $(field "$JOB" AdminComment) == rankfit:* ]]
    equal "$(scontrol write batch_script "$JOB" -)" "$(<job.sh)"
}

@test "beside the SPANK plugin alone, the job is sized, and is measured once" {
    start_cluster --slurm-conf JobSubmitPlugins=
    unset RANKFIT_REPORT
    run -0 batch --dp-world-sizes=2 --dp-workers=3 <<<"srun sh -c 'echo \"> \$RANK \$SLURM_CPUS_PER_TASK\"; exec $QUICK'"
    equal "$(said | xargs)" "0 3 1 3"
    hides advice
    equal "$(grep -c 'more in' <<<"$output")" 1
    take
    equal "$(figure '.cpus.planned, .worlds[].ranks[].rank')" "6 0 1"
    kill "$CLUSTER_PID"
    wait "$CLUSTER_PID" || true
}

@test "a job without options goes in as it is" {
    lines '#!/bin/sh' '#SBATCH --hold' true >job.sh
    for JOB in "$(sbatch --parsable job.sh)" "$(sbatch --parsable <job.sh)" "$(sbatch --parsable <(cat job.sh))"; do
        equal "$(scontrol write batch_script "$JOB" -)" "$(<job.sh)"
    done
    equal "$(sbatch --version </dev/zero)" "$(command sbatch --version)"
}

@test "what it cannot plan for goes in as it is, or is refused if rankfit is to lay it out" {
    run -0 sbatch --hold --gres=gpu:1 --dp-workers=2 : --ntasks=1 --wrap=true
    shows "the job goes in as it is: heterogeneous" "Submitted batch job"
    run -0 batch --dp-workers=2 <<<$'#PBS -l nodes=2\n#SBATCH --gres=gpu:1\necho "> $SLURM_JOB_NUM_NODES"'
    shows "the job goes in as it is: rankfit sbatch cannot plan for #PBS" "> 2"
    run -1 sbatch --dp-world-sizes=2 -B 1:2 --wrap=true
    shows "cannot plan for --extra-node-info; leave it out"
    run -1 sbatch --dp-world-sizes=2 --container-image=torch --wrap=true
    shows "the batch script cannot run in a container"
    run -1 batch --dp-world-sizes=2 <<<'srun --container-image=torch true'
    shows "rankfit run --container-image"
}

@test "a link or a script named sbatch stands for it" {
    mkdir link script
    ln -s "$(command -v rankfit)" link/sbatch
    lines '#!/bin/sh' 'exec rankfit sbatch "$@"' >script/sbatch
    chmod +x script/sbatch
    for folder in link script; do
        JOB=$(PATH=$PWD/$folder:$PATH env sbatch --parsable --hold --dp-world-sizes=2 --dp-workers=3 --wrap=true)
        equal "$(field "$JOB" NumCPUs)" 6
    done
}

@test "a wrong option is named, with the fix" {
    run -255 sbatch --dp-wrokers=2 --wrap=true
    shows "did you mean --dp-workers?"
    run -255 sbatch --dp-wor=2 --wrap=true
    shows "may be --dp-world-sizes or --dp-workers"
    run -255 sbatch <<<$'#!/bin/sh\n#SBATCH --dp-workers\ntrue'
    shows "--dp-workers needs a value"
    run -255 sbatch <<<$'#!/bin/sh\n#SBATCH --dp-workers=2 -J "open\ntrue'
    shows "a quote that is not closed"
}

@test "a job whose state folder cannot be written still has its ranks" {
    touch file
    XDG_STATE_HOME=$PWD/file run -0 batch --dp-world-sizes=2 <<<'srun sh -c "echo \"> \$RANK\""'
    equal "$(said | xargs)" "0 1"
    shows "set XDG_STATE_HOME"
}
