"""Paths of one or two training links from a head to a tail, as evidence for a relation between them.

A path's kind is the types of its two steps. The type 2R stands still, which makes a path of one step. No
path takes a loop: resting at one end, it could take the very triple that it is evidence for.
"""

import dataclasses
import functools
from collections.abc import Iterator

import numpy as np
import scipy.sparse

from stranse_jax.graph.keys import HEAD, RELATION, TAIL, find, pair_keys, sort_distinct, spread
from stranse_jax.graph.links import Links

_TRIPLES_AT_ONCE = 256
_MOST_SAMPLED = 512
_DOUBT = 8.0


@dataclasses.dataclass(frozen=True)
class Walks:
    """The ways from the heads of some triples to their tails.

    Attributes:
        triples: The position of each walk's triple.
        kinds: `first · (2R + 1) + second`.
        resources: What arrives of a unit that starts at the head and splits equally at each step.
    """

    triples: np.ndarray
    kinds: np.ndarray
    resources: np.ndarray


class Paths:
    """A state is an entity and a type of link that leaves it. `steps` takes states to their targets."""

    def __init__(self, links: Links) -> None:
        self.links, self.still = links, 2 * links.relations
        everyone, away = np.arange(links.entities), links.sources != links.targets
        sources, targets = np.append(links.sources[away], everyone), np.append(links.targets[away], everyone)
        types = np.append(links.types[away], np.full(links.entities, self.still))
        self._states, states, sizes = np.unique(
            self._keys(sources, types), return_inverse=True, return_counts=True
        )
        self._sizes = sizes
        ones = np.ones(len(states), np.float32)
        self.steps = scipy.sparse.csr_array((ones, (states, targets)), (len(sizes), links.entities))

    def reverse(self, steps: np.ndarray) -> np.ndarray:
        """[..., 2]: the same paths from their other end."""
        return np.where(steps == self.still, steps, self.links.reverse(steps))[..., ::-1]

    def unpack(self, kinds: np.ndarray) -> np.ndarray:
        return np.stack(np.divmod(kinds, self.still + 1), axis=-1)

    def walks(self, triples: np.ndarray) -> Iterator[Walks]:
        """For a few triples at a time. No walk is the triple itself, and a loop has none."""
        links = self.links
        for start in range(0, len(triples), _TRIPLES_AT_ONCE):
            some = triples[start : start + _TRIPLES_AT_ONCE]
            heads, tails = some[:, HEAD], some[:, TAIL]
            # The search starts at whichever end has fewer links.
            backward = links.degrees[tails] < links.degrees[heads]
            near, far = np.where(backward, tails, heads), np.where(backward, heads, tails)
            rows, first = links.around(near)
            found, second = links.between(links.targets[first], far[rows])
            rows, first = rows[found], first[found]
            middle = links.targets[first]
            steps = np.stack([links.types[first], links.types[second]], axis=1)
            steps = np.where(backward[rows, None], self.reverse(steps), steps)
            kept = (middle != heads[rows]) & (middle != tails[rows]) & (heads != tails)[rows]
            direct, link = links.between(heads, tails)
            other = (links.types[link] != some[direct, RELATION]) & (heads != tails)[direct]
            direct, link = direct[other], link[other]
            rows, middle = np.append(rows[kept], direct), np.append(middle[kept], tails[direct])
            steps = np.vstack([steps[kept], np.stack([links.types[link], np.full(len(link), self.still)], 1)])
            ways = self._size(heads[rows], steps[:, 0]) * self._size(middle, steps[:, 1])
            yield Walks(start + rows, steps[:, 0].astype(np.int64) * (self.still + 1) + steps[:, 1], 1 / ways)

    def rules(self, triples: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The kinds of path that say most about the relation of these triples, which are all that it has.

        Returns them in order, with `P(r | p)`, the share of a kind's walks whose ends have the relation, and
        with the share of the triples that each supports. A large relation is judged by a sample.
        """
        sample = triples[:: -(-len(triples) // _MOST_SAMPLED)]
        found = list(self.walks(sample))
        kinds, which, walks = np.unique(
            np.concatenate([each.kinds for each in found]), return_inverse=True, return_counts=True
        )
        pairs = sort_distinct(which * len(sample) + np.concatenate([each.triples for each in found]))
        supported = np.bincount(pairs // len(sample), minlength=len(kinds))
        scale = len(triples) / len(sample)
        confidence = np.minimum(walks * scale / (self._all_walks(self.unpack(kinds)) + _DOUBT * scale), 1)
        best = np.sort(np.argsort(-confidence * np.sqrt(supported) * (supported > 1), kind="stable")[:count])
        best = best[supported[best] > 1]
        return kinds[best], confidence[best], supported[best] / len(sample)

    def follow(
        self, anchors: np.ndarray, steps: np.ndarray, values: np.ndarray
    ) -> scipy.sparse.csr_array | None:
        """[anchors, entities]: for each pair, the sum of the values of its walks along these [P, 2] paths.

        It is None if no anchor starts one.
        """
        states, present = find(self._states, self._keys(anchors[:, None], steps[None, :, 0]))
        if not present.any():  # Sparse matrices are slow to make, and rare relations come in thousands.
            return None
        (rows, rules), states = np.nonzero(present), states[present]
        which, places = spread(self.steps.indptr[states], self._sizes[states])
        rows, rules = rows[which], rules[which]
        states, present = find(self._states, self._keys(self.steps.indices[places], steps[rules, 1]))
        shape = (len(anchors), len(self._states))
        halfway = scipy.sparse.csr_array((values[rules[present]], (rows[present], states[present])), shape)
        return halfway @ self.steps

    def _all_walks(self, steps: np.ndarray) -> np.ndarray:
        """How many walks of each kind the graph has, but for those that turn straight back."""
        if not len(steps):
            return np.zeros(0)
        through, back = self._through, self.reverse(steps)[:, 1]
        turning = (back == steps[:, 1]) * through[back, np.full(len(back), self.still)]
        return through[back, steps[:, 1]] - turning

    @functools.cached_property
    def _through(self) -> scipy.sparse.csr_array:
        """[types, types]: the pairs of links that leave one entity."""
        degrees = scipy.sparse.csr_array((self._sizes.astype(float), np.divmod(self._states, self.still + 1)))
        return (degrees.T @ degrees).tocsr().sorted_indices()

    def _size(self, entities: np.ndarray, types: np.ndarray) -> np.ndarray:
        return self._sizes[np.searchsorted(self._states, self._keys(entities, types))]

    def _keys(self, entities: np.ndarray, types: np.ndarray) -> np.ndarray:
        return pair_keys(entities, types, self.still + 1)
