"""Empirical Bayes estimates. A few weeks say little about one series, so similar series pool what they show."""

from collections.abc import Hashable

import numpy as np
from scipy.special import digamma, fdtri, polygamma

from driftloop.core.data.arrays import Floats, Ints
from driftloop.core.data.series import Series

NORMAL_FREEDOM = 1e3  # degrees of freedom that stand for infinitely many
_MIN_PEERS = 3
_MIN_DISPERSION = 0.5  # keeps a very steady series from dominating the mean of the logarithms
_OWN_DISPERSION_QUANTILE = 0.995  # a series beyond this, against the common value, keeps its own estimate
_MIN_SPREAD_SHARE = 0.1  # peers' true autocorrelations vary by at least this share of their sampling variance

_MIN_TAIL_POINTS = 100
_KURTOSIS_SIGMAS = 1.5  # standard errors, each sqrt(24 / n), by which the kurtosis must pass the normal's


def peer_group(series: Series) -> Hashable:
    """Peers are the same metric in the same segment. Shares and label metrics must be of the same column too."""
    metric = series.metric.partition(":")[0]
    column = series.column if series.family in ("share", "label", "loss") else ""
    return series.segment, metric, column


def pool_dispersions(own: Floats, freedom: Floats) -> tuple[Floats, Floats]:
    """Shrink peers' variance ratios towards a common value, as far as they agree (after Smyth's moderated t, 2004).

    The prior's value s0 and degrees of freedom d0 come from the mean and variance of the ratios' logarithms. A ratio
    s with d degrees of freedom becomes (d0 s0 + d s) / (d0 + d). Returns the ratios and their new degrees of freedom.
    """
    if len(own) < _MIN_PEERS:
        return own, freedom
    half_freedom = np.maximum(freedom, 1) / 2
    unbiased_logs = np.log(np.maximum(own, _MIN_DISPERSION)) - digamma(half_freedom) + np.log(half_freedom)
    sampling_variance = polygamma(1, half_freedom).mean()
    # With few peers, their agreement may itself be chance.
    min_variance = sampling_variance / np.sqrt(2 * (len(own) - 1))
    true_variance = max(unbiased_logs.var(ddof=1) - sampling_variance, min_variance)
    prior_freedom = 2 / true_variance + 1
    prior = np.exp(unbiased_logs.mean() + digamma(prior_freedom / 2) - np.log(prior_freedom / 2))

    stands_apart = own > prior * fdtri(2 * half_freedom, prior_freedom, _OWN_DISPERSION_QUANTILE)
    shrunk = (prior_freedom * prior + freedom * own) / (prior_freedom + freedom)
    shrunk_freedom = np.minimum(freedom + prior_freedom, freedom.sum())
    return np.where(stands_apart, own, shrunk), np.where(stands_apart, freedom, shrunk_freedom)


def pool_autocorrelations(own: Floats, points: Ints) -> Floats:
    """Shrink peers' autocorrelations towards their mean.

    Each keeps the share v / (v + 1 / points) of its distance, where v is how much peers vary beyond sampling noise.
    """
    if len(own) < _MIN_PEERS:
        return own
    sampling_variance = 1 / np.maximum(points, 1)
    true_variance = max(own.var(ddof=1) - sampling_variance.mean(), _MIN_SPREAD_SHARE * sampling_variance.mean())
    return np.asarray(own.mean() + (own - own.mean()) * true_variance / (true_variance + sampling_variance))


def tail_freedom(z: Floats) -> float:
    """Degrees of freedom for a Student's t that covers the tails of these residuals (by window and series).

    With an excess kurtosis k that is clearly above zero, they are 4 + 4 / k. Matching k exactly would give 4 + 6 / k,
    so this errs towards heavier tails.
    """
    mildest_first = np.argsort(np.nan_to_num(np.abs(z)).max(1, initial=0))
    kept = z[mildest_first[:-1]]  # one bad day is not a heavy tail
    kept = kept[np.isfinite(kept)]
    if len(kept) < _MIN_TAIL_POINTS or not kept.any():
        return NORMAL_FREEDOM
    excess_kurtosis = np.mean(kept**4) / np.mean(kept**2) ** 2 - 3
    if excess_kurtosis > _KURTOSIS_SIGMAS * np.sqrt(24 / len(kept)):
        return float(4 + 4 / excess_kurtosis)
    return NORMAL_FREEDOM
