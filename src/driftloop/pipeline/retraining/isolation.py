"""Calls a function in a process of its own, so that users' code which hangs, exits or crashes ends as an error.

`multiprocessing` cannot do this job: Airflow's workers may be daemonic, and it lets those have no children.
"""

import atexit
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from multiprocessing.connection import Connection, wait
from multiprocessing.reduction import sendfds
from pathlib import Path
from typing import TypeVar

from driftloop.errors import ServiceError
from driftloop.pipeline.retraining import job_server
from driftloop.pipeline.retraining.job_server import Ending
from driftloop.pipeline.user_code import UserCodeError

T = TypeVar("T")

_STDOUT, _STDERR = 1, 2
_NO_RESULT = object()


class Isolation:
    """Runs jobs, each in a new process. Together they may take as long as the timeout."""

    def __init__(self, timeout: timedelta) -> None:
        self._timeout = timeout
        self._seconds_left = timeout.total_seconds()

    def call(self, job: Callable[[], T], subject: str) -> T:
        """Return what the job returns, or raise what it raises. `subject` names the code that it runs, for errors."""
        result, ending = _server().run(job, self._seconds_left)
        self._seconds_left -= ending.seconds
        if isinstance(result, Exception):
            raise result
        if result is not _NO_RESULT:
            return result  # type: ignore[return-value]  # it is the job's own
        if ending.timed_out:
            raise UserCodeError(f"{subject} timed out after {self._timeout}", "Correct it, or raise retrain.timeout")
        if ending.exit_code < 0:
            raise UserCodeError(
                f"{subject} was killed by signal {-ending.exit_code}",
                "If it ran out of memory, lower retrain.max_rows",
            )
        raise UserCodeError(f"{subject} exited with status {ending.exit_code}", "It must return, and not exit")


class _Server:
    """A running `job_server`. It ends when this process does, however that happens."""

    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        program = f"from {job_server.__name__} import serve; serve({theirs.fileno()})"
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-c", program],  # unbuffered, so a job that hangs shows what it printed
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # so that it outlives a signal to our process group, and cleans up
            )
        self._socket.setblocking(True)  # a library may have set a default timeout for sockets
        self._control = Connection(os.dup(self._socket.fileno()))
        atexit.register(self.stop)

    def run(self, job: Callable[[], object], limit_seconds: float) -> tuple[object, Ending]:
        """The job's result or exception, or else `_NO_RESULT`; and how its process ended."""
        ours, theirs = socket.socketpair()
        ours.setblocking(True)
        theirs.setblocking(True)
        pid = None
        try:
            with Connection(ours.detach()) as channel:
                with theirs:
                    self._control.send(limit_seconds)
                    sendfds(self._socket, [theirs.fileno(), _STDOUT, _STDERR])
                pid = self._control.recv()
                return self._exchange(channel, job), self._control.recv()
        except BaseException as error:
            self.stop()
            if not isinstance(error, EOFError | OSError):
                raise
            if pid is not None:
                with suppress(ProcessLookupError):
                    os.killpg(pid, signal.SIGKILL)
            raise ServiceError(
                f"the process that runs trainers and models ended with status {self.process.returncode}; run again"
            ) from None

    def _exchange(self, channel: Connection, job: Callable[[], object]) -> object:
        """Send the job, and wait for its result or for the server's word that it has ended."""
        with suppress(EOFError, OSError):  # the channel breaks when the job's process ends
            channel.send((Path.cwd(), dict(os.environ), sys.path))
            channel.send(job)
            wait([channel, self._control])
            if channel.poll():
                return channel.recv()
        return _NO_RESULT

    def stop(self) -> None:
        """End the server, and wait until it has killed any job."""
        atexit.unregister(self.stop)
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()
        self._control.close()
        self.process.wait()


# By process and thread, since a server runs one job at a time.
_servers: dict[tuple[int, int], _Server] = {}


def _server() -> _Server:
    """This thread's server, which is started on first use."""
    owner = (os.getpid(), threading.get_ident())
    if owner not in _servers or _servers[owner].process.poll() is not None:
        _servers[owner] = _Server()
    return _servers[owner]
