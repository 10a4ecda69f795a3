"""What the training triples say about the pairs that a tile scores: known answers, and link evidence."""

from typing import Any

import numpy as np

from stranse_jax.evidence.weights import LinkFeatures, counted
from stranse_jax.graph.answers import Side
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.links import Links

_PAIRS_AT_ONCE = 1 << 17
_LEAST_CAPACITY = 64
_SPARE = 1.75


class PairLookup:
    """Looks every pair of an anchor and a candidate up among the training triples."""

    def __init__(self, graph: Graph, mask: bool, evidence: bool) -> None:
        self._links = Links(graph.train, len(graph.entities), len(graph.relations))
        self._mask, self._evidence, self._capacity = mask, evidence, _LEAST_CAPACITY

    def make_room(self, sample: LinkFeatures) -> None:
        """Pads all later tiles with room to spare for these, since each new size compiles the update anew."""
        used = (sample.places < sample.places.max()).sum(axis=-1)
        self._capacity = max(int(used.max() * _SPARE), self._capacity)

    def describe(
        self,
        sides: np.ndarray,
        relation: np.ndarray,
        anchor: np.ndarray,
        answers: np.ndarray,
        pool: np.ndarray,
    ) -> dict[str, Any]:
        """The extras of these tiles: "known", [tiles, T, pool], and "links", over answers and then pool."""
        size, own = answers.shape[1:]
        width = own + pool.shape[1]
        found, at_once = [], max(_PAIRS_AT_ONCE // (size * width), 1)
        for start in range(0, len(relation), at_once):  # A few at a time stay in the cache.
            some = slice(start, start + at_once)
            candidates = np.concatenate([answers[some], pool[some, None].repeat(size, axis=1)], axis=2)
            pairs, numbers = self._links.between(anchor[some, :, None], candidates)
            found.append((pairs + start * size * width, numbers))
        pairs, numbers = map(np.concatenate, zip(*found, strict=True))
        tiles, places = np.divmod(pairs, size * width)
        types, is_evidence = counted(self._links, numbers, relation[tiles], sides[tiles] == Side.TAIL)
        extras: dict[str, Any] = {}
        if self._mask:
            known = np.zeros((len(relation), size, width), bool)
            known.ravel()[pairs[~is_evidence]] = True
            extras["known"] = known[..., own:]
        if self._evidence:
            kept = (x[is_evidence] for x in (tiles, places, types))
            extras["links"] = self._padded(len(relation), size * width, *kept)
        return extras

    def _padded(
        self, count: int, padding: int, tiles: np.ndarray, places: np.ndarray, types: np.ndarray
    ) -> LinkFeatures:
        counts, capacity = np.bincount(tiles, minlength=count), self._capacity
        while capacity < counts.max():
            capacity *= 2
        features = LinkFeatures(
            np.full((count, capacity), padding, np.int32), np.zeros((count, capacity), np.int32)
        )
        used = np.arange(capacity) < counts[:, None]
        features.places[used], features.types[used] = places, types
        return features
