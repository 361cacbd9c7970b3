"""usage: interface.py [--record]

Compares the built rankfit with the interface that is stored here, and exits 1 on a break. With
--record, it then stores what has been added, which is promised from then on.
"""

import sys
from pathlib import Path

import c_interface
import command_interface
import python_interface
import runtime_interface

ROOT = Path(__file__).resolve().parents[2]
FACTS = Path(__file__).with_name("interface.txt")
ABI = Path(__file__).with_name("librankfit.abi")
HEADERS = ROOT / "runtime/include"
PACKAGE = ROOT / "runtime/python/rankfit"
LIBRARY = ROOT / "build/subprojects/runtime/librankfit.so"
COMMAND = ROOT / "build/cli/rankfit"


def breaks(stored, current):
    """Each stored fact must stay. A requirement is the other way round: it may go, but not come."""
    stored, current = set(stored), set(current)
    gone = [f"gone: {fact}" for fact in stored - current if " requires " not in fact]
    new = [
        f"new: {fact}"
        for fact in current - stored
        if fact.startswith("failure: ")
        or (" requires " in fact and fact.split(" requires ")[0] in stored)
    ]
    return sorted(new) + sorted(gone)


def main(arguments):
    if arguments not in ([], ["--record"]):
        sys.exit(__doc__)
    sys.path.insert(0, str(ROOT / "build/python"))
    description = c_interface.describe(LIBRARY, HEADERS)
    current = {
        *c_interface.member_facts(description),
        *c_interface.header_facts(HEADERS),
        *python_interface.facts(PACKAGE),
        *command_interface.facts(COMMAND),
        *runtime_interface.facts(LIBRARY),
    }
    stored = FACTS.read_text().splitlines()
    found = [*breaks(stored, current), c_interface.binary_breaks(ABI, description)]
    if any(found):
        sys.exit(
            "\n".join(found).strip()
            + "\nThis breaks users' programs or files; see docs/assurance.md."
        )
    print(
        f"{len(stored)} facts and the binary interface hold; {len(current - set(stored))} are new"
    )
    if arguments:
        FACTS.write_text("".join(f"{fact}\n" for fact in sorted(current)))
        ABI.write_text(description)


if __name__ == "__main__":
    main(sys.argv[1:])
