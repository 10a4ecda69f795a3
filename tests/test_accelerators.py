"""What an accelerator gets runs on a CPU too, and can be lowered for one."""

import dataclasses
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import reference

from stranse_jax import get_config, load_graph, train
from stranse_jax.config import choices, stages
from stranse_jax.evaluation import wide
from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.evaluation.ranks import rank
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.parallel import platforms
from stranse_jax.parallel.placement import Placement
from stranse_jax.run import folder, run
from stranse_jax.run.without_test import WithoutTest
from stranse_jax.scorers.base import Comparison
from stranse_jax.training.batches import Corruption, Layout
from stranse_jax.training.bounds import Bounds
from stranse_jax.training.hyper import Hyper
from stranse_jax.training.layout import choose_layout
from stranse_jax.training.learner import Learner
from stranse_jax.training.losses import LOSSES
from stranse_jax.training.objective import Objective
from stranse_jax.training.optimizers import OPTIMIZERS
from stranse_jax.training.pools import Pools
from stranse_jax.training.sampler import Sampler

GRAPH, SCORER = reference.random_graph(), reference.scorer("stranse", dim=4, norm=1)
PARAMS = reference.random_params(SCORER, GRAPH)
KNOWN = [Answers(GRAPH.known(), side, len(GRAPH.entities)) for side in Side]


def lowered(function, platform, *arguments):
    return jax.export.export(function, platforms=[platform])(*arguments).mlir_module()


@pytest.mark.usefixtures("as_accelerator")
@pytest.mark.parametrize(("sharded", "update_size"), [(False, 0), (False, 2), (True, 0)])
@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_the_update_lowers_and_exchanges_rows_only(platform, sharded, update_size):
    learner = Learner(Objective(SCORER, LOSSES["margin"]), OPTIMIZERS["sgd"], update_size, 4096)
    [batches] = Sampler(GRAPH, Layout(4, 2, 4), Corruption()).epoch([0])
    placement = Placement(tuple(jax.devices()[:2]), sharded)
    update, state = learner.compile(placement.devices), learner.init(PARAMS).placed(placement)
    fed = update.feed(batches, len(GRAPH.entities), len(GRAPH.relations))
    text = lowered(update.program(state), platform, state, fed, Hyper(0.1, 1.0, 1.0))
    summed = re.findall(r"all_reduce.*?}\) : \(tensor<(.*?)>", text, re.DOTALL)
    assert ("reduce_scatter" in text, f"{2 * 4 * 3}x4xf32" in summed) == (sharded, not sharded)
    assert f"{len(GRAPH.entities)}x4xf32" not in summed


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_the_ranker_lowers_with_full_precision(platform):
    counter = wide.Wide(Fitted(SCORER, PARAMS), GRAPH.splits["test"], KNOWN, None, jax.devices()[0])
    call = counter._call(
        PARAMS, counter.tasks[0], np.arange(30, dtype=np.int32), np.zeros(counter.shape[:2], "f")
    )
    text = lowered(wide._count.jitted, platform, SCORER, Side.TAIL, PARAMS, np.zeros(8, np.int32), call)
    products = [line for line in text.splitlines() if "stablehlo.dot_general" in line]
    assert len(products) >= 2
    assert all("HIGHEST" in line for line in products)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"reciprocal": True, "evidence.nodes": True, "evidence.links": False, "evidence.paths": False},
        {"model": "rotate"},
        {"model": "ntn"},
        {"model": "kg2e"},
    ],
    ids=str,
)
@pytest.mark.parametrize("sharded", [False, True])
def test_wide_blocks_give_the_ranks_of_strips(monkeypatch, settings, sharded):
    graph = reference.random_graph(entities=200, triples=900)
    config = choices.resolve(get_config(settings={"dim": 4, **settings}), graph)
    stage, rng = stages.plan(config, graph)[-1], np.random.default_rng(0)
    params = jax.eval_shape(lambda: stage.fresh(graph))
    params = jax.tree.map(lambda x: rng.uniform(0.1, 1, x.shape).astype(x.dtype), params)
    fitted = Fitted.of(stage.scorer, params, graph)
    known = [Answers(graph.known(), side, 200) for side in Side]
    expected = rank(fitted, graph.splits["test"], known)
    monkeypatch.setattr(platforms, "is_cpu", lambda platform: False)
    monkeypatch.setattr(platforms, "ranker_bytes", lambda capacity: 40_000)
    fitted = dataclasses.replace(fitted, placement=Placement(tuple(jax.devices()[:2]), sharded))
    for protocol, ranks in rank(fitted, graph.splits["test"], known).items():
        np.testing.assert_array_equal(ranks.rivals, expected[protocol].rivals)
        # Rounding may swap two candidates that all but tie.
        assert np.abs(ranks.mean - expected[protocol].mean).sum() <= 2


def test_a_comparison_with_a_hidden_layer_gets_smaller_blocks():
    def hidden(a, b, relation):
        return jnp.tanh(jnp.tanh((a * b) @ jnp.eye(4, 64)) @ jnp.ones((64, 64))).sum()

    graph, room = reference.random_graph(entities=2000, triples=3000), 1 << 21
    scorer = dataclasses.replace(SCORER, compare=Comparison(hidden))
    fitted = Fitted(scorer, reference.random_params(scorer, graph))
    known = [Answers(graph.known(), side, 2000) for side in Side]
    counter = wide.Wide(fitted, graph.train, known, None, jax.devices()[0], room)
    assert counter.shape.bytes < room / 2
    assert counter.program(Side.TAIL).memory_analysis().temp_size_in_bytes <= 2 * room


