"""Creates the views that users read, with the comments that BI tools show."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

# The comments of columns that mean the same in every view.
SHARED = {
    "monitor": "The monitor's name.",
    "window_start": "The start of the window, in UTC.",
    "segment": "Empty for all rows; otherwise a segment such as region=north.",
    "column_name": "The column, as the monitor spells it. Empty for a metric of whole rows.",
    "metric": "The metric's name.",
    "value": "The metric's value. NULL where it is undefined.",
    "center": "The usual value for such a window.",
    "lower_limit": "The chart's lower limit, if it has one.",
    "upper_limit": "The chart's upper limit, if it has one.",
}
STATUS = "ok, warning, alert or not_evaluated."

# For each view: what a row is, its query, and its own columns' comments.
VIEWS: dict[str, tuple[str, str, dict[str, str]]] = {
    "v_fleet": (
        "One row for each monitor, as it stands now.",
        """
        SELECT m.monitor,
               CASE WHEN m.stale_after < CURRENT_TIMESTAMP THEN 'stale'
                    ELSE COALESCE(w.status, 'not_evaluated') END AS status,
               w.window_end AS last_window_end, m.stale_after,
               (SELECT COUNT(*) FROM incidents AS i WHERE i.monitor = m.monitor AND i.closed_window IS NULL)
                   AS open_incidents,
               d.action, d.reason, r.window_start AS last_retrain_window, r.outcome AS last_retrain_outcome
        FROM monitors AS m
        LEFT JOIN windows AS w ON w.monitor = m.monitor
            AND w.window_start = (SELECT MAX(x.window_start) FROM windows AS x WHERE x.monitor = m.monitor)
        LEFT JOIN decisions AS d ON d.monitor = m.monitor AND d.window_start = w.window_start
        LEFT JOIN retrains AS r ON r.monitor = m.monitor
            AND r.window_start = (SELECT MAX(x.window_start) FROM retrains AS x WHERE x.monitor = m.monitor)""",
        {
            "status": "stale if the monitor has stopped running; otherwise its newest window's status.",
            "last_window_end": "The end of the newest judged window.",
            "stale_after": "When the monitor becomes stale unless it judges another window.",
            "open_incidents": "How many incidents are open.",
            "action": "The newest decision.",
            "reason": "Why that was decided.",
            "last_retrain_window": "The window whose decision started the latest retrain.",
            "last_retrain_outcome": "What became of that retrain.",
        },
    ),
    "v_windows": (
        "One row for each judged window.",
        "SELECT monitor, window_start, window_end, row_count, label_coverage, status, reason, baseline FROM windows",
        {
            "window_end": "The end of the window, exclusive.",
            "row_count": "How many rows were logged in it.",
            "label_coverage": "The share of its rows whose label has arrived.",
            "status": STATUS,
            "reason": "Why the status is not a plain ok.",
            "baseline": "The number of the baseline that judged it.",
        },
    ),
    "v_metrics": (
        "One row for each metric of each column, segment and window.",
        """
        SELECT monitor, window_start, segment, column_name, metric, value, p_value, standard_error, center,
               lower_limit, upper_limit, status, reason
        FROM metrics""",
        {
            "p_value": "Of the metric's own test, or else of its chart. Not corrected for the number of metrics.",
            "standard_error": "The sampling error of a performance or fairness metric; otherwise its chart's sigma.",
            "status": STATUS,
            "reason": "Why there is no value or no verdict, or what a detector found.",
        },
    ),
    "v_signals": (
        "One row for each rule that a chart's point broke.",
        """
        SELECT monitor, window_start, segment, column_name, metric, rule, direction, status, value, center,
               lower_limit, upper_limit
        FROM signals""",
        {
            "rule": "we1 to we4, a nelson rule, a chart or detector's name, threshold, or stale.",
            "direction": "up or down.",
            "status": "alert if it cleared the calibrated level; otherwise warning.",
        },
    ),
    "v_validations": (
        "One row for each expectation in each window.",
        """
        SELECT monitor, window_start, suite, expectation, column_name, success, observed, tolerance, reason
        FROM validations""",
        {
            "suite": "generated, or user for the monitor's own suite.",
            "expectation": "What was expected.",
            "success": "Whether it held.",
            "observed": "The share of rows that broke it, or the aggregate that it tests.",
            "tolerance": "The largest share that a generated expectation allows.",
            "reason": "Set where the failure blocks retraining.",
        },
    ),
    "v_incidents": (
        "One row for each incident, as last revised.",
        """
        SELECT i.monitor, i.incident_id, opened_window, closed_window, estimated_start, last_off_window, kind, action,
               top_column, segment, summary, i.columns, segments, evidence,
               seen.responded_at AS acknowledged_at, accepted.responded_at AS accepted_at,
               COALESCE(accepted.note, seen.note) AS note
        FROM incidents AS i
        LEFT JOIN responses AS seen
            ON seen.monitor = i.monitor AND seen.incident_id = i.incident_id AND seen.response = 'acknowledged'
        LEFT JOIN responses AS accepted ON accepted.monitor = i.monitor AND accepted.incident_id = i.incident_id
            AND accepted.response = 'accepted'""",
        {
            "incident_id": "Unique over all monitors.",
            "opened_window": "The start of the window at whose end it was raised.",
            "closed_window": "The start of the window in which it closed. NULL while it is open.",
            "estimated_start": "When the change most likely began.",
            "last_off_window": "The latest window in which it still showed.",
            "kind": "data_fault, skew, feature, prediction, label, concept, reality, feedback or bias.",
            "action": "What it calls for.",
            "top_column": "The column most to blame.",
            "segment": "The segment that it is confined to, or empty.",
            "summary": "What happened, in words.",
            "columns": "A JSON list of columns, most to blame first.",
            "segments": "A JSON list of the segments that it is confined to.",
            "evidence": "A JSON list of its strongest findings.",
            "acknowledged_at": "When someone acknowledged it.",
            "accepted_at": "When it became the new normal.",
            "note": "What that person wrote.",
        },
    ),
    "v_decisions": (
        "One row for each window's decision.",
        "SELECT monitor, window_start, action, reason, incident_id FROM decisions",
        {
            "action": "none, wait, investigate, fix_data, escalate or retrain.",
            "reason": "Why.",
            "incident_id": "The incident behind it, if there is one.",
        },
    ),
    "v_retrains": (
        "One row for each retrain, under the window whose decision started it.",
        """
        SELECT monitor, window_start, outcome, champion_version, challenger_version, metric, champion_score,
               challenger_score, reason, measures
        FROM retrains""",
        {
            "outcome": "requested, triggered, awaiting_approval, promoting, promoted, rejected, declined, failed, "
            "rolling_back or rolled_back.",
            "champion_version": "The registry version that was in production.",
            "challenger_version": "The registry version that was trained.",
            "metric": "The loss that the gate compared.",
            "champion_score": "The champion's mean loss on the held-out rows.",
            "challenger_score": "The challenger's mean loss on the same rows.",
            "reason": "Why it was asked for, and later what the gate found.",
            "measures": "A JSON object of the gain, the relative loss, and the label's and features' variances.",
        },
    ),
}


def upgrade() -> None:
    connection = op.get_bind()
    for name, (description, query, comments) in VIEWS.items():
        op.execute(f"CREATE VIEW {name} AS {query}")
        if connection.dialect.name == "postgresql":
            columns = connection.execute(sa.text(f"SELECT * FROM {name} LIMIT 0")).keys()
            connection.execute(sa.text(f"COMMENT ON VIEW {name} IS :text"), {"text": description})
            for column in columns:
                text = (SHARED | comments)[column]
                connection.execute(sa.text(f'COMMENT ON COLUMN {name}."{column}" IS :text'), {"text": text})
