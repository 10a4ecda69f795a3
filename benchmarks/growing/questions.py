"""Questions of several steps, on a model that does not know the facts of test."""

import collections
import json
import time

import numpy as np

import stranse_jax
from benchmarks.growing.reviews import without_test
from benchmarks.speed.timing import head, number, row
from stranse_jax.graph.answers import Side
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import RELATION
from stranse_jax.model.assignments import Step

SHAPES = {
    "chain of 2": [("x", "y"), ("y", None)],
    "chain of 3": [("x", "y"), ("y", "z"), ("z", None)],
    "intersection of 2": [("x", None), ("x", None)],
    "intersection of 3": [("x", None), ("x", None), ("x", None)],
    "chain and intersection": [("x", "y"), ("y", None), ("x", None)],
}
"""Each pattern's answer and anchor, from the root outward. None is a constant."""

_QUESTIONS, _MOST_ANSWERS = 100, 100


def _drawn(graph: Graph, shape: list, rng: np.random.Generator) -> list[Step]:
    """A question that the whole graph answers, by a random walk from an entity of test."""
    facts, steps = graph.known(), []
    values = {"x": rng.choice(graph.splits["test"])[Side(rng.integers(2)).answer]}
    for answer, anchor in shape:
        # The variable that is written first is the one that is ranked, so a chain begins with its head.
        rows, ends = np.nonzero(facts[:, : 1 if anchor == "y" else 3 : 2] == values[answer])
        if not len(rows):
            return _drawn(graph, shape, rng)
        pick = rng.integers(len(rows))
        fact, side = facts[rows[pick]], Side.TAIL if ends[pick] else Side.HEAD
        values[anchor] = fact[side.anchor]
        steps.append(Step(anchor or int(fact[side.anchor]), int(fact[RELATION]), side, answer))
    return steps


def _missing_links(graph: Graph, steps: list[Step]) -> np.ndarray:
    """For each entity, the fewest facts of test that make it an answer, or infinity."""
    costs = collections.defaultdict(lambda: np.zeros(len(graph.entities)))
    for anchor, relation, side, answer in reversed(steps):
        is_variable, best = isinstance(anchor, str), np.full(len(graph.entities), np.inf)
        below = costs[anchor] if is_variable else np.where(np.arange(len(best)) == anchor, 0, np.inf)
        for split, facts in graph.splits.items():
            own = facts[facts[:, RELATION] == relation]
            np.minimum.at(best, own[:, side.answer], below[own[:, side.anchor]] + (split == "test"))
        costs[answer] += best
    return costs["x"]


def _written(graph: Graph, steps: list[Step]) -> str:
    def term(x: str | int) -> str:
        return (
            f"?{x}"
            if isinstance(x, str)
            else json.dumps(graph.entities.labels[x].as_py(), ensure_ascii=False)
        )

    patterns = []
    for anchor, relation, side, answer in steps:
        parts = [term(anchor), f'"{graph.relations.labels[relation]}"', term(answer)]
        patterns.append(" ".join(parts if side == Side.TAIL else parts[::-1]))
    return " . ".join(patterns)


def _popularity(graph: Graph, steps: list[Step]) -> np.ndarray:
    """How often each entity stands in the root's places, and 0 unless it has been seen in all of them."""
    places = [
        graph.train[graph.train[:, RELATION] == x.relation, x.side.answer] for x in steps if x.answer == "x"
    ]
    return np.prod([np.bincount(x, minlength=len(graph.entities)) for x in places], axis=0, dtype=float)


def _reciprocal_rank(scores: np.ndarray, answers: np.ndarray, rivals: np.ndarray) -> float:
    others = np.sort(scores[rivals])
    below = (
        np.searchsorted(others, scores[answers], "left") + np.searchsorted(others, scores[answers], "right")
    ) / 2
    return float(np.mean(1 / (1 + len(others) - below)))


def report(model: stranse_jax.Model) -> None:
    """MRRs are filtered, and are means over questions. Popularity's is in brackets."""
    graph, blind, rng = model.graph, without_test(model), np.random.default_rng(0)
    head("question", "proved answers found", *(f"MRR with {n} missing" for n in (1, 2, 3)), "median seconds")
    for name, shape in SHAPES.items():
        mrrs, seconds, proved = collections.defaultdict(list), [], np.zeros(2, int)
        while len(seconds) < _QUESTIONS:
            missing = _missing_links(graph, steps := _drawn(graph, shape, rng))
            is_answer, where = missing < np.inf, _written(graph, steps)
            is_open = len(set(steps)) == len(steps) and missing[is_answer].any()
            if not (is_open and is_answer.sum() <= _MOST_ANSWERS):
                continue
            start = time.perf_counter()
            blind.query(where)
            seconds.append(time.perf_counter() - start)
            answers, scores = blind.query(where, top=2000), np.zeros(len(missing))
            scores[graph.entities.ids([x["x"] for x in answers])] = [x["score"] for x in answers]
            assert not missing[scores == 1].any(), where
            proved += np.count_nonzero(scores == 1), np.count_nonzero(missing == 0)
            for count in set(missing[is_answer]) - {0}:
                both = scores, _popularity(graph, steps)
                mrrs[count].append([_reciprocal_rank(x, missing == count, ~is_answer) for x in both])
        cells = ["{:.3f} ({:.3f})".format(*np.mean(mrrs[n], axis=0)) if mrrs[n] else "" for n in (1, 2, 3)]
        row(name, "{:,} of {:,}".format(*proved), *cells, number(np.median(seconds)))
