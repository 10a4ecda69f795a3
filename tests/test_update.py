import itertools

import jax
import numpy as np
import optax
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st

from stranse_jax.parallel import compiling
from stranse_jax.scorers import Scorer, comparisons, maps
from stranse_jax.scorers import params as declared
from stranse_jax.training import screening
from stranse_jax.training.batches import Batch, Corruption, Layout
from stranse_jax.training.bounds import Bounds
from stranse_jax.training.exchange import Gradients, Local
from stranse_jax.training.hyper import Hyper
from stranse_jax.training.learner import Learner
from stranse_jax.training.losses import LOSSES
from stranse_jax.training.objective import Objective
from stranse_jax.training.optimizers import OPTIMIZERS
from stranse_jax.training.sampler import Sampler
from stranse_jax.training.step import apply_projected, init_state

GRAPH = reference.random_graph(entities=25, triples=400)
ENTITIES = len(GRAPH.entities)
HYPER = Hyper(rate=0.02, margin=0.5, bound_weight=2.0)
TILE = 8
[EPOCH] = Sampler(GRAPH, Layout(TILE, 3, TILE), Corruption("bernoulli", 2)).epoch([0])


def steps(start, stop):
    return jax.tree.map(lambda x: x[start:stop], EPOCH)


def run(scorer, batches, devices=1, update_size=0, loss="margin", optimizer="sgd", widest=4096):
    learner = Learner(Objective(scorer, LOSSES[loss]), OPTIMIZERS[optimizer], update_size, widest)
    state = learner.init(jax.device_put(reference.random_params(scorer, GRAPH)))
    return learner.compile(jax.devices()[:devices])(state, batches, HYPER)


def by_hand(params, norm, pairs):
    loss, gradients = reference.loss_and_gradients(params, norm, HYPER.margin, HYPER.bound_weight, pairs)
    return loss, reference.sgd_update(params, gradients, HYPER.rate)


def assert_close(found, expected, atol=1e-5):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=atol, rtol=0), found, expected)


@pytest.mark.parametrize("norm", [1, 2])
@pytest.mark.parametrize("name", reference.MODELS)
def test_losses_gradients_and_updates_are_those_derived_by_hand(name, norm):
    scorer = reference.scorer(name, dim=6, norm=norm)
    state, losses = run(scorer, EPOCH)
    params = reference.float64(reference.random_params(scorer, GRAPH))
    assert set(EPOCH.side.tolist()) == {0, 1}
    for step, loss in enumerate(losses):
        expected, params = by_hand(params, norm, reference.pairs(steps(step, step + 1), ENTITIES))
        assert loss == pytest.approx(expected, rel=1e-4)
    assert_close(state.params, params)
    for vectors in state.params["entity"]["entity"], state.params["relation"]["translation"]:
        assert np.linalg.norm(vectors, axis=1).max() <= 1 + 1e-6


@pytest.mark.parametrize(("name", "size", "at_once"), [("stranse", 3, 1), ("transe", 3, 2), ("transe", 1, 7)])
def test_a_screened_batch_updates_with_all_its_active_triples_and_no_others(monkeypatch, name, size, at_once):
    monkeypatch.setattr(screening, "_MIXED_UPDATE", 7)
    scorer = reference.scorer(name, dim=6, norm=2)
    state, losses = run(scorer, EPOCH, update_size=size)
    params, skipped = reference.float64(reference.random_params(scorer, GRAPH)), 0
    for step, loss in enumerate(losses):
        batch, before = steps(step, step + 1), params
        assert loss == pytest.approx(by_hand(before, 2, reference.pairs(batch, ENTITIES))[0], rel=1e-4)
        parts = []
        for tile in range(batch.relation.shape[1]):
            pairs = reference.pairs(Batch(batch.side, *(x[:, tile : tile + 1] for x in batch[1:4])), ENTITIES)
            triples = [pairs[i : i + 2] for i in range(0, len(pairs), 2)]
            active = [each for each in triples if by_hand(before, 2, each)[0]]
            skipped += len(triples) - len(active)
            parts += [active[start : start + size] for start in range(0, len(active), size)]
        for start in range(0, len(parts), at_once):
            triples = itertools.chain(*parts[start : start + at_once])
            params = by_hand(params, 2, list(itertools.chain(*triples)))[1]
    assert skipped
    assert_close(state.params, params)


