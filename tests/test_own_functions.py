"""A loss, sampler, constraint, penalty or optimiser from the user's config file."""

import functools
import json
import runpy

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import reference
from quick import quick_updates  # noqa: F401

import stranse_jax
from stranse_jax import UserError

GRAPH = reference.random_graph(entities=7, triples=70)
KINDS = ["loss", "sampler", "constraint", "penalty", "optimizer"]
SMALL = {"dim": 3, "keep": "last", "validate_every": 100}


@pytest.fixture(scope="module", autouse=True)
def files_run_once():
    """A file that is run again gives a new function, for which everything would compile again."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runpy, "run_path", functools.cache(runpy.run_path))
        yield


def example(kind):
    return reference.EXAMPLES / f"own_{kind}.py"


@pytest.mark.parametrize("kind", KINDS)
def test_an_example_acts_resumes_on_two_devices_and_cannot_be_left_out(tmp_path, kind):
    train = functools.partial(stranse_jax.train, GRAPH, devices=2, **SMALL)
    train(example(kind), tmp_path, epochs=2)
    with pytest.raises(UserError, match=rf"config\.{kind} is the function \w+\(\); give the --config"):
        train("paper:stranse", tmp_path, epochs=4)
    resumed, unbroken = train(example(kind), tmp_path, epochs=4), train(example(kind), epochs=4)
    jax.tree.map(np.testing.assert_array_equal, resumed.params, unbroken.params)
    assert len(json.loads((tmp_path / "history.json").read_text())) == 4
    vectors = stranse_jax.load(tmp_path).entity_vectors()
    assert not np.allclose(vectors, train("paper:stranse", epochs=4).entity_vectors())
    assert (vectors.min() >= 0) == (kind == "constraint")


def test_a_sweep_varies_a_functions_numbers_and_its_winner_trains_again(tmp_path):
    settings = {"devices": 2, "epochs": 2, **SMALL}
    found = stranse_jax.sweep(GRAPH, example("loss"), tmp_path, grid={"extra.focus": [0.5, 3.0]}, **settings)
    assert len(found.trials) == 2
    again = stranse_jax.train(GRAPH, tmp_path / "best.py", devices=2)
    jax.tree.map(np.testing.assert_array_equal, again.params, found.model.params)


def wide_loss(positive, negatives, mask, hyper):
    return negatives - positive


def unknown_parameter(head, relation, tail, hyper):
    return jnp.sum(relation["normal"])


def one_number(name, row):
    return row.sum()


def negative_ids(graph):
    return lambda rng, side, relations, anchors, count: np.full((len(anchors), count), -1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"loss": wide_loss}, r"config.loss\(.*\) must give one number"),
        ({"penalty": unknown_parameter}, r"config.penalty\(.*\) fails: KeyError: 'normal'"),
        ({"constraint": one_number}, r"must give an array of shape \(3,\)"),
        ({"optimizer": optax.adam(0.1)}, r"a function with a name, which takes \(learning_rate\)"),
        ({"optimizer": optax.adafactor}, "keeps state across the rows"),
        ({"sampler": negative_ids}, "drew an id outside 0 to 7"),
        ({"sampler": negative_ids, "negatives": 0, "shared": {"uniform": 2}}, "would draw nothing"),
    ],
)
def test_a_faulty_function_is_named(settings, message):
    with pytest.raises(UserError, match=message):
        stranse_jax.train(GRAPH, "paper:stranse", epochs=1, **SMALL, **settings)
