#!/usr/bin/env bats
# NCCL's id goes from rank 0 to the ranks of its world, and to nobody else.

load ../infra/workstation
load runtime

teardown() {
    # Not all of this shell's jobs: bats may have one, and would wait for what that leaves behind.
    kill "${WAITING[@]}" 2>/dev/null || true
}

# The world is as if on several nodes, so it meets over TCP, on MASTER_PORT + 1.
describe_world() {
    use_standin
    PORT=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
    export WORLD_SIZE=$1 MASTER_ADDR=127.0.0.1 MASTER_PORT=$((PORT - 1))
    export TORCHELASTIC_RUN_ID=ours-$PORT SLURM_JOB_ID=7
    WAITING=()
}

# rank RANK [VARIABLE=VALUE | COMMAND...]
rank() {
    exec env RANK="$1" LOCAL_RANK="$1" "${@:2}" "$HELLO"
}

start_rank() {
    rank "$@" >>printed 2>&1 3>&- &
    WAITING+=($!)
}

# Whatever has happened meanwhile, the true last rank completes the world.
world_completes() {
    local pid
    start_rank $((WORLD_SIZE - 1))
    for pid in "${WAITING[@]}"; do
        wait "$pid" || fail "$(<printed)"
    done
    output=$(<printed)
    equal "$(said)" "$(greetings "$WORLD_SIZE" "$WORLD_SIZE")"
}

# The programs, where another user can run them.
prepare_other_user() {
    ((EUID == 0)) || skip "only root can act as another user"
    chmod a+x "$BATS_RUN_TMPDIR"
    cp "$HELLO" "$STANDIN"/lib*.so.*[0-9] "$ROOT"/build/subprojects/runtime/librankfit{.so.0,-nccl.so} .
    AS_OTHER=(LD_LIBRARY_PATH="$PWD" setpriv --reuid=65534 --regid=65534 --clear-groups)
}

@test "ranks may come before rank 0" {
    describe_world 3
    start_rank 1
    sleep 0.2
    start_rank 0
    world_completes
}

@test "a rank of another run is turned away" {
    describe_world 2
    start_rank 0
    run -1 rank 1 TORCHELASTIC_RUN_ID=theirs
    shows "port $PORT (MASTER_PORT + 1) belongs to another job or user"
    world_completes
}

@test "rankfit's secret counts, whatever torchrun's run id is" {
    describe_world 2
    export RANKFIT_RENDEZVOUS_SECRET=ours
    start_rank 0 TORCHELASTIC_RUN_ID=none
    run -1 rank 1 RANKFIT_RENDEZVOUS_SECRET=theirs TORCHELASTIC_RUN_ID=none
    shows "belongs to another job or user"
    world_completes
}

@test "without a run id, a rank of another Slurm job is turned away" {
    describe_world 2
    TORCHELASTIC_RUN_ID=none
    start_rank 0
    run -1 rank 1 SLURM_JOB_ID=8
    shows "belongs to another job or user"
    world_completes
}

@test "another user's rank is turned away, though its variables are the same" {
    describe_world 2
    prepare_other_user
    start_rank 0
    HELLO=$PWD/hello run -1 rank 1 "${AS_OTHER[@]}"
    shows "belongs to another job or user"
    world_completes
}

@test "on one node, so is another user who is root in a container" {
    describe_world 2
    prepare_other_user
    env "${AS_OTHER[@]}" unshare --map-root-user true || skip "user namespaces are not allowed"
    export LOCAL_WORLD_SIZE=2
    start_rank 0
    HELLO=$PWD/hello run -1 rank 1 "${AS_OTHER[@]}" unshare --map-root-user
    shows "the local socket for MASTER_PORT $MASTER_PORT belongs to another job or user"
    world_completes
}

listening() {
    [[ -n $(ss --no-header --listening --tcp "sport = :$PORT") ]]
}

@test "a caller that is silent holds up nobody, and one that talks nonsense gets no id" {
    local silent chatty
    describe_world 2
    start_rank 0
    eventually listening
    exec {silent}<>"/dev/tcp/127.0.0.1/$PORT" {chatty}<>"/dev/tcp/127.0.0.1/$PORT"
    printf '%032d' 0 >&"$chatty"
    cat <&"$chatty" >answer
    # Every id of the stand-in holds these words.
    run -1 grep -a "nccl stand-in" answer
    equal "$(head -c 8 answer)" rankfit1
    world_completes
    exec {silent}>&- {chatty}>&-
}

@test "a rank with another world size is told so, as is a second rank 0" {
    describe_world 2
    start_rank 0
    run -1 rank 1 WORLD_SIZE=3
    shows "WORLD_SIZE is 3 here, but 2 on rank 0"
    run -1 rank 0
    shows "cannot listen on 127.0.0.1 port $PORT" "choose another MASTER_PORT"
    world_completes
}

@test "of two processes with one rank, the later is told so" {
    describe_world 3
    start_rank 0
    start_rank 1
    start_rank 1
    eventually grep -q "another process has joined as rank 1" printed
}

@test "a rank whose rank 0 never comes times out" {
    describe_world 2
    run -1 rank 1 RANKFIT_TIMEOUT=0.3
    shows "status -5" "rank 0 did not answer at 127.0.0.1 port $PORT"
}
