#!/usr/bin/env bats

load ../infra/workstation

@test "the demo asks a report for its workers, gets 50 CPUs, trains both worlds and finds the best rate, without PyTorch" {
    XDG_CACHE_HOME=$PWD PATH=/usr/bin:/bin run -0 "$ROOT/contrib/demo"
    shows "job 1 (train)" "job 2 (train)" "--dp-workers=auto takes"
    # The load decides the verdicts, but none may call GPUs fed that mostly waited.
    awk 'match($0, /duty [0-9]+% in steady/) { duty = substr($0, RSTART + 5) + 0; reports++ }
        /were fed/ && duty < 50 { exit 1 } END { if (reports < 3) exit 1 }' <<<"$output"
    # The workers change nothing that is learned.
    equal "$(grep '^epoch 2: training loss' <<<"$output" | uniq -c | awk '{ print $1 }')" 2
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

@test "with --pytorch, only the job that has the line is tuned, and both learn the same" {
    PYTHONPATH=$ROOT/tests/infra/brief_python run -0 "$ROOT/contrib/demo" --pytorch
    [[ $output == *"500 steps in"*"--dp-workers=auto"*"workers follow its need"*"500 steps in"* ]]
    equal "$(grep -c "^rankfit: the training loader" <<<"$output")" 1
    equal "$(grep -oE 'last loss [0-9.]+$' <<<"$output" | uniq -c | awk '{ print $1 }')" 2
    # The load decides the figures.
    [[ $output =~ duty\ of\ [0-9]+%\ without\ the\ line,\ and\ of\ [0-9]+%\ with ]]
}
