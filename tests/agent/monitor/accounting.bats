#!/usr/bin/env bats
# What the monitor counts, against what the processes are known to use.
# bats file_tags=quick

load ../../infra/workstation
load ../../lib/report/report
load beside

# measure COMMAND...: as one rank, whose part of the report it leaves in REPORT.
measure() {
    fresh_reports
    PYTHONPATH=$ROOT/build/python run -0 rankfit run --dp-world-sizes=1 --dp-workers=2 -- "$@"
    take
    # shellcheck disable=SC2034 # `holds` reads it
    REPORT=$(figure '.worlds[0].ranks[0]')
}

@test "a worker's CPU time and bytes are the workers', behind a wrapper too" {
    head -c 5M /dev/zero >data
    measure sh -c '"$@"; true' - "$TRAINEE" --cpu 0.05 --read data --steps 10
    # Each worker is up to two batches ahead.
    holds '.workers | .observed == 2 and .cpu_seconds > 0.95 and .cpu_seconds < 1.6'
    holds '.workers.bytes_read / 5242880 | . >= 20 and . < 26'
    holds '.own | .cpu_seconds < 0.9 and .bytes_read < 20971520'
}

@test "so is what a worker does just before it and its rank end" {
    measure sh -c '"$@"; true' - python3 -c '
import glob, os, time
if not os.fork():
    records = os.environ["RANKFIT_RECORDS"] + "/monitor-*"
    while not any("\"workers\":1}" in open(name).read() for name in glob.glob(records)): time.sleep(0.02)
    os.read(os.open("/dev/zero", os.O_RDONLY), 20 << 20)
    os._exit(0)
os.wait()
os._exit(0)'
    holds '.workers.bytes_read >= 20971520 and .own.bytes_read < 20971520'
}

@test "workers that come and go between two samples are counted once" {
    measure python3 -c '
import os, time
def work(seconds):
    if not os.fork():
        while time.process_time() < seconds: pass
        os._exit(0)
    os.wait()
work(0.6)
for _ in range(40): work(0.02)'
    holds '.workers | .observed == 1 and .cpu_seconds > 1.3 and .cpu_seconds < 1.6'
}

@test "pages that workers share with their rank count once" {
    measure "$TRAINEE" --shared-mib 200 --workers 4 --steps 10
    holds '.peak_memory_bytes / 1048576 | . > 200 and . < 300'
}

@test "threads named as loaders are workers, and a helper program is none" {
    measure python3 -c '
import ctypes, subprocess, threading, time
def load():
    ctypes.CDLL(None).prctl(15, b"loader")
    while time.thread_time() < 0.3: time.sleep(0.001); sum(range(20000))
    done.wait()
done = threading.Event()
threads = [threading.Thread(target=load) for _ in range(3)]
for thread in threads: thread.start()
subprocess.run(["sleep", "1"])
while time.process_time() < 0.9: time.sleep(0.1)
time.sleep(1)
done.set()'
    holds '.workers | .observed == 3 and .cpu_seconds > 0.7'
}

@test "a run on a workstation ends with its summary, and is running until then" {
    fresh_reports
    rankfit run --dp-world-sizes=2 -- sh -c 'until [ -e finish ]; do sleep 0.05; done' 2>printed 3>&- &
    eventually has_records monitor
    take
    equal "$(figure '.kind, .title, .state, .job_id, .gpus')" "run run sh running null 2"
    touch finish
    wait $!
    take
    equal "$(figure .state)" ended
    equal "$(tail -1 printed)" 'rankfit: more in `rankfit report`'
    equal "$(stat -c %a "$XDG_STATE_HOME/rankfit")" 700
}

@test "a full disk costs records, and never the training" {
    unshare --user --map-root-user --mount true || skip "this machine has no user namespaces"
    fresh_reports
    mkdir small
    XDG_STATE_HOME=$PWD/small PYTHONPATH=$ROOT/build/python run -0 unshare --user --map-root-user --mount sh -c '
        mount -t tmpfs -o size=64k none small && ! head -c 1M /dev/zero >small/filler 2>/dev/null &&
        rankfit run --dp-world-sizes=2 -- "$TRAINEE" --steps 3 && echo trained &&
        rm small/filler && rankfit run --dp-world-sizes=1 -- sh -c "
            cat /dev/zero >small/filler 2>/dev/null; sleep 0.5; rm small/filler; exec \$TRAINEE --steps 3" &&
        rankfit report --json | jq -c "[.epochs[1].samples, .worlds[0].ranks[0].exit_status]"'
    shows trained
    equal "${lines[-1]}" "[12,0]"
}

