# shellcheck shell=bash disable=SC2034 # the variables are for the scripts that source it
# What the entry points share: installing what is missing, and building. Source it.

RANKFIT_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
RANKFIT_BUILD=$RANKFIT_ROOT/build
RANKFIT_CACHE=${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/rankfit
# PyTorch takes 5 GB, so every checkout of a user shares one environment.
RANKFIT_VENV=$RANKFIT_CACHE/venv

OPEN_MPI_PACKAGES=(libopenmpi-dev openmpi-bin)
MPICH_PACKAGES=(libmpich-dev mpich)
# Open MPI would take over from a machine's MPICH.
if [[ $(readlink /etc/alternatives/mpi) == *mpich ]]; then
    MPI_PACKAGES=("${MPICH_PACKAGES[@]}")
else
    MPI_PACKAGES=("${OPEN_MPI_PACKAGES[@]}")
fi
BUILD_PACKAGES=(gcc libc6-dev meson ninja-build pkg-config libslurm-dev libhwloc-dev
    libcsv-dev libelf-dev libjson-c-dev libpcre2-dev libyaml-dev zlib1g-dev "${MPI_PACKAGES[@]}")
SANDBOX_PACKAGES=(slurmctld slurmd slurm-client munge libpmix-dev libnss-wrapper python3)
ACCOUNTING_PACKAGES=(slurmdbd mariadb-server-core mariadb-client-core)

say() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
    say "$*"
    exit 1
}

# exclusively NAME COMMAND...: runs side by side may need the same thing, and one installs it.
exclusively() {
    local lock status=0
    mkdir -p "$RANKFIT_CACHE"
    exec {lock}>"$RANKFIT_CACHE/$1.lock"
    flock "$lock"
    "${@:2}" || status=$?
    exec {lock}>&-
    return "$status"
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# One unreachable third-party source fails the update but not the install.
update_package_lists() {
    as_root apt-get update -qq >&2 || say "apt-get update failed; using the old lists"
}

# need_packages NAME...: installs those of Debian's packages that are missing, and says which.
need_packages() {
    local package states missing=()
    if ! command -v dpkg-query >/dev/null; then
        say "this is not Debian; going on as if these were installed: $*"
        return
    fi
    states=$(dpkg-query -W -f '<${Package} ${db:Status-Status}>' "$@" 2>/dev/null) || true
    for package in "$@"; do
        [[ $states == *"<$package installed>"* ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || command -v sudo >/dev/null ||
        die "packages are missing; have root run: apt-get install ${missing[*]}"
    say "installing from Debian: ${missing[*]}"
    update_package_lists
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=900 "${missing[@]}" \
        >/dev/null </dev/null ||
        die "could not install ${missing[*]}"
}

install_python() {
    local wanted=$RANKFIT_ROOT/tests/requirements.txt stamp=$RANKFIT_VENV/requirements.txt
    ! cmp -s "$wanted" "$stamp" || return 0
    say "installing from PyPI into $RANKFIT_VENV (5 GB): $(grep -v '^#' "$wanted" | xargs)"
    /usr/bin/python3 -m venv "$RANKFIT_VENV" &&
        "$RANKFIT_VENV/bin/pip" install --quiet --no-compile --requirement "$wanted" >&2 || return
    # Half of the source is models and tests that nothing imports. A few files are for other Pythons.
    "$RANKFIT_VENV/bin/python3" -m compileall -qq -j 0 -x '/tests/|/transformers/models/(?!auto/)' \
        "$RANKFIT_VENV/lib" || true
    cp "$wanted" "$stamp"
}

# need_python: installs tests/requirements.txt into $RANKFIT_VENV, and puts it on PATH.
need_python() {
    need_packages python3 python3-venv
    exclusively venv install_python || die "could not install tests/requirements.txt"
    PATH=$RANKFIT_VENV/bin:$PATH
}

# build FOLDER [MESON_OPTION...]: configures and builds, printing nothing unless that fails.
# BUILD_ONLY may list the targets.
build() {
    local folder=$1 log
    # DeepSpeed brings another ninja, and each would discard the other's log and build it all again.
    local -x PATH=${PATH//"$RANKFIT_VENV/bin:"/}
    shift
    # An ordinary user may run what root has built.
    [[ -f $folder/build.ninja && ! -w $folder ]] && return
    mkdir -p "$folder"
    log=$folder/build.log
    (
        flock 9 # several sandboxes may start at once
        exec >"$log" 2>&1
        if [[ ! -f $folder/build.ninja ]]; then
            meson setup "$folder" "$RANKFIT_ROOT" "$@" || exit
        elif (($#)) && [[ $(cat "$folder/build.options") != "$*" ]]; then
            meson setup --reconfigure "$folder" "$RANKFIT_ROOT" "$@" || exit
        fi
        (($# == 0)) || echo "$*" >"$folder/build.options"
        # shellcheck disable=SC2086 # a list of targets
        ninja -C "$folder" -k 0 ${BUILD_ONLY-}
    ) 9>"$folder/build.lock" || {
        grep -v '^\[[0-9]*/[0-9]*\] ' "$log" >&2
        die "the build in $folder failed"
    }
}
