"""What every scorer must do. A new one in `MODELS` fails here until it has a case and a formula."""

import dataclasses
import functools
import types

import formulas
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import quick
import reference
from quick import quick_updates  # noqa: F401

import stranse_jax
from stranse_jax.description import options_of, scorer_of
from stranse_jax.evaluation.ranks import rank
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.parallel import tables
from stranse_jax.scorers import contract, kernels, queries
from stranse_jax.scorers.models import MODELS
from stranse_jax.training.batches import Corruption, Layout
from stranse_jax.training.hyper import Hyper
from stranse_jax.training.learner import Learner
from stranse_jax.training.losses import LOSSES
from stranse_jax.training.objective import Objective
from stranse_jax.training.optimizers import OPTIMIZERS
from stranse_jax.training.stage import Stage

DIM = 3
OWN = {each.__name__: each for each in map(reference.example, ["composed_scorer", "flax_scorer"])}
CASES = {
    "unstructured": [{"norm": 2}, {"norm": 1}],
    "se": [{"norm": 1}, {"norm": 2}],
    "transe": [{"norm": 1}, {"norm": 2}],
    "transh": [{"norm": 2}, {"norm": 1}],
    "transr": [{"norm": 2, "relation_dim": 4}, {"norm": 1}],
    "ctransr": [{"norm": 1, "clusters": 2}, {"norm": 2, "clusters": 3}],
    "transd": [{"norm": 2, "relation_dim": 4}, {"norm": 1, "relation_dim": 2}, {"norm": 1}],
    "kg2e": [{}, {"expected_likelihood": True}],
    "tatec": [{}, {"three_way_dim": 4}],
    "ntn": [{"slices": 2}],
    "distmult": [{}],
    "stranse": [{"norm": 2}, {"norm": 1}],
    "rtranse": [{"norm": 1}],
    "ptranse": [{"norm": 1}],
    "node_link_feat": [{}],
    "complex": [{}],
    "rotate": [{}],
    "tucker": [{"relation_dim": 2, "dropout_share": 0.05}],
    "conve": [{"channels": 2, "dropout_share": 0.05}],
    "diagonal_stranse": [{"norm": 2}],
    "mlp": [{"hidden": 5}],
}
"""Each model's options. The first go through the update and the ranker too, which take long to compile."""

BALL = {"entity", "entity_projection", "entity_three_way", "translation", "projection", "mean"}
FROZEN = {"ctransr": {"cluster_space", "cluster_centres"}, "node_link_feat": {"entity"}}

# Two groups, with nothing between them. Each relation joins the first half of a group to the second.
GRAPH = reference.graph_of(
    8,
    2,
    [(h + 4 * r, r, t + 4 * r) for h in (0, 1) for t in (2, 3) for r in (0, 1)],
    test=[(0, 1, 5), (3, 0, 3), (6, 0, 1)],
)
ENTITIES, RELATIONS = len(GRAPH.entities), len(GRAPH.relations)
EVERY = [(name, place) for name, variants in CASES.items() for place in range(len(variants))]
every_variant = pytest.mark.parametrize(("name", "place"), EVERY)
every_model = pytest.mark.parametrize("name", CASES)


@pytest.fixture(autouse=True)
def no_silent_broadcasting():
    with jax.numpy_rank_promotion("raise"):
        yield


@functools.cache
def case(name, place=0):
    """A model with random parameters, and the scores of all triples by its formula."""
    own = {"norm": 1, **CASES[name][place]}
    options = options_of(OWN.get(name) or MODELS[name].build, {"dim": DIM, "norm": own.pop("norm")}, own)
    description = {"name": name, "options": options, **({"custom": True} if name in OWN else {})}
    params = reference.any_params(scorer_of(description, GRAPH, OWN.get(name)), GRAPH)
    if name == "node_link_feat":
        params["entity"]["entity"][:] = 0
    model = stranse_jax.Model(description, params, GRAPH, custom=OWN.get(name))
    return model, formulas.cube(description, params, GRAPH)


