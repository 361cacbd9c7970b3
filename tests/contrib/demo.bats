#!/usr/bin/env bats

load ../infra/workstation

@test "the demo gets 50 CPUs, trains both worlds and finds the best rate, without PyTorch" {
    XDG_CACHE_HOME=$PWD PATH=/usr/bin:/bin run -0 "$ROOT/contrib/demo"
    shows NumCPUs=50
    for world in 0 1; do
        shows "[world $world] world size 4 on mpi, 6 workers"
        [[ $output =~ \[world\ $world\]\ test\ accuracy:\ 0\.[89] ]]
    done
    shows "5 CPUs = 4 loader" "by the slurm_allocation executor" "fashion-c: complete"
    shows "4 of 8 go on" "2 of 4 go on" "winner: lr=0.06"
    [[ $output =~ checkpoint:\ [^$'\n']*/rankfit-sandbox- ]]
    ending=$(tail -23 <<<"$output")
    [[ $ending == *"search fashion-c, "*"in steady state"*"waiting for data"*"CPUs "* ]]
}
