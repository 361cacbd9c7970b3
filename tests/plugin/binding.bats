#!/usr/bin/env bats
# Real masks, on a node that has this machine's own CPUs.

load ../infra/cluster

setup_file() {
    local cores
    cores=$(lscpu --parse=socket,core | grep -v '^#' | sort -u | wc -l)
    export CORE=$(($(getconf _NPROCESSORS_ONLN) / cores))
    ((cores >= 2)) || fail "these tests need two cores"
    start_cluster --real-cpus
}

export MASK='echo "> ${RANK-none} $(python3 -c "import os; print(*sorted(os.sched_getaffinity(0)))")"'

cpus() {
    said | sed -E 's/^(\[world [0-9]+\] )?\w+ //' | tr ' ' '\n' | sort -n
}

# The last `run` showed two ranks, each on a core of its own.
have_a_core_each() {
    equal "$(said | wc -l)" 2
    equal "$(cpus | wc -l)" $((2 * CORE))
    equal "$(cpus | uniq -d)" ""
}

export WORKERS=$BATS_TEST_DIRNAME/show_workers.py

# mask_of RANK NAME: the CPUs that show_workers.py has printed under that name.
mask_of() {
    said | sed -nE "s/^(\[world [0-9]+\] )?$1 $2 //p"
}

both_ranks_cpus() {
    mask_of '[01]' rank | xargs -n1 | sort -n | xargs
}

# workers_have CPUS RANK NAME...
workers_have() {
    [[ $1 ]] || fail "no CPUs were shown" || return
    for name in "${@:3}"; do
        equal "$name: $(mask_of "$2" "$name")" "$name: $1" || return
    done
}

@test "ranks under srun have their own cores, which their children inherit" {
    run -0 srun --dp-world-sizes=2 --dp-workers=1 sh -c "$MASK"
    have_a_core_each
    run -0 batch --dp-world-sizes=2 --dp-workers=1 <<<'srun sh -c "$MASK"'
    have_a_core_each
}

@test "so have ranks under rankfit run, in one world or two" {
    for worlds in 2 1,1; do
        run -0 salloc --dp-world-sizes=$worlds --dp-workers=1 rankfit run -- sh -c "$MASK"
        have_a_core_each
    done
}

@test "workers have the CPUs of the step, unless the program has chosen theirs" {
    run -0 srun --dp-world-sizes=2 python3 "$WORKERS" all
    own=$(mask_of 1 rank)
    equal "$(both_ranks_cpus | xargs -n1 | uniq -d)" ""
    workers_have "$(both_ranks_cpus)" 1 fork spawn forkserver process executor loader iterable \
        initialized_pool initialized_loader
    workers_have "$own" 1 rank_afterwards subprocess script_repeats_its_mask
    workers_have "${own%% *}" 1 pinned_pool pinned_executor pinned_loader
    workers_have "$(mask_of 0 rank)" 1 moved_by_taskset
}

@test "so have workers without --dp-workers or a report, and under rankfit run" {
    for start in "srun --dp-world-sizes=2 --dp-report=none" "rankfit run --dp-world-sizes=2 --" \
        "salloc --dp-world-sizes=2 --dp-workers=1 rankfit run --"; do
        # shellcheck disable=SC2086 # a command and its flags
        run -0 $start python3 "$WORKERS"
        equal "$(both_ranks_cpus | xargs -n1 | uniq -d)" ""
        workers_have "$(both_ranks_cpus)" 0 fork
        workers_have "$(both_ranks_cpus)" 1 fork
    done
}

@test "workers stay out of another world's step, and of another job's CPUs" {
    run -0 salloc --dp-world-sizes=1,1 --dp-workers=1 rankfit run -- python3 "$WORKERS"
    equal "$(mask_of 0 fork)" "$(mask_of 0 rank)"
    equal "$(both_ranks_cpus | xargs -n1 | uniq | wc -l)" $((2 * CORE))
    run -0 srun --dp-world-sizes=2 --dp-workers=1 env SLURM_JOB_ID=0 python3 "$WORKERS"
    workers_have "$(mask_of 1 rank)" 1 fork
}

@test "binding stays inside the job's CPUs" {
    submit -n1 <<<"sh -c \"\$MASK\" >>neighbour; exec sleep 600"
    eventually has_lines 1 neighbour
    run -0 srun --dp-world-sizes=1 --dp-workers=1 sh -c "$MASK"
    output+=$'\n'$(cat neighbour)
    have_a_core_each
}

@test "a launcher's task has the CPUs of all its ranks" {
    run -0 srun --dp-world-sizes=2 --dp-workers=1 --ntasks-per-node=1 sh -c "$MASK"
    equal "$(said | wc -l) $(cpus | wc -l)" "1 $((2 * CORE))"
}

@test "the user's --cpu-bind wins" {
    run -0 srun --dp-world-sizes=2 --dp-workers=1 --cpu-bind=none sh -c "$MASK"
    equal "$(cpus | uniq -u)" ""
    run -0 salloc --dp-world-sizes=2 --dp-workers=1 rankfit run --cpu-bind=none -- sh -c "$MASK"
    equal "$(cpus | uniq -u)" ""
    run -0 srun --dp-world-sizes=2 --dp-workers=1 --cpu-bind=cores python3 "$WORKERS"
    equal "$(mask_of 1 rank | wc -w)" "$CORE"
    workers_have "$(mask_of 1 rank)" 1 fork
}

@test "ranks on a workstation share out the affinity mask, and stay inside it" {
    local first second
    read -r first second < <(lscpu --parse=socket,core,cpu | grep -v '^#' | sort -t, -u -k1,2 |
        cut -d, -f3 | head -2 | xargs)
    for backend in nccl mpi; do
        export RANKFIT_BACKEND=$backend
        run -0 taskset -c "$first,$second" rankfit run --dp-world-sizes=2 -- sh -c "$MASK"
        equal "$(said)" "$(lines "0 $first" "1 $second")"
        run -0 taskset -c "$second" rankfit run --dp-world-sizes=2 -- sh -c "$MASK"
        equal "$(said)" "$(lines "0 $second" "1 $second")"
    done
}
