"""What training minimises: for each triple, a loss against its negatives, and penalties."""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from stranse_jax.evidence import weights
from stranse_jax.graph.answers import Side
from stranse_jax.parallel import tables
from stranse_jax.scorers import constraints, kernels
from stranse_jax.scorers.base import Mapped, Params, Row, Scorer
from stranse_jax.scorers.kernels import Kernel
from stranse_jax.scorers.queries import encode_candidate, encode_query, maps_of, score_block
from stranse_jax.training import penalties
from stranse_jax.training.batches import TILE_AXES, Batch, Corruption
from stranse_jax.training.hyper import Hyper
from stranse_jax.training.losses import Loss
from stranse_jax.training.terms import Term, Triples


class Rows(NamedTuple):
    """The parameters that a batch uses, in the shapes of its ids. Ids and gradients have this form too."""

    relation: Any
    anchor: Any
    answers: Any
    pool: Any
    tile_pool: Any
    others: Any
    shared: Any


KINDS = Rows("relation", "entity", "entity", "entity", "entity", "relation", "shared")
"""The kind of parameter that each field holds."""

WHOLE = object()
"""In place of ids: the arrays as they are."""

_TILE_AXES = Rows(0, 0, 0, None, 0, 0, None), TILE_AXES


def take_rows(params: Params, ids: Rows) -> Rows:
    """The rows at these ids."""

    def take(kind: str, some: Any) -> Any:
        return params[kind] if some is WHOLE else tables.take(params[kind], some)

    return Rows._make(
        jax.tree.map(functools.partial(take, kind), x) for kind, x in zip(KINDS, ids, strict=True)
    )


def on_side[Result](side: Array | None, function: Callable[[Side], Result]) -> Result:
    """Calls the function with a traced side made static, so that each entity goes through one map only."""
    if side is None:
        return function(Side.TAIL)
    return jax.lax.switch(side, [functools.partial(function, each) for each in Side])


