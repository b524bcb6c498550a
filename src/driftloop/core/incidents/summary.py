"""Orders an incident's findings by blame, and says in a sentence or two what happened."""

from collections.abc import Iterable

from driftloop.core.data.settings import Kind
from driftloop.core.data.windows import Calendar
from driftloop.core.incidents import thresholds
from driftloop.core.incidents.model import About, Fault, Finding, Incident

# For each kind of incident, what its leading findings are about.
_LEADING: dict[Kind, tuple[About, ...]] = {
    "label": ("label", "performance"),
    "concept": ("performance", "business", "label"),
    "skew": ("skew",),
    "bias": ("bias",),
}
_LEADING_BY_DEFAULT: tuple[About, ...] = ("table", "feature")
_CLEAREST_FAULT_FIRST: tuple[Fault, ...] = ("units", "stuck", "schema", "volume", "nulls", "recoded", "impossible", "")
_SECONDARY_FAMILIES = ("spread", "shape", "range", "quality", "detector", "slice")
_SUBJECTS_DESCRIBED = 2
_COLUMNS_LISTED = 5


def rank_by_blame(findings: list[Finding], kind: Kind, influence: dict[str, float]) -> list[Finding]:
    """Faults first, then what that kind of incident is about, each by its effect and its column's influence."""
    leading = _LEADING.get(kind, _LEADING_BY_DEFAULT)
    base = thresholds.BLAME_BASE_FOR_OUTPUTS if kind == "prediction" else thresholds.BLAME_BASE

    def rank(finding: Finding) -> tuple[bool, int, int, bool, float]:
        relevance = leading.index(finding.about) if finding.about in leading else len(leading)
        # A segment that moved along with all the other rows is no news.
        is_incidental_segment = bool(finding.series_segment) and not finding.segment
        effect = max(finding.effect, finding.peak * thresholds.BLAME_PEAK_SHARE)
        blame = effect * (base + influence.get(finding.column, 0))
        if finding.family in _SECONDARY_FAMILIES or finding.metric == "residual":
            blame *= thresholds.BLAME_SECONDARY_WEIGHT
        return not finding.fault, relevance, _CLEAREST_FAULT_FIRST.index(finding.fault), is_incidental_segment, -blame

    return sorted(findings, key=rank)


def blamed_columns(ranked: list[Finding]) -> list[str]:
    return _distinct(name for finding in ranked for name in (finding.column, finding.partner, *finding.blamed))


def blamed_segments(ranked: list[Finding]) -> list[str]:
    """The segments to which the leading subject's change is confined."""
    return _distinct(finding.segment for finding in ranked if finding.subject == ranked[0].subject)


def what_happened(incident: Incident, ranked: list[Finding], calendar: Calendar) -> str:
    """The leading finding with its date, the next one, and the names of any other features that moved."""
    described, others = _split_by_subject(ranked)
    sentences = [_dated_sentence(described[0], incident, calendar)]
    sentences += [f"Also, {finding.sentence.rstrip(',')}." for finding in described[1:]]
    described_columns = {finding.column for finding in described}
    other_features = [finding.column for finding in others if finding.about == "feature"]
    if unmentioned := [name for name in dict.fromkeys(other_features) if name not in described_columns]:
        sentences.append(f"{_shortened_list(unmentioned)} moved too.")
    return " ".join(sentences)


def _split_by_subject(ranked: list[Finding]) -> tuple[list[Finding], list[Finding]]:
    """The top finding of each subject: those to describe, and the rest. Where there are faults, only they count."""
    faults = [finding for finding in ranked if finding.fault]
    top_by_subject: dict[tuple[str, ...], Finding] = {}
    for finding in faults or ranked:
        top_by_subject.setdefault(finding.subject, finding)
    top_findings = list(top_by_subject.values())
    return top_findings[:_SUBJECTS_DESCRIBED], top_findings[_SUBJECTS_DESCRIBED:]


def _dated_sentence(finding: Finding, incident: Incident, calendar: Calendar) -> str:
    clause, _, remark = finding.sentence.partition("; ")
    is_gradual = not finding.fault and incident.opened - incident.start > thresholds.SUDDEN_WINDOWS * calendar.size
    preposition = "since about" if is_gradual else "on"
    sentence = f"{clause} {preposition} {calendar.name(incident.start)}"
    if remark:
        sentence += f"; {remark}"
    if sentence.startswith(("the ", "no ")):  # any other first word is a column's name, which keeps its case
        sentence = sentence[0].upper() + sentence[1:]
    return f"{sentence}."


def _shortened_list(names: list[str]) -> str:
    listed = ", ".join(names[:_COLUMNS_LISTED])
    return f"{listed} and {len(names) - _COLUMNS_LISTED} more" if len(names) > _COLUMNS_LISTED else listed


def _distinct(names: Iterable[str]) -> list[str]:
    """The names that are not empty, each once, in order."""
    return list(dict.fromkeys(name for name in names if name))
