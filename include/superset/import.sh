#!/bin/sh
# Sets up a new Superset, with the user admin, and imports the dashboard.
# It needs SUPERSET_SECRET_KEY, SUPERSET_PASSWORD, and the store's address in DRIFTLOOP_READER_URL.
set -eu
work="$(mktemp -d)"
trap 'rm -r "$work"' EXIT
cp -r "$(dirname "$0")/dashboard" "$work/drift"
cd "$work"
python - <<'END'
import os, pathlib, shutil, yaml
path = pathlib.Path("drift/databases/driftloop.yaml")
path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | {"sqlalchemy_uri": os.environ["DRIFTLOOP_READER_URL"]}))
shutil.make_archive("drift", "zip", base_dir="drift")
END
superset db upgrade
superset fab create-admin --username admin --firstname Admin --lastname User --email admin@localhost --password "$SUPERSET_PASSWORD"
superset init
superset import-dashboards --path drift.zip --username admin
