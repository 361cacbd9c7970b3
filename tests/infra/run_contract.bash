# shellcheck shell=bash
# What `rankfit run` promises wherever it runs. A bats file defines `launch ARGUMENT...`, which
# executes `rankfit run ARGUMENT...` with the GPUs 0 to 3, and calls these from its tests.

# For a rank: notes its process id, then waits for the file "finish".
export WAIT='echo $$ >>pids.$RANKFIT_WORLD; until [ -e finish ]; do sleep 0.05; done'

ranks_are_up() {
    (($(cat pids.* 2>/dev/null | wc -l) >= $1))
}

# launch_in_background RANKS ARGUMENT...: sets RUN, and returns once the ranks are waiting.
launch_in_background() {
    local ranks=$1
    shift
    launch "$@" >printed 2>&1 3>&- &
    RUN=$!
    eventually ranks_are_up "$ranks"
}

# ends_with STATUS: waits for that run, and leaves what it printed as `run` does.
ends_with() {
    local status=0
    eventually has_ended "$RUN"
    wait "$RUN" || status=$?
    output=$(<printed)
    equal "$status" "$1"
}

world_has_ended() {
    # shellcheck disable=SC2046
    has_ended $(<"pids.$1")
}

worlds_run_side_by_side() {
    export MASTER_PORT=29500
    launch_in_background 4 --dp-world-sizes=1,1,1,1 -- \
        sh -c "echo \"> \$CUDA_VISIBLE_DEVICES \$MASTER_PORT \$TORCHELASTIC_RUN_ID\"; $WAIT"
    touch finish
    ends_with 0
    equal "$(said | cut -d' ' -f1,2 | xargs)" "[world 0] [world 1] [world 2] [world 3]"
    equal "$(said | cut -d' ' -f3 | sort | xargs)" "0 1 2 3"
    equal "$(said | cut -d' ' -f4 | sort -u | wc -l)" 4
    equal "$(said | cut -d' ' -f5 | sort -u | wc -l)" 4
    local lowest highest port
    read -r lowest highest </proc/sys/net/ipv4/ip_local_port_range
    for port in $(said | cut -d' ' -f4); do
        ((port != 29500 && (port < lowest || port > highest)))
    done
}

ranks_see_their_world() {
    run -0 launch --dp-world-sizes=3,1 --dp-workers=2 --dp-global-batch=48 --dp-micro-batch=4 -- \
        sh -c 'echo "> $RANK/$WORLD_SIZE $LOCAL_RANK/$LOCAL_WORLD_SIZE" \
            "$(echo $CUDA_VISIBLE_DEVICES | tr , " " | wc -w) $RANKFIT_ACCUMULATION_STEPS" "$@"' \
        - '{workers}' 'w{world}/{world_size}' '{micro_batch}x{accumulation_steps}'
    equal "$(said)" "$(lines \
        "[world 0] 0/3 0/3 3 4 2 w0/3 4x4" "[world 0] 1/3 1/3 3 4 2 w0/3 4x4" \
        "[world 0] 2/3 2/3 3 4 2 w0/3 4x4" "[world 1] 0/1 0/1 1 12 2 w1/1 4x12")"
}

arguments_stay_text() {
    local words=('a b' '$(touch run)' ';' : '' '*' -n '{"lr": 1}' "it's" $'tab\t' é)
    run -0 launch --dp-world-sizes=1 -- printf '> <%s>\n' "${words[@]}" '{{world}}'
    equal "$(grep '^> ' <<<"$output")" "$(printf '> <%s>\n' "${words[@]}" '{world}')"
    [[ ! -e run ]]
}

output_is_labelled_line_by_line() {
    (launch --dp-world-sizes=1,1 -- sh -c 'seq 20000; echo oops >&2; printf unfinished') >out 2>err
    local world
    for world in 0 1; do
        diff <(sed -n "s/^\[world $world\] //p" out) <(seq 20000 && echo unfinished)
    done
    equal "$(wc -l <out)" 40002
    equal "$(grep world err | sort)" "$(lines "[world 0] oops" "[world 1] oops")"
}

one_world_has_plain_output_and_reads_input() {
    equal "$(echo text | (launch --dp-world-sizes=2 -- sh -c 'cat; printf $RANK >&2') 2>err)" text
    equal "$(grep -v ^rankfit: err | grep -o . | sort | xargs)" "0 1"
}

# Its peers ignore SIGTERM, as a rank stuck in a collective does.
dead_rank_ends_its_world_alone() {
    launch_in_background 4 --dp-world-sizes=2,2 -- sh -c "trap '' TERM; $WAIT; echo '> finished'"
    kill -KILL "$(head -1 pids.0)"
    eventually world_has_ended 0
    eventually grep -q "world 0 failed" printed
    touch finish
    ends_with 1
    equal "$(said | xargs)" "[world 1] finished [world 1] finished"
    shows "1 of 2 worlds failed"
}

status_tells_of_failure() {
    run -1 launch --dp-world-sizes=2 -- sh -c 'exit $((RANK * 7))'
    shows "world 0 failed" "status 7"
    run -1 launch --dp-world-sizes=1 -- no-such-program
    shows "cannot start 'no-such-program'"
}

signals_reach_every_rank_once() {
    local signal
    for signal in TERM INT; do
        rm -f pids.* got
        launch_in_background 3 --dp-world-sizes=2,1 -- \
            sh -c "trap 'echo USR1 >>got' USR1; trap 'echo $signal >>got; sleep 1.5; exit 0' $signal; $WAIT"
        kill -USR1 "$RUN"
        eventually has_lines 3 got
        kill "-$signal" "$RUN"
        ends_with 0
        equal "$(uniq -c got | xargs)" "3 USR1 3 $signal"
    done
}

killing_the_command_leaves_no_rank() {
    launch_in_background 3 --dp-world-sizes=2,1 -- sh -c "trap '' TERM; $WAIT"
    kill -KILL "$RUN"
    eventually world_has_ended 0
    eventually world_has_ended 1
}
