"""Every name that the manual of the release 93d236e shows is still there, as are the later ones.

The tests of each part check what the names do.
"""

import inspect
import json
import re
import shutil
from importlib import import_module
from pathlib import Path

import pytest
import rankfit
from rankfit import float8, search

HERE = Path(__file__).parent

REQUEST = """--dp-world-sizes --dp-workers --dp-rank-cpus --dp-global-batch --dp-micro-batch
    --dp-tensor-parallel --dp-pipeline-parallel --dp-search --dp-env --dp-report"""
OPTIONS = {
    "plan": f"""{REQUEST} --config --json -p --partition -N --nodes -n --ntasks --ntasks-per-node
        --ntasks-per-gpu --gres -G --gpus --gpus-per-node --gpus-per-task -c --cpus-per-task
        --cpus-per-gpu --mincpus --threads-per-core --hint --exclusive --mem --mem-per-cpu
        --mem-per-gpu""",
    "run": f"{REQUEST} --cpu-bind",
    "search": "--json -o --output-dir --check --prune --detach",
    "status": "--json",
    "report": "--json --html --min-duty --all --since --csv --watch --by --prometheus",
    "prune": "--older-than --dry-run",
    "config": "-o --output --config",
    "doctor": "--role --slurm --plugins --library --timeout --json",
}
RANK_VARIABLES = """RANK WORLD_SIZE LOCAL_RANK LOCAL_WORLD_SIZE GROUP_RANK GROUP_WORLD_SIZE
    TORCHELASTIC_RUN_ID MASTER_ADDR MASTER_PORT OMP_NUM_THREADS RANKFIT_WORLD RANKFIT_WORKERS
    RANKFIT_GLOBAL_BATCH RANKFIT_MICRO_BATCH RANKFIT_ACCUMULATION_STEPS RANKFIT_TENSOR_PARALLEL
    RANKFIT_PIPELINE_PARALLEL RANKFIT_RECORDS"""
CANDIDATE_VARIABLES = """RANKFIT_UNIT RANKFIT_TARGET RANKFIT_FINAL RANKFIT_RESUME_DIR
    RANKFIT_CHECKPOINT_DIR RANKFIT_RESULT RANKFIT_CANDIDATE RANKFIT_RUN_ID"""
LIBRARY_VARIABLES = """RANKFIT_BACKEND RANKFIT_TIMEOUT RANKFIT_CHECK RANKFIT_TENSOR_PARALLEL
    RANKFIT_PIPELINE_PARALLEL RANKFIT_GLOBAL_BATCH RANKFIT_MICRO_BATCH RANKFIT_RECORDS
    RANKFIT_RESULT RANKFIT_FLOAT8_CPU"""
TOTALS = "user partition jobs gpu_hours measured_gpu_hours data_gpu_hours data_share"

# Each object's attributes and calls. A call has the parameters and the defaults that the manual
# shows. `...` is a default that it does not show, and it does not name a parameter before `/`.
ASYNC = "*, async_op=False, stream=None"
PYTHON = {
    "rankfit": """init(*, timeout=..., backend=..., device=..., check_calls=..., shortcuts=True)
        Group Mesh Work Error join_packs(packs, /) domino_forward(group, packs, stages, /)
        batch_geometry(*, global_batch_size=..., micro_batch_size=..., accumulation_steps=...,
            data_parallel_size=..., batch_size_per_rank=..., packed_samples_per_forward=...)
        Sampler(samples, /, *, global_batch_size=..., micro_batch_size=..., seed=..., shuffle=True,
            packed_samples_per_forward=..., groups=..., world_size=..., rank=...)
        loss_weights(step, weighting=..., /, *, group=..., gradients=...)
        progress(loader, *, epoch=None, samples=None) time_ddp(model, /) timed_collective()
        stop_on_signal(*signals) request_stop() should_stop(group=None)""",
    "rankfit.Error('')": "code",
    "world": f"""rank size name backend device failed abort() close() __enter__ __exit__
        subgroup(ranks, name="subgroup") mesh(tensor=None, pipeline=None) to_world_rank(rank)
        from_world_rank(world_rank) broadcast(tensor, root=0, {ASYNC}) barrier({ASYNC})
        all_reduce(tensor, op="sum", {ASYNC}) reduce_scatter(shard, whole, op="sum", {ASYNC})
        all_gather(gathered, shard, {ASYNC}) send(tensor, to, {ASYNC})
        receive(tensor, source, {ASYNC}) send_receive(outgoing, to, incoming, source, {ASYNC})
        broadcast_bytes(data, root=0) broadcast_batch(batch, root=0, *, float32_as=None)""",
    "world.mesh()": "tensor data pipeline loads",
    "world.stats()": "transfers bytes scratch_bytes wait_seconds",
    "world.barrier(async_op=True)": "wait() done()",
    "sampler": """epoch steps_per_epoch set_epoch(epoch, /) microsteps(loader, /) steps(loader, /)
        is_last(i, /) state_dict(*, microsteps=...) load_state_dict(state, /) __len__ __iter__""",
    "sampler.geometry": """global_batch_size micro_batch_size accumulation_steps data_parallel_size
        batch_size_per_rank""",
    "float8": """DelayedScaling(config, format, /) DynamicScaling sync(scalings, group) cpu_path()
        DelayedScalingConfig(*, history_len=16, scale_fn="max", margin=0) amax encode decode""",
    "float8.DelayedScaling()": """cast(tensor, /, *, out=...) observe(tensor, /) sync(group=..., /)
        decode(codes, scale, dtype, /, *, out=...) all_gather(group, shard, /, *, out=...)
        start_all_gather(group, shard, /) state_dict() load_state_dict(state, /)""",
    "float8.DelayedScaling().stats()": "scale history nonfinite",
    "search": """Candidate(sampler, /, *, epochs=..., steps=..., group=...) current_rung()
        write_result(metrics, *, paused=False)""",
    "search.Candidate(sampler, epochs=1)": """rung workers step target_steps final_steps epochs()
        track(**parts) microsteps(loader, /) finish(**metrics)""",
    "current_rung()": "candidate run_id unit target final checkpoint_dir resume_dir",
    "module('lightning')": "ProgressCallback() SearchCallback(sampler, /)",
    "module('lightning').SearchCallback(sampler)": """rung workers resume_path
        trainer_arguments(**arguments)""",
    "module('huggingface')": "ProgressCallback() SearchCallback(*, evaluate=True)",
    "module('huggingface').SearchCallback()": "rung resume_path training_arguments(**arguments)",
}


