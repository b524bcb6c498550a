# The Python of .python-version, where it is installed.
PYTHON ?= $(or $(shell command -v python$$(cat .python-version)),python3)
BIN := .venv/bin
# Many tests start a process, which is much quicker with compiled code.
PYTEST := $(BIN)/python -m compileall -q src && $(BIN)/pytest --numprocesses 2 --dist loadgroup

.PHONY: setup engines demo test test-slow lint bench up lock

setup: .venv/.ready

.venv/.ready: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 15) else "Driftloop needs Python 3.11 to 3.14: make PYTHON=/path/to/python3.14")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --requirement requirements.txt --editable .
	@touch $@

# What the push-down tests and the Celery benchmark need. Spark also needs Java.
engines: setup
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint requirements.txt --editable '.[celery,clickhouse,spark]' chdb

demo: setup
	$(BIN)/driftloop demo

test: setup
	$(PYTEST) -m 'not slow'

# A running Airflow, Spark, random kills, and the longer simulations.
test-slow: setup
	$(PYTEST) -m slow

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.scale

up: setup
	@exec $(BIN)/driftloop up . $(ARGS)

lock:
	$(BIN)/uv pip compile --quiet --upgrade --universal --python-version 3.11 --extra airflow --extra dev --no-header --no-annotate pyproject.toml --output-file requirements.txt

# Secrets for Compose, made once.
.env:
	@umask 077; for name in POSTGRES_PASSWORD AIRFLOW_PASSWORD AIRFLOW_JWT_SECRET AIRFLOW_API_SECRET \
		VALKEY_PASSWORD READER_PASSWORD SUPERSET_SECRET; do \
		echo "$$name=$$($(PYTHON) -c 'import secrets; print(secrets.token_hex(32))')"; done > $@
	@$(PYTHON) -c 'import base64, os; print("AIRFLOW_FERNET_KEY=" + base64.urlsafe_b64encode(os.urandom(32)).decode())' >> $@
