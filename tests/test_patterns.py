"""Questions of several steps, against a search through every assignment."""

import functools
import itertools

import hypothesis
import hypothesis.strategies as st
import numpy as np
import pytest

from stranse_jax import UserError
from stranse_jax.graph.answers import Side
from stranse_jax.model import labels
from stranse_jax.model.assignments import MOST_CHANCE


@functools.cache
def chances(model, relation, side):
    """[anchors, answers], from `predict`."""
    words = model.graph.entities
    found = np.zeros((len(words), len(words)))
    anchors = [words.labels[x].as_py() for x in model.trained_entities]
    queries = [(x, relation, None) if side == Side.TAIL else (None, relation, x) for x in anchors]
    for row in model.predict_many(queries, top=len(words), why=False):
        fact = words.id(row["head"]), None, words.id(row["tail"])
        found[fact[side.anchor], fact[side.answer]] = min(row["probability"], MOST_CHANCE)
    for fact in labels.listed(model.graph, model.graph.known()):
        if fact[1] == relation:
            found[words.id(fact[side.anchor]), words.id(fact[side.answer])] = 1
    return found


STEP = st.tuples(st.sampled_from(["is in", "speaks"]), st.sampled_from(list(Side)))


@hypothesis.settings(max_examples=12)
@hypothesis.given(
    st.tuples(STEP, STEP, STEP), st.sampled_from("xy"), st.sampled_from(["France", "Lyon", "French"])
)
def test_trees_get_the_best_of_all_assignments(model, steps, fork, constant):
    edges = [("?x", "?y"), (f"?{fork}", "?z"), ("?y", constant)]
    where = " . ".join(
        f'{anchor} "{relation}" {answer}' if side == Side.TAIL else f'{answer} "{relation}" {anchor}'
        for (answer, anchor), (relation, side) in zip(edges, steps, strict=True)
    )
    hypothesis.assume(where.startswith("?x"))
    words, (first, second, third) = model.graph.entities, (chances(model, *step) for step in steps)
    every = np.einsum(f"yx,z{fork},y->xyz", first, second, third[words.id(constant)])
    best, answers = every.max(axis=(1, 2)), model.query(where, top=len(words))
    assert [x["score"] for x in answers] == pytest.approx(np.sort(best[best > 0])[::-1], rel=1e-3)
    known = set(map(tuple, labels.listed(model.graph, model.graph.known())))
    for answer in answers:
        assert every[tuple(words.id(answer[x]) for x in "xyz")] == pytest.approx(answer["score"], rel=1e-3)
        assert answer["known"] == [tuple(fact) in known for fact in answer["facts"]]
        assert (answer["score"] == 1) == all(answer["known"])


def test_proved_answers_come_first_and_then_the_missing_one(model):
    answers = model.query('?city "is in" France . ?city speaks French', top=30)
    proved = list(itertools.takewhile(lambda x: x["score"] == 1, answers))
    assert proved == model.query('?city "is in" France . ?city speaks French', top=30, beam=0) != []
    assert (answers[len(proved)]["city"], answers[len(proved)]["known"]) == ("Lyon", [True, False])


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("?a speaks ?b . ?b speaks ?a", "character 16.*cycle"),
        ("?a speaks Frnch", "character 11.*French"),
        ("?a is in France", "character"),
        ('?a "is in France', "character 4"),
        ("?a ?b French", "character 4"),
        ("?a speaks French . ?b speaks French", "character 20"),
    ],
)
def test_a_mistake_is_pointed_at(model, where, message):
    with pytest.raises(UserError, match=message):
        model.query(where)
