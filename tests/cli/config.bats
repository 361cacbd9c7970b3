#!/usr/bin/env bats
# rankfit config, which needs no cluster.
# bats file_tags=quick

load ../infra/workstation

@test "generate writes a file that changes nothing, and check accepts it" {
    run -0 rankfit config generate --output=new.conf
    run -0 rankfit config check new.conf
    equal "$output" "$(lines "all partitions: excess workers shared" "new.conf: ok")"
    diff new.conf <(rankfit config generate)
}

@test "check shows each line's policy, and any nodes that it describes" {
    lines OnExcess=reduce "PartitionName=gpu GpuType=a100 MaxCpusPerGpu=8" >policy.conf
    run -0 rankfit config check policy.conf
    shows "gpu: on a100 GPUs, at most 8 CPUs per GPU, excess workers reduced" "other partitions: excess"
    echo "PartitionName=gpu Nodes=3 CpusPerNode=60 GpusPerNode=4" >nodes.conf
    run -0 rankfit config check nodes.conf
    shows "gpu: 3 nodes of 60 CPUs and 4 GPUs, excess workers shared"
}

@test "generate overwrites nothing" {
    echo mine >rankfit.conf
    run -2 rankfit config generate --output=rankfit.conf
    shows exists
    equal "$(<rankfit.conf)" mine
}

@test "check reads the file beside slurm.conf by default, which need not be there" {
    export SLURM_CONF=$PWD/slurm.conf
    run -0 rankfit config check
    shows "$PWD/rankfit.conf: not there, so the defaults hold"
    echo Mode=advise >rankfit.conf
    run -0 rankfit config check
    shows "advice only" "$PWD/rankfit.conf: ok"
    run -2 rankfit config check absent.conf
    shows "absent.conf: No such file"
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