@dataclasses.dataclass(frozen=True)
class Objective:
    """A scorer's loss against its negatives, with its penalties and added terms.

    Attributes:
        terms: Added losses that read the rows of other relations.
        squared: The loss sees `s·|s|` for a score `s`, so a distance's square. That ranks as `s` does.
        penalty: One more penalty, beside those that `Hyper` switches on.
    """

    scorer: Scorer
    loss: Loss
    corruption: Corruption = dataclasses.field(default_factory=Corruption)
    terms: tuple[Term, ...] = ()
    squared: bool = False
    penalty: penalties.Penalty | None = None

    def row_ids(self, batch: Batch) -> Rows:
        """Which rows a batch reads."""
        pool = WHOLE if self.corruption.all_entities else batch.pool
        shared = WHOLE if "shared" in self.scorer.params else None
        return Rows(batch.relation, batch.anchor, batch.answers, pool, batch.tile_pool, batch.others, shared)

    def of_trained(self, gradients: Rows) -> Rows:
        """The gradients without those of frozen parameters."""

        def trained(kind: str, row: Row | None) -> Row | None:
            return row and {name: x for name, x in row.items() if not self.scorer.params[kind][name].frozen}

        found = Rows._make(map(trained, KINDS, gradients._replace(others=None)))
        others = gradients.others and {term: trained("relation", x) for term, x in gradients.others.items()}
        return found._replace(others=others)

    def total(self, rows: Rows, side: Side, hyper: Hyper, entities: int, batch: Batch) -> Array:
        """The sum of `losses`."""
        return self.losses(rows, side, hyper, entities, batch).sum()

    def losses(self, rows: Rows, side: Side, hyper: Hyper, entities: int, batch: Batch) -> Array:
        """[G, T]: the loss of each triple, and zero for padding, which is the id `entities`."""
        tile = functools.partial(self._tile_losses, side, hyper, entities)
        if len(batch.relation) > 1:
            return jax.vmap(tile, _TILE_AXES)(rows, batch)
        # XLA has faster products without an axis of one.
        only = jax.tree.map(_first, _TILE_AXES, (rows, batch), is_leaf=lambda axis: axis is None)
        return tile(*only)[None]

    def _tile_losses(self, side: Side, hyper: Hyper, entities: int, rows: Rows, tile: Batch) -> Array:
        """[T]. A tile has one relation, so whatever depends on that alone is worked out once."""
        relation = {**rows.relation, **(rows.shared or {})}
        if tile.tile_pool is not None:
            rows, tile = rows._replace(pool=rows.tile_pool), tile._replace(pool=tile.tile_pool)
        scores, anchors, answers = self._scores(side, hyper, relation, rows, tile)
        total = self._ranking_losses(side, hyper, entities, relation, tile, scores)

        order = slice(None, None, 1 if side == Side.TAIL else -1)
        ends, mapped = (rows.anchor, _true(rows.answers))[order], (anchors, answers)[order]
        total += jax.vmap(functools.partial(self._penalties, hyper, relation))(ends, mapped)
        if hyper.pull is not None:
            total += tables.take(hyper.pull, tile.relation) * penalties.from_identity(self.scorer, relation)
        for term in self.terms:
            triples, drawn = Triples(ends[0], relation, ends[1]), tile.extras[term.name]
            added = term.apply(self.scorer, hyper, triples, rows.others[term.name], drawn)
            total += hyper.terms[term.name] * added
        return jnp.where(tile.anchor < entities, total, 0.0)

    def _scores(
        self, side: Side, hyper: Hyper, relation: Row, rows: Rows, tile: Batch
    ) -> tuple[Array, Mapped, Mapped]:
        """[T, 1 + N + M] scores of the truth, its own negatives and the pool; and both true ends, mapped."""
        scorer, (anchor_map, answer_map) = self.scorer, maps_of(self.scorer, side)
        for_each, drop = _Noise(scorer, tile).for_each, _dropout(hyper, tile, scorer)

        def block(kernel: Kernel, queries: Mapped, candidates: Mapped) -> Array:
            asked = for_each(
                "query", functools.partial(encode_query, scorer, kernel, side), queries, relation
            )
            encode = functools.partial(encode_candidate, scorer, kernel, side)
            return score_block(kernel, side, asked, for_each("query", encode, candidates, relation), relation)

        def own_block(pair: tuple[Mapped, Mapped], relation: Row, key: Array | None) -> Array:
            (query, candidates), kernel = pair, kernels.for_few(scorer.compare)
            asked = encode_query(scorer, kernel, side, query, relation, key)
            encoded = jax.vmap(lambda x: encode_candidate(scorer, kernel, side, x, relation, key))(candidates)
            return score_block(kernel, side, jax.tree.map(lambda x: x[None], asked), encoded, relation)[0]

        anchors = for_each("anchor", anchor_map, drop(0, rows.anchor), relation)
        # With two axes of answers, XLA would transpose their gradients to multiply them.
        flat = jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2), rows.answers)
        answers = for_each("answer", answer_map, flat, relation)
        answers = jax.tree.map(lambda x: x.reshape(*tile.answers.shape, *x.shape[1:]), answers)
        # Kept apart from a tile's own, a batch's pool enters one product for all tiles, unless it is mapped.
        pools = [_true(answers)] * self.corruption.tile
        pools += [] if rows.pool is None else [for_each("pool", answer_map, rows.pool, relation)]
        queries = drop(1, anchors)
        own = for_each("query", own_block, (queries, answers), relation)
        pooled = (block(kernels.for_pools(scorer.compare), queries, pool) for pool in pools)
        return jnp.hstack([own, *pooled]), anchors, _true(answers)

    def _ranking_losses(
        self, side: Side, hyper: Hyper, entities: int, relation: Row, tile: Batch, scores: Array
    ) -> Array:
        candidates, mask = self._candidates(entities, tile)
        extras, own = tile.extras or {}, tile.answers.shape[1]
        if weights.has_evidence(self.scorer):
            scores += weights.learnt(relation, side, tile.anchor, candidates, extras.get("links"))
        if self.squared:
            scores *= jnp.abs(scores)
        if hyper.scale is not None:
            scores *= hyper.scale
        if self.loss.weighted and "log_weights" in extras:
            scores += jnp.pad(extras["log_weights"], (own, 0))[None]
        if self.loss.weighted and self.corruption.anchor_as_negative:
            scores += jnp.where(jnp.arange(scores.shape[1]) == own - 1, jnp.log(hyper.own_weight), 0.0)[None]
        return jax.vmap(self.loss.apply, (0, 0, 0, None))(scores[:, 0], scores[:, 1:], mask[:, 1:], hyper)

    def _candidates(self, entities: int, tile: Batch) -> tuple[Array, Array]:
        """[T, 1 + N + M]: the id behind each score, and whether it counts."""
        if not self.corruption.is_pooled:
            return tile.answers, tile.answers < entities
        extras, drawn = tile.extras or {}, jnp.arange(entities) if tile.pool is None else tile.pool
        pool = jnp.concatenate([tile.answers[: None if self.corruption.tile else 0, 0], drawn])[None]
        is_rival = pool != tile.answers[:, :1]
        if "log_weights" in extras:
            is_rival &= jnp.isfinite(extras["log_weights"])[None]
        if self.corruption.anchor_as_negative:
            is_rival &= pool != tile.anchor[:, None]
        if "known" in extras:
            is_rival &= ~extras["known"]
        candidates = jnp.hstack([tile.answers, jnp.broadcast_to(pool, is_rival.shape)])
        return candidates, jnp.hstack([tile.answers < entities, is_rival])

    def _penalties(
        self, hyper: Hyper, relation: Row, ends: tuple[Row, Row], mapped: tuple[Mapped, Mapped]
    ) -> Array:
        scorer = self.scorer
        total = penalties.l2_and_n3(scorer, hyper, "relation", relation)
        total += sum(penalties.l2_and_n3(scorer, hyper, "entity", end) for end in ends)
        if scorer.bounded:
            total += hyper.bound_weight * sum(map(constraints.mapped_norm_penalty, mapped))
        if scorer.penalty:
            total += scorer.penalty(mapped[0], relation, mapped[1])
        return total + self.penalty(ends[0], relation, ends[1], hyper) if self.penalty else total


