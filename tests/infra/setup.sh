# shellcheck shell=bash disable=SC2034 # the variables are for the scripts that source it
# Installing what only the tests and CI need, on top of contrib/setup.sh. Source it.

# shellcheck source=contrib/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../contrib/setup.sh"
# shellcheck source=contrib/packaging/wheel.sh
source "$RANKFIT_ROOT/contrib/packaging/wheel.sh"

# Every step's PMIx and every MPI rank has hwloc look for devices, which no test uses. Reading the PCI
# bus is most of what they cost on a virtual machine.
export HWLOC_COMPONENTS=-linuxio,-pci,-opencl,-gl

MODULE_PACKAGES=(tcl lua5.3 lua-filesystem lua-json lua-posix lua-term)
TEST_PACKAGES=(check bats jq procps iproute2 dataset-fashion-mnist python3-venv git bash-static
    busybox-static "${MODULE_PACKAGES[@]}")
MANUAL_PACKAGES=(scdoc man-db bash-completion)
PACKAGING_PACKAGES=(build-essential debhelper dh-python lintian rpm)
ROOT_TOOL_PACKAGES=(debootstrap debian-archive-keyring rsync)
LINT_PACKAGES=(clang-format clang-tidy shellcheck git jq)
# The oldest releases that the probe supports. conda-forge's build for CPUs is a download of
# 150 MB, where PyPI's wheel would bring gigabytes of CUDA libraries, and no Python.
OLDEST_PACKAGES=(python=3.9.23 'pytorch=2.4.0=cpu_generic*' numpy=1.26.4 pip)

unpack_module_systems() {
    local tree=$RANKFIT_CACHE/modules package
    local own_paths='/usr/share/(lmod|modules)\b|/usr/lib/[^ /]*/?modulecmd|/etc/(lmod|environment-modules)'
    [[ ! -f $tree/complete ]] || return 0
    say "unpacking from Debian into $tree: lmod environment-modules"
    mkdir -p "$tree"
    (cd "$tree" && apt-get download -qq -o APT::Sandbox::User=root lmod environment-modules) ||
        return
    for package in "$tree"/*.deb; do
        dpkg-deb --extract "$package" "$tree" && rm "$package" || return
    done
    grep -rIlEZ "$own_paths" "$tree" | xargs -0 sed -i -E "s#$own_paths#$tree&#g" &&
        touch "$tree/complete"
}

# need_module_systems: unpacks Debian's Lmod and Environment Modules into $RANKFIT_CACHE/modules.
# They are not installed, as they conflict with each other and would change every login shell.
need_module_systems() {
    need_packages "${MODULE_PACKAGES[@]}"
    exclusively modules unpack_module_systems
}

unpack_promtool() {
    local tree=$RANKFIT_CACHE/promtool
    [[ ! -x $tree/promtool ]] || return 0
    say "unpacking from Debian into $tree: promtool"
    rm -rf "$tree" && mkdir -p "$tree/new" && cd "$tree/new" || return
    apt-get download -qq -o APT::Sandbox::User=root prometheus &&
        dpkg-deb --fsys-tarfile ./*.deb | tar --extract ./usr/bin/promtool &&
        mv usr/bin/promtool "$tree" && rm -r "$tree/new"
}

# need_promtool: unpacks it into $RANKFIT_CACHE/promtool. Debian 12 has it only in the package of
# the server, which installing would start.
need_promtool() (
    exclusively promtool unpack_promtool
)

# Apptainer needs this of the kernel.
has_user_namespaces() {
    unshare --user --map-root-user --mount mount --rbind /proc /proc 2>/dev/null
}

install_apptainer() {
    local prefix=$RANKFIT_CACHE/apptainer
    if ! has_user_namespaces; then
        say "this machine has no user namespaces, so Apptainer's tests will be skipped"
    elif [[ -x $prefix/bin/apptainer ]]; then
        return 0
    elif ! command -v micromamba >/dev/null; then
        say "micromamba is not on PATH, so Apptainer's tests will be skipped"
    else
        say "installing from conda-forge into $prefix: apptainer"
        micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge apptainer >&2
    fi
}

# need_apptainer: installs it into $RANKFIT_CACHE/apptainer, as Debian 12 has none. It fails only
# on a machine that could have had it.
need_apptainer() {
    exclusively apptainer install_apptainer
}

install_oldest_pytorch() {
    local prefix=$RANKFIT_CACHE/oldest requirements=$RANKFIT_ROOT/tests/requirements-oldest.txt wanted
    wanted="${OLDEST_PACKAGES[*]} $(grep -v '^#' "$requirements" | xargs)"
    [[ $(cat "$prefix/installed" 2>/dev/null) != "$wanted" ]] || return 0
    if ! command -v micromamba >/dev/null; then
        say "micromamba is not on PATH, and the oldest PyTorch comes from conda-forge"
        return 1
    fi
    say "installing from conda-forge and PyPI into $prefix (1 GB): $wanted"
    rm -rf "$prefix"
    # The tests import few of the modules, so compiling them all would waste most of the time.
    micromamba create --yes --quiet --no-pyc --prefix "$prefix" --override-channels \
        --channel conda-forge "${OLDEST_PACKAGES[@]}" >&2 &&
        "$prefix/bin/python" -I -m pip install --quiet --no-compile --root-user-action=ignore \
            --requirement "$requirements" >&2 &&
        echo "$wanted" >"$prefix/installed"
}

# need_oldest_pytorch: installs it, with its Python and frameworks, into $RANKFIT_CACHE/oldest.
need_oldest_pytorch() {
    exclusively oldest install_oldest_pytorch
}
