"""Facts held out of train to fit the reranker on, drawn so that they resemble the validation facts.

A fact is far easier to guess where train links its two ends in another way, and hopeless where an end has no
other fact. Splits differ in how often they hold such facts out, and in each relation's part. So a slice
copies valid's share of each relation in each of these situations. It takes nothing else from valid.
"""

import numpy as np

from stranse_jax.graph.keys import HEAD, RELATION, TAIL, find, pair_keys

_ALONE, _LINKED, _TOGETHER, _STRANDED = _SITUATIONS = range(4)
"""No other fact joins the two ends; train has one that does; only held-out facts do; train lacks an end."""

_MOST_RATE = 0.3
_PRIOR_FACTS = 200
"""Valid's counts are smoothed with this many facts, spread over the relations as train's are."""


def held_out(train: np.ndarray, valid: np.ndarray, entities: int, size: int, number: int) -> np.ndarray:
    """Whether each training fact is in slice `number`, which has about `size` facts.

    Slices overlap as little as their size allows, and no seed changes them.
    """
    pairs, pair_of, pair_sizes = np.unique(_pairs(train, entities), return_inverse=True, return_counts=True)
    degrees = np.bincount(train[:, [HEAD, TAIL]].ravel(), minlength=entities)
    relations = train[:, RELATION]
    wanted = size * _shares(valid, _situations(valid, pairs, degrees), np.bincount(relations))

    on_pair = pair_sizes[pair_of]
    strands = (degrees[train[:, [HEAD, TAIL]]] == 1).any(axis=1)
    fits = {
        _ALONE: (on_pair == 1) & ~strands,
        _LINKED: on_pair > 1,
        _TOGETHER: on_pair > 1,
        _STRANDED: strands,
    }
    rng, held = np.random.default_rng(0), np.zeros(len(train), bool)
    for situation, eligible in fits.items():
        supply = np.bincount(relations[eligible], minlength=len(wanted))
        rate = np.minimum(wanted[:, situation] / np.maximum(supply, 1), _MOST_RATE)[relations]
        if situation == _TOGETHER:  # Any fact of a pair takes the others with it.
            rate = rate / on_pair
        drawn = eligible & ((rng.random(len(train), np.float32) - number * rate) % 1 < rate)
        held |= np.isin(pair_of, pair_of[drawn]) if situation == _TOGETHER else drawn
    return held


def _pairs(triples: np.ndarray, entities: int) -> np.ndarray:
    """A key for each triple's two ends, in either order."""
    heads, tails = triples[:, HEAD], triples[:, TAIL]
    return pair_keys(np.minimum(heads, tails), np.maximum(heads, tails), entities)


def _situations(valid: np.ndarray, train_pairs: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    keys = _pairs(valid, len(degrees))
    _, pair_of, pair_sizes = np.unique(keys, return_inverse=True, return_counts=True)
    stranded = (degrees[valid[:, [HEAD, TAIL]]] == 0).any(axis=1)
    conditions = [stranded, find(train_pairs, keys)[1], pair_sizes[pair_of] > 1]
    return np.select(conditions, [_STRANDED, _LINKED, _TOGETHER], _ALONE)


def _shares(valid: np.ndarray, situations: np.ndarray, train_counts: np.ndarray) -> np.ndarray:
    """[relations, situations]: the share of the validation facts that each has."""
    counts = np.zeros((len(train_counts), len(_SITUATIONS)))
    trained = valid[:, RELATION] < len(train_counts)
    np.add.at(counts, (valid[trained, RELATION], situations[trained]), 1)
    overall = np.bincount(situations, minlength=len(_SITUATIONS)) / len(valid)
    counts += _PRIOR_FACTS * np.outer(train_counts / train_counts.sum(), overall)
    return counts / counts.sum()
