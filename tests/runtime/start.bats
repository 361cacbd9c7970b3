#!/usr/bin/env bats
# How a world starts on one machine, and what it says when it cannot.

load ../infra/workstation
load runtime

@test "NCCL is the default, and a process without rank variables is a world of one" {
    use_standin
    run -0 env -u RANKFIT_BACKEND "$HELLO"
    equal "$(said)" "$(greetings 1 1)"
}

@test "NCCL under rankfit run, two worlds side by side" {
    use_standin
    CUDA_VISIBLE_DEVICES=0,1,2,3,4 run -0 rankfit run --dp-world-sizes=3,2 -- "$HELLO"
    equal "$(said | cut -d' ' -f3-)" "$(greetings 3 3 && greetings 2 2)"
}

@test "NCCL under torchrun" {
    use_standin
    # The stand-in is for the ranks; torchrun loads PyTorch's own NCCL.
    LD_LIBRARY_PATH='' run -0 torchrun --standalone --nproc-per-node=3 --no-python \
        env LD_LIBRARY_PATH="$STANDIN" "$HELLO"
    equal "$(said)" "$(greetings 3 3)"
}

@test "NCCL takes its ranks from mpiexec, and from a PMI launcher's variables" {
    use_standin
    TORCHELASTIC_RUN_ID=$PWD run -0 "$LAUNCH" mpi 2 env RANKFIT_BACKEND=nccl MASTER_PORT=29500 "$HELLO"
    equal "$(said)" "$(greetings 2 2)"
    # shellcheck disable=SC2016
    run -0 "$LAUNCH" nccl 2 sh -c 'exec env -u RANK -u WORLD_SIZE -u LOCAL_RANK \
        PMI_RANK=$RANK PMI_SIZE=2 MPI_LOCALRANKID=$RANK MPI_LOCALNRANKS=2 "$HELLO"'
    equal "$(said)" "$(greetings 2 2)"
}

@test "the mesh comes from the environment" {
    use_standin
    RANKFIT_TENSOR_PARALLEL=2 RANKFIT_PIPELINE_PARALLEL=3 run -0 "$LAUNCH" nccl 6 "$HELLO"
    shows "rank 5 of 6 on nccl device 5, mesh 2x1x3"
    RANKFIT_TENSOR_PARALLEL=2 run -1 "$HELLO"
    shows "tensor parallel 2 x pipeline parallel 1 does not divide the 1 ranks"
}

@test "the backend uses the NCCL that the process has loaded" {
    need_nccl_backend
    local loaded=("$STANDIN"/lib{cudart,nccl}.so.*[0-9])
    run -0 "$LAUNCH" nccl 2 "$HELLO" "${loaded[@]}"
    equal "$(said)" "$(greetings 2 2)"
    STANDIN_FAULT=old-nccl run -1 "$HELLO" "${loaded[@]}"
    shows "has loaded NCCL version 21701"
}

@test "without a GPU the real CUDA runtime's words are passed on, and nothing falls back" {
    need_nccl_backend
    CUDA_VISIBLE_DEVICES='' run -1 "$HELLO"
    shows "status -2" "no usable GPU (CUDA reports: " "CUDA_VISIBLE_DEVICES is empty" \
        "RANKFIT_BACKEND=mpi"
    hides stand-in
    equal "$(said)" ""
}

@test "a GPU that is broken, absent or taken twice is named" {
    use_standin
    STANDIN_FAULT=broken-gpu run -1 "$HELLO"
    shows "no usable GPU" "GPU is broken"
    CUDA_VISIBLE_DEVICES=0,1 LOCAL_RANK=2 RANK=0 WORLD_SIZE=1 run -1 "$HELLO"
    shows "is to use GPU 2, but sees only 2"
    RANK=0 WORLD_SIZE=2 run -1 "$HELLO"
    shows "LOCAL_RANK is not set"
    CUDA_VISIBLE_DEVICES=0 run -1 "$LAUNCH" nccl 2 "$HELLO"
    shows "joining group 'world'" "Duplicate GPU"
}

@test "a failure on MIG slices says that they may be its cause" {
    use_standin
    CUDA_VISIBLE_DEVICES=MIG-1a2b run -1 "$LAUNCH" nccl 2 "$HELLO"
    shows "is a MIG slice" "ask for whole GPUs" "Duplicate GPU"
    CUDA_VISIBLE_DEVICES=MIG-1a2b run -0 "$HELLO"
}

