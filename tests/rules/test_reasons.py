import dataclasses

import numpy as np
import pyarrow as pa
import pytest

from stranse_jax.graph.graph import NO_TRIPLES, Graph
from stranse_jax.graph.keys import among, distinct
from stranse_jax.graph.vocabulary import Vocabulary
from stranse_jax.rules.book import RuleBook
from stranse_jax.rules.reasons import Explainer

LAW = "X meets Y if X knows A and A likes Y"


def explainer(graph):
    return Explainer(
        RuleBook.of(graph), graph, np.random.default_rng(0).normal(size=(len(graph.entities), 4))
    )


@pytest.fixture(scope="module")
def clinic():
    """Drugs 0 to 4 bind protein 5, and all but the first treat disease 6. Drug 7 treats 8 and 9."""
    triples = (
        [(drug, 0, 5) for drug in range(5)] + [(drug, 1, 6) for drug in range(1, 5)] + [(7, 1, 8), (7, 1, 9)]
    )
    names = ["aspirin", None, None, None, None, "COX", "pain", "quinine", "malaria", "cramp"]
    entities = Vocabulary("entity", pa.array(list("0123456789")), pa.array(names))
    splits = {"train": distinct(np.array(triples, np.int32)), "valid": NO_TRIPLES, "test": NO_TRIPLES}
    return Graph(entities, Vocabulary("relation", pa.array(["binds", "treats"])), splits)


def test_the_law_is_the_best_rule_and_its_counts_are_exact(lawful):
    facts = [{(h, t) for h, r, t in lawful.train.tolist() if r == relation} for relation in range(3)]
    cases = {(x, y) for x, a in facts[0] for b, y in facts[1] if a == b and len({x, a, y}) == 3}
    support = len(cases & facts[2])
    expected = {
        "rule": LAW,
        "confidence": support / (len(cases) + 5),
        "support": support,
        "cases": len(cases),
    }
    assert explainer(lawful).best_rules([2], top=1).to_pylist() == [{"relation": "meets", **expected}]
    x, y = min(cases - facts[2])
    best = explainer(lawful).reasons((x, 2, y))[0]
    middle = best.facts[0, 2]
    assert (best.rule, best.facts.tolist()) == (LAW, [[x, 0, middle], [middle, 1, y]])
    story = f"e{x:03} knows e{middle:03}, which likes e{y:03}"
    assert best.why == f"{story} (right in {support} of {len(cases)} such cases)"


def test_every_fact_shown_is_in_train_and_is_not_the_triple(lawful):
    asked, shown = explainer(lawful), 0
    for triple in np.vstack([lawful.train[::40], lawful.splits["test"][::5], [[3, 0, 3]]]):
        reasons = asked.reasons(triple)
        facts = np.vstack([reason.facts for reason in reasons])
        assert among(facts, lawful.train).all()
        assert not (facts == triple).all(axis=1).any()
        assert [x.confidence for x in reasons] == sorted((x.confidence for x in reasons), reverse=True)
        assert asked.why(triple[None]) == [reasons[0].why]
        shown += len(facts)
    assert shown > 200


def test_a_rule_with_a_constant_from_either_side(clinic):
    reasons = {reason.rule: reason for reason in explainer(clinic).reasons((0, 1, 6))}
    assert reasons["X treats pain if X binds COX"].why == "aspirin binds COX (right in 4 of 5 such cases)"
    turned = dataclasses.replace(clinic, splits={**clinic.splits, "train": distinct(clinic.train[:, ::-1])})
    reasons = {reason.rule: reason for reason in explainer(turned).reasons((6, 1, 0))}
    assert reasons["pain treats Y if COX binds Y"].facts.tolist() == [[5, 0, 0]]


def test_without_a_rule_the_most_similar_known_answers_are_shown(clinic):
    vectors = np.eye(10)
    vectors[9] += vectors[5]
    [reason] = Explainer(RuleBook.of(clinic), clinic, vectors).reasons((7, 1, 5))
    assert (reason.confidence, reason.facts.tolist()) == (None, [[7, 1, 9], [7, 1, 8]])
    assert reason.why.startswith("only the embedding")
    assert reason.why.endswith("quinine treats cramp")
