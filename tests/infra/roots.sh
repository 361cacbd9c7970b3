# shellcheck shell=bash
# Making, entering and removing a Debian root for each Slurm release. Source it after setup.sh.
#
# A root is a stack of layers that never change once made: debootstrap's, then one for each list of
# packages. So any number of runs can share it, each under an overlay of its own.

# shellcheck disable=SC2034 # for the script that sources it
RELEASES=(22.05 24.11 26.05)
declare -A DEBIAN_OF=([22.05]=bookworm [24.11]=trixie [26.05]=unstable)
# Debian builds 26.05 without PMIx, and only MPICH can start on PMI-2.
declare -A HAS_MPICH=([26.05]=1)
ROOTS=$RANKFIT_CACHE/releases

# What the caller may set before make_root and in_root.
ROOT_IS_BARE=
ROOT_PACKAGES=()
ROOT_SHARES=()
ROOT_LOANS=()

# isolated COMMAND...: no mount and no process of it outlives this shell, even if that is killed.
isolated() {
    setpriv --pdeathsig KILL \
        unshare --mount --propagation private --ipc --pid --kill-child --mount-proc -- "$@"
}

short_hash() {
    sha256sum <<<"$*" | cut -c1-12
}

# make_layer FOLDER COMMAND...: unless FOLDER exists, COMMAND fills the folder named after it.
make_layer() {
    local layer=$1 lock
    shift
    [[ ! -d $layer ]] || return 0
    exec {lock}>"$layer.lock"
    flock "$lock"
    if [[ ! -d $layer ]]; then
        rm -rf --one-file-system "$layer.new"
        mkdir -m 755 "$layer.new"
        "$@" "$layer.new" || die "could not make $layer"
        rm -rf --one-file-system "$layer.new.work"
        mv "$layer.new" "$layer"
    fi
    exec {lock}>&-
}

# bootstrap DEBIAN FOLDER
bootstrap() {
    local debian=$1 folder=$2 mirror printed
    # shellcheck disable=SC2016 # apt's own syntax
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 2>/dev/null | sed -n 1p)
    say "making a root of Debian $debian in ${folder%/*}"
    mkdir -p "$folder"/{etc/dpkg/dpkg.cfg.d,etc/apt/apt.conf.d}
    echo force-unsafe-io >"$folder/etc/dpkg/dpkg.cfg.d/unsafe-io"
    printed=$(isolated debootstrap --variant=minbase --force-check-gpg \
        "$debian" "$folder" ${mirror:+"$mirror"} 2>&1 </dev/null) || {
        tail -n 20 <<<"$printed" >&2
        return 1
    }
    rm -f "$folder"/var/cache/apt/archives/*.deb
    apt-config dump | grep -iE '^Acquire::(https?::Proxy|Check-(Date|Valid-Until) |Languages:: )' \
        >"$folder/etc/apt/apt.conf.d/as-outside"
    # No package may start a daemon.
    printf '#!/bin/sh\nexit 101\n' >"$folder/usr/sbin/policy-rc.d"
    chmod +x "$folder/usr/sbin/policy-rc.d"
}

# install_into PACKAGE... FOLDER
install_into() {
    local folder=${!#}
    # shellcheck disable=SC2016 # for the inner shell
    isolated "$RANKFIT_ROOT/tests/infra/enter_root" --layers "$LAYERS" --keep-in "$folder" \
        --bind "$RANKFIT_ROOT/contrib" /rankfit/contrib -- bash -c \
        'source contrib/setup.sh && need_packages "$@" && apt-get clean' \
        "${0##*/}" "${@:1:$#-1}" </dev/null
}

# add_layer FOLDER PACKAGE...
add_layer() {
    make_layer "$1" install_into "${@:2}"
    LAYERS=$1:$LAYERS
}

# ask_dpkg FORMAT [PACKAGE]: about the root. Every layer has the whole of dpkg's status file.
ask_dpkg() {
    dpkg-query --admindir="${LAYERS%%:*}/var/lib/dpkg" --show --showformat "$@"
}