@test "a setting in nccl.conf counts, unless the environment overrides it" {
    use_standin
    export NCCL_CONF_FILE=$BATS_TEST_TMPDIR/nccl.conf
    printf '%s\n' '#NCCL_COMM_BLOCKING=0' NCCL_COMM_BLOCKING_X=0 NCCL_COMM_BLOCKING={0x1,0} >"$NCCL_CONF_FILE"
    run -1 "$HELLO"
    shows "NCCL_COMM_BLOCKING=1, in $NCCL_CONF_FILE, would" "export NCCL_COMM_BLOCKING=0"
    NCCL_COMM_BLOCKING=0 run -0 "$HELLO"
}

@test "a rank that sees only its own GPU takes it" {
    use_standin
    # shellcheck disable=SC2016
    run -0 "$LAUNCH" nccl 2 sh -c 'CUDA_VISIBLE_DEVICES=$LOCAL_RANK exec "$HELLO"'
    equal "$(said)" "$(greetings 2 1)"
}

@test "bad variables are named, with the fix" {
    use_standin
    local settings words
    while IFS='|' read -r settings words; do
        # shellcheck disable=SC2086
        run -1 env $settings "$HELLO"
        shows "status -2" "$words"
    done <<'EOF2'
RANK=0|RANK is set but WORLD_SIZE is not
WORLD_SIZE=2|WORLD_SIZE is 2 but RANK is not set
RANK=2 WORLD_SIZE=2|RANK is '2'; set it to a whole number from 0 to 1
RANK=0 WORLD_SIZE=two|WORLD_SIZE is 'two'
RANK=0 WORLD_SIZE=2 LOCAL_RANK=0|the ranks need MASTER_ADDR
MASTER_PORT=70000|MASTER_PORT is '70000'
RANKFIT_TIMEOUT=0|RANKFIT_TIMEOUT is '0'
RANKFIT_TIMEOUT=10m|RANKFIT_TIMEOUT is '10m'
RANKFIT_CHECK=yes|RANKFIT_CHECK is 'yes'
RANKFIT_BACKEND=gloo|takes nccl or mpi
NCCL_COMM_BLOCKING=1|without a deadline; unset it
EOF2
}

@test "MPI: a world of one needs no launcher, and a larger one says that it does" {
    RANKFIT_BACKEND=mpi run -0 "$HELLO"
    equal "$(said)" "rank 0 of 1 on mpi device -1, mesh 1x1x1, sum 1"
    RANKFIT_BACKEND=mpi RANK=0 WORLD_SIZE=2 run -1 "$HELLO"
    shows "MPI did not start this process" "mpiexec -n 2"
}

@test "a rank that never comes is a timeout, on either backend" {
    # shellcheck disable=SC2016
    local only_first='[ "${RANK:-$OMPI_COMM_WORLD_RANK}" = 0 ] && exec "$HELLO"; exec sleep 600'
    RANKFIT_TIMEOUT=0.5 run ! "$LAUNCH" mpi 2 sh -c "$only_first"
    shows "status -5" "joining group 'world' as rank 0 of 2: MPI did not start in 0.5 s"
    use_standin
    RANKFIT_TIMEOUT=0.5 run ! "$LAUNCH" nccl 2 sh -c "$only_first"
    shows "status -5" "1 of 2 ranks, rank 1 among them, did not come"
}

@test "the C trainer learns on the NCCL stand-in what it learns on MPI" {
    use_standin
    local train=("$ROOT/build/contrib/examples/fashion_mnist/train" --steps 100) on_mpi
    run -0 "$LAUNCH" mpi 2 "${train[@]}"
    on_mpi=$(grep -E 'loss|accuracy' <<<"$output")
    CUDA_VISIBLE_DEVICES=0,1 run -0 rankfit run --dp-workers=2 -- "${train[@]}"
    shows "world size 2 on nccl, 2 workers"
    [[ $output =~ test\ accuracy:\ 0\.[78] ]]
    equal "$(grep -E 'loss|accuracy' <<<"$output")" "$on_mpi"
}
