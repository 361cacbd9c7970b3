# shellcheck shell=bash disable=SC2034 # the variables are for the scripts that source it
# What the entry points share: installing what is missing, and building. Source it.

RANKFIT_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
RANKFIT_BUILD=$RANKFIT_ROOT/build
# PyTorch takes 5 GB, so every checkout of a user shares one environment.
RANKFIT_VENV=${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/rankfit/venv

BUILD_PACKAGES=(gcc libc6-dev meson ninja-build pkg-config libslurm-dev libhwloc-dev
    libjson-c-dev libyaml-dev zlib1g-dev libopenmpi-dev openmpi-bin)
SANDBOX_PACKAGES=(slurmctld slurmd slurm-client munge libpmix-dev libnss-wrapper python3)

say() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
    say "$*"
    exit 1
}

# need_packages NAME...: installs those of Debian's packages that are missing, and says which.
need_packages() {
    local package missing=() as_root=()
    if ! command -v dpkg-query >/dev/null; then
        say "this is not Debian; going on as if these were installed: $*"
        return
    fi
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        command -v sudo >/dev/null ||
            die "packages are missing; have root run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    say "installing from Debian: ${missing[*]}"
    # One unreachable third-party source fails the update but not the install.
    "${as_root[@]}" apt-get update -qq >&2 || say "apt-get update failed; using the old lists"
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null </dev/null ||
        die "could not install ${missing[*]}"
}

# need_python: installs tests/requirements.txt into $RANKFIT_VENV, and puts it on PATH.
need_python() {
    local wanted=$RANKFIT_ROOT/tests/requirements.txt stamp=$RANKFIT_VENV/requirements.txt
    need_packages python3 python3-venv
    if ! cmp -s "$wanted" "$stamp"; then
        say "installing from PyPI into $RANKFIT_VENV (5 GB): $(grep -v '^#' "$wanted" | xargs)"
        /usr/bin/python3 -m venv "$RANKFIT_VENV"
        "$RANKFIT_VENV/bin/pip" install --quiet --requirement "$wanted" >&2
        cp "$wanted" "$stamp"
    fi
    PATH=$RANKFIT_VENV/bin:$PATH
}

# build FOLDER [MESON_OPTION...]: configures and builds, printing nothing unless that fails.
build() {
    local folder=$1 log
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
        elif (($#)); then
            meson setup --reconfigure "$folder" "$RANKFIT_ROOT" "$@" || exit
        fi
        ninja -C "$folder"
    ) 9>"$folder/build.lock" || {
        cat "$log" >&2
        die "the build in $folder failed"
    }
}
