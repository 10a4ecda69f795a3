"""Whether verdicts on a relation's first 200 suggestions make the next 200 better. Test facts are hidden."""

import dataclasses

import numpy as np

import stranse_jax
from benchmarks.speed.timing import head, row
from stranse_jax.graph.answers import Side
from stranse_jax.graph.graph import NO_TRIPLES
from stranse_jax.graph.keys import RELATION
from stranse_jax.model import feedback
from stranse_jax.model.search import Search

_PAGE, _RELATIONS = 200, 8


def without_test(model: stranse_jax.Model) -> stranse_jax.Model:
    """The model as a user has it, who does not know the facts of test."""
    graph = dataclasses.replace(model.graph, splits={**model.graph.splits, "test": NO_TRIPLES})
    return dataclasses.replace(model, graph=graph)


def _suggested(model: stranse_jax.Model, relation: int) -> np.ndarray:
    return Search(model, 2 * _PAGE, False, None, 0).whole_relation(relation).triples


def hits(model: stranse_jax.Model) -> np.ndarray:
    """[relations, 3]: hidden facts on the second page without verdicts, with the noes, and with all."""
    blind, is_hidden, found = without_test(model), model.known[Side.TAIL].has, []
    for relation in np.argsort(-np.bincount(model.graph.train[:, RELATION]))[:_RELATIONS].tolist():
        first = _suggested(blind, relation)[:_PAGE]
        yes, no, seen = first[is_hidden(first)], first[~is_hidden(first)], set(map(tuple, first.tolist()))
        verdicts = [feedback.with_verdicts(blind, blind, x, no).verdicts for x in (NO_TRIPLES, yes)]
        pages = [_suggested(blind.annotated(verdicts=x), relation) for x in (blind.verdicts, *verdicts)]
        pages = [[fact for fact in page.tolist() if tuple(fact) not in seen][:_PAGE] for page in pages]
        found.append([is_hidden(np.array(page)).sum() for page in pages])
    return np.array(found)


def report(models: list[stranse_jax.Model]) -> None:
    head(
        f"hidden facts in the next 200, over {_RELATIONS} relations", "only removed", "noes", "noes and yeses"
    )
    for seed, model in enumerate(models):
        row(f"seed {seed}", *hits(model).sum(axis=0))
