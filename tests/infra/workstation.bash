# shellcheck shell=bash
# For tests of the command that need no cluster.

# shellcheck source=tests/infra/checks.bash
source "$(dirname "${BASH_SOURCE[0]}")/checks.bash"

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    unset "${!SLURM@}" "${!RANKFIT_@}" CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES
    export RANKFIT_REPORT=quiet
    PATH=$ROOT/build/cli:$PATH
}
