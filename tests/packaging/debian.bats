#!/usr/bin/env bats
# The Debian packages, built and then used with the admin guide's own commands.

load ../infra/installed

setup_file() {
    export FOLDER=$BATS_FILE_TMPDIR/packages PLUGINS SLURM
    PLUGINS=/usr/lib/$(cc -print-multiarch)/rankfit
    SLURM=$("$ROOT/contrib/packaging/slurm-release")
    cd "$ROOT" || return
    DEB_BUILD_OPTIONS='noopt noautodbgsym' sh -c "$(example admin.md Debian 0) --output \"\$FOLDER\""
}

depends() {
    dpkg-deb --field "$FOLDER/$1"_*.deb Depends | tr ',' '\n' | awk '{print $1}' | sort -u | xargs
}

# install_for ROLE: the guide's line that ends in it.
install_for() {
    inside "$(example admin.md Debian 1 | grep "$1$")"
}

installed_code() {
    inside 'find /usr/bin /usr/lib/*-gnu* -maxdepth 2 -type f -name "*rankfit*" -printf "%f\n"' | sort | xargs
}

# repack SUFFIX: the same packages with a later version, in $FOLDER-SUFFIX.
repack() {
    local package tree=$BATS_TEST_TMPDIR/tree
    mkdir "$FOLDER-$1"
    for package in "$FOLDER"/*.deb; do
        dpkg-deb --raw-extract "$package" "$tree"
        sed -i "s/+slurm$SLURM/&+$1/g" "$tree/DEBIAN/control"
        dpkg-deb -Znone --root-owner-group --build "$tree" "$FOLDER-$1" >/dev/null
        rm -r "$tree"
    done
}

@test "lintian has no error and no warning" {
    run -0 lintian --fail-on error,warning "$FOLDER"/*.deb
}

@test "the packages have the version of runtime/VERSION" {
    equal "$(dpkg-deb --field "$FOLDER"/rankfit_*.deb Version)" "$(<"$ROOT/runtime/VERSION")+slurm$SLURM"
}

@test "each package depends only on what it needs" {
    equal "$(depends rankfit-controller)" "libc6 slurm-wlm-basic-plugins"
    equal "$(depends rankfit-spank)" "libc6 rankfit slurm-wlm-basic-plugins"
    equal "$(depends rankfit-compute)" "libc6 libhwloc15 rankfit-spank"
    equal "$(depends librankfit0)" libc6
    [[ $(depends librankfit0-mpi) == *libopenmpi* ]]
    [[ ! "$(depends rankfit) $(depends python3-rankfit) $(depends librankfit-dev)" =~ slurm|mpi ]]
}

@test "each kind of machine gets its own files, and the plugins are off" {
    need_root
    start_root
    inside 'cp -r /etc/slurm /slurm-before'
    inside 'apt-get install ./rankfit-controller_*.deb'
    equal "$(installed_code)" job_submit_rankfit.so
    inside 'dpkg --purge rankfit-controller'
    install_for "login node"
    [[ $(installed_code) == rankfit\ *spank_rankfit.so && ! $(installed_code) =~ job_submit|bind|librankfit ]]
    run -0 inside 'man -w rankfit rankfit.conf spank_rankfit; ls /usr/share/doc/rankfit/quickstart.md
        source /usr/share/bash-completion/completions/rankfit; complete -p rankfit'
    install_for "compute node"
    [[ $(installed_code) == *rankfit_bind.so* && ! $(installed_code) =~ job_submit|librankfit ]]

    install_for controller
    inside 'diff -r /slurm-before /etc/slurm'
    run -0 on_cluster "$PLUGINS" 'sbatch --help; scontrol show config | grep JobSubmitPlugins; srun echo it runs'
    shows "it runs"
    hides rankfit
}

@test "installed, it runs the main job; removed, it leaves nothing and Slurm still works" {
    need_root
    start_root
    inside 'apt-get install ./*.deb'
    main_job_runs "$PLUGINS" /usr/share

    inside "rankfit config generate --output /etc/slurm/rankfit.conf; $(example admin.md Remove)"
    run -0 inside 'find /usr/{bin,include,share/{bash-completion,doc,man,rankfit}} /usr/lib/{*-gnu*,python3} \
        /etc/slurm -name "*rankfit*" 2>/dev/null || true'
    equal "$output" /etc/slurm/rankfit.conf
    # The line that included the SPANK plugin is still there.
    run -0 inside 'grep -q rankfit /etc/slurm/plugstack.conf
        printf "ClusterName=none\nSlurmctldHost=localhost\n" >/etc/slurm/slurm.conf; sbatch --help'
    hides error:
    hides --dp-
}

@test "a queued job outlives an upgrade and a rollback, and neither adds a package" {
    need_root
    start_root
    repack later
    install_for controller
    install_for "compute node"
    inside "$(example admin.md Enable 0); $(printf 'echo %q' "$(example admin.md Enable 1)") >/etc/slurm/slurm.conf"
    run -0 on_cluster "$PLUGINS" "
        release() {
            scontrol release \$1
            while [[ -n \$(squeue --noheader --jobs=\$1) ]]; do sleep 0.1; done
            echo \"> ranks \$(sort /tmp/\$1.out | xargs) of\" \$(dpkg-query -Wf '\${Version}\n' '*rankfit*' | grep . | uniq -c)
        }
        for _ in 1 2; do sbatch --hold --dp-report=quiet --output=/tmp/%j.out --dp-world-sizes=2 --wrap='srun printenv RANK'; done
        cd $FOLDER-later && $(example admin.md 'Upgrade rankfit')
        release 1
        cd $FOLDER && $(example admin.md 'Roll back')
        release 2" --slurm-conf JobSubmitPlugins=rankfit
    version=$(dpkg-deb --field "$FOLDER"/rankfit_*.deb Version)
    equal "$(said)" "$(lines "ranks 0 1 of 4 $version" "ranks 0 1 of 4 $version+later")"
}

@test "the plugins take a security update of their Slurm, and no other release" {
    need_root
    start_root
    install_for controller
    install_for "login node"
    current=$(dpkg-query -W -f '${Version}' slurmctld)
    # dpkg is told that Slurm has this version, and apt says whether all still fits.
    with_slurm() {
        inside "sed 's/$current/$1/g' /var/lib/dpkg/status >/status; apt-get check -o quiet=0 -o Dir::State::status=/status"
    }
    run -0 with_slurm "$SLURM-99+deb99u9"
    for other in "${SLURM%.*}.$((${SLURM##*.} + 1))-1" "${SLURM%.*}.$((${SLURM##*.} - 1))-1" 99.11.0-1; do
        run -100 with_slurm "$other"
        shows "rankfit-controller : Depends" "rankfit-spank : Depends"
    done
}

@test "the doctor checks the installed plugins for a new Slurm" {
    need_root
    start_root
    install_for controller
    install_for "login node"
    inside "mkdir -p /build && cp -r $PLUGINS /build/plugin && ln -s /usr /opt/slurm-25.05"
    commands=$(example admin.md "Upgrade Slurm" | sed 's/^rankfit doctor/& --role=controller/; s/ *#.*/ || true/')
    FOLDER=/ run -0 on_cluster "$PLUGINS" "$commands" --slurm-conf JobSubmitPlugins=rankfit
    equal "$(grep -c "is built for Slurm $SLURM, not 25.05.3" <<<"$output")" 2
    equal "$(grep -c '^0 errors' <<<"$output")" 1
}

