"""librankfit's C interface: libabigail compares the binary's, and the rest is listed as facts."""

import re
import subprocess
import tempfile
from pathlib import Path
from xml.etree import ElementTree

SUPPRESSIONS = Path(__file__).with_name("librankfit.suppressions")


def describe(library, headers):
    """Without what the headers keep opaque, and without anything of this machine."""
    return subprocess.check_output(
        ["abidw", "--headers-dir", headers, "--drop-private-types", "--drop-undefined-syms",
         "--no-architecture", "--no-corpus-path", "--no-comp-dir-path", "--no-show-locs",
         "--no-elf-needed", "--no-parameter-names", "--short-locs", "--type-id-style", "hash",
         library],
        text=True,
    )  # fmt: skip


def binary_breaks(stored, description):
    """abidiff's report, or nothing."""
    if "<function-decl" not in description:
        return "the library has no debug information, so its types cannot be compared"
    with tempfile.NamedTemporaryFile("w", suffix=".abi") as current:
        current.write(description)
        current.flush()
        result = subprocess.run(
            ["abidiff", "--no-added-syms", "--suppressions", SUPPRESSIONS, stored, current.name],
            capture_output=True,
            text=True,
        )
    return f"abidiff: {result.stdout}{result.stderr}" if result.returncode else ""


def member_facts(description):
    tree = ElementTree.fromstring(description)
    types = {node.get("id"): node for node in tree.iter() if node.get("id")}

    def spelling(node):
        target = types.get(node.get("type-id"))
        if node.get("name") or target is None:
            return node.get("name", node.tag)
        return spelling(target) + {"pointer-type-def": " *", "array-type-def": "[]"}.get(
            node.tag, ""
        )

    for struct in tree.iter("class-decl"):
        for member in (
            struct.iter("data-member") if struct.get("name").startswith("rankfit_") else ()
        ):
            field = member.find("var-decl")
            yield (
                f"c member {struct.get('name')}.{field.get('name')} at bit "
                f"{member.get('layout-offset-in-bits')}: {spelling(types[field.get('type-id')])}"
            )


def header_facts(headers):
    """Programs compile these in, so the binary does not show them."""
    for header in sorted(Path(headers).glob("*.h")):
        yield f"c header {header.name}"
        text = re.sub(r"/\*.*?\*/", "", header.read_text(), flags=re.DOTALL).replace("\\\n", "")
        for name, value in re.findall(r"^#define (RANKFIT_\w+) +(.*)", text, re.MULTILINE):
            # An initialiser grows with its struct.
            yield f"c macro {name}" + ("" if name.endswith("_INIT") else f" = {value.strip()}")
        for name, value in re.findall(r"^ +(RANKFIT_\w+) = ([^,\n]+)", text, re.MULTILINE):
            yield f"c constant {name} = {value.strip()}"
        for name, parameters in re.findall(r"static inline ([^(]+)\(([^)]*)\)", text):
            kinds = (re.sub(r"\w+$", "", part).strip() for part in parameters.split(","))
            yield f"c inline {' '.join(name.split())}({', '.join(kinds)})"
