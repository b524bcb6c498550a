"""Runs one job in a process of its own, in Driftloop's environment or a peer's, and measures its peak memory.

A job is a function in benchmarks/tools that takes JSON and returns a dict. The peers' environments run this module, so
it needs only the standard library. They are built on first use, in the folder BENCHMARK_PEERS or in .venv/peers.
"""

import json
import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).parent.parent
PEER_REQUIREMENTS = {
    "evidently": ["evidently==0.7.23", "pandas<3", "pyarrow"],
    "nannyml": ["nannyml==0.13.1", "pandas<3", "pyarrow", "statsmodels", "psycopg2-binary"],
    "whylogs": ["whylogs==1.6.4", "pandas<3", "pyarrow<18", "numpy<2"],
}
_NO_TELEMETRY = {"DO_NOT_TRACK": "1", "NML_DISABLE_USAGE_LOGGING": "1", "WHYLOGS_NO_ANALYTICS": "1"}


def run_job(tool, job, environment=None, **arguments):
    """What the tool's job returns for these arguments, with `peak_mb`, the most memory that its process held."""
    command = [_python_for(tool), "-m", "benchmarks.jobs", tool, job, json.dumps(arguments, default=str)]
    variables = os.environ | _NO_TELEMETRY | (environment or {})
    process = subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True, check=False)
    if process.returncode:
        raise SystemExit(f"{tool} {job} failed:\n{process.stderr[-3000:]}")
    return json.loads(process.stdout.splitlines()[-1])


def _python_for(tool):
    if tool not in PEER_REQUIREMENTS:
        return sys.executable
    folder = Path(os.environ.get("BENCHMARK_PEERS") or ROOT / ".venv" / "peers") / tool
    if not (folder / ".ready").exists():
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, folder], check=True)
        install = [*uv, "pip", "install", "--compile-bytecode", "--python", folder, *PEER_REQUIREMENTS[tool]]
        subprocess.run(install, check=True)
        (folder / ".ready").touch()
    return folder / "bin" / "python"


def _peak_mb():
    """This process's peak resident memory, as Linux reports it."""
    kilobytes = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return int(kilobytes) // 1024


def main():
    tool, job, arguments = sys.argv[1:]
    function = getattr(import_module(f"benchmarks.tools.{tool}_jobs"), job)
    result = function(**json.loads(arguments))
    # On a line of its own, after anything that the tool printed.
    print(f"\n{json.dumps(result | {'peak_mb': _peak_mb()})}")


if __name__ == "__main__":
    main()
