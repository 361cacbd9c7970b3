#!/usr/bin/env bats
# The version stands in runtime/VERSION alone. debian.bats, rpm.bats and the runtime's tests of its
# installation check it in what they build.

load ../infra/workstation

@test "the programs, the library and the Python package have the version of runtime/VERSION" {
    local version build=$ROOT/build
    version=$(<"$ROOT/runtime/VERSION")
    [[ $version =~ ^[0-9]+\.[0-9]+\.[0-9]+$ ]]
    equal "$(rankfit --version)" "rankfit $version"
    equal "$("$(find "$build" -type f -name rankfit-monitor)" --version)" "rankfit-monitor $version"
    equal "$(PYTHONPATH=$build/python python3 -c 'import rankfit; print(rankfit.__version__)')" "$version"
    equal "$(pkg-config --modversion "$build/meson-private/rankfit.pc")" "$version"
}

@test "no other source spells the version out" {
    cd "$ROOT"
    run -0 grep -rlFw --binary-files=without-match "$(<runtime/VERSION)" \
        meson.build agent cli contrib/packaging docs/man lib planner plugin runtime
    equal "$output" runtime/VERSION
}
