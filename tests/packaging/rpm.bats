#!/usr/bin/env bats
# The RPMs, with Debian's rpm. It knows nothing that dpkg installed, so it cannot resolve them.

load ../infra/installed

setup_file() {
    export FOLDER=$BATS_FILE_TMPDIR/packages LIBDIR
    LIBDIR=/usr/lib/$(cc -print-multiarch)
    cd "$ROOT" || return
    sh -c "$(example admin.md RPM)"' --output "$FOLDER" -- --define "optflags -O0" \
        --define "_libdir $LIBDIR" --define "slurm_plugin_dir $LIBDIR/slurm-wlm"'
}

# query PACKAGE OPTION
query() {
    rpm --dbpath "$BATS_TEST_TMPDIR" --query --package "$2" "$FOLDER/$1"-[0-9]*.rpm
}

@test "the plugins require their Slurm, and nothing else does" {
    for package in rankfit-controller rankfit-spank; do
        equal "$(query $package --requires | grep -oP '^slurm\S* \K.*')" "= $("$ROOT/contrib/packaging/slurm-release")"
    done
    for package in rankfit librankfit librankfit-devel python3-rankfit; do
        run -0 query $package --requires
        [[ ! $'\n'$output =~ $'\n'(slurm|libmpi) ]]
    done
    equal "$(query rankfit-controller --list | grep -o '[^/]*\.so$' | sort -u)" job_submit_rankfit.so
}

@test "the packages have the version of runtime/VERSION" {
    equal "$(query rankfit --queryformat='%{VERSION}')" "$(<"$ROOT/runtime/VERSION")"
}

@test "installed, it runs the main job; erased, it leaves nothing" {
    need_root
    start_root
    inside 'rpm --dbpath /rpm --install --nodeps ./*.rpm'
    main_job_runs "$LIBDIR/rankfit" /usr/share

    run ! inside 'echo JobSubmitPlugins=rankfit >/etc/slurm/slurm.conf; rpm --dbpath /rpm --erase rankfit-controller'
    shows "Take rankfit out of JobSubmitPlugins"
    inside 'rm /etc/slurm/slurm.conf; rpm --dbpath /rpm --erase $(rpm --dbpath /rpm --query --all)'
    run -0 inside "find /usr/{bin,include,lib/python3,share/{bash-completion,doc,man}} $LIBDIR -name '*rankfit*'"
    equal "$output" ""
}

@test "the controller's package warns when rankfit is not the first job_submit plugin" {
    need_root
    start_root
    set -- 'rpm --dbpath /rpm --upgrade --replacepkgs --nodeps ./rankfit-controller-[0-9]*.rpm'
    run -0 inside "echo JobSubmitPlugins=rankfit,lua >/etc/slurm/slurm.conf; $1"
    hides "rankfit-controller: warning"
    run -0 inside "echo JobSubmitPlugins=lua,rankfit >/etc/slurm/slurm.conf; $1"
    shows "write: JobSubmitPlugins=rankfit,lua"
}
