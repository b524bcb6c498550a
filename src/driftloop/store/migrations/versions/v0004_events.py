"""Gives incidents a severity, a resolution and events, and keeps every response that people give."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

TIME = sa.DateTime(timezone=True)

# A request to accept becomes an acceptance. Nobody's name was stored apart from the note.
COPY_RESPONSES = """
    INSERT INTO incident_responses (monitor, incident_id, number, response, responded_at, note, window_start)
    SELECT r.monitor, r.incident_id,
           CASE r.response WHEN 'acknowledged' THEN 1 ELSE 2 END,
           CASE r.response WHEN 'acknowledged' THEN 'acknowledged' ELSE 'accepted' END,
           r.responded_at, r.note,
           CASE r.response WHEN 'acknowledged' THEN i.opened_window ELSE COALESCE(
               i.closed_window, (SELECT MAX(w.window_start) FROM windows AS w WHERE w.monitor = r.monitor)) END
    FROM responses AS r
    LEFT JOIN incidents AS i ON i.monitor = r.monitor AND i.incident_id = r.incident_id
    WHERE r.response <> 'to_accept' OR NOT EXISTS (
        SELECT 1 FROM responses AS done
        WHERE done.monitor = r.monitor AND done.incident_id = r.incident_id AND done.response = 'accepted')"""
# A new baseline used to close every open incident. How those would have ended is not known.
INFER_RESOLUTIONS = """
    UPDATE incidents SET severity = 'page', resolution = CASE
        WHEN closed_window IS NULL THEN NULL
        WHEN kind IN ('concept', 'label', 'reality') AND EXISTS (
            SELECT 1 FROM retrains AS r
            WHERE r.monitor = incidents.monitor AND r.settled_window = incidents.closed_window) THEN 'retrained'
        WHEN closed_window = last_off_window THEN NULL
        ELSE 'recovered' END"""
INFER_EVENTS = """
    INSERT INTO incident_events (monitor, incident_id, number, window_start, event, note)
    SELECT monitor, incident_id, 1, opened_window, 'opened', NULL FROM incidents
    UNION ALL
    SELECT monitor, incident_id, 2, closed_window, 'closed', resolution FROM incidents
    WHERE closed_window IS NOT NULL"""

# A person's answer is laid over what the evaluator stores, so no replay can reopen the incident.
JOIN_ANSWER = """
    LEFT JOIN incident_responses AS answer ON answer.monitor = i.monitor AND answer.incident_id = i.incident_id
        AND answer.response <> 'acknowledged'"""
RESPONSES_TO_INCIDENT = "FROM incident_responses AS r WHERE r.monitor = i.monitor AND r.incident_id = i.incident_id"
OPEN_INCIDENTS = "FROM v_incidents AS i WHERE i.monitor = m.monitor AND i.closed_window IS NULL"
PAGE_IS_OPEN = f"EXISTS (SELECT 1 {OPEN_INCIDENTS} AND i.severity = 'page')"

# New columns come last, so that Postgres can replace a view and keep its grants and whatever is built on it.
VIEWS = {
    "v_incidents": f"""
        SELECT i.monitor, i.incident_id, opened_window, COALESCE(answer.window_start, closed_window) AS closed_window,
               estimated_start, last_off_window, kind, action, top_column, segment, summary, i.columns, segments,
               evidence,
               (SELECT MAX(r.responded_at) {RESPONSES_TO_INCIDENT} AND r.response = 'acknowledged') AS acknowledged_at,
               CASE answer.response WHEN 'accepted' THEN answer.responded_at END AS accepted_at,
               (SELECT r.note {RESPONSES_TO_INCIDENT} AND r.note IS NOT NULL ORDER BY r.number DESC LIMIT 1) AS note,
               severity, COALESCE(answer.response, resolution) AS resolution
        FROM incidents AS i {JOIN_ANSWER}""",
    "v_fleet": f"""
        SELECT m.monitor,
               CASE WHEN m.stale_after < CURRENT_TIMESTAMP THEN 'stale'
                    WHEN w.status = 'alert' AND NOT {PAGE_IS_OPEN} THEN 'warning'
                    ELSE COALESCE(w.status, 'not_evaluated') END AS status,
               w.window_end AS last_window_end, m.stale_after,
               (SELECT COUNT(*) {OPEN_INCIDENTS}) AS open_incidents,
               d.action, d.reason, r.window_start AS last_retrain_window, r.outcome AS last_retrain_outcome,
               CASE WHEN {PAGE_IS_OPEN} THEN 'page' WHEN EXISTS (SELECT 1 {OPEN_INCIDENTS}) THEN 'notice' END
                   AS severity
        FROM monitors AS m
        LEFT JOIN windows AS w ON w.monitor = m.monitor
            AND w.window_start = (SELECT MAX(x.window_start) FROM windows AS x WHERE x.monitor = m.monitor)
        LEFT JOIN decisions AS d ON d.monitor = m.monitor AND d.window_start = w.window_start
        LEFT JOIN retrains AS r ON r.monitor = m.monitor
            AND r.window_start = (SELECT MAX(x.window_start) FROM retrains AS x WHERE x.monitor = m.monitor)""",
    "v_events": f"""
        SELECT monitor, incident_id, at, event, actor, note,
               ROW_NUMBER() OVER (PARTITION BY monitor, incident_id ORDER BY window_start, by_person, number)
                   AS sequence
        FROM (
            SELECT i.monitor, i.incident_id, i.window_start AS at, event, NULL AS actor, i.note, i.window_start,
                   0 AS by_person, i.number
            FROM incident_events AS i {JOIN_ANSWER}
            WHERE answer.response IS NULL OR (event <> 'closed' AND i.window_start <= answer.window_start)
            UNION ALL
            SELECT monitor, incident_id, responded_at, response, actor, note, window_start, 1, number
            FROM incident_responses
        ) AS events""",
}
EVENTS_DESCRIPTION = "One row for each thing that happened to an incident."
# The comments that BI tools show, of the columns that are new or have changed.
COMMENTS = {
    "v_fleet.status": "stale if the monitor has stopped running; otherwise its newest window's status. An alert "
    "becomes a warning once no incident that pages is open.",
    "v_fleet.severity": "page if any open incident pages, notice if only notices are open, and otherwise NULL.",
    "v_incidents.kind": "data_fault, skew, feature, prediction, label, concept, reality, release, feedback or bias.",
    "v_incidents.acknowledged_at": "When someone last acknowledged it.",
    "v_incidents.note": "The latest note that a person wrote on it.",
    "v_incidents.severity": "page if it needs a person; otherwise notice.",
    "v_incidents.resolution": "recovered, settled, accepted, dismissed, retrained or withdrawn. NULL while it is open.",
    "v_events.monitor": "The monitor's name.",
    "v_events.incident_id": "The incident, as in v_incidents.",
    "v_events.at": "When a person acted, or else the start of the window that showed the event.",
    "v_events.event": "opened, changed, paged or closed; or by a person, acknowledged, accepted or dismissed.",
    "v_events.actor": "Who did it. NULL for what the monitor saw.",
    "v_events.note": "What the monitor saw, or what the person wrote.",
    "v_events.sequence": "Its place among the incident's events, from 1.",
}
# Who has been granted v_incidents. The name is NULL for PUBLIC.
READERS = """
    SELECT DISTINCT roles.rolname
    FROM pg_class AS views
    CROSS JOIN aclexplode(views.relacl) AS grants
    LEFT JOIN pg_roles AS roles ON roles.oid = grants.grantee
    WHERE views.oid = 'v_incidents'::regclass AND grants.privilege_type = 'SELECT'"""


def upgrade() -> None:
    """Add the tables and columns, fill them from the old rows, and move the views on to them."""
    op.add_column("incidents", sa.Column("severity", sa.Text))
    op.add_column("incidents", sa.Column("resolution", sa.Text))
    _create_numbered_table("incident_events", window_start=TIME, event=sa.Text(), note=sa.Text())
    _create_numbered_table(
        "incident_responses", window_start=TIME, response=sa.Text(), responded_at=TIME, actor=sa.Text(), note=sa.Text()
    )
    for statement in (COPY_RESPONSES, INFER_RESOLUTIONS, INFER_EVENTS):
        op.execute(statement)

    connection = op.get_bind()
    if connection.dialect.name == "postgresql":
        _replace_postgres_views(connection)
    else:
        for name, query in VIEWS.items():
            op.execute(f"DROP VIEW IF EXISTS {name}")
            op.execute(f"CREATE VIEW {name} AS {query}")
    op.drop_table("responses")
    op.drop_column("windows", "volume")


def _create_numbered_table(name: str, **columns: sa.types.TypeEngine) -> None:
    """A table with any number of rows for each incident."""
    op.create_table(
        name,
        sa.Column("monitor", sa.Text, primary_key=True),
        sa.Column("incident_id", sa.Text, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        *(sa.Column(column, column_type) for column, column_type in columns.items()),
    )


def _replace_postgres_views(connection: sa.Connection) -> None:
    """Whoever can read v_incidents can read v_events too."""
    for name, query in VIEWS.items():
        op.execute(f"CREATE OR REPLACE VIEW {name} AS {query}")
    connection.execute(sa.text("COMMENT ON VIEW v_events IS :text"), {"text": EVENTS_DESCRIPTION})
    for column, text in COMMENTS.items():
        connection.execute(sa.text(f"COMMENT ON COLUMN {column} IS :text"), {"text": text})
    for role in connection.scalars(sa.text(READERS)).all():
        grantee = "PUBLIC" if role is None else connection.dialect.identifier_preparer.quote_identifier(role)
        connection.exec_driver_sql(f"GRANT SELECT ON v_events TO {grantee}")
