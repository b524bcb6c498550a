"""What can raise a signal: control charts and run rules, fixed limits and sequential detectors."""

BREACH_Z = 6.0  # the z recorded for an alarm that has no chart, so that incidents can follow it like any other
