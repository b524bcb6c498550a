"""Runs one job in a process of its own, in Driftloop's environment or a peer's, and reports its time and memory.

The jobs' modules import this too, so it needs only the standard library.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).parent.parent
PEERS = {
    "evidently": ["evidently==0.7.23", "pandas<3", "pyarrow"],
    "nannyml": ["nannyml==0.13.1", "pandas<3", "pyarrow", "statsmodels", "psycopg2-binary"],
    "whylogs": ["whylogs==1.6.4", "pandas<3", "pyarrow<18", "numpy<2"],
}
_QUIET = {"DO_NOT_TRACK": "1", "NML_DISABLE_USAGE_LOGGING": "1", "WHYLOGS_NO_ANALYTICS": "1"}


def _python(tool):
    if tool not in PEERS:
        return sys.executable
    folder = Path(os.environ.get("BENCHMARK_PEERS") or ROOT / ".venv" / "peers") / tool
    if not (folder / ".ready").exists():
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, folder], check=True)
        subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", folder, *PEERS[tool]], check=True)
        (folder / ".ready").touch()
    return folder / "bin" / "python"


def run(tool, job, *arguments, **environment):
    """What the job returns, with `process`, the seconds from start to exit, and `memory`, its peak in MB."""
    command = [_python(tool), "-m", "benchmarks.jobs", tool, job, json.dumps(arguments, default=str)]
    environment = os.environ | _QUIET | {name: str(value) for name, value in environment.items()}
    began = time.perf_counter()
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{tool} {job} failed:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout.splitlines()[-1]) | {"process": time.perf_counter() - began}


def timed(work, repeats=1):
    """The least time, and the result."""
    times = []
    for _ in range(repeats):
        began, result = time.perf_counter(), work()
        times.append(time.perf_counter() - began)
    return min(times), result


def row(*cells):
    print(f"| {' | '.join(f'{cell:.3g}' if isinstance(cell, float) else str(cell) for cell in cells)} |", flush=True)


def main(*parts):
    """Those named on the command line, or all; each in a scratch folder, and never on a real store."""
    for part in (part for part in parts if part.__name__ in (sys.argv[1:] or [part.__name__])):
        with tempfile.TemporaryDirectory() as scratch:
            os.environ.update(DRIFTLOOP_HOME=scratch, DRIFTLOOP_STORE_URL="", MLFLOW_TRACKING_URI="")
            part(Path(scratch))


if __name__ == "__main__":
    found = getattr(import_module(f"benchmarks.tools.{sys.argv[1]}_jobs"), sys.argv[2])(*json.loads(sys.argv[3])) or {}
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    print(f"\n{json.dumps(found | {'memory': int(peak.split()[1]) // 1024})}")
