#!/usr/bin/env bats
# Every way to run a job leaves a report, however the job ends.

load ../../infra/cluster
load report

setup_file() {
    start_cluster
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    fresh_reports
}

export QUICK="$TRAINEE --step 0.01 --steps 3 --workers 0"

# completes SBATCH_FLAG... <SCRIPT: sets JOB, and leaves the job's own output as `run` does.
completes() {
    batch "$@" >printed || fail "the job failed:" "$(<printed)" || return
    run cat printed
}

ranks() {
    figure '.worlds[].ranks[] | "\(.rank)@\(.node):\(.gpu)"'
}

@test "srun in a script: each rank on its node and GPU, and one summary at the end" {
    completes --job-name=first --dp-world-sizes=8 --dp-workers=2 --mem=2G <<<"srun $QUICK; echo last"
    equal "$(grep -c '^rankfit: duty' <<<"$output")" 1
    equal "${lines[0]}" last
    equal "${lines[-1]##*more in }" "\`rankfit report $JOB\`"
    take "$JOB"
    equal "$(figure '.format, .kind, .title, .job_id, .state, .user, .partition, .submit_dir')" \
        "1 job job $JOB (first) $JOB ended $(id -un) gpu $PWD"
    equal "$(figure '.gpus, .nodes, .cpus.planned, .cpus.granted, .workers.planned, .memory.granted_bytes')" \
        "8 2 16 16 2 $((2 << 30))"
    equal "$(ranks)" "$(echo {0@node1:0,1@node1:1,2@node1:2,3@node1:3,4@node2:0,5@node2:1,6@node2:2,7@node2:3})"
    equal "$(figure '.epochs[] | [.epoch, .world_size, .samples]')" "[0,8,96] [1,8,96]"
    holds '(.ledger.total - 8 * .seconds | fabs < 1e-3) and .ledger.idle > 0 and .ledger.collectives == null'
    holds '.devices == [] and all(.worlds[].ranks[]; .own.cpu_seconds > 0)'
    equal "$(rankfit report --json | jq .job_id)" "$JOB"
}

@test "a direct srun and salloc end with the summary, unless they are quiet" {
    # shellcheck disable=SC2086
    run -0 srun --dp-world-sizes=2 $QUICK
    equal "$(grep -c '^rankfit: duty' <<<"$output")" 1
    take
    equal "$(figure '.state, .gpus, .worlds[0].world_size')" "ended 2 2"
    run -0 salloc --dp-world-sizes=2,1 sh -c "rankfit run -- $QUICK; srun -n1 true"
    equal "$(grep -c '^rankfit: duty' <<<"$output")" 1
    take
    equal "$(figure '.state, (.worlds[] | .series, .world_size)')" "ended world 0 2 world 1 1"
    run -0 srun --quiet --dp-world-sizes=1 true
    equal "$output" ""
}

@test "a launcher's ranks are found by LOCAL_RANK, with srun and without" {
    cat >launcher <<'EOF'
for rank in 0 1; do
    RANK=$rank LOCAL_RANK=$rank WORLD_SIZE=2 sh -c 'until grep -qs "\"id\":2" "$RANKFIT_RECORDS"/monitor-*; do sleep 0.1; done' &
done
wait
EOF
    for start in "" srun; do
        completes --dp-world-sizes=2 --ntasks=1 <<<"$start timeout 60 sh launcher"
        take "$JOB"
        equal "$(ranks)" "0@node1:0 1@node1:1"
        equal "$(figure '.duty, .diagnosis, .ledger.compute')" "null unknown null"
    done
}

@test "a script without srun or a launcher is its own rank" {
    completes --dp-world-sizes=1 <<<"$QUICK; $QUICK"
    take "$JOB"
    holds '.duty > 0 and ([.epochs[].samples] | add) == 48'
    completes --dp-world-sizes=2 <<<"sleep 0.3"
    take "$JOB"
    equal "$(figure '.worlds[0].world_size, .ledger.idle, .ledger.not_measured == .ledger.total')" "1 null true"
}

@test "NVML is asked for the job's own GPUs, by UUID (on the stand-in)" {
    submit --nodelist=node1 --gres=gpu:1 <<<'exec sleep 600'
    eventually job_is "$JOB" RUNNING
    LD_LIBRARY_PATH=$NVML_STAND_IN completes --nodelist=node1 --dp-world-sizes=3 <<'EOF'
srun sh -c 'until grep -qs uuid "$RANKFIT_RECORDS"/monitor-*; do sleep 0.1; done'
EOF
    take "$JOB"
    equal "$(figure '.devices[] | [.uuid, .node, (.utilisation * 100 | round), .peak_memory_bytes / .memory_bytes]')" \
        '["GPU-1","node1",40,0.5] ["GPU-2","node1",60,0.75] ["GPU-3","node1",80,1]'
    shows "A GPU's memory was 100% full"
}