# add_missing RELEASE PACKAGE...
add_missing() {
    local missing
    # shellcheck disable=SC2016 # dpkg's own syntax
    mapfile -t missing < <(printf '%s\n' "${@:2}" | sort -u | grep -vxFf <(ask_dpkg '${Package}\n'))
    ((${#missing[@]} == 0)) ||
        add_layer "$ROOTS/$1/with-$(short_hash "$LAYERS" "${missing[@]}")" "${missing[@]}"
}

# Debian unstable moves on, and a pass must not be credited to the wrong release.
check_release() {
    local release=$1 found
    # shellcheck disable=SC2016 # dpkg's own syntax
    found=$(ask_dpkg '${Version}' slurmctld)
    [[ $found == "$release".* ]] ||
        die "Debian ${DEBIAN_OF[$release]} now has Slurm $found, not $release;" \
            "change the table in tests/infra/roots.sh"
}

# tools_of RELEASE: what the tests install, with the MPI that suits its Slurm.
tools_of() {
    printf '%s\n' "${BUILD_PACKAGES[@]}" "${SANDBOX_PACKAGES[@]}" "${TEST_PACKAGES[@]}" |
        grep -vxFf <(printf '%s\n' "${MPI_PACKAGES[@]}")
    if [[ -n ${HAS_MPICH[$1]-} ]]; then
        printf '%s\n' "${MPICH_PACKAGES[@]}"
    else
        printf '%s\n' "${OPEN_MPI_PACKAGES[@]}"
    fi
}

# make_root RELEASE: sets LAYERS, topmost first, and holds the root against remove_root.
make_root() {
    local release=$1 in_use tools
    mapfile -t tools < <(tools_of "$release")
    [[ $ROOTS != *[,:]* ]] ||
        die "an overlay cannot use $ROOTS; set XDG_CACHE_HOME to a path without , and :"
    need_packages "${ROOT_TOOL_PACKAGES[@]}"
    # Others must not reach the set-uid programs in it, which get no security updates.
    install -d -m 700 "$ROOTS"
    exec {in_use}>"$ROOTS/$release.lock"
    flock --shared "$in_use"
    mkdir -p "$ROOTS/$release"
    LAYERS=$ROOTS/$release/base
    make_layer "$LAYERS" bootstrap "${DEBIAN_OF[$release]}"
    if [[ -z $ROOT_IS_BARE ]]; then
        add_layer "$ROOTS/$release/tools" "${tools[@]}"
        add_missing "$release" "${tools[@]}" # the lists may have grown since
        check_release "$release"
    fi
    ((${#ROOT_PACKAGES[@]} == 0)) || add_missing "$release" "${ROOT_PACKAGES[@]}"
}

remove_root() {
    [[ -d $ROOTS/$1 ]] || return 0
    flock --nonblock "$ROOTS/$1.lock" rm -rf --one-file-system "$ROOTS/$1" ||
        die "could not remove $ROOTS/$1; is a run still using it?"
}

# copy_checkout FOLDER: a changed file gets the present time, so that the build there notices it.
copy_checkout() {
    mkdir -p "$1"
    flock "$1" rsync --recursive --links --perms --checksum --delete-after \
        --exclude=/.git --filter=':- .gitignore' "$RANKFIT_ROOT/" "$1/"
}

# in_root RELEASE COMMAND...: after make_root.
in_root() {
    local release=$1 copy folder binds=()
    shift
    # A build holds on to what it has found, so each kind of root has its own.
    copy=$ROOTS/$release/checkout-$(short_hash "$LAYERS" "$RANKFIT_ROOT")${ROOT_LOANS:+-tested}
    copy_checkout "$copy" || die "could not copy the checkout to $copy"
    for folder in "${ROOT_SHARES[@]}"; do
        binds+=(--bind "$folder" "$folder")
    done
    for folder in "${ROOT_LOANS[@]}"; do
        [[ ! -e $folder ]] || binds+=(--lend "$folder")
    done
    XDG_CACHE_HOME=${RANKFIT_CACHE%/*} isolated "$RANKFIT_ROOT/tests/infra/enter_root" --layers "$LAYERS" \
        --bind "$copy" /rankfit "${binds[@]}" -- "$@"
}
