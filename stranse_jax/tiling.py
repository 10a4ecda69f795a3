"""Cutting groups of unequal sizes into padded tiles of one size, as compiled code needs them."""

from collections.abc import Iterator, Sequence

import numpy as np


def groups(keys: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each distinct key, ascending, with the positions that hold it.

    >>> [(key, rows.tolist()) for key, rows in groups(np.array([7, 2, 7]))]
    [(2, [1]), (7, [0, 2])]
    """
    order = np.argsort(keys, kind="stable")
    present, starts = np.unique(keys[order], return_index=True)
    return zip(present.tolist(), np.split(order, starts)[1:], strict=True)


def cheapest_size(counts: np.ndarray, sizes: Sequence[int], overhead: float) -> int:
    """The tile size that costs least, when a tile costs its size, padding included, plus an overhead.

    >>> cheapest_size(np.array([1000, 900]), (8, 64), 16), cheapest_size(np.array([3, 5]), (8, 64), 16)
    (64, 8)
    """
    return min(sizes, key=lambda size: np.ceil(counts / size).sum() * (size + overhead))


def places(counts: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Each tile's group, and each item's place in the tiles laid end to end, for items sorted by group.

    >>> groups, slots = places(np.array([3, 0, 1]), 2)
    >>> groups.tolist(), slots.tolist()
    ([0, 0, 2], [0, 1, 2, 4])
    """
    tiles = -(-counts // size)
    padding = tiles * size - counts
    slots = np.arange(counts.sum()) + np.repeat(np.cumsum(padding) - padding, counts)
    return np.repeat(np.arange(len(counts), dtype=np.int32), tiles), slots


def pad(items: np.ndarray, size: int, value: int) -> np.ndarray:
    """The items, followed by `value` up to the next multiple of `size`."""
    return np.concatenate([items, np.full(-len(items) % size, value, items.dtype)])
