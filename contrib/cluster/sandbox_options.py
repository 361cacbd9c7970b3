"""The command line of contrib/sandbox."""

import argparse
import os
from pathlib import Path

from sandbox_cluster import PORTS_PER_SANDBOX
from sandbox_config import Node, Shape

# More than 255 would need an emulated IOMMU.
MOST_VM_CPUS = 254


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 on")
    return int(text)


def existing_folder(text: str) -> Path:
    if not os.path.isdir(text):
        raise argparse.ArgumentTypeError(f"'{text}' is no folder")
    return Path(text).resolve()


def unlike_node(text: str) -> Node:
    given = {"cpus": "32", "threads": "1", "memory": "131072", "gpus": "4", "features": ""}
    for word in text.split():
        key, _, value = word.partition("=")
        if key not in given:
            raise argparse.ArgumentTypeError(f"'{key}' is not one of {', '.join(given)}")
        given[key] = value
    gpus = [entry.rpartition(":") for entry in given["gpus"].split(",")]
    return Node(
        cpus=positive(given["cpus"]),
        threads=positive(given["threads"]),
        memory=positive(given["memory"]),
        gpus=[(kind, positive(count)) for kind, _, count in gpus],
        features=given["features"],
    )


def check_virtual(parser: argparse.ArgumentParser, shape: Shape) -> None:
    if shape.accounting:
        parser.error("--accounting is for a sandbox without --cgroups")
    if shape.nodes > 2:
        parser.error("--cgroups joins at most 2 machines; use --nodes 1 or 2")
    if shape.cpus > MOST_VM_CPUS:
        parser.error(f"with --cgroups, --cpus is at most {MOST_VM_CPUS}")
    if Path("/") in shape.shares:
        parser.error("--cgroups cannot share all of /; start it in, or share, a folder below")


def parse_arguments() -> tuple[Shape, list[str]]:
    parser = argparse.ArgumentParser(
        prog="contrib/sandbox",
        allow_abbrev=False,  # contrib/sandbox looks for some of them by their whole names
        usage="%(prog)s [options] [-- COMMAND]",
        description="Starts a private, real Slurm with rankfit's plugins, runs COMMAND or a shell, "
        "stops it all and returns COMMAND's status. The GPUs are placeholders. Its configuration "
        "and logs lie beside $SLURM_CONF.",
    )
    add = parser.add_argument
    kind = parser.add_mutually_exclusive_group().add_argument
    kind("--real-cpus", action="store_true", help="one node with this machine's CPUs, enforced")
    kind(
        "--cgroups",
        action="store_true",
        help="each node is an emulated machine, where cgroups enforce CPUs, memory and GPUs; "
        "by default one of 2 sockets x 4 cores x 2 threads and 4096 MiB",
    )
    kind(
        "--node",
        action="append",
        default=[],
        type=unlike_node,
        metavar="KEYS",
        help="for a cluster whose nodes differ, adds one such as "
        "'cpus=64 threads=2 memory=65536 gpus=a100:2,a100_1g.5gb:7 features=big,ib'",
    )
    add(
        "--share",
        action="append",
        default=[],
        type=existing_folder,
        metavar="FOLDER",
        help="with --cgroups: what is written there is kept, as in the current folder",
    )
    add("--nodes", type=positive, metavar="N", help="default 2; with --cgroups 1, and at most 2")
    add("--cpus", type=positive, metavar="N", help="that each node claims; default 32")
    add("--threads-per-core", type=positive, metavar="N", help="default 1")
    add("--gpus", type=positive, metavar="N", help="per node; default 4, or 2 with --real-cpus")
    add("--gpu-type", default="", metavar="NAME")
    add("--shards", type=positive, default=0, metavar="N", help="of each GPU, for --gres=shard")
    add("--memory", type=positive, metavar="MIB", help="per node; default 131072")
    add(
        "--slurm-conf",
        action="append",
        default=[],
        metavar="LINE",
        help="adds or replaces a line; KEY= removes one",
    )
    add(
        "--rankfit-conf",
        action="append",
        default=[],
        metavar="LINE",
        help="adds a line to that file, which is otherwise absent",
    )
    add("--file", action="append", default=[], type=Path, help="is copied beside slurm.conf")
    add("--accounting", action="store_true", help="with slurmdbd, whose limits are enforced")
    add("--no-plugins", action="store_true", help="plain Slurm")
    add(
        "--installed",
        type=lambda text: Path(text).absolute(),
        metavar="FOLDER",
        help="build nothing: use the plugins in FOLDER, and the rankfit on PATH",
    )
    add("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args()

    if options.real_cpus and (options.nodes or options.cpus or options.threads_per_core):
        parser.error("--real-cpus is one node as it is; leave out --nodes, --cpus and the threads")
    if options.node and (options.nodes or options.shards):
        parser.error("--node describes each node; leave out --nodes and --shards")
    if options.share and not options.cgroups:
        parser.error("--share is for --cgroups; without it, every folder is this machine's")
    nodes, cpus, threads, memory = (1, 16, 2, 4096) if options.cgroups else (2, 32, 1, 128 * 1024)
    shape = Shape(
        nodes=1 if options.real_cpus else options.nodes or len(options.node) or nodes,
        cpus=os.cpu_count() or 1 if options.real_cpus else options.cpus or cpus,
        threads_per_core=options.threads_per_core or threads,
        gpus=options.gpus or (2 if options.real_cpus else 4),
        gpu_type=options.gpu_type,
        shards=options.shards,
        memory=options.memory or memory,
        real_cpus=options.real_cpus,
        cgroups=options.cgroups,
        plugins=not options.no_plugins,
        accounting=options.accounting,
        installed=options.installed,
        slurm_lines=options.slurm_conf,
        rankfit_lines=options.rankfit_conf,
        files=[path.absolute() for path in options.file],
        shares=[Path.cwd(), *options.share] if options.cgroups else [],
        unlike_nodes=options.node,
    )
    if shape.installed and shape.plugins and not (shape.installed / "spank_rankfit.so").exists():
        parser.error(
            f"{shape.installed} has no spank_rankfit.so; it is installed in LIBDIR/rankfit"
        )
    if shape.nodes > PORTS_PER_SANDBOX - 2:
        parser.error(f"--nodes is at most {PORTS_PER_SANDBOX - 2}")
    if shape.cpus % (step := shape.sockets * shape.threads_per_core):
        parser.error(f"--cpus must be a multiple of {step}, the sockets times --threads-per-core")
    if shape.cgroups:
        check_virtual(parser, shape)
    return shape, options.command[1:] if options.command[:1] == ["--"] else options.command
