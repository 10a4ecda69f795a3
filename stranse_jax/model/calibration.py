"""Telling facts from corrupted facts by their scores: Platt scaling and thresholds, learnt from valid."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import numpy as np

from stranse_jax import tiling
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.graph.keys import HEAD, RELATION, TAIL
from stranse_jax.model.additive import sigmoid

if TYPE_CHECKING:
    from stranse_jax.model.model import Model

LEAST_EXAMPLES = 50
"""The true validation triples, and the false ones, below which nothing is calibrated."""

TOO_FEW = f"that takes {LEAST_EXAMPLES} true validation triples and as many false ones"

_LEAST_PER_RELATION = 10
_DRAWS = 8


@dataclasses.dataclass(frozen=True)
class Calibration:
    """What scores mean, as learnt from validation triples. The lists go by relation.

    Attributes:
        slope, intercepts: A triple's probability is `σ(slope · score + intercepts[relation])`.
        thresholds: A triple is classed as true from this score up.
        negatives: Where the false triples came from: "given" in the data, or "sampled".
        true_share: The share of the examples that were true, which the probability assumes.
    """

    slope: float
    intercepts: list[float]
    thresholds: list[float]
    negatives: str
    true_share: float = 0.5


def examples(model: Model, split: str, known: Answers | None = None) -> tuple[np.ndarray, np.ndarray, str]:
    """A split's trained triples, whether each is true, and if the false ones are "given" or "sampled".

    Args:
        known: The facts that must not be sampled as false. By default, those of all splits.
    """
    known = known or model.known[Side.TAIL]
    true = _trained(model, model.graph.splits[split])
    given = _trained(model, model.graph.false.get(split, true[:0]))
    false, source = (
        (given, "given")
        if len(given) >= LEAST_EXAMPLES
        else (_corrupted(model.graph.train, true, known), "sampled")
    )
    return np.concatenate([true, false]), np.arange(len(true) + len(false)) < len(true), source


def calibrate(model: Model) -> Calibration | None:
    """None where the validation triples are too few. Test has no part in it."""
    graph = model.graph
    known = Answers(np.concatenate([graph.train, graph.splits["valid"]]), Side.TAIL, len(graph.entities))
    triples, truth, source = examples(model, "valid", known)
    if min(np.count_nonzero(truth), np.count_nonzero(~truth)) < LEAST_EXAMPLES:
        return None
    scores = model.predictor.score_triples(triples).astype(float)
    relations, count = triples[:, RELATION], len(model.graph.relations)
    slope, intercepts = _logistic_regression(scores, truth, relations, count)
    # A rare relation is cut where its probability is a half, since that draws on all relations.
    thresholds = -intercepts / slope
    for relation, rows in tiling.groups(relations):
        if min(np.count_nonzero(truth[rows]), np.count_nonzero(~truth[rows])) >= _LEAST_PER_RELATION:
            thresholds[relation] = best_threshold(scores[rows], truth[rows])
    return Calibration(slope, intercepts.tolist(), thresholds.tolist(), source, float(truth.mean()))


def probabilities(
    calibration: Calibration, relations: np.ndarray, scores: np.ndarray, prior: float | None = None
) -> np.ndarray:
    """The probability of being true, in a mix whose true share is `prior`, or else that of valid."""
    log_odds = calibration.slope * scores.astype(float) + np.array(calibration.intercepts)[relations]
    if prior is not None:
        log_odds += np.log(prior / (1 - prior)) - np.log(
            calibration.true_share / (1 - calibration.true_share)
        )
    return sigmoid(log_odds)


def verdicts(calibration: Calibration, relations: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Whether each score reaches its relation's threshold."""
    return scores >= np.array(calibration.thresholds)[relations]


def best_threshold(scores: np.ndarray, truth: np.ndarray) -> float:
    """The cut that classes most triples rightly, midway between two scores.

    >>> best_threshold(np.array([1.0, 2.0, 4.0, 5.0]), np.array([False, False, True, True]))
    3.0
    """
    values, places = np.unique(scores, return_inverse=True)
    gains = np.append(0, np.cumsum(np.bincount(places, np.where(truth, -1, 1))))
    edges = np.concatenate([values[:1] - 1, values, values[-1:] + 1])
    return float(edges[gains.argmax() : gains.argmax() + 2].mean())


def _trained(model: Model, triples: np.ndarray) -> np.ndarray:
    return triples[model.graph.seen_in_train(triples)]


def _corrupted(train: np.ndarray, true: np.ndarray, known: Answers) -> np.ndarray:
    """A false triple for each true one, where a few draws find one. It takes a head or a tail from another
    training triple of the relation, so that it is of the right kind and no easy case."""
    rng = np.random.default_rng(0)
    first, last = (np.searchsorted(train[:, RELATION], true[:, RELATION], side) for side in ("left", "right"))
    false, pending = true.copy(), np.arange(len(true))
    for _ in range(_DRAWS):
        columns = rng.choice([HEAD, TAIL], len(pending))
        false[pending] = true[pending]
        false[pending, columns] = train[rng.integers(first[pending], last[pending]), columns]
        pending = pending[known.has(false[pending])]
    return np.delete(false, pending, axis=0)


def _logistic_regression(
    scores: np.ndarray, truth: np.ndarray, relations: np.ndarray, count: int
) -> tuple[float, np.ndarray]:
    """Platt scaling, with an offset per relation under a unit normal prior. The slope is positive."""
    import scipy.optimize

    centre, scale = scores.mean(), scores.std() or 1.0
    x = (scores - centre) / scale
    true, false = np.count_nonzero(truth), np.count_nonzero(~truth)
    targets = np.where(truth, (true + 1) / (true + 2), 1 / (false + 2))
    # In these units the loss curves alike in all directions, and the search takes far fewer steps.
    units = 1 / np.sqrt(np.r_[len(x), len(x), np.bincount(relations, minlength=count)] / 8 + 1)

    def loss(steps: np.ndarray) -> tuple[float, np.ndarray]:
        weights = units * steps
        offsets = weights[2:]
        logits = weights[0] * x + weights[1] + offsets[relations]
        softplus = np.logaddexp(0, logits)
        errors = np.exp(logits - softplus) - targets
        slopes = np.r_[np.sum(errors * x), errors.sum(), np.bincount(relations, errors, count) + offsets]
        return np.sum(softplus - targets * logits) + np.sum(offsets**2) / 2, units * slopes

    bounds, start = [(1e-6 / units[0], None)] + [(None, None)] * (count + 1), np.zeros(count + 2)
    slope, intercept, *offsets = units * scipy.optimize.minimize(loss, start, jac=True, bounds=bounds).x
    return float(slope / scale), intercept + np.array(offsets) - slope * centre / scale
