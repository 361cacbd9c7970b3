#!/usr/bin/env bats
# What runs the tests must report every failure, and wait for nothing that is left over.
# shellcheck disable=SC2016

load ../infra/workstation

# with_library NAME SCRIPT: in a shell that knows nothing of this run of bats.
with_library() {
    env --ignore-environment PATH=/usr/bin:/bin BATS_SILENCE_LIMIT="${LIMIT-600}" bash -c \
        "set -euo pipefail; source '$ROOT/contrib/setup.sh'; source '$ROOT/tests/infra/$1.sh'; $2" 3>&-
}

write_test() {
    echo "@test $1 { $2; }" >"$1.bats"
}

@test "a failing file is named, and the others still run" {
    write_test good true
    write_test bad false
    run -0 with_library bats_files 'run_bats_files 2 good.bats'
    run -1 with_library bats_files 'run_bats_files 1 bad.bats good.bats'
    shows "not ok 1 bad" "ok 1 good" "failed files: bad.bats"
}

@test "a test that hangs, or leaves a process that bats waits for, fails its file" {
    write_test hangs 'sleep 9001'
    write_test leaves '(sleep 9002 &)'
    LIMIT=10 run -1 with_library bats_files 'run_bats_files 2 hangs.bats leaves.bats'
    shows "nothing for 10 s" "failed files: "
    equal "$(sed -n 's/.*failed files: //p' <<<"$output" | xargs -n1 | sort | xargs)" "hangs.bats leaves.bats"
}

@test "parts run side by side, and one that fails fails the whole" {
    run -1 with_library parts '
        start_part first sh -c "until [ -e met ]; do sleep 0.05; done; echo not ok 1 this; exit 3"
        start_part second true
        wait_for_parts second
        start_part third touch met
        wait_for_parts
        sum_up_parts'
    shows "first FAILED" "second passed" "third passed" "failed: first"
    equal "$(grep -c "^=== from first" <<<"$output")" 1
}

@test "a part can be interrupted, which tests of Ctrl-C rely on" {
    run -0 with_library parts '
        start_part signal bash -c "trap \"exit 0\" INT; kill -INT \$\$; exit 1"
        wait_for_parts
        sum_up_parts'
}
