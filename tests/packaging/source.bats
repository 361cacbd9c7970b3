#!/usr/bin/env bats
# `meson install`, from a clone by git URL.

load ../infra/installed

@test "built as the admin guide says, it runs the main job without its source, and uninstalls" {
    need_root
    repository=$BATS_FILE_TMPDIR/rankfit.git
    "$ROOT/tests/infra/snapshot" "$repository"
    start_root
    python_dir=$(inside 'python3 -c "import site; print(site.getsitepackages()[0])"')
    commands=$(example admin.md 'From source')
    inside "git clone --quiet file://$repository /clone && cd /clone
        ${commands/meson setup/meson setup --buildtype=plain -Dtests=disabled -Dnccl=disabled -Dpython_dir=$python_dir}
        mv /clone /away"
    main_job_runs /usr/local/lib/rankfit /usr/local/share

    inside 'mv /away /clone; ninja -C /clone/build-site uninstall'
    run -0 inside 'find /usr/local/{bin,include,lib,share} /usr/lib/*/slurm-wlm -path "*rankfit*" ! -type d ! -name "*.pyc"'
    equal "$output" ""
}
