"""Adds the table and the view of the generated suite's results."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

DESCRIPTION = "One row for each expectation of the generated suite, in the windows whose sample it ran on."
# The view's columns, with the comments that BI tools show.
COMMENTS = {
    "monitor": "The monitor's name.",
    "window_start": "The start of the window, in UTC.",
    "column_name": "The column, as the monitor spells it.",
    "expectation": "Its name in Great Expectations.",
    "success": "Whether it held.",
    "sample_size": "How many rows were sampled.",
    "unexpected_count": "How many of them broke it. NULL for an expectation of the whole column.",
    "observed": "That count as a share: of all sampled rows for nulls, and otherwise of those with a value.",
    "tolerance": "The largest share that it allows, which is 1 less its mostly.",
    "reason": "Why it failed, where there is no count.",
}
# Who has been granted the closest of the older views. The name is NULL for PUBLIC.
READERS = """
    SELECT DISTINCT roles.rolname
    FROM pg_class AS views
    CROSS JOIN aclexplode(views.relacl) AS grants
    LEFT JOIN pg_roles AS roles ON roles.oid = grants.grantee
    WHERE views.oid = 'v_validations'::regclass AND grants.privilege_type = 'SELECT'"""


def upgrade() -> None:
    """Create the table and its view, which whoever can read v_validations can read too."""
    op.create_table(
        "suite_results",
        sa.Column("monitor", sa.Text, primary_key=True),
        sa.Column("window_start", sa.DateTime(timezone=True), primary_key=True),
        sa.Column("column_name", sa.Text, primary_key=True),
        sa.Column("expectation", sa.Text, primary_key=True),
        sa.Column("success", sa.Boolean),
        sa.Column("sample_size", sa.Integer),
        sa.Column("unexpected_count", sa.Integer),
        sa.Column("observed", sa.Double),
        sa.Column("tolerance", sa.Double),
        sa.Column("reason", sa.Text),
    )
    op.execute(f"CREATE VIEW v_suite_results AS SELECT {', '.join(COMMENTS)} FROM suite_results")
    connection = op.get_bind()
    if connection.dialect.name == "postgresql":
        _add_comments(connection)
        _grant_to_existing_readers(connection)


def _add_comments(connection: sa.Connection) -> None:
    connection.execute(sa.text("COMMENT ON VIEW v_suite_results IS :text"), {"text": DESCRIPTION})
    for column, text in COMMENTS.items():
        connection.execute(sa.text(f"COMMENT ON COLUMN v_suite_results.{column} IS :text"), {"text": text})


def _grant_to_existing_readers(connection: sa.Connection) -> None:
    for role in connection.scalars(sa.text(READERS)).all():
        grantee = "PUBLIC" if role is None else connection.dialect.identifier_preparer.quote_identifier(role)
        connection.exec_driver_sql(f"GRANT SELECT ON v_suite_results TO {grantee}")
