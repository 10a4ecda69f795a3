"""The loss of the training step against its definition: negatives, evidence, penalties and terms."""

import collections
import dataclasses
import json

import brute
import formulas
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import quick
import reference
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from quick import quick_updates  # noqa: F401
from scipy.special import logsumexp, softmax

import stranse_jax
from stranse_jax.config import choices, stages
from stranse_jax.description import scorer_of
from stranse_jax.graph.answers import Side
from stranse_jax.run.validation import Validation
from stranse_jax.training import path_terms, penalties, terms
from stranse_jax.training.batches import Corruption, Layout
from stranse_jax.training.hyper import Hyper
from stranse_jax.training.learner import Learner
from stranse_jax.training.losses import LOSSES
from stranse_jax.training.objective import Objective, take_rows
from stranse_jax.training.optimizers import OPTIMIZERS, SCHEDULES
from stranse_jax.training.sampler import Sampler
from stranse_jax.training.stage import Stage

ENTITIES, RELATIONS = 7, 3
GRAPH = reference.random_graph(entities=ENTITIES, relations=RELATIONS, triples=70)
TRAIN = set(map(tuple, GRAPH.train.tolist()))
STILL = Hyper(rate=0.0, evidence_rate=0.0)
PATH_TERMS = (path_terms.PATH_MARGIN, path_terms.PATH_DISTANCE, path_terms.DISTANCE)

Query = collections.namedtuple("Query", "step tile place side triple")


def described(name, graph=GRAPH, options=None, **added):
    """A description without constraints, so that a step at rate zero changes nothing; and its parameters."""
    description = {"name": name, "options": options or {"dim": 3, "norm": 2}, "constrained": False, **added}
    scorer = scorer_of(description, graph)
    return description, scorer, reference.any_params(scorer, graph, reciprocal=added.get("reciprocal", False))


def stage_of(objective, hyper, reciprocal=False, optimizer="sgd"):
    learner = Learner(objective, OPTIMIZERS[optimizer])
    return Stage("test", learner, hyper, Layout(4, 3, 4), 1, (0,), reciprocal)


def one_epoch(stage, params, graph=GRAPH, devices=1):
    """Its batches, the loss of each, and the parameters after them."""
    [batches] = stage.sampler(graph).epoch([0])
    update = stage.learner.compile(jax.devices()[:devices])
    state, losses = update(stage.learner.init(jax.device_put(params)), batches, stage._hyper(graph))
    return batches, np.asarray(losses), state.whole_params()


def queries(batches, relations=RELATIONS):
    for step, tile, place in np.argwhere(batches.anchor < ENTITIES).tolist():
        inverse, relation = divmod(int(batches.relation[step, tile]), relations)
        side = Side(1 - inverse if batches.side is None else batches.side[step])
        ends = int(batches.answers[step, tile, place, 0]), int(batches.anchor[step, tile, place])
        yield Query(step, tile, place, side, (ends[side], relation, ends[1 - side]))


def answered(query, entity):
    h, r, t = query.triple
    return (h, r, entity) if query.side else (entity, r, t)


def assert_losses(batches, losses, of_query, relations=RELATIONS):
    expected = np.zeros(len(losses))
    for query in queries(batches, relations):
        expected[query.step] += of_query(query)
    np.testing.assert_allclose(losses, expected, rtol=1e-4, atol=1e-5)


def plan(**settings):
    config = stranse_jax.get_config("plain", {"dim": 3, **settings})
    return stages.plan(choices.resolve(config, GRAPH), GRAPH)


def test_full_softmax_is_the_cross_entropy_over_all_entities():
    description, scorer, params = described("transe")
    [stage] = plan(model="transe", norm=2, constrained=False, loss="full_softmax", margin=0.0)
    assert stage.scorer is scorer
    scores = formulas.cube(description, params, GRAPH)
    batches, losses, _ = one_epoch(dataclasses.replace(stage, hyper=STILL), params)
    assert_losses(
        batches,
        losses,
        lambda q: logsumexp([scores[answered(q, e)] for e in range(ENTITIES)]) - scores[q.triple],
    )


