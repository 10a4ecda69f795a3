"""What training minimises, for each triple of a batch."""

import functools
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import chex
import jax
import jax.numpy as jnp
from jax import Array

from stranse_jax import tables
from stranse_jax.graph.answers import Side
from stranse_jax.scorers.base import Params, Row, Scorer
from stranse_jax.training.batches import Batch
from stranse_jax.training.losses import Loss

Result = TypeVar("Result")


class Hyper(NamedTuple):
    """The settings that are traced, so that changing one compiles nothing."""

    rate: float
    margin: float
    bound_weight: float


class Rows(NamedTuple):
    """The parameters that a batch uses, in the shapes of its ids."""

    relation: Row
    anchor: Row
    answers: Row


def take_rows(params: Params, batch: Batch) -> Rows:
    return Rows(
        tables.take(params["relation"], batch.relation),
        tables.take(params["entity"], batch.anchor),
        tables.take(params["entity"], batch.answers),
    )


def on_side(side: Array, function: Callable[[Side], Result]) -> Result:
    """Calls the function with a traced side made static, so that each entity goes through one map only."""
    return jax.lax.switch(side, [functools.partial(function, each) for each in Side])


def triple_loss(scorer: Scorer, loss: Loss, side: Side, hyper: Hyper, rows: Rows, real: Array) -> Array:
    """The loss of one triple and its negatives. `real` says which of its 1 + N answers are no padding.

    A bounded scorer adds `bound_weight · [‖x‖² − 1]₊` for the triple's mapped head and tail. The gradient
    moves the matrix as well as the entity: if entities alone gave way, matrices would grow without limit.
    """
    anchor_map, answer_map = (scorer.head, scorer.tail) if side == Side.TAIL else (scorer.tail, scorer.head)
    anchor = anchor_map.apply(rows.anchor, rows.relation)
    answers = jax.vmap(answer_map.apply, (0, None))(rows.answers, rows.relation)

    def score(answer: Array) -> Array:
        head, tail = (anchor, answer) if side == Side.TAIL else (answer, anchor)
        return scorer.score_mapped(head, rows.relation, tail)

    scores = jax.vmap(score)(answers)
    chex.assert_equal_shape([scores, real], custom_message="a comparison must give one number")
    total = loss.apply(scores[0], scores[1:], real[1:], jnp.asarray(hyper.margin))
    if scorer.bounded:
        total += hyper.bound_weight * (_excess(anchor) + jax.vmap(_excess)(answers)[0])
    return jnp.where(real[0], total, 0.0)


def batch_losses(scorer: Scorer, loss: Loss, side: Side, hyper: Hyper, rows: Rows, real: Array) -> Array:
    """[G, T]: `triple_loss` over a batch. Within a tile the relation is not mapped over."""
    one = functools.partial(triple_loss, scorer, loss, side, hyper)
    return jax.vmap(jax.vmap(one, (Rows(None, 0, 0), 0)))(rows, real)  # type: ignore[arg-type]


def _excess(mapped: Array) -> Array:
    return jax.nn.relu(jnp.sum(mapped**2) - 1)
