"""What training minimises, for each triple of a batch."""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from stranse_jax.evidence import weights
from stranse_jax.graph.answers import Side
from stranse_jax.parallel import tables
from stranse_jax.scorers.base import Mapped, Params, Row, Scorer
from stranse_jax.training import penalties
from stranse_jax.training.batches import Batch, Corruption
from stranse_jax.training.hyper import Hyper
from stranse_jax.training.losses import Loss
from stranse_jax.training.terms import Term, Triples

Result = TypeVar("Result")


class Rows(NamedTuple):
    """The parameters that a batch uses, in the shapes of its ids. `ids` has the same form, with those ids."""

    relation: Any
    anchor: Any
    answers: Any
    pool: Any
    others: Any
    shared: Any


KINDS = Rows("relation", "entity", "entity", "entity", "relation", "shared")
"""The table of each field."""

_BY_TILE = Rows(0, 0, 0, None, 0, None), Batch(None, 0, 0, 0, None, 0, 0)


def row_ids(params: Params, batch: Batch) -> Rows:
    """The shared parameters are a table of one row."""
    shared = jnp.zeros((), jnp.int32) if "shared" in params else None
    return Rows(batch.relation, batch.anchor, batch.answers, batch.pool, batch.others, shared)


def take_rows(params: Params, batch: Batch) -> Rows:
    return Rows._make(
        jax.tree.map(functools.partial(tables.take, params.get(kind)), ids)
        for kind, ids in zip(KINDS, row_ids(params, batch), strict=True)
    )


def on_side(side: Array | None, function: Callable[[Side], Result]) -> Result:
    """Calls the function with a traced side made static, so that each entity goes through one map only."""
    if side is None:
        return function(Side.TAIL)
    return jax.lax.switch(side, [functools.partial(function, each) for each in Side])


