"""Driftloop hands Alembic an open transaction, so a migration is applied whole or not at all."""

from alembic import context

attributes = context.config.attributes
context.configure(
    attributes["connection"], version_table=attributes["version_table"], version_table_schema=attributes["schema"]
)
context.run_migrations()
