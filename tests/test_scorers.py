import jax
import jax.numpy as jnp
import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from stranse_jax.parallel import tables
from stranse_jax.scorers import models
from stranse_jax.scorers.comparisons import distance
from stranse_jax.scorers.constraints import unit_ball
from stranse_jax.training.hyper import Hyper
from stranse_jax.training.losses import LOSSES

GRAPH = reference.random_graph()


@pytest.fixture(autouse=True)
def no_silent_broadcasting():
    with jax.numpy_rank_promotion("raise"):
        yield


def scores(scorer, params, triples):
    rows = (
        tables.take(jax.device_put(params[kind]), ids)
        for kind, ids in zip(("entity", "relation", "entity"), triples.T, strict=True)
    )
    return jax.jit(jax.vmap(scorer.score))(*rows)


@pytest.mark.parametrize("norm", [1, 2])
@pytest.mark.parametrize("name", reference.MODELS)
def test_scores_are_the_papers(name, norm):
    scorer = reference.scorer(name, dim=7, norm=norm)
    params = reference.random_params(scorer, GRAPH)
    expected = [reference.score(reference.float64(params), norm, triple) for triple in GRAPH.train]
    np.testing.assert_allclose(scores(scorer, params, GRAPH.train), expected, rtol=1e-5)


def test_stranse_starts_as_transe():
    params = models.stranse(5).init(jax.random.key(0), 30, 3)
    np.testing.assert_array_equal(params["relation"]["tail_matrix"], np.tile(np.eye(5), (3, 1, 1)))
    np.testing.assert_allclose(
        *(scores(m(5), params, GRAPH.train) for m in (models.stranse, models.transe)), rtol=1e-6
    )


@pytest.mark.parametrize("dim", [1, 50, 256, 300, 384])
@pytest.mark.parametrize("norm", [1, 2])
def test_the_bulk_form_is_the_plain_one(norm, dim):
    a, b = np.random.default_rng(0).normal(size=(2, dim)).astype(np.float32)
    np.testing.assert_allclose(
        jax.jit(distance(norm).bulk)(a, b, {}), -np.linalg.norm(a - b, norm), rtol=1e-5
    )


def test_the_l2_gradient_at_zero_is_zero():
    assert jax.grad(distance(2).apply)(jnp.ones(3), jnp.ones(3), {}).tolist() == [0, 0, 0]


@given(arrays(np.float32, 4, elements=st.floats(-100, 100, width=32, allow_subnormal=False)))
def test_the_unit_ball_shrinks_long_vectors_only(vector):
    np.testing.assert_allclose(unit_ball(vector), reference.ball(vector.astype(float)), atol=1e-6)


@given(
    arrays(np.float32, 4, elements=st.floats(-30, 0, width=32)), arrays(bool, 3), st.sampled_from([1.0, 5.0])
)
def test_losses_are_their_formulas(values, real, margin):
    true, false = values[0].astype(float), values[1:][real].astype(float)
    expected = {
        "margin": np.maximum(margin - true + false, 0).sum(),
        "logistic": np.logaddexp(0, -margin - true)
        + np.logaddexp(0, margin + false).sum() / max(len(false), 1),
        "softmax": np.log1p(np.exp(margin - true + false).sum()),
    }
    found = {
        name: float(loss.apply(values[0], values[1:], real, Hyper(margin=margin)))
        for name, loss in LOSSES.items()
        if name in expected
    }
    assert found == pytest.approx(expected, rel=1e-4, abs=1e-5)
