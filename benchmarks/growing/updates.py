"""Updates and given facts, against runs from scratch on the same facts."""

import dataclasses
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

import stranse_jax
from benchmarks.speed.timing import head, number, row
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import HEAD, RELATION, TAIL
from stranse_jax.model import labels

_SHARE, _UNSEEN = 0.02, 0.05


def timed(call: Callable[..., Any], *arguments: object) -> tuple[Any, float]:
    """The result, and the seconds that were not spent on lowering and compiling."""
    compiling = []

    def note(event: str, seconds: float, **_: object) -> None:
        compiling.append(seconds * event.endswith(("to_mlir_module_duration", "backend_compile_duration")))

    jax.monitoring.register_event_duration_secs_listener(note)
    start, result = time.perf_counter(), call(*arguments)
    jax.monitoring.unregister_event_duration_listener(note)
    return result, time.perf_counter() - start - sum(compiling)


def _having(graph: Graph, **splits: np.ndarray) -> Graph:
    return dataclasses.replace(graph, splits={**graph.splits, **splits})


def _mrr(model: stranse_jax.Model, **options: Any) -> float:
    return model.evaluate(**options)["filtered"]["mrr"]


def in_a_row(graph: Graph, count: int) -> None:
    """A base lacks `count` times 2% of the facts, and gets them back in as many updates."""
    rng = np.random.default_rng(0)
    turns = {split: rng.random(len(facts)) // _SHARE for split, facts in graph.splits.items()}
    base = model = stranse_jax.train(
        _having(graph, **{k: x[turns[k] >= count] for k, x in graph.splits.items()})
    )
    seconds = []
    for turn in range(count):
        new = np.concatenate([facts[turns[split] == turn] for split, facts in graph.splits.items()])
        model, taken = timed(model.update, list(map(tuple, labels.listed(graph, new))))
        seconds.append(taken)
    scratch, taken = timed(stranse_jax.train, model.graph)
    head(f"{count} × 2% more facts", "seconds", "test MRR", "test triples")
    row("the base", "", f"{_mrr(base):.4f}", len(base.graph.splits["test"]))
    row(
        "an update, on average",
        number(np.mean(seconds)),
        f"{_mrr(model):.4f}",
        len(model.graph.splits["test"]),
    )
    row("from scratch", number(taken), f"{_mrr(scratch):.4f}", len(scratch.graph.splits["test"]))


def unseen(graph: Graph) -> None:
    """5% of the entities are left out. Half of their training facts are given, and the rest are asked."""
    rng = np.random.default_rng(0)
    is_unseen = rng.random(len(graph.entities)) < _UNSEEN
    touches = {split: is_unseen[x[:, [HEAD, TAIL]]].any(axis=1) for split, x in graph.splits.items()}
    rest = _having(graph, **{split: x[~touches[split]] for split, x in graph.splits.items()})
    theirs = graph.train[touches["train"] & rest.trained_relations()[graph.train[:, RELATION]]]
    given, asked = np.array_split(rng.permutation(theirs), 2)
    placed, seconds = timed(stranse_jax.train(rest).with_facts, list(map(tuple, labels.listed(graph, given))))
    trained = stranse_jax.train(placed.graph)
    head(f"{len(asked):,} facts of unseen entities", "MRR")
    asked = list(map(tuple, labels.listed(graph, asked[trained.graph.seen_in_train(asked)])))
    row(f"the others given, in {number(seconds)} s", f"{_mrr(placed, triples=asked):.4f}")
    row("the others trained on", f"{_mrr(trained, triples=asked):.4f}")
