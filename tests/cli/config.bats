#!/usr/bin/env bats
# rankfit config, on a cluster with several kinds of node. The extra nodes have no daemon.
# bats file_tags=quick

load ../infra/cluster

setup_file() {
    start_cluster \
        --slurm-conf 'NodeName=a[1-3] NodeAddr=127.0.0.1 State=DOWN Sockets=2 CoresPerSocket=16 ThreadsPerCore=2 CoreSpecCount=2 RealMemory=500000 Gres=gpu:a100:4' \
        --slurm-conf 'NodeName=h1 NodeAddr=127.0.0.1 State=DOWN CPUs=96 RealMemory=900000 Gres=gpu:h100:8' \
        --slurm-conf 'NodeName=c1 NodeAddr=127.0.0.1 State=DOWN CPUs=8 RealMemory=9000' \
        --slurm-conf 'PartitionName=mixed Nodes=a[1-3],h1 Hidden=YES OverSubscribe=EXCLUSIVE MaxMemPerCPU=4000 DefCpuPerGPU=6' \
        --slurm-conf 'PartitionName=cpu Nodes=c1'
}

@test "generate describes each kind of GPU node, and check accepts that" {
    run -0 rankfit config generate --output=new.conf
    run -0 grep ^Partition new.conf
    equal "${#lines[@]}" 3
    shows "PartitionName=gpu Default=YES Nodes=2 CpusPerNode=32 ThreadsPerCore=1 GpusPerNode=4" \
        "PartitionName=mixed Exclusive=YES GpuType=a100 Nodes=3 CpusPerNode=60 ThreadsPerCore=2 GpusPerNode=4" \
        "PartitionName=mixed Exclusive=YES GpuType=h100 Nodes=1 CpusPerNode=96 ThreadsPerCore=1 GpusPerNode=8" \
        "MaxMemPerCpu=4000 DefCpuPerGpu=6"
    run -0 rankfit config check new.conf
    shows "new.conf: ok" "3 nodes of 60 CPUs and 4 a100 GPUs"
    diff new.conf <(rankfit config generate)
}

@test "generate overwrites nothing" {
    echo mine >rankfit.conf
    run -2 rankfit config generate --output=rankfit.conf
    shows exists
    equal "$(<rankfit.conf)" mine
}

@test "generate says so when it cannot ask Slurm" {
    run -1 env PATH="$ROOT/build/cli" rankfit config generate --output=new.conf
    shows "needs a running cluster"
    [[ ! -e new.conf ]]
}

@test "check reads the cluster's file by default" {
    run -0 rankfit config check
    shows "$CLUSTER/rankfit.conf: ok"
}

@test "check names the file, the line and the fix" {
    lines "# site" "PartitionName=gpu CpusPerNode=32 \\" "  GpusPerNod=4" >typo.conf
    run -2 rankfit config check typo.conf
    shows typo.conf:3: GpusPerNode
}

@test "check warns of a repeated key, and of ports that the kernel hands out" {
    read -r lowest highest </proc/sys/net/ipv4/ip_local_port_range
    lines OverheadCpus=1 OverheadCpus=2 "PortRange=$lowest-$highest" \
        "PartitionName=gpu CpusPerNode=32 GpusPerNode=4" >odd.conf
    run -0 rankfit config check odd.conf
    shows odd.conf:2: ephemeral
}

@test "check shows where every GPU job is measured" {
    lines ReportOn=GPU "PartitionName=a CpusPerNode=8 GpusPerNode=1" \
        "PartitionName=b CpusPerNode=8 GpusPerNode=1 ReportOn=dp" >rankfit.conf
    run -0 rankfit config check rankfit.conf
    equal "$(grep 'every GPU job measured' <<<"$output" | cut -d: -f1)" a
}
