"""The training triples as links between entities, each of which can be followed either way."""

import functools

import numpy as np

from stranse_jax.graph.bloom import BloomIndex
from stranse_jax.graph.keys import HEAD, RELATION, TAIL, pair_keys, spread


class Links:
    """Every triple twice: from its head with its relation as type, and from its tail with that plus R.

    Attributes:
        sources, targets, types: Of each link, sorted in that order.
        degrees: How many links leave each entity.
    """

    def __init__(self, train: np.ndarray, entities: int, relations: int) -> None:
        self.entities, self.relations = entities, relations
        sources, targets = (
            np.concatenate([train[:, a], train[:, b]]) for a, b in ((HEAD, TAIL), (TAIL, HEAD))
        )
        types = np.concatenate([train[:, RELATION], train[:, RELATION] + relations])
        # Train is sorted by relation, so a stable sort keeps the types in order.
        order = np.argsort(self._keys(sources, targets), kind="stable")
        self.sources, self.targets, self.types = sources[order], targets[order], types[order]
        self.degrees = np.bincount(sources, minlength=entities)
        self._starts = np.cumsum(self.degrees) - self.degrees

    def reverse(self, types: np.ndarray) -> np.ndarray:
        """The types of the same links, followed the other way."""
        return (types + self.relations) % (2 * self.relations)

    def around(self, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The links that leave these entities, as pairs: a position among them, and the link's number."""
        return spread(self._starts[sources], self.degrees[sources])

    def between(self, sources: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same for links that join these pairs. The two broadcast, and positions count them flat."""
        pairs, starts = self._pairs
        found, places = pairs.find(self._keys(sources, targets).ravel())
        which, links = spread(starts[places], starts[places + 1] - starts[places])
        return found[which], links

    @functools.cached_property
    def _pairs(self) -> tuple[BloomIndex, np.ndarray]:
        keys = self._keys(self.sources, self.targets)
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        return BloomIndex(keys[starts]), np.append(starts, len(keys))

    def _keys(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """There is room for the padding id, which has no links."""
        return pair_keys(sources, targets, self.entities + 1)
