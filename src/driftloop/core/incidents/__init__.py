"""From alarms to incidents: what changed, since when, and what to do about it.

In each window, `tracker.update_incidents` takes these steps:

    recovery     tests whether each earlier finding is back to normal
    findings     turns the window's alarms into findings; `rules.faults` says which show a broken feed
    grouping     finds the incident that explains each finding, so that one change is one incident
    diagnosis    gives each incident its kind and action by `rules.kinds`, and its `summary`

The numbers that these steps compare against are in `thresholds`.
"""