@functools.cache
def probe(scorer):
    """One compiled function for all that is asked of the scorer itself, over all pairs in relation 1."""

    def pairs(function):
        return jax.vmap(jax.vmap(function, (None, 0)), (0, None))

    def block(kernel, side, entities, r):
        anchor_map, answer_map = queries.maps_of(scorer, side)
        asked = jax.vmap(lambda e: queries.encode_query(scorer, kernel, side, anchor_map(e, r), r))(entities)
        candidates = jax.vmap(
            lambda e: queries.encode_candidate(scorer, kernel, side, answer_map(e, r), r),
            out_axes=kernel.candidate_axis,
        )(entities)
        scores = queries.score_block(kernel, side, asked, candidates, r)
        return scores if side == Side.TAIL else scores.T

    def run(params):
        entities, r = params["entity"], tables.take_relation(params, jnp.array(1))
        plain, gradients = pairs(lambda h, t: jax.value_and_grad(scorer.score, (0, 1, 2))(h, r, t))(
            entities, entities
        )
        return {
            "plain": plain,
            "gradients": gradients,
            "blocks": [
                block(kernel(scorer.compare), side, entities, r)
                for kernel in (kernels.for_ranking, kernels.for_pools, kernels.for_few)
                for side in Side
            ],
        }

    return quick.jit(run)


def test_no_scorer_is_left_out():
    assert CASES.keys() == formulas.FORMULAS.keys() == MODELS.keys() | OWN.keys()
    assert len(OWN) == len(list(reference.EXAMPLES.glob("*_scorer.py")))


@every_variant
def test_shapes_are_as_declared(name, place):
    scorer = case(name, place)[0].scorer
    contract.check(scorer)
    fresh = jax.eval_shape(lambda: scorer.init(jax.random.key(0), ENTITIES, RELATIONS))
    assert fresh == jax.eval_shape(lambda: case(name, place)[0].params)


@every_variant
def test_the_plain_and_the_fast_forms_give_the_formula(name, place):
    model, expected = case(name, place)
    found = probe(model.scorer)(model.params)
    np.testing.assert_allclose(found["plain"], expected[:, 1], rtol=1e-5, atol=1e-5)
    # An L2 distance from a product loses half of its digits where it is zero.
    tolerance = np.where(expected[:, 1] == 0, 2e-3, 1e-4)
    for block in found["blocks"]:
        np.testing.assert_array_less(np.abs(block - expected[:, 1]), tolerance)


@every_variant
def test_gradients_are_finite_even_where_head_and_tail_coincide(name, place):
    model = case(name, place)[0]
    at_rest = {
        kind: {own: np.full(x.shape, own.endswith("variance"), np.float32) for own, x in arrays.items()}
        for kind, arrays in model.params.items()
    }
    for params in model.params, jax.device_put(at_rest):
        assert all(np.isfinite(x).all() for x in jax.tree.leaves(probe(model.scorer)(params)))


@pytest.mark.parametrize(("name", "place"), [("transe", 0), ("rotate", 0), ("kg2e", 0), ("kg2e", 1)])
def test_a_form_written_for_training_has_the_gradient_of_the_plain_one(name, place):
    model = case(name, place)[0]
    scorer, weights = model.scorer, np.random.default_rng(0).normal(size=(ENTITIES, ENTITIES))
    assert scorer.compare.bulk.differentiable

    def weighted(kernel, params):
        """Over all pairs, among which an entity meets itself at a distance of zero."""
        r = tables.take_relation(params, jnp.array(1))
        encoded = jax.vmap(lambda e: kernel.encode(scorer.head(e, r)))(params["entity"])
        return jnp.sum(weights * queries.score_block(kernel, Side.TAIL, encoded, encoded, r))

    forms = kernels.for_pools(scorer.compare), kernels.Kernel(scorer.compare.apply)
    fast, plain = quick.jit(lambda params: [jax.grad(weighted, 1)(form, params) for form in forms])(
        model.params
    )
    assert np.abs(plain["entity"]["entity"]).min() > 0
    jax.tree.map(functools.partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-4), fast, plain)


