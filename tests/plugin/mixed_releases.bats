#!/usr/bin/env bats
# The command on PATH, the SPANK plugin and the controller's plugin may each be of another release.
# That ends in an error with its cause, or in a job without an optional fact, and is never misread.

load ../infra/cluster

SEARCH=$ROOT/contrib/examples/search_c.yaml
OTHER_COMMAND="the rankfit command on PATH is of another release than Slurm's rankfit plugin; put"
OTHER_PLUGIN="of this machine and of the controller are of different releases; ask your admin"

setup_file() {
    start_cluster
}

# command_replies TEXT: from here on, that is all that the rankfit on PATH prints.
command_replies() {
    lines '#!/bin/sh' "echo '$1'" >rankfit
    chmod +x rankfit
    PATH=$PWD:$PATH
}

# From here on, this test's commands send the FORGED_ variables in place of our SPANK plugin's.
replace_spank_plugin() {
    echo "required $ROOT/build/tests/plugin/spank_forger.so" >plugstack.conf
    sed "s|^PlugStackConfig=.*|PlugStackConfig=$PWD/plugstack.conf|" "$SLURM_CONF" >slurm.conf
    export SLURM_CONF=$PWD/slurm.conf
}

@test "a search is refused if the command replies in another version" {
    for reply in 4,2 'rankfit-search:3;gpus=4' 'rankfit-search:21;gpus=4'; do
        command_replies "$reply"
        run -1 sbatch --dp-search="$SEARCH" --wrap=true
        shows "$OTHER_COMMAND"
    done
    command_replies 'rankfit-search:2;gpus=4;workers=2;added_later=1'
    run -0 sbatch --test-only --dp-search="$SEARCH" --wrap=true
    shows "4 ranks x 2 workers"
}

@test "--dp-workers=auto goes on without the reports of such a command" {
    command_replies 3,12
    run -0 sbatch --test-only --dp-world-sizes=2 --dp-workers=auto --wrap=true
    shows "reads no reports, as $OTHER_COMMAND" "auto takes 8"
    command_replies 'rankfit-learned:2;workers=3;job=12'
    run -0 sbatch --test-only --dp-world-sizes=2 --dp-workers=auto --wrap=true
    shows "auto takes 3, as the report of job 12"
}

@test "the command does nothing for a plugin of another version" {
    local call
    for call in "search-numbers $SEARCH" learn-workers "plan-advice --dp-world-sizes=2"; do
        read -ra words <<<"$call"
        RANKFIT_PROTOCOL=2 run -0 rankfit "${words[@]}"
        [[ $output == rankfit-*:2* ]]
        run -2 rankfit "${words[@]}"
        equal "$output" "rankfit: error: $OTHER_COMMAND the cluster's own first on PATH"
    done
    RANKFIT_PROTOCOL=3 run -2 rankfit close-report 1 summary
    shows "$OTHER_COMMAND"
}

@test "the controller refuses worlds from such a plugin, and leaves other jobs as they are" {
    local option=FORGED__SLURM_SPANK_OPTION_rankfit_dp
    replace_spank_plugin
    run -1 env ${option}_world_sizes=2 FORGED_RANKFIT_PROTOCOL=3 sbatch --wrap=true
    shows "$OTHER_PLUGIN"
    run -1 env ${option}_world_sizes=2 srun true
    shows "$OTHER_PLUGIN"
    run -1 env ${option}_search=s.yaml FORGED_RANKFIT_SEARCH=4,2 sbatch --wrap=true
    shows "$OTHER_PLUGIN"
    run -0 env ${option}_workers=6 srun --gres=gpu:1 sh -c 'echo "> $SLURM_CPUS_ON_NODE"'
    shows "the job goes in as it is" "$OTHER_PLUGIN"
    equal "$(said)" 1
    run -0 env ${option}_world_sizes=2 ${option}_workers=auto FORGED_RANKFIT_LEARNED=3,12 \
        sbatch --test-only --wrap=true
    shows "auto takes 8"
}