@given(st.integers(0, 999), st.sampled_from([5, 32, 70]), st.floats(0, 1))
def test_parts_hold_each_active_triple_once_and_in_order(seed, tile_size, share):
    active = np.random.default_rng(seed).random((3, tile_size)) < share
    numbers = np.arange(active.size).reshape(active.shape)
    some = parts_of(Batch(0, np.arange(3), numbers, numbers[..., None]), active)
    anchors, real = np.asarray(some.anchor), np.asarray(some.anchor) < active.size
    assert anchors[real].tolist() == numbers[active].tolist()
    assert (anchors // tile_size == np.asarray(some.relation)[:, None])[real].all()
    assert (np.asarray(some.relation) == 3).tolist() == (~real.any(axis=1)).tolist()


@jax.jit
def parts_of(batch, active):
    return screening.ActiveSet.of(batch, active, 4).some(
        np.arange(active.size, dtype=np.int32), active.size, 3
    )


@pytest.mark.usefixtures("as_accelerator")
def test_an_accelerator_takes_a_screened_batch_in_narrower_updates():
    scorer, batches = reference.scorer("stranse", dim=6, norm=2), steps(0, 4)
    by_tile = Batch(batches.side.repeat(3), *(x.reshape(-1, 1, *x.shape[2:]) for x in batches[1:4]))
    assert_close(run(scorer, batches, update_size=3, widest=TILE)[0].params, run(scorer, by_tile)[0].params)


@pytest.mark.usefixtures("as_accelerator")
def test_accelerators_that_sum_their_gradients_agree_with_one():
    scorer = reference.scorer("stranse", dim=6, norm=1)
    assert_close(run(scorer, steps(0, 10), 4)[0].params, run(scorer, steps(0, 10))[0].params)


def test_this_xla_has_our_options_and_one_that_it_lacks_is_passed_over():
    options = tuple({**compiling._OPTIONS, **compiling.FOR_ROWS}.items())
    assert compiling._known((*options, ("xla_cpu_dropped", True))) == options
    assert compiling.jit(lambda x: x + 1, {"xla_cpu_dropped": True})(1) == 2


@pytest.mark.parametrize(
    "options",
    [{}, {"update_size": 3}, {"loss": "softmax", "optimizer": "adagrad"}],
    ids=["plain", "screened", "adagrad"],
)
def test_one_two_and_four_devices_agree_and_replicas_are_equal(options):
    scorer = reference.scorer("stranse", dim=6, norm=1)
    one, one_losses = run(scorer, steps(0, 10), **options)
    for devices in 2, 4:
        state, losses = run(scorer, steps(0, 10), devices, **options)
        assert_close(state.params, one.params)
        np.testing.assert_allclose(losses, one_losses, rtol=1e-5)
        for table in jax.tree.leaves(state):
            assert len(table.addressable_shards) == devices
            assert len({np.asarray(shard.data).tobytes() for shard in table.addressable_shards}) == 1


def stepped(optimizer, table, ids, gradients, rate=0.1):
    """A table after an update of the same rows by each of these gradients."""
    free = maps.rows(x=declared.zeros(*table.shape[1:]))
    scorer = Scorer(free, free, comparisons.distance(2))
    state = init_state(scorer, optimizer, {"entity": {"x": jax.device_put(table)}, "relation": {}})
    step = jax.jit(lambda state, x: apply_projected(scorer, optimizer, Hyper(rate), state, {"entity": x}))
    for each in gradients:
        state = step(state, Gradients(ids, {"x": each}))
    return state.params["entity"]["x"]


@pytest.mark.parametrize("name", ["sgd", "adagrad", "adadelta", "adam", "lion"])
def test_an_optimiser_moves_the_given_rows_as_optax_does_and_no_others(name):
    rng, ids, padding, dense = np.random.default_rng(0), np.array([3, 0]), 5, getattr(optax, name)(0.1)
    table, gradients = (rng.normal(size=shape).astype(np.float32) for shape in ((5, 3), (3, 3, 3)))
    found = stepped(getattr(optax, name), table, np.append(ids, padding), gradients)
    expected, dense_state = table.copy(), dense.init(table[ids])
    for each in gradients:
        updates, dense_state = dense.update(each[:2], dense_state, expected[ids])
        expected[ids] += updates
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_row_adagrad_keeps_one_sum_for_a_row():
    ids, gradients = (
        np.array([2, 0, 3]),
        np.random.default_rng(0).normal(size=(3, 3, 2, 2)).astype(np.float32),
    )
    found = stepped(OPTIMIZERS["row_adagrad"], np.zeros((3, 2, 2), np.float32), ids, gradients)
    expected, sums = np.zeros((3, 2, 2)), np.zeros((2, 1, 1))
    for each in gradients:
        sums += np.mean(each[:2] ** 2, axis=(1, 2), keepdims=True)
        expected[ids[:2]] -= 0.1 * each[:2] / np.sqrt(sums)
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("loss", "corruption"),
    [("softmax", Corruption()), ("margin", Corruption(uniform=4))],
    ids=["dense", "pool"],
)
def test_screening_refuses_what_it_would_get_wrong(loss, corruption):
    objective = Objective(reference.scorer("transe", dim=2), LOSSES[loss], corruption)
    with pytest.raises(ValueError, match="screening needs"):
        screening.screened(None, objective, Local(), 2)


def test_the_finish_meets_the_bound_and_shrinks_only_what_it_must():
    scorer = reference.scorer("stranse", dim=6, norm=1)
    params, bounds = (
        jax.device_put(reference.random_params(scorer, GRAPH)),
        Bounds(scorer, GRAPH),
    )
    params["entity"]["entity"] = params["entity"]["entity"].at[0].multiply(0.1)
    assert bounds.largest_norm(params) == pytest.approx(
        reference.largest_mapped_norm(params, GRAPH.train), rel=1e-5
    )
    assert bounds.largest_norm(params) > 1.2
    finished = reference.float64(bounds.finish(params))
    assert reference.largest_mapped_norm(finished, GRAPH.train) == pytest.approx(1, abs=1e-6)
    np.testing.assert_array_equal(finished["entity"]["entity"][0], params["entity"]["entity"][0])


def test_a_table_of_the_wrong_shape_is_named():
    scorer = reference.scorer("stranse", dim=6, norm=1)
    params = reference.random_params(scorer, GRAPH)
    params["relation"]["tail_matrix"] = np.zeros((3, 6))
    with pytest.raises(AssertionError, match="relation 'tail_matrix'"):
        Learner(Objective(scorer, LOSSES["margin"]), OPTIMIZERS["sgd"], TILE).init(params)