@test "a job that runs, is cancelled or is killed has a report of what was recorded" {
    for ending in ended cut_short; do
        submit --dp-world-sizes=1 <<<"ps -o pgid= \$\$ >groups
            srun sh -c 'ps -o pgid= \$\$ >>groups; exec \$QUICK --epochs 100000'"
        eventually has_duty "$JOB"
        take "$JOB"
        equal "$(figure .state)" running
        run -0 rankfit report "$JOB"
        shows "still running"
        if [[ $ending == ended ]]; then
            scancel "$JOB"
        else
            # As a node's crash would: no monitor gets to write.
            # shellcheck disable=SC2046
            kill -KILL -- $(monitors) $(awk '{ print -$1 }' groups)
        fi
        eventually job_has_ended "$JOB"
        take "$JOB"
        equal "$(figure '.state, .duty > 0')" "$ending true"
    done
}

@test "a requeued job has both attempts, and not the time between" {
    submit --dp-world-sizes=1 <<<"srun $QUICK; touch ran; ((SLURM_RESTART_COUNT)) || sleep 600"
    eventually test -e ran
    scontrol requeuehold "$JOB"
    eventually job_is "$JOB" PENDING
    run -0 rankfit prune --older-than=0h
    shows "removed nothing" "waiting to run again"
    sleep 2
    scontrol release "$JOB"
    scontrol update JobId="$JOB" StartTime=now
    eventually job_is "$JOB" COMPLETED
    take "$JOB"
    equal "$(figure '.state, .gpus, (.worlds | length), (.epochs | length)')" "ended 1 2 4"
    holds '.end - .start - .seconds > 1 and (.title | endswith("started 2 times"))'
}

@test "each task of an array has a report" {
    submit --array=4-5 --dp-world-sizes=1 <<<"srun $QUICK --epochs \$SLURM_ARRAY_TASK_ID"
    eventually job_has_ended "$JOB"
    take "${JOB}_4"
    equal "$(figure '.epochs | length')" 4
    take "${JOB}_5"
    equal "$(figure '.epochs | length')" 5
}

@test "a job keeps one folder under --export=NONE, and if it changes HOME" {
    completes --export=NONE,HOME="$HOME" --dp-world-sizes=1 <<<"srun /bin/sleep 0.1"
    take "$JOB"
    equal "$(figure '.worlds[0].ranks[0].node')" node1
    completes --dp-world-sizes=1 <<<"HOME=$PWD/other XDG_STATE_HOME= srun $QUICK"
    take "$JOB"
    holds '.duty > 0'
    [[ ! -e other ]]
}

@test "the user or the site turns the summary off, or the measuring" {
    completes --dp-world-sizes=1 --dp-report=quiet <<<"srun $QUICK"
    equal "$output" ""
    has_duty "$JOB"
    RANKFIT_REPORT=quiet completes --dp-world-sizes=1 <<<"srun $QUICK"
    equal "$output" ""
    configure Report=none
    completes --dp-world-sizes=1 <<<'srun sh -c "echo \$RANKFIT_RECORDS; cat /proc/\$PPID/comm"; rankfit run -- true'
    equal "$(xargs <<<"$output")" slurmstepd
    run -2 rankfit report "$JOB"
    shows "no records of job $JOB in $XDG_STATE_HOME/rankfit"
    completes --dp-world-sizes=1 --dp-report=Summary <<<"srun $QUICK"
    shows "rankfit: duty"
    run ! sbatch --dp-report=loud --wrap=true
    shows "use summary, quiet or none"
}

@test "a job without a request is not measured, even from inside one; its rankfit run is" {
    completes --dp-world-sizes=1 --dp-report=quiet \
        <<<"sbatch --parsable -o inner.out --wrap='echo \$RANKFIT_RECORDS; cat /proc/\$PPID/comm'"
    eventually job_has_ended "${lines[0]}"
    equal "$(xargs <inner.out)" slurmstepd
    completes --gres=gpu:2 -c4 <<<"rankfit run -- $QUICK"
    shows "rankfit: duty"
    take "$JOB"
    equal "$(figure '.state, .gpus, .cpus.planned, .cpus.granted')" "ended 2 null 4"
}

