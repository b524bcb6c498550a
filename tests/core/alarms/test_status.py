import pytest

from driftloop.core.alarms.status import NO_LIMITS_YET, decide_status

# Strongest first: each argument, and what it gives when nothing above it holds.
PRECEDENCE = [
    ({"undefined": "no values"}, ("not_evaluated", "no values")),
    ({"alarm": True}, ("alert", "a note")),
    ({"not_evaluated": "muted"}, ("not_evaluated", "muted")),
    ({"warning": True}, ("warning", "a note")),
    ({"lacks_limits": True}, ("not_evaluated", NO_LIMITS_YET)),
    ({}, ("ok", "a note")),
]


@pytest.mark.parametrize(("argument", "expected"), PRECEDENCE)
def test_each_condition_alone_gives_its_status(argument, expected):
    assert decide_status(**argument, note="a note") == expected


@pytest.mark.parametrize("rank", range(len(PRECEDENCE)))
def test_each_condition_outranks_all_those_below_it(rank):
    arguments = {name: value for argument, _ in PRECEDENCE[rank:] for name, value in argument.items()}
    assert decide_status(**arguments, note="a note") == PRECEDENCE[rank][1]
