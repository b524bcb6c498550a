"""The rules of diagnosis: `kinds.INCIDENT_RULES` lists small functions, of which the first that applies wins.

To add a rule, write its function, put it in the list, and test it in tests/core/incidents/rules/. Its numbers go in
`incidents.thresholds`.
"""
