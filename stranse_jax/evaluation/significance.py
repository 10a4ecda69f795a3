"""How sure a mean over held-out triples is. For a paired test, give the differences between two models."""

import numpy as np

LEAST_TRIPLES = 10
"""With fewer held-out triples than this, an interval would mean nothing."""

_RESAMPLES = 1000
_MOST_PARTS = 2000


def bootstrap_interval(values: np.ndarray) -> list[float]:
    """A 95% percentile bootstrap interval for the mean. Many values are resampled in random equal parts."""
    rng = np.random.default_rng(0)
    parts = rng.permutation(len(values)) % _MOST_PARTS
    sums, sizes = np.bincount(parts, values), np.bincount(parts)
    drawn = rng.integers(len(sums), size=(_RESAMPLES, len(sums)))
    return np.quantile(sums[drawn].sum(axis=1) / sizes[drawn].sum(axis=1), [0.025, 0.975]).tolist()


def t_interval(values: np.ndarray, confidence: float) -> list[float]:
    """Student's interval for the mean of two values or more.

    Most reciprocal ranks are near 0 and some near 1. A few lucky ones cannot lift this interval off zero.

    >>> [round(end, 2) for end in t_interval(np.array([1.0, 2.0, 3.0]), 0.95)]
    [-0.48, 4.48]
    """
    from scipy.special import stdtrit

    reach = stdtrit(len(values) - 1, (1 + confidence) / 2) * _standard_error(values)
    return [float(values.mean() - reach), float(values.mean() + reach)]


def p_value(differences: np.ndarray) -> float:
    """That of the two-sided paired t-test, for the hypothesis that the differences have mean 0."""
    from scipy.special import stdtr

    if not (error := _standard_error(differences)):
        return float(differences.mean() == 0)
    return float(2 * stdtr(len(differences) - 1, -abs(differences.mean()) / error))


def _standard_error(values: np.ndarray) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values)))