@pytest.mark.parametrize("reciprocal", [False, True])
def test_the_step_scores_with_evidence_masks_known_answers_and_adds_penalties(reciprocal):
    added = {"evidence": ["own", "links", "nodes"], "reciprocal": reciprocal}
    description, scorer, params = described("stranse", **added)
    corruption = Corruption(negatives=0, anchor_as_negative=True, uniform=ENTITIES, mask=True)
    hyper = STILL._replace(margin=0.3, scale=2.0, l2=0.1, n3=0.2, pull=0.7)
    stage = stage_of(Objective(scorer, LOSSES["softmax"], corruption), hyper, reciprocal)
    scores = 2 * [formulas.cube(description, params, GRAPH) + brute.evidence(params, GRAPH)]
    if reciprocal:
        scores[Side.HEAD] = formulas.cube(description, params, GRAPH, True).T + brute.evidence(
            params, GRAPH, True
        )

    def expected(query):
        (h, r, t), own = query.triple, 2 * scores[query.side]
        false = [own[answered(query, e)] for e in range(ENTITIES) if answered(query, e) not in TRAIN]
        relation = {
            n: x[RELATIONS * (reciprocal and query.side == Side.HEAD) :]
            for n, x in params["relation"].items()
        }
        sizes = np.abs([*params["entity"]["entity"][[h, t]], relation["translation"][r]])
        pull = sum(np.sum((relation[name][r] - np.eye(3)) ** 2) for name in ("head_matrix", "tail_matrix"))
        penalty = (
            0.1 * np.sum(sizes**2) + 0.2 * np.sum(sizes**3) + 0.7 * pull / np.sum(GRAPH.train[:, 1] == r)
        )
        return logsumexp([0, *(0.3 + np.array(false) - own[h, r, t])]) + penalty

    assert any(h == t for h, _, t in TRAIN)
    assert_losses(*one_epoch(stage, params)[:2], expected)


def test_each_negative_counts_by_its_weight_and_none_is_the_answer_or_twice_the_anchor():
    description, scorer, params = described("transe", evidence=["links"], reciprocal=True)
    corruption = Corruption(negatives=1, anchor_as_negative=True, uniform=2, frequent=2, tile=True)
    stage = stage_of(Objective(scorer, LOSSES["softmax"], corruption), STILL, True)
    scores = [
        formulas.cube(description, params, GRAPH, True).T + brute.evidence(params, GRAPH, True),
        formulas.cube(description, params, GRAPH) + brute.evidence(params, GRAPH),
    ]
    batches, losses, _ = one_epoch(stage, params)

    def expected(query):
        tile, own = (query.step, query.tile), scores[query.side]
        anchor, (true, *drawn) = batches.anchor[tile][query.place], batches.answers[tile][query.place]
        assert drawn[1] == (ENTITIES if answered(query, anchor) in TRAIN else anchor)
        pool = zip(
            [*batches.answers[tile][:, 0], *batches.pool[query.step]],
            batches.extras["log_weights"][tile],
            strict=True,
        )
        false = [own[answered(query, e)] + x for e, x in pool if e not in (true, anchor, ENTITIES)]
        false += [own[answered(query, e)] for e in drawn if e < ENTITIES]
        return logsumexp([own[query.triple], *false]) - own[query.triple]

    assert_losses(batches, losses, expected)


@pytest.mark.parametrize(
    "shared", [{"uniform": 3}, {"frequent": 4}, {"uniform": 2, "frequent": 2, "tile": True}], ids=str
)
def test_in_the_mean_the_weights_of_a_pool_count_each_entity_once(shared):
    sampler = Sampler(GRAPH, Layout(4, 1, 4), Corruption(negatives=0, **shared))
    totals, tiles = np.zeros((len(Side), ENTITIES + 1)), np.zeros((len(Side), 1))
    for batches in (dispatch for seed in range(250) for dispatch in sampler.epoch([seed])):
        real = batches.relation[:, 0] < RELATIONS
        pool = np.hstack([batches.answers[:, 0, : 4 * shared.get("tile", 0), 0], batches.pool])[real]
        np.add.at(totals, (batches.side[real, None], pool), np.exp(batches.extras["log_weights"][real, 0]))
        np.add.at(tiles, batches.side[real], 1)
    np.testing.assert_allclose((totals / tiles)[:, :ENTITIES], 1, atol=0.12)