@pytest.mark.parametrize("devices", [1, 3, 8, 32])
def test_batches_for_accelerators_are_wide_and_give_every_device_real_tiles(devices):
    counts = (60_000 / np.arange(1, 201)).astype(int)
    given = Layout(0, 0, 0, "gpu")
    layout = choose_layout(SCORER, counts, Corruption(uniform=64), False, given, devices)
    assert layout.tiles * layout.tile_size >= 8192
    assert layout.tiles % devices == 0
    assert not layout.is_screened
    assert devices != 8 or layout == choose_layout(SCORER, counts, Corruption(uniform=64), False, given)


def test_each_tile_has_its_own_pool_of_distinct_and_evenly_drawn_entities():
    pools = Pools(GRAPH, Corruption(uniform=7, per_tile=True)).draw(np.random.default_rng(0), 6000)
    assert all(len(set(pool)) == 7 for pool in pools[:200].tolist())
    np.testing.assert_allclose(np.bincount(pools.ravel()), 6000 * 7 / 30, rtol=0.1)


GPU = {"batch": {"platform": "gpu"}, "dim": 16, "model": "stranse"}


@pytest.mark.usefixtures("as_accelerator")
def test_a_run_with_a_gpus_batches_learns_alike_on_one_device_and_on_four(cities):
    one, four, sharded = (
        train(cities, **GPU, epochs=6, **where)
        for where in ({"devices": 1}, {"devices": 4}, {"devices": 4, "shard": True})
    )
    assert one.training["metrics"]["valid"]["baselines"]["beats_baselines"]
    assert one.training["largest_mapped_norm"] <= 1 + 1e-5
    for other in four, sharded:
        np.testing.assert_allclose(other.entity_vectors(), one.entity_vectors(), atol=2e-3)


@pytest.mark.usefixtures("as_accelerator")
def test_validation_leaves_the_parameters_on_the_device():
    state = Learner(Objective(SCORER, LOSSES["margin"]), OPTIMIZERS["sgd"]).init(PARAMS)
    placement = Placement(tuple(jax.devices()[:2]))
    largest, params = Bounds(SCORER, GRAPH).measure_and_finish(
        state.placed(placement).local_params(placement)
    )
    assert all(x.devices() == {jax.devices()[0]} for x in jax.tree.leaves(params))
    assert largest > 1 == pytest.approx(Bounds(SCORER, GRAPH).largest_norm(params), abs=1e-5)


def test_nothing_compiles_after_the_first_validation(cities, tmp_path):
    config = choices.resolve(
        get_config(settings={**GPU, "evidence.links": True, "validate_every": 1, "epochs": 5}),
        graph := load_graph(cities),
    )
    compiled, by_epoch = [], []

    def note(event, seconds, **about):
        compiled.append(event.endswith("jaxpr_to_mlir_module_duration"))

    jax.monitoring.register_event_duration_secs_listener(note)
    try:
        with folder.locked(tmp_path):
            listen = lambda record: by_epoch.append(sum(compiled))  # noqa: E731
            run.fit(tmp_path, config, WithoutTest.of(graph), jax.devices()[:1], listen, finish=False)
    finally:
        jax.monitoring.unregister_event_duration_listener(note)
    assert by_epoch[0] > 0
    assert by_epoch == by_epoch[:1] * 5


def test_a_run_resumes_on_another_platform_with_the_batches_that_it_began_with(cities, tmp_path):
    whole = train(cities, **GPU, epochs=4, keep="last")
    train(cities, workdir=tmp_path, **GPU, epochs=2, keep="last")
    resumed = train(cities, workdir=tmp_path, epochs=4)
    saved = json.loads((tmp_path / "config.json").read_text())
    assert (saved["batch"]["platform"], saved["shared"]["per_tile"]) == ("gpu", True)
    np.testing.assert_array_equal(resumed.entity_vectors(), whole.entity_vectors())


@pytest.mark.usefixtures("as_accelerator")
def test_bfloat16_is_for_every_product_of_training_and_keeps_the_parameters_whole():
    objective = Objective(SCORER, LOSSES["softmax"])
    learner = Learner(objective, OPTIMIZERS["sgd"], bfloat16=True)
    [batches] = Sampler(GRAPH, Layout(4, 2, 4), Corruption()).epoch([0])
    update, state = learner.compile(jax.devices()[:1]), learner.init(PARAMS)
    fed = update.feed(batches, len(GRAPH.entities), len(GRAPH.relations))
    text = lowered(update.program(state), "cuda", state, fed, Hyper(0.1, 1.0, 1.0))
    products = [line for line in text.splitlines() if "stablehlo.dot_general" in line]
    assert len(products) >= 2
    assert all("lhs_precision_type = bf16" in line for line in products)
    assert "xbf16>" not in text


def test_the_check_for_accelerators_runs_on_a_cpu():
    script = Path(__file__).parents[1] / "launch" / "accelerator_check.sh"
    environment = os.environ | {"PYTHON": sys.executable}
    done = subprocess.run([script, "--small"], env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert "| agrees |" in done.stdout
    assert re.search(r"stranse_fb15k_fast.*\| 0\.[1-9]\d\d \|", done.stdout)
