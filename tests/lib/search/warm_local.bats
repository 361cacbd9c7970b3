#!/usr/bin/env bats
# Warm starts on this machine, and when a start has to be cold.

load ../../infra/workstation
load ../../infra/search
load pattern
load warm

export EXECUTOR=local

search() {
    CUDA_VISIBLE_DEVICES=0,1 exec rankfit search "$@"
}

# starts_are TEXT: whether each was warm.
starts_are() {
    rm -rf seen out
    run -0 search s.yaml
    equal "$(seen .is_warm)" "$1"
}

# A library that stands in for a large one, with this as its code.
stand_in_library() {
    mkdir -p site-packages
    lines "$@" >site-packages/lightning.py
    export PYTHONPATH=$PWD/site-packages
    write_script 'import lightning'
    write_warm_search
}

@test "a fork is like a new process" {
    forks_are_like_new_processes
}

@test "a new size takes the GPUs of warm worlds" {
    a_new_size_takes_the_gpus_of_warm_worlds
}

@test "a fork's crash is its own, and is tried again cold" {
    a_forks_crash_is_its_own
}

@test "a fork pauses when the search is killed, and nothing is left" {
    a_fork_pauses_and_nothing_is_left KILL
}

@test "a warm world outlives the losers that a pattern stops" {
    a_world_outlives_the_losers_that_a_pattern_stops
}

@test "each place on a shared GPU is warm" {
    each_place_on_a_shared_gpu_is_warm
}

@test "PyTorch trains warm as cold, with variables set before its import, and draws anew" {
    cat >training.py <<'EOF'
import os, sys, torch
if sys.argv[-1] == "late":
    os.environ["SYMPY" + "_USE_CACHE"] = "no"
draws = [torch.rand(1, dtype=torch.float64).item()]
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.Dropout(), torch.nn.Linear(64, 1))
optimizer = torch.optim.AdamW(model.parameters(), lr=float(sys.argv[1]))
for batch in torch.utils.data.DataLoader(torch.randn(512, 64), 128, shuffle=True, num_workers=1):
    loss = model(batch).square().mean()
    loss.backward()
    optimizer.step()
facts = [torch.get_num_threads(), sys.modules["sympy.core.cache"].USE_CACHE]
EOF
    LOSS='training.loss.item()' MORE='draws=training.draws, facts=training.facts' write_script \
        'import os' 'os.environ["OMP_NUM_THREADS"] = "2"' 'import training'
    write_warm_search 'a, args: [0.1]' 'b, args: [0.01]' 'c, args: [0.001, late]'
    is_as_cold
    equal "$(seen '[.is_warm, .same.facts[1]]')" '[false,"yes"] [true,"yes"] [false,"no"]'
    equal "$(jq -s '[.[].draws[]] | unique | length' seen)" 6
    equal "$(jq -c '[.legs[].cold_seconds > 0]' out/state.json)" "[true,false,false]"
}

@test "a fork closes the files that its script leaves open, whoever holds the script's globals" {
    lines 'import gzip, multiprocessing, numpy, os, sys' 'def function(): pass' \
        'name = os.environ["RANKFIT_CANDIDATE"] + __name__' \
        'files = open(name, "w"), gzip.open(name + ".gz", "wt")' 'for file in files: file.write("whole ")' \
        'if sys.argv[-1] == "held": numpy.hook = function' >own.py
    mapfile -t own <own.py
    write_script "${own[@]}" 'import own' 'class Last:' \
        '    def __del__(self, write=os.write): write(1, b"%s globals\n" % (b"its" if os else b"no"))' \
        'last = Last()'
    write_warm_search 'a, args: [1]' 'b, args: [2]' 'c, args: [3, held]'
    starts_are "false true true"
    equal "$(cat {a,b,c}{__main__,own})" "whole whole whole whole whole whole "
    run -0 zcat {a,b,c}{__main__,own}.gz
    equal "$output" "$(cat {a,b,c}{__main__,own})"
    grep -q "its globals" out/candidates/*-b/rung1.log
}

@test "a module starts warm, also through env" {
    write_script 'import numpy'
    COMMAND='env, -u, B, A=1, python3, -m, train' write_warm_search
    is_as_cold
    equal "$(seen .is_warm)" "false true true"
}

@test "a script starts warm in each candidate's own folder, unless it imports from there" {
    write_script 'import numpy, os' 'open("output", "w").write(os.environ["RANKFIT_CANDIDATE"])' \
        "os.chdir('$PWD')"
    COMMAND="env, -C, '{candidate_dir}', python3, ${PWD//\//\\/}\\/train.py" write_warm_search
    starts_are "false true true"
    equal "$(cat out/candidates/*/output/output)" abc
    PYTHONPATH=. starts_are "false false false"
}

@test "a variable that the script computes before its imports makes the starts cold" {
    stand_in_library 'import os' 'VALUE = os.environ["VALUE"]'
    MORE='value=lightning.VALUE' write_script 'import os, sys' \
        'os.environ["VALUE"] = sys.argv[1]' 'import lightning'
    starts_are "false false false"
    equal "$(seen .same.value)" "3 1 2"
}

@test "so does a library that leaves what forks would share, or reads what differs" {
    stand_in_library 'import random' 'own = random.Random()'
    MORE='draws=[lightning.own.random()]' write_script 'import lightning'
    starts_are "false true true"
    equal "$(jq -s '[.[].draws[]] | unique | length' seen)" 6
    for code in 'import os; os.getenv("RANKFIT_CANDIDATE")' 'file = open("/dev/null")' \
        'import random; random.seed(0)' 'import numpy; own = numpy.random.default_rng()' \
        'import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()'; do
        stand_in_library "$code"
        starts_are "false false false"
    done
}

@test "so does a changed library, a module that hides another, and a wrapper" {
    stand_in_library 'import colorsys'
    write_warm_search 'a, args: [3, touch=site-packages/lightning.py]' 'b, args: [1, touch=colorsys.py]' \
        {c,d}', args: [2]'
    starts_are "false false false false"
    rm colorsys.py
    mv site-packages own
    write_warm_search
    PYTHONPATH=$PWD/own starts_are "false false false"
    write_script 'import numpy'
    COMMAND='sh, -c, '\''exec python3 train.py "$@"'\'', sh' write_warm_search
    starts_are "false false false"
}