@test "the controller's plugin is not removed while slurm.conf names it" {
    need_root
    start_root
    inside 'apt-get install ./rankfit-controller_*.deb'
    for line in JobSubmitPlugins=rankfit ' jobsubmitplugins = lua,job_submit/rankfit # ours' 'JobSubmitPlugins="rankfit,lua"'; do
        run -1 inside "echo ${line@Q} >/etc/slurm/slurm.conf; dpkg --remove rankfit-controller"
        shows "Take rankfit out of JobSubmitPlugins"
        inside "test -f $PLUGINS/../slurm-wlm/job_submit_rankfit.so"
    done
    inside 'printf "%s\n" "#JobSubmitPlugins=rankfit" "JobSubmitPlugins=lua,norankfit # rankfit" >/etc/slurm/slurm.conf
        dpkg --remove rankfit-controller'
    equal "$(installed_code)" ""
}

@test "the controller's package warns when rankfit is not the first job_submit plugin" {
    need_root
    start_root
    repack second
    run -0 inside 'echo JobSubmitPlugins=lua,rankfit >/etc/slurm/slurm.conf; dpkg --install rankfit-controller_*.deb'
    shows "warning: slurm.conf lists another" "write: JobSubmitPlugins=rankfit,lua"
    lines "Include slurm.conf" "jobsubmitplugins = \\ # ours" ' "lua,job_submit/rankfit,,defaults"' >"$BATS_FILE_TMPDIR/own.conf"
    run -0 inside "cp $BATS_FILE_TMPDIR/own.conf /etc/slurm; echo 'include own.conf' >/etc/slurm/slurm.conf
        dpkg --install $FOLDER-second/rankfit-controller_*.deb"
    shows "write: JobSubmitPlugins=rankfit,lua,defaults"
    for line in JobSubmitPlugins={rankfit,rankfit\,lua,lua,lua\,norankfit} "#JobSubmitPlugins=lua,rankfit" "Include /etc"; do
        run -0 inside "echo ${line@Q} >/etc/slurm/slurm.conf; /var/lib/dpkg/info/rankfit-controller.postinst configure"
        equal "$output" ""
    done
}

@test "the build explains a bad command line" {
    run -2 "$ROOT/contrib/packaging/build"
    shows "say deb, rpm or wheel"
    run -2 "$ROOT/contrib/packaging/build" deb --output
    shows "--output needs a folder"
    run -2 "$ROOT/contrib/packaging/build" tgz
    shows "'tgz' is not understood"
}
