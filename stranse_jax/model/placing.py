"""Placing entities that training never saw where their facts put them, under any scorer.

A new entity starts at the mean of trained entities that have the same facts. A few steps down the softmax
loss of its own queries then move it, and nothing else. Recommender systems call this folding in. It is not
drawn toward the queries that it answers, since with nothing to push it back it would come to answer all.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from stranse_jax import tiling
from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.evidence.weights import NODES
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.graph.keys import HEAD, RELATION, TAIL
from stranse_jax.parallel import compiling, tables
from stranse_jax.scorers.base import Params, Row, Scorer

_PEERS = 8
_RIVALS = 128
_TILE, _TILES_AT_ONCE = 16, 8
_STEPS = 8
_RATE = 0.25
"""The length of the first step, as a share of the length of the peers' rows."""

_SHARPNESS = 1.5
"""The softmax sees this many times the scores, in standard deviations of the rivals' scores."""


class _Tiles(NamedTuple):
    """The new entities' queries for one side, in tiles of one relation.

    Attributes:
        relations: [tiles]: rows of the relation tables.
        anchors, answers: [tiles, _TILE]: a new entity, or −1 for padding, and the other end of its fact.
        rivals: [tiles, rivals]: the trained entities that the answers compete with.
    """

    relations: Any
    anchors: Any
    answers: Any
    rivals: Any


def placed(fitted: Fitted, facts: np.ndarray, is_new: np.ndarray) -> tuple[Params, np.ndarray]:
    """The parameters with the new entities placed, and whether each entity was.

    A new entity keeps its rows unless a fact of it has a relation that also joins two trained entities.

    Args:
        fitted: It has rows for the new entities already, of any value.
        facts: All training triples: those of the trained entities, and those of the new ones.
        is_new: Whether each entity is to be placed.
    """
    is_old = ~is_new[facts[:, [HEAD, TAIL]]].any(axis=1)
    old = facts[is_old]
    facts = facts[~is_old & np.isin(facts[:, RELATION], old[:, RELATION])]
    if not len(facts):
        return fitted.params, np.zeros_like(is_new)
    old, rng = old[np.isin(old[:, RELATION], facts[:, RELATION])], np.random.default_rng(0)
    old = old[np.argsort(old[:, RELATION], kind="stable")]
    owners, peers = _peers(old, facts, is_new, rng)
    new, owners = np.unique(owners, return_inverse=True)

    params = jax.tree.map(np.asarray, fitted.params)
    for name in params["relation"].keys() & NODES.values():
        params["relation"][name] = _with_means(params["relation"][name].T, new, owners, peers).T
    rates = {name: _RATE * np.sqrt(_squares(x[peers]).mean()) for name, x in params["entity"].items()}
    params["entity"] = {name: _with_means(x, new, owners, peers) for name, x in params["entity"].items()}
    if fitted.scorer.has_vectors:
        tiles = [_tiled(fitted, side, old, facts, is_new, rng) for side in Side]
        asked = tuple(fitted.directed(side, 0)[0] for side in Side)
        params["entity"] = jax.device_get(_descend(fitted.scorer, asked, params, new, tiles, rates))
    return params, np.bincount(new, minlength=len(is_new)) > 0


