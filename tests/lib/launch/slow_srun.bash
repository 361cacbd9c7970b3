# shellcheck shell=bash

# slow_down_srun FLAG [SECONDS]: an srun that has this flag then loses any race for GPUs.
slow_down_srun() {
    mkdir -p slow
    cat >slow/srun <<SCRIPT
#!/bin/bash
[[ " \$* " != *" $1 "* ]] || { touch slowed && read -rt ${2-1} <> <(:); }
exec $(command -v srun) "\$@"
SCRIPT
    chmod +x slow/srun
    PATH=$PWD/slow:$PATH
}
