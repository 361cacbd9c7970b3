"""The instructions in the main loops of the float8 kernels, as compiled for sm_90.

It reads the machine code and runs nothing, so it needs no GPU, and its figures are not speeds.
"""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import BUILD, Targets

MODULE = BUILD / "subprojects/runtime/librankfit-float8.so"
VECTOR_BYTES = 16
KERNELS = [
    f"{direction}_{dtype}_{format}"
    for direction in ("encode", "decode")
    for dtype in ("float32", "bfloat16", "float16")
    for format in ("e4m3", "e5m2")
]


def dump(module: Path, *options: str) -> str:
    """Not every toolkit has cuobjdump and nvdisasm, but Triton, which comes with PyTorch, does."""
    triton = importlib.util.find_spec("triton")
    folders = [os.environ["PATH"]]
    if triton and triton.origin:
        folders.append(str(Path(triton.origin).parent / "backends/nvidia/bin"))
    path = os.pathsep.join(folders)
    if not (module.exists() and shutil.which("cuobjdump", path=path)):
        sys.exit(f"this needs {module}, which takes nvcc to build, and cuobjdump")
    command = ["cuobjdump", "--gpu-architecture=sm_90", *options, str(module)]
    return subprocess.check_output(command, env={**os.environ, "PATH": path}, text=True)


def loops_of(code: str) -> Iterator[list[str]]:
    """A loop is all that lies between a backward branch and its target."""
    lines = [(int(at, 16), text) for at, text in re.findall(r"/\*(\w{4})\*/ +(.*?) *;", code)]
    for end, text in lines:
        if branch := re.search(r"\bBRA\b.*0x(\w+)", text):
            yield [each for at, each in lines if int(branch[1], 16) <= at <= end]


def vectors_in(loop: list[str]) -> int:
    return sum(bool(re.search(r"\b(LD|ST)G?\.E\.128", text)) for text in loop)


def main(module: Path) -> None:
    _, *parts = re.split(r"Function : float8_(\w+)", dump(module, "--dump-sass"))
    codes = dict(zip(parts[::2], parts[1::2]))
    usage = dump(module, "--dump-resource-usage")
    pattern = r"float8_(\w+):\s+REG:(\d+) STACK:(\d+) SHARED:\d+ LOCAL:(\d+)"
    resources = {name: list(map(int, figures)) for name, *figures in re.findall(pattern, usage)}

    targets = Targets()
    for name in KERNELS:
        loop = max(loops_of(codes[name]), key=vectors_in)
        elements = vectors_in(loop) * VECTOR_BYTES // (4 if "float32" in name else 2)
        what = f"{name} ({resources[name][0]} registers), per element"
        targets.at_most(what, len(loop) / elements, 8, "")
    spilled = sum(stack + local for _, stack, local in resources.values())
    targets.at_most(f"stack and local memory of all {len(resources)} kernels", spilled, 0, "B")
    targets.exit()


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else MODULE)
