#!/usr/bin/env bats
# tests/gpu/run and its benchmark work. Here they run on the stand-in, so they prove no GPU.

load ../infra/workstation
load ../runtime/runtime

gpu_run() {
    CFLAGS="-O0 -g0" "$ROOT/tests/gpu/run" --seconds 1500 --build "$BATS_FILE_TMPDIR/build" "${@:---brief}"
}

# has_rows COUNT PATTERN: of a table, each beginning with the pattern and going on with figures.
has_rows() {
    equal "$(grep -cE "^\| ($2)( \| [0-9.]+%?( missed)?){3,}" <<<"$output")" "$1"
}

# Three collectives, blocking and queued, at three sizes.
has_timed_everything() {
    has_rows 18 '(all-reduce|broadcast|all-gather), (blocking|queued)'
}

@test "without a GPU it says so, and fails" {
    local home
    need_nccl_backend
    CUDA_VISIBLE_DEVICES='' run -1 gpu_run
    shows "there is no GPU to test on (CUDA reports: " "nothing has run"

    # It has built against the NCCL that comes with PyTorch.
    home=$(python3 -c 'import nvidia.nccl as package; print(package.__path__[0])')
    LD_LIBRARY_PATH='' run -0 ldd "$BATS_FILE_TMPDIR/build/lib/librankfit-nccl.so"
    shows "libnccl.so.2 => $home/lib/libnccl.so.2"
}

@test "with one GPU, groups of one go through NCCL" {
    use_standin
    LD_LIBRARY_PATH+=:$ROOT/build/tests/lib/node
    CUDA_VISIBLE_DEVICES=0 NVML_STAND_IN_GPUS=0:sm=30,tensor=10,pids=1 run -0 gpu_run
    shows "utilisation 0.20, SM 0.30, tensor 0.10, " "process 1: utilisation 0.20, 256 MiB"
    shows "1 on nccl without shortcuts" "[the faults that need two GPUs]" "all passed on 1 x stand-in"
    shows "CUDA's GPU 0 (00000000...) is NOT NVML's GPU-0" "ok  stalled-stream-times-out"
    hides "2 on nccl"
    has_timed_everything
}

@test "a failure is named in the last line" {
    use_standin
    CUDA_VISIBLE_DEVICES=0 STANDIN_FAULT=no-memory run -1 gpu_run
    shows "failed on 1 x stand-in, not a GPU: [conformance, 1 ranks] [float8 kernels] [benchmark]"
}

@test "what has no time left fails" {
    use_standin
    CUDA_VISIBLE_DEVICES=0 run -1 gpu_run --brief --seconds 1
    shows "[NVML: out of time]" "[benchmark: out of time]"
}

@test "with two GPUs it runs the faults too, and a rehearsal runs PyTorch on the CPU" {
    use_standin
    # Compiling for the CPU would take a minute.
    TORCH_COMPILE_DISABLE=1 CUDA_VISIBLE_DEVICES=0,1 run -0 gpu_run --rehearse
    shows "conformance, 2 ranks" "ok  killed-rank" "ok  watchdog" "all passed on 2 x stand-in"
    shows "ok  all-gather-sends-a-quarter" "[PyTorch on a GPU]"
    shows "ok  workers_leave_their_parent_alone on cpu" "ok  ddp: duty" "| as 256 tensors"
    has_timed_everything
    has_rows 3 'all-reduce|broadcast|all-gather'
    has_rows 8 '(cast|decode) b?float(16|32) e(4m3|5m2)'
    has_rows 1 rehearsal
}
