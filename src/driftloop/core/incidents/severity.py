"""Whether an incident needs a person now."""

from driftloop.core.data.settings import AlarmSettings
from driftloop.core.incidents.model import Finding, Incident


def pages_now(incident: Incident, settings: AlarmSettings) -> bool:
    """Does anything that pages show in the newest window?"""
    showing = [finding for finding in incident.findings if finding.out_of_control]
    if incident.kind in settings.page_on:
        return bool(showing)
    return any(finding.is_condition or _breaks_a_promise(finding, settings) for finding in showing)


def _breaks_a_promise(finding: Finding, settings: AlarmSettings) -> bool:
    """Is it past a limit that the user set, or that offline features must keep? Skew from training is only a notice."""
    if finding.trigger != "limit":
        return False
    is_training_skew = finding.about == "skew" and finding.metric != "mismatch_rate"
    return not is_training_skew or any(threshold.covers(*finding.key) for threshold in settings.thresholds)
