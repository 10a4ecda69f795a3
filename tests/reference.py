"""The paper's definitions in float64 NumPy, one triple at a time, and small graphs to try them on."""

from pathlib import Path

import jax
import numpy as np

from stranse_jax.config.recipes import get_config
from stranse_jax.description import build
from stranse_jax.graph.arrow import text_array
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import distinct
from stranse_jax.graph.vocabulary import Vocabulary
from stranse_jax.scorers import models

MODELS = ("stranse", "transe")
"""Those whose gradients are derived here."""

EXAMPLES = Path(__file__).parent.parent / "examples"


def scorer(name, **options):
    return build(models.MODELS[name].build, **options)


def example(name):
    """The function that an example's config file sets as its scorer."""
    return get_config(EXAMPLES / f"{name}.py").scorer


def graph_of(entities, relations, train, valid=(), test=()):
    splits = {"train": train, "valid": valid, "test": test}
    return Graph(
        Vocabulary("entity", text_array([f"e{i:04}" for i in range(entities)])),
        Vocabulary("relation", text_array([f"r{i:04}" for i in range(relations)])),
        {name: distinct(np.array(rows, np.int32).reshape(-1, 3)) for name, rows in splits.items()},
    )


def random_graph(seed=0, entities=30, relations=3, triples=200):
    rng = np.random.default_rng(seed)
    rows = rng.permutation(np.unique(rng.integers(0, [entities, relations, entities], (triples, 3)), axis=0))
    held = len(rows) // 8
    return graph_of(entities, relations, rows[2 * held :], rows[:held], rows[held : 2 * held])


def random_params(scorer, graph, seed=0):
    """Vectors near the unit sphere and matrices near identity, so that constraints are on and off."""
    rng, params = np.random.default_rng(seed), {}
    for kind, size in ("entity", len(graph.entities)), ("relation", len(graph.relations)):
        params[kind] = {}
        for name, param in scorer.params[kind].items():
            noise = rng.normal(size=(size, *param.shape)) / np.sqrt(param.shape[0])
            table = np.eye(param.shape[0]) + 0.5 * noise if len(param.shape) == 2 else ball(noise)
            params[kind][name] = table.astype(np.float32)
    return params


def any_params(scorer, graph, seed=0, reciprocal=False):
    """For any scorer: values with no symmetry to hide a mistake, and outside most constraints."""
    rng, declared = np.random.default_rng(seed), dict(scorer.params)
    rows = {"entity": (len(graph.entities),), "shared": ()}

    def draw(kind, name, param):
        shape = (*rows.get(kind, ((1 + reciprocal) * len(graph.relations),)), *param.shape)
        if name.startswith("evidence_path"):
            return np.zeros(shape)
        return rng.uniform(0.1, 2, shape) if name.endswith("variance") else rng.normal(0, 0.6, shape)

    return {
        kind: {name: draw(kind, name, param).astype(np.float32) for name, param in group.items()}
        for kind, group in declared.items()
    }


def float64(params):
    return jax.tree.map(lambda x: np.array(x, np.float64), params)


def ball(rows):
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1)


def matrix(params, name, relation):
    tables = params["relation"]
    return tables[name][relation] if name in tables else np.eye(tables["translation"].shape[1])


def residual(params, head, relation, tail):
    entity = params["entity"]["entity"]
    return (
        matrix(params, "head_matrix", relation) @ entity[head]
        + params["relation"]["translation"][relation]
        - matrix(params, "tail_matrix", relation) @ entity[tail]
    )


def score(params, norm, triple):
    return -np.linalg.norm(residual(params, *triple), norm)


def largest_mapped_norm(params, triples):
    entity = params["entity"]["entity"]
    return max(
        np.linalg.norm(matrix(params, name, relation) @ entity[end])
        for head, relation, tail in triples
        for name, end in (("head_matrix", head), ("tail_matrix", tail))
    )


def loss_and_gradients(params, norm, margin, bound_weight, pairs):
    """The summed margin loss and bound penalty over pairs of a true and a false triple, derived by hand."""
    gradients, total = jax.tree.map(np.zeros_like, params), 0.0

    def back(name, relation, end, slope):
        gradients["entity"]["entity"][end] += matrix(params, name, relation).T @ slope
        if name in params["relation"]:
            gradients["relation"][name][relation] += np.outer(slope, params["entity"]["entity"][end])

    for true, false in pairs:
        if (hinge := margin - score(params, norm, true) + score(params, norm, false)) > 0:
            total += hinge
            for sign, (head, relation, tail) in (1, true), (-1, false):
                gap = residual(params, head, relation, tail)
                slope = sign * (np.sign(gap) if norm == 1 else gap / np.linalg.norm(gap))
                gradients["relation"]["translation"][relation] += slope
                back("head_matrix", relation, head, slope)
                back("tail_matrix", relation, tail, -slope)
    for head, relation, tail in {true for true, _ in pairs}:
        for name, end in ("head_matrix", head), ("tail_matrix", tail):
            mapped = matrix(params, name, relation) @ params["entity"]["entity"][end]
            if name in params["relation"] and mapped @ mapped > 1:
                total += bound_weight * (mapped @ mapped - 1)
                back(name, relation, end, 2 * bound_weight * mapped)
    return total, gradients


def sgd_update(params, gradients, rate):
    moved = jax.tree.map(lambda x, gradient: x - rate * gradient, params, gradients)
    return jax.tree.map(lambda x: ball(x) if x.ndim == 2 else x, moved)


def counts(score_of, triples, known, candidates):
    """By brute force, [3, triples, 2]: the rivals above, tied and in all, for heads and for tails."""
    found, known = np.zeros((3, len(triples), 2), int), set(map(tuple, known))
    for row, triple in enumerate(map(tuple, triples)):
        for side, column in enumerate((0, 2)):
            others = [(*triple[:column], e, *triple[column + 1 :]) for e in candidates(triple[1], side)]
            scores = np.array([score_of(other) for other in others if other != triple and other not in known])
            found[:, row, side] = (
                np.sum(scores > score_of(triple)),
                np.sum(scores == score_of(triple)),
                len(scores),
            )
    return found


def pairs(batches, entities, every_slot=False):
    """The true and false triples of stacked batches. With `every_slot`, also those without a negative."""
    found = []
    for step, tile, place in np.argwhere(batches.anchor < entities).tolist():
        anchor, relation = int(batches.anchor[step, tile, place]), int(batches.relation[step, tile])
        true, *false = (
            (anchor, relation, answer) if batches.side[step] else (answer, relation, anchor)
            for answer in batches.answers[step, tile, place].tolist()
        )
        found += [(true, each) for each in false if every_slot or entities not in (each[0], each[2])]
    return found
