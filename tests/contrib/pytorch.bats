#!/usr/bin/env bats
# The PyTorch examples train, on CPUs, under each way of starting them.

load ../infra/cluster

setup_file() {
    start_cluster
    PYTHONPATH+=:$ROOT/tests/infra/brief_python
    export CUDA_VISIBLE_DEVICES=
    export DDP="$ROOT/contrib/examples/train_ddp.py --epochs=1 --samples=6000"
    export LIGHTNING="$ROOT/contrib/examples/train_lightning.py --epochs=1 --samples=6000"
}

# trained WORLDS RANKS: so many worlds of that size learned, and were measured. A guess is right one time in ten.
trained() {
    equal "$(grep -c "$2 ranks on cpu" <<<"$output")" "$1"
    equal "$(grep -cE 'test accuracy: 0\.[6-9]' <<<"$output")" "$1"
    # The scripts do not import rankfit, and yet each rank's wait for data is known.
    equal "$(rankfit report --json | jq -c '[.worlds[] | [.ranks[] | select(.duty > 0)] | length]')" \
        "$(jq -nc "[range($1) | $2]")"
}

@test "DDP under plain srun, over two nodes" {
    run -0 batch --dp-world-sizes=4 --dp-workers=1 --nodes=2 <<<'srun python3 $DDP'
    trained 1 4
}

@test "DDP under srun torchrun, over two nodes" {
    run -0 batch --dp-world-sizes=4 --dp-workers=1 --nodes=2 <<<'srun torchrun $DDP'
    trained 1 4
}

@test "torchrun inside a shell's -c is a launcher too" {
    run -0 salloc --dp-world-sizes=2 srun bash -c 'true && torchrun --no-python printenv WORLD_SIZE'
    equal "$(grep -x '[0-9]' <<<"$output" | xargs)" "2 2"
}

@test "DDP under torchrun without srun, on one node" {
    run -0 batch --dp-world-sizes=2 --dp-workers=2 <<<'torchrun $DDP'
    trained 1 2
    equal "$(grep -c 'training loader has 2 workers in place' <<<"$output")" 1
}

@test "DDP under rankfit run, two worlds on one node" {
    run -0 batch --dp-world-sizes=2,2 --dp-workers=1 <<<'rankfit run -- python3 $DDP'
    trained 2 2
}

@test "DDP under rankfit run on a workstation" {
    # shellcheck disable=SC2086
    run -0 env -u RANKFIT_BACKEND rankfit run --dp-world-sizes=2 --dp-workers=1 -- python3 $DDP
    trained 1 2
}

@test "Lightning under plain srun, over two nodes" {
    run -0 batch --dp-world-sizes=4 --dp-workers=1 --nodes=2 <<<'srun python3 $LIGHTNING'
    trained 1 4
}

@test "Lightning under rankfit run, two worlds on one node" {
    run -0 batch --dp-world-sizes=2,2 --dp-workers=2 <<<'rankfit run -- python3 $LIGHTNING'
    trained 2 2
    equal "$(grep -c 'training loader has 2 workers in place' <<<"$output")" 2
}
