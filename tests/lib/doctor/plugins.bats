#!/usr/bin/env bats
# rankfit doctor on the plugins and what they start, held against what Slurm then does.

load doctor

setup_file() {
    start_site --nodes=1
}

submits() {
    sbatch --test-only --dp-world-sizes=2 --wrap=true
}

# as_login_node: a slurm.conf in which no name or address is this machine's.
as_login_node() {
    sed -i 's/^SlurmctldHost=[^(]*/SlurmctldHost=head/; s/NodeAddr=127.0.0.1/NodeAddr=127.0.0.9/' "$SLURM_CONF"
}

roles() {
    rankfit doctor --json | jq -r '.roles | join(",")'
}

@test "a sound installation has no fault, in text and in JSON" {
    finds
    shows ok:job_submit:{loaded,fits} ok:spank:fits ok:rankfit.conf:sound ok:submission:planned \
        ok:programs:{found,binds} ok:backends:mpi "built for Slurm $VERSION"
    equal "$(jq -c '[.version, .roles, .slurm]' <<<"$FOUND")" '[1,["controller","compute"],"'"$VERSION"'"]'
    run -0 rankfit doctor
    shows "as a controller and a compute node"
    if slurm_has_pmix; then shows "0 errors, 0 warnings"; else shows "0 errors, 1 warning" PMIx; fi
    equal "$(squeue --noheader)" ""
}

@test "bad input is refused with what to give" {
    run -2 rankfit doctor --role=login,head
    shows "no role 'head'" compute
    run -2 rankfit doctor --slurm="$PWD"
    shows "found no Slurm" prefix
    run -2 rankfit doctor --slurm=24.11
    run -2 rankfit doctor --plugins=nowhere
    shows "'nowhere' is no folder"
    run -2 rankfit doctor --timeout=0
}

@test "each kind of machine is known by its name, and needs only its own parts" {
    rm "$SITE"/lib/{job_submit_rankfit.so,rankfit_bind.so,rankfit-monitor}
    as_login_node
    equal "$(roles)" login
    finds
    shows note:job_submit:elsewhere ok:submission:planned
    finds --role=compute error:programs:no_{monitor,binding}
    finds --role=controller error:job_submit:missing
    equal "$(SLURMD_NODENAME=node1 roles)" compute
    echo "NodeName=x[1-2] NodeHostname=far,$(hostname -s) NodeAddr=127.0.0.9,127.0.0.9" >>"$SLURM_CONF"
    equal "$(roles)" compute

    install_parts
    rm "$SITE"/lib/{spank_rankfit.so,rankfit_bind.so,rankfit-monitor} "$CLUSTER/plugstack.conf"
    finds --role=controller
    finds --role=login error:spank:not_enabled
}

@test "SPANK must match X.Y, as Slurm demands" {
    as_built_for "$(version_plus 0 1)" "$SITE/lib/spank_rankfit.so"
    finds
    submits
    as_built_for "$(version_plus 1 0)" "$SITE/lib/spank_rankfit.so"
    finds error:spank:wrong_version
    shows "built for Slurm $(version_plus 1 0), not $VERSION" note:submission:not_tried
    run ! submits
}

@test "a damaged plugin is named, and a plugin's code does not run" {
    local plugin=$SITE/lib/spank_rankfit.so size
    for size in 0 40 5000; do
        rm "$plugin"
        head -c "$size" "$ROOT/build/plugin/spank_rankfit.so" >"$plugin"
        finds error:spank:broken
    done
    rm "$plugin"
    finds error:spank:missing
    mkfifo "$plugin"
    finds error:spank:broken
    install "$SITE/lib/job_submit_rankfit.so" "$plugin"
    finds error:spank:broken
    shows "of type job_submit/rankfit"
    install "$ROOT/build/plugin/spank_rankfit.so" "$plugin"
    printf '\x15' | dd of="$plugin" bs=1 seek=18 conv=notrunc status=none
    finds error:spank:broken
    shows "another kind of processor"
    library "$plugin" <<<'int creat(const char *, int);
        const char plugin_type[] = "spank"; const unsigned plugin_version = 0x110b00;
        __attribute__((constructor)) static void run(void) { creat("has-run", 0600); }'
    finds error:spank:wrong_version
    shows 17.11.0
    [[ ! -e has-run ]]
}

