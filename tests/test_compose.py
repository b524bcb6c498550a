import shutil
import subprocess
from pathlib import Path

import yaml

from tests import engines

ROOT = Path(__file__).parents[1]


def compose_config(env_file):
    command = ["docker-compose", "-f", ROOT / "docker-compose.yaml", "--profile", "*", "--env-file", env_file, "config"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_the_compose_file_is_valid_with_loopback_ports_and_no_fixed_password(tmp_path):
    engines.require("docker-compose", shutil.which("docker-compose"), "install it")
    assert compose_config("/dev/null").returncode != 0
    subprocess.run(["make", "-f", ROOT / "Makefile", ".env"], cwd=tmp_path, check=True)
    config = compose_config(tmp_path / ".env")
    assert config.returncode == 0, config.stderr
    services = yaml.safe_load(config.stdout)["services"].values()
    assert {port["host_ip"] for service in services for port in service.get("ports", [])} == {"127.0.0.1"}
    assert all("healthcheck" in service for service in services if service["restart"] != "no")
