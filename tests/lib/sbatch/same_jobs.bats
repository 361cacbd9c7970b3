#!/usr/bin/env bats
# Each scene runs with the plugins and through rankfit sbatch, and must show the same on both.
# shellcheck disable=SC2016,SC2030,SC2031,SC2317 # the jobs expand these; `same` runs each scene

load ../../infra/cluster
load ../../infra/search
load ../report/report
load both

setup_file() {
    start_both
}

export RANK_LINE='echo "> $RANK/$WORLD_SIZE $LOCAL_RANK $CUDA_VISIBLE_DEVICES $RANKFIT_WORKERS"'
export QUICK="$TRAINEE --step 0.01 --steps 3 --workers 0"

# The plugin speaks through srun, which adds that a plugin has failed. It also takes a task count that
# sbatch has derived for the user's.
without_sruns_frame() {
    grep -v 'spank\|Plugin stack' | sed 's/^srun: //; s/^error: rankfit:/rankfit: error:/' |
        sed 's/ in place of their count//' | LC_ALL=C sort
}

# All variables of the script and of each task, less the values that no two jobs share and what only
# a job of rankfit sbatch has.
variables_of() {
    local unique='JOB_?ID|SLUID|PID|PORTS?|TIME|CONF|CLUSTER|SECRET|RECORDS|MEASURED|GUARD|EXPORTED|PMI'
    local own='PATH|_|SIDE|SHLVL|OLDPWD|RANKFIT_SCRIPT|SLURM_RANKFIT_STEP|SLURM_TASK_PROLOG'
    job "$@" <<'SCRIPT' 2>&1 | without_sruns_frame
env -0 >script.env
srun sh -c 'env -0 >task$SLURM_PROCID.env'
SCRIPT
    grep -z '' ./*.env | tr '\n\0' ' \n' | grep -vE "^[^:]*:($own|BATS_\w*)=" |
        sed -E "s/^([^=]*($unique)\w*)=.*/\1/; s/;job=[0-9]+//; s,\w+/rankfit-probe,," | LC_ALL=C sort
    rm ./*.env
}

@test "a job that rankfit lays out has the same plan, size and variables" {
    scene() {
        variables_of --dp-world-sizes=8 --dp-workers=6 --dp-global-batch=64
        variables_of --dp-world-sizes=4 --dp-workers=3 -n4 --gpus-per-task=1 --gpu-bind=map_gpu:3,2,1,0
        variables_of --dp-world-sizes=8 --dp-workers=2 --ntasks-per-node=1
        variables_of --dp-world-sizes=2,2 --dp-workers=2
    }
    same scene
    shows "sbatch: rankfit: 48 CPUs = 48 loader (8 ranks x 6 workers), on 2 nodes x 4 GPUs" \
        "NumNodes=2 NumCPUs=48 NumTasks=8" task7.env:RANK=7 task1.env:PET_NODE_RANK=1 \
        "--gpu-bind is dropped" "srun cannot start this job's 2 worlds"
}

@test "so has a job that keeps its tasks" {
    scene() {
        variables_of --gres=gpu:4 --dp-workers=6
        variables_of --ntasks=4 --gpus-per-task=1 --dp-workers=auto --dp-loader=force
        variables_of --gpus=6 --dp-workers=4
        variables_of -N2 -n8 --gres=gpu:4 --dp-workers=2
        variables_of --gpus=4 --gpus-per-task=1 --cpus-per-gpu=1 --dp-workers=3
        variables_of --dp-workers=6
    }
    same scene
    shows "NumNodes=1 NumCPUs=24 NumTasks=1" "script.env:RANKFIT_LOADER=mode=set;workers=6;auto=0" \
        "mode=force;workers=8;auto=1" "the job goes in as it is: the request names no GPUs"
    hides :RANK=
}

@test "steps get the same ranks and CPUs, and the same are refused" {
    scene() {
        lines '#!/bin/sh' 'echo "> torchrun $PET_NODE_RANK/$PET_NNODES $PET_NPROC_PER_NODE"' >torchrun
        chmod +x torchrun
        job --dp-world-sizes=8 --dp-workers=6 <<'SCRIPT' | without_sruns_frame
srun --exact -c 1 --gpus-per-task=1 --job-name ranks sh -c "$RANK_LINE; [ \$RANK != 0 ] || $STEP_CPUS"
srun --label --dp-workers 2 sh -c '[ $RANK != 5 ] || echo "told $RANKFIT_WORKERS"'
srun -N1 -n1 sh -c 'echo "> helper ${RANK-none}"; squeue --noheader --steps="$SLURM_JOB_ID.$SLURM_STEP_ID" --format="step %j"'
srun ./torchrun train.py
srun ./torchrun --standalone train.py || echo "> refused"
srun --dp-world-sizes=2 true || echo "> not resized"
rankfit run -- sh -c '[ $RANK != 7 ] || echo "> run $RANK"'
SCRIPT
        job --gres=gpu:4 -c8 --dp-workers=6 <<'SCRIPT'
for flags in -c8 -c2 "-n4 -c2"; do
    echo "> $flags: $(srun $flags printenv SLURM_CPUS_ON_NODE | uniq -c | xargs)"
done
SCRIPT
    }
    same scene
    shows "> 7/8 3 0,1,2,3 6" $'\n48\n' "raised from 1 to 6" "5: told 2" "> helper none" "step sh" \
        "> torchrun 1/2 4" "> refused" "> not resized" "> run 7" "> -c2: 4 24" "> -n4 -c2: 4 8"
}

@test "the command line goes before variables, and those before the header" {
    scene() {
        export SBATCH_GRES=gpu:2
        lines '#!/bin/sh' '#SBATCH --gres=gpu:4 --dp-work 3 # --dp-workers=9' '' \
            '#SCRON --dp-workers=7' "#SBATCH -J 'a #name'" true '#SBATCH --dp-workers=8' >job.sh
        sbatch --test-only job.sh
        sbatch --test-only --time 5 --dp-workers 5 --comment words job.sh --dp-workers=1
        sbatch --test-only --gres gpu:1 --hold <job.sh
        sbatch --test-only --dp-world=2 --wrap 'true --dp-workers=1'
        sbatch --test-only --quiet job.sh
        JOB=$(sbatch --parsable --hold <(cat job.sh))
        squeue --noheader --jobs="$JOB" --format='%j, %C CPUs'
    }
    filtered() {
        scene 2>&1 | grep -v ' to start at '
    }
    same filtered
    shows "(2 ranks x 3 workers)" "(2 ranks x 5 workers)" "(1 rank x 3 workers)" \
        "(2 ranks x 8 workers)" "a #name, 6 CPUs"
}

@test "what is refused is refused in the same words, with the same status" {
    refusal() {
        local status=0
        sbatch "$@" 2>said || status=$?
        grep -vE 'submission failed: Invalid argument|Invalid --dp-|CPUs = ' said
        echo "status $status"
    }
    scene() {
        refusal --dp-world-sizes=5 --wrap=true
        refusal --dp-workers=many --wrap=true
        refusal --dp-world-sizes=2 --no-such-flag=1 --wrap=true
        refusal --dp-world-sizes=2 --time=soon --wrap=true
        refusal --dp-world-sizes=2 missing.sh
        printf '#!/bin/sh\r\n#SBATCH --dp-world-sizes=2\r\ntrue\r\n' >windows.sh
        refusal windows.sh
        printf '\xef\xbb\xbf#!/bin/sh\n#SBATCH --dp-world-sizes=2\ntrue\n' | refusal
        refusal --dp-world-sizes=2 </dev/null
    }
    same scene
    shows "use a world of 4 or 6" "DOS line breaks" "must start with #!" "script is empty" \
        "Unable to open file missing.sh"
    hides "status 0"
}

@test "a script keeps its interpreter, name, arguments, lines and folder, also if edited later" {
    scene() {
        local name="it's a \$(job) #1.py"
        cat >"$name" <<'SCRIPT'
#!/usr/bin/env python3
#SBATCH --dp-world-sizes=2 --hold
import os, re, subprocess, sys
print(sys.argv[1:], os.environ["SLURM_JOB_NAME"], os.path.basename(sys.argv[0]), sys._getframe().f_lineno)
shown = subprocess.check_output(["scontrol", "show", "job", os.environ["SLURM_JOB_ID"]], text=True)
print(re.search(r"Command=.*\.py", shown)[0], flush=True)
subprocess.run(["srun", "sh", "-c", os.environ["RANK_LINE"]], check=True)
sys.exit(3)
SCRIPT
        JOB=$(sbatch --parsable --output=job.out "$name" 'a  b' '' --dp-workers=1 '$HOME;"')
        echo 'edited' >"$name"
        scontrol release "$JOB"
        eventually job_has_ended "$JOB"
        sort job.out
        shape
        greet() { echo "> an exported function"; }
        export -f greet
        sbatch --quiet --wait --output=job.out --dp-world-sizes=1 \
            --wrap='echo $SLURM_JOB_NAME; exit 7' || echo "status $?"
        cat job.out
        job --dp-world-sizes=1 <<<greet
    }
    same scene
    shows "['a  b', '', '--dp-workers=1', '\$HOME;\"'] it's a \$(job) #1.py slurm_script 4" \
        "/SIDE/it's a \$(job) #1.py" "> 1/2 1" ExitCode=3:0 $'status 7\nwrap' "> an exported function"
}

@test "ranks start after PATH has changed, and under --export=NONE" {
    scene() {
        local srun
        srun=$(command -v srun)
        lines "0-1 sh -c '$RANK_LINE'" >programs
        job --dp-world-sizes=2 --dp-workers=3 <<SCRIPT
srun --multi-prog programs
PATH=${srun%/*}:\$PATH
srun sh -c "\$RANK_LINE; $QUICK"
srun -n1 sh -c 'echo "> helper \${RANK-none}"'
SCRIPT
        take "$JOB"
        figure '.worlds[-1].ranks[].rank'
        lines '#!/bin/bash -l' '#SBATCH --dp-world-sizes=2 --dp-workers=3' \
            "srun --exact /bin/sh -c '$RANK_LINE \$SLURM_CPUS_ON_NODE'" >login.sh
        JOB=$(sbatch --parsable --export=NONE --output=job.out login.sh)
        eventually job_has_ended "$JOB"
        grep '^>' job.out | sort
    }
    same scene
    equal "$(said | grep -c '^1/2 1 0,1 3$')" 2
    shows "> helper none" "> 1/2 1 0,1 3 6"
}

@test "an array's tasks and a requeued job have their ranks, and a nested job has none" {
    is_requeued() {
        [[ $(field "${JOB}_1" Restarts) == 1 ]] && job_is "${JOB}_1" PENDING
    }
    scene() {
        lines '#!/bin/bash' 'echo "> nested ${RANKFIT_WORKERS-none} ${RANKFIT_PLAN-none}"' \
            'srun sh -c "echo \"> nested \${RANK-none} \${RANKFIT_RECORDS-none}\""' >plain.sh
        lines '#!/bin/bash' '#SBATCH --dp-world-sizes=1 --dp-workers=5' 'srun sh -c "$RANK_LINE"' >sized.sh
        submit --dp-world-sizes=2 --dp-workers=1 --array=1-2 --requeue <<'SCRIPT'
srun sh -c 'echo "> $SLURM_ARRAY_TASK_ID.${SLURM_RESTART_COUNT-0} $RANK/$WORLD_SIZE"'
case $SLURM_ARRAY_TASK_ID.${SLURM_RESTART_COUNT-0} in
1.0) scontrol requeue "$SLURM_JOB_ID" && exec sleep 600 ;;
2.0) unset SLURM_NTASKS SLURM_NPROCS SLURM_NTASKS_PER_NODE
    for next in plain sized; do sbatch --quiet --output=job.out --open-mode=append $next.sh; done ;;
esac
SCRIPT
        eventually is_requeued
        sleep 2 # Restarted sooner, even a plain job dies of "Job credential revoked".
        scontrol update JobId="${JOB}_1" StartTime=now
        eventually cluster_is_idle
        grep '^>' job.out | sed 's/^\(> 0.1 0\) [0-9]/\1 GPU/' | sort
    }
    same scene
    equal "$(said | xargs -d '\n')" \
        "0/1 0 GPU 5 1.0 0/2 1.0 1/2 1.1 0/2 1.1 1/2 2.0 0/2 2.0 1/2 nested none none nested none none"
}

@test "signals reach the batch script and its group as in a plain job" {
    state_is() {
        [[ $(ps -o stat= -p "$(<pid)") == "$1"* ]]
    }
    scene() {
        submit --gres=gpu:1 --dp-workers=2 <<'SCRIPT'
(trap 'echo child USR2' USR2; trap 'echo child HUP' HUP; trap 'echo child USR1' USR1
    touch ready; until [[ -e stop ]]; do sleep 0.1; done) 2>/dev/null &
trap 'echo script USR1; kill -USR2 -- -$$' USR1
trap : USR2
trap 'echo script HUP' HUP
echo $$ >pid
until [[ -e stop ]]; do sleep 0.1; done 2>/dev/null
wait
trap - HUP && kill -HUP $$
SCRIPT
        eventually test -e ready -a -s pid
        for lines in 2 4; do
            scancel --batch --signal=USR1 "$JOB"
            eventually has_lines "$lines" job.out
        done
        scancel --full --signal=HUP "$JOB"
        eventually has_lines 6 job.out
        scancel --batch --signal=STOP "$JOB"
        eventually state_is T
        scancel --batch --signal=CONT "$JOB"
        touch stop
        eventually job_has_ended "$JOB"
        sort job.out | uniq -c | xargs
        shape
    }
    same scene
    shows "1 child HUP 2 child USR2 1 script HUP 2 script USR1" ExitCode=0:1
}

@test "a signal reaches each task once, and a cancelled job has its summary" {
    scene() {
        unset RANKFIT_REPORT
        cat >task <<'TASK'
#!/usr/bin/env python3
import signal
signal.signal(signal.SIGUSR1, lambda *_: print("> USR1", flush=True))
print("> ready", flush=True)
while True:
    signal.pause()
TASK
        chmod +x task
        submit --dp-world-sizes=2 --dp-workers=1 <<<'srun ./task'
        eventually has_lines 2 job.out
        scancel --signal=USR1 "$JOB"
        eventually has_lines 4 job.out
        scancel "$JOB"
        eventually job_has_ended "$JOB"
        grep '^>' job.out | xargs
        grep -o 'more in .rankfit report' job.out
        take "$JOB"
        figure '.diagnosis'
    }
    same scene
    shows "> ready > ready > USR1 > USR1" "more in"
    hides failed
}

@test "the ranks of a job that has been changed are refused, and a helper still starts" {
    scene() {
        submit --hold --dp-world-sizes=4 --dp-workers=1 <<'SCRIPT'
srun echo "> ranks" || srun -N1 -n1 echo "> helper"
SCRIPT
        scontrol update JobId="$JOB" NumNodes=2-2 NumTasks=8
        scontrol release "$JOB"
        eventually job_has_ended "$JOB"
        grep -oE '^>.*|was changed after.*' job.out
    }
    same scene
    shows "it has 2 nodes, and its 4 ranks were planned on 1"
    equal "$(said)" helper
}

@test "the report is the same, ends the output, and teaches auto" {
    scene() {
        unset RANKFIT_REPORT
        submit --dp-world-sizes=2 --dp-workers=5 --mem=1G <<<"srun $QUICK --startup 1 --epochs 1 --steps 1"
        eventually job_has_ended "$JOB"
        tail -n 1 job.out | tr -d 0-9
        take "$JOB"
        figure '.cpus.planned, .cpus.granted, .memory.granted_bytes, (.worlds[].ranks[] | .rank, .node, .gpu)'
        sbatch --test-only --dp-world-sizes=2 --dp-workers=auto job.sh 2>&1 | grep -o 'takes .* of job'
        submit --gres=gpu:2 -n2 --dp-workers=1 <<<"srun $QUICK --then 'os._exit(3)'"
        eventually job_has_ended "$JOB"
        take "$JOB"
        figure '.diagnosis'
        grep -o 'exited with status 3' job.out | uniq
        job --dp-world-sizes=1 --dp-report=none <<<'srun sh -c "echo \${RANKFIT_RECORDS-no records}"'
    }
    same scene
    shows 'more in `rankfit report `' "10 10 1073741824 0 node1" "takes 5, as the report of job" \
        $'failed\nexited with status 3' "no records"
}

@test "--dp-search sizes a job for its search, and the slurm executor submits its own" {
    scene() {
        for executor in slurm_allocation slurm; do
            rm -rf out
            EXECUTOR=$executor GPUS=4 RUNGS="1, 2" write_search "a, args: [2]" "b, args: [1]"
            if [[ $executor == slurm ]]; then
                rankfit search s.yaml &>searched || cat searched
            else
                job --dp-search=s.yaml <<<'rankfit search s.yaml &>searched'
            fi
            result '.winner, .rungs[].candidates[].world_size'
        done
    }
    same scene
    shows "on 1 node x 4 GPUs" JobState=COMPLETED $'b 2 2 4\nb 2 2 4'
}
