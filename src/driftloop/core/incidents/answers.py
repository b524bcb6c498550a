"""What people have accepted or dismissed, so that it is not raised again."""

import msgspec

from driftloop.core.incidents import thresholds
from driftloop.core.incidents.conditions import is_same_condition
from driftloop.core.incidents.model import Answer, Finding, Incident


class Silenced(msgspec.Struct):
    """A finding that a person has answered."""

    finding: Finding
    for_good: bool  # otherwise only until it first goes away


def apply_answer(answer: Answer, incident: Incident) -> list[Silenced]:
    """Close the incident, and return what must not be raised again.

    An accepted step needs no silencing, since it becomes its charts' centre. A broken limit has no size by which a
    worse breach could be told, so it is silenced only for as long as it lasts.
    """
    is_dismissed = answer.resolution == "dismissed"
    silenced = [
        Silenced(_as_it_stands(finding), for_good=is_dismissed and finding.trigger != "limit")
        for finding in incident.findings
        if is_dismissed or (finding.active and not finding.is_step)
    ]
    for finding in incident.active_findings:
        finding.end(answer.window, settled=not is_dismissed)
    incident.close(answer.window, answer.resolution)
    return silenced


def without_silenced(findings: list[Finding], silenced: list[Silenced]) -> list[Finding]:
    """The findings that are different from what was answered, or larger.

    A change trips several of its subject's series, and not the same ones each time. So a whole subject is silenced if
    any of its steps is a repeat and none has grown.
    """
    if not silenced:
        return findings
    repeated: set[tuple[str, ...]] = set()
    grown: set[tuple[str, ...]] = set()
    for finding in findings:
        earlier = [each.finding.peak for each in silenced if _is_repeat(finding, each.finding)]
        if earlier:
            has_grown = finding.effect >= thresholds.LARGER_RATIO * max(earlier)
            (grown if has_grown else repeated).add(_silenced_with(finding))
    return [finding for finding in findings if _silenced_with(finding) not in repeated - grown]


def still_silenced(silenced: list[Silenced], findings: list[Finding]) -> list[Silenced]:
    """Those that were dismissed, or that are among this window's findings. Only the newest are kept."""
    kept = [each for each in silenced if each.for_good or any(_is_repeat(found, each.finding) for found in findings)]
    return kept[-thresholds.MAX_FINDINGS :]


def _as_it_stands(finding: Finding) -> Finding:
    """A copy without its sentences, since it is stored with every window."""
    return msgspec.structs.replace(finding, sentence="", update="", peak=max(finding.peak, finding.effect))


def _silenced_with(finding: Finding) -> tuple[str, ...]:
    return finding.subject if finding.is_step else (finding.trigger, finding.about, *finding.key)


def _is_repeat(finding: Finding, earlier: Finding) -> bool:
    if finding.is_condition or earlier.is_condition:
        return is_same_condition(finding, earlier)
    return (finding.key, finding.direction, finding.trigger) == (earlier.key, earlier.direction, earlier.trigger)
