"""The public pure functions, and the loop of the example that is built from them."""

import functools
import runpy

import formulas
import jax
import numpy as np
import optax
import pytest
import quick
import reference

from stranse_jax import functional as F

GRAPH = reference.random_graph(entities=7, triples=70)


def close(found, expected):
    jax.tree.map(functools.partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-5), found, expected)


@pytest.mark.parametrize(
    ("name", "corruption"),
    [
        ("stranse", F.Corruption(negatives=2, uniform=3, tile=True)),
        ("tucker", F.Corruption(negatives=0, all_entities=True)),
    ],
)
def test_a_step_is_the_dense_gradient_of_the_loss_and_a_projection(name, corruption):
    scorer, hyper = reference.scorer(name, dim=4), F.Hyper(rate=0.05, margin=1.0, bound_weight=2.0)
    objective = F.Objective(scorer, F.LOSSES["softmax"], corruption)
    batches = F.sample(GRAPH, F.Layout(4, 3), corruption, 0, keys=scorer.is_random)
    batch = jax.tree.map(lambda x: x[np.argmax((batches.anchor < 7).sum(axis=(1, 2)))], batches)

    @quick.jit
    def both_ways():
        state = F.init(scorer, optax.sgd, jax.random.key(0), 7, 3)
        loss, gradients = jax.value_and_grad(lambda x: F.loss(objective, hyper, x, batch))(state.params)
        moved = jax.tree.map(lambda x, gradient: x - hyper.rate * gradient, state.params, gradients)
        for kind in "entity", "relation":
            moved[kind] = jax.vmap(functools.partial(scorer.project, kind))(moved[kind])
        after, found = F.step(objective, optax.sgd, hyper, state, batch)
        return (after.params, found), (moved, loss)

    close(*both_ways())


def test_scores_and_ranks_are_those_of_the_formula():
    scorer, test = reference.scorer("stranse", dim=4, norm=1), GRAPH.splits["test"]
    params = reference.any_params(scorer, GRAPH)
    cube = formulas.cube({"name": "stranse", "options": {"norm": 1}}, params, GRAPH)
    close(quick.jit(functools.partial(F.score, scorer))(params, test), cube[*test.T])
    for filtered, known in (True, GRAPH.known()), (False, []):
        above = reference.counts(cube.__getitem__, test, known, lambda *_: range(7))[0]
        np.testing.assert_array_equal(F.rank(scorer, params, GRAPH, test, filtered), 1 + above)


def test_a_seed_decides_an_epoch():
    one, again, other = (F.sample(GRAPH, F.Layout(4, 2), F.Corruption(), seed).anchor for seed in (1, 1, 2))
    assert one.shape == other.shape
    assert (one.tolist() == again.tolist(), one.tolist() == other.tolist()) == (True, False)


def test_a_random_part_gets_keys_in_training_and_none_in_evaluation():
    scorer, corruption = reference.scorer("tucker", dim=4), F.Corruption(negatives=0, all_entities=True)
    objective, params = (
        F.Objective(scorer, F.LOSSES["softmax"], corruption),
        reference.any_params(scorer, GRAPH),
    )
    batches = F.sample(GRAPH, F.Layout(4, 3), corruption, 0, keys=True)
    batch = jax.tree.map(lambda x: x[np.argmax((batches.anchor < 7).sum(axis=(1, 2)))], batches)
    loss = quick.jit(lambda key: F.loss(objective, F.Hyper(), params, batch._replace(extras={"key": key})))
    keys = batch.extras["key"]
    assert loss(keys) == loss(keys) != loss(keys + 1)


def test_the_examples_own_loop_learns_on_several_devices(cities):
    assert runpy.run_path(str(reference.EXAMPLES / "own_loop.py"))["main"](cities)["mrr"] > 0.4
