"""Scores for the user's own list of triples."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from stranse_jax.errors import UserError
from stranse_jax.graph.answers import Side
from stranse_jax.graph.keys import RELATION
from stranse_jax.io.header_synonyms import ROLES
from stranse_jax.io.read import read_triples
from stranse_jax.model import backtest, calibration, labels
from stranse_jax.progress import log

if TYPE_CHECKING:
    from stranse_jax.model.model import Model

_FALSE = "known to be false"


def score(model: Model, triples: Any, *, prior: float | None = None, **reading: Any) -> pa.Table:
    """One row for each triple of a file or table, in order.

    The columns are head, relation, tail, score, probability, predicted (true or false), known (a fact of any
    split) and note, which says why any of the others is null, and if the triple is known to be false.

    Args:
        prior: The share of the triples that is true, if they are a mix of facts and corrupted facts, as in a
            classification benchmark. Without it, a triple has the probability that `predict` would give it.
        reading: How to read the file: the fields of `ReadOptions`.
    """
    if prior is not None and not 0 < prior < 1:
        raise UserError(f"prior must lie strictly between 0 and 1, not {prior}")
    table = read_triples(triples, known=model.graph.entities, **reading).select(ROLES)
    ids, notes = labels.resolve(model, table)
    usable = notes == ""
    scores, probability = np.zeros(len(ids), np.float32), np.zeros(len(ids))
    scores[usable] = model.predictor.score_triples(ids[usable])
    if model.calibration is None:
        predicted, is_calibrated = np.zeros(len(ids), bool), np.zeros(len(ids), bool)
        notes[usable] = f"no probability: {calibration.TOO_FEW}"
    else:
        predicted, is_calibrated = calibration.verdicts(model.calibration, ids[:, RELATION], scores), usable
        probability[usable] = _probabilities(model, ids[usable], scores[usable], prior)
    has_ids = (ids >= 0).all(axis=1)
    is_false = has_ids & model.known_false[Side.TAIL].has(ids)
    notes[is_false] = np.where(notes[is_false] == "", _FALSE, f"{_FALSE}; " + notes[is_false])
    return pa.table(
        {
            **{role: table[role] for role in ROLES},
            "score": pa.array(scores, mask=~usable),
            "probability": pa.array(probability, mask=~is_calibrated),
            "predicted": pa.array(predicted, mask=~is_calibrated),
            "known": has_ids & model.known[Side.TAIL].has(ids),
            "note": pa.array(notes, pa.string(), mask=notes == ""),
        }
    )


def _probabilities(model: Model, triples: np.ndarray, scores: np.ndarray, prior: float | None) -> np.ndarray:
    assert model.calibration
    if prior is None and backtest.has_probabilities(model):
        return backtest.of_triples(model, triples, scores)
    if prior is None:
        log.warning("the probabilities hold only if about half of the triples are true: %s", backtest.ABSENT)
    return calibration.probabilities(model.calibration, triples[:, RELATION], scores, prior)
