#!/usr/bin/env bats
# rankfit measure, outside Slurm.
# bats file_tags=quick
# shellcheck disable=SC2016 # the commands expand these

load ../../infra/workstation
load ../report/report

fresh() {
    fresh_reports
    export PYTHONPATH=$ROOT/build/python
}

on_terminal() {
    /usr/bin/python3 -B "$ROOT/tests/contrib/on_terminal.py" "$@"
}

@test "a command is measured, and its summary comes last" {
    fresh
    CUDA_VISIBLE_DEVICES=2,3 run -0 rankfit measure -- "$TRAINEE" --steps 3 --cpu 0.03
    [[ ${lines[0]} == "rankfit: duty "[0-9]* && ${lines[-1]} == *'more in `rankfit report`' ]]
    take
    equal "$(figure '.state, .gpus, .workers.planned, (.worlds[].ranks | length)')" "ended 2 null 1"
    holds '.cpus.used * .seconds > 0.15'
    RANKFIT_REPORT=quiet run -0 rankfit measure -- "$TRAINEE" --steps 1
    equal "$output" ""
    take
    equal "$(figure '.state, .gpus, (.epochs | length)')" "ended null 2"
}

@test "the command has its variables, descriptors, CPUs, group and signals, and the probe" {
    look='grep -E "^(Sig[BI]|Cpus_allowed:|NSpgid|NSsid)" /proc/self/status; ls /proc/self/fd; cat
        env | grep -vE "^(_|RANKFIT_RECORDS|SLURM_RANKFIT_MEASURED)=" | sed "s,=/.*/rankfit-probe:,=," | sort'
    set -- env --ignore-signal=CHLD,HUP --block-signal=USR2 PYTHONPATH=/own
    equal "$("$@" rankfit measure -- bash -c "$look" <<<typed 7</dev/null)" \
        "$("$@" bash -c "$look" <<<typed 7</dev/null)"
    run -0 "$@" rankfit measure -- bash -c 'ls "${PYTHONPATH%:/own}/sitecustomize.py" "$RANKFIT_RECORDS"'
    RANKFIT_REPORT=none run -0 "$@" rankfit measure -- sh -c 'echo $PYTHONPATH $RANKFIT_RECORDS'
    equal "$output" /own
}

@test "it ends as the command does" {
    run -7 rankfit measure -- sh -c 'exit 7'
    run -0 /usr/bin/python3 -c 'import subprocess as s, sys; print(s.call(sys.argv[1:]))' \
        rankfit measure -- sh -c 'kill -SEGV $$'
    equal "$output" -11
    fresh
    run -127 rankfit measure -- ./missing
    equal "$output" "rankfit: error: cannot start './missing': No such file or directory"
    run -126 rankfit measure -- "$PWD"
    run -2 rankfit measure
    XDG_STATE_HOME=/dev/null/state run -3 rankfit measure -- sh -c 'exit 3'
    shows "there will be no report"
}

@test "a signal comes once, whether it is sent to rankfit or to the group" {
    mkfifo silent
    setsid rankfit measure -- bash -c 'trap "echo one" USR1; trap "echo all" USR2; trap "exit 5" TERM
        echo $$; while :; do read -rt 0.05; done' >out <>silent 3>&- &
    eventually has_lines 1 out
    kill -USR2 -- -$!
    eventually has_lines 2 out
    kill -USR1 $!
    eventually has_lines 3 out
    kill $!
    wait $! || status=$?
    equal "$status $(tail -n +2 out | xargs)" "5 all one"

    rankfit measure -- sh -c 'echo $$; exec sleep 600' >pid 3>&- &
    eventually has_lines 1 pid
    kill -KILL $!
    eventually has_ended "$(<pid)"
}

@test "on a terminal the command reads, stops, goes on and is interrupted" {
    echo 'test -t 1 && echo ready; read -r word; echo "got $word"; read -r word' >program
    run -0 on_terminal 'go>' $'rankfit measure -- sh program\n' ready $'\x1a' 'go>' $'fg\n' \
        'sh program' $'this\n' 'got this' $'\x03' 'go>' $'echo status $?; exit 0\n' \
        -- env --default-signal PS1='go>' HISTFILE= bash --norc --noediting
    shows Stopped "status 130"
}

@test "a report says why PyTorch has had no probe" {
    fresh
    mkdir module && touch module/sitecustomize.py
    truncate --size=4096 libtorch_python.so
    # It maps a file of that name, and works until the monitor has seen it.
    cat >program.py <<'EOF'
import glob, mmap, os, time
with open("libtorch_python.so", "r+b") as file, mmap.mmap(file.fileno(), 0):
    while not any("no_probe" in open(path).read() for path in glob.glob(os.environ["RANKFIT_RECORDS"] + "/monitor-*")):
        sum(range(200000))
        time.sleep(0.02)
EOF
    run -0 rankfit measure -- sh -c 'PYTHONPATH=. python3 program.py'
    shows "has replaced PYTHONPATH"
    run -0 rankfit measure -- python3 -uI program.py
    shows "started with -E, -I or -S"
    run -0 rankfit measure -- sh -c 'PYTHONPATH=module:$PYTHONPATH python3 -s program.py'
    shows "Another sitecustomize stands before"
}

@test "the probe does not measure in a job that has only inherited it" {
    look='python3 -c "import _rankfit_probe as probe; print(probe.is_measuring)"'
    run -0 rankfit measure -- sh -c "$look; SLURM_JOB_ID=7 $look"
    equal "$(xargs <<<"$output")" "True False"
}

@test "inside itself, and around rankfit run, it counts nothing twice" {
    fresh
    run -0 rankfit measure -- sh -c 'PYTHONPATH=$0 rankfit measure -- sh -c "echo \$PYTHONPATH; $TRAINEE --steps 6"
        rankfit run --dp-workers=1 -- "$TRAINEE" --steps 2' "$PYTHONPATH"
    shows "/rankfit-probe:$PYTHONPATH"$'\n'
    equal "$(grep -c '^rankfit: duty' <<<"$output")" 1
    equal "$(find "$XDG_STATE_HOME/rankfit" -name 'run-*' | wc -l)" 1
    take
    equal "$(figure '.worlds[].ranks | length')" "1 1"
}