@test "a rank that rankfit stops for another's failure has not failed" {
    fresh_reports
    run ! rankfit run --dp-world-sizes=2 -- sh -c '[ $RANK = 0 ] || { trap "exit 1" TERM; eval "$HOLD"; }
        until [ -e up ]; do sleep 0.1; done; exit 3'
    recorded 'world-*'
    equal "$(figure '[.exit[] | [.status, .stopped]] | sort')" "[[1,1],[3,0]]"
}

@test "a worker that only sleeps is active, and one that waits for its queue is not" {
    fresh_reports
    rankfit run --dp-world-sizes=1 -- python3 -ISc '
import os, signal, time
workers = []
for wait in (lambda: time.sleep(3000), lambda: os.read(os.pipe()[0], 1)):
    workers.append(os.fork() or wait())
os.system(os.environ["HOLD"])
for pid in workers: os.kill(pid, signal.SIGKILL)' 3>&- &
    eventually has_recorded 'world-*' '.sample[-3:] | length == 3 and .[0].workers == 2 and
        ((.[2].active_seconds - .[0].active_seconds) / (.[2].until - .[0].until) - 1 | fabs < 0.01)'
    touch finish
    wait $!
}

# watch_gpus VARIABLE=VALUE...: leaves in REPORT the GPUs of a rank, which has a process on the third.
watch_gpus() {
    fresh_reports
    rm -rf finish "$XDG_STATE_HOME"
    env LD_LIBRARY_PATH="$NVML_STAND_IN" NVML_STAND_IN_GPUS="@$PWD/gpus" "$@" rankfit run --dp-world-sizes=1 -- \
        sh -c 'echo "2:pids=$$,sm=30,model=$MODEL" >new; mv new gpus; eval "$HOLD"' 3>&- &
    eventually has_recorded 'world-*' '.gpu and (.sample | length > 3)'
    touch finish
    wait $!
    recorded 'world-*'
}

@test "a slice, an old driver, and GPUs that CUDA counts otherwise (on the NVML stand-in)" {
    local figures='.gpu[] | [.uuid, .slice, (.seconds, .sm_seconds, .used_seconds, .joules | . != null)]'
    echo 2:model=1 >gpus
    watch_gpus CUDA_VISIBLE_DEVICES=0 MODEL=1
    equal "$(figure '.gpu[].uuid')" GPU-2
    watch_gpus CUDA_VISIBLE_DEVICES=MIG-2
    equal "$(figure "$figures")" '["MIG-2",1,false,true,true,false]'
    ln -s "$NVML_STAND_IN/libold-nvml.so" libnvidia-ml.so.1
    watch_gpus CUDA_VISIBLE_DEVICES=2 LD_LIBRARY_PATH="$PWD"
    equal "$(figure "$figures")" '["GPU-2",0,true,false,false,false]'
}

@test "a fork that becomes another program was no worker" {
    fresh_reports
    # The python3 on PATH may be a shim, whose own children can pass for workers in a first sample.
    rankfit run --dp-world-sizes=1 -- /usr/bin/python3 -ISc '
import os, time
if not os.fork():
    while time.process_time() < 0.2: pass
    while not os.path.exists("become"): time.sleep(0.05)
    os.execvp("sh", ["sh", "-c", os.environ["HOLD"]])
os.wait()' 3>&- &
    eventually has_recorded 'world-*' '.sample[-1].worker_cpu > 0.15'
    touch become
    eventually has_recorded 'world-*' '.sample[-1] | .worker_cpu < 0.05 and .cpu > 0.15'
    touch finish
    wait $!
    recorded 'world-*'
    holds '.sample[-1].worker_cpu < 0.05'
}
