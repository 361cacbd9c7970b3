"""contrib/sandbox. This process runs the user's command; a forked keeper owns the cluster.

The keeper stops everything when its socket to this process closes, so even SIGKILL leaves nothing.
"""

import argparse
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from types import FrameType
from typing import NoReturn, Optional

from sandbox_cluster import PORTS_PER_SANDBOX, Cluster, StartError
from sandbox_config import Shape, make_environment
from sandbox_processes import adopt_orphans, kill_descendants, reap

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
COMMAND_GRACE_SECONDS = 5


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 on")
    return int(text)


def parse_arguments() -> tuple[Shape, list[str]]:
    parser = argparse.ArgumentParser(
        prog="contrib/sandbox",
        usage="%(prog)s [options] [-- COMMAND]",
        description="Starts a private, real Slurm with rankfit's plugins, runs COMMAND or a shell, "
        "stops it all and returns COMMAND's status. The GPUs are placeholders. Its configuration "
        "and logs lie beside $SLURM_CONF.",
    )
    add = parser.add_argument
    add("--real-cpus", action="store_true", help="one node with this machine's CPUs, enforced")
    add("--nodes", type=positive, metavar="N", help="default 2")
    add("--cpus", type=positive, metavar="N", help="that each node claims; default 32")
    add("--threads-per-core", type=positive, metavar="N", help="default 1")
    add("--gpus", type=positive, metavar="N", help="per node; default 4, or 2 with --real-cpus")
    add("--gpu-type", default="", metavar="NAME")
    add("--memory", type=positive, default=128 * 1024, metavar="MIB", help="per node")
    add(
        "--slurm-conf",
        action="append",
        default=[],
        metavar="LINE",
        help="adds or replaces a line; KEY= removes one",
    )
    add("--rankfit-conf", action="append", default=[], metavar="LINE", help="adds a line")
    add("--file", action="append", default=[], type=Path, help="is copied beside slurm.conf")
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
    shape = Shape(
        nodes=1 if options.real_cpus else options.nodes or 2,
        cpus=os.cpu_count() or 1 if options.real_cpus else options.cpus or 32,
        threads_per_core=options.threads_per_core or 1,
        gpus=options.gpus or (2 if options.real_cpus else 4),
        gpu_type=options.gpu_type,
        memory=options.memory,
        real_cpus=options.real_cpus,
        plugins=not options.no_plugins,
        installed=options.installed,
        slurm_lines=options.slurm_conf,
        rankfit_lines=options.rankfit_conf,
        files=[path.absolute() for path in options.file],
    )
    if shape.installed and not (shape.installed / "spank_rankfit.so").exists():
        parser.error(
            f"{shape.installed} has no spank_rankfit.so; it is installed in LIBDIR/rankfit"
        )
    if shape.nodes >= PORTS_PER_SANDBOX:
        parser.error(f"--nodes is at most {PORTS_PER_SANDBOX - 1}")
    if shape.cpus % shape.threads_per_core:
        parser.error("--cpus must be a multiple of --threads-per-core")
    return shape, options.command[1:] if options.command[:1] == ["--"] else options.command


def keep(cluster: Cluster, link: socket.socket) -> NoReturn:
    try:
        os.setsid()
        adopt_orphans()
        # A handler, as the daemons would inherit "ignore".
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: link.shutdown(socket.SHUT_RD))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        cluster.start()
        link.send(b"\n")
        # A slurmstepd that we did not reap would look alive to its slurmd.
        while not select.select([link], [], [], 0.2)[0]:
            reap()
    except BrokenPipeError:
        pass
    except (StartError, OSError, subprocess.CalledProcessError) as error:
        print(f"sandbox: {error}", file=sys.stderr, flush=True)
    finally:
        kill_descendants()
        shutil.rmtree(cluster.folder, ignore_errors=True)
        os._exit(0)


def run_command(command: list[str], environment: dict[str, str]) -> int:
    interactive = not command
    if interactive:
        print("sandbox: Slurm is up; try sinfo. Leave the shell to stop it.", file=sys.stderr)
    try:
        process = subprocess.Popen(command or [os.environ.get("SHELL", "/bin/sh")], env=environment)
    except OSError as error:
        print(f"sandbox: cannot start {error.filename}: {error.strerror}", file=sys.stderr)
        return 127

    def pass_on(number: int, _frame: Optional[FrameType]) -> None:
        if interactive and number in (signal.SIGINT, signal.SIGQUIT):
            return
        process.send_signal(number)
        signal.alarm(COMMAND_GRACE_SECONDS)

    signal.signal(signal.SIGALRM, lambda *_: process.kill())
    for number in STOP_SIGNALS:
        signal.signal(number, pass_on)
    while True:
        pid, status = os.wait()  # adopted orphans end here too
        if pid == process.pid:
            process.returncode = os.waitstatus_to_exitcode(status)
            return process.returncode if process.returncode >= 0 else 128 - process.returncode


def main() -> int:
    shape, command = parse_arguments()
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    # Not $TMPDIR: the daemons' socket paths must be short, and other users must reach them.
    folder = Path(tempfile.mkdtemp(prefix="rankfit-sandbox-", dir="/tmp"))
    folder.chmod(0o755)
    environment = make_environment(shape, folder)
    link, keepers_end = socket.socketpair()
    adopt_orphans()
    keeper = os.fork()
    if keeper == 0:
        link.close()
        os.umask(0o022)
        keep(Cluster(shape, folder, environment), keepers_end)
    keepers_end.close()

    try:
        for number in STOP_SIGNALS:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        return run_command(command, environment) if link.recv(1) else 1
    finally:
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        link.shutdown(socket.SHUT_WR)
        while link.recv(1):  # until the keeper has ended
            pass
        kill_descendants()


if __name__ == "__main__":
    sys.exit(main())