@test "plugstack.conf is read as Slurm reads it" {
    lines "# required $SITE/lib/spank_rankfit.so" "include $SITE/stack.d/*.conf" >"$CLUSTER/plugstack.conf"
    finds error:spank:not_enabled
    run ! submits
    mkdir "$SITE/stack.d"
    echo "include more" >"$SITE/stack.d/a.conf"
    printf '\n  optional\tspank_rankfit.so argument # from PluginDir\n' >"$SITE/stack.d/more"
    finds warning:spank:optional
    shows "$SITE/stack.d/more:2:"
    sed -i s/optional/required/ "$SITE/stack.d/more"
    finds
    shows ok:submission:planned
    echo "required $SITE/lib/spank_rankfit.so" >>"$CLUSTER/plugstack.conf"
    finds warning:spank:repeated
    echo "include more" >"$SITE/stack.d/more"
    finds error:spank:stack_broken
}

@test "beside pyxis, rankfit is best listed last" {
    local rankfit="required $SITE/lib/spank_rankfit.so" pyxis="required $SITE/lib/spank_pyxis.so"
    install "$ROOT/build/tests/plugin/spank_pyxis_stand_in.so" "$SITE/lib/spank_pyxis.so"
    install "$ROOT"/build/tests/plugin/spank_{hider,forger}.so "$SITE/lib"
    lines "$rankfit" "$pyxis" >"$CLUSTER/plugstack.conf"
    finds warning:spank:before_pyxis
    shows "move $CLUSTER/plugstack.conf:1"
    lines "$pyxis" "$rankfit" "optional spank_hider.so /x" >"$CLUSTER/plugstack.conf"
    finds warning:spank:before_privileged
    shows "before spank_hider.so" "move $CLUSTER/plugstack.conf:2"
    lines "optional spank_hider.so /x" "$pyxis" "$rankfit" "optional spank_forger.so" >"$CLUSTER/plugstack.conf"
    finds
    lines "$rankfit" "optional spank_hider.so /x" >"$CLUSTER/plugstack.conf"
    finds
}

@test "slurm.conf is read with its includes, comments, quotes and continued lines" {
    set_key JobSubmitPlugins=
    finds warning:job_submit:not_restarted
    own=$SITE/$(sed -n 's/^ClusterName=//p' "$SLURM_CONF").conf
    lines "# JobSubmitPlugins=none" "jobsubmitplugins = \\ # ours" '  "lua,job_submit/rankfit,,defaults" # all' >"$own"
    echo "include $SITE/%c.conf" >>"$SLURM_CONF"
    finds error:job_submit:not_first
    shows "write JobSubmitPlugins=rankfit,lua,defaults in slurm.conf"
    sed -i s/lua,// "$own"
    finds
    rm "$own"
    finds error:slurm:no_conf
    shows "$own"
    SLURM_CONF=/no/slurm.conf finds error:slurm:no_conf
}

@test "a PluginDir that stops Slurm's commands is found without them" {
    set_key "PluginDir=$SITE/lib:$SITE/absent:$(slurms_folder)"
    run ! sinfo
    finds error:slurm:plugin_dir_missing warning:slurm:no_answer
    cure
    finds
    set_key "PluginDir=$SITE/lib"
    run ! sinfo
    finds error:slurm:plugin_dir_lacks_slurm warning:slurm:no_answer
    shows "add $(slurms_folder)"
}

