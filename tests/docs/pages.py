"""The examples of the README, the manual and the man pages.

As a program, it prints one for a bats test: pages.py PAGE HEADING [INDEX]
"""

import re
import sys
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
MAN_PAGES = sorted(ROOT.glob("docs/man/*.scd"))
PIECE = re.compile(
    r"^#+ (?P<heading>[^\n]*)"
    r"|^ *```(?P<language>\w*)(?: file=(?P<file>\S+))?\n(?P<text>.*?)^ *```$",
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True)
class Example:
    page: str
    heading: str
    language: str
    file: str  # from "```yaml file=NAME": the page's later commands find it there
    text: str


def headings(page):
    return [piece["heading"] for piece in PIECE.finditer(page.read_text()) if piece["heading"]]


def examples(page):
    heading = ""
    for piece in PIECE.finditer(page.read_text()):
        if piece["heading"]:
            heading = piece["heading"]
        else:
            text = dedent(piece["text"])
            yield Example(page.name, heading, piece["language"], piece["file"] or "", text)


def find(name, heading, index=0):
    (page,) = (page for page in PAGES + MAN_PAGES if page.name == name)
    return [example for example in examples(page) if example.heading == heading][int(index)]


if __name__ == "__main__":
    print(find(*sys.argv[1:]).text, end="")
