"""The rules of diagnosis. Each module has an ordered list of small functions, of which the first that applies decides.

    faults.FAULT_RULES       whether one alarm shows a broken feed, and of what kind
    kinds.INCIDENT_RULES     an incident's kind, and what to do about it

To add a rule, write its function, put it in the list, and test it in tests/core/incidents/rules/. Its numbers go in
`incidents.thresholds`.
"""