def assert_has(found, names):
    assert not [name for name in names.split() if name not in found]


def fields(value, prefix=""):
    """The paths in a JSON value, such as "worlds.nodes"."""
    if isinstance(value, list):
        return {path for item in value for path in fields(item, prefix)}
    members = value.items() if isinstance(value, dict) else ()
    return {
        path for key, item in members for path in (prefix + key, *fields(item, f"{prefix}{key}."))
    }


def under(prefix, names):
    return "".join(f" {prefix}.{name}" for name in names.split())


def assert_takes(function, documented):
    """Every call that the documented parameters allow still binds, and means the same."""
    signature = inspect.signature(function)
    current = list(signature.parameters.values())
    shown = inspect.signature(eval(f"lambda {' '.join(documented.split())}: 0")).parameters.values()
    for position, old in enumerate(shown):
        if old.kind in (old.VAR_POSITIONAL, old.VAR_KEYWORD):
            assert old.kind in [new.kind for new in current]
            continue
        new = (
            current[position] if old.kind == old.POSITIONAL_ONLY else signature.parameters[old.name]
        )
        assert new.kind in (old.kind, new.POSITIONAL_OR_KEYWORD)
        assert old.kind == old.KEYWORD_ONLY or new is current[position]
        assert old.default in (old.empty, ..., new.default)
    signature.bind(
        *(0 for old in shown if old.default is old.empty and old.kind < old.VAR_POSITIONAL)
    )


@pytest.mark.parametrize("owner", PYTHON)
def test_python(owner, monkeypatch):
    def current_rung():
        for name in CANDIDATE_VARIABLES.split():
            monkeypatch.setenv(name, "step" if name == "RANKFIT_UNIT" else "1")
        return search.current_rung()

    with rankfit.init(backend="mpi") as world:
        names = {"rankfit": rankfit, "float8": float8, "search": search, "world": world}
        names |= {"sampler": rankfit.Sampler(8, 4), "current_rung": current_rung}
        found = eval(owner, names | {"module": lambda name: import_module(f"rankfit.{name}")})
        for name, call in re.findall(r"(\w+)(\([^)]*\))?", PYTHON[owner]):
            assert hasattr(found, name)
            if call:
                assert_takes(getattr(found, name), call[1:-1])


@pytest.mark.parametrize(
    "changed",
    [
        lambda tensor, *, stream=None: 0,
        lambda tensor, source=0, *, stream=None: 0,
        lambda tensor, root=1, *, stream=None: 0,
        lambda tensor, tag=0, root=0, *, stream=None: 0,
        lambda tensor, *, root=0, stream=None: 0,
        lambda tensor, root=0, *, tag, stream=None: 0,
    ],
)
def test_a_changed_call_is_found_and_an_extended_one_passes(changed):
    documented = "tensor, root=0, *, stream=..."
    assert_takes(lambda tensor=None, root=0, tag=0, stream=1: 0, documented)
    with pytest.raises((AssertionError, KeyError, TypeError)):
        assert_takes(changed, documented)


def test_the_variables_that_the_library_reads():
    library = Path(rankfit.__file__).with_name("librankfit.so").read_bytes().decode("latin-1")
    assert_has(re.findall(r"(RANKFIT_\w+)\0", library), LIBRARY_VARIABLES)


@pytest.mark.parametrize("subcommand", OPTIONS)
def test_options(command, subcommand):
    listed = re.findall(r"^  (?:(-\w), )?(--[\w-]+)", command(subcommand, "--help"), re.MULTILINE)
    assert_has({name for pair in listed for name in pair}, OPTIONS[subcommand])


