"""Records which file and logs a monitor's results belong to, and what lets an incident keep its id in a replay."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

EVENT_COMMENT = "opened, changed, paged, closed or reopened; or by a person, acknowledged, accepted or dismissed."


def upgrade() -> None:
    """Add the columns. Each is filled in by the next run."""
    for name in ("file", "source", "salt"):
        op.add_column("monitors", sa.Column(name, sa.Text))
    op.add_column("incidents", sa.Column("subjects", sa.Text))
    op.add_column("incidents", sa.Column("unconfirmed", sa.Boolean))
    connection = op.get_bind()
    if connection.dialect.name == "postgresql":
        connection.execute(sa.text("COMMENT ON COLUMN v_events.event IS :text"), {"text": EVENT_COMMENT})
