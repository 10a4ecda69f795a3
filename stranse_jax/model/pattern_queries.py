"""Questions of several steps, by label."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from stranse_jax.errors import UserError
from stranse_jax.graph.keys import RELATION
from stranse_jax.graph.vocabulary import Vocabulary
from stranse_jax.model import assignments, backtest, labels, patterns
from stranse_jax.model.assignments import Step
from stranse_jax.model.names import readable
from stranse_jax.model.queries import Answer, no_probabilities, warn_of_weak_relations
from stranse_jax.model.search import check_top
from stranse_jax.progress import log

if TYPE_CHECKING:
    from stranse_jax.model.model import Model

_KEYS = ("rank", "score", "facts", "known", "why")


def query(model: Model, where: str, *, top: int = 10, beam: int | None = None) -> list[Answer]:
    """The best values for the first variable of some patterns, such as `?x treats ?d . ?d "is a" cancer`.

    Answers that the facts of train, valid and test prove come first. Each answer has:

    - "rank", and a label under the name of each variable: its best assignment.
    - "score": 1 if it is proved, and else the product of the probabilities of its predicted facts.
    - "facts": a `[head, relation, tail]` by label for each pattern, and "known": whether each is known.
    - "why": the same in one line, by readable name.

    Args:
        where: Patterns whose variables form a tree, with " . " between them.
        top: The most answers to give.
        beam: From how many values of a variable facts are predicted. By default 64, or all in a graph of up
            to 256 entities. With 0, only proved answers are given.
    """
    check_top(top)
    graph, parsed = model.graph, patterns.parse(where)
    if (beam := assignments.default_beam(len(graph.entities)) if beam is None else beam) < 0:
        raise UserError(f"beam must be 0 or more, not {beam}")
    variables, tree = patterns.variables(parsed), patterns.from_the_root(parsed)
    taken = {*_KEYS, *(f"{name}_name" for name in variables if graph.entities.names is not None)}
    for name in (name for name in variables if name in taken):
        raise variables[name].error(f"answers have a {name!r} of their own; give the variable another name")
    ids = [[_id(labels.vocabulary(graph, column), x) for column, x in enumerate(each)] for each in parsed]
    steps = [
        Step(ids[n][side.anchor], int(ids[n][RELATION]), side, str(ids[n][side.answer])) for n, side in tree
    ]

    found = assignments.best_assignments(model, steps, beam)
    roots = np.flatnonzero(found.scores)
    roots = roots[np.argsort(-found.scores[roots], kind="stable")[:top]]
    if (proved := np.count_nonzero(found.scores == 1)) > top:
        log.info("the known facts prove %s answers, of which these are %d", f"{proved:,}", top)
    values, facts, chances = found.of(roots)
    as_written = np.argsort([number for number, _ in tree])
    facts, chances = facts[as_written].swapaxes(0, 1), chances[as_written].T
    if (chances < 1).any() and not backtest.has_probabilities(model):
        log.warning(
            "scores below 1 only order the answers, and are no probabilities: %s", no_probabilities(model)
        )
    warn_of_weak_relations(model, np.unique(facts[chances < 1][:, RELATION]))
    columns = {
        k: x for name in variables for k, x in labels.texts(graph.entities, name, values[name]).items()
    }
    rows = labels.ranked_rows({**columns, "score": found.scores[roots]})
    return [{**row, **_proof(model, *each)} for row, *each in zip(rows, facts, chances, strict=True)]


def _id(words: Vocabulary, term: patterns.Term) -> str | int:
    """A variable's name, or a label's id."""
    try:
        return term.text if term.is_variable else words.id(term.text)
    except UserError as error:
        raise term.error(str(error)) from None


def _proof(model: Model, facts: np.ndarray, chances: np.ndarray) -> dict[str, Any]:
    names = [readable(labels.vocabulary(model.graph, column), ids) for column, ids in enumerate(facts.T)]
    marks = ["(known)" if chance == 1 else f"(predicted, {min(chance, 0.99):.2g})" for chance in chances]
    why = "; ".join(map(" ".join, zip(*names, marks, strict=True)))
    return {"facts": labels.listed(model.graph, facts), "known": (chances == 1).tolist(), "why": why}
