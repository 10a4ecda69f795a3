import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st

import stranse_jax
from stranse_jax import UserError
from stranse_jax.graph.answers import Side
from stranse_jax.model import additive, backtest, fitting, search

RELEASED = Path(__file__).parent / "format2_runs" / "default"
ROLES = ("head", "relation", "tail")


def triples_of(answers):
    return [tuple(answer[role] for role in ROLES) for answer in answers]


def chances(answers):
    return [answer["probability"] for answer in answers]


@pytest.fixture(scope="module")
def planted():
    """A model of a graph whose facts were drawn by the model's own scores."""
    rng, entities, description = (
        np.random.default_rng(0),
        250,
        {"name": "transe", "options": {"dim": 4, "norm": 1}},
    )
    every = np.indices((entities, 3, entities)).reshape(3, -1).T.astype(np.int32)
    every = every[every[:, 0] != every[:, 2]]
    graph = reference.graph_of(entities, 3, every[:1])
    params = reference.random_params(reference.scorer("transe", dim=4, norm=1), graph)
    scores = stranse_jax.Model(description, params, graph).predictor.score_triples(every)
    odds = additive.sigmoid(6 * (scores - np.quantile(scores, 0.92)) / scores.std())
    facts = rng.permutation(every[rng.random(len(every)) < odds])
    test, valid, train = np.split(facts, [len(facts) // 10, len(facts) // 5])
    model = stranse_jax.Model(description, params, reference.graph_of(entities, 3, train, valid, test))
    return fitting.calibrated(model, len(test))


def test_the_fit_finds_the_odds_that_made_the_data_from_half_of_the_hits():
    rng, count = np.random.default_rng(0), 100_000
    x, z, groups = rng.normal(size=count), rng.uniform(-1, 1, count), rng.integers(2, size=count)
    odds = additive.sigmoid(np.where(groups, 2, 1.5) * x - 2 * z**2 - 2 + groups)
    examples = additive.Examples({"x": x}, {"z": z}, groups, rng.random(count) < odds / 2, np.ones(count))
    curves, by_group = additive.fit(examples, 2, observed=0.5)
    found = additive.sigmoid(additive.log_odds(curves, {"x": x}, {"z": z}, by_group[groups]))
    assert np.quantile(abs(found - odds), 0.99) < 0.07


def test_of_the_suggestions_that_get_p_a_share_p_are_held_out(planted):
    graph, stated, held_out = planted.graph, [], []
    for relation in range(3):
        for side in Side:
            anchors = planted.trained_entities
            lists = backtest.suggestions(planted, relation, side, anchors, 10)
            queries, triples, scores = backtest.listed(relation, side, anchors, *lists)
            stated.append(backtest.probabilities(planted, relation, side, anchors, queries, triples, scores))
            held_out.append(planted.known[Side.TAIL].has(triples))
    stated, held_out = np.concatenate(stated), np.concatenate(held_out)
    bands = [rows for band in range(10) if (rows := (10 * stated).astype(int) == band).sum() >= 200]
    assert len(bands) >= 7
    assert max(abs(stated[rows].mean() - held_out[rows].mean()) for rows in bands) < 0.1
    assert planted.backtest.shift == pytest.approx(0, abs=0.01)
    assert backtest.share_missing(graph, 0.2) == pytest.approx(0.4, abs=0.01)


def test_the_content_of_test_changes_nothing(planted):
    splits = {**planted.graph.splits, "test": planted.graph.splits["test"][:, ::-1]}
    other = dataclasses.replace(planted, graph=dataclasses.replace(planted.graph, splits=splits))
    other = fitting.calibrated(other, len(splits["test"]))
    assert (other.backtest, other.calibration) == (planted.backtest, planted.calibration)
    triples = [(f"e{n:04}", "r0001", "e0001") for n in range(2, 50)]
    assert other.score(triples)["probability"] == planted.score(triples)["probability"]


@given(st.integers(0, 249), st.sampled_from([1, 10, 60]), st.booleans())
def test_predict_and_score_give_one_probability_which_falls_down_the_list(planted, head, top, include_known):
    query = {
        "head": f"e{head:04}",
        "relation": "r0001",
        "top": top,
        "include_known": include_known,
        "why": False,
    }
    answers = planted.predict(**query)
    assert len(answers) == top
    assert chances(answers) == sorted(chances(answers), reverse=True)
    assert planted.score(triples_of(answers))["probability"].to_pylist() == pytest.approx(
        chances(answers), abs=1e-3
    )
    plain = dataclasses.replace(planted, backtest=None).predict(**query)
    assert triples_of(answers) == triples_of(plain)


def test_a_relation_a_pair_and_the_whole_graph_are_sorted_by_probability(planted, monkeypatch):
    heads = [f"e{n:04}" for n in range(250)]
    every = planted.predict_many([(head, f"r{r:04}", "?") for head in heads for r in range(3)], why=False)
    every.sort(key=lambda answer: -answer["probability"])
    assert chances(planted.predict(why=False)) == pytest.approx(chances(every[:10]))
    own = [answer for answer in every if answer["relation"] == "r0002"]
    assert chances(planted.predict(relation="r0002", why=False)) == pytest.approx(chances(own[:10]))
    cut = (own[3]["probability"] + own[4]["probability"]) / 2
    assert len(planted.predict(relation="r0002", min_probability=cut, why=False)) == 4
    pair = planted.predict(head=own[0]["head"], tail=own[0]["tail"], why=False)
    assert chances(pair) == sorted(chances(pair), reverse=True)
    assert pytest.approx(own[0]["probability"], abs=1e-3) in chances(pair)
    monkeypatch.setattr(search, "_MOST_QUERIES", 375)
    assert np.mean(chances(planted.predict(why=False))) > 0.95 * np.mean(chances(every[:10]))


def test_a_prior_moves_the_odds_and_not_the_verdict(planted):
    triples = [(f"e{n:04}", "r0001", "e0001") for n in range(2, 20)]
    even, rare = (planted.score(triples, prior=prior) for prior in (0.5, 0.1))
    odds = [1 / np.array(table["probability"]) - 1 for table in (even, rare)]
    np.testing.assert_allclose(odds[1], 9 * odds[0])
    assert even["predicted"] == rare["predicted"] == planted.score(triples)["predicted"]
    with pytest.raises(UserError, match="prior must"):
        planted.score(triples, prior=1)


def test_a_saved_model_keeps_its_back_test(planted, tmp_path):
    planted.save(tmp_path)
    assert stranse_jax.load(tmp_path).backtest == planted.backtest


def test_a_model_of_format_2_gives_no_probability_in_predict_and_says_so(log):
    model = stranse_jax.load(RELEASED)
    assert chances(model.predict("Lyon", "speaks", top=2, why=False)) == [None, None]
    assert "no probability" in log.text
    for query in {}, {"relation": "speaks", "min_probability": 0.5}:
        with pytest.raises(UserError, match="without a back-test"):
            model.predict(**query)


def test_predict_warns_where_the_model_is_no_better_than_popularity(planted, log):
    planted.predict("e0001", "r0001", why=False)
    assert "no better" not in log.text
    params = reference.random_params(planted.scorer, planted.graph, seed=1)
    guessing = fitting.calibrated(
        dataclasses.replace(planted, params=params), len(planted.graph.splits["test"])
    )
    assert "no better on 3" in log.text
    guessing.predict("e0001", "r0001", why=False)
    assert "on 'r0001', the model was no better than popularity" in log.text


def test_reasons_are_facts_of_the_data_and_rules_can_be_written(stranse, tmp_path):
    model, where = stranse_jax.load(RELEASED), f"--workdir={RELEASED}"
    reasons = json.loads(
        stranse("explain", where, "--head=Lyon", "--relation=speaks", "--tail=French", "--json").out
    )
    assert reasons == model.explain("Lyon", "speaks", "French")
    assert reasons[0]["confidence"] == reasons[0]["support"] / (reasons[0]["cases"] + 5)
    assert all(model.score([fact for reason in reasons for fact in reason["facts"]])["known"].to_pylist())
    assert (
        model.predict("Lyon", "speaks", top=1)[0]["why"]
        == model.explain("Lyon", "speaks", "French", top=1)[0]["why"]
    )
    assert stranse("explain", where, f"--out={tmp_path / 'rules.json'}").status == 0
    assert json.loads((tmp_path / "rules.json").read_text()) == model.best_rules(top=5).to_pylist() != []
    assert "no ends" in stranse("explain", where, "--head=Lyon").err
