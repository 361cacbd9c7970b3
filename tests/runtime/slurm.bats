#!/usr/bin/env bats
# The NCCL backend, on the stand-in, starts under a real Slurm.
# shellcheck disable=SC2016

load ../infra/cluster
load runtime

setup_file() {
    start_cluster
}

@test "srun, over two nodes" {
    use_standin
    run -0 batch --dp-world-sizes=8 --dp-workers=1 <<<'srun --mpi=none $HELLO'
    equal "$(said)" "$(greetings 8 4)"
}

@test "a plain srun on one node, in two steps at once" {
    use_standin
    run -0 batch --ntasks=4 --nodes=1 --gres=gpu:4 <<'EOF2'
for step in 1 2; do srun --exact --mem=1G --ntasks=2 --gres=gpu:2 $HELLO & done
wait
EOF2
    equal "$(said)" "$({ greetings 2 2 && greetings 2 2; } | sort)"
}

@test "a plain srun over two nodes asks for the address" {
    use_standin
    run -1 srun --nodes=2 --ntasks=2 --gres=gpu:1 "$HELLO"
    shows "the ranks need MASTER_ADDR"
}

@test "srun torchrun, over two nodes" {
    use_standin
    LD_LIBRARY_PATH='' run -0 batch --dp-world-sizes=4 --dp-workers=1 --nodes=2 \
        <<<'srun torchrun --no-python env LD_LIBRARY_PATH=$STANDIN $HELLO'
    equal "$(said)" "$(greetings 4 2)"
}

@test "rankfit run, with two worlds" {
    use_standin
    run -0 batch --dp-world-sizes=6,2 --dp-workers=1 <<<'rankfit run -- $HELLO'
    equal "$(said | cut -d' ' -f3-)" "$(greetings 6 3 && greetings 2 1)"
}
