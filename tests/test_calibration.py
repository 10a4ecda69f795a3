import dataclasses

import jax
import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st

from stranse_jax import Model
from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.evaluation.scores import score_triples
from stranse_jax.graph.answers import Side
from stranse_jax.model import calibration, verdict


@given(st.lists(st.tuples(st.integers(-5, 5), st.booleans()), min_size=1))
def test_no_threshold_beats_the_one_chosen(rows):
    scores, truth = np.array(rows, float).T
    best = max(np.sum((scores >= cut) == truth) for cut in range(-6, 7))
    assert np.sum((scores >= calibration.best_threshold(scores, truth > 0)) == truth) == best


def test_calibration_finds_the_odds_that_made_the_data():
    rng, scorer = np.random.default_rng(0), reference.scorer("transe", dim=4, norm=1)
    triples = rng.permutation(reference.random_graph(entities=200, triples=30_000).known())
    graph = reference.graph_of(200, 3, triples[:2000])
    params, triples = reference.random_params(scorer, graph), triples[2000:]
    scores = score_triples(Fitted(scorer, params), triples)
    odds = 1 / (1 + np.exp(-(2 * scores + np.array([3.0, 5.0, 6.0])[triples[:, 1]])))
    truth, valid = rng.random(len(odds)) < odds, np.arange(len(odds)) % 2 == 0
    graph = dataclasses.replace(
        graph,
        splits={**graph.splits, "valid": triples[truth & valid], "test": triples[truth & ~valid]},
        false={"valid": triples[~truth & valid], "test": triples[~truth & ~valid]},
    )
    model = Model({"name": "transe", "options": {"dim": 4, "norm": 1}}, params, graph)
    model = dataclasses.replace(model, calibration=calibration.calibrate(model))
    assert model.calibration.negatives == "given"
    assert np.abs(calibration.probabilities(model.calibration, triples[:, 1], scores) - odds).max() < 0.05
    assert model.evaluate()["classification"]["accuracy"] == pytest.approx(
        np.maximum(odds, 1 - odds).mean(), abs=0.015
    )


def test_sampled_false_triples_are_unknown_and_of_the_right_kind(model):
    triples, truth, source = calibration.examples(model, "valid")
    assert source == "sampled"
    assert model.known[Side.TAIL].has(triples).tolist() == truth.tolist()
    assert set(map(tuple, triples[:, 1:].tolist())) <= set(map(tuple, model.graph.known()[:, 1:].tolist()))


def test_a_trained_model_tells_true_from_false(model):
    triples = [("Lyon", "speaks", "French"), ("Lyon", "speaks", "Korean")]
    true, false = model.score(triples, prior=0.5).to_pylist()
    assert true["probability"] > 0.5 > false["probability"]
    assert (true["predicted"], false["predicted"], true["known"], true["note"]) == (True, False, False, None)


def test_the_verdict_says_whether_the_baseline_is_beaten(model):
    assert "The model beats the popularity baseline" in verdict.verdict(model.evaluate())
    sizes = len(model.graph.entities), len(model.graph.relations)
    untrained = dataclasses.replace(model, params=model.scorer.init(jax.random.key(0), *sizes))
    assert "Treat its answers as guesses" in verdict.verdict(untrained.evaluate())
    assert "Too few triples" in verdict.verdict(model.evaluate(triples=[("Lyon", "speaks", "French")]))
