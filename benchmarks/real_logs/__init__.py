"""The benchmark of alarms on prediction logs made from public data."""
