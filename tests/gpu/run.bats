#!/usr/bin/env bats
# tests/gpu/run and its benchmark work. Here they run on the stand-in, so they prove no GPU.

load ../infra/workstation
load ../runtime/runtime

gpu_run() {
    CFLAGS="-O0 -g0" "$ROOT/tests/gpu/run" --brief --build "$BATS_FILE_TMPDIR/build"
}

# Three collectives, blocking and queued, at three sizes.
has_timed_everything() {
    equal "$(grep -cE '^(all-reduce|broadcast|all-gather) +(blocking|queued)( +[0-9.]+){4}$' \
        <<<"$output")" 18
}

@test "without a GPU it says so, and fails" {
    need_nccl_backend
    CUDA_VISIBLE_DEVICES='' run -1 gpu_run
    shows "there is no GPU to test on (CUDA reports: " "nothing has run"
}

@test "with one GPU, groups of one go through NCCL" {
    use_standin
    LD_LIBRARY_PATH+=:$ROOT/build/tests/lib/node
    CUDA_VISIBLE_DEVICES=0 NVML_STAND_IN_GPUS=0:sm=30,tensor=10,pids=1 run -0 gpu_run
    shows "utilisation 0.20, SM 0.30, tensor 0.10, " "process 1: utilisation 0.20, 256 MiB"
    shows "1 on nccl without shortcuts" "fault cases need two" "all passed on 1 x stand-in"
    hides "2 on nccl"
    has_timed_everything
}

@test "with two GPUs it runs the faults too" {
    use_standin
    CUDA_VISIBLE_DEVICES=0,1 run -0 gpu_run
    shows "conformance, 2 ranks" "ok  killed-rank" "ok  watchdog" "all passed on 2 x stand-in"
    shows "ok  all-gather-sends-a-quarter"
    has_timed_everything
}

@test "it builds against the NCCL that comes with PyTorch" {
    use_standin
    local home
    home=$(python3 -c 'import nvidia.nccl as package; print(package.__path__[0])')
    NCCL_HOME=$home CUDA_VISIBLE_DEVICES='' run -1 gpu_run
    shows "there is no GPU to test on"
    LD_LIBRARY_PATH='' run -0 ldd "$BATS_FILE_TMPDIR/build/lib/librankfit-nccl.so"
    shows "libnccl.so.2 => $home/lib/libnccl.so.2"
}

@test "a failure is named in the last line" {
    use_standin
    CUDA_VISIBLE_DEVICES=0 STANDIN_FAULT=no-memory run -1 gpu_run
    shows "failed on 1 x stand-in, not a GPU: [conformance, 1 ranks] [float8 kernels] [benchmark]"
}