@dataclasses.dataclass(frozen=True)
class Objective:
    """A scorer's loss against its negatives, with its penalties and added terms.

    Attributes:
        squared: The loss sees `s·|s|` for a score `s`, so a distance's square. That ranks as `s` does.
    """

    scorer: Scorer
    loss: Loss
    corruption: Corruption = dataclasses.field(default_factory=Corruption)
    terms: tuple[Term, ...] = ()
    squared: bool = False

    def losses(self, side: Side, hyper: Hyper, entities: int, rows: Rows, batch: Batch) -> Array:
        """[G, T]: the loss of each triple. Within a tile the relation is not mapped over."""
        tile = functools.partial(self._tile_losses, side, hyper, entities)
        if len(batch.relation) > 1:
            return jax.vmap(tile, _BY_TILE)(rows, batch)
        # XLA has faster products without an axis of one.
        only = jax.tree.map(_first, _BY_TILE, (rows, batch), is_leaf=lambda axis: axis is None)
        return tile(*only)[None]

    def _tile_losses(self, side: Side, hyper: Hyper, entities: int, rows: Rows, tile: Batch) -> Array:
        scorer, relation, extras = self.scorer, {**rows.relation, **(rows.shared or {})}, tile.extras or {}
        anchor_map, answer_map = (
            (scorer.head, scorer.tail) if side == Side.TAIL else (scorer.tail, scorer.head)
        )
        drop = _dropout(hyper, extras, scorer)
        anchors = jax.vmap(lambda row: anchor_map.apply(row, relation))(drop(0, rows.anchor))
        map_answers = jax.vmap(lambda row: answer_map.apply(row, relation))
        # With two axes of answers, XLA would transpose their gradients to multiply them.
        answers = map_answers(jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2), rows.answers))
        answers = jax.tree.map(lambda x: x.reshape(*tile.answers.shape, *x.shape[1:]), answers)
        true = _column(answers)
        pools = [true] * self.corruption.tile + ([] if rows.pool is None else [map_answers(rows.pool)])
        scores = self._scores(side, relation, drop(1, anchors), answers, pools)
        total = self._ranking_losses(side, hyper, entities, relation, tile, scores)

        true_rows = _column(rows.answers)
        ends, mapped = (
            (x, y) if side == Side.TAIL else (y, x) for x, y in ((rows.anchor, true_rows), (anchors, true))
        )
        total += jax.vmap(functools.partial(self._penalty, hyper, relation))(ends, mapped)
        if hyper.pull is not None:
            total += tables.take(hyper.pull, tile.relation) * penalties.from_identity(scorer, relation)
        for term in self.terms:
            triples = Triples(ends[0], relation, ends[1])
            total += hyper.terms[term.name] * term.apply(
                scorer, hyper, triples, rows.others[term.name], extras[term.name]
            )
        return jnp.where(tile.anchor < entities, total, 0.0)

    def _scores(
        self, side: Side, relation: Row, anchors: Mapped, answers: Mapped, pools: list[Mapped]
    ) -> Array:
        """[T, 1 + N + M]: each anchor against its own answers, and then the pool."""
        compare, move, tails = self.scorer.compare, self.scorer.move, side == Side.TAIL
        move_query = move.apply if tails else move.back if compare.is_distance else None

        def against(fast: bool, anchor: Mapped, candidates: Mapped) -> Array:
            pair = compare.of_query(tails, fast)
            if move_query:
                return jax.vmap(pair, (None, 0, None))(move_query(anchor, relation), candidates, relation)
            return jax.vmap(lambda each: pair(anchor, move.apply(each, relation), relation))(candidates)

        # A form that folds into the query pays off at once. Others do only where candidates are shared.
        scores = jax.vmap(functools.partial(against, compare.bulk_heads is not None))(anchors, answers)
        # Kept apart from a tile's own, a batch's pool enters one product for all tiles, unless it is mapped.
        shared = jax.vmap(functools.partial(against, not compare.by_coordinate), (0, None))
        return jnp.hstack([scores, *(shared(anchors, pool) for pool in pools)])

    def _ranking_losses(
        self, side: Side, hyper: Hyper, entities: int, relation: Row, tile: Batch, scores: Array
    ) -> Array:
        candidates, real, own = tile.answers, tile.answers < entities, tile.answers.shape[1]
        if tile.pool is not None:
            pool = jnp.concatenate([tile.answers[: None if self.corruption.tile else 0, 0], tile.pool])[None]
            rival = jnp.isfinite(tile.extras["log_weights"])[None] & (pool != tile.answers[:, :1])
            if self.corruption.own:
                rival &= pool != tile.anchor[:, None]
            if "known" in tile.extras:
                rival &= ~tile.extras["known"]
            candidates = jnp.hstack([candidates, jnp.broadcast_to(pool, rival.shape)])
            real = jnp.hstack([real, rival])
        if weights.is_used(relation):
            scores += weights.learnt(
                relation, side, tile.anchor, candidates, (tile.extras or {}).get("fired")
            )
        if self.squared:
            scores *= jnp.abs(scores)
        if hyper.scale is not None:
            scores *= hyper.scale
        if tile.pool is not None and self.loss.weighted:
            scores += jnp.pad(tile.extras["log_weights"], (own, 0))[None]
        if self.corruption.own and self.loss.weighted:
            scores += jnp.where(jnp.arange(scores.shape[1]) == own - 1, jnp.log(hyper.own_weight), 0.0)[None]
        return jax.vmap(self.loss.apply, (0, 0, 0, None))(scores[:, 0], scores[:, 1:], real[:, 1:], hyper)

    def _penalty(
        self, hyper: Hyper, relation: Row, ends: tuple[Row, Row], mapped: tuple[Mapped, Mapped]
    ) -> Array:
        scorer = self.scorer
        total = penalties.sizes(scorer, hyper, "relation", relation)
        total += sum(penalties.sizes(scorer, hyper, "entity", end) for end in ends)
        if scorer.bounded:
            total += hyper.bound_weight * sum(map(penalties.bound, mapped))
        return total + scorer.penalty(mapped[0], relation, mapped[1]) if scorer.penalty else total


def _first(axis: int | None, tree: Any) -> Any:
    return tree if axis is None else jax.tree.map(lambda x: x[0], tree)


def _column(answers: Any) -> Any:
    """The true ones."""
    return jax.tree.map(lambda x: x[:, 0], answers)


def _dropout(hyper: Hyper, extras: Mapping[str, Array], scorer: Scorer) -> Callable[[int, Any], Any]:
    """Zeroes some coordinates of entities' main vectors, or of mapped ones, and scales up the rest."""
    if hyper.dropout is None:
        return lambda place, tree: tree

    def drop(place: int, tree: Any) -> Any:
        if isinstance(tree, Mapping):
            return {**tree, scorer.main: drop(place, tree[scorer.main])}
        (vectors, *rest), structure = jax.tree.flatten(tree)
        kept = _uniform(extras["key"] + jnp.uint32(place), vectors.shape) >= hyper.dropout
        return jax.tree.unflatten(structure, [jnp.where(kept, vectors / (1 - hyper.dropout), 0.0), *rest])

    return drop


def _uniform(key: Array, shape: tuple[int, ...]) -> Array:
    """A hash of the key and each place, in [0, 1).

    Under `vmap`, JAX's quick generator reads only the first tile's key, which would depend on the devices.
    """
    bits = key + jnp.arange(math.prod(shape), dtype=jnp.uint32).reshape(shape) * jnp.uint32(0x9E3779B9)
    for shift, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35):  # MurmurHash3's mixing
        bits = (bits ^ (bits >> shift)) * jnp.uint32(factor)
    return (bits >> 8).astype(jnp.int32) * 2.0**-24
