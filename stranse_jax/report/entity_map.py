"""A sample of the entities, on the two principal components of their vectors."""

import unicodedata
from typing import Any, NamedTuple

import numpy as np

from stranse_jax.graph.answers import Side
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import HEAD, RELATION, TAIL
from stranse_jax.model.model import Model
from stranse_jax.model.names import readable, shorten

SIZE = 720
"""The side of the square drawing."""

MOST_ENTITIES = 1500
_MOST_LABELS = 40
_COLOURS = 7
_MARGIN = 24
_FONT_SIZES = {"wide": 13, "narrow": 24}


class Label(NamedTuple):
    """A line of text, level with the point that it names."""

    text: str
    point: tuple[float, float]
    left: float
    width: float


def draw(model: Model) -> dict[str, Any]:
    """The points, the roles that colour them, and a set of labels for wide screens and for narrow ones."""
    graph = model.graph
    ids = _sample(graph)
    places, explained = project(model.entity_vectors()[ids])
    names, roles = readable(graph.entities, ids), _roles(graph, ids)
    found, counts = np.unique(roles, return_counts=True)
    common = found[np.argsort(-counts, kind="stable")[:_COLOURS]].tolist()
    colours = [common.index(role) if role in common else None for role in roles.tolist()]
    relations, sides = np.divmod(common, len(Side))
    return {
        "points": list(zip(places.tolist(), colours, names, strict=True)),
        "roles": [
            (Side(side).name.lower(), name)
            for side, name in zip(sides, readable(graph.relations, relations), strict=True)
        ],
        "has_others": len(found) > len(common),
        "labels": [
            (screen, size, place_labels(names[:_MOST_LABELS], places, size))
            for screen, size in _FONT_SIZES.items()
        ],
        "explained": explained,
    }


def project(vectors: np.ndarray) -> tuple[np.ndarray, float]:
    """Each vector's place in the drawing, and the share of the variance that the two axes hold."""
    centred = np.pad(vectors - vectors.mean(axis=0, dtype=float), (0, 1))  # So that there are two axes.
    left, strengths, _ = np.linalg.svd(centred, full_matrices=False)
    places = left[:-1, :2] * (strengths[:2] > 1e-6 * strengths[0])
    low, high = places.min(axis=0), places.max(axis=0)
    places = (places - (low + high) / 2) / np.where(high > low, high - low, 1)
    explained = np.sum(strengths[:2] ** 2) / np.sum(strengths**2) if strengths[0] else 1
    return (SIZE / 2 + places * (SIZE - 2 * _MARGIN)).round(1), float(explained)


def place_labels(names: list[str], places: np.ndarray, size: int) -> list[Label]:
    """The labels that find room beside their points, in a font of fixed width. Earlier ones go first."""
    placed: list[Label] = []
    for name, (x, y) in zip(names, places.tolist(), strict=False):
        text = shorten(name, 24)
        width = 0.6 * size * sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text)
        level = [other for other in placed if abs(y - other.point[1]) < 1.3 * size]
        for left in x + size / 2, x - size / 2 - width:
            clear = all(max(left - o.left - o.width, o.left - left - width) > 2 * size for o in level)
            if clear and 0 <= left <= SIZE - width:
                placed.append(Label(text, (x, y), round(left, 1), round(width, 1)))
                break
    return placed


def _sample(graph: Graph) -> np.ndarray:
    """The best-connected trained entities, and then a seeded choice of the others."""
    degrees = np.bincount(graph.train[:, [HEAD, TAIL]].ravel())
    ids = np.argsort(-degrees, kind="stable")[: np.count_nonzero(degrees)]
    np.random.default_rng(0).shuffle(ids[_MOST_LABELS:])
    return ids[:MOST_ENTITIES]


def _roles(graph: Graph, ids: np.ndarray) -> np.ndarray:
    """`2 · relation + side`, for the place in which each entity most often stands in train."""
    rows = np.full(len(graph.entities), -1)
    rows[ids] = np.arange(len(ids))
    row, count = rows[graph.train[:, [HEAD, TAIL]]], len(Side) * len(graph.relations)
    keys = row * count + len(Side) * graph.train[:, [RELATION]] + np.arange(len(Side))
    keys, uses = np.unique(keys[row >= 0], return_counts=True)
    keys = keys[np.argsort(-uses, kind="stable")]
    return keys[np.unique(keys // count, return_index=True)[1]] % count
