"""Orders an incident's findings by blame, and says in a few sentences what happened."""

from collections.abc import Iterable

from driftloop.core.data.settings import Kind
from driftloop.core.incidents import thresholds
from driftloop.core.incidents.model import About, Finding

# For each kind of incident, what its leading findings are about, after any condition.
_LEADING: dict[Kind, tuple[About, ...]] = {
    "label": ("label", "performance"),
    "concept": ("performance", "business", "label"),
    "skew": ("skew",),
    "bias": ("bias",),
}
_LEADING_BY_DEFAULT: tuple[About, ...] = ("table", "feature")
_SECONDARY_FAMILIES = ("spread", "shape", "range", "quality", "detector", "slice")
_SUBJECTS_DESCRIBED = 2
_COLUMNS_LISTED = 5


def rank_by_blame(findings: list[Finding], kind: Kind, influence: dict[str, float]) -> list[Finding]:
    """Conditions first, then broken limits, then what that kind is about, by effect and by the column's influence."""
    leading = _LEADING.get(kind, _LEADING_BY_DEFAULT)
    base = thresholds.BLAME_BASE_FOR_OUTPUTS if kind == "prediction" else thresholds.BLAME_BASE

    def rank(finding: Finding) -> tuple[bool, int, bool, float]:
        relevance = leading.index(finding.about) if finding.about in leading else len(leading)
        # A segment that moved along with all the other rows is no news.
        is_incidental_segment = bool(finding.series_segment) and not finding.segment
        effect = max(finding.effect, finding.peak * thresholds.BLAME_PEAK_SHARE)
        blame = effect * (base + influence.get(finding.column, 0))
        if finding.family in _SECONDARY_FAMILIES or finding.metric == "residual":
            blame *= thresholds.BLAME_SECONDARY_WEIGHT
        return finding.trigger != "limit", relevance, is_incidental_segment, -blame

    # Conditions keep the order in which they were reported, so that the column which was first named stays first.
    conditions = [finding for finding in findings if finding.is_condition]
    return conditions + sorted((finding for finding in findings if not finding.is_condition), key=rank)


def blamed_columns(ranked: list[Finding]) -> list[str]:
    """No column leads where the leading finding is about the number of rows."""
    if ranked[0].about == "table" and not ranked[0].column:
        return []
    return _distinct(name for finding in ranked for name in (finding.column, finding.partner, *finding.blamed))


def blamed_segments(ranked: list[Finding]) -> list[str]:
    """The segments to which the leading subject's change is confined. There are none if it leads in all rows."""
    if not ranked[0].segment:
        return []
    return _distinct(finding.segment for finding in ranked if finding.subject == ranked[0].subject)


def described_findings(ranked: list[Finding]) -> list[Finding]:
    """The findings that a summary puts into words."""
    return _top_by_subject(ranked)[:_SUBJECTS_DESCRIBED]


def what_happened(ranked: list[Finding]) -> str:
    """The leading findings with their latest developments, and the names of any other columns that took part."""
    described, others = described_findings(ranked), _top_by_subject(ranked)[_SUBJECTS_DESCRIBED:]
    sentences = [sentence for finding in described for sentence in (finding.sentence, finding.update) if sentence]
    mentioned = {finding.column for finding in described}
    of_columns = filter(_is_of_one_column, others)
    if unmentioned := _distinct(finding.column for finding in of_columns if finding.column not in mentioned):
        verb = "Also broken" if ranked[0].fault else "Also moved"
        sentences.append(f"{verb}: {_shortened_list(unmentioned)}.")
    return " ".join(sentences)


def _is_of_one_column(finding: Finding) -> bool:
    return bool(finding.fault) or (finding.about == "feature" and not finding.partner)


def _top_by_subject(ranked: list[Finding]) -> list[Finding]:
    """The top finding of each subject, among those with a dated sentence."""
    top_by_subject: dict[tuple[str, ...], Finding] = {}
    for finding in ranked:
        if finding.told is not None and not _is_redundant(finding, leading=ranked[0]):
            top_by_subject.setdefault(finding.subject, finding)
    return list(top_by_subject.values())


def _is_redundant(finding: Finding, leading: Finding) -> bool:
    """A bad release speaks for all that it has moved. Harm does for the charts of loss, and for later bad days."""
    if leading.about == "release":
        return not finding.is_condition
    came_later = finding.since - leading.since > thresholds.HARM_UPDATE_TIME
    return leading.about == "harm" and not finding.is_condition and (finding.family in ("loss", "slice") or came_later)


def _shortened_list(names: list[str]) -> str:
    listed = ", ".join(names[:_COLUMNS_LISTED])
    return f"{listed} and {len(names) - _COLUMNS_LISTED} more" if len(names) > _COLUMNS_LISTED else listed


def _distinct(names: Iterable[str]) -> list[str]:
    """The names that are not empty, each once, in order."""
    return list(dict.fromkeys(name for name in names if name))
