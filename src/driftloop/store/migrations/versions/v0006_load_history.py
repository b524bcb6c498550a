"""Keeps what a monitor's runs have seen of how late its rows come."""

import sqlalchemy as sa
from alembic import op

from driftloop.store.erasure.rows import hide_stored_values

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    """Add the column. The next run on the real clock fills it in."""
    op.add_column("monitors", sa.Column("load_history", sa.LargeBinary))
    hide_stored_values(op.get_bind())
