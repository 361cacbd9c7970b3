"""contrib/sandbox. This process runs the user's command; a forked keeper owns the cluster.

The keeper stops everything when its socket to this process closes, so even SIGKILL leaves nothing.
"""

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

from sandbox_cluster import Cluster, LoopbackCluster, StartError
from sandbox_config import make_environment
from sandbox_options import parse_arguments
from sandbox_processes import STOP_SIGNALS, adopt_orphans, kill_descendants, reap, shell_status
from sandbox_relay import relay_command
from sandbox_vm import VirtualCluster

COMMAND_GRACE_SECONDS = 5


def keep(cluster: Cluster, link: socket.socket) -> NoReturn:
    try:
        os.setsid()
        adopt_orphans()
        # A handler, as the daemons would inherit "ignore".
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: link.shutdown(socket.SHUT_RD))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        cluster.stop_requests.append(link)
        cluster.start()
        link.send(b"\n")
        # A slurmstepd that we did not reap would look alive to its slurmd.
        while not select.select([link], [], [], 0.2)[0]:
            reap()
    except (BrokenPipeError, InterruptedError):
        pass
    except (StartError, OSError, subprocess.CalledProcessError) as error:
        print(f"sandbox: {error}", file=sys.stderr, flush=True)
    finally:
        kill_descendants()
        shutil.rmtree(cluster.folder, ignore_errors=True)
        os._exit(0)


def run_command(command: list[str], environment: dict[str, str], interactive: bool) -> int:
    try:
        process = subprocess.Popen(command, env=environment)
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
            return shell_status(process.returncode)


def main() -> int:
    shape, command = parse_arguments()
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    # Not $TMPDIR: the daemons' socket paths must be short, and other users must reach them.
    folder = Path(tempfile.mkdtemp(prefix="rankfit-sandbox-", dir="/tmp"))
    folder.chmod(0o755)
    environment = make_environment(shape, folder)
    link, keepers_end = socket.socketpair()
    relay, guests_end = socket.socketpair()
    adopt_orphans()
    keeper = os.fork()
    if keeper == 0:
        link.close()
        os.umask(0o022)
        if shape.cgroups:
            keep(VirtualCluster(shape, folder, environment, guests_end), keepers_end)
        keep(LoopbackCluster(shape, folder, environment), keepers_end)
    keepers_end.close()
    guests_end.close()

    try:
        for number in STOP_SIGNALS:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        if not link.recv(1):
            return 1
        interactive = not command
        if interactive:
            print("sandbox: Slurm is up; try sinfo. Leave the shell to stop it.", file=sys.stderr)
            command = [os.environ.get("SHELL", "/bin/sh")]
        if shape.cgroups:
            return relay_command(command, relay)
        return run_command(command, environment, interactive)
    finally:
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        link.shutdown(socket.SHUT_WR)
        while link.recv(1):  # until the keeper has ended
            pass
        kill_descendants()


if __name__ == "__main__":
    sys.exit(main())
