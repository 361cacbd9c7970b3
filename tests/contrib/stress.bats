#!/usr/bin/env bats
# A small flood on a contrib/sandbox; `contrib/bench/run stress` makes the large one.

load ../infra/workstation

@test "slurmctld bears submissions from 8 clients, a third of them bad" {
    run -0 python3 "$ROOT/contrib/bench/bench_stress.py" 150
    shows "100 accepted, 50 refused" "no node drained"
}
