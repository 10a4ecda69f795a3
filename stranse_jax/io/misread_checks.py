"""Signs that a file without a known header was misread. Sure signs are errors, and weak ones warnings."""

import numpy as np
import pyarrow.compute as pc

from stranse_jax.errors import UserError
from stranse_jax.graph.arrow import take
from stranse_jax.graph.keys import HEAD, RELATION, TAIL
from stranse_jax.io.header_synonyms import ROLES, candidates
from stranse_jax.io.read import Facts
from stranse_jax.progress import log

_ENOUGH_ROWS = 12
_SAMPLE_ROWS = 20_000
_AS_IT_STANDS = "--columns=head,relation,tail"


def check_header(facts: Facts, triples: np.ndarray) -> None:
    """A first row that shares no label with any other row, where all others do, is an unknown header."""
    relations = triples[:, RELATION]
    if facts.headed or len(triples) < 3 or (relations[1:] == relations[0]).any():
        return
    ends = triples[:, [HEAD, TAIL]]
    alone = (np.bincount(relations)[relations] == 1) & (np.bincount(ends.ravel())[ends] == 1).all(axis=1)
    first = facts.row(0)
    worded = _has_header_words(first)
    if not alone[0] or (alone[1:].any() and not worded):
        return
    doubt = facts.origin.error(
        0,
        f"{first} shares no label with the other rows, so it looks like a header; if it is one, list its "
        f"words for head, relation and tail in --columns, as in --columns={','.join(first)!r}"
        + ("" if facts.settled else f"; if it is a fact, give {_AS_IT_STANDS}"),
    )
    _raise_or_warn(doubt, sure=not facts.settled and (worded or len(triples) >= _ENOUGH_ROWS))


def check_relation_column(facts: Facts) -> None:
    """Relations are few and are not entities, so a middle column that is otherwise holds entities."""
    if facts.settled or not len(facts.table):
        return
    rows = np.unique(np.linspace(0, len(facts.table) - 1, _SAMPLE_ROWS).astype(int))
    head, middle, tail = (set(pc.unique(take(facts.table[role], rows)).to_pylist()) for role in ROLES)
    for side, suspect, other, order, many in (
        ("tail", tail, head, "head,tail,relation", 20),
        # A few heads with dozens of properties each are an ordinary graph.
        ("head", head, tail, "relation,head,tail", 500),
    ):
        if suspect & (middle | other) or len(suspect) >= len(middle):
            continue
        shared = len(middle & other) >= max(2, len(middle) / 4)
        outnumbered = len(middle) >= max(many, 10 * len(suspect)) and len(other) > len(suspect)
        if shared or outnumbered or min(len(middle), len(other)) >= max(4, 2 * len(suspect)):
            doubt = facts.origin.error(
                0,
                f"in {facts.row(0)} and the rows after it, the relation seems to stand in the {side}'s "
                f"place; if so give --columns={order}, and if not {_AS_IT_STANDS}",
            )
            _raise_or_warn(doubt, sure=shared or outnumbered)


def _has_header_words(row: list[str]) -> bool:
    named = candidates([cell if len(cell) > 1 else "" for cell in row])
    return len(named) > 1 or 0 in named.get("relation", {}).values()


def _raise_or_warn(doubt: UserError, *, sure: bool) -> None:
    if sure:
        raise doubt
    log.warning("%s", doubt)
