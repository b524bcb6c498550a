"""A log for the tests of the commands."""

from tests.support import between, features, logs


def drifted_log():
    """31 days of features. The one that shifts, on the last day, has a name that a spreadsheet would run."""
    frame = features(logs(31, 200)).rename(columns={"b": "=cmd()"})
    frame.loc[between(frame, 30), "=cmd()"] += 2
    return frame