@test "a new Slurm is checked by its prefix, its program or its version, and so are rebuilt plugins" {
    local prefix="$PWD/new [slurm]" next
    next=$(version_plus 1 0)
    install -D "$(slurms_folder)"/select_cons_tres.so -t "$prefix/lib64/slurm"
    touch "$prefix/lib64/slurm/mpi_pmix.so"
    install -D /bin/false "$prefix/sbin/slurmctld"
    as_built_for "$next" "$prefix/lib64/slurm/select_cons_tres.so"
    for new in "$prefix" "$prefix/sbin/slurmctld"; do
        finds --slurm="$new" warning:slurm:plugin_dir_is_old error:{job_submit,spank}:wrong_version
        shows "the new Slurm $next" "list $prefix/lib64/slurm in its place"
    done
    finds --slurm="$(version_plus 0 1)" error:job_submit:wrong_version
    finds --slurm="$(command -v slurmctld)"

    cp -r "$SITE/lib" rebuilt
    as_built_for "$next" rebuilt/job_submit_rankfit.so
    finds --slurm="$next" --plugins=rebuilt error:spank:wrong_version
    as_built_for "$next" rebuilt/spank_rankfit.so
    finds --slurm="$next" --plugins=rebuilt
    rm "$prefix/lib64/slurm/mpi_pmix.so"
    finds --slurm="$prefix" --plugins=rebuilt warning:slurm:plugin_dir_is_old warning:backends:no_pmix
}

@test "nodes that still run the old release are named" {
    local next
    next=$(version_plus 1 0)
    install -D "$(slurms_folder)/select_cons_tres.so" -t "$SITE/upgraded"
    as_built_for "$next" "$SITE/upgraded/select_cons_tres.so"
    as_built_for "$next" "$SITE/lib/spank_rankfit.so"
    set_key "PluginDir=$SITE/upgraded:$(slurms_folder)"
    rm "$CLUSTER/rankfit.conf"
    run rankfit doctor --role=login
    shows "on 1 node, such as $VERSION on node1"
}

@test "a plugin that others can replace, or that users cannot read, is mended by the command given" {
    needs_root
    mkdir "$SITE/open"
    mv "$SITE/lib/job_submit_rankfit.so" "$SITE/open"
    ln -s ../open/job_submit_rankfit.so "$SITE/lib"
    chmod 777 "$SITE/open"
    finds error:job_submit:writable
    cure
    chown nobody "$SITE/lib/spank_rankfit.so"
    chmod 600 "$CLUSTER/rankfit.conf"
    chmod 700 "$SITE/lib/rankfit-monitor"
    finds warning:spank:owner warning:{programs,rankfit.conf}:unreadable
    cure
    finds
}

@test "root loads and starts nothing that others can replace" {
    library "$SITE/lib/rankfit_bind.so" <<<'int creat(const char *, int);
        __attribute__((constructor)) static void run(void) { creat("has-run", 0600); }'
    lines '#!/bin/sh' 'touch has-run' >"$SITE/lib/rankfit-monitor"
    chmod o+w "$SITE"/lib/{rankfit_bind.so,rankfit-monitor}
    finds error:programs:writable{,}
    [[ ! -e has-run ]]
}

@test "a monitor of another version, one that does not run, and one without rankfit are named" {
    lines '#!/bin/sh' 'echo rankfit-monitor 0.0.1' >"$SITE/lib/rankfit-monitor"
    finds warning:programs:other_version
    echo 'exit 127' >>"$SITE/lib/rankfit-monitor"
    finds error:programs:broken
    install -D "$ROOT/build/cli/rankfit-monitor" -t "$SITE/apart"
    ln -sf ../apart/rankfit-monitor "$SITE/lib"
    finds error:programs:no_summary
    ln -s ../lib/rankfit "$SITE/apart"
    finds
}

@test "a backend that is absent, stale, crashes or hangs is told from one that loads" {
    local built=$ROOT/build/subprojects/runtime
    finds --library=. error:backends:no_library
    cp "$built/librankfit.so" "$built/librankfit-mpi.so" .
    finds --library=.
    shows "ok:backends:mpi mpi loads ($PWD/" "note:backends:nccl nccl is not installed"
    library librankfit-nccl.so <<<'void ncclGetVersion(void); void *rankfit_backend = ncclGetVersion;'
    library librankfit-mpi.so <<<'const char *rankfit_backend = "0.0.1";'
    finds --library=. warning:backends:{nccl,mpi}
    shows "undefined symbol: ncclGetVersion" "from librankfit 0.0.1"
    finds --library=. --role=login
    library librankfit-nccl.so <<<'__attribute__((constructor)) static void run(void) { __builtin_trap(); }'
    library librankfit-mpi.so <<<'int pause(void); __attribute__((constructor)) static void run(void) { pause(); }'
    run -0 rankfit doctor --library=. --timeout=1
    shows "it hangs"
    hides "nccl loads"
}
