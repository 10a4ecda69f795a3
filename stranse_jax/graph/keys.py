"""Rows of ids as single integers, for sorting and for set operations."""

import numpy as np

HEAD, RELATION, TAIL = 0, 1, 2
MOST_KEYS = np.iinfo(np.int64).max


def pack(*columns: np.ndarray) -> np.ndarray:
    """One int64 for each row, equal for equal rows and ordered as the rows are.

    Keys are comparable within one call only: where the next column would overflow them, they are first
    replaced by their ranks.
    """
    keys = columns[0].astype(np.int64)
    for column in columns[1:]:
        base = int(column.max(initial=0)) + 1
        if (int(keys.max(initial=0)) + 1) * base > MOST_KEYS:
            keys = ranks(keys)
        keys *= base
        keys += column
    return keys


def pair_keys(firsts: np.ndarray, seconds: np.ndarray | int, size: int) -> np.ndarray:
    """One int64 for each pair whose second is below `size`. Unlike `pack`'s, they hold from call to call."""
    return firsts.astype(np.int64) * size + seconds


def ranks(keys: np.ndarray) -> np.ndarray:
    """The position of each key among the distinct keys."""
    return np.unique(keys, return_inverse=True)[1]


def representatives(keys: np.ndarray) -> np.ndarray:
    """One row for each distinct key, in the order of the keys."""
    order = np.argsort(keys)
    return order[np.diff(keys[order], prepend=-1) != 0]


def sort_distinct(keys: np.ndarray) -> np.ndarray:
    """The distinct keys, ascending. It sorts `keys` in place, and takes a fraction of `np.unique`'s memory.

    >>> sort_distinct(np.array([5, 2, 5])).tolist()
    [2, 5]
    """
    is_first = _sort_and_mark(keys)
    return keys if is_first.all() else keys[is_first]


def count_distinct(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys, ascending, and how often each occurs. It sorts `keys` in place.

    >>> [x.tolist() for x in count_distinct(np.array([5, 2, 5]))]
    [[2, 5], [1, 2]]
    """
    is_first = _sort_and_mark(keys)
    edges = np.flatnonzero(np.append(is_first, True)).astype(np.uint32)
    return keys[is_first], np.diff(edges)


def _sort_and_mark(keys: np.ndarray) -> np.ndarray:
    keys.sort()
    is_first = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=is_first[1:])
    return is_first


def distinct(triples: np.ndarray) -> np.ndarray:
    """The distinct triples, sorted by relation, head and tail."""
    heads, relations, tails = (int(column.max(initial=0)) + 1 for column in triples.T)
    keys = _triple_keys(triples)
    if relations * heads * tails > MOST_KEYS:  # These keys cannot be unpacked.
        return triples.take(representatives(keys), axis=0)
    keys = sort_distinct(keys)
    found = np.empty((len(keys), 3), triples.dtype)
    for column, base in (TAIL, tails), (HEAD, heads):
        np.divmod(keys, base, out=(keys, found[:, column]), casting="unsafe")
    found[:, RELATION] = keys
    return found


def find(ordered: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each value stands in a sorted array that is not empty, and whether it does."""
    places = np.searchsorted(ordered, values.astype(ordered.dtype, copy=False))
    return places, ordered.take(places, mode="clip") == values


def find_distinct(ordered: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`find` among distinct integers, which needs no search if they have no gaps.

    The place of a value that is absent means nothing.

    >>> [x.tolist() for x in find_distinct(np.array([4, 5, 6]), np.array([6, 7]))]
    [[2, 3], [True, False]]
    """
    if ordered[-1] - ordered[0] >= len(ordered):
        return find(ordered, values)
    places = values - ordered[0]
    return places, (places >= 0) & (places < len(ordered))


def spread(first: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ranges laid end to end: for each item, the number of its range and its own position.

    >>> [x.tolist() for x in spread(np.array([5, 0, 2]), np.array([2, 0, 1]))]
    [[0, 0, 2], [5, 6, 2]]
    """
    positions = np.arange(counts.sum()) + np.repeat(first - (np.cumsum(counts) - counts), counts)
    return np.repeat(np.arange(len(first)), counts), positions


def among(triples: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Whether each of `triples` is one of `others`."""
    if not len(triples) or not len(others):
        return np.zeros(len(triples), bool)
    keys, known = np.split(_triple_keys(np.concatenate([triples, others])), [len(triples)])
    known.sort()
    return find(known, keys)[1]


def _triple_keys(triples: np.ndarray) -> np.ndarray:
    return pack(triples[:, RELATION], triples[:, HEAD], triples[:, TAIL])
