#!/usr/bin/env bats

load ../lib/workstation

@test "the demo gets 50 CPUs and trains both worlds, without PyTorch" {
    XDG_CACHE_HOME=$PWD PATH=/usr/bin:/bin run -0 "$ROOT/contrib/demo"
    shows NumCPUs=50
    for world in 0 1; do
        shows "[world $world] world size 4 on mpi, 6 workers"
        [[ $output =~ \[world\ $world\]\ test\ accuracy:\ 0\.[89] ]]
    done
}