@given(arrays(np.float32, 4, elements=st.floats(-30, 30, width=32)), arrays(bool, 3))
def test_the_adversarial_loss_holds_its_weights_constant(values, real):
    true, false = values[0].astype(float), values[1:].astype(float)
    shares = np.zeros(3)
    shares[real] = softmax(0.5 * false[real]) if real.any() else []
    loss, slopes = ADVERSARIAL(values[0], values[1:], real, Hyper(margin=2.0, temperature=0.5))
    expected = np.logaddexp(0, -2 - true) + shares @ np.logaddexp(0, 2 + false)
    assert loss == pytest.approx(expected, rel=1e-4, abs=1e-5)
    np.testing.assert_allclose(slopes, shares / (1 + np.exp(-2 - false)), atol=1e-5)


ADVERSARIAL = jax.jit(jax.value_and_grad(LOSSES["adversarial"].apply, 1))


@pytest.mark.parametrize(
    ("name", "kind", "row", "expected"),
    [
        ("complex", "entity", {"entity": [3.0, 4.0]}, 25 + 10 * 125),
        ("rotate", "relation", {"angles": [3.0]}, 0),
        ("kg2e", "relation", {"mean": [-2.0], "variance": [3.0]}, 4 + 10 * 8),
    ],
)
def test_penalties_fall_on_moduli_and_spare_angles_and_variances(name, kind, row, expected):
    sizes = quick.jit(
        lambda row: penalties.l2_and_n3(reference.scorer(name, dim=1), Hyper(l2=1, n3=10), kind, row)
    )
    assert sizes({own: np.array(x, np.float32) for own, x in row.items()}) == pytest.approx(expected)


def test_dropout_zeroes_its_share_twice_and_keeps_the_mean():
    scorer, dim = reference.scorer("distmult", dim=500), 500
    params = {
        "entity": {"entity": jnp.ones((ENTITIES, dim))},
        "relation": {"diagonal": jnp.ones((RELATIONS, dim))},
    }
    objective = Objective(scorer, dataclasses.replace(LOSSES["logistic"], apply=lambda true, *_: true))
    [batches] = Sampler(GRAPH, Layout(4, 3, 4), Corruption(), noise=True).epoch([0])
    batch = jax.tree.map(lambda x: x[np.argmax((batches.anchor < ENTITIES).sum(axis=(1, 2)))], batches)

    def total(rows):
        return objective.total(rows, Side.TAIL, Hyper(dropout=0.25), ENTITIES, batch)

    slopes = quick.jit(lambda: jax.grad(total)(take_rows(params, objective.row_ids(batch))))().anchor[
        "entity"
    ]
    kept = np.asarray(slopes)[batch.anchor < ENTITIES]
    np.testing.assert_allclose(np.unique(kept), [0, 1 / 0.75**2], rtol=1e-6)
    assert kept.mean() == pytest.approx(1, abs=0.05)
    assert np.abs(np.corrcoef(kept) - np.eye(len(kept))).max() < 0.2


@pytest.mark.parametrize(
    "graph", [GRAPH, reference.graph_of(ENTITIES, 1, GRAPH.train * [1, 0, 1])], ids=["3", "1"]
)
def test_the_terms_add_their_formulas(graph):
    description, scorer, params = described("transe", graph)
    factors = {"relation_prediction": 0.7, "path_margin": 5.0, "path_distance": 3.0, "distance": 0.2}
    nothing = dataclasses.replace(LOSSES["logistic"], apply=lambda *_: 0.0)
    objective = Objective(scorer, nothing, terms=(terms.relation_prediction(8), *PATH_TERMS))
    stage = stage_of(objective, STILL._replace(margin=0.5, scale=2.0, terms=factors), reciprocal=False)
    batches, losses, _ = one_epoch(stage, params, graph)
    scores, entity = formulas.cube(description, params, graph), params["entity"]["entity"]
    vectors = np.vstack([params["relation"]["translation"], np.zeros(3)])

    def drawn(name, query):
        ids, (signs, weight) = jax.tree.map(
            lambda x: x[query[:3]], (batches.others[name], batches.extras[name])
        )
        return weight, signs @ vectors[ids[:2]], vectors[ids[2]]

    def expected(query):
        h, r, t = query.triple
        weight, path, false = drawn("path_margin", query)
        margin = weight * max(
            2 * 0.5 + 2 * (np.linalg.norm(path - vectors[r]) - np.linalg.norm(path - false)), 0
        )
        weight, path, _ = drawn("path_distance", query)
        distance = weight * np.sum((entity[h] + path - entity[t]) ** 2)
        prediction = logsumexp(2 * scores[h, :, t]) - 2 * scores[h, r, t]
        return np.dot(list(factors.values()), [prediction, margin, distance, scores[h, r, t] ** 2])

    assert all(batches.extras[term.name][1].any() == (graph is GRAPH) for term in PATH_TERMS[:2])
    assert_losses(batches, losses, expected, len(graph.relations))


