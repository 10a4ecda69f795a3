"""The probability of a suggestion: of the suggestions that get p, a share p are facts that train lacks.

It is a function of the suggestion's score, of how that stands to its query's best scores, and of what train
says about the query. Within one query it never falls as the score rises, unless verdicts have moved it.
`fitting.py` learns it from valid, and `feedback.py` from verdicts.
"""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np

from stranse_jax import tiling
from stranse_jax.evaluation.scores import Hidden
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import HEAD, RELATION, TAIL
from stranse_jax.model import additive, feedback

if TYPE_CHECKING:
    from stranse_jax.model.model import Model

LIST = 20
"""How many of a query's suggestions the back-test looks at."""

MISSING = 0.2
"""The share of the true facts that a probability takes to be missing from train."""

GROUPS = 2 * len(Side)
"""The groups of a relation's queries: for each side, anchors without answers in train and those with some."""

ABSENT = "this model was saved without a back-test; the command that trained it, run again, adds one"

_MOST_ENTITIES = 100_000
_PLACES = (1, 2, 5, LIST)


@dataclasses.dataclass(frozen=True)
class Backtest:
    """What a model's suggestions for validation queries showed. All of it is plain JSON.

    Attributes:
        verdict: Whether the model is better than popularity, over all relations.
        relations: By label, the entries of `relation_verdicts`.
        suggestion: The `additive` model of a suggestion's log odds: its "curves", and the offsets and gains
            of "relations" by label, with the "usual" ones. None where validation triples were too few.
        query: The same for a query's first suggestion, before any score is known.
        shift: What takes log odds from the share of facts that was held out to `MISSING`.
    """

    verdict: str
    relations: dict[str, Any]
    suggestion: dict[str, Any] | None = None
    query: dict[str, Any] | None = None
    shift: float = 0.0


def odds_factor(train: int, held_out: int) -> float:
    """By how much the odds of every suggestion would rise if `MISSING` of the facts had been held out."""
    return MISSING / (1 - MISSING) * train / held_out


def share_missing(graph: Graph, share_in_test: np.ndarray) -> np.ndarray:
    """The share of some suggestions that are missing facts, as a probability means it, from that in test."""
    held_out = len(graph.splits["valid"]) + len(graph.splits["test"])
    share = np.minimum(share_in_test * held_out / len(graph.splits["test"]), 1)
    factor = odds_factor(len(graph.train), held_out)
    return factor * share / (factor * share + 1 - share)


def has_probabilities(model: Model) -> bool:
    return model.backtest is not None and model.backtest.suggestion is not None


def reads_lists(model: Model) -> bool:
    """Whether a probability needs its query's best scores. On a large graph, those cost too much."""
    return len(model.trained_entities) <= _MOST_ENTITIES


def hiding_train(model: Model, relation: int, side: Side) -> Hidden:
    """Leaves out what train has, and the anchor itself unless train has a loop of the relation."""
    facts = model.query_features.facts(relation)
    known, has_loops = (
        Answers(facts, side, len(model.graph.entities)),
        (facts[:, HEAD] == facts[:, TAIL]).any(),
    )

    def hidden(anchors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows, answers = known.of(np.full(len(anchors), relation), anchors)
        return (rows, answers) if has_loops else (np.r_[rows, : len(anchors)], np.r_[answers, anchors])

    return hidden


def suggestions(
    model: Model, relation: int, side: Side, anchors: np.ndarray, top: int = LIST
) -> tuple[np.ndarray, np.ndarray]:
    """[anchors, top]: the best answers that train lacks, and their scores. Held-out facts are among them."""
    hidden = hiding_train(model, relation, side)
    return model.predictor.best_answers(relation, side, anchors, model.trained_entities, hidden, top)


def listed(
    relation: int, side: Side, anchors: np.ndarray, answers: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Lists of answers laid end to end: each one's position among the anchors, its triple and its score."""
    queries, places = np.nonzero(scores > -np.inf)
    triples = np.full((len(queries), 3), relation, np.int32)
    triples[:, side.anchor], triples[:, side.answer] = anchors[queries], answers[queries, places]
    return queries, triples, scores[queries, places]


def landmarks(best: np.ndarray) -> np.ndarray:
    """[queries, 4]: the scores at a few places of each list of `suggestions`, or its last if it is short."""
    lengths = np.count_nonzero(best > -np.inf, axis=1)[:, None]
    marks = np.take_along_axis(best, np.minimum(_PLACES, np.maximum(lengths, 1)) - 1, axis=1)
    return np.where(lengths > 0, marks, 0).astype(float)


def score_features(scores: np.ndarray, marks: np.ndarray | None) -> dict[str, np.ndarray]:
    """Each score, and its lead over each of its query's `landmarks`."""
    leads = (
        {} if marks is None else {f"lead_{place}": scores - marks[:, i] for i, place in enumerate(_PLACES)}
    )
    return {"score": scores, **leads}


def groups(features: additive.Features) -> np.ndarray:
    """Which of its relation's `GROUPS` each query is in."""
    return (2 * features["side"] + (features["answers"] > 0)).astype(int)


def probabilities(
    model: Model,
    relation: int,
    side: Side,
    anchors: np.ndarray,
    queries: np.ndarray,
    triples: np.ndarray,
    scores: np.ndarray,
    best: np.ndarray | None = None,
) -> np.ndarray:
    """The probability of some answers to queries of one relation.

    Args:
        queries, triples, scores: The answers, as `listed` gives them.
        best: The scores of the anchors' `suggestions`, if they are at hand.
    """
    backtest, calibration = model.backtest, model.calibration
    assert backtest
    assert backtest.suggestion
    assert calibration
    marks, lowest = None, backtest.suggestion["curves"]["score"][0][0]
    if reads_lists(model):
        marks = landmarks(suggestions(model, relation, side, anchors)[1] if best is None else best)[queries]
        lowest = marks[:, -1]
    features = {name: x[queries] for name, x in model.query_features.of(relation, side, anchors).items()}
    clipped = np.maximum(scores.astype(float), lowest)
    log_odds = _log_odds(model, backtest.suggestion, relation, score_features(clipped, marks), features)
    log_odds += feedback.offsets(model, relation, triples)
    # Below the lists that were back-tested, the odds fall as fast as those of true against false triples do.
    return additive.sigmoid(log_odds + backtest.shift - calibration.slope * (clipped - scores))


def of_triples(model: Model, triples: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The probability of each triple, as an answer to the query for its tail."""
    found = np.empty(len(triples))
    for relation, rows in tiling.groups(triples[:, RELATION]):
        heads, queries = np.unique(triples[rows, HEAD], return_inverse=True)
        found[rows] = probabilities(model, relation, Side.TAIL, heads, queries, triples[rows], scores[rows])
    return found


def promise(model: Model, relation: int, heads: np.ndarray) -> np.ndarray:
    """For each head, the log odds that its first suggestion is a missing fact, without scoring anything."""
    assert model.backtest
    assert model.backtest.query
    return _log_odds(
        model, model.backtest.query, relation, {}, model.query_features.of(relation, Side.TAIL, heads)
    )


def _log_odds(
    model: Model, fitted: dict[str, Any], relation: int, rising: additive.Features, others: additive.Features
) -> np.ndarray:
    by_group = fitted["relations"].get(model.graph.relations.labels[relation].as_py(), fitted["usual"])
    return additive.log_odds(fitted["curves"], rising, others, np.array(by_group)[groups(others)])