@test "under Mode=advise a job is measured as it is" {
    configure Mode=advise
    completes --dp-world-sizes=2 --dp-workers=3 --gres=gpu:2 -n2 <<<"srun $QUICK"
    take "$JOB"
    equal "$(figure '.gpus, .cpus.planned, .cpus.granted, .workers.planned, .epochs[0].world_size')" "2 null 2 3 2"
}

@test "auto takes the latest report of this training and folder, else the site's default, else an even share" {
    run -0 sbatch --test-only --dp-world-sizes=2 --dp-workers=auto --wrap=true
    shows "16 CPUs" "takes 8, a GPU's even share of the CPUs; no report of this training"
    configure DefaultWorkers=3
    run -0 sbatch --test-only --dp-world-sizes=2 --dp-workers=AUTO --wrap=true
    shows "6 CPUs" "takes 3, the site's default"
    batch --dp-world-sizes=1 --dp-workers=5 <<<"srun $QUICK --startup 1 --epochs 1 --steps 1"
    local learned=$JOB
    batch --dp-world-sizes=1 --dp-workers=7 <<<"srun true"
    run -0 srun --dp-world-sizes=2 --dp-workers=auto --dp-report=none sh -c 'printenv RANKFIT_WORKERS' job.sh
    shows "takes 5, as the report of job $learned suggests" $'\n5\n5'
    run -0 rankfit plan --dp-world-sizes=2 --dp-workers=auto
    shows "takes 5, as the report of job $learned"
    configure MaxCpusPerGpu=4 OnExcess=reject
    run -0 sbatch --test-only --dp-world-sizes=2 --dp-workers=auto job.sh
    shows "reduced to 4"
    mkdir elsewhere && cp job.sh elsewhere && cd elsewhere
    run -0 sbatch --test-only --dp-world-sizes=2 --dp-workers=auto job.sh
    shows "takes 3, the site's default"
}

@test "auto learns from the same training alone, however it is started and whatever its options are" {
    local -A jobs
    local id
    for pair in train:5 eval:2; do
        lines '#!/bin/sh' "srun $QUICK --startup 1 --epochs 1 --steps 1" >"${pair%:*}.sh"
        id=$(sbatch --parsable --job-name=same --export=HOME,XDG_STATE_HOME,PATH,PYTHONPATH,LD_LIBRARY_PATH \
            --dp-world-sizes=1 --dp-workers="${pair#*:}" "${pair%:*}.sh" --lr 0.1)
        eventually job_has_ended "$id"
        jobs[${pair%:*}]=$id
    done
    # The summaries alone are enough, and were written as the jobs ended.
    find "$XDG_STATE_HOME" -name '*.jsonl' -delete
    run -0 sbatch --test-only --dp-world-sizes=1 --dp-workers=auto "$PWD/train.sh" --lr 0.2 seed=3
    shows "as the report of job ${jobs[train]} suggests"
    run -0 sbatch --test-only --dp-world-sizes=1 --dp-workers=auto --wrap='srun -n1 sh ./eval.sh'
    shows "as the report of job ${jobs[eval]} suggests"
    run -0 rankfit plan --dp-world-sizes=1 --dp-workers=auto
    hides "as the report"
}

@test "memory that is used up is warned of" {
    completes --dp-world-sizes=1 --dp-workers=1 --mem=100M <<<"srun $TRAINEE --shared-mib 100 --steps 10"
    shows "Memory was overdrawn"
    take "$JOB"
    holds '.suggested_options | any(test("^--mem=1[3-9][0-9]M$"))'
}

@test "programs that follow each other do not add up their memory, and a late rank keeps its CPU time" {
    late="$TRAINEE --shared-mib 200 --startup 1 --workers 0"
    completes --dp-world-sizes=1 <<<"$late --no-progress; $late; $late; srun $late"
    take "$JOB"
    holds '.memory.peak_bytes / 1048576 | . > 200 and . < 300'
    # But for its sleep, a rank's start-up is time on a CPU or in wait for one.
    holds '[.worlds[].ranks[]] | length == 3 and
        all(.own.cpu_seconds + .own.cpu_wait_seconds > (.first_batch_seconds - 1) / 4)'
}

@test "a side step beside the ranks adds no GPU time" {
    completes --dp-world-sizes=2 <<<"srun --overlap sleep 2 & srun --overlap $QUICK --steps 80; wait"
    take "$JOB"
    holds '.ledger.total - 2 * .seconds | fabs < 1e-3'
}

