"""Looking many keys up in a set that has few of them."""

import numpy as np

from stranse_jax.graph.keys import find

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MARKS_PER_KEY = 16
_KEYS_AT_ONCE = 1 << 20
_CACHED_KEYS = 1 << 12


class BloomIndex:
    """Sorted int64 keys behind a Bloom filter, which spares most absent keys the binary search.

    >>> [x.tolist() for x in BloomIndex(np.array([3, 8])).find(np.array([8, 5, 3]))]
    [[0, 2], [1, 0]]
    """

    def __init__(self, keys: np.ndarray) -> None:
        self._keys = keys
        self._bits = max((_MARKS_PER_KEY * len(keys)).bit_length(), 4)
        self._marks = np.zeros(1 << (self._bits - 3), np.uint8)
        for start in range(0, len(keys), _KEYS_AT_ONCE):
            places, bits = self._hash(keys[start : start + _KEYS_AT_ONCE])
            np.bitwise_or.at(self._marks, places, bits)

    def find(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the given keys that are members, and where each first stands in the set."""
        places, bits = self._hash(keys)
        suspects = np.flatnonzero((self._marks.take(places) & bits) == bits)
        places, present = self._search(keys[suspects])
        return suspects[present], places[present]

    def _search(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Searches that are made in order miss the cache far less."""
        if len(self._keys) <= _CACHED_KEYS:
            return find(self._keys, keys)
        order = np.argsort(keys)
        places, present = np.empty_like(order), np.empty(len(keys), bool)
        places[order], present[order] = find(self._keys, keys[order])
        return places, present

    def _hash(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A byte of the table, and two bits of that byte, which may be the same."""
        hashes = keys.view(np.uint64) * _GOLDEN
        hashes >>= np.uint64(61 - self._bits)
        low = hashes.astype(np.uint8)
        hashes >>= np.uint64(6)
        return hashes.view(np.int64), (np.uint8(1) << (low & 7)) | (np.uint8(1) << (low // 8 & 7))
