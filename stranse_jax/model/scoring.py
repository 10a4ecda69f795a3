"""Scores for the user's own list of triples."""

from typing import Any

import numpy as np
import pyarrow as pa

from stranse_jax.graph.answers import Side
from stranse_jax.graph.keys import RELATION
from stranse_jax.io.header_synonyms import ROLES
from stranse_jax.io.read import read_triples
from stranse_jax.model import calibration, labels
from stranse_jax.model.trained import Trained

_FALSE = "known to be false"
_UNCALIBRATED = (
    f"no probability: that takes {calibration.LEAST_EXAMPLES} true validation triples and as many false ones"
)


def score(model: Trained, triples: Any, **reading: Any) -> pa.Table:
    """One row for each triple of a file or table, in order.

    The columns are head, relation, tail, score, probability, predicted (true or false), known (a fact of any
    split) and note, which says why any of the others is null.
    """
    table = read_triples(triples, **reading).select(ROLES)
    ids, notes = labels.resolve(model, table)
    unscored = notes != ""
    scores = np.zeros(len(ids), np.float32)
    scores[~unscored] = model.predictor.score_triples(ids[~unscored])
    if model.calibration is None:
        probability, predicted = pa.nulls(len(ids), pa.float64()), pa.nulls(len(ids), pa.bool_())
        notes[~unscored] = _UNCALIBRATED
    else:
        arguments = (model.calibration, ids[:, RELATION], scores)
        probability = pa.array(calibration.probabilities(*arguments), mask=unscored)
        predicted = pa.array(calibration.verdicts(*arguments), mask=unscored)
    is_false = (ids >= 0).all(axis=1) & model.known_false[Side.TAIL].has(ids)
    notes[is_false] = np.where(notes[is_false] == "", _FALSE, f"{_FALSE}; " + notes[is_false])
    return pa.table(
        {
            **{role: table[role] for role in ROLES},
            "score": pa.array(scores, mask=unscored),
            "probability": probability,
            "predicted": predicted,
            "known": (ids >= 0).all(axis=1) & model.known[Side.TAIL].has(ids),
            "note": pa.array(notes, pa.string(), mask=notes == ""),
        }
    )
