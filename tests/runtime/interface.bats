#!/usr/bin/env bats
# runtime/ builds and installs alone, and is then what its header says.

load ../infra/workstation
load runtime

setup_file() {
    export PREFIX=$BATS_FILE_TMPDIR/.local
    export PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig
    # A copy shows that it needs nothing from the rest of the tree.
    cp -r "$ROOT/runtime" "$BATS_FILE_TMPDIR/runtime"
    cp "$ROOT/tests/runtime/hello.c" "$BATS_FILE_TMPDIR/train.c"
    commands=$(example library.md 'Build the C library')
    cd "$BATS_FILE_TMPDIR" || return
    HOME=$PWD bash -ec "${commands/meson setup/meson setup --buildtype=plain -Dnccl=disabled -Dmpi=enabled}"
}

exports() {
    nm --dynamic --defined-only "$1" | awk '$2 != "A" {print $3}' | sort
}

needs() {
    readelf --dynamic "$1" | grep NEEDED
}

@test "the library exports the header's functions, each with a version, and nothing else" {
    local declared
    cc -aux-info declarations -fsyntax-only -x c "$PREFIX/include/rankfit.h"
    declared=$(grep -oP 'extern .*?\Krankfit_\w+(?= \()' declarations | sort)
    (($(wc -l <<<"$declared") > 40))
    run -0 exports "$PREFIX/lib/librankfit.so"
    equal "$(grep -oP '^\w+(?=@@RANKFIT_\d)' <<<"$output" | sort)" "$declared"
    equal "${#lines[@]}" "$(wc -l <<<"$declared")"
    equal "$(exports "$PREFIX/lib/librankfit-mpi.so")" rankfit_backend
}

@test "a folder cannot include a header from one above it" {
    local wrong object
    cd "$BATS_FILE_TMPDIR"
    # An include with a path would get round the include path.
    run -1 grep -rn '#include ".*/' runtime
    for wrong in common/clock.c:progress.h progress/progress.c:engine.h core/engine.c:shuffle.h \
        training/stop.c:element.h backends/mpi/combine.c:group.h; do
        object=$(jq -r --arg file "${wrong%:*}" '.[] | select(.file | endswith($file)).output' \
            build-runtime/compile_commands.json)
        sed -i "1i #include \"${wrong#*:}\"" "runtime/${wrong%:*}"
        run ! ninja -C build-runtime "$object"
        sed -i 1d "runtime/${wrong%:*}"
        shows "${wrong#*:}: No such file"
    done
}

@test "the library has a soname, and needs neither MPI nor CUDA" {
    run -0 readelf --dynamic "$PREFIX/lib/librankfit.so"
    shows "Library soname: [librankfit.so.0]"
    run -0 needs "$PREFIX/lib/librankfit.so.0"
    [[ ! $output =~ mpi|cuda|nccl ]]
}

@test "a program builds with pkg-config, and finds the installed backend" {
    # shellcheck disable=SC2046
    cc -std=c99 -pedantic -Wall -Wextra -Werror -o hello "$ROOT/tests/runtime/hello.c" \
        $(pkg-config --cflags --libs rankfit) -ldl -Wl,-rpath,"$PREFIX/lib"
    equal "$(pkg-config --modversion rankfit)" "$(<"$ROOT/runtime/VERSION")"
    run -0 "$LAUNCH" mpi 2 ./hello
    shows "rank 1 of 2 on mpi device -1, mesh 1x2x1, sum 3"
    run -1 "$BATS_FILE_TMPDIR/train"
    shows "the nccl backend is not installed" "RANKFIT_BACKEND=mpi"
}

@test "a CUDA program builds against it, and the two versions agree" {
    command -v nvcc >/dev/null || skip "there is no nvcc"
    cat >version.cu <<'EOF2'
#include <rankfit.h>
#include <stdio.h>
rankfit_options options = RANKFIT_OPTIONS_INIT;
int main()
{
    cudaStream_t stream = nullptr;
    puts(rankfit_version());
    return rankfit_barrier(nullptr, stream, nullptr) != RANKFIT_ERROR_NOT_MEMBER;
}
EOF2
    # shellcheck disable=SC2046
    nvcc -o version version.cu $(pkg-config --cflags --libs rankfit)
    LD_LIBRARY_PATH=$PREFIX/lib run -0 ./version
    equal "$output" "$(pkg-config --modversion rankfit)"
}

@test "the NCCL backend needs no MPI, and the stand-in is not installed" {
    need_nccl_backend
    run -0 needs "$ROOT/build/subprojects/runtime/librankfit-nccl.so"
    shows libnccl.so.2 libcudart.so
    hides mpi
    equal "$(exports "$ROOT/build/subprojects/runtime/librankfit-nccl.so")" rankfit_backend
    run -0 meson introspect --installed "$ROOT/build"
    shows librankfit-nccl.so
    hides standin
}
