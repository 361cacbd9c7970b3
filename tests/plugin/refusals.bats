#!/usr/bin/env bats
# Bad and forged input. The teardown checks that slurmctld lives and that no node has drained.
# bats file_tags=quick

load ../infra/cluster

setup_file() {
    start_cluster
}

# refused "FLAGS" TEXT...: all three commands refuse them, with that text, and leave no job.
refused() {
    local flags command
    read -ra flags <<<"$1"
    shift
    for command in sbatch srun salloc; do
        if [[ $command == sbatch ]]; then
            run ! sbatch "${flags[@]}" --wrap=true
        else
            run ! "$command" "${flags[@]}" true
        fi
        shows "$@"
        hides rankfit-answer
    done
    equal "$(squeue --noheader)" ""
}

@test "values that are no size" {
    refused --dp-world-sizes=0 "rankfit: --dp-world-sizes" "from 1"
    refused --dp-world-sizes=4,-4 "rankfit: --dp-world-sizes" -4
    refused --dp-world-sizes=four "rankfit: --dp-world-sizes" four
    refused --dp-workers=99999999999999999999 "rankfit: --dp-workers" 1024
    refused --dp-env=nome "rankfit: --dp-env" none
    refused "--dp-world-sizes=$(printf '1,%.0s' {1..5000})1" --dp-world-sizes "longer than 8192"
}

@test "requests that cannot be met name the nearest that can" {
    refused --dp-world-sizes=5 "4 or 6"
    refused "--dp-world-sizes=8 --gpus=4" --gpus=4 --gpus=8
    refused "--dp-world-sizes=4 --dp-global-batch=100 --dp-micro-batch=8" \
        "--dp-global-batch=96 or 128"
    refused --dp-world-sizes=16 "a world of 16" 8
}

@test "the site's limits" {
    configure MaxWorldSize=4 MaxCpusPerGpu=5 OnExcess=reject
    refused --dp-world-sizes=8 MaxWorldSize
    refused "--dp-world-sizes=2 --dp-workers=6" --dp-workers=5
}

@test "heterogeneous jobs" {
    refused "--dp-world-sizes=2 : --ntasks=1" "heterogeneous jobs cannot take --dp- options"
    refused "--ntasks=1 : --dp-world-sizes=2" "heterogeneous jobs cannot take --dp- options"
    run -1 submit <<<$'#SBATCH --dp-world-sizes=2\n#SBATCH hetjob\n#SBATCH --ntasks=1'
    shows "heterogeneous jobs cannot"
    run -0 sbatch --hold --ntasks=1 : --ntasks=1 --wrap=true
}

@test "a broken rankfit.conf stops --dp- jobs alone, and is read again once mended" {
    local line
    configure OverheadCpu=2
    line=$(wc -l <"$CLUSTER/rankfit.conf")
    refused --dp-world-sizes=2 "rankfit.conf:$line:" OverheadCpus
    run -0 srun true

    sed -i s/OverheadCpu=/OverheadCpus=/ "$CLUSTER/rankfit.conf"
    equal "$(granted --dp-world-sizes=1,1 --dp-workers=1)" "4 1 x 2"
}

@test "so does one that is no file" {
    rm "$CLUSTER/rankfit.conf"
    mkfifo "$CLUSTER/rankfit.conf"
    run -1 sbatch --dp-world-sizes=2 --wrap=true
    rm "$CLUSTER/rankfit.conf"
    shows rankfit.conf
}

forged_values() {
    lines "" 0 -1 4294967296 '%s%s%n' $'\xff\xfe' "4,,4" "$(printf '9%.0s' {1..20000})" \
        'rankfit:1;worlds=65536;nodes=0' 'rankfit:1;worlds=4;nodes=4294967295;tasks=0' \
        'rankfit:999;' "rankfit:1;$(printf 'worlds=1;%.0s' {1..2000})"
}

# From here on, this test's commands load the forger in place of our SPANK plugin.
become_forger() {
    echo "required $ROOT/build/tests/plugin/spank_forger.so" >plugstack.conf
    sed "s|^PlugStackConfig=.*|PlugStackConfig=$PWD/plugstack.conf|" "$SLURM_CONF" >slurm.conf
    export SLURM_CONF=$PWD/slurm.conf
}

@test "the controller refuses forged options" {
    local prefix=FORGED__SLURM_SPANK_OPTION_rankfit_
    become_forger
    run -0 env ${prefix}dp_world_sizes=2 sbatch --test-only --wrap=true
    shows "rankfit: 16 CPUs"

    while IFS= read -r value; do
        for option in dp_world_sizes dp_tensor_parallel dp_env dp_unknown; do
            run -1 env "$prefix$option=$value" sbatch --wrap=true
            shows "error: rankfit: "
        done
        run env ${prefix}dp_world_sizes=2 \
            "FORGED_RANKFIT_ANSWER=rankfit-answer:2;partitions=gpu;gpus_per_node=$value" \
            sbatch --test-only --wrap=true
        [[ $status == 1 || $output == *"using 16 processors"* ]]
    done < <(forged_values)
}

@test "forged plans and options do no harm on the node" {
    become_forger
    while IFS= read -r value; do
        run -0 env SLURM_RANKFIT_PLAN="$value" SLURM_RANKFIT_LAUNCH="$value" \
            _SLURM_SPANK_OPTION_rankfit_dp_workers="$value" \
            srun -n2 sh -c 'echo "> ${RANK-none}"' </dev/null
        equal "$(said | xargs)" "none none"
    done < <(forged_values)

    for value in -1 'rankfit:1;worlds=65536;nodes=0'; do
        SLURM_RANKFIT_PLAN=$value _SLURM_SPANK_OPTION_rankfit_dp_workers=$value \
            run -0 batch <<<'echo "> ran"'
        equal "$(said)" ran
    done
}
