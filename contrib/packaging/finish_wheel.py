"""finish_wheel.py WHEEL LICENSES FOLDER: does to a repaired wheel what auditwheel leaves undone.

It adds the licence of each bundled library, takes the builder's own folders off the programs'
search paths, and tags the wheel for every Python, as no file in it links to one.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path


def output_of(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True).strip()


def add_licences(tree: Path, licenses: Path) -> None:
    (about,) = tree.glob("*.dist-info")
    for library in (tree / "rankfit_slurm.libs").iterdir():
        name = re.sub(r"-[0-9a-f]{8}\.so.*", "", library.name)
        if not (licenses / name).is_dir():
            sys.exit(f"the wheel bundles {name} without its licence; list it in wheel.sh")
        shutil.copytree(licenses / name, about / "licenses" / name)


def keep_relative_paths(program: Path) -> None:
    """On another machine, anybody might own the builder's folders."""
    folders = output_of("patchelf", "--print-rpath", program).split(":")
    kept = ":".join(folder for folder in folders if folder.startswith("$ORIGIN"))
    output_of("patchelf", "--remove-rpath", program)
    if kept:
        # RPATH keeps the bundled libraries ahead of LD_LIBRARY_PATH. The user's NCCL comes first.
        kind = [] if "/nvidia/" in kept else ["--force-rpath"]
        output_of("patchelf", *kind, "--set-rpath", kept, program)


def main(wheel: Path, licenses: Path, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        output_of("wheel", "unpack", "--dest", scratch, wheel)
        (tree,) = Path(scratch).iterdir()
        add_licences(tree, licenses)
        for path in tree.rglob("*"):
            if path.is_file() and path.read_bytes().startswith(b"\x7fELF"):
                keep_relative_paths(path)
        (tags,) = tree.glob("*.dist-info/WHEEL")
        tags.write_text(re.sub(r"Tag: \w+-\w+-", "Tag: py3-none-", tags.read_text()))
        output_of("wheel", "pack", "--dest-dir", folder, tree)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
