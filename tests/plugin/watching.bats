#!/usr/bin/env bats
# Jobs without a request: those that ReportOn=gpu watches, and those that use rankfit measure.
# twins.bats shows that watching changes nothing of a job.
# shellcheck disable=SC2016 # the tasks expand these

load ../infra/cluster
load ../lib/report/report

# Only the backfill scheduler starts a heterogeneous job.
setup_file() {
    start_cluster --shards 2 --slurm-conf \
        SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0,bf_interval=1
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    fresh_reports
}

export QUICK="$TRAINEE --step 0.01 --steps 3 --workers 0"
# For a task: how often the probe is on its path, whether it is first, and its folder of records.
export LOOK='echo "> $(tr : "\n" <<<"$PYTHONPATH" | grep -n rankfit-probe | cut -d: -f1 | xargs)/${RANKFIT_RECORDS##*/}"'

summaries() {
    grep -c '^rankfit: duty' <<<"$output"
}

has_gpus() {
    take "$(last_job JobId)"
    equal "$(figure '.state, .gpus')" "ended $1"
}

@test "each task of a measured job has the probe first and once, and no other job has" {
    configure ReportOn=gpu
    echo "$LOOK" >look
    run -0 batch --gres=gpu:1 <<'EOF'
bash look
PYTHONPATH=/own:$PYTHONPATH srun bash look
PYTHONPATH=/own srun --gres=none bash look
srun --export=XDG_STATE_HOME /bin/bash look
srun --dp-report=none bash look
sbatch --output=inner.out --wrap="bash look"
EOF
    equal "$(said | xargs)" "/ 1/script-0 1/step-0-0 1/step-0-1 1/step-0-2"
    eventually grep -qs '>' inner.out
    equal "$(<inner.out)" "> /"
    run -0 rankfit measure -- srun bash look
    equal "$(said)" /
}

@test "under ReportOn=gpu a training gets one summary, however it was started" {
    configure ReportOn=gpu
    run -0 batch -N2 --gres=gpu:2 --ntasks-per-node=2 <<<"srun $QUICK"
    equal "$(summaries)" 1
    has_gpus 4
    equal "$(figure '.workers.planned, .cpus.planned, [.worlds[].ranks[].rank]')" "null null [0,1,2,3]"
    # shellcheck disable=SC2086
    run -0 srun -n2 --gpus-per-task=1 $QUICK
    equal "$(summaries)" 1
    has_gpus 2
    run -0 salloc --gpus=6 sh -c "srun -N1 -n1 --gpus=1 $QUICK; srun -N1 -n1 --gpus=1 $QUICK"
    equal "$(summaries)" 1
    has_gpus 6
    run -0 salloc --gres=gpu:1 -c2 sh -c "rankfit run -- $QUICK"
    equal "$(summaries)" 1
}

@test "a job that does not train is recorded with its true GPUs, and hears nothing" {
    configure ReportOn=gpu
    run -3 srun --gres=gpu:1 --export=XDG_STATE_HOME /bin/sh -c 'exit 3'
    hides rankfit
    has_gpus 1
    run -0 srun --gres=shard:1 true
    hides rankfit
    has_gpus 1
    run -0 batch --exclusive --gpus=2 -N2 <<<true
    equal "$output" ""
    has_gpus "$(scontrol --details show job "$(last_job JobId)" | grep -oP 'JOB_GRES=gpu:\K\d+')"
    submit --array=1-2 --gres=gpu:3 <<<true
    eventually job_has_ended "$JOB"
    for task in 1 2; do
        take "${JOB}_$task"
        equal "$(figure '.state, .gpus')" "ended 3"
    done
    # The controller has been asked about the three jobs before, but not about a script on one node.
    equal "$(find "$XDG_STATE_HOME" -name 'grant-*' -printf '%h\n' | sort -u | wc -l)" 3
}

@test "a heterogeneous job has one report, even if its script has no GPU" {
    configure ReportOn=gpu
    for first in --gres=gpu:1 -n1; do
        submit "$first" : --gres=gpu:3 <<<"srun --het-group=1 $QUICK"
        eventually cluster_is_idle
        run cat job.out
        rm job.out
        equal "$(summaries)" 1
        take "$JOB"
        equal "$(figure '.state, .gpus, .nodes')" "ended $([[ $first == -n1 ]] && echo 3 || echo 4) 2"
    done
    # shellcheck disable=SC2086
    run -0 srun -n1 true : --gres=gpu:2 $QUICK
    equal "$(summaries)" 1
    take
    equal "$(figure '.state, .gpus')" "ended 2"
}

@test "other jobs are left alone, and users opt out or in with no change to their size" {
    is_left_alone() {
        run -0 batch "$@" <<<"$LOOK; srun bash -c ${LOOK@Q}"
        equal "$(said | xargs)" "/ /"
        run -0 srun "$@" bash -c "$LOOK"
        equal "$(said)" /
        hides rankfit
    }
    is_left_alone --gres=gpu:1
    # Where no job is watched, any option is a request.
    run -0 batch --gres=gpu:1 --dp-report=none <<<'echo "> $RANKFIT_WORKERS"'
    equal "$(said) $(last_job NumCPUs)" "8 8"
    configure ReportOn=gpu
    run -0 batch --gres=gpu:1 --dp-report=summary <<<true
    equal "$(summaries) $(last_job NumCPUs)" "1 1"
    rm -r "$XDG_STATE_HOME"
    is_left_alone -n1
    RANKFIT_REPORT=none is_left_alone --gres=gpu:1
    is_left_alone --gres=gpu:1 --dp-report=none
    equal "$(last_job NumCPUs) $(last_job AdminComment)" "1 "
    RANKFIT_RECORDS=/own/folder run -0 srun --gres=gpu:1 bash -c "$LOOK"
    equal "$(said)" /folder
    configure "No such key"
    is_left_alone --gres=gpu:1
    rm "$CLUSTER/rankfit.conf"
    is_left_alone --gres=gpu:1
    [[ ! -e $XDG_STATE_HOME ]]
}

@test "rankfit measure makes one report of a step's tasks, and counts nothing twice" {
    run -0 batch -N2 --gres=gpu:2 --ntasks-per-node=2 <<<"srun rankfit measure -- $QUICK"
    equal "$(summaries)" 1
    has_gpus 4
    equal "$(figure '[.worlds[].ranks[] | "\(.rank)@\(.node)"]')" '["0@node1","1@node1","2@node2","3@node2"]'
    run -0 batch --gres=gpu:2 <<<"rankfit measure -- srun -n1 rankfit measure -- $QUICK"
    equal "$(summaries)" 1
    has_gpus 2
    run -0 batch --dp-world-sizes=2 <<<"srun rankfit measure -- $QUICK"
    equal "$(summaries)" 1
    has_gpus 2
    equal "$(figure '[.worlds[].ranks[].rank]')" "[0,1]"
    equal "$(find "$XDG_STATE_HOME/rankfit/job-$(last_job JobId)-"* -name 'monitor-*' | wc -l)" 3
}
