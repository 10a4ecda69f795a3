"""The named models."""

import functools
from collections.abc import Callable

from stranse_jax.scorers.base import Scorer
from stranse_jax.scorers.comparisons import distance
from stranse_jax.scorers.maps import identity, linear, translation


def transe(dim: int, norm: int = 1) -> Scorer:
    """`−‖h + r − t‖` (Bordes et al., NIPS 2013)."""
    return Scorer(head=identity(dim), tail=identity(dim), move=translation(dim), compare=distance(norm))


def stranse(dim: int, norm: int = 1) -> Scorer:
    """`−‖W₁h + r − W₂t‖`, with `‖W₁h‖ ≤ 1` and `‖W₂t‖ ≤ 1` (Nguyen et al., NAACL 2016).

    >>> import jax.numpy as jnp
    >>> head, tail = {"entity": jnp.array([1.0, 0.0])}, {"entity": jnp.array([0.0, 1.0])}
    >>> swap = jnp.array([[0.0, 1.0], [1.0, 0.0]])
    >>> relation = {"head_matrix": swap, "tail_matrix": jnp.eye(2), "translation": jnp.array([0.5, 0.0])}
    >>> float(stranse(dim=2).score(head, relation, tail))
    -0.5
    """
    return Scorer(
        head=linear(dim, "head_matrix"),
        tail=linear(dim, "tail_matrix"),
        move=translation(dim),
        compare=distance(norm),
        bounded="entity",
    )


MODELS: dict[str, Callable[..., Scorer]] = {"stranse": stranse, "transe": transe}


@functools.cache
def named(name: str, **options: int) -> Scorer:
    """One of `MODELS`. The same options give the same object, and so reuse its compiled code."""
    return MODELS[name](**options)
