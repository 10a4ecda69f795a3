"""A translation for each cluster of a relation's pairs, as CTransR has.

A pair belongs to the cluster whose centre is nearest to its offset `h − t` in a frozen TransE space. Each
entity's part in those distances is worked out where it is mapped.
"""

import dataclasses

import jax.numpy as jnp
from jax import Array

from stranse_jax.scorers import kernels, params
from stranse_jax.scorers.base import Comparison, Map, Mapped, Move, Param, Row, Scorer
from stranse_jax.scorers.kernels import Kernel, root

SPACE, CENTRES, SHIFTS = "cluster_space", "cluster_centres", "cluster_shifts"


def frozen(dim: int, count: int) -> tuple[dict[str, Param], dict[str, Param]]:
    """The entities' and the relations' parameters that decide the clusters."""
    return {SPACE: params.zeros(dim, frozen=True)}, {CENTRES: params.zeros(count, dim, frozen=True)}


def clustered(scorer: Scorer, dim: int, count: int, weight: float) -> Scorer:
    """A translation model with `r_c = r + shift_c` in place of `r`, and the penalty `weight · ‖r_c − r‖`."""
    inner, moved = scorer.compare, scorer.move

    def head(entity: Row, relation: Row) -> Mapped:
        nearness = jnp.sum(relation[CENTRES] ** 2, axis=1) - 2 * jnp.inner(entity[SPACE], relation[CENTRES])
        return scorer.head.apply(entity, relation), nearness

    def tail(entity: Row, relation: Row) -> Mapped:
        return scorer.tail.apply(entity, relation), 2 * jnp.inner(entity[SPACE], relation[CENTRES])

    def shift(a: Mapped, b: Mapped, relation: Row) -> Array:
        return (jnp.arange(count) == jnp.argmin(a[1] + b[1])).astype(a[0].dtype) @ relation[SHIFTS]

    def bulk(a: Mapped, b: Mapped, relation: Row) -> Array:
        """Scores under every cluster and keeps the nearest's, so that each is a form over all pairs."""
        best, least = jnp.zeros(()), jnp.full((), jnp.inf)
        for cluster in range(count):
            score = (inner.bulk or inner.apply)(a[0] + relation[SHIFTS][cluster], b[0], relation)
            far = a[1][cluster] + b[1][cluster]
            best, least = jnp.where(far < least, score, best), jnp.minimum(far, least)
        return best

    shifts = params.zeros(count, *moved.relation["translation"].shape)
    return dataclasses.replace(
        scorer,
        head=Map(head, scorer.head.entity, scorer.head.relation),
        tail=Map(tail, scorer.tail.entity, scorer.tail.relation),
        move=Move(lambda a, relation: (moved.apply(a[0], relation), a[1]), moved.relation),
        compare=Comparison(
            lambda a, b, relation: inner.apply(a[0] + shift(a, b, relation), b[0], relation),
            Kernel(bulk, by_coordinate=kernels.for_ranking(inner).by_coordinate),
            relation={SHIFTS: shifts},
        ),
        penalty=lambda a, relation, b: weight * root(jnp.sum(shift(a, b, relation) ** 2)),
    ).declaring(*frozen(dim, count))
