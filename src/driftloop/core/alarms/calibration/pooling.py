"""A few weeks say little about one series, so like series lend each other strength (empirical Bayes)."""

import numpy as np
from scipy.special import digamma, fdtri, polygamma

from driftloop.core.data.arrays import Floats

_LEAST_PEERS = 3
NORMAL = 1e3  # degrees of freedom that stand for infinitely many


def dispersions(own: Floats, freedom: Floats) -> tuple[Floats, Floats]:
    """Shrink variance ratios towards their common value as far as they agree (after Smyth's moderated t, 2004).

    Returns the ratios and the degrees of freedom behind each.
    """
    if len(own) < _LEAST_PEERS:
        return own, freedom
    half = np.maximum(freedom, 1) / 2
    logs = np.log(np.maximum(own, 0.5)) - digamma(half) + np.log(half)
    noise = polygamma(1, half).mean()
    # With few peers, their agreement may itself be chance.
    spread = max(logs.var(ddof=1) - noise, noise / np.sqrt(2 * (len(own) - 1)))
    lent = 2 / spread + 1
    common = np.exp(logs.mean() + digamma(lent / 2) - np.log(lent / 2))
    apart = own > common * fdtri(2 * half, lent, 0.995)
    shrunk = (lent * common + freedom * own) / (lent + freedom)
    return np.where(apart, own, shrunk), np.where(apart, freedom, np.minimum(freedom + lent, freedom.sum()))


def autocorrelations(own: Floats, points: Floats) -> Floats:
    if len(own) < _LEAST_PEERS:
        return own
    noise = 1 / np.maximum(points, 1)
    spread = max(own.var(ddof=1) - noise.mean(), 0.1 * noise.mean())
    return np.asarray(own.mean() + (own - own.mean()) * spread / (spread + noise))


def tail_freedom(residuals: Floats) -> float:
    """The degrees of freedom of a Student's t with the kurtosis of these standardised residuals (windows by series).

    The two worst windows are left out: a bad day is not a heavy tail.
    """
    worst = np.argsort(np.nan_to_num(np.abs(residuals)).max(1, initial=0))
    kept = residuals[worst[:-2]]
    kept = kept[np.isfinite(kept)]
    if len(kept) < 100 or not kept.any():
        return NORMAL
    excess = np.mean(kept**4) / np.mean(kept**2) ** 2 - 3
    return float(4 + 4 / excess) if excess > 1.5 * np.sqrt(24 / len(kept)) else NORMAL
