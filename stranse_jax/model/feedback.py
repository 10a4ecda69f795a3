"""Learning from reviewed suggestions: those like rejected ones fall, and those like accepted ones rise.

For each relation, a Gaussian process adds an offset to the log odds of its suggestions. Two triples are alike
if both their heads and their tails have like vectors. Scores and ranks do not change.
"""

from __future__ import annotations

import dataclasses
import weakref
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from stranse_jax import tiling
from stranse_jax.graph.graph import NO_TRIPLES
from stranse_jax.graph.keys import HEAD, RELATION, TAIL, among
from stranse_jax.graph.relabel import translated
from stranse_jax.model.additive import sigmoid

if TYPE_CHECKING:
    from stranse_jax.model.model import Model

MOST_VERDICTS = 1000
"""So many of a relation's latest verdicts count."""

_VARIANCE, _SHARPNESS = 0.3, 2.0
_VARIANCE_OF_REVIEWER = 4.0
_NEWTON_STEPS = 12
_HEADS_AT_ONCE = 256
_FITTED: weakref.WeakKeyDictionary[Model, dict[int, np.ndarray]] = weakref.WeakKeyDictionary()


class Verdicts(NamedTuple):
    """Reviewed suggestions, oldest first.

    Attributes:
        log_odds: What each had when it was reviewed, before any offset.
        accepted: 1 for yes and 0 for no.
    """

    triples: np.ndarray
    log_odds: np.ndarray
    accepted: np.ndarray

    def renumbered(self, entities: np.ndarray, relations: np.ndarray) -> Verdicts:
        """With these new ids, and without the triples that have one of −1."""
        triples = translated(self.triples, entities, relations)
        return self._replace(triples=triples).take(triples.min(axis=1) >= 0)

    def take(self, rows: np.ndarray) -> Verdicts:
        return Verdicts(*(column[rows] for column in self))


NO_VERDICTS = Verdicts(NO_TRIPLES, np.empty(0, np.float32), np.empty(0, np.int32))


def with_verdicts(model: Model, before: Model, accepted: np.ndarray, rejected: np.ndarray) -> Model:
    """The model with verdicts on triples that `before`, which has the same ids, could have suggested.

    They replace any earlier ones to the contrary.
    """
    from stranse_jax.model import backtest

    triples = np.concatenate([accepted, rejected])
    is_new = before.graph.seen_in_train(triples) & ~among(triples, before.graph.known())
    old = before.verdicts
    old = old.take(~np.where(old.accepted, among(old.triples, rejected), among(old.triples, accepted)))
    is_new &= ~among(triples, old.triples)
    if not (is_new.any() and backtest.has_probabilities(before)):
        return dataclasses.replace(model, verdicts=old)
    is_accepted, triples = (np.arange(len(triples)) < len(accepted))[is_new], triples[is_new]
    unreviewed = before.annotated(verdicts=NO_VERDICTS)
    chances = backtest.of_triples(unreviewed, triples, before.predictor.score_triples(triples))
    chances = np.clip(chances, 1e-4, 1 - 1e-4)
    new = triples, np.log(chances / (1 - chances)).astype(np.float32), is_accepted.astype(np.int32)
    return dataclasses.replace(model, verdicts=Verdicts(*map(np.concatenate, zip(old, new, strict=True))))


def offsets(model: Model, relation: int, triples: np.ndarray) -> np.ndarray:
    """What the verdicts on a relation add to the log odds of some of its triples."""
    rows = np.flatnonzero(model.verdicts.triples[:, RELATION] == relation)[-MOST_VERDICTS:]
    found = np.zeros(len(triples))
    if not len(rows):
        return found
    reviewed, vectors, fitted = (
        model.verdicts.take(rows),
        model.entity_vectors(),
        _FITTED.setdefault(model, {}),
    )

    def likeness(end: int, entities: np.ndarray) -> np.ndarray:
        return _likeness(vectors, entities, reviewed.triples[:, end])

    if relation not in fitted:
        by_head, by_tail = (likeness(end, reviewed.triples[:, end]) for end in (HEAD, TAIL))
        fitted[relation] = _VARIANCE * _weights(_VARIANCE * by_head * by_tail, reviewed)
    weights = fitted[relation].astype(np.float32)
    for _, own in tiling.groups(np.unique(triples[:, HEAD], return_inverse=True)[1] // _HEADS_AT_ONCE):
        (heads, across), (tails, down) = (
            np.unique(triples[own, x], return_inverse=True) for x in (HEAD, TAIL)
        )
        found[own] = ((likeness(HEAD, heads) * weights) @ likeness(TAIL, tails).T)[across, down]
    return found


def _likeness(vectors: np.ndarray, entities: np.ndarray, reviewed: np.ndarray) -> np.ndarray:
    """[entities, reviewed], at most 1. Vectors lose what the reviewed ones share, such as their kind."""
    theirs = vectors[np.unique(reviewed)]
    centred = (vectors[x] - theirs.sum(axis=0) / (len(theirs) + 1) for x in (entities, reviewed))
    first, second = (x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-12) for x in centred)
    return np.exp(_SHARPNESS * (first @ second.T - 1))


def _weights(kernel: np.ndarray, reviewed: Verdicts) -> np.ndarray:
    """Newton's method for the likeliest offsets, which are `kernel @ weights`.

    A reviewer who says yes more or less often than the odds do tells nothing about which suggestions are
    better. So where there are verdicts of both kinds, a constant takes that up, and is then dropped.
    """
    kernel = kernel + (_VARIANCE_OF_REVIEWER if np.ptp(reviewed.accepted) else 0)
    weights = np.zeros(len(kernel))
    for step in range(_NEWTON_STEPS):
        chances = sigmoid(reviewed.log_odds + kernel @ weights)
        curvature = np.maximum(chances * (1 - chances), 0.25 / (step + 1))
        slope = reviewed.accepted - chances - weights
        weights += np.linalg.solve(np.eye(len(kernel)) + curvature[:, None] * kernel, slope)
    return weights
