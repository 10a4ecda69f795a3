"""CTransR's clusters: k-means on the offsets `h − t` of each relation's training pairs, under TransE."""

import jax.numpy as jnp
import numpy as np

from stranse_jax.graph.keys import HEAD, RELATION, TAIL
from stranse_jax.scorers.base import Params
from stranse_jax.scorers.clusters import CENTRES, SPACE
from stranse_jax.tiling import groups

_LEAST_PER_CLUSTER = 16
_MOST_PAIRS = 4096


def with_clusters(params: Params, train: np.ndarray, reciprocal: bool) -> Params:
    """Freezes the entities' vectors as they are, and finds the centres among them.

    A relation with few pairs has fewer clusters. Its other centres repeat the first, which wins their ties.
    Parameters that already have clusters, from an earlier model, keep them.
    """
    from scipy.cluster.vq import kmeans

    if np.any(params["relation"][CENTRES]):
        return params
    vectors, centres = np.array(params["entity"]["entity"]), np.array(params["relation"][CENTRES])
    for relation, rows in groups(train[:, RELATION]):
        pairs = train[rows[:: -(-len(rows) // _MOST_PAIRS)]]
        count = int(np.clip(len(pairs) // _LEAST_PER_CLUSTER, 1, centres.shape[1]))
        offsets = vectors[pairs[:, HEAD]] - vectors[pairs[:, TAIL]]
        seeds = _seeds(offsets, count, np.random.default_rng(relation))
        found = kmeans(offsets, seeds, thresh=1e-4)[0] if len(seeds) > 1 else offsets.mean(0, keepdims=True)
        centres[relation] = found[0]
        centres[relation, : len(found)] = found
    if reciprocal:
        centres[len(centres) // 2 :] = -centres[: len(centres) // 2]
    params = {kind: dict(arrays) for kind, arrays in params.items()}
    params["entity"][SPACE], params["relation"][CENTRES] = jnp.array(vectors), jnp.array(centres)
    return params


def _seeds(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """At most `count` distinct points, each drawn by its squared distance from those before (k-means++)."""
    seeds, squares = [points[rng.integers(len(points))]], np.full(len(points), np.inf)
    for _ in range(count - 1):
        squares = np.minimum(squares, np.sum((points - seeds[-1]) ** 2, axis=1))
        if squares.any():
            seeds.append(points[rng.choice(len(points), p=squares / squares.sum())])
    return np.array(seeds)
