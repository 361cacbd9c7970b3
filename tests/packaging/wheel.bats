#!/usr/bin/env bats
# What pip installs, from the wheel and from a git URL, with the manual's own commands.
# shellcheck disable=SC2016

load ../infra/workstation

setup_file() {
    local command
    # shellcheck source=tests/infra/setup.sh
    source "$ROOT/tests/infra/setup.sh"
    export FOLDER=$BATS_FILE_TMPDIR/packages WHEEL WHEEL_TOOLS VENV=$RANKFIT_VENV HAS_CUDA='' DAEMONS
    export TARGET=$BATS_FILE_TMPDIR/target PIP_ROOT_USER_ACTION=ignore PIP_DISABLE_PIP_VERSION_CHECK=1
    DAEMONS=$(tr ' ' , <<<"${SANDBOX_PACKAGES[*]}")
    [[ -f $WHEEL_TOOLS/installed ]] || return 0
    command=$(example install.md 'From a wheel')
    if [[ -f $ROOT/build/subprojects/runtime/librankfit-nccl.so ]]; then HAS_CUDA=1; else command=${command% --cuda}; fi
    cd "$ROOT" || return
    WHEEL=$(sh -c "$command"' --output "$FOLDER"')
    pip install --quiet --no-compile --target "$TARGET" "$WHEEL"
}

need_wheel() {
    [[ -n ${WHEEL-} ]] || skip "the wheel's compiler is not installed"
}

# as_researcher SCRIPT RELEASES_FLAG...: in the root of Slurm 24.11, after the script in $AS_ROOT.
as_researcher() {
    ((EUID == 0)) || skip "only root can enter a root"
    run -0 "$ROOT/tests/infra/releases" run --as-test --share "$PWD" "${@:2}" 24.11 -- \
        bash -ec "${AS_ROOT-:}"'; tests/packaging/researcher/run "$@"' sh "$PWD" "$VENV" "$1"
}

jobs_have_run() {
    shows 'options with `rankfit sbatch`' "accepts a job of one rank" "0 errors, 0 warnings" "4 CPUs = 4 loader" \
        "> rank 0 of 2 on node1" "> rank 1 of 2 on node2"
    equal "$(said | grep 'the job')" "$(lines 'the job is COMPLETED' 'the job is COMPLETED')"
    # The steps and the workers are the probe's figures, and the memory is the monitor's.
    equal "$(jq -c '[.nodes, .gpus, .steps, .loader.own_workers, .loader.workers, .memory.peak_bytes > 0]' report.json)" \
        "[2,2,32,1,2,true]"
    shows "search: complete" "winner: fast"
}

# in_venv FOLDER: installs the wheel into a new environment.
in_venv() {
    python3 -m venv --without-pip "$1"
    pip --python "$1/bin/python" install --quiet --no-compile "$WHEEL"
}

# finds_its_parts COMMAND SITE_PACKAGES
finds_its_parts() {
    run -0 env PYTHONPATH=own "$1" measure -- sh -c 'echo "> $PYTHONPATH"'
    equal "$(said)" "$2/rankfit_slurm/rankfit-probe:own"
    run -0 env PATH="${1%/*}" "$1" doctor
    shows "$2/rankfit_slurm/rankfit-monitor is version" "mpi is not installed" "use this machine" "0 errors, 0 warnings"
}

@test "for an ordinary user in a bare Debian, the wheel runs a job, its report and a search" {
    need_wheel
    cp "$WHEEL" .
    as_researcher "test ! -e /usr/bin/cc; $(example install.md 'From a wheel' 1); on_cluster ./jobs" \
        --bare --with "$DAEMONS"
    jobs_have_run
    [[ -z $HAS_CUDA ]] || shows "nccl loads"
}

