"""The named models. A model is a function from `dim`, perhaps `norm`, and options of its own to a scorer."""

import dataclasses
from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from stranse_jax.scorers import clusters as clustering
from stranse_jax.scorers import gaussians, params
from stranse_jax.scorers.base import Mapped, Param, Row, Scorer
from stranse_jax.scorers.comparisons import bilinear, distance, moduli
from stranse_jax.scorers.maps import (
    complex_product,
    hyperplane,
    identity,
    linear,
    rank_one,
    rotation,
    rows,
    translation,
)


def unstructured(dim: int, norm: int = 1) -> Scorer:
    """`−‖h − t‖` (Bordes et al., AISTATS 2012)."""
    return Scorer(identity(dim), identity(dim), distance(norm))


def se(dim: int, norm: int = 1) -> Scorer:
    """`−‖W₁h − W₂t‖` (Bordes et al., AAAI 2011)."""
    return Scorer(linear(dim, "head_matrix"), linear(dim, "tail_matrix"), distance(norm))


def transe(dim: int, norm: int = 1) -> Scorer:
    """`−‖h + r − t‖` (Bordes et al., NIPS 2013)."""
    return Scorer(identity(dim), identity(dim), distance(norm), translation(dim))


def transh(dim: int, norm: int = 1) -> Scorer:
    """`−‖(I − ppᵀ)h + r − (I − ppᵀ)t‖`, with `‖p‖ = 1` (Wang et al., AAAI 2014)."""
    return Scorer(hyperplane(dim), hyperplane(dim), distance(norm), translation(dim))


def transr(dim: int, norm: int = 1, relation_dim: int = 0) -> Scorer:
    """`−‖Wh + r − Wt‖`, with bounded `Wh` and `Wt` of `relation_dim` or `dim` (Lin et al., AAAI 2015)."""
    both = linear(dim, "matrix", relation_dim)
    return Scorer(both, both, distance(norm), translation(relation_dim or dim), bounded="entity")


def ctransr(dim: int, norm: int = 1, clusters: int = 4, alpha: float = 0.001) -> Scorer:
    """`−‖Wh + r_c − Wt‖` for the pair's cluster, with a penalty `α‖r_c − r‖` (Lin et al., AAAI 2015)."""
    return clustering.clustered(transr(dim, norm), dim, clusters, alpha)


def transd(dim: int, norm: int = 1, relation_dim: int = 0) -> Scorer:
    """`−‖(I + rₚhₚᵀ)h + r − (I + rₚtₚᵀ)t‖`, with both mapped entities bounded (Ji et al., ACL 2015)."""
    both = rank_one(dim, relation_dim or dim)
    return Scorer(both, both, distance(norm), translation(relation_dim or dim), bounded="entity")


def stranse(dim: int, norm: int = 1) -> Scorer:
    """`−‖W₁h + r − W₂t‖`, with `‖W₁h‖ ≤ 1` and `‖W₂t‖ ≤ 1` (Nguyen et al., NAACL 2016).

    >>> head, tail = {"entity": jnp.array([1.0, 0.0])}, {"entity": jnp.array([0.0, 1.0])}
    >>> swap = jnp.array([[0.0, 1.0], [1.0, 0.0]])
    >>> relation = {"head_matrix": swap, "tail_matrix": jnp.eye(2), "translation": jnp.array([0.5, 0.0])}
    >>> float(stranse(dim=2).score(head, relation, tail))
    -0.5
    """
    head, tail = linear(dim, "head_matrix"), linear(dim, "tail_matrix")
    return Scorer(head, tail, distance(norm), translation(dim), bounded="entity")


def kg2e(dim: int, expected_likelihood: bool = False) -> Scorer:
    """Gaussians, compared by their divergence or their expected likelihood (He et al., CIKM 2015)."""
    both = rows(entity=params.vector(dim), entity_variance=gaussians.variance(dim))
    return Scorer(both, both, (gaussians.likelihood if expected_likelihood else gaussians.divergence)(dim))


def distmult(dim: int) -> Scorer:
    """`hᵀ diag(r) t` (Yang et al., ICLR 2015)."""
    diagonal = {"diagonal": Param((dim,), params.filled(1.0))}
    return Scorer(
        identity(dim), identity(dim), bilinear(lambda h, t, r: jnp.sum(h * r["diagonal"] * t), diagonal)
    )


