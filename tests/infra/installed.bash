# shellcheck shell=bash
# For tests that install rankfit. Each gets a throwaway overlay of this machine, without the checkout.

# shellcheck source=tests/infra/checks.bash
source "$(dirname "${BASH_SOURCE[0]}")/checks.bash"

need_root() {
    ((EUID == 0)) || skip "only root can mount a throwaway root to install into"
}

# start_root: $BATS_FILE_TMPDIR is shared with it. Its /rankfit has the sandbox and the examples.
start_root() {
    local own=$BATS_TEST_TMPDIR
    mkdir -p "$own"/{machine,empty,kit/contrib}
    cp -r "$ROOT"/contrib/{sandbox,setup.sh,cluster,examples} "$own/kit/contrib"
    cp "$ROOT/tests/packaging/main_job" "$own/kit"
    setpriv --pdeathsig KILL unshare --mount --propagation private --ipc --pid --kill-child --mount-proc \
        sh -c 'mount --bind / "$1" && exec "$0" --layers "$@"' "$ROOT/tests/infra/enter_root" "$own/machine" \
        --bind "$own/empty" "$ROOT" --bind "$own/kit" /rankfit --bind "$BATS_FILE_TMPDIR" "$BATS_FILE_TMPDIR" \
        -- sh -c ': >ready && exec sleep infinity' 3>&- &
    ROOT_KEEPER=$!
    disown # or bash reports how it ends
    until [[ -f $own/kit/ready ]]; do
        kill -0 "$ROOT_KEEPER" || fail "the throwaway root did not start" || return
        sleep 0.05
    done
    ROOT_INIT=$(pgrep --parent "$ROOT_KEEPER")
    # Without lists, apt is quick, and can only use the packages that it is given.
    inside 'rm -rf /var/lib/apt/lists/* /var/lib/man-db/auto-update /etc/slurm/{slurm,rankfit}.conf
        echo "APT::Get::Assume-Yes true; APT::Sandbox::User root; quiet 2;" >/etc/apt/apt.conf.d/unattended'
}

teardown() {
    [[ -z ${ROOT_KEEPER-} ]] || kill -KILL "$ROOT_KEEPER"
}

# inside SCRIPT: runs it in the throwaway root, in $FOLDER, and stops at the first failure.
inside() {
    nsenter --target "${ROOT_INIT:?}" --mount --ipc --pid --root -- env --ignore-environment \
        --chdir="${FOLDER:-/rankfit}" PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/nonexistent \
        DEBIAN_FRONTEND=noninteractive bash -eo pipefail -c "$1" </dev/null
}

# on_cluster PLUGIN_FOLDER SCRIPT [SANDBOX_FLAG...]: Slurm finds the plugins as a site's does, through
# its own plugin folder and /etc/slurm/plugstack.conf.
on_cluster() {
    inside "/rankfit/contrib/sandbox --installed $1 --no-plugins --slurm-conf PluginDir= \
        --slurm-conf PlugStackConfig=/etc/slurm/plugstack.conf ${*:3} -- bash -eo pipefail -c ${2@Q}"
}

# main_job_runs PLUGIN_FOLDER SHARE_FOLDER: enables rankfit as the admin guide says.
main_job_runs() {
    local enable check
    enable=$(example admin.md Enable 0)
    check=$(example admin.md Enable 3)
    inside "${enable//\/usr\/share/$2}"
    inside "$(example admin.md 'Collect the reports' | grep ^install)"
    run -0 on_cluster "$1" "$(example admin.md Enable 2) --role=controller,login,compute
        $(sed -n 's/^\$ //p' <<<"$check")
        /rankfit/main_job" --slurm-conf "$(example admin.md Enable 1)" --rankfit-conf ReportDir=/shared/reports
    shows "$(grep '^sbatch: ' <<<"$check")" "0 errors" "50 CPUs = 48 loader" \
        "the job COMPLETED with NumCPUs=50" \
        "[world 0] test accuracy: 0." "[world 1] test accuracy: 0." "from rank 1 in Python"
    hides "tell your admin"
}