def test_the_keys_of_both_files_and_the_fields_of_a_plan(command):
    plan = ["plan", "--json", f"--config={HERE}/written/rankfit.conf"]
    assert_has(
        fields(json.loads(command(*plan, "--dp-world-sizes=4,2"))),
        """partition mode nodes gpus gpus_per_node tasks_per_node cpus_per_task workers notes
        memory_per_node_mib requested_extra_cpus sbatch_flags"""
        + under("cpus", "loader ranks overhead rounding shortfall total")
        + under("worlds", "world_size nodes accumulation_steps global_batch_size micro_batch_size"),
    )
    assert_has(
        fields(json.loads(command(*plan, f"--dp-search={HERE}/written/grid.yaml"))),
        under("search", "strategy length busiest_gpus rungs.target rungs.candidates rungs.waves"),
    )


def test_what_a_rank_gets(command):
    request = ["--dp-world-sizes=1", "--dp-workers=3", "--dp-global-batch=8", "--dp-micro-batch=2"]
    filled = """FILLED={workers} {world} {world_size} {global_batch} {micro_batch} \
{accumulation_steps} {tensor_parallel} {pipeline_parallel}"""
    output = command("run", *request, "--", "env", filled)
    assert "FILLED=3 0 1 8 2 4 1 1\n" in output
    assert_has(re.findall(r"^(\w+)=", output, re.MULTILINE), RANK_VARIABLES)


def test_a_command_is_measured(command):
    assert_has(command("measure", "--", "env"), "RANKFIT_RECORDS= PYTHONPATH=")


def test_what_a_candidate_gets_and_the_files_of_a_search(command, tmp_path):
    """test_stored.py has the fields of the results, and those of a report."""
    shutil.copy(HERE / "stored/search/state.yaml", tmp_path / "search.yaml")
    script = """env >variables; echo "$*" | tee "$7/weights" >filled; echo '{"loss": 1}' >"$8" """
    (tmp_path / "candidate.sh").write_text(script)
    command("search", "search.yaml")
    variables = dict(re.findall(r"^(\w+)=(.*)", (tmp_path / "variables").read_text(), re.MULTILINE))
    assert_has(variables, f"{RANK_VARIABLES} {CANDIDATE_VARIABLES}")
    in_order = "TARGET FINAL UNIT CANDIDATE RUN_ID RESUME_DIR CHECKPOINT_DIR RESULT"
    expected = [variables[f"RANKFIT_{name}"] for name in in_order.split()]
    assert (tmp_path / "filled").read_text().split()[:-1] == expected
    folder = tmp_path / "search"
    assert_has(
        {str(path.relative_to(folder)) for path in folder.rglob("*")},
        """results.json results.csv search.log state.json state.yaml candidates/1-a/rung1.log
        candidates/1-a/rung1-try1/checkpoint candidates/1-a/rung1-try1/result.json
        candidates/1-a/rung1-try1/outcome.json""",
    )
    assert_has(
        fields(json.loads(command("report", "--json", "search"))),
        under("rungs", "target duty ledger"),
    )


def test_the_totals_of_reports_and_a_duty_log(command, tmp_path):
    shutil.copytree(HERE / "stored/records", tmp_path / ".local/state/rankfit/job-2-sandbox")
    assert command("report", "--all", "--csv").startswith(TOTALS.replace(" ", ","))
    totals = fields(json.loads(command("report", "--all", "--json")))
    assert_has({path.split(".")[-1] for path in totals}, TOTALS)
    assert_has(
        totals,
        "total warnings users.user partitions.partition causes.diagnosis"
        + under("rows", "lost_gpu_hours idle_gpu_hours energy_kwh main_cause")
        + under("rows", "metered_kwh metered_gpu_hours")
        + under("jobs", "job_id cluster user partition name state start end gpus diagnosis"),
    )
    assert_has(
        re.findall(r"^# TYPE rankfit_(\w+)", command("report", "--all", "--prometheus"), re.M),
        """jobs lost_gpu_seconds gpu_seconds metered_energy_joules metered_gpu_seconds
        left_out_jobs unreadable_folders""",
    )
    assert_has(
        fields(json.loads(command("report", "--json", "2"))),
        """lost_gpu_seconds causes gpus_used duty_of_all_gpus steps step_seconds paused_seconds
        energy_kwh failure ledger.validation ledger.saving"""
        + under("memory", "source oom_kills shm_bytes shm_peak_bytes")
        + under("epochs", "epochs steps step_seconds")
        + under("worlds.ranks", "steps step_seconds exit_status signal"),
    )
    log = json.loads(command("report", "--json", HERE / "written/duty.csv"))
    assert (log["kind"], [epoch["duty"] for epoch in log["epochs"]]) == ("log", [0.8, 0.9])


def test_the_fields_of_the_doctor(command, tmp_path):
    no_slurm = {"PATH": tmp_path, "SLURM_CONF": tmp_path / "missing.conf"}
    assert_has(
        fields(json.loads(command("doctor", "--json", "--role=login", status=1, **no_slurm))),
        "version host roles slurm errors warnings"
        + under("findings", "check level code message fix command"),
    )
