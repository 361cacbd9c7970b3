#!/usr/bin/env bats
# What a user hears while a job runs: its notices, and rankfit report --watch.
# shellcheck disable=SC2016 # the tasks expand these

load ../../infra/cluster
load report

setup_file() {
    start_cluster --rankfit-conf ReportOn=gpu
}

# `train starved` waits for data, and `train hung` stands still, until there is a file "stop".
setup() {
    cd "$BATS_TEST_TMPDIR" || return
    fresh_reports
    cat >train <<'EOF'
#!/usr/bin/env python3
import os, sys, time, rankfit

def batches():
    while not os.path.exists("stop"):
        time.sleep(0.25 if sys.argv[1] == "starved" else 0)
        yield

for step, _ in enumerate(rankfit.progress(batches())):
    time.sleep(0.02)
    if sys.argv[1] == "hung" and step == 20:
        open("release").close()
EOF
    chmod +x train
}

teardown() {
    touch stop
    [[ ! -p release ]] || : <>release
    scancel --quiet --user="$(id -un)"
    eventually cluster_is_idle
}

STARVED='^rankfit: .*Waiting for data took'

# tell FOLDER FILE: as a monitor does.
tell() {
    rm -f "$1/notice-looked"
    rankfit tell-notices "$1" summary 3>>"$2"
}

tells() {
    tell "$@" && grep -q "$STARVED" "$2"
}

@test "idle GPUs, a hang and a starved loader are told while the job runs, each once" {
    mkfifo release
    RANKFIT_REPORT=quiet sbatch --output=quiet --gres=gpu:1 --wrap='./train starved'
    quiet=$(last_job JobId)
    sbatch --output=script --gres=gpu:1 --nodes=2 --wrap='srun -N1 -n1 ./train starved'
    srun --gres=gpu:1 ./train hung 2>step 3>&- &
    clients=($!)
    salloc --quiet --gres=gpu:2 -n2 sh -c \
        'for _ in 1 2; do srun --exact -n1 --gres=gpu:1 --mem=100M ./train starved & done; wait' 2>shell 3>&- &
    clients+=($!)
    CUDA_VISIBLE_DEVICES=0 rankfit run --dp-workers=0 -- ./train starved 2>worlds 3>&- &
    clients+=($!)
    rankfit measure -- ./train starved 2>measured 3>&- &
    clients+=($!)

    for file in script shell worlds measured; do
        PATIENCE_SECONDS=300 eventually grep -qs "$STARVED" $file
    done
    eventually grep -q '^rankfit: No progress.* at train:12' step
    eventually grep -q '^rankfit: GPUs stand idle' script
    for folder in "$XDG_STATE_HOME"/rankfit/*; do
        [[ $folder == */job-$quiet-* ]] || tell "$folder" again
    done
    equal "$(cat again script shell worlds measured | grep -c "$STARVED")" 4
    equal "$(cat again step | grep -c 'No progress') $(<quiet)" "1 "

    # The quiet job's notice is still to be told, and waits for the end of a line.
    folder=$(echo "$XDG_STATE_HOME/rankfit/job-$quiet-"*)
    printf 'half a ' >torn
    tell "$folder" torn
    echo line >>torn
    eventually tells "$folder" torn
    [[ $(<torn) == $'half a line\nrankfit: '* ]]

    touch stop
    : >release
    wait "${clients[@]}"
}

@test "--watch follows a job from the queue to its end" {
    RANKFIT_REPORT=quiet submit --hold --gres=gpu:1 <<<'./train starved'
    rankfit report --watch >followed 3>&- &
    watcher=$!
    eventually grep -qs "job $JOB is waiting to start (JobHeldUser)" followed
    scontrol release "$JOB"
    eventually grep -q running followed
    run -254 /usr/bin/python3 -B "$ROOT/tests/contrib/on_terminal.py" $'\e[2J' '' $'\e[2J' $'\x03' -- \
        env --default-signal TERM=xterm rankfit report --watch "$JOB"
    shows running
    touch stop
    wait "$watcher"
    run -0 rankfit report "$JOB"
    equal "$(tail -n "$(wc -l <<<"$output")" followed)" "$output"
    equal "$(grep -c 'waiting to start (JobHeldUser)' followed) $(grep -c $'\e' followed)" "1 0"
    equal "$(rankfit report --watch "$JOB")" "$output"

    earlier=("$XDG_STATE_HOME/rankfit/job-$JOB"-*)
    RANKFIT_REPORT=none submit --gres=gpu:1 <<<'exec sleep 3000'
    cp -r "${earlier[0]}" "$XDG_STATE_HOME/rankfit/job-$JOB-elsewhere"
    rankfit report --watch "$JOB" >second 3>&- &
    watcher=$!
    eventually grep -qs "runs, and has no records so far" second
    kill "$watcher"

    run -2 rankfit report --watch 999999
    shows "no records of job 999999"
    run -2 rankfit report --watch --json
    shows "leave out either it or --json"
}
