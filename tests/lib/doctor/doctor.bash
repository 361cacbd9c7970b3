# shellcheck shell=bash
# A sandbox on a copy of rankfit's parts, which a test may damage, in a place that all users reach.

# shellcheck source=tests/infra/cluster.bash
source "$(dirname "${BASH_SOURCE[0]}")/../../infra/cluster.bash"

install_parts() {
    rm -rf "${SITE:?}"/*
    install -d "$SITE/lib"
    install "$ROOT"/build/plugin/*.so "$ROOT"/build/cli/rankfit{,-monitor} "$SITE/lib"
}

start_site() {
    umask 022
    SITE=$(mktemp -d /tmp/rankfit-doctor-XXXXXX)
    chmod 755 "$SITE"
    install_parts
    export SITE PATH=$SITE/lib:$PATH
    start_cluster --installed "$SITE/lib" "$@"
    cp "$CLUSTER"/{slurm,plugstack}.conf "$BATS_FILE_TMPDIR"
    VERSION=$(slurmd -V | grep -oP '\d+\.\d+\.\d+')
    export VERSION
}

teardown() {
    install -m 644 "$BATS_FILE_TMPDIR"/{slurm,plugstack,rankfit}.conf "$CLUSTER"
    install_parts
}

teardown_file() {
    kill "$CLUSTER_PID"
    wait "$CLUSTER_PID" || true
    rm -rf "$SITE"
}

needs_root() {
    ((EUID == 0)) || skip "only root can give files to other users"
}

# finds [FLAG...] [LEVEL:CHECK:CODE...]: the doctor finds just these faults, gives a fix for each,
# and exits accordingly. $output is then their text.
finds() {
    local flags=() status=0 expected=0
    while [[ ${1-} == --* ]]; do flags+=("$1") && shift; done
    [[ $* != *error:* ]] || expected=1
    FOUND=$(rankfit doctor --json "${flags[@]}") || status=$?
    # A Slurm without PMIx, such as Debian's 26.05, always has that finding.
    [[ -e $(slurms_folder)/mpi_pmix.so || $* == *no_pmix* ]] ||
        FOUND=$(jq 'del(.findings[] | select(.code == "no_pmix")) as $rest
            | .warnings -= (.findings - $rest.findings | length) | .findings = $rest.findings' <<<"$FOUND")
    output=$(jq -r '.findings[] | "\(.level):\(.check):\(.code) \(.message); \(.fix)"' <<<"$FOUND")
    equal "$(grep -E '^(warning|error)' <<<"$output" | grep -v '; null$' | cut -d' ' -f1 | xargs)" "$*" ||
        fail "$output" || return
    equal "$status $(jq '.errors + .warnings' <<<"$FOUND")" "$expected $#"
}

# cure: runs the commands that the last `finds` was given.
cure() {
    sh -ec "$(jq -r '.findings[].command // empty' <<<"$FOUND")"
}

# set_key KEY=VALUE: in slurm.conf.
set_key() {
    sed -i "/^${1%%=*}=/d" "$SLURM_CONF"
    [[ $1 == *= ]] || echo "$1" >>"$SLURM_CONF"
}

slurms_folder() {
    sed -n 's/^PluginDir=.*://p' "$BATS_FILE_TMPDIR/slurm.conf"
}

# version_plus Y Z: the sandbox's version, with these added.
version_plus() {
    local x y z
    IFS=. read -r x y z <<<"$VERSION"
    printf '%d.%02d.%d' "$x" $((10#$y + $1)) $((z + $2))
}

# as_built_for VERSION FILE: gives a plugin the number that other headers of Slurm would have.
as_built_for() {
    local x y z address section start offset
    IFS=. read -r x y z <<<"$1"
    read -r address section < <(objdump -T "$2" | awk '$NF == "plugin_version" {print $1, $4}')
    read -r start offset < <(objdump -h "$2" | awk -v name="$section" '$2 == name {print $4, $6}')
    cp "$2" "$2.new" # a daemon may have the old one mapped
    printf '%b' "$(printf '\\x%02x' "$z" $((10#$y)) "$x")" |
        dd of="$2.new" bs=1 seek=$((0x$address - 0x$start + 0x$offset)) conv=notrunc status=none
    mv "$2.new" "$2"
}

# library FILE <SOURCE
library() {
    rm -f "$1"
    cc -shared -fPIC -x c -o "$1" -
}
