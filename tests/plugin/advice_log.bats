#!/usr/bin/env bats
# What Mode=advise writes to slurmctld's log.
# bats file_tags=quick

load ../infra/cluster

setup_file() {
    start_cluster --rankfit-conf Mode=advise
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    EARLIER=$(wc -l <"$CLUSTER/slurmctld.log")
}

log_of_test() {
    tail -n "+$((EARLIER + 1))" "$CLUSTER/slurmctld.log"
}

advice() {
    log_of_test | sed -n 's/^\[[^]]*\] rankfit-advice: //p'
}

@test "sbatch, srun and salloc each log one line, and tell the user once" {
    local command
    for command in "sbatch --hold --wrap=true" "srun true" "salloc true"; do
        # shellcheck disable=SC2086
        run -0 "${command%% *}" -J train --dp-world-sizes=2,2 --dp-workers=6 --gres=gpu:4 -c8 ${command#* }
        equal "$(grep -c "24 loader" <<<"$output")" 1
        hides JobSubmitPlugins
    done
    equal "$(advice | uniq -c | xargs)" "3 version=1 verdict=resize uid=$UID name=train partition=gpu \
asked_nodes=1 asked_gpus=4 asked_cpus=8 nodes=1 gpus=4 cpus=25 workers=6 shortfall=0 worlds=2,2"
}

@test "tests, plain jobs and enforced jobs log nothing" {
    sbatch --test-only --dp-world-sizes=2 --wrap=true
    lines '#!/bin/sh' '#SBATCH --test-only --dp-world-sizes=2' >job.sh
    sbatch job.sh
    srun --test-only --dp-world-sizes=2 true
    sbatch --hold --wrap=true
    configure Mode=enforce
    sbatch --hold --dp-world-sizes=2 --wrap=true
    equal "$(advice)" ""
}

@test "a job of the right size is kept, and a refusal has its reason" {
    sbatch --hold --dp-world-sizes=8 --dp-workers=6 -N2 --ntasks-per-node=4 -c6 --gres=gpu:4 --wrap=true
    sbatch --hold --dp-workers=6 --gpus=2 --cpus-per-gpu=6 --wrap=true
    sbatch --hold --dp-world-sizes=4 --dp-global-batch=100 --dp-micro-batch=8 --wrap=true
    equal "$(advice | cut -d' ' -f2 | xargs)" "verdict=keep verdict=keep verdict=refuse"
    run -0 advice
    shows "asked_nodes=2 asked_gpus=8 asked_cpus=48 nodes=2" "reason=global+batch+100+" --dp-global-batch%3D96
}

@test "a job's name cannot make a field or a line" {
    local name=$'a verdict=keep\n[x] rankfit-advice: 100%s+é"'
    sbatch --hold -J "$name" --dp-world-sizes=2 --wrap=true
    equal "$(advice | wc -lw | xargs) $(advice | tr -cd = | wc -c)" "1 14 14"
    equal "$(advice | python3 -c 'import urllib.parse as p; print(p.parse_qs(input(), separator=" ")["name"][0])')" "$name"
}

@test "the manual's summary adds the lines up" {
    sbatch --hold --dp-world-sizes=4 --dp-workers=6 --gres=gpu:4 -n4 --wrap=true
    sbatch --hold --dp-world-sizes=2 --dp-workers=3 --gres=gpu:2 -n2 --wrap=true
    sbatch --hold --dp-world-sizes=64 --wrap=true
    log_of_test | sed '1,2s/^\[[^]]*/[Dec 25 12:00:00/' >slurmctld.log # as LogTimeFormat=short has it
    run -0 sh -c "$(grep '^awk .*rankfit-advice' "$ROOT/docs/formats.md")"
    equal "$(sort <<<"$output")" "$(lines "refuse: 1 jobs, CPUs 1 -> 0" "resize: 2 jobs, CPUs 6 -> 30")"
}

@test "a login node whose slurm.conf is behind the controller's says nothing twice" {
    grep -v ^JobSubmitPlugins "$SLURM_CONF" >slurm.conf
    SLURM_CONF=$PWD/slurm.conf run -0 sbatch --hold --dp-world-sizes=4 --dp-workers=6 --wrap=true
    equal "$(grep -c "24 loader" <<<"$output")" 1
}
