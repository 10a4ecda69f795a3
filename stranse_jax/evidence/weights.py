"""The parameters of graph evidence, and the part of it that training learns.

`e(h, r, t) = own[r]·[h = t] + Σ links[r, l]·[h →l t] + head_nodes[r, h] + tail_nodes[r, t] + paths`

`l` is a relation or its inverse, and never `r` itself: a training triple is no evidence for itself. A model
has the kinds of evidence whose parameters it has.
"""

import dataclasses
from collections.abc import Collection
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from stranse_jax.graph.answers import Side
from stranse_jax.graph.links import Links
from stranse_jax.scorers import params
from stranse_jax.scorers.base import Group, Row, Scorer

GROUP = Group("evidence", "evidence_rate", optimizer="adagrad", embedding=False)
"""The weights are used at very different rates, so each has an AdaGrad accumulator to itself."""

OWN, LINKS = "evidence_own", "evidence_links"
PATH_STEPS, PATH_VALUES, PATH_WEIGHT = "evidence_path_steps", "evidence_path_values", "evidence_path_weight"
NODES = {Side.HEAD: "evidence_head_nodes", Side.TAIL: "evidence_tail_nodes"}
NAMES = frozenset([OWN, LINKS, PATH_STEPS, PATH_VALUES, PATH_WEIGHT, *NODES.values()])
KINDS = ("own", "links", "nodes", "paths")
RULES = 64
"""The kinds of path that a relation keeps."""

_MOST_LINK_WEIGHTS = 1 << 24


class LinkFeatures(NamedTuple):
    """The links that join the anchors of a tile to their candidates.

    Attributes:
        places: The pair of each, counted flat over [anchors, candidates]. Padding lies past the last.
        types: Its type, read from head to tail.
    """

    places: Any
    types: Any


def link_columns(relations: int) -> int:
    """How many link weights a relation has: one for each type, or past 2,896 relations, shared in turn."""
    return max(min(2 * relations, _MOST_LINK_WEIGHTS // relations), 1)


def with_evidence(scorer: Scorer, kinds: Collection[str], entities: int, relations: int) -> Scorer:
    """The scorer with the parameters of some of `KINDS` beside its own."""
    declared = {
        "own": {OWN: params.zeros()},
        "links": {LINKS: params.zeros(link_columns(relations))},
        "nodes": {name: params.zeros(entities) for name in NODES.values()},
        "paths": {
            PATH_STEPS: params.zeros(RULES, 2, frozen=True),
            PATH_VALUES: params.zeros(RULES, frozen=True),
            PATH_WEIGHT: params.zeros(shared=True, frozen=True),
        },
    }
    added = {
        name: dataclasses.replace(x, group=GROUP) for kind in kinds for name, x in declared[kind].items()
    }
    return scorer.declaring(relation=added)


def has_evidence(scorer: Scorer) -> bool:
    """Whether the scorer has the parameters of some graph evidence."""
    return any(param.group is GROUP for param in scorer.params["relation"].values())


def counted(links: Links, numbers: np.ndarray, relation: Any, tails: Any) -> tuple[np.ndarray, np.ndarray]:
    """For links from anchors to candidates: their types from head to tail, and which are evidence."""
    types = links.types[numbers]
    types = np.where(tails, types, links.reverse(types))
    # A loop is its own inverse.
    itself = (types == relation + links.relations) & (links.sources[numbers] == links.targets[numbers])
    return types, (types != relation) & ~itself


def learnt(relation: Row, side: Side, anchors: Array, candidates: Array, links: LinkFeatures | None) -> Array:
    """[T, C]: all evidence but paths, for T anchors and their candidates, which are [T, C] or [1, C]."""
    total = jnp.zeros((len(anchors), candidates.shape[1]))
    if links is not None:
        weights = relation[LINKS].at[links.types % len(relation[LINKS])].get(mode="promise_in_bounds")
        total = total.ravel().at[links.places].add(weights, mode="drop").reshape(total.shape)
    if OWN in relation:
        total += jnp.where(anchors[:, None] == candidates, relation[OWN], 0.0)
    if NODES[side] in relation:
        total += relation[NODES[side]].take(candidates, mode="clip")
        total += relation[NODES[Side(1 - side)]].take(anchors, mode="clip")[:, None]
    return total
