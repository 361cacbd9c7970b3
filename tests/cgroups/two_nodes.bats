#!/usr/bin/env bats
# Two machines, each with its own kernel, cgroups, /tmp and address.
# sandbox: --nodes 2
# shellcheck disable=SC2016 # the tasks expand these

load ../infra/cgroups
load ../infra/search

export EXECUTOR=slurm_allocation

@test "one world's ranks meet across the machines, and are bound and measured on both" {
    use_mpi
    run -0 batch --dp-world-sizes=2 --nodes=2 --dp-workers=4 \
        <<<'echo $SLURM_JOB_ID >id; srun sh -c "$SHOW && exec $ROOT/build/tests/runtime/hello"'
    equal "$(said | grep ^node)" "$(lines "node1 rank=0 cpus=0-3 cpuset=0-3 gpus=0" \
        "node2 rank=1 cpus=0-3 cpuset=0-3 gpus=0")"
    equal "$(said | grep -c '^rank . of 2 on mpi .* sum 3$')" 2
    run -0 rankfit report --json "$(<id)"
    equal "$(jq -r '.worlds[].ranks[].node' <<<"$output" | xargs)" "node1 node2"
}

@test "several worlds run at once, and each can open only its own GPUs" {
    run -0 batch --dp-world-sizes=4,2,2 --dp-workers=2 <<'SCRIPT'
rankfit run -- bash -c '$SHOW; echo >>started; until (($(wc -l <started) == 8)); do sleep 2; done'
SCRIPT
    # A line for each world: its ranks, its node and its GPUs.
    said | awk '{ print $2, $3, $NF }' | uniq -c | awk '{ print $1, $3, $4 }' >worlds
    equal "$(cut -d' ' -f1,3 worlds | sort | xargs)" "2 gpus=0,1 2 gpus=2,3 4 gpus=0,1,2,3"
    equal "$(cut -d' ' -f2 worlds | sort | uniq -c | awk '{ print $1 }' | sort | xargs)" "1 2"
    equal "$(said | awk '{ print $3, $5 }' | sort -u | wc -l)" 8
}

@test "a search finds its winner on both machines, and loses only the candidate that runs out of memory" {
    lines '#!/bin/bash' '$SHOW' \
        '[[ $RANKFIT_CANDIDATE != greedy ]] || exec dd if=/dev/zero of=/dev/null bs=500M count=1' \
        "exec '$CANDIDATE' \"\$@\"" >candidate
    chmod +x candidate
    GPUS=2 RUNGS="1, 2" CANDIDATE=./candidate RESOURCES="strategy: even_share" \
        write_search "greedy, args: [1]" "good, args: [2]" "poor, args: [3]"
    sed -i 's/rungs: \[1, 2\]/&, promotion_fraction: 0.3/' s.yaml
    run -0 batch --dp-search=s.yaml --nodes=2 --mem=200M <<<'rankfit search s.yaml'
    equal "$(result '.status, .winner'), $(rung 2 world_size)" "partial good, 2"
    output=$(result '.rungs[].candidates[] | select(.reason) | .name + ": " + .reason')
    shows "greedy: it ran out of memory"
    output=$(cat out/candidates/*good/rung2.log)
    equal "$(said | cut -d' ' -f1,2 | xargs)" "node1 rank=0 node2 rank=1"
}

@test "a cancelled job leaves nothing on the other machine, nor have the jobs before it" {
    submit --dp-world-sizes=2 --nodes=2 --dp-workers=2 \
        <<<'rankfit run -- sh -c "setsid sleep 3000 </dev/null >/dev/null 2>&1 & echo >>started; wait"'
    eventually has_lines 2 started
    scancel "$JOB"
    eventually cluster_is_idle

    # Only a job can look there. It sees its own cgroup, and each process with its cgroup.
    run -0 srun --nodelist=node2 bash -c '
        IFS=/ read -r _ slice scope job _ </proc/self/cgroup
        cd "/sys/fs/cgroup/$slice/$scope" && ls -d */ | grep -vx "$job/" | sed "s/^/> /"
        ps -ww --ppid 2 --pid 1,2 --deselect -o cgroup:200= -o args= | grep -vF "/$job/"'
    equal "$(said | grep -vxE '(system|slurmd)/')" ""
    shows munged
    equal "$(grep -vE '^> |sandbox_guest|munged|slurmd -D|slurmstepd infinity' <<<"$output")" ""
}