def complex_(dim: int) -> Scorer:
    """`Re Σ h ∘ r ∘ conj(t)` over `dim` complex numbers (Trouillon et al., ICML 2016)."""
    both, factor = rows(entity=params.complex_vector(dim)), params.complex_vector(dim, lambda row: row)
    factor = dataclasses.replace(factor, init=params.free(2 * dim).init)
    form = bilinear(lambda h, t, r: jnp.sum(complex_product(h, r["factor"]) * t), {"factor": factor})
    return Scorer(both, both, form)


def rotate(dim: int) -> Scorer:
    """`−Σ |h ∘ exp(iθ) − t|` over `dim` complex numbers (Sun et al., ICLR 2019)."""
    both = rows(entity=params.complex_vector(dim))
    return Scorer(both, both, moduli(), rotation(dim))


def ntn(dim: int, slices: int = 4) -> Scorer:
    """`uᵀ tanh(hᵀMt + W₁h + W₂t + b)`, with `slices` matrices in `M` (Socher et al., NIPS 2013)."""

    def form(h: Array, t: Array, r: Row) -> Array:
        tensor = jnp.sum(jnp.inner(h, r["tensor"].mT) * t[None], axis=1)
        return tensor + jnp.inner(h, r["head_weights"]) + jnp.inner(t, r["tail_weights"]) + r["bias"]

    declared = {
        "tensor": Param((slices, dim, dim), lambda key, shape: jnp.eye(dim)[None] + params.small(key, shape)),
        "head_weights": params.free(slices, dim),
        "tail_weights": params.free(slices, dim),
        "bias": params.zeros(slices),
        "output": Param((slices,), params.filled(1 / slices)),
    }
    compare = bilinear(form, declared, lambda hidden, r: jnp.sum(r["output"] * jnp.tanh(hidden)))
    return Scorer(identity(dim), identity(dim), compare)


def two_way(dim: int) -> Scorer:
    """TATEC's first part: `a·h + b·t + hᵀDt`, with one diagonal `D` for all relations."""

    def form(h: Array, t: Array, r: Row) -> Array:
        return jnp.sum(r["head_weights"] * h + r["tail_weights"] * t + h * r["diagonal"] * t)

    declared = {
        "head_weights": params.zeros(dim),
        "tail_weights": params.zeros(dim),
        "diagonal": Param((dim,), params.filled(1.0), shared=True),
    }
    return Scorer(identity(dim), identity(dim), bilinear(form, declared))


def three_way(dim: int) -> Scorer:
    """TATEC's second part: `h′ᵀRt′` over vectors of its own, with `‖R‖ ≤ 5` in the Frobenius norm."""
    both = rows(entity_three_way=params.vector(dim))
    matrix = {"matrix": Param((dim, dim), params.eye, lambda row: 5 * params.unit_ball(row / 5))}
    return Scorer(both, both, bilinear(lambda h, t, r: jnp.sum((h @ r["matrix"]) * t), matrix))


def tatec(dim: int, three_way_dim: int = 0) -> Scorer:
    """The sum of both parts, the second of `three_way_dim` or `dim`/2 (García-Durán et al., 2015)."""
    two, three = two_way(dim), three_way(three_way_dim or -(-dim // 2))

    def form(h: Mapped, t: Mapped, r: Row) -> Array:
        return two.compare.apply(h[0], t[0], r) + three.compare.apply(h[1], t[1], r)

    both = rows(**two.head.entity, **three.head.entity)
    return Scorer(both, both, bilinear(form, {**two.compare.relation, **three.compare.relation}))


def constant() -> Scorer:
    """Zero for every triple, for a model that is graph evidence alone."""
    both = rows(entity=params.zeros(1, frozen=True))
    return Scorer(both, both, bilinear(lambda h, t, r: jnp.sum(h * t)))


MODELS: dict[str, Callable[..., Scorer]] = {
    "unstructured": unstructured,
    "se": se,
    "transe": transe,
    "transh": transh,
    "transr": transr,
    "ctransr": ctransr,
    "transd": transd,
    "kg2e": kg2e,
    "tatec": tatec,
    "ntn": ntn,
    "distmult": distmult,
    "stranse": stranse,
    "rtranse": transe,  # These two differ from TransE by a loss term, and the second by path evidence too.
    "ptranse": transe,
    "node_link_feat": constant,
    "complex": complex_,
    "rotate": rotate,
}
