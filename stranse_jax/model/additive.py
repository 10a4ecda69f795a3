"""Additive logistic regression, for rare hits among many examples.

    log odds = gain[group] · Σ rising curves + Σ other curves + offset[group]

There is one curve for each feature. It is piecewise linear between knots, and flat beyond them.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

Features = Mapping[str, np.ndarray]
Curves = dict[str, list[list[float]]]
"""For each feature, the knots of its curve and the values there."""

_QUANTILES = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97)
_VARIANCES = {"intercept": 100.0, "step": 1.0, "offset": 0.5, "log_gain": 0.05}
_PILOT_MISSES, _MISSES = 4000, 12_000


class Examples(NamedTuple):
    """Rows to learn from.

    Attributes:
        rising: The features whose curves must not fall.
        groups: A number from 0 for each row.
        weights: How many examples each row stands for.
    """

    rising: Features
    others: Features
    groups: np.ndarray
    hits: np.ndarray
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> "Examples":
        rising, others = ({name: x[rows] for name, x in each.items()} for each in (self.rising, self.others))
        return Examples(rising, others, self.groups[rows], self.hits[rows], self.weights[rows])


def log_odds(curves: Curves, rising: Features, others: Features, by_group: np.ndarray) -> np.ndarray:
    """The formula above. `by_group` is [rows, 2]: the offset and the gain of each row's group."""
    sums = [
        sum(np.interp(x, curves[name][0], curves[name][1]) for name, x in each.items())
        for each in (rising, others)
    ]
    return by_group[:, 1] * sums[0] + sums[1] + by_group[:, 0]


def sigmoid(x: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -x))


def fit(examples: Examples, groups: int, observed: float) -> tuple[Curves, np.ndarray]:
    """The curves, and [groups, 2] offsets and gains, that are most probable under normal priors.

    Only the share `observed` of the true examples is marked as a hit, at random (Elkan and Noto, 2008), so
    `P(hit) = observed · σ(log odds)`. A first fit on a few misses shows which ones the second should see.
    """
    if np.count_nonzero(~examples.hits) <= _MISSES:
        return _fit(examples, groups, observed)
    pilot = _fit(_thinned(examples, np.ones(len(examples.hits)), _PILOT_MISSES), groups, observed)
    likely = sigmoid(log_odds(pilot[0], examples.rising, examples.others, pilot[1][examples.groups]))
    importance = examples.weights * likely
    return _fit(_thinned(examples, importance + importance.mean() / 4, _MISSES), groups, observed)


def _thinned(examples: Examples, importance: np.ndarray, misses: int) -> Examples:
    """All hits, and up to about so many misses, drawn by importance and weighted to stand for the others."""
    rates = np.where(examples.hits, 1, np.minimum(misses * importance / importance[~examples.hits].sum(), 1))
    drawn = np.random.default_rng(0).random(len(rates)) < rates
    return examples._replace(weights=examples.weights / rates).take(drawn)


def _fit(examples: Examples, n_groups: int, observed: float) -> tuple[Curves, np.ndarray]:
    import scipy.optimize

    features, (groups, hits, weights) = {**examples.rising, **examples.others}, examples[2:]
    knots = {name: _knots(values, hits) for name, values in features.items()}
    # A ramp goes from 0 to 1 between two knots, so its coefficient is the curve's step there.
    ramps = np.vstack(
        [(features[name] - x[:-1, None]) / np.diff(x)[:, None] for name, x in knots.items()]
    ).clip(0, 1)
    # Curves are 0 where the hits are, on average. A gain then leaves the level of the log odds alone.
    centres = ramps[:, hits if hits.any() else ~hits].mean(axis=1)
    ramps = (ramps - centres[:, None]).astype(np.float32)
    rising = sum(len(knots[name]) - 1 for name in examples.rising)
    sizes = [1, len(ramps), n_groups, n_groups]
    variances, cuts = np.repeat(list(_VARIANCES.values()), sizes), np.cumsum(sizes)[:-1]
    # In these units the loss curves alike in all directions, and the search takes far fewer steps.
    counts = np.bincount(groups[hits], minlength=n_groups)
    units = 1 / np.sqrt(np.r_[hits.sum(), (ramps[:, hits] ** 2).sum(axis=1), counts, counts] + 1 / variances)

    def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        unknowns = units * scaled
        intercept, steps, offsets, log_gains = np.split(unknowns, cuts)
        gains, steps = np.exp(log_gains.clip(-5, 5))[groups], steps.astype(np.float32)
        gained = gains * np.einsum("i,ij", steps[:rising], ramps[:rising])
        logits = gained + np.einsum("i,ij", steps[rising:], ramps[rising:]) + (intercept + offsets)[groups]
        true = 1 / (1 + np.exp(-logits.clip(-30, 30)))
        likelihood = np.where(hits, observed * true, 1 - observed * true)
        errors = np.where(hits, -weights, weights) * observed * true * (1 - true) / likelihood
        gradient = np.r_[
            errors.sum(),
            np.einsum("ij,j", ramps[:rising], (errors * gains).astype(np.float32)),
            np.einsum("ij,j", ramps[rising:], errors.astype(np.float32)),
            np.bincount(groups, errors, n_groups),
            np.bincount(groups, errors * gained, n_groups),
        ]
        penalty = np.sum(unknowns**2 / variances) / 2
        return penalty - np.sum(weights * np.log(likelihood)), units * (gradient + unknowns / variances)

    start, lowest = np.zeros(len(units)), np.full(len(units), -np.inf)
    start[0], lowest[1 : 1 + rising] = np.log((weights[hits].sum() + 0.5) / weights.sum()) / units[0], 0
    bounds = scipy.optimize.Bounds(lowest, np.inf)
    found = scipy.optimize.minimize(loss, start, jac=True, bounds=bounds, options={"ftol": 1e-5})
    intercept, steps, offsets, log_gains = np.split(units * found.x, cuts)

    curves, first = {}, 0
    for name, x in knots.items():
        own = slice(first, first := first + len(x) - 1)
        curves[name] = [
            x.tolist(),
            (np.append(0, np.cumsum(steps[own])) - centres[own] @ steps[own]).tolist(),
        ]
    return curves, np.stack([intercept + offsets, np.exp(log_gains)], axis=1)


def _knots(values: np.ndarray, hits: np.ndarray) -> np.ndarray:
    """The ends of the values' range, and quantiles among the hits, since detail matters where those are."""
    inner = np.quantile(values[hits], _QUANTILES) if hits.any() else values[:0]
    return np.unique(np.r_[values.min(), inner, values.max()])
