#!/usr/bin/env bats
# rankfit search with a job for each candidate and rung.

load ../../infra/cluster
load ../../infra/search
load pattern
load wrapped

export EXECUTOR=slurm

setup_file() {
    start_cluster
}

search() {
    exec rankfit search "$@"
}

search_has_ended() {
    [[ $(rankfit status --json out | jq -r .status) == "$1" ]]
}

job_of() {
    squeue --noheader --name="$1" --format=%A
}

@test "it finds the winner, and survivors get the freed GPUs" {
    finds_the_winner
}

@test "a printing script is stopped when it loses" {
    stops_a_printing_script_when_it_loses
}

@test "each job's loader gets the file's workers, also on more GPUs" {
    write_search_for_loaders "workers: auto, loader: force"
    run -0 search s.yaml
    loaders_were_told "mode=force;workers=8;auto=1"
}

@test "one failure costs one candidate" {
    one_failure_costs_one_candidate
}

@test "Ctrl-C pauses it, and the same command goes on" {
    pauses_on_ctrl_c_and_goes_on
}

@test "names and arguments stay text" {
    names_and_arguments_stay_text
}

@test "--check passes a sound candidate" {
    check_passes_a_sound_candidate
}

@test "each job is sized by the planner, and the search ends with nothing on the login node" {
    touch hold
    RUNGS="1, 2" RESOURCES="strategy: even_share" SETTINGS="time: 10, memory: 3G, partition: gpu" \
        write_search "a, args: [2]" "b, args: [1]"
    run -0 search --detach s.yaml
    shows "its jobs carry the search on"
    eventually has_started 2
    job=$(job_of a.rung1)
    equal "$(field "$job" NumCPUs) $(field "$job" TimeLimit) $(field "$job" MinMemoryNode)" "8 00:10:00 3G"
    rm hold
    eventually search_has_ended complete
    equal "$(rung 2 world_size), $(result .winner)" "8, b"
    eventually cluster_is_idle
}

@test "it goes on when its watcher is killed, and the same command watches again" {
    start_and_hold
    kill -KILL "$SEARCH"
    wait "$SEARCH" || true
    rm printed
    search_in_background s.yaml
    eventually grep -qs "by the slurm executor" printed
    rm hold
    search_ends_with 0
    equal "$(grep -c '^start .* 2 from' runs)" 3
}

@test "the guard job tries a job again whose node has failed" {
    touch hold
    GPUS=1 RUNGS=1 write_search "a, args: [1]"
    run -0 search --detach s.yaml
    eventually has_started 1
    node=$(field "$(job_of a.rung1)" NodeList)
    scontrol update NodeName="$node" State=DOWN Reason=test
    eventually has_started 2
    rm hold
    eventually search_has_ended complete
    resume_node "$node"
    # The node is not really gone, so the candidate may even have had time to pause.
    grep -E "a: rung 1 (will be tried again|paused)" out/search.log
}

@test "cancelling one of its jobs stops the search, and drops nobody" {
    touch hold
    GPUS=2 RUNGS=1 write_search "a, args: [1]" "b, args: [2]" "c, args: [3]"
    sed -i 's/workers: 2/&, max_world_size: 1/' s.yaml
    SBATCH_WAIT=1 run -0 search --detach s.yaml
    eventually are_holding 2
    scancel "$(job_of a.rung1)"
    eventually search_has_ended interrupted
    eventually cluster_is_idle
    equal "$(rung 1 status | cut -d' ' -f2-)" "paused waiting"
    rm hold
    run -0 search s.yaml
    equal "$(result '.status, .winner')" "complete a"
}

@test "a node_setup that fails stops the search, and drops nobody" {
    GPUS=1 RUNGS=1 SETTINGS="node_setup: [sh, -c, '! mkdir once']" write_search "a, args: [1]" "b, args: [2]"
    run -1 search s.yaml
    shows "node_setup (sh) failed"
    run -0 search s.yaml
    equal "$(result '.status, .winner')" "complete a"
}

@test "a job whose id never reached the state is found, and not submitted twice" {
    touch hold
    GPUS=1 RUNGS=1 write_search "a, args: [1]"
    run -0 search --detach s.yaml
    eventually has_started 1
    sed -i '/"job_id"/d' out/state.json
    run -0 search --detach s.yaml
    rm hold
    eventually search_has_ended complete
    equal "$(grep -c ^start runs)" 1
}

@test "what Slurm refuses is said before anything runs" {
    SETTINGS="partition: nowhere" write_search
    run -2 search s.yaml
    shows "no job can be submitted" nowhere
    write_search
    scontrol update PartitionName=gpu State=DRAIN
    run search s.yaml
    scontrol update PartitionName=gpu State=UP
    shows "no job can be submitted" "Required partition not available"
    GPUS=16 RUNGS=1 write_search "a, args: [1]"
    run -0 search s.yaml
    shows "worlds of 16 are left out"
    run ! sbatch --dp-search=s.yaml --wrap=true
    shows "submits its own jobs"
}

@test "a candidate behind a wrapper pauses when the search is stopped" {
    pauses_behind_a_wrapper
}

@test "a candidate is tried again if the process of rankfit's in its job is killed" {
    touch hold
    GPUS=1 RUNGS=1 write_search "a, args: [1, deaf]"
    run -0 search --detach s.yaml
    eventually are_holding 1
    kill -KILL "$(pgrep -f "rankfit search-job $PWD/out 0 0 1")"
    eventually grep -qs -e "tried again" -e failed out/search.log
    rm hold
    grep "a: rung 1 will be tried again" out/search.log
    eventually search_has_ended complete
}

@test "a job that has crashed is tried on another node" {
    behave '[[ -e bad ]] || echo "$SLURMD_NODENAME" >bad' '[[ $SLURMD_NODENAME != "$(<bad)" ]]'
    GPUS=1 RUNGS=1 CANDIDATE=./behave write_search "a, args: [1]"
    run -0 search s.yaml
    shows "will be tried again, off GPU $(<bad):" "rung1-try2/checkpoint"
}

job_waits_for() {
    [[ $(squeue --noheader --name=a.rung1 --format=%r) == "$1" ]]
}

@test "it says why a job waits, and leaves out the worlds that a limit keeps waiting" {
    RUNGS=1 RESOURCES="strategy: even_share" write_search "a, args: [1]"
    # The job is held, so that the limit can come after the search has tested its sizes.
    mkdir held
    lines '#!/bin/sh' "exec $(command -v sbatch) --hold \"\$@\"" >held/sbatch
    chmod +x held/sbatch
    PATH=$PWD/held:$PATH run -0 search --detach s.yaml
    run -0 rankfit search-job "$PWD/out" # as the guard does, when its time has come
    grep "a: job .* waits. Slurm says: JobHeldUser" out/search.log
    scontrol update PartitionName=gpu MaxNodes=1
    scontrol release "$(job_of a.rung1)"
    eventually job_waits_for PartitionNodeLimit
    run rankfit search-job "$PWD/out"
    scontrol update PartitionName=gpu MaxNodes=UNLIMITED
    eventually search_has_ended complete
    grep "worlds of 8 and more are left out. Slurm says: PartitionNodeLimit" out/search.log
    equal "$(rung 1 world_size)" 4
}
