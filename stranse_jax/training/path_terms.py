"""The loss terms of RTransE and PTransE, which compose translations along paths of training links."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from stranse_jax import tiling
from stranse_jax.evidence.weights import RULES
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import RELATION, find
from stranse_jax.graph.links import Links
from stranse_jax.scorers.base import Row, Scorer
from stranse_jax.training.hyper import Hyper
from stranse_jax.training.terms import Draw, Term, Triples, other_relations

_KEPT = 4
_LEAST_RELIABILITY = 0.01
Weigh = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""Weights of paths, from their reliability, `P(r | p)`, support, and whether they are two steps without r."""


def weighted_paths(graph: Graph, weigh: Weigh) -> tuple[np.ndarray, np.ndarray]:
    """The heaviest paths of each training triple: [triples, kept, 2] types of step, and their weights.

    A path's reliability is the resource that it brings from head to tail, as a share of what all paths bring.
    """
    from stranse_jax.evidence.paths import Paths

    paths = Paths(Links(graph.train, len(graph.entities), len(graph.relations)))
    steps = np.full((len(graph.train), _KEPT, 2), paths.still, np.int32)
    weights = np.zeros((len(graph.train), _KEPT), np.float32)
    for relation, rows in tiling.groups(graph.train[:, RELATION]):
        kinds, confidence, support = paths.rules(graph.train[rows], RULES)
        types = paths.unpack(kinds)
        plain = ((types % len(graph.relations) != relation) & (types != paths.still)).all(axis=1)
        for walks in paths.walks(graph.train[rows]) if len(kinds) else ():
            triples, which = np.unique(walks.triples, return_inverse=True)
            rules, present = find(kinds, walks.kinds)
            shares = walks.resources / np.bincount(which, walks.resources)[which]
            cells = (which * len(kinds) + rules)[present]
            reliability = np.bincount(cells, shares[present], len(triples) * len(kinds)).reshape(
                -1, len(kinds)
            )
            weight = weigh(reliability, confidence, support, plain)
            best = np.argsort(-weight, axis=1, kind="stable")[:, :_KEPT]
            place = rows[triples], slice(best.shape[1])
            steps[place], weights[place] = types[best], np.take_along_axis(weight, best, 1)
    return steps, weights


def _prepare(weigh: Weigh, graph: Graph) -> Draw:
    """Each epoch takes one of a triple's paths, by weight, to stand for all. A false relation follows it."""
    relations, (steps, weights) = len(graph.relations), weighted_paths(graph, weigh)
    sums = weights.cumsum(axis=1)

    def draw(rng: np.random.Generator, relation: np.ndarray, triples: np.ndarray) -> tuple[np.ndarray, Any]:
        own = sums[triples]
        chosen = steps[
            triples, (own[..., :-1] < own[..., -1:] * rng.random((*triples.shape, 1))).sum(axis=-1)
        ]
        weight = own[..., -1] * (triples >= 0) * (relations > 1)  # A lone relation has no false one.
        signs = np.array([1, -1, 0], np.float32)[chosen // relations] * (weight > 0)[..., None]
        false = other_relations(rng, relation, relations, triples.shape[1])
        usable = max(min(relations - 1, triples.shape[1]), 1)
        false = np.where(weight > 0, false[:, np.arange(triples.shape[1]) % usable], relations)[..., None]
        ids = np.concatenate([np.where(signs != 0, chosen % relations, relations), false], axis=-1)
        return ids.astype(np.int32), (signs, weight)

    return draw


def _composed(others: Row, signs: Array) -> Array:
    """[T, k]: the sum of each path's translations. That of an inverse relation is the negative."""
    return jnp.sum(others["translation"][:, :2] * signs[..., None], axis=1)


def _path_margin(scorer: Scorer, hyper: Hyper, tile: Triples, others: Row, drawn: Any) -> Array:
    """`Σₚ R · (0.99 P + 0.01) · [2γ + ‖p − r‖ − ‖p − r′‖]₊` (Lin et al., EMNLP 2015), at the loss's scale."""
    compare = jax.vmap(lambda a, b: scorer.compare.apply(a, b, tile.relation))
    path = _composed(others, drawn[0])
    true, false = jnp.broadcast_to(tile.relation["translation"], path.shape), others["translation"][:, 2]
    gap = (compare(path, false) - compare(path, true)) * (1.0 if hyper.scale is None else hyper.scale)
    return drawn[1] * jax.nn.relu(2 * hyper.margin + gap)


def _path_distance(scorer: Scorer, hyper: Hyper, tile: Triples, others: Row, drawn: Any) -> Array:
    """`Σₚ N(r → p) · ‖h + p − t‖²` (García-Durán et al., EMNLP 2015)."""
    gap = tile.heads["entity"] + _composed(others, drawn[0]) - tile.tails["entity"]
    return drawn[1] * jnp.sum(gap**2, axis=1)


def _distance(scorer: Scorer, hyper: Hyper, tile: Triples, others: Row, drawn: Any) -> Array:
    """`‖h + r − t‖²`, from the same paper."""
    return jax.vmap(scorer.score, (0, None, 0))(*tile) ** 2


def _no_rows(graph: Graph) -> Draw:
    return lambda rng, relation, triples: (np.full_like(relation, len(graph.relations)), None)


def _reliable(reliability: np.ndarray, confidence: np.ndarray, *_: np.ndarray) -> np.ndarray:
    return reliability * (reliability > _LEAST_RELIABILITY) * (0.99 * confidence[None] + 0.01)


def _supported(reliability: np.ndarray, _: np.ndarray, support: np.ndarray, plain: np.ndarray) -> np.ndarray:
    return (reliability > 0) * (support * plain)[None]


PATH_MARGIN = Term("path_margin", functools.partial(_prepare, _reliable), _path_margin)
PATH_DISTANCE = Term("path_distance", functools.partial(_prepare, _supported), _path_distance)
DISTANCE = Term("distance", _no_rows, _distance)
