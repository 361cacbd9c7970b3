#!/usr/bin/env bats
# A few drawn jobs, each plain and with --dp-workers. twins/run starts its own contrib/sandbox.

load ../infra/checks

@test "whatever plain Slurm runs, runs the same with --dp-workers but for its CPUs, and when watched" {
    run -0 "$BATS_TEST_DIRNAME/twins/run" --count 40
    [[ ${lines[-1]} =~ ^40\ twins\ ran,\ [1-3][0-9]\ got\ more\ CPUs,\ 0\ differ$ ]]
}

@test "so it does on clusters whose nodes differ" {
    run -0 "$BATS_TEST_DIRNAME/twins/run" --mixed --count 24
    [[ ${lines[-1]} =~ ^24\ twins\ ran,\ ([5-9]|1[0-9])\ got\ more\ CPUs,\ 0\ differ$ ]]
}

@test "so it does there through rankfit sbatch" {
    run -0 "$BATS_TEST_DIRNAME/twins/run" --mixed --no-plugins --first 2000 --count 12
    [[ ${lines[-1]} =~ ^12\ twins\ ran,\ [2-9]\ got\ more\ CPUs,\ 0\ differ$ ]]
}
