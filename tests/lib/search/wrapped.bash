# shellcheck shell=bash
# shellcheck disable=SC2016 # the wrapper expands these
# A candidate behind a wrapper that does not exec it. Load it after lib/search.

write_wrapped_search() {
    lines '#!/bin/sh' "'$ROOT/tests/lib/launch/trainer'" 'exit' >wrapper
    chmod +x wrapper
    GPUS=2 RUNGS=1 RESOURCES="allowed_world_sizes: 2" CANDIDATE=./wrapper write_search a
}

pauses_behind_a_wrapper() {
    write_wrapped_search
    search_in_background s.yaml
    eventually has_lines 2 pids.0
    kill -TERM "$SEARCH"
    search_ends_with 1
    equal "$(rung 1 status): $(cat got saved | xargs)" \
        "paused: SIGTERM SIGTERM with its worker with its worker"
}

# The script's shell dies of the signal, and with cgroups Slurm then kills the controller.
resumes_what_a_cancelled_job_saved() {
    write_wrapped_search
    submit --dp-search=s.yaml <<<'rankfit search s.yaml'
    eventually has_lines 2 pids.0
    scancel "$JOB"
    eventually job_has_ended "$JOB"
    equal "$(xargs <got), $(wc -l <saved)" "SIGTERM SIGTERM, 2"
    lines '#!/bin/sh' 'echo "$RANKFIT_RESUME_DIR" >resumed; echo 1 >"$RANKFIT_CHECKPOINT_DIR/epochs"' \
        'echo "{\"loss\": 1}" >"$RANKFIT_RESULT"' >wrapper
    run -0 batch --dp-search=s.yaml <<<'rankfit search s.yaml'
    equal "$(<resumed)" "$PWD/out/candidates/1-a/rung1-try1/checkpoint"
}
