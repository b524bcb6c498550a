"""The process that runs users' code for `isolation`: it forks once for each job, and kills whatever the job leaves.

It is a fresh interpreter, since a fork of a process that has used OpenMP hangs. It imports the heavy libraries once,
so that a job starts in milliseconds. It runs no users' code itself, so it can stop a job that hangs in native code,
also after Driftloop's own process has been killed.
"""

import ctypes
import importlib
import os
import signal
import socket
import sys
import time
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import recvfds
from typing import NamedTuple, NoReturn

import numpy as np
import psutil

_PRELOADED = (
    "driftloop.pipeline.retraining.jobs",
    "driftloop.tracking.saved_model",
    "mlflow.sklearn",
    "sklearn.ensemble",
)
_POLL_SECONDS = 0.01
_PR_SET_CHILD_SUBREAPER = 36  # from Linux's prctl.h


class Ending(NamedTuple):
    """How a job's process ended."""

    exit_code: int  # negative for the signal that killed it
    timed_out: bool
    seconds: float


def serve(control_fd: int) -> NoReturn:
    """Run jobs one at a time, until the other end of the control socket is closed."""
    for module in _PRELOADED:
        importlib.import_module(module)
    if sys.platform == "linux":
        # A process whose parent has died becomes our child, and not init's, so that we can still find it.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    control = Connection(control_fd)
    with suppress(EOFError, OSError):
        while True:
            _serve_one(control)
    os._exit(0)  # at once, since the caller waits for it


def _serve_one(control: Connection) -> None:
    """Receive a time limit and the job's channel, stdout and stderr. Answer with its process id, then its `Ending`."""
    limit_seconds = control.recv()
    with socket.socket(fileno=os.dup(control.fileno())) as control_socket:
        descriptors = recvfds(control_socket, 3)
    pid = os.fork()
    if pid == 0:
        control.close()
        _run_job(*descriptors)
    for descriptor in descriptors:
        os.close(descriptor)
    try:
        control.send(pid)
        ending = _wait(pid, limit_seconds, control)
    finally:
        _kill_job(pid)
    control.send(ending)


def _run_job(channel_fd: int, stdout_fd: int, stderr_fd: int) -> NoReturn:
    """In the fork: take on the caller's surroundings, call the function that it sends, and send back the result."""
    exit_code = 0
    try:
        os.setsid()
        os.dup2(stdout_fd, sys.stdout.fileno())
        os.dup2(stderr_fd, sys.stderr.fileno())
        np.random.seed()  # or every job would draw the same numbers
        channel = Connection(channel_fd)
        folder, environment, sys.path[:] = channel.recv()
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        job = channel.recv()
        try:
            result = job()
        except Exception as error:
            result = error
        channel.send(result)
    except BaseException:
        traceback.print_exc()
        exit_code = 1
    finally:
        os._exit(exit_code)  # without waiting for threads that users' code has left running


def _wait(pid: int, limit_seconds: float, control: Connection) -> Ending:
    """Wait until the job ends or its time is up. Raise EOFError if the caller goes away meanwhile."""
    started, caller = time.monotonic(), os.getppid()
    while (seconds := time.monotonic() - started) < limit_seconds:
        ended_pid, status = os.waitpid(pid, os.WNOHANG)
        if ended_pid:
            return Ending(os.waitstatus_to_exitcode(status), timed_out=False, seconds=seconds)
        # The caller sends nothing during a job, so a readable socket is a closed one.
        if control.poll(_POLL_SECONDS) or os.getppid() != caller:
            raise EOFError
    return Ending(-signal.SIGKILL, timed_out=True, seconds=seconds)


def _kill_job(pid: int) -> None:
    """Kill the job's process group, and then any process that has left the group, and reap them all."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)
    with suppress(ChildProcessError):  # there are none left
        while True:
            if os.waitpid(-1, os.WNOHANG) == (0, 0):
                for process in psutil.Process().children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
                time.sleep(_POLL_SECONDS)