@dataclasses.dataclass(frozen=True)
class _Noise:
    """The keys of a scorer that takes them. They follow from the tile, and so not from the devices."""

    scorer: Scorer
    tile: Batch

    def for_each(self, use: str, part: Callable[..., Any], items: Any, relation: Row) -> Any:
        """`part(item, relation, key)` over a first axis. The same use gives a query the same key again."""
        keys = None
        if self.scorer.is_random:
            stream = ("anchor", "answer", "pool", "query").index(use)
            key = jax.random.fold_in(jax.random.key(self.tile.extras["key"]), stream)
            keys = jax.random.split(key, tables.length(items))
        return jax.vmap(part, (0, None, 0))(items, relation, keys)


def _first(axis: int | None, tree: Any) -> Any:
    return tree if axis is None else jax.tree.map(lambda x: x[0], tree)


def _true(answers: Any) -> Any:
    return jax.tree.map(lambda x: x[:, 0], answers)


def _dropout(hyper: Hyper, tile: Batch, scorer: Scorer) -> Callable[[int, Any], Any]:
    """`hyper.dropout`: zeroes some coordinates of entities' main vectors, or of mapped ones."""
    if hyper.dropout is None:
        return lambda place, tree: tree

    def drop(place: int, tree: Any) -> Any:
        if isinstance(tree, Mapping):
            return {**tree, scorer.main: drop(place, tree[scorer.main])}
        (vectors, *rest), structure = jax.tree.flatten(tree)
        kept = _uniform(tile.extras["key"] + jnp.uint32(place), vectors.shape) >= hyper.dropout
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
