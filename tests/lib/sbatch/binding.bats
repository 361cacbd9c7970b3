#!/usr/bin/env bats
# Real masks, with the plugins and through rankfit sbatch.
# shellcheck disable=SC2016,SC2317 # the jobs expand these, and `same` calls each scene

load ../../infra/cluster
load both

setup_file() {
    start_both --real-cpus
}

export MASK='echo "> $0 ${RANK-none} $(grep -oP "Cpus_allowed_list:\s+\K.*" /proc/self/status)"'

@test "ranks get the same cores of their own, and the user's --cpu-bind wins" {
    scene() {
        job --dp-world-sizes=2 --dp-workers=1 <<SCRIPT
srun sh -c "\$MASK" ranks
$(command -v srun) sh -c "\$MASK" whole-path
srun --ntasks-per-node=1 sh -c "\$MASK" launcher
srun --cpu-bind=none sh -c "\$MASK" unbound
SCRIPT
    }
    masks() {
        said | awk -v step="$1" '$1 == step { print $3 }' | sort -u
    }
    same scene
    equal "$(masks ranks | wc -l) $(masks unbound | wc -l)" "2 1"
    equal "$(masks whole-path)" "$(masks ranks)"
    [[ $(masks ranks) != *"$(masks launcher)"* ]]
}
