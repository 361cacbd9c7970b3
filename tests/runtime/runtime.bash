# shellcheck shell=bash
# What the runtime's bats files share. Load it after tests/infra.

export HELLO=$ROOT/build/tests/runtime/hello LAUNCH=$ROOT/tests/runtime/launch
export STANDIN=$ROOT/build/tests/runtime/standin

need_nccl_backend() {
    [[ -f $STANDIN/libnccl.so.2 ]] || skip "the NCCL backend is not built"
}

use_standin() {
    need_nccl_backend
    export LD_LIBRARY_PATH=$STANDIN RANKFIT_BACKEND=nccl RANKFIT_TIMEOUT=120
}

# greetings RANKS RANKS_PER_NODE: what `said` gives for a world of hellos on NCCL.
greetings() {
    local rank
    for ((rank = 0; rank < $1; rank++)); do
        echo "rank $rank of $1 on nccl device $((rank % $2)), mesh 1x$1x1, sum $(($1 * ($1 + 1) / 2))"
    done
}
