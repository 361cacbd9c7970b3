# shellcheck shell=bash disable=SC2154 # contrib/packaging/build sets the variables
# How contrib/packaging/build makes the wheel. Source it after setup.sh.
#
# A program runs on no glibc older than the one that it was linked with, and so does each library
# that auditwheel puts into the wheel. So the compiler, glibc and the libraries are conda-forge's,
# not this machine's. Only libcsv, which conda-forge lacks, is Debian's, and auditwheel checks it too.

WHEEL_GLIBC=2.28 # RHEL 8 has it.
WHEEL_TOOLS=$RANKFIT_CACHE/wheel
# This build of libxml2, which hwloc links, is the one without ICU's 30 MB.
WHEEL_CONDA_PACKAGES=(gcc_impl_linux-64=13.4.0 "sysroot_linux-64=$WHEEL_GLIBC" pkg-config
    libhwloc=2.13.0 json-c=0.18 yaml=0.2.5 pcre2=10.47 libxml2-devel=2.15.3=h530aa45_0)
WHEEL_PYPI_PACKAGES=(pip==24.3.1 meson==1.13.1 meson-python==0.22.1 ninja==1.11.1.4 patchelf==0.19.3.0
    auditwheel==6.8.2 wheel==0.45.1)

# keep_licence NAME ORIGIN FILE...: for the library whose file is NAME.so. finish_wheel.py reads it.
keep_licence() {
    mkdir -p "$WHEEL_TOOLS/licenses/$1" &&
        echo "$1 is from $2, which has its source." >"$WHEEL_TOOLS/licenses/$1/ORIGIN" &&
        cp -rL "${@:3}" "$WHEEL_TOOLS/licenses/$1"
}

keep_conda_licences() {
    local pair record
    for pair in libhwloc:libhwloc libjson-c:json-c libyaml-0:yaml libpcre2-8:pcre2 \
        libxml2:libxml2-16 libiconv:libiconv libz:libzlib; do
        record=$(echo "$WHEEL_TOOLS/conda-meta/${pair#*:}"-[0-9]*.json)
        keep_licence "${pair%:*}" "conda-forge's package $(basename "$record" .json)" \
            "$(jq -r .extracted_package_dir "$record")"/info/licenses/* || return
    done
    # That package's own file only refers to this one.
    cp "$WHEEL_TOOLS/share/doc/pcre2/LICENCE.md" "$WHEEL_TOOLS/licenses/libpcre2-8"
}

take_libcsv() {
    cp /usr/include/csv.h "$WHEEL_TOOLS/include" &&
        cp -P /usr/lib/x86_64-linux-gnu/libcsv.so* "$WHEEL_TOOLS/lib" &&
        keep_licence libcsv "Debian's package $(dpkg-query --show libcsv3 | xargs)" \
            /usr/share/doc/libcsv3/copyright /usr/share/common-licenses/LGPL-2.1
}

# auditwheel takes libz.so.1 for a part of every system, but bundles it under its full name.
rename_zlib() {
    local xml
    xml=$(realpath "$WHEEL_TOOLS/lib/libxml2.so.16")
    # The file is a hard link into micromamba's cache, which must not change.
    "$WHEEL_TOOLS/venv/bin/patchelf" --output "$xml.new" \
        --replace-needed libz.so.1 "$(readlink "$WHEEL_TOOLS/lib/libz.so.1")" "$xml" && mv "$xml.new" "$xml"
}

install_wheel_tools() {
    local wanted="${WHEEL_CONDA_PACKAGES[*]} ${WHEEL_PYPI_PACKAGES[*]}"
    [[ $(cat "$WHEEL_TOOLS/installed" 2>/dev/null) != "$wanted" ]] || return 0
    command -v micromamba >/dev/null ||
        die "the wheel's compiler comes from conda-forge; put micromamba on PATH." \
            "For machines like this one, \`pip wheel .\` will do"
    say "installing from conda-forge and PyPI into $WHEEL_TOOLS (1 GB): $wanted"
    rm -rf "$WHEEL_TOOLS"
    micromamba create --yes --quiet --prefix "$WHEEL_TOOLS" --override-channels --channel conda-forge \
        "${WHEEL_CONDA_PACKAGES[@]}" >&2 &&
        /usr/bin/python3 -m venv "$WHEEL_TOOLS/venv" &&
        "$WHEEL_TOOLS/venv/bin/pip" install --quiet "${WHEEL_PYPI_PACKAGES[@]}" >&2 &&
        keep_conda_licences && take_libcsv && rename_zlib &&
        echo "$wanted" >"$WHEEL_TOOLS/installed"
}

need_wheel_tools() {
    [[ -f /etc/debian_version && $(uname -m) == x86_64 ]] ||
        die "the wheel is built on Debian for x86-64. For machines like this one, \`pip wheel .\` will do"
    need_packages python3 python3-venv jq libcsv-dev
    exclusively wheel install_wheel_tools || die "could not install the wheel's tools"
}

# MPI is left out, as a backend fits only the MPI that it was built with, which is the site's.
build_wheel() {
    local nccl=disabled tools=$WHEEL_TOOLS/bin/x86_64-conda-linux-gnu
    [[ -z $cuda ]] || nccl=enabled
    export PATH=$WHEEL_TOOLS/venv/bin:$PATH CC=$tools-gcc AR=$tools-ar PKG_CONFIG=$WHEEL_TOOLS/bin/pkg-config
    export PKG_CONFIG_PATH='' CPPFLAGS="-isystem ${WHEEL_TOOLS@Q}/include" LDFLAGS="-L${WHEEL_TOOLS@Q}/lib"
    pip wheel --verbose --no-cache-dir --no-build-isolation --no-deps --wheel-dir "$work/built" \
        --config-settings=setup-args=-Dmpi=disabled --config-settings=setup-args=-Dnccl=$nccl "$@" "$tree" &&
        auditwheel repair --plat "manylinux_${WHEEL_GLIBC/./_}_x86_64" --only-plat \
            --exclude 'libnccl.so.*' --exclude 'libcudart.so.*' --wheel-dir "$work/repaired" "$work"/built/*.whl &&
        python3 "$PACKAGING/finish_wheel.py" "$work"/repaired/*.whl "$WHEEL_TOOLS/licenses" "$work" &&
        rm -r "$work"/{built,repaired}
}
