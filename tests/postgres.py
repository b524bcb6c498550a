"""A real PostgreSQL on a free loopback port, for as long as the tests run."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg2
from filelock import FileLock

# Not under the home folder: as root, the server runs as `nobody`, who cannot look there.
FETCHED = Path(tempfile.gettempdir()) / f"driftloop-postgres-{os.geteuid()}"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def find():
    on_path = shutil.which("initdb")
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    fetched = [FETCHED / "bin"] if FETCHED.exists() and FETCHED.stat().st_uid == os.geteuid() else []
    folders = [*installed, *([Path(on_path).resolve().parent] if on_path else []), *fetched]
    return next((folder for folder in folders if (folder / "initdb").exists() and (folder / "pg_ctl").exists()), None)


def fetch():
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    with FileLock(f"{FETCHED}.lock"):
        if find() is None and conda:
            command = [
                conda,
                "create",
                "--yes",
                "--prefix",
                FETCHED,
                "--override-channels",
                "--channel",
                "conda-forge",
                "postgresql",
            ]
            subprocess.run(command, capture_output=True, check=False)
        if find() is None and os.geteuid() == 0 and shutil.which("apt-get"):
            for command in (["apt-get", "update"], ["apt-get", "install", "--yes", "postgresql"]):
                subprocess.run(
                    command, capture_output=True, check=False, env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
                )
    return find()


class Server:
    def __init__(self, binaries):
        self.binaries, self.port, self.password = binaries, free_port(), secrets.token_hex(8)
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root

    def _run(self, program, *arguments):
        subprocess.run(
            [self.binaries / program, *arguments],
            check=True,
            user=self._user,
            cwd=self._folder,
            stdout=subprocess.DEVNULL,
        )

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="driftloop-pg-"))
        (self._folder / "password").write_text(self.password)
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run(
            "initdb",
            "-D",
            "data",
            "-U",
            "tester",
            "--pwfile",
            "password",
            "-A",
            "scram-sha-256",
            "-E",
            "UTF8",
            "--no-sync",
            "--no-locale",
        )
        self.start()
        return self

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c fsync=off"
        self._run("pg_ctl", "-D", "data", "-l", "log", "-w", "-o", options, "start")

    def stop(self):
        self._run("pg_ctl", "-D", "data", "-m", "immediate", "-w", "stop")

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def url(self, database):
        return f"postgresql://tester:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"db_{secrets.token_hex(4)}"
        execute(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)


def execute(url, sql):
    connection = psycopg2.connect(url)
    try:
        connection.autocommit = True
        with connection.cursor() as cursor:
            cursor.execute(sql)
            return cursor.fetchall() if cursor.description else None
    finally:
        connection.close()


def load(url, table, frame, mode="create_append"):
    import pyarrow as pa
    from adbc_driver_postgresql import dbapi

    with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest(table, pa.Table.from_pandas(frame, preserve_index=False), mode=mode)
