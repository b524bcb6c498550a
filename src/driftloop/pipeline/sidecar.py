"""A second process for the steps that need Great Expectations and MLflow.

Starting those two takes as long as measuring a hundred windows, so a long catch-up does both at once.
"""

import gc
import json
import os
import subprocess
import sys
from contextlib import suppress
from typing import Self

from driftloop.config import load_monitor
from driftloop.errors import DriftloopError, InputError, ServiceError
from driftloop.pipeline.publish import publish
from driftloop.pipeline.session import Session
from driftloop.pipeline.validate import validate

_STEPS = {"validate": validate, "publish": publish}


class Sidecar:
    def __init__(self, session: Session) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(session.monitor.file)],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
        )  # fmt: skip

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()  # it is idle, or still starting
        self._process.communicate()

    def attempt(self, step: str) -> None:
        """Should the process have died, the step is simply still to do."""
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        with suppress(BrokenPipeError):
            os.write(self._process.stdin.fileno(), f"{step}\n".encode())
            if failure := json.loads(self._process.stdout.readline() or "null"):
                raise (InputError if failure["status"] == InputError.exit_status else ServiceError)(failure["message"])


def _serve(path: str) -> None:
    """It ends with its parent, since its input then closes."""
    gc.disable()
    answers, sys.stdout = sys.stdout, sys.stderr
    with suppress(DriftloopError, KeyboardInterrupt), Session(load_monitor(path)) as session:
        import driftloop.quality.generated  # noqa: F401

        with suppress(DriftloopError):
            _ = session.tracking
        gc.freeze()
        gc.enable()
        for step in sys.stdin:
            failure = None
            try:
                _STEPS[step.strip()](session)
            except DriftloopError as error:
                failure = {"status": error.exit_status, "message": str(error)}
            print(json.dumps(failure), file=answers, flush=True)


if __name__ == "__main__":
    _serve(sys.argv[1])
