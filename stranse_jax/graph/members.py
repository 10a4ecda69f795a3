"""Looking many keys up in a set that has few of them."""

import numpy as np

from stranse_jax.graph.keys import find

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MARKS_PER_KEY = 16


class Members:
    """Sorted int64 keys. A table of hashes clears most other keys at one look, and spares them a search.

    >>> [x.tolist() for x in Members(np.array([3, 8])).find(np.array([8, 5, 3]))]
    [[0, 2], [1, 0]]
    """

    def __init__(self, keys: np.ndarray) -> None:
        self._keys = keys
        self._bits = (_MARKS_PER_KEY * len(keys)).bit_length()
        self._marks = np.zeros(1 << self._bits, bool)
        self._marks[self._hash(keys)] = True

    def find(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the given keys that are members, and where each first stands in the set."""
        suspects = np.flatnonzero(self._marks.take(self._hash(keys)))
        places, present = find(self._keys, keys[suspects])
        return suspects[present], places[present]

    def _hash(self, keys: np.ndarray) -> np.ndarray:
        hashes = keys.view(np.uint64) * _GOLDEN
        hashes >>= np.uint64(64 - self._bits)
        return hashes.view(np.int64)
