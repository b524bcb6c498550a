"""Creates the tables. A released migration never changes, so it does not import store/tables.py."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TIME = sa.DateTime(timezone=True)

# For each table: its key after `monitor`, then its other columns.
TABLES: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "monitors": (
        {},
        {
            "timezone": sa.Text,
            "window_seconds": sa.Integer,
            "label": sa.Text,
            "clock": TIME,
            "live": sa.Boolean,
            "stale_after": TIME,
            "tracking_url": sa.Text,
        },
    ),
    "baselines": (
        {"baseline": sa.Integer},
        {
            "fingerprint": sa.Text,
            "starts_at": TIME,
            "reference_start": TIME,
            "reference_end": TIME,
            "origin": sa.Text,
            "payload": sa.LargeBinary,
            "label_payload": sa.LargeBinary,
            "labels_tried": TIME,
            "hold_seconds": sa.Integer,
            "delay_seconds": sa.Integer,
            "witnesses": sa.Text,
        },
    ),
    "profiles": (
        {"window_start": TIME},
        {
            "window_end": TIME,
            "baseline": sa.Integer,
            "row_count": sa.BigInteger,
            "labelled_count": sa.BigInteger,
            "rows_census": sa.Text,
            "labels_census": sa.Text,
            "todo": sa.Text,
            "problems": sa.Text,
            "profile": sa.LargeBinary,
            "readings": sa.LargeBinary,
            "outcomes": sa.LargeBinary,
            "prospect": sa.LargeBinary,
            "sample": sa.LargeBinary,
        },
    ),
    "evidence": ({"counted_in": TIME, "window_start": TIME}, {"payload": sa.LargeBinary}),
    "validations": (
        {"window_start": TIME, "suite": sa.Text, "expectation": sa.Text, "column_name": sa.Text},
        {"success": sa.Boolean, "observed": sa.Double, "tolerance": sa.Double, "reason": sa.Text},
    ),
    "windows": (
        {"window_start": TIME},
        {
            "window_end": TIME,
            "baseline": sa.Integer,
            "row_count": sa.BigInteger,
            "label_coverage": sa.Double,
            "status": sa.Text,
            "reason": sa.Text,
            "quiet": sa.Boolean,
            "volume": sa.Double,
            "tracker": sa.LargeBinary,
            "heat": sa.LargeBinary,
            "published": sa.Boolean,
        },
    ),
    "metrics": (
        {"window_start": TIME, "segment": sa.Text, "column_name": sa.Text, "metric": sa.Text},
        {
            "value": sa.Double,
            "p_value": sa.Double,
            "standard_error": sa.Double,
            "center": sa.Double,
            "lower_limit": sa.Double,
            "upper_limit": sa.Double,
            "status": sa.Text,
            "reason": sa.Text,
            "restated": sa.Boolean,
        },
    ),
    "signals": (
        {"window_start": TIME, "segment": sa.Text, "column_name": sa.Text, "metric": sa.Text, "rule": sa.Text},
        {
            "direction": sa.Text,
            "status": sa.Text,
            "value": sa.Double,
            "center": sa.Double,
            "lower_limit": sa.Double,
            "upper_limit": sa.Double,
        },
    ),
    "incidents": (
        {"incident_id": sa.Text},
        {
            "opened_window": TIME,
            "closed_window": TIME,
            "estimated_start": TIME,
            "last_off_window": TIME,
            "kind": sa.Text,
            "action": sa.Text,
            "top_column": sa.Text,
            "segment": sa.Text,
            "summary": sa.Text,
            "columns": sa.Text,
            "segments": sa.Text,
            "evidence": sa.Text,
        },
    ),
    "responses": ({"incident_id": sa.Text, "response": sa.Text}, {"responded_at": TIME, "note": sa.Text}),
    "decisions": ({"window_start": TIME}, {"action": sa.Text, "reason": sa.Text, "incident_id": sa.Text}),
    "retrains": (
        {"window_start": TIME},
        {
            "outcome": sa.Text,
            "champion_version": sa.Text,
            "challenger_version": sa.Text,
            "champion_score": sa.Double,
            "challenger_score": sa.Double,
            "metric": sa.Text,
            "reason": sa.Text,
            "plan": sa.Text,
            "measures": sa.Text,
            "requested_at": TIME,
            "updated_at": TIME,
            "effective_at": TIME,
            "settled_window": TIME,
            "reviewed_until": TIME,
            "published": sa.Boolean,
        },
    ),
    "notices": ({"subject": sa.Text}, {"state": sa.Text, "sent_at": TIME}),
}


def upgrade() -> None:
    for name, (keys, others) in TABLES.items():
        primary = [
            sa.Column(key, kind, primary_key=True, autoincrement=False)
            for key, kind in {"monitor": sa.Text, **keys}.items()
        ]
        op.create_table(name, *primary, *(sa.Column(column, kind) for column, kind in others.items()))
    op.execute("CREATE INDEX profiles_todo ON profiles (monitor, window_start) WHERE todo IS NOT NULL")
    op.execute("CREATE INDEX windows_unpublished ON windows (monitor, window_start) WHERE NOT published")
    op.execute("CREATE INDEX evidence_window ON evidence (monitor, window_start)")
