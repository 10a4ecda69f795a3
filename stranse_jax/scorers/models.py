"""The named models. To add one, write its function here and give it a line in `MODELS`.

A model is a function from `dim`, perhaps `norm`, and options of its own to a `Scorer`.
"""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from stranse_jax.scorers import clusters as cluster_parts
from stranse_jax.scorers import constraints, gaussians, params
from stranse_jax.scorers.base import Mapped, Move, Param, Params, Row, Scorer
from stranse_jax.scorers.clustering import with_clusters
from stranse_jax.scorers.comparisons import bilinear, distance, moduli
from stranse_jax.scorers.layers import convolve, dropout, layer_norm, split_key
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
    return cluster_parts.clustered(transr(dim, norm), dim, clusters, alpha)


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
    both = rows(entity=params.vector(dim), entity_variance=params.variance(dim))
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
    matrix = {"matrix": Param((dim, dim), params.eye, constraints.frobenius_ball)}
    return Scorer(both, both, bilinear(lambda h, t, r: jnp.sum((h @ r["matrix"]) * t), matrix))


def tatec(dim: int, three_way_dim: int = 0) -> Scorer:
    """The sum of both parts, the second of `three_way_dim` or `dim`/2 (García-Durán et al., 2015)."""
    two, three = two_way(dim), three_way(three_way_dim or -(-dim // 2))

    def form(h: Mapped, t: Mapped, r: Row) -> Array:
        return two.compare.apply(h[0], t[0], r) + three.compare.apply(h[1], t[1], r)

    both = rows(**two.head.entity, **three.head.entity)
    return Scorer(both, both, bilinear(form, {**two.compare.relation, **three.compare.relation}))


def tucker(dim: int, relation_dim: int = 0, dropout_share: float = 0.3) -> Scorer:
    """`W ×₁ h ×₂ w ×₃ t`, with one core tensor `W` for all relations (Balažević et al., EMNLP 2019).

    The head is normalised before and after the product, and both results have dropout in training.
    """

    def move(head: Array, r: Row, key: Array | None) -> Array:
        first, second = split_key(key, 2)
        matrix = jnp.tensordot(r["weights"], r["core"], 1)
        hidden = dropout(layer_norm(head), dropout_share, first) @ matrix
        return dropout(layer_norm(hidden) * r["gain"], dropout_share, second)

    size = relation_dim or -(-dim // 2)
    declared = {
        "weights": params.free(size),
        "core": params.free(size, dim, dim, shared=True),
        "gain": Param((dim,), params.filled(1.0), shared=True),
    }
    return Scorer(identity(dim), identity(dim), bilinear(lambda q, t, r: q @ t), Move(move, declared, True))


def conve(dim: int, channels: int = 32, dropout_share: float = 0.2) -> Scorer:
    """`relu(W vec(relu([h; w] ∗ ω)))·t + bₜ`: 3 × 3 filters ω over h and w, as two stacked images.

    It is from Dettmers et al., AAAI 2018. The images, the feature maps and the hidden vector are normalised,
    and have dropout in training.
    """
    width = next(size for size in range(math.isqrt(dim), dim + 1) if dim % size == 0)

    def move(head: Array, r: Row, key: Array | None) -> Array:
        first, second, third = split_key(key, 3)
        image = jnp.concatenate([layer_norm(head), layer_norm(r["image"])]).reshape(-1, width)
        features = jax.nn.relu(layer_norm(convolve(dropout(image, dropout_share, first), r["filters"])))
        features *= dropout(jnp.ones((1, 1, channels)), dropout_share, second)
        hidden = dropout(jnp.inner(features.ravel(), r["projection"]), dropout_share, third)
        return jax.nn.relu(layer_norm(hidden) * r["gain"])

    declared = {
        "image": params.free(dim),
        "filters": params.free(3, 3, channels, shared=True),
        "projection": params.free(dim, 2 * dim * channels, shared=True),
        "gain": Param((dim,), params.filled(1.0), shared=True),
    }
    tail = rows(entity=params.vector(dim), entity_bias=params.zeros())
    return Scorer(identity(dim), tail, bilinear(lambda q, t, r: q @ t[0] + t[1]), Move(move, declared, True))


def constant() -> Scorer:
    """Zero for every triple, for a model that is graph evidence alone."""
    both = rows(entity=params.zeros(1, frozen=True))
    return Scorer(both, both, bilinear(lambda h, t, r: jnp.sum(h * t)))


@dataclasses.dataclass(frozen=True)
class NamedModel:
    """All that a run knows about a model.

    Attributes:
        build: Makes its scorer.
        settings: What it takes for settings that a config leaves open, where the usual rule does not suit it.
        softness: An open `scale` is this many times `ln(entities)`. Matrices can stretch what matters to a
            relation, so models that map by them do better with less.
        rates: AdaGrad's rates for its vectors and its matrices, where it has no constraints.
        relation_speed: There, the rate of its relations' vectors over that of entities, if it is not 0.
        pool: Its shared negatives. A product of free vectors may be high anywhere, so it needs many.
        length: How many times the usual epochs it takes.
        is_l1: Its score adds up absolute differences, whatever `norm` is.
        parts: The models that some of its parameters are first trained as, one after another. Each goes with
            the entity parameter whose length is its `dim`.
        handover: Works out parameters from those that a stage starts with, the training triples, and whether
            the model is reciprocal. It needs trained vectors, so such a model has a TransE stage first.
    """

    build: Callable[..., Scorer]
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    softness: float = 1.9
    rates: tuple[float, float] | None = None
    relation_speed: float = 0.0
    pool: int = 64
    length: float = 1.0
    is_l1: bool = False
    parts: tuple[tuple[Callable[..., Scorer], str], ...] = ()
    handover: Callable[[Params, np.ndarray, bool], Params] | None = None


_FACTORISATION = {"constrained": False, "reciprocal": True, "n3": 0.05}
_NETWORK = {"constrained": False, "reciprocal": True}
_PTRANSE = {"terms.path_margin": 0.5, "terms.relation_prediction": 0.25}

MODELS: dict[str, NamedModel] = {
    "unstructured": NamedModel(unstructured),
    "se": NamedModel(se, softness=1.15),
    "transe": NamedModel(transe),
    "transh": NamedModel(transh),
    "transr": NamedModel(transr, softness=1.15),
    "ctransr": NamedModel(ctransr, softness=1.15, parts=((transr, "entity"),), handover=with_clusters),
    "transd": NamedModel(transd),
    "kg2e": NamedModel(kg2e),
    "tatec": NamedModel(tatec, parts=((two_way, "entity"), (three_way, "entity_three_way"))),
    "ntn": NamedModel(ntn),
    "distmult": NamedModel(
        distmult, _FACTORISATION | {"n3": 0.04}, rates=(0.45, 0.45), pool=1024, length=1.5
    ),
    "stranse": NamedModel(stranse, softness=1.15),
    "rtranse": NamedModel(transe, {"terms.path_distance": 0.1, "terms.distance": 0.1}),
    "ptranse": NamedModel(transe, _PTRANSE | {"evidence.paths": True, "evidence.composed": True}),
    "node_link_feat": NamedModel(constant, {"evidence.links": True, "evidence.nodes": True}),
    "complex": NamedModel(complex_, _FACTORISATION, rates=(0.4, 0.4), relation_speed=0.25, pool=1024),
    "rotate": NamedModel(rotate, softness=1.15, length=1.5, is_l1=True),
    "tucker": NamedModel(tucker, _NETWORK, rates=(0.1, 0.03)),
    "conve": NamedModel(conve, _NETWORK | {"shared.mask": True}, rates=(0.1, 0.03)),
}
