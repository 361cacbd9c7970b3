# shellcheck shell=bash
# shellcheck disable=SC2016 # the wrappers expand these
# Signals for a trainer behind a wrapper. Load it after lib/run_contract.

export TRAINER=$ROOT/tests/lib/launch/trainer

# stops_behind WRAPPER: a line of bash. Both ranks get SIGTERM once, and save.
stops_behind() {
    rm -f pids.* got saved
    launch_in_background 2 --dp-world-sizes=2 -- bash -c "$1"
    kill -TERM "$RUN"
    ends_with 0
    equal "$1: $(cat got saved | xargs)" "$1: SIGTERM SIGTERM with its worker with its worker"
}

trainer_saves_behind_any_wrapper() {
    stops_behind 'exec "$TRAINER"'
    stops_behind '"$TRAINER" | tee log && touch went-on'
    equal "$(<log) $(ls went-on)" "saving went-on"
    stops_behind 'trap "test -s saved && touch cleaned" EXIT; sh -c "\"\$TRAINER\"; true"'
    [[ -e cleaned ]]
    stops_behind '"$TRAINER" & wait $!'
    stops_behind 'trap "kill \$!" TERM; "$TRAINER" & wait $!'
    stops_behind 'trap : EXIT; "$TRAINER" & wait $!'
    RANKFIT_REPORT=none stops_behind 'python3 -c "import os; os.system(os.environ[\"TRAINER\"])"'
}

other_signals_pass_a_wrapper() {
    local signal
    for signal in "$@"; do
        rm -f pids.* got saved
        launch_in_background 2 --dp-world-sizes=2 -- bash -c "\"\$TRAINER\" $signal; exit"
        kill "-$signal" "$RUN"
        ends_with 0
        equal "$(xargs <got), $(wc -l <saved)" "SIG$signal SIG$signal, 2"
    done
}

peers_of_a_dead_rank_save_behind_a_wrapper() {
    launch_in_background 2 --dp-world-sizes=2 -- sh -c '"$TRAINER"; exit'
    kill -KILL "$(head -1 pids.0)"
    ends_with 1
    equal "$(cat got saved | xargs)" "SIGTERM with its worker"
}

# Rank 1 has no handler, so the stop makes its world fail too.
a_stop_is_not_repeated_when_a_rank_dies_of_it() {
    launch_in_background 2 --dp-world-sizes=2 -- \
        sh -c 'if [ $RANK = 0 ]; then "$TRAINER"; else '"$WAIT"'; fi; exit'
    kill -TERM "$RUN"
    ends_with 1
    equal "$(cat got saved | xargs)" "SIGTERM with its worker"
}
