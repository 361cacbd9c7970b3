# shellcheck shell=bash
# shellcheck disable=SC2016 # the scripts expand these
# Searches over a script that only prints its metric. Load it after infra/search.

# script LINE...: the command ./script, which gets a candidate's arguments and then runs these.
script() {
    lines '#!/bin/bash' 'echo "$RANKFIT_CANDIDATE $RANK" >>starts' "$@" >script
    chmod +x script
}

# write_pattern_search CANDIDATE...: they run one after the other.
write_pattern_search() {
    cat >s.yaml <<EOF
command: [./script${ARGUMENTS-}]
objective: {metric: loss, mode: min, pattern: '${PATTERN-val loss (\S+)}'}
algorithm: {rungs: [${RUNGS-1, 2, 4}], ${ALGORITHM-}}
resources: {gpus: 2, workers: 1, ${RESOURCES-}}
executor: {type: $EXECUTOR, output_dir: out, max_concurrent: 1}
candidates:
EOF
    printf '  - {name: %s}\n' "$@" >>s.yaml
}

# A loser would wait for ever, with its line in Python's buffer. Rank 1 prints nonsense.
stops_a_printing_script_when_it_loses() {
    script '((RANK == 0)) || { echo "val loss 0"; echo "val loss 0" >&2; exit; }' \
        'printf "\r 50%% val loss 99\r100%%\n" >&2' \
        '{ printf "\033[1mval loss %s\033[0m\n" "$@"; (($# == 4)) || sleep 600; } |' \
        'python3 -Sc "for line in open(0): print(line)"' \
        'echo "$1" >"$RANKFIT_CANDIDATE_DIR/model"'
    RESOURCES="world_size: 2" write_pattern_search \
        "a, args: [5, 4, 3, 2]" "b, args: [6]" "c, args: [4, 5]" "d, args: [3, 2, 9, 1]"
    run -0 search s.yaml
    shows "b: rung 1 done" "place 2 of 2 so far, so it is stopped" "winner: d"
    hides failed Failed
    equal "$(result '.status, .standings[].status')" "complete finished finished eliminated eliminated"
    equal "$(result '.standings[].curve'), $(rung 3 world_size)" "[3,2,1] [5,4,2] [4,5] [6], 2 2"
    equal "$(grep -c ' 0' starts), $(<"$(result .winner_checkpoint)/model")" "4, 3"
    equal "$(grep -o 'val loss 0' out/candidates/1-a/output.log | wc -l)" 2
}
