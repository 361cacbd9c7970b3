"""Slurm's accounting for a sandbox: slurmdbd, on a MariaDB that has no network."""

import getpass
from typing import TYPE_CHECKING

from sandbox_config import slurm_plugin_folder

if TYPE_CHECKING:
    from sandbox_cluster import Cluster


def start_database(cluster: "Cluster") -> None:
    options = ["--no-defaults", f"--datadir={cluster.local}/database", "--innodb-log-file-size=8M"]
    options += [f"--user={getpass.getuser()}", "--innodb-flush-method=nosync"]
    cluster.ask("mariadb-install-db", *options, "--skip-test-db", "--skip-name-resolve")
    socket = cluster.local / "database.socket"
    options += [f"--socket={socket}", "--skip-networking", "--skip-grant-tables"]
    cluster.spawn("database", "mariadbd", *options)
    cluster.wait_until("the database starts", socket.exists)


def start_accounting(cluster: "Cluster", port: int) -> None:
    """The caller gets the account `sandbox`, with no limits."""
    settings = {
        "AuthInfo": f"socket={cluster.local}/munge.socket",
        "CommunicationParameters": "NoInAddrAny",
        "DbdAddr": "127.0.0.1",
        "DbdHost": "localhost",
        "DbdPort": port,
        "PidFile": cluster.local / "slurmdbd.pid",
        "PluginDir": slurm_plugin_folder(),
        "SlurmUser": getpass.getuser(),
        "StorageType": "accounting_storage/mysql",
    }
    conf = cluster.folder / "slurmdbd.conf"
    conf.touch(mode=0o600)
    conf.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    start_database(cluster)
    socket = f"MYSQL_UNIX_PORT={cluster.local}/database.socket"
    cluster.spawn("slurmdbd", "env", socket, "slurmdbd", "-D")
    cluster.wait_until("slurmdbd listens", lambda: cluster.is_listening(port))
    for words in (
        ["cluster", cluster.folder.name.removeprefix("rankfit-")],
        ["account", "sandbox"],
        ["user", getpass.getuser(), "Account=sandbox"],
    ):
        cluster.ask("sacctmgr", "--immediate", "add", *words)