@every_model
def test_the_ranker_counts_as_the_formula_does_on_both_sides(name):
    model, scores = case(name)
    triples = np.concatenate([GRAPH.train, GRAPH.splits["test"]])
    found = rank(model.fitted, triples, [Answers(GRAPH.known(), side, ENTITIES) for side in Side])["filtered"]
    expected = reference.counts(scores.__getitem__, triples, GRAPH.known(), lambda *_: range(ENTITIES))
    np.testing.assert_array_equal([found.above, found.tied, found.rivals], expected)


@every_variant
def test_it_is_saved_and_loaded(name, place, tmp_path):
    model = case(name, place)[0]
    model.save(tmp_path)
    back = stranse_jax.load(tmp_path, OWN.get(name))
    assert back.scorer is model.scorer
    jax.tree.map(np.testing.assert_array_equal, back.params, model.params)


@functools.cache
def trained(name):
    """Some epochs from random parameters, which break the constraints, with every entity as a negative."""
    model = case(name)[0]
    if name == "node_link_feat":
        description = {**model.description, "evidence": ["nodes"]}
        params = {
            **reference.any_params(scorer_of(description, GRAPH), GRAPH),
            "entity": model.params["entity"],
        }
        model = dataclasses.replace(model, description=description, params=params)
    objective = Objective(
        model.scorer, LOSSES["softmax"], Corruption(negatives=0, uniform=ENTITIES, mask=True)
    )
    learner, hyper = Learner(objective, OPTIMIZERS["adagrad"]), Hyper(0.3, bound_weight=2.0, scale=4.0)
    stage = Stage(name, learner, hyper, Layout(4, 1, 4), 40, (0,))
    epochs = list(stage.run(GRAPH, learner.init(jax.tree.map(jnp.array, model.params)), jax.devices()[:1]))
    after = dataclasses.replace(model, params=epochs[-1][1].whole_params())
    return types.SimpleNamespace(before=model, after=after, losses=[loss for *_, loss in epochs])


@every_model
def test_it_learns_a_small_graph(name):
    run = trained(name)
    assert np.mean(run.losses[-5:]) < 0.7 * run.losses[0]
    if name == "node_link_feat":
        ranks = rank(run.after.fitted, GRAPH.train, run.after.known)["filtered"].mean
    else:
        scores = formulas.cube(run.after.description, run.after.params, GRAPH)
        ranks = (
            1 + reference.counts(scores.__getitem__, GRAPH.train, GRAPH.train, lambda *_: range(ENTITIES))[0]
        )
    # Without a direction, a query's own entity and its like are as good as the answer.
    assert ranks.max() <= (3 if name in ("unstructured", "distmult") else 1)


@every_model
def test_updates_keep_the_constraints_and_move_all_but_the_frozen(name):
    run = trained(name)
    for kind, arrays in run.after.params.items():
        for own, table in jax.device_get(arrays).items():
            assert np.array_equal(table, run.before.params[kind][own]) == (own in FROZEN.get(name, ())), own
            if own in BALL and kind != "shared":
                assert np.linalg.norm(table, axis=1).max() <= 1 + 1e-6
            if own == "normal":
                np.testing.assert_allclose(np.linalg.norm(table, axis=1), 1, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "own", "value", "expected"),
    [("kg2e", "variance", -1, 0.05), ("kg2e", "variance", 9, 5), ("tatec", "matrix", 9, 5 / 2)],
)
def test_variances_are_clipped_and_tatecs_matrices_bounded(name, own, value, expected):
    scorer = case(name)[0].scorer
    row = {own: jnp.full(scorer.params["relation"][own].shape, value, jnp.float32)}
    np.testing.assert_allclose(scorer.project("relation", row)[own], expected, rtol=1e-6)
