"""Findings: made from this window's alarms, and followed until their series are back to normal."""

import math
from typing import cast

import numpy as np

from driftloop.core.alarms.verdict import Verdict
from driftloop.core.diagnosis import faults, sentences
from driftloop.core.diagnosis.incident import About, Finding
from driftloop.core.diagnosis.scene import Scene, mean_effect, mean_z
from driftloop.core.series import Series
from driftloop.core.windows import DAY

LARGE = 0.3  # an effect that counts towards a broad change
_CALM = 5.0  # the log likelihood ratio at which a series is back to normal
_LEAST_CALM_WINDOWS = 2


def is_broad(moved: int, features: int) -> bool:
    return moved >= max(0.4 * features, 3)


def collect(scene: Scene) -> list[Finding]:
    """Faults first, then causes before their effects, each strongest first."""
    found = [_finding(scene, v, index) for v in (scene.inputs, scene.labels) if v for index in np.flatnonzero(v.alarms)]
    moved = {
        f.column
        for f in found
        if f.about == "feature" and f.family in ("location", "share") and f.effect >= LARGE and not f.key[0]
    }
    for finding in found:
        finding.fault = faults.classify(finding, scene, is_broad(len(moved), len(scene.features)))
    for key, about, sentence in scene.conditions:
        fault = "schema" if about == "table" else ""
        found.append(Finding(key, about, "", "", 1, scene.window.start, 1.0, 0.1, 1.0, fault=fault, sentence=sentence))
    order = ["table", "skew", "feature", "output", "performance", "business", "label", "bias", "feedback"]
    return sorted(
        found, key=lambda f: (not f.fault, order.index(f.about), bool(f.partner or f.blamed), bool(f.key[0]), -f.effect)
    )


def _about(series: Series, scene: Scene, verdict: Verdict) -> About:
    if series.about or verdict is scene.labels:
        return cast(About, series.about or "performance")
    if series.column not in scene.baseline.reference.grid.index:
        return "table" if series.family == "volume" else "feature"
    return "feature" if scene.column(series.column)[1].role == "feature" else "output"


def _finding(scene: Scene, verdict: Verdict, index: np.intp) -> Finding:
    series, direction = verdict.series[index], int(verdict.alarms[index])
    # The likeliest start of a step: the run of recent windows whose mean is most significant, a long run
    # counting for a little less because its points are not independent.
    z = np.nan_to_num(direction * verdict.z[::-1, index])
    z = np.minimum(z, max(z[0], 6))
    since = verdict.recent[-1 - int(np.argmax(np.cumsum(z) / np.arange(1, len(z) + 1) ** 0.6))].start
    effect = abs(mean_effect(verdict, series.key, since))
    sigma = verdict.sigma[index] if verdict.sigma[index] > 0 else effect / 6
    note = verdict.readings.notes.get(int(index))
    return Finding(
        series.key, _about(series, scene, verdict), series.family, series.partner, direction, since, effect, sigma,
        from_labels=verdict is scene.labels, blamed=note.columns if note else [],
        sudden=any(s.alarm and s.series == index and s.rule in ("we1", "threshold", "stale") for s in verdict.signals),
    )  # fmt: skip


def refresh(finding: Finding, scene: Scene) -> None:
    """Reword the finding from this window, unless an earlier one showed it more clearly."""
    verdict = scene.verdict(finding)
    if verdict is None:
        return
    finding.segment = _confined(finding, verdict)
    size = finding.direction * verdict.effect[-1, verdict.place[finding.key]]
    settled = finding.fault in ("units", "volume")  # how it began is the news
    if not finding.sentence or (not settled and size >= (1.2 if finding.fault else 0.8) * finding.peak):
        finding.sentence, finding.peak = sentences.describe(finding, scene), max(finding.peak, float(size))


def _confined(finding: Finding, verdict: Verdict) -> str:
    """The finding's segment, if the other rows have moved much less."""
    segment, column, metric = finding.key
    if not segment or ("", column, metric) not in verdict.place:
        return segment
    inside, overall = (verdict.place[key] for key in (finding.key, ("", column, metric)))
    part = verdict.readings.sizes[inside] / max(verdict.readings.sizes[overall], 1)
    effect = mean_effect(verdict, finding.key, finding.since)
    if not 0 < part < 1 or not effect:
        return finding.segment
    others = (mean_effect(verdict, ("", column, metric), finding.since) - part * effect) / (1 - part) / effect
    return segment if others < 0.35 and abs(mean_z(verdict, finding.key, finding.since)) * (1 - others) > 3.5 else ""


def follow(finding: Finding, scene: Scene) -> None:
    """One step of a sequential test of 'back to normal' against 'still as far off as it has been'."""
    verdict = scene.verdict(finding)
    if verdict is None:
        broken = any(finding.key == condition.key for condition in scene.conditions)
        z, expected = 4.0 * broken, 4.0
    else:
        index = verdict.place[finding.key]
        z, effect = (float(finding.direction * part[-1, index]) for part in (verdict.z, verdict.effect))
        if math.isnan(z):
            return
        finding.windows += 1
        finding.effect += (effect - finding.effect) * max(1 / finding.windows, 0.2)
        sigma = verdict.sigma[index] if verdict.sigma[index] > 0 else finding.sigma
        expected = min(max(finding.effect, 2 * finding.sigma) / max(sigma, 1e-300), 4.0)
        # A column may have drifted a little as well; that is no reason to go on calling its unit wrong.
        if effect < max(scene.min_effect / 2, finding.peak / 3 * (finding.fault == "units")):
            z = min(z, 0.0)
    step = expected * (expected / 2 - z)
    finding.calm = max(finding.calm + step, 0.0)
    finding.calm_windows = finding.calm_windows + 1 if finding.calm else 0
    # Short windows give more chances to close by mistake.
    needed = _CALM + max(math.log(DAY / scene.calendar.size), 0)
    if finding.calm >= needed and finding.calm_windows >= _LEAST_CALM_WINDOWS:
        finding.active, finding.ended = False, scene.window.start