@test "so does an install from a git URL, without the headers of Slurm, libelf, libcsv and CUDA" {
    "$ROOT/tests/infra/snapshot" rankfit.git
    lines epoch,gpu_seconds,seconds,world_size 1,5,10,1 >log.csv
    AS_ROOT='rm -r /usr/include/{slurm,gelf.h,csv.h}' as_researcher "
        REPOSITORY=file://\$HOME/rankfit.git; export CFLAGS=-O0
        $(example install.md 'From the repository')
        rm -rf rankfit.git
        rankfit report log.csv || true
        on_cluster ./jobs
        on_cluster srun --nodes=2 --mpi=pmix python -c 'import rankfit
with rankfit.init() as world:
    print(\"MPI says\", world.broadcast_bytes(b\"%d\" % world.size, root=1))'"
    jobs_have_run
    shows "nccl loads" "MPI says b'2'" "give JSON Lines, or install libcsv's headers"
}

@test "a build names all missing libraries in one message, with the packages that have them" {
    mkdir found
    cp "$(pkg-config --variable=pcfiledir json-c)"/json-c.pc found
    PKG_CONFIG_LIBDIR=$PWD/found run -1 meson setup build "$ROOT" -Dwheel=true
    shows "cannot be built without hwloc >= 2.1, libpcre2-8, yaml-0.1." \
        "apt-get install libhwloc-dev libpcre2-dev libyaml-dev" "dnf install hwloc-devel pcre2-devel libyaml-devel" \
        "conda install -c conda-forge pkg-config libhwloc libxml2-devel pcre2 yaml"
}

@test "the wheel is for every Python, needs glibc alone, and has its libraries' licences" {
    need_wheel
    equal "${WHEEL##*/}" "rankfit_slurm-$(<"$ROOT/runtime/VERSION")-py3-none-manylinux_2_28_x86_64.whl"
    cd "$TARGET"
    run -0 ldd rankfit_slurm/rankfit rankfit/librankfit.so
    equal "$(grep '=>' <<<"$output" | grep -v 'rankfit_slurm\.libs/' | awk '{print $1}' | sort -u | xargs)" \
        "libc.so.6 libdl.so.2 libm.so.6 libpthread.so.0"
    run -0 ldd rankfit_slurm/rankfit-monitor
    hides rankfit_slurm.libs
    run -0 readelf --dynamic rankfit_slurm/rankfit{,-monitor} rankfit/*.so rankfit_slurm.libs/*
    [[ ! $output =~ path:\ \[([^]]*:)?/ ]] || fail "a search path names a folder of this machine"
    equal "$(find ./*.dist-info/licenses -name ORIGIN | wc -l)" "$(find rankfit_slurm.libs -type f | wc -l)"
    # A bundled hwloc must not load the plugins of the machine's.
    run -0 nm --dynamic rankfit_slurm.libs/libhwloc*
    hides dlopen
}

@test "its programs run a search on glibc 2.28" {
    local glibc=$WHEEL_TOOLS/x86_64-conda-linux-gnu/sysroot/lib64 program
    need_wheel
    cp -r "$TARGET" old
    for program in old/rankfit_slurm/rankfit{,-monitor}; do
        "$WHEEL_TOOLS/venv/bin/patchelf" --set-interpreter "$glibc/ld-2.28.so" --force-rpath --add-rpath "$glibc" "$program"
    done
    lines "command: [sh, -c, 'echo loss \$0; echo loss \$0']" "objective: {metric: loss, mode: min, pattern: 'loss (.+)'}" \
        "algorithm: {rungs: [1, 2]}" "resources: {gpus: 1}" "candidates: [{name: high, args: ['2']}, {name: low, args: ['1']}]" >search.yaml
    run -0 old/rankfit_slurm/rankfit search search.yaml
    shows "winner: low"
    run -0 old/rankfit_slurm/rankfit measure -- sh -c 'cat /proc/$PPID/maps'
    shows "libc-2.28.so"
}

@test "the command finds its parts in a venv, through a link, from a moved script and after --user" {
    need_wheel
    in_venv "$PWD/my venv"
    mkdir linked moved
    ln -s "$PWD/my venv/bin/rankfit" linked
    finds_its_parts "$PWD/linked/rankfit" "$(echo "$PWD/my venv"/lib/*/site-packages)"
    mv "my venv/bin/rankfit" moved
    finds_its_parts "$PWD/moved/rankfit" "$(echo "$PWD/my venv"/lib/*/site-packages)"

    export PYTHONUSERBASE=$PWD/user
    pip --python /usr/bin/python3 install --quiet --no-compile --user --break-system-packages "$WHEEL"
    finds_its_parts "$PWD/user/bin/rankfit" "$(echo "$PWD"/user/lib/*/site-packages)"
}

@test "pip's script leaves a job's variables, signals and exit status as they were" {
    local show='env | grep -v "RANKFIT\|^PYTHONPATH=\|^PWD=" | sort; grep "^Sig[IB]" /proc/self/status; exit 7' plain
    need_wheel
    in_venv venv
    run -7 env -i --default-signal --ignore-signal=HUP XDG_STATE_HOME="$PWD" "ODD=a=b"$'\xff' sh -c "$show"
    plain=$output
    run -7 env -i --default-signal --ignore-signal=HUP XDG_STATE_HOME="$PWD" "ODD=a=b"$'\xff' RANKFIT_REPORT=quiet \
        venv/bin/rankfit measure -- sh -c "$show"
    equal "$output" "$plain"
}

@test "the doctor names what is missing, and the earlier distribution, of which an import warns too" {
    local packages
    need_wheel
    in_venv venv
    packages=$(echo "$PWD"/venv/lib/*/site-packages)
    run -2 venv/bin/rankfit doctor --slurm=25.05.3
    shows "pip installs none"
    mkdir "$packages/rankfit-0.1.0.dist-info"
    run -0 venv/bin/python -c 'import rankfit'
    shows 'run `pip uninstall rankfit`'
    rm -r "$packages"/{rankfit,rankfit_slurm/rankfit-{monitor,probe}}
    PATH=$PWD/venv/bin run -1 rankfit doctor
    shows "so jobs get no reports" "so trainings are not timed" '`import rankfit` fails' 'run `pip uninstall rankfit`'
    chmod -x "$packages/rankfit_slurm/rankfit"
    run -1 venv/bin/rankfit --version
    shows "Permission denied; install rankfit-slurm again"
}

@test "the package is typed, its import loads no backend, and a missing one says what to do" {
    need_wheel
    in_venv venv
    run -0 venv/bin/python -I -c 'import rankfit
print(open("/proc/self/maps").read())
for backend in ("mpi", "nccl"):
    try:
        rankfit.init(backend=backend)
    except rankfit.Error as error:
        print(">", error.code, error)'
    shows "site-packages/rankfit/librankfit.so" "> setup the mpi backend is not installed" "on a machine with MPI"
    [[ ! $(grep -v '^> ' <<<"$output") =~ libmpi|libcuda|libnccl|torch ]]

    lines 'import rankfit' 'world = rankfit.init(timeout=60)' 'world.barrier(async_op=True).wait()' \
        'world.all_reduce(world.broadcast_batch(None), op="mean")' 'world.subgroup([0]).barrier()' >train.py
    run -1 mypy --strict --python-executable venv/bin/python train.py
    equal "$(sed -En 's/^train.py:([0-9]+): error: .* (\S+)$/\1 \2/p' <<<"$output" | xargs)" "4 [arg-type] 5 [union-attr]"
}
