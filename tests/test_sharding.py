"""A sharded entity table on the devices of one process, the estimate of memory, and the limits of a graph."""

import dataclasses

import jax
import numpy as np
import processes
import pytest
import reference
from processes import GRAPH, PLAIN
from quick import quick_updates  # noqa: F401

import stranse_jax
from benchmarks import traffic
from stranse_jax import UserError
from stranse_jax.graph import keys, limits
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.parallel import placement
from stranse_jax.parallel.placement import Placement
from stranse_jax.run import memory
from stranse_jax.training import stage as stage_module
from stranse_jax.training.negatives import Negatives


def on(devices, sharded=True):
    return Placement(tuple(jax.devices()[:devices]), sharded and devices > 1)


def assert_close(found, expected):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5, rtol=0), found, expected)


@pytest.mark.parametrize(
    "settings",
    [
        {"loss": "margin", "negatives": 1, "batch": {"tile_size": 4, "tiles": 3, "update_size": 2}},
        {"model": "tatec", "optimizer": "adam", "norm": 2, "negatives": 1},
        {"model": "distmult", "loss": "full_softmax"},
    ],
    ids=["screened", "two tables and shared parameters", "all entities"],
)
def test_shards_step_as_a_whole_table_does(settings):
    stage = processes.stage_of(**{**PLAIN, **settings})
    params, state = processes.ten_steps(stage, on(4))
    assert_close(params, processes.ten_steps(stage, on(1))[0])
    for table in jax.tree.leaves((state.params["entity"], state.optimizer["entity"])):
        assert not table.ndim or {shard.data.shape[:2] for shard in table.addressable_shards} == {(1, 7)}


def test_memory_falls_with_the_shards_and_traffic_does_not_grow_with_the_entities():
    stage = processes.stage_of(**PLAIN)
    batches = next(stage.sampler(GRAPH).epoch([0]))

    def program(entities, where):
        params = jax.eval_shape(lambda: stage.scorer.init(jax.random.key(0), entities, len(GRAPH.relations)))
        return traffic.compiled(
            stage.learner, jax.eval_shape(stage.learner.init, params), batches, stage.hyper, where
        )

    most = limits.MOST["entities"]
    few, two, four = program(1000, on(4)), program(most, on(2)), program(most, on(4))
    assert 0 < traffic.exchanged(few) == traffic.exchanged(four) < 100_000
    # A row has four numbers, as many in the optimiser's state, and one of working space.
    assert [traffic.held(two), traffic.held(four)] == pytest.approx([most * 36 / 2, most * 36 / 4], rel=1e-3)


def test_a_run_shards_when_it_has_to_and_is_refused_when_nothing_fits(tmp_path, log):
    graph = reference.graph_of(3000, 3, [(e, e % 3, e + 1) for e in range(2999)])
    plan = [processes.stage_of(**PLAIN)]
    whole, split = (memory.need(plan, graph, on(4, sharded)).device / memory.GIB for sharded in (False, True))
    assert not memory.place(plan, graph, jax.devices(), memory=1.001 * whole).sharded
    assert memory.place(plan, graph, jax.devices(), memory=1.001 * split).sharded
    with pytest.raises(UserError, match=r"unsharded, .* leave out --noshard"):
        memory.place(plan, graph, jax.devices(), shard=False, memory=1.001 * split)
    with pytest.raises(UserError, match=r"even in 4 shards, this run needs about [\d.]+ MiB on a device"):
        stranse_jax.train(graph, workdir=tmp_path, devices=4, memory=0.999 * split, **PLAIN)
    assert [path.name for path in tmp_path.iterdir()] == [".lock"]


def test_a_run_is_refused_if_the_host_is_too_small(monkeypatch):
    monkeypatch.setattr(memory, "_host_memory", lambda: 1000)
    with pytest.raises(UserError, match="on a host, which has"):
        stranse_jax.train(GRAPH, **PLAIN)


