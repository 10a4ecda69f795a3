"""What a mistyped label may have meant."""

import difflib
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stranse_jax.graph.arrow import take, to_numpy

_SHORTLIST = 300
_PIECES = 8
_LIKENESS = 0.6


def near_matches(text: str, columns: Sequence[pa.Array], limit: int = 3) -> list[str]:
    """The texts of `columns` that are most like `text` or contain it, whatever their case. Best first."""
    if not text:
        return []
    query = text.lower()
    candidates = {candidate for column in columns for candidate in _shortlist(query, column.drop_null())}
    likeness = {candidate: _likeness(query, candidate.lower()) for candidate in sorted(candidates)}
    best = sorted(likeness, key=likeness.__getitem__, reverse=True)[:limit]
    return [candidate for candidate in best if likeness[candidate] >= _LIKENESS]


def _likeness(query: str, candidate: str) -> float:
    ratio = difflib.SequenceMatcher(None, query, candidate).ratio()
    return _LIKENESS + (1 - _LIKENESS) * ratio if query in candidate else ratio


def _shortlist(query: str, column: pa.Array) -> list[str]:
    """The texts that hold most pieces of the query; among equals, those nearest to it in length."""
    if len(column) <= _SHORTLIST:
        return column.to_pylist()
    lowered = pc.utf8_lower(column)
    size = max(2, -(-len(query) // _PIECES) + 1)
    pieces = {query, *(query[start : start + size] for start in range(0, len(query) - 1, size - 1))}
    score = 1 / (2 + np.abs(to_numpy(pc.utf8_length(column)) - len(query)))
    for piece in sorted(pieces):
        score += to_numpy(pc.match_substring(lowered, piece))
    return take(column, np.argpartition(-score, _SHORTLIST)[:_SHORTLIST]).to_pylist()