@test "another cluster's job of the same number is named as such" {
    completes --dp-world-sizes=1 <<<true
    take "$JOB"
    holds '.warnings == []'
    mv "$XDG_STATE_HOME"/rankfit/job-* "$XDG_STATE_HOME/rankfit/job-$JOB-other"
    take "$JOB"
    holds '.warnings[0] | test("these are another.s, from .*-other")'
}

@test "a search has a report by rung and candidate, under each executor" {
    cat >candidate <<EOF
#!/bin/sh
$QUICK && echo 1 >"\$RANKFIT_CHECKPOINT_DIR/state" && echo "{\"loss\": \$1}" >"\$RANKFIT_RESULT"
EOF
    chmod +x candidate
    for executor in local slurm_allocation slurm; do
        cat >s.yaml <<EOF
name: sweep
command: [./candidate]
objective: {metric: loss, mode: min}
algorithm: {rungs: [1, 3]}
resources: {gpus: 2, workers: 1, strategy: even_share, global_batch_size: 4, micro_batch_size: 2}
executor: {type: $executor, output_dir: $executor}
candidates: [{name: "<b>good", args: [1]}, {name: bad, args: [2]}]
EOF
        if [[ $executor == slurm_allocation ]]; then
            completes --dp-search=s.yaml <<<"rankfit search s.yaml"
        else
            RANKFIT_BACKEND='' run -0 rankfit search s.yaml
        fi
        equal "$(grep -c '^rankfit: duty' <<<"$output")" 1
        take "$executor"
        equal "$(figure '.kind, .title, [.rungs[].target], ([.worlds[] | [.rung, .series, .world_size]] | sort)')" \
            'search search sweep [1,3] [[1,"<b>good",1],[1,"bad",1],[2,"<b>good",2]]'
        holds '([.rungs[].ledger.compute] | add) - .ledger.compute | fabs < 1e-4'
        run -0 rankfit prune --older-than=0h
        shows "a search's report needs them"
        take "$executor"
        equal "$(figure '.worlds | length')" 3
        rankfit report --html page.html "$executor"
        grep -q '&#60;b&#62;good' page.html
    done
    mv local moved
    run -0 rankfit prune --older-than=0h
    take moved
    equal "$(figure '.worlds | length')" 3
}

@test "where records cannot be written, the training runs all the same" {
    touch file
    HOME=$PWD/file XDG_STATE_HOME=$PWD/file completes --dp-world-sizes=1 \
        <<<"srun $QUICK && rankfit run -- $QUICK && echo trained"
    shows trained "there will be no report"
    XDG_STATE_HOME=$PWD/file completes --dp-world-sizes=2 <<<"srun true; srun true"
    equal "$(grep -c "no report: cannot make a folder in $PWD/file/rankfit: Not a directory" <<<"$output")" 1
    XDG_STATE_HOME=$PWD/file run -0 srun --dp-world-sizes=2 true
    equal "$(grep -c "there will be no report" <<<"$output")" 1
    run -0 bash -c "ulimit -f 0; srun --dp-world-sizes=1 $QUICK 2>&1 | cat; exit \${PIPESTATUS[0]}"
}

@test "on a full disk a job says that it has no records, and no older job passes for it" {
    ((EUID == 0)) || skip "only root can mount a small file system"
    unshare --mount true || skip "this machine gives no mount namespace"
    cat >scene <<'EOF'
srun --quiet --dp-world-sizes=1 true
srun --dp-world-sizes=1 sh -c '! cat /dev/zero >"$XDG_STATE_HOME/filler" 2>/dev/null'
rankfit report --json
srun --dp-world-sizes=2 echo trained
rankfit report
echo "status $?"
rankfit prune --older-than=0h
EOF
    mkdir "$XDG_STATE_HOME"
    # The daemons must see the mount, so this has a cluster of its own.
    run unshare --mount sh -c 'mount -t tmpfs -o size=256k small "$XDG_STATE_HOME" &&
        exec "$0" --nodes=1 -- sh scene' "$ROOT/contrib/sandbox" 3>&-
    shows "status 2" "removed the records of"
    shows trained "records stop early: cannot write in" "A later job may have no records" \
        "has no records, as none can be written in $XDG_STATE_HOME/rankfit/: No space left on device"
    equal "$(grep -c "there will be no report: cannot write in .*: No space left" <<<"$output")" 1
}
