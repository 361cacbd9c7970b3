"""The built rankfit keeps its stored interface, and the check knows a break from an addition."""

import shlex
import shutil
import subprocess

import c_interface
import command_interface
import interface
import pytest
import python_interface


def test_the_interface_is_kept():
    interface.main([])


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def judge(found, expected):
    assert expected in "\n".join(found) if expected else not any(found), found


HEADER, SOURCE = "include/rankfit_training.h", "training/sampler.c"
C_CHANGES = [
    ("rankfit_sampler_data_index", [HEADER, SOURCE], "rankfit_sampler_data_index", "rankfit_index"),
    (
        "rankfit_sampler_data_index",
        [HEADER, SOURCE],
        "int rankfit_sampler_data",
        "long rankfit_sampler_data",
    ),
    ("rankfit_sampler_state", [HEADER], "    uint64_t step;\n};", "    uint64_t step, more;\n};"),
    (
        "rankfit_sampler_options.seed",
        [HEADER],
        "    uint64_t seed;\n    /*",
        "    int first;\n    uint64_t seed;\n    /*",
    ),
    (
        "rankfit_sampler_options.shuffle",
        [HEADER],
        "    bool shuffle;",
        "    int shuffle;\n    long more;",
    ),
    (
        "RANKFIT_ERROR_SETUP",
        ["include/rankfit.h"],
        "RANKFIT_ERROR_SETUP = -2",
        "RANKFIT_ERROR_SETUP = -20",
    ),
    ("RANKFIT_IGNORED_LABEL", [HEADER], "(-100)", "(-1)"),
    (None, [HEADER], "    bool shuffle;", "    bool shuffle;\n    long more;"),
    (None, [SOURCE], "struct rankfit_sampler {", "struct rankfit_sampler {\n    int hidden;"),
    (
        None,
        [SOURCE],
        "int rankfit_sampler_data",
        "void rankfit_added(void) {}\nint rankfit_sampler_data",
    ),
    (
        None,
        ["include/rankfit.h"],
        "RANKFIT_ERROR_SETUP = -2,",
        "RANKFIT_ERROR_SETUP = -2,\n    RANKFIT_NEW = -99,",
    ),
]


def build_sampler(runtime):
    """One file of the library is enough to try the check on."""
    includes = [f"-I{runtime / part}" for part in ("include", "common", "core")]
    command = ["cc", "-g", "-w", "-shared", "-fPIC", "-D_GNU_SOURCE", '-DRANKFIT_VERSION="0"']
    subprocess.run([*command, *includes, "-o", runtime / "part.so", runtime / SOURCE], check=True)
    description = c_interface.describe(runtime / "part.so", runtime / "include")
    facts = [*c_interface.member_facts(description), *c_interface.header_facts(runtime / "include")]
    return description, facts


@pytest.mark.parametrize("expected, files, old, new", C_CHANGES)
def test_a_change_in_c(tmp_path, expected, files, old, new):
    runtime = shutil.copytree(interface.ROOT / "runtime", tmp_path / "runtime")
    description, stored = build_sampler(runtime)
    (tmp_path / "stored.abi").write_text(description)
    for name in files:
        edit(runtime / name, old, new)
    description, current = build_sampler(runtime)
    binary = c_interface.binary_breaks(tmp_path / "stored.abi", description)
    judge([*interface.breaks(stored, current), binary], expected)


MODULE = """__all__ = ["Group"]
class Group:
    def send(self, tensor, root=0): self.size = 1
"""


@pytest.mark.parametrize(
    "expected, old, new",
    [
        ("gone: python rankfit.Group.send", "send", "give"),
        ("gone: python rankfit.Group.size", "size", "count"),
        ("takes root at 1", "root=0", "tag=0, root=0"),
        ("defaults root to 0", "root=0", "root=1"),
        ("requires tag", "root=0", "root=0, *, tag"),
        (None, "root=0", "root=0, tag=None"),
        (None, "tensor,", "tensor=None,"),
        (None, "    def", "    def wait(self, seconds): pass\n    def"),
    ],
)
def test_a_change_in_python(tmp_path, expected, old, new):
    (tmp_path / "__init__.py").write_text(MODULE)
    stored = list(python_interface.facts(tmp_path))
    edit(tmp_path / "__init__.py", old, new)
    judge(interface.breaks(stored, python_interface.facts(tmp_path)), expected)


@pytest.fixture(scope="module")
def command_facts():
    return list(command_interface.facts(interface.COMMAND))


@pytest.mark.parametrize(
    "expected, old, new",
    [
        ("gone: option plan --dp-rank-cpus=", b"dp-rank-cpus\0", b"dp-rank-cpux\0"),
        ("gone: json plan(worlds).cpus.shortfall", b"shortfall\0", b"shortfell\0"),
        ("gone: variable of a rank LOCAL_RANK", b"LOCAL_RANK\0", b"LOCAL_RUNK\0"),
        ("unknown key 'MaxWorldSize'", b"MaxWorldSize\0", b"MaxWorldSise\0"),
        ("minimum_promoted", b"minimum_promoted\0", b"minimum_premoted\0"),
        ("is damaged", b"world_sizes\0", b"world_sises\0"),
    ],
)
def test_a_break_in_the_command(tmp_path, command_facts, expected, old, new):
    """The name is changed in the built program itself."""
    program = interface.COMMAND.read_bytes()
    assert old in program
    changed = tmp_path / "rankfit"
    changed.write_bytes(program.replace(old, new))
    changed.chmod(0o755)
    judge(interface.breaks(command_facts, command_interface.facts(changed)), expected)


def test_the_command_may_add_options_and_fields(tmp_path, command_facts):
    extended = tmp_path / "rankfit"
    additions = shlex.quote('s/^{$/{"added": 1,/; s/^  --json .*/&\\n  --added  more/')
    command, sed = shlex.quote(str(interface.COMMAND)), shutil.which("sed")
    extended.write_text(f'#!/bin/sh\n{command} "$@" | {sed} {additions}\n')
    extended.chmod(0o755)
    current = list(command_interface.facts(extended))
    assert {"option plan --added", "json search.added = 1"} <= set(current)
    assert not interface.breaks(command_facts, current)
