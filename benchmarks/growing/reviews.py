"""Whether verdicts on a relation's first 200 suggestions make the next 200 better. Test facts are hidden."""

import dataclasses

import numpy as np
from scipy.special import logit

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


def hits(model: stranse_jax.Model) -> np.ndarray:
    """[relations, 3]: hidden facts on the second page without verdicts, with the noes, and with all.

    Heads are those that train has. A relation is searched once, and verdicts reorder its first six pages.
    """
    blind, found = without_test(model), []

    def seen_heads(relation: int, side: Side) -> np.ndarray:
        return (
            blind.trained_entities
            if side == Side.TAIL
            else blind.query_features.anchors(relation, Side.TAIL)[0]
        )

    for relation in np.argsort(-np.bincount(model.graph.train[:, RELATION]))[:_RELATIONS].tolist():
        triples, _, chances = Search(blind, 6 * _PAGE, False, seen_heads, 0).whole_relation(relation)
        is_hidden, first, later = model.known[Side.TAIL].has(triples), triples[:_PAGE], slice(_PAGE, None)
        yes, no = first[is_hidden[:_PAGE]], first[~is_hidden[:_PAGE]]
        models = [blind, *(feedback.with_verdicts(blind, blind, x, no) for x in (NO_TRIPLES, yes))]
        log_odds = [logit(chances[later]) + feedback.offsets(x, relation, triples[later]) for x in models]
        found.append([is_hidden[later][np.argsort(-x, kind="stable")[:_PAGE]].sum() for x in log_odds])
    return np.array(found)


def report(models: list[stranse_jax.Model]) -> None:
    head(
        f"hidden facts in the next 200, over {_RELATIONS} relations", "only removed", "noes", "noes and yeses"
    )
    for seed, model in enumerate(models):
        row(f"seed {seed}", *hits(model).sum(axis=0))
