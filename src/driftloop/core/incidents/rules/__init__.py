"""The rules of diagnosis: `kinds.INCIDENT_RULES` is an ordered list of small functions, and the first that applies wins.

To add a rule, write its function, put it in the list, and test it in tests/core/incidents/rules/. Its numbers go in
`incidents.thresholds`.
"""
