"""Every model's score as its paper prints it, in float64 NumPy. `h`, `r` and `t` hold one triple's rows."""

import types

import numpy as np
from numpy.linalg import norm as length
from scipy.signal import correlate2d


def unstructured(h, r, t, norm, **_):
    return -length(h.entity - t.entity, norm)


def se(h, r, t, norm, **_):
    return -length(r.head_matrix @ h.entity - r.tail_matrix @ t.entity, norm)


def transe(h, r, t, norm, **_):
    return -length(h.entity + r.translation - t.entity, norm)


def transh(h, r, t, norm, dim):
    plane = np.eye(dim) - np.outer(r.normal, r.normal)
    return -length(plane @ h.entity + r.translation - plane @ t.entity, norm)


def transr(h, r, t, norm, **_):
    return -length(r.matrix @ h.entity + r.translation - r.matrix @ t.entity, norm)


def cluster(h, r, t):
    return np.argmin(length(r.cluster_centres - (h.cluster_space - t.cluster_space), axis=1))


def ctransr(h, r, t, norm, **_):
    own = r.translation + r.cluster_shifts[cluster(h, r, t)]
    return -length(r.matrix @ h.entity + own - r.matrix @ t.entity, norm)


def transd(h, r, t, norm, dim, relation_dim):
    head, tail = (
        (np.eye(relation_dim or dim, dim) + np.outer(r.projection, e.entity_projection)) @ e.entity
        for e in (h, t)
    )
    return -length(head + r.translation - tail, norm)


def stranse(h, r, t, norm, **_):
    return -length(r.head_matrix @ h.entity + r.translation - r.tail_matrix @ t.entity, norm)


def kg2e(h, r, t, expected_likelihood, **_):
    m, v = h.entity - t.entity - r.mean, h.entity_variance + t.entity_variance
    if expected_likelihood:
        return -np.sum(m**2 / (v + r.variance) + np.log(v + r.variance) + np.log(2 * np.pi)) / 2
    return -np.sum(v / r.variance + m**2 / r.variance + np.log(r.variance) - np.log(v) - 1) / 2


def tatec(h, r, t, **_):
    two_way = (
        r.head_weights @ h.entity + r.tail_weights @ t.entity + h.entity @ np.diag(r.diagonal) @ t.entity
    )
    return two_way + h.entity_three_way @ r.matrix @ t.entity_three_way


def ntn(h, r, t, **_):
    products = np.array([h.entity @ matrix @ t.entity for matrix in r.tensor])
    return r.output @ np.tanh(products + r.head_weights @ h.entity + r.tail_weights @ t.entity + r.bias)


def distmult(h, r, t, **_):
    return h.entity @ np.diag(r.diagonal) @ t.entity


def as_complex(vector):
    real, imaginary = np.split(vector, 2, axis=-1)
    return real + 1j * imaginary


def complex_(h, r, t, **_):
    return np.sum(as_complex(h.entity) * as_complex(r.factor) * np.conj(as_complex(t.entity))).real


def rotate(h, r, t, **_):
    return -np.abs(as_complex(h.entity) * np.exp(1j * r.angles) - as_complex(t.entity)).sum()


def normalised(x):
    return (x - x.mean()) / np.sqrt(x.var() + 1e-5)


def tucker(h, r, t, **_):
    return (normalised(np.einsum("jik,j,i->k", r.core, r.weights, normalised(h.entity))) * r.gain) @ t.entity


def conve(h, r, t, dim, channels, **_):
    width = min(size for size in range(int(dim**0.5), dim + 1) if dim % size == 0)
    image = np.append(normalised(h.entity), normalised(r.image)).reshape(-1, width)
    maps = np.stack([correlate2d(image, r.filters[..., c], "same") for c in range(channels)], axis=-1)
    hidden = normalised(r.projection @ np.maximum(normalised(maps), 0).ravel()) * r.gain
    return np.maximum(hidden, 0) @ t.entity + t.entity_bias


def diagonal_stranse(h, r, t, norm, **_):
    return -length(r.head_scale * h.entity + r.translation - r.tail_scale * t.entity, norm)


def mlp(h, r, t, **_):
    def dense(layer, x):
        return x @ getattr(r, f"Sequential.layers_{layer}.kernel") + getattr(
            r, f"Sequential.layers_{layer}.bias"
        )

    return (h.entity + dense(2, np.tanh(dense(0, np.append(h.entity, r.code))))) @ t.entity


FORMULAS = {
    **{each.__name__: each for each in (unstructured, se, transe, transh, transr, ctransr, transd, stranse)},
    **{
        each.__name__: each
        for each in (kg2e, tatec, ntn, distmult, rotate, tucker, conve, diagonal_stranse, mlp)
    },
    "complex": complex_,
    "rtranse": transe,
    "ptranse": transe,
    "node_link_feat": lambda h, r, t, **_: 0.0,  # All of its score is graph evidence.
}


def rows(params, kind, count):
    shared = {} if kind == "entity" else params.get("shared", {})
    arrays = {name: np.asarray(x, np.float64) for name, x in params[kind].items()}
    shared = {name: np.asarray(x, np.float64) for name, x in shared.items()}
    return [
        types.SimpleNamespace(**{name: x[i] for name, x in arrays.items()}, **shared) for i in range(count)
    ]


def cube(description, params, graph, inverse=False):
    """[heads, relations, tails]: the score of every triple, without graph evidence."""
    formula, options = FORMULAS[description["name"]], description["options"]
    entities, relations = (
        rows(params, "entity", len(graph.entities)),
        rows(params, "relation", (1 + inverse) * len(graph.relations))[inverse * len(graph.relations) :],
    )
    return np.array([[[formula(h, r, t, **options) for t in entities] for r in relations] for h in entities])
