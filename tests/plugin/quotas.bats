#!/usr/bin/env bats
# The limits of QOS and associations, on a Slurm with its accounting database.

load ../infra/cluster

change() {
    sacctmgr --immediate --quiet "$@"
}

setup_file() {
    local user
    user=$(id -un)
    [[ $(slurmd -V) == *22.05* ]] || skip "from Debian 13 on, slurmdbd does not start with the MariaDB library"
    start_cluster --accounting
    change add qos free
    change add qos short MaxTRESPerJob=cpu=12
    change add qos urgent MaxTRESPerJob=cpu=28 Flags=OverPartQOS
    change add qos few MaxTRESPerUser=gres/gpu=2
    change add qos thin MaxTRESPerNode=mem=16G
    change add account course
    change add user "$user" Account=course QOS=short DefaultQOS=short
    change add account guest
    change add user "$user" Account=guest QOS=free DefaultQOS=free MaxTRESPerJob=cpu=20
    change modify user "$user" where Account=sandbox set QOS=normal,free,urgent,few,thin
    change modify user "$user" set DefaultAccount=sandbox
    change modify qos normal set MaxTRESPerJob=cpu=24
    scontrol create PartitionName=debug Nodes=node1 QOS=short
    eventually last_limit_is_known
}

last_limit_is_known() {
    [[ $(sbatch --test-only --dp-world-sizes=4 --wrap=true 2>&1) == *"QOS normal allows 24"* &&
        $(sbatch --test-only --partition=debug --dp-world-sizes=4 --wrap=true 2>&1) == *"QOS short"* ]]
}

# starts_with CPUS FLAG...: the job does not wait for a limit, and `rankfit plan` agrees.
starts_with() {
    echo "with ${*:2}"
    equal "$(granted "${@:2}")" "$1 1 x 4"
    equal "$(rankfit plan --json "${@:2}" | jq .cpus.total)" "$1"
}

@test "default workers fit the limits that hold for the job" {
    starts_with 24 --dp-world-sizes=4
    starts_with 32 --dp-world-sizes=4 --qos=free
    starts_with 12 --dp-world-sizes=4 --account=course
    starts_with 20 --dp-world-sizes=4 --account=guest
    starts_with 12 --dp-world-sizes=4 --partition=debug
    starts_with 28 --dp-world-sizes=4 --partition=debug --qos=urgent
    starts_with 16 --dp-world-sizes=4 --qos=thin
}

@test "a job that plain Slurm starts is raised no further than it may be" {
    starts_with 24 --gres=gpu:4 --dp-workers=8
    starts_with 12 --gres=gpu:4 --ntasks=4 --dp-workers=8 --account=course
}

@test "a job that would wait for ever is refused" {
    run -1 sbatch --dp-world-sizes=4 --qos=few --wrap=true
    shows "the job needs 4 GPUs, and QOS few allows 2"
    run -2 rankfit plan --dp-world-sizes=4 --qos=few
    shows "the job needs 4 GPUs, and QOS few allows 2"
    run -1 sbatch --dp-world-sizes=4 --cpus-per-task=8 --wrap=true
    shows "QOS normal allows 24; leave the CPUs to the plan"
}

@test "the accounting daemons listen on loopback alone" {
    run -0 ss --no-header --listening --tcp --numeric --processes
    equal "$(grep "pid=$(<"$CLUSTER/slurmdbd.pid")," <<<"$output" | awk '{sub(/:.*/, "", $4); print $4}')" 127.0.0.1
}