def test_a_model_that_would_fill_its_device_stays_on_the_host(monkeypatch):
    arrays = {"x": np.zeros(100, np.float32)}
    for room, home in (1000, 1), (500, 0):
        monkeypatch.setattr(placement, "capacity", lambda device, room=room: room)
        with jax.default_device(jax.devices()[1]):
            assert placement.on_one_device(arrays)["x"].device == jax.devices()[home]


def test_threads_make_the_same_epochs(monkeypatch):
    stage, found = dataclasses.replace(processes.stage_of(**PLAIN), epochs=2), []
    for threads in 1, 3:
        monkeypatch.setattr(stage_module, "spare_cores", lambda threads=threads: threads)
        found.append([loss for *_, loss in stage.run(GRAPH, stage.init(GRAPH), jax.devices()[:1])])
    assert found[0] == found[1]


def test_the_final_figures_of_a_huge_graph_rank_a_sample_and_say_so(monkeypatch, stranse, tmp_path):
    monkeypatch.setattr("stranse_jax.evaluation.ranks._MOST_SCORES", 12 * len(GRAPH.entities))
    monkeypatch.setattr("stranse_jax.evaluation.ranks._LEAST_SAMPLE", 1)
    figures = stranse_jax.train(GRAPH, workdir=tmp_path, epochs=1, **PLAIN).training["metrics"]["test"]
    assert (figures["triples"], figures["sampled_from"]) == (12, len(GRAPH.splits["test"]))
    assert (
        f"12 of {figures['sampled_from']} triples"
        in stranse("evaluate", f"--workdir={tmp_path}", "--sample=12").out
    )


@pytest.mark.parametrize("what", limits.MOST)
def test_a_graph_past_a_limit_is_refused(monkeypatch, what):
    rows, size = [("a", "r", "b"), ("b", "s", "c")], {"entities": 3, "relations": 2, "triples": 2}[what]
    monkeypatch.setitem(limits.MOST, what, size)
    assert len(stranse_jax.load_graph({"train": rows}).train) == 2
    monkeypatch.setitem(limits.MOST, what, size - 1)
    with pytest.raises(UserError, match=f"has {size} {what}, and the limit is {size - 1}"):
        stranse_jax.load_graph({"train": rows})


@pytest.mark.parametrize(("suffix", "line"), [("tsv", 1), ("csv", 1), ("csv", 3)])
def test_a_label_may_be_as_long_as_the_limit_and_no_longer(tmp_path, suffix, line):
    def load(length):
        rows = [["a", "likes", "b"], ["b", "likes", "c"], ["c", "likes", "a"]]
        rows[line - 1][2] = length * "x"
        path.write_text("".join({"tsv": "\t", "csv": ","}[suffix].join(row) + "\n" for row in rows))
        return stranse_jax.load_graph({"train": path})

    path = tmp_path / f"graph.{suffix}"
    assert len(load(limits.LABEL_BYTES).entities.labels[-1].as_py()) == limits.LABEL_BYTES
    with pytest.raises(UserError, match=f"line {line}: the tail has 100,001 bytes"):
        load(limits.LABEL_BYTES + 1)


@pytest.mark.parametrize("relations", [2, limits.MOST["relations"]])
def test_no_key_wraps_at_the_limits(relations):
    entities = limits.MOST["entities"]
    assert max(entities + 1, 2 * limits.MOST["relations"]) < 2**31
    assert limits.MOST["triples"] < min(2**32, keys.MOST_KEYS // entities)
    last, rng = entities - 1, np.random.default_rng(0)
    triples = np.array([(0, 0, last), (last, relations - 1, 5), (last, relations - 1, last)], np.int32)
    np.testing.assert_array_equal(keys.distinct(triples[[2, 0, 1, 2]]), triples)
    others = np.array(
        [(last, relations - 2, 5), (last - 1, relations - 1, 5), (last, 9_999_998, 5)], np.int32
    )
    for side in Side:
        assert Answers(triples, side, entities).has(np.vstack([triples, others])).tolist() == 3 * [
            True
        ] + 3 * [False]
    drawn = Negatives(triples, Side.TAIL, entities).draw(rng, triples[:, 1], triples[:, 0], 100)
    assert 0 <= drawn.min() < entities // 2 < drawn.max() < entities
