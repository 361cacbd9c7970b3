#!/usr/bin/env bats
# rankfit doctor on rankfit.conf and ReportDir. The extra nodes have no daemon.
# bats file_tags=quick

load doctor

setup_file() {
    start_site --nodes=1 \
        --slurm-conf 'NodeName=a[1-2] NodeAddr=127.0.0.1 State=DOWN Sockets=2 CoresPerSocket=16 ThreadsPerCore=2 RealMemory=500000 Gres=gpu:a100:4' \
        --slurm-conf 'NodeName=h1 NodeAddr=127.0.0.1 State=DOWN CPUs=96 RealMemory=900000 Gres=gpu:h100:8' \
        --slurm-conf 'PartitionName=mixed Nodes=a[1-2],h1 Hidden=YES OverSubscribe=EXCLUSIVE MaxMemPerCPU=4000 DefCpuPerGPU=6'
}

make_report_dir() {
    needs_root
    REPORTS=$SITE/reports
    install -d -m 3773 -g adm "$REPORTS"
    configure "ReportDir=$REPORTS"
}

as() {
    setpriv --reuid="$1" --regid="$(id -g "$1")" --clear-groups "${@:2}"
}

# As a user's first job makes it.
make_folder() {
    (umask 027 && as "$1" mkdir "$REPORTS/${2-$1}")
}

@test "the nodes in an old file do not count, and can go" {
    configure "PartitionName=gpu Nodes=9 CpusPerNode=64 GpusPerNode=1"
    finds
    shows "note:rankfit.conf:has_shapes" "CpusPerNode and GpusPerNode can go"
    run -0 sbatch --test-only --dp-world-sizes=4 --dp-workers=16 --wrap=true
    shows "32 CPUs = 64 loader"
}

@test "a line for a partition or a type that Slurm lacks is named" {
    configure "PartitionName=mixed GpuType=h100 MaxCpusPerGpu=8"
    finds
    configure "PartitionName=mixed GpuType=v100 MaxCpusPerGpu=8" "PartitionName=gpus OnExcess=reject"
    finds warning:rankfit.conf:not_in_slurm{,}
    shows "partition mixed with GPUs of type v100" "no partition gpus"
}

@test "a missing file is no fault, and a broken or odd one is named" {
    rm "$CLUSTER/rankfit.conf"
    finds
    shows ok:rankfit.conf:absent ok:submission:planned
    read -r lowest highest </proc/sys/net/ipv4/ip_local_port_range
    configure Mode=enforce Mode=advise "PortRange=$lowest-$highest"
    scontrol setdebug error
    finds warning:rankfit.conf:{repeated,ephemeral_ports,advice_not_logged}
    shows ok:submission:advised
    cure
    finds warning:rankfit.conf:{repeated,ephemeral_ports}
    configure Mood=advise
    finds error:rankfit.conf:broken
    shows "did you mean Mode"
}

@test "a login node with a sound file learns that the controller's is broken" {
    mkdir "$SITE/login"
    cp "$CLUSTER"/{slurm,rankfit}.conf "$SITE/login"
    configure Mood=advise
    SLURM_CONF=$SITE/login/slurm.conf finds --role=login error:submission:site_refused
    shows "$CLUSTER/rankfit.conf"
    cp "$SITE/login/rankfit.conf" "$CLUSTER"
    SLURM_CONF=$SITE/login/slurm.conf finds --role=login
}

@test "a job that Slurm refuses for reasons of its own is a warning" {
    SBATCH_CONSTRAINT=absent finds warning:submission:refused
}

@test "each wrong mode of ReportDir is mended by the command given" {
    make_report_dir
    make_folder nobody
    finds
    shows "ok:ReportDir:safe" "the group adm"
    for wrong in 2773:error:not_sticky 3777:error:listable 3770:warning:closed 1773:warning:admins_shut_out; do
        IFS=: read -r mode level code <<<"$wrong"
        chmod "=$mode" "$REPORTS"
        finds "$level:ReportDir:$code"
        cure
        equal "$(stat -c %a "$REPORTS")" 3773
    done
    chown daemon "$REPORTS"
    finds error:ReportDir:owner
    cure
    finds
}

@test "a missing ReportDir, a link and an open parent are errors" {
    needs_root
    configure "ReportDir=$SITE/way/reports/"
    finds --role=controller
    finds error:ReportDir:missing
    cure
    finds warning:ReportDir:no_admin_group
    chgrp adm "$SITE/way/reports"
    mv "$SITE/way" "$SITE/real"
    ln -s real "$SITE/way"
    finds
    chgrp adm "$SITE/real" && chmod g+w "$SITE/real"
    finds error:ReportDir:writable
    shows "its group can write to $SITE/real,"
    cure
    chown --no-dereference daemon "$SITE/way"
    finds error:ReportDir:owner
    cure
    mv "$SITE"/real/{reports,moved}
    ln -s moved "$SITE/real/reports"
    finds error:ReportDir:link
}

@test "what stands in a user's place is moved away, and a user's names stay text" {
    make_report_dir
    make_folder nobody daemon
    as nobody ln -s "$SITE/lib" "$REPORTS/bin"
    finds error:ReportDir:taken{,}
    cure
    make_folder daemon
    make_folder nobody "it's \$(touch has-run) {}"
    finds warning:ReportDir:stray
    cure
    finds
    [[ ! -e has-run && -d $SITE/lib ]]
    equal "$(find "$REPORTS"/.set-aside-* -mindepth 1 | wc -l)" 3
    make_folder nobody $'a\n\e[2J\xff'
    finds warning:ReportDir:stray
    shows "reports/a??[2J? is a folder"
    equal "$(jq -c '[.findings[].command // empty]' <<<"$FOUND")" "[]"
    as nobody touch "$REPORTS"/file{1..30}
    finds warning:ReportDir:stray{,,,,,,,,,} warning:ReportDir:more
    shows "21 more"
}

@test "a user's folder that others can read, or admins cannot, is mended, and never through a link" {
    make_report_dir
    make_folder nobody
    as nobody chmod 775 "$REPORTS/nobody"
    run -1 as nobody rankfit doctor
    shows "open to other users" "only for root and the admin group"
    finds error:ReportDir:open
    cure
    run ! as daemon ls "$REPORTS/nobody"
    finds warning:ReportDir:hidden_from_admins
    as nobody mv "$REPORTS"/nobody{,.kept}
    as nobody ln -s "$SITE/lib" "$REPORTS/nobody"
    run ! cure
    equal "$(stat -c %a:%g "$SITE/lib")" 755:0
    rm "$REPORTS/nobody"
    mv "$REPORTS"/nobody{.kept,}
    cure
    finds
}
