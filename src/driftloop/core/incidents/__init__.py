"""From alarms and conditions to incidents: what changed, since when, and what to do about it.

`findings` turns a window's alarms into findings, and `answers` drops those that people have answered. Then
`tracker.update_incidents` takes these steps:

    following    ends each earlier finding that `recovery` shows to be back to normal
    conditions   follows the faults, harm and bad releases that checks report
    grouping     finds the incident that explains each finding, so that one change is one incident
    diagnosis    gives each incident its kind by `rules.kinds`, its `severity` and its `summary`
    settling     ends the changes that have held, which are normal from then on

The numbers that these steps compare against are in `thresholds`.
"""
