"""Driftloop hands Alembic an open transaction, so a migration is applied whole or not at all."""

from alembic import context

given = context.config.attributes
context.configure(given["connection"], version_table=given["version_table"], version_table_schema=given["schema"])
context.run_migrations()
