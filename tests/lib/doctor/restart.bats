#!/usr/bin/env bats
# rankfit doctor while slurmctld is down, held against what a start of it then does.

load doctor

setup_file() {
    start_site --nodes=1
}

stop_controller() {
    local pid
    pid=$(<"$CLUSTER/slurmctld.pid")
    kill -KILL "$pid"
    eventually has_ended "$pid"
}

# It ends with this test, even if that is killed.
start_controller() {
    setpriv --pdeathsig KILL slurmctld -D &>slurmctld.out 3>&- &
    eventually grep -q "Running as primary" slurmctld.out
    kill -HUP "$(<"$CLUSTER/node1/slurmd.pid")" # so that it registers at once
    eventually cluster_is_idle
}

@test "it foresees whether slurmctld starts, and follows a site through its stages" {
    stop_controller
    finds --timeout=2 warning:slurm:no_answer
    shows ok:job_submit:fits ok:rankfit.conf:sound

    as_built_for "$(version_plus 0 1)" "$SITE/lib/job_submit_rankfit.so"
    run -1 rankfit doctor --timeout=1
    shows "is built for Slurm $(version_plus 0 1), not $VERSION, so slurmctld will not start"
    run -1 slurmctld -D
    shows "job_submit/rankfit"

    set_key JobSubmitPlugins=
    start_controller
    finds warning:job_submit:{not_enabled,wrong_version}
    shows ok:submission:advised

    # Slurm passes over one that does not fit, for one later in PluginDir.
    install -D "$ROOT/build/plugin/job_submit_rankfit.so" -t "$SITE/rebuilt"
    set_key "PluginDir=$SITE/lib:$SITE/rebuilt:$(slurms_folder)"
    set_key JobSubmitPlugins=rankfit
    finds warning:job_submit:not_restarted warning:submission:silent
    stop_controller
    start_controller
    finds
    shows "$SITE/rebuilt/job_submit_rankfit.so is built" ok:submission:planned

    # The wrong order is an error until slurmctld has read the right one.
    set_key JobSubmitPlugins=all_partitions,rankfit
    stop_controller
    start_controller
    finds error:job_submit:not_first
    shows "write JobSubmitPlugins=rankfit,all_partitions in slurm.conf"
    set_key JobSubmitPlugins=rankfit,all_partitions
    finds error:job_submit:not_first
    shows "slurmctld still runs" "restart slurmctld"
    stop_controller
    start_controller
    finds
}