@given(st.integers(1, 12), st.integers(1, 12))
def test_other_relations_are_distinct_and_equally_likely(relations, count):
    own = np.append(np.full(2000, relations // 2), relations)
    *drawn, padding = terms.other_relations(np.random.default_rng(0), own, relations, count).tolist()
    real = min(count, relations - 1)
    assert padding == count * [relations]
    assert all(len(set(row) - {relations, relations // 2}) == real for row in drawn)
    shares = (
        np.delete(np.bincount(np.ravel(drawn), minlength=relations + 1), [relations // 2, relations]) / 2000
    )
    np.testing.assert_allclose(shares, real / max(relations - 1, 1), atol=0.05)


def test_relation_prediction_is_a_constant_for_a_model_without_relations():
    _, scorer, params = described("unstructured", reciprocal=True)
    nothing = dataclasses.replace(LOSSES["logistic"], apply=lambda *_: 0.0)
    objective = Objective(scorer, nothing, terms=(terms.relation_prediction(8),))
    stage = stage_of(objective, STILL._replace(terms={"relation_prediction": 1.0}), True)
    assert_losses(*one_epoch(stage, params)[:2], lambda query: np.log(RELATIONS))


def test_one_and_two_devices_agree_with_everything_added():
    _, scorer, params = described(
        "tatec", options={"dim": 3}, evidence=["own", "links", "nodes"], reciprocal=True
    )
    corruption = Corruption(negatives=1, anchor_as_negative=True, uniform=2, frequent=2, tile=True, mask=True)
    objective = Objective(
        scorer, LOSSES["softmax"], corruption, (terms.relation_prediction(1), path_terms.DISTANCE)
    )
    factors = {"relation_prediction": 0.5, "distance": 0.1}
    hyper = Hyper(0.05, evidence_rate=0.1, n3=0.1, pull=0.5, dropout=0.2, terms=factors)
    one, two = (
        one_epoch(stage_of(objective, hyper, True, "row_adagrad"), params, devices=n)[1:] for n in (1, 2)
    )
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5), one, two)
    assert not any(jax.tree.leaves(jax.tree.map(np.array_equal, one[1], params)))


@pytest.mark.parametrize(
    ("name", "quarter", "end"), [("constant", 1, 1), ("linear", 0.755, 0.02), ("cosine", 0.8565, 0.02)]
)
def test_a_schedule_falls_over_its_horizon_and_then_stays(name, quarter, end):
    factors = [float(SCHEDULES[name](8)(done)) for done in (0, 2, 8, 99)]
    assert factors == pytest.approx([1, quarter, end, end], abs=1e-4)


def test_a_schedule_multiplies_every_rate_of_its_epoch(monkeypatch):
    rates = {"rate": 1.0, "matrix_rate": 2.0, "evidence.rate": 3.0}
    [stage], seen = plan(schedule="linear", horizon=2, epochs=3, **rates), []

    def step(self, state, batches, hyper):
        seen.append([hyper.rate, hyper.matrix_rate, hyper.evidence_rate])
        return state, [0.0]

    monkeypatch.setattr("stranse_jax.training.learner.Update.dispatch", step)
    list(stage.run(GRAPH, stage.init(GRAPH), jax.devices()[:1], done=1))
    np.testing.assert_allclose(seen, np.outer([0.51, 0.02], [1, 2, 3]), rtol=1e-5)


def test_a_run_stops_early_keeps_its_best_and_counts_across_a_resume(tmp_path, monkeypatch):
    mrrs = iter([0.1, 0.3, 0.2, 0.3, 0.9])
    monkeypatch.setattr(Validation, "figures", lambda *_: {"mrr": next(mrrs)})
    monkeypatch.setattr(stranse_jax.Model, "evaluate", lambda *_: {})
    settings = {"config": "plain", "model": "unstructured", "dim": 2, "reciprocal": True, "validate_every": 1}
    for asked, done in (3, 3), (9, 4), (12, 4):
        model = stranse_jax.train(GRAPH, workdir=tmp_path, epochs=asked, patience=2, **settings)
        assert (len(json.loads((tmp_path / "history.json").read_text())), model.training["epoch"]) == (
            done,
            2,
        )
