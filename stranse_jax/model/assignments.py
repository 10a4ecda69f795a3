"""The best assignment to the variables of a tree of patterns, for each value of its root.

An assignment's score is the product of its facts' chances, in which a known fact counts 1. The best is found
from the leaves up, with a maximum over each variable (Bai et al., "Answering Complex Logical Queries on
Knowledge Graphs via Query Computation Tree Optimization", ICML 2023).

Every known fact is followed. Facts are predicted only from a beam of each variable's values, so a pattern
costs one pass over its relation's facts and `beam` queries, whatever hubs it meets.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from stranse_jax.graph.answers import Side
from stranse_jax.model import backtest
from stranse_jax.model.additive import sigmoid
from stranse_jax.model.search import Search

if TYPE_CHECKING:
    from stranse_jax.model.model import Model

BEAM = 64
MOST_CHANCE = 0.9999
"""No predicted fact counts for more, so that only a proof scores 1."""

_PREDICTED_AT_ONCE = 1 << 16


class Step(NamedTuple):
    """A pattern, as the query that leads toward the root.

    Attributes:
        anchor: A variable's name, or an entity.
        answer: The variable that stands on `side`.
    """

    anchor: str | int
    relation: int
    side: Side
    answer: str


class Assignments(NamedTuple):
    """The outcome of `best_assignments`.

    Attributes:
        scores: For each entity, the score of its best assignment as the root, or 0 if none was found.
        anchors, chances: For each step and each entity as its answer, the best anchor and its fact's chance.
    """

    steps: Sequence[Step]
    scores: np.ndarray
    anchors: list[np.ndarray]
    chances: list[np.ndarray]

    def of(self, roots: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
        """For these roots: each variable's entities, [steps, roots, 3] facts, and [steps, roots] chances."""
        values = {self.steps[0].answer: roots}
        facts, chances = np.empty((len(self.steps), len(roots), 3), np.int32), []
        for number, (anchor, relation, side, answer) in enumerate(self.steps):
            answers = values[answer]
            anchors = self.anchors[number][answers]
            facts[number] = relation
            facts[number, :, side.answer], facts[number, :, side.anchor] = answers, anchors
            chances.append(self.chances[number][answers])
            if isinstance(anchor, str):
                values[anchor] = anchors
        return values, facts, np.array(chances)


def default_beam(entities: int) -> int:
    """All entities, where every pair of them can be predicted at once. The search is then exact.

    >>> default_beam(256), default_beam(257)
    (256, 64)
    """
    return entities if entities**2 <= _PREDICTED_AT_ONCE else BEAM


def best_assignments(model: Model, steps: Sequence[Step], beam: int) -> Assignments:
    """Searches a tree whose steps are listed from the root outward."""
    entities = len(model.graph.entities)
    scores: dict[str | int, np.ndarray] = {}
    anchors, chances = [], []
    for step in reversed(steps):
        if isinstance(step.anchor, str):
            below = scores.pop(step.anchor, np.ones(entities))
        else:
            below = (np.arange(entities) == step.anchor).astype(float)
        best, anchor, chance = (
            np.zeros(entities),
            np.zeros(entities, np.int32),
            np.zeros(entities, np.float32),
        )
        for sources, answers, own in _facts(model, step, below, beam):
            through = below[sources] * own
            earlier = best[answers]
            np.maximum.at(best, answers, through)
            won = np.flatnonzero((through == best[answers]) & (through > earlier))
            won = won[np.unique(answers[won], return_index=True)[1]]
            anchor[answers[won]], chance[answers[won]] = sources[won], own[won]
        scores[step.answer] = scores.get(step.answer, 1) * best
        anchors.append(anchor)
        chances.append(chance)
    return Assignments(steps, scores[steps[0].answer], anchors[::-1], chances[::-1])


def _facts(
    model: Model, step: Step, below: np.ndarray, beam: int
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Known facts and then predicted ones, from the anchors that score: anchors, answers and chances."""
    _, relation, side, _ = step
    anchors = np.flatnonzero(below)
    rows, answers = model.known[side].of(np.full(len(anchors), relation), anchors)
    yield anchors[rows], answers, np.ones(len(rows))

    anchors = anchors[model.is_trained["entity"][anchors]]
    if not (beam and len(anchors) and model.is_trained["relation"][relation]):
        return
    # A hub leaves thousands of anchors tied at 1. Those likeliest to lack an answer go first.
    lacking = sigmoid(model.query_features.of(relation, side, anchors)["expected"])
    order = np.argsort(-below[anchors] * lacking, kind="stable")[:beam]
    size = max(BEAM, _PREDICTED_AT_ONCE // len(below))
    for start in range(0, len(order), size):
        some = order[start : start + size]
        queries = np.full((len(some), 3), relation)
        queries[:, side.anchor], queries[:, side.answer] = anchors[some], -1
        lists = Search(model, _PREDICTED_AT_ONCE // len(some), False, None, 0).answer(queries)
        if backtest.has_probabilities(model):
            chances = [found.probabilities for found in lists]
        else:
            chances = [
                x / np.arange(2, len(found.scores) + 2) for x, found in zip(lacking[some], lists, strict=True)
            ]
        facts = np.concatenate([found.triples for found in lists])
        yield facts[:, side.anchor], facts[:, side.answer], np.minimum(np.concatenate(chances), MOST_CHANCE)