def _draw(old: np.ndarray, relations: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """[relations, count, 3]: random triples of each relation, out of `old`, which is sorted by relation."""
    first, past = (np.searchsorted(old[:, RELATION], relations, end)[:, None] for end in ("left", "right"))
    return old[rng.integers(first, past, (len(relations), count))]


def _peers(
    old: np.ndarray, facts: np.ndarray, is_new: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a new entity and a trained one that has the same fact or, failing that, the same relation."""
    owners, peers = [], []
    for side in Side:
        own, known = facts[is_new[facts[:, side.answer]]], Answers(old, side, len(is_new))
        bases = known.bases(own[:, RELATION], own[:, side.anchor])
        first, counts = (x[:, None] for x in known.ranges(bases))
        evenly = first + counts * np.arange(_PEERS) // _PEERS
        alike = known.keys.take(evenly, mode="clip") - bases[:, None]
        peers.append(np.where(counts > 0, alike, _draw(old, own[:, RELATION], _PEERS, rng)[..., side.answer]))
        owners.append(np.repeat(own[:, side.answer], _PEERS))
    return np.concatenate(owners), np.concatenate(peers).ravel()


def _with_means(table: np.ndarray, new: np.ndarray, owners: np.ndarray, peers: np.ndarray) -> np.ndarray:
    """A copy of the table, in which each new entity has the mean of its peers' rows."""
    found = table.copy()
    found[new] = 0
    np.add.at(found, new[owners], table[peers])
    found[new] = (found[new].T / np.bincount(owners)).T
    return found


def _tiled(
    fitted: Fitted,
    side: Side,
    old: np.ndarray,
    facts: np.ndarray,
    is_new: np.ndarray,
    rng: np.random.Generator,
) -> _Tiles:
    """Up to half of a tile's rivals answer its relation in train, and the others are any trained entities."""
    facts = facts[is_new[facts[:, side.anchor]]]
    facts = facts[np.argsort(facts[:, RELATION], kind="stable")]
    relations, slots = tiling.places(np.bincount(facts[:, RELATION]), _TILE)
    relations = tiling.pad(np.append(relations, old[0, RELATION]), _TILES_AT_ONCE, old[0, RELATION])
    ends = np.full((2, len(relations) * _TILE), -1, np.int32)
    ends[:, slots] = facts[:, [side.anchor, side.answer]].T
    alike = np.sort(_draw(old, relations, _RIVALS // 2, rng)[..., side.answer])
    rivals = rng.choice(np.flatnonzero(~is_new), (len(relations), _RIVALS))
    np.copyto(rivals[:, : _RIVALS // 2], alike, where=np.diff(alike, prepend=-1) != 0)
    anchors, answers = ends.reshape(2, -1, _TILE)
    return _Tiles(fitted.directed(side, relations)[1], anchors, answers, rivals)


def _squares(rows: Any) -> Any:
    """The squared length of each row."""
    return (rows.reshape(len(rows), -1) ** 2).sum(axis=1)


def _gradient(scorer: Scorer, asked: Side, params: Params, tile: _Tiles) -> Row:
    """For each anchor of a tile, the gradient of its answer's cross-entropy against the rivals."""
    relation = tables.take_relation(params, tile.relations)
    anchors, answers, rivals = (tables.take(params["entity"], ids) for ids in tile[1:])

    def score(anchor: Row, answer: Row) -> Array:
        head, tail = (anchor, answer) if asked == Side.TAIL else (answer, anchor)
        return scorer.score(head, relation, tail)

    def loss(anchor: Row, answer: Row, is_rival: Array) -> Array:
        others = jax.vmap(score, (None, 0))(anchor, rivals)
        leads = (others - score(anchor, answer)) * _SHARPNESS / jax.lax.stop_gradient(others.std() + 1e-6)
        return jax.nn.logsumexp(jnp.append(jnp.where(is_rival, leads, -jnp.inf), 0.0))

    return jax.vmap(jax.grad(loss))(anchors, answers, tile.answers[:, None] != tile.rivals[None])


@functools.partial(compiling.jit, static_argnums=(0, 1))
def _descend(
    scorer: Scorer, asked: tuple[Side, ...], params: Params, new: Array, tiles: list[_Tiles], rates: Row
) -> Row:
    """The entity tables after `_STEPS` of AdaGrad on the rows `new`, which ascend."""
    anchors = jnp.concatenate([each.anchors for each in tiles]).ravel()
    slots = jnp.where(anchors >= 0, jnp.searchsorted(new, anchors), len(new))

    def step(_: Array, state: tuple[Row, Row]) -> tuple[Row, Row]:
        entities, rows, sums = state[0], dict(tables.take(state[0], new)), dict(state[1])
        gradients = [
            jax.lax.map(functools.partial(_gradient, scorer, side, {**params, "entity": {**entities}}), each)
            for side, each in zip(asked, tiles, strict=True)
        ]
        for name in sums:
            by_fact = jax.lax.collapse(jnp.concatenate([each[name] for each in gradients]), 0, 2)
            summed = jax.ops.segment_sum(by_fact, slots, len(new))
            sums[name] += _squares(summed)
            rows[name] -= jax.vmap(jnp.multiply)(rates[name] / jnp.sqrt(sums[name]), summed)
        return tables.put(entities, new, jax.vmap(functools.partial(scorer.project, "entity"))(rows)), sums

    sums = {name: jnp.full(len(new), 1e-12) for name, x in scorer.params["entity"].items() if not x.frozen}
    return jax.lax.fori_loop(0, _STEPS, step, (params["entity"], sums))[0]
