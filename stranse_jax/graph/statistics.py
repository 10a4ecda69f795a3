"""How many heads and tails a relation joins."""

import numpy as np

from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import HEAD, RELATION, TAIL, distinct, pack, sort_distinct

CATEGORIES = ("1-1", "1-M", "M-1", "M-M")
MANY = 1.5


def tails_per_head(triples: np.ndarray, n_relations: int) -> np.ndarray:
    """Each relation's triples per distinct head. It is 1 for a relation without triples."""
    return _triples_per(HEAD, triples, n_relations)


def heads_per_tail(triples: np.ndarray, n_relations: int) -> np.ndarray:
    """Each relation's triples per distinct tail. It is 1 for a relation without triples."""
    return _triples_per(TAIL, triples, n_relations)


def categories(graph: Graph) -> np.ndarray:
    """Each relation's position in `CATEGORIES`, over the distinct true triples of all splits.

    A side is "M" where it has on average `MANY` entities or more for one entity of the other side.
    """
    triples, n_relations = distinct(graph.known()), len(graph.relations)
    many_heads = heads_per_tail(triples, n_relations) >= MANY
    many_tails = tails_per_head(triples, n_relations) >= MANY
    return (2 * many_heads + many_tails).astype(np.int32)


def _triples_per(side: int, triples: np.ndarray, n_relations: int) -> np.ndarray:
    relations, base = triples[:, RELATION], int(triples[:, side].max(initial=0)) + 1
    pairs = sort_distinct(pack(relations, triples[:, side]))
    n_anchors = np.diff(np.searchsorted(pairs, np.arange(n_relations + 1) * base))
    n_triples = np.bincount(relations, minlength=n_relations)
    return np.maximum(n_triples, 1) / np.maximum(n_anchors, 1)
