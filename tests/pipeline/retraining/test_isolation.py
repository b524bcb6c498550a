"""Jobs that hang, exit or are killed, and the processes that they leave."""

import multiprocessing
import os
import time
from datetime import timedelta
from functools import partial

import psutil
import pytest

from driftloop.pipeline.retraining.isolation import Isolation
from driftloop.pipeline.user_code import UserCodeError

# It starts a process that leaves its group, writes down both ids, and hangs in C while it holds the GIL.
HANG = """
import ctypes, os, pathlib, subprocess
child = subprocess.Popen(["sleep", "600"], start_new_session=True)
pathlib.Path({path!r} + ".new").write_text(f"{{os.getpid()}} {{child.pid}}")
os.rename({path!r} + ".new", {path!r})
ctypes.PyDLL(None).sleep(600)
"""


def call(code, seconds=60):
    return Isolation(timedelta(seconds=seconds)).call(partial(exec, code, {}), "the job")


def running(path):
    return [pid for pid in map(int, path.read_text().split()) if psutil.pid_exists(pid)]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_job_sees_the_callers_folder_and_environment_and_stderr(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GREETING", "hello")
    call("import os, sys; print(os.getcwd(), os.environ['GREETING'], file=sys.stderr)")
    assert f"{tmp_path} hello" in capfd.readouterr().err
    assert Isolation(timedelta(minutes=1)).call(os.getpid, "the job") != os.getpid()


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("import os; os._exit(0)", "the job exited with status 0"),
        ("import os; os.kill(os.getpid(), 9)", "the job was killed by signal 9"),
        ("import os; os.killpg(0, 15)", "the job was killed by signal 15"),
    ],
)
def test_a_job_that_ends_its_process_is_an_error(code, reason):
    with pytest.raises(UserCodeError, match=reason):
        call(code)


def test_a_job_that_hangs_in_native_code_is_killed_with_all_that_it_started(tmp_path):
    with pytest.raises(UserCodeError, match="the job timed out after 0:00:01"):
        call(HANG.format(path=str(tmp_path / "ids")), seconds=1)
    assert running(tmp_path / "ids") == []


@pytest.mark.filterwarnings("ignore:.*multi-threaded")  # the fork only starts a process and waits
def test_a_daemonic_caller_can_run_a_job_and_leaves_nothing_running_if_it_is_killed(tmp_path):
    ids = tmp_path / "ids"
    caller = multiprocessing.get_context("fork").Process(target=call, args=[HANG.format(path=str(ids))], daemon=True)
    caller.start()
    wait_until(ids.exists)
    assert len(running(ids)) == 2
    caller.kill()
    caller.join()
    wait_until(lambda: not running(ids))
