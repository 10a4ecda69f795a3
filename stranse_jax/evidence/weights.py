"""The parameters of graph evidence, and the part of it that training learns.

`e(h, r, t) = own[r]·[h = t] + Σ links[r, l]·[h →l t] + head_nodes[r, h] + tail_nodes[r, t] + paths`

`l` is a relation or its inverse, and never `r` itself: a training triple is no evidence for itself. A model
has the kinds of evidence whose parameters it has.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from stranse_jax.graph.answers import Side
from stranse_jax.graph.links import Links
from stranse_jax.scorers import params
from stranse_jax.scorers.base import Row, Scorer

PREFIX = "evidence_"
OWN, LINKS = PREFIX + "own", PREFIX + "links"
PATH_STEPS, PATH_VALUES, PATH_WEIGHT = PREFIX + "path_steps", PREFIX + "path_values", PREFIX + "path_weight"
NODES = {Side.HEAD: PREFIX + "head_nodes", Side.TAIL: PREFIX + "tail_nodes"}
KINDS = ("own", "links", "nodes", "paths")
RULES = 64
"""The kinds of path that a relation keeps."""

_MOST_LINK_WEIGHTS = 1 << 24


class Fired(NamedTuple):
    """The links that join the anchors of a tile to their candidates.

    Attributes:
        places: The pair of each, counted flat over [anchors, candidates]. Padding lies past the last.
        types: Its type, read from head to tail.
    """

    places: Any
    types: Any


def with_evidence(scorer: Scorer, kinds: Collection[str], entities: int, relations: int) -> Scorer:
    """The scorer with the parameters of some of `KINDS` beside its own.

    Past 2,896 relations, a weight for every type of link would not fit, and types share them in turn.
    """
    types = max(min(2 * relations, _MOST_LINK_WEIGHTS // relations), 1)
    declared = {
        "own": {OWN: params.zeros()},
        "links": {LINKS: params.zeros(types)},
        "nodes": {name: params.zeros(entities) for name in NODES.values()},
        "paths": {
            PATH_STEPS: params.zeros(RULES, 2, frozen=True),
            PATH_VALUES: params.zeros(RULES, frozen=True),
            PATH_WEIGHT: params.zeros(shared=True, frozen=True),
        },
    }
    return scorer.declaring(relation={name: x for kind in kinds for name, x in declared[kind].items()})


def is_used(names: Collection[str]) -> bool:
    """Whether any of these parameters are evidence."""
    return any(name.startswith(PREFIX) for name in names)


def counted(links: Links, numbers: np.ndarray, relation: Any, tails: Any) -> tuple[np.ndarray, np.ndarray]:
    """For links from anchors to candidates: their types from head to tail, and which are evidence."""
    types = links.types[numbers]
    types = np.where(tails, types, links.reverse(types))
    # A loop is its own inverse.
    itself = (types == relation + links.relations) & (links.sources[numbers] == links.targets[numbers])
    return types, (types != relation) & ~itself


def learnt(relation: Row, side: Side, anchors: Array, candidates: Array, fired: Fired | None) -> Array:
    """[T, C]: all evidence but paths, for T anchors and their candidates, which are [T, C] or [1, C]."""
    total = jnp.zeros((len(anchors), candidates.shape[1]))
    if fired is not None:
        weights = relation[LINKS].at[fired.types % len(relation[LINKS])].get(mode="promise_in_bounds")
        total = total.ravel().at[fired.places].add(weights, mode="drop").reshape(total.shape)
    if OWN in relation:
        total += jnp.where(anchors[:, None] == candidates, relation[OWN], 0.0)
    if NODES[side] in relation:
        total += relation[NODES[side]].take(candidates, mode="clip")
        total += relation[NODES[Side(1 - side)]].take(anchors, mode="clip")[:, None]
    return total
