import gzip

import jax
import numpy as np
import pytest
import reference

import stranse_jax
from stranse_jax.config import choices, stages
from stranse_jax.config.recipes import get_config
from stranse_jax.description import options_of, scorer_of
from stranse_jax.errors import UserError
from stranse_jax.graph.load import load_graph
from stranse_jax.model.model import Model
from stranse_jax.run.leaks import without_leaks
from stranse_jax.run.start import starting_params
from stranse_jax.scorers.models import MODELS


def graph_of(train, test=(), names=None):
    return load_graph({"train": train, "test": list(test) or train[:1]}, names=names)


def plan(graph, dim=2, **settings):
    return stages.plan(choices.resolve(get_config("plain", {"dim": dim, **settings}), graph), graph)


def start(source, graph, dim=2, **settings):
    return starting_params(str(source), plan(graph, dim, **settings), graph)


def by_label(params, graph):
    return dict(zip(graph.entities.labels.to_pylist(), params["entity"]["entity"].tolist(), strict=True))


def random_model(graph):
    rng, sizes = np.random.default_rng(0), {"entity": len(graph.entities), "relation": len(graph.relations)}
    params = {
        kind: {name: rng.random((sizes[kind], *param.shape), np.float32) / 2 for name, param in group.items()}
        for kind, group in plan(graph)[0].scorer.params.items()
    }
    return Model({"name": "stranse", "options": {"dim": 2, "norm": 1}}, params, graph)


@pytest.fixture(scope="module")
def graph():
    return graph_of([("a", "r", "b"), ("b", "r", "c")])


@pytest.fixture
def theirs(tmp_path):
    """A folder as the authors' program leaves it: ids in any order, and a tab at the end of each row."""
    files = {"entity2id.txt": "a\t2\nb\t0\nc\t1\n", "relation2id.txt": "r\t0\n"}
    files |= {"entity2vec.init": "0\t0\n0\t0\n3\t4\n", "relation2vec.init": "0\t0\n"}
    for epoch, x in (9, 0.25), (10, 0.5):
        prefix = f"STransE.s2.r0.01.m1.l1_0.e{epoch}"
        files[f"{prefix}.entity2vec"] = f"0\t0\t\n0\t0\t\n{x}\t0\t\n"
        files[f"{prefix}.relation2vec"] = "0\t0.5\t\n"
        files[f"{prefix}.W1"] = files[f"{prefix}.W2"] = "1\t2\t\n3\t4\t\n"
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def test_no_source_is_no_start(graph):
    assert starting_params("", plan(graph), graph) is None


def test_the_authors_folder_imports_with_the_same_scores(stranse, cities, tmp_path):
    model, folder, run = random_model(load_graph(cities)), tmp_path / "authors", tmp_path / "run"
    model.export(folder, "authors")
    flags = ["--config=plain", f"--config.start_from={folder}", "--config.epochs=0", "--config.dim=2"]
    assert stranse("train", f"--data={folder}", f"--workdir={run}", *flags).status == 0
    scores = stranse_jax.load(run).score(folder / "test.txt")["score"].to_pylist()
    triples = [
        line.replace("%20", " ").split("\t") for line in (folder / "test.txt").read_text().splitlines()
    ]
    np.testing.assert_allclose(scores, model.score(triples)["score"].to_pylist(), rtol=1e-5)


@pytest.mark.parametrize("format", ["authors", "word2vec"])
def test_an_export_starts_its_own_graph_exactly(tmp_path, format):
    graph = graph_of([("a b", "r s", "a%20b"), ("a%20b", "r s", 'c\n"d')])
    model = random_model(graph)
    model.export(tmp_path / "out", format)
    params = start(tmp_path / "out", graph)
    assert by_label(params, graph) == by_label(model.params, graph)
    expected = model.params if format == "authors" else plan(graph)[0].init(graph).params
    for name, table in expected["relation"].items():
        np.testing.assert_array_equal(params["relation"][name], table)


def test_escaped_labels_match_the_folders_own_graph(tmp_path):
    model = random_model(graph_of([("a b", "r", "a%20b"), ("a%20b", "r", "c")]))
    model.export(tmp_path, "authors")
    escaped = graph_of([("a%20b", "r", "a%2520b"), ("a%2520b", "r", "c")])
    np.testing.assert_array_equal(
        start(tmp_path, escaped)["entity"]["entity"], model.params["entity"]["entity"]
    )


def test_a_changed_graph_keeps_what_was_trained(tmp_path, log):
    old = random_model(graph_of([("b", "s", "c"), ("c", "s", "gone")], test=[("b", "r", "unseen")]))
    old.save(tmp_path)
    graph = graph_of([("a", "r", "b"), ("c", "s", "unseen")])
    params, fresh = start(tmp_path, graph), plan(graph)[0].init(graph).params
    kept = {label: by_label(old.params, old.graph)[label] for label in "bc"}
    assert by_label(params, graph) == by_label(fresh, graph) | kept
    for name, table in params["relation"].items():
        np.testing.assert_array_equal(table, [fresh["relation"][name][0], old.params["relation"][name][1]])
    assert "2 of 4 entities and 1 of 2 relations matched" in log.text


@pytest.mark.parametrize(
    ("name", "count", "ending"), [("glove.txt", b"", b"\n"), ("w.vec.gz", b"8 2\n", b" \r\n")]
)
def test_an_entity_takes_its_labels_vector_or_the_mean_of_its_words(tmp_path, name, count, ending):
    rows = [b'" 90 90', b"new 0 4", b"York 2 0", b"york 70 70", b"\xff 1 1", b"Q1 6 8", b"org 5 5", b"NA 1 0"]
    text = count + ending.join([*rows, b""]) + b"\n"
    (tmp_path / name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
    triples = [("Q1", "r", "Q2"), ("New_York_(city)", "r", "http://x.org/York"), ("NA", "r", "nothing")]
    graph = graph_of(triples, names=[("Q1", "York"), ("Q2", "New, new York")])
    found = by_label(start(tmp_path / name, graph), graph)
    assert found.pop("nothing") == by_label(plan(graph)[0].init(graph).params, graph)["nothing"]
    expected = {"Q1": [6, 8], "Q2": [2 / 3, 8 / 3], "New_York_(city)": [1, 2], "http://x.org/York": [2, 0]}
    for label, vector in (expected | {"NA": [1, 0]}).items():
        np.testing.assert_allclose(found[label], np.array(vector) / 10, rtol=1e-6)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a 1 2\n\nb 1\n", "line 3: Expected 3 columns, got 2"),
        ("2 2\na 1 2\nb 1 nan\n", "line 3: a number is missing or not finite"),
        ("a 1 2\n\nb 1e99 1\n", "line 3: "),
        ("a 1 2\nb  2\n", "line 2: a number is missing"),
        ("2 2\na 1 2\nb 1,5 2\n", "line 3: .*'1,5'"),
        ("3 2\na 1 2\n", "line 1: this announces 3 vectors, and 1 follow"),
        ("", "line 1: expected a word and its numbers"),
        ("head\trelation\ttail\n", "line 1: expected a word and its numbers"),
        ("a 1 2 3\n", "--config.dim=3"),
        ("x 1 2\n", "none of the graph's labels"),
    ],
)
def test_a_faulty_file_of_words_is_named(tmp_path, graph, text, cause):
    (tmp_path / "words.txt").write_text(text)
    with pytest.raises(UserError, match=rf"words\.txt.*{cause}"):
        start(tmp_path / "words.txt", graph)


@pytest.mark.parametrize("name", ["words.bin", "words"])
def test_binary_word2vec_is_refused(tmp_path, graph, name):
    (tmp_path / name).write_bytes(b"2 2\na %bb %b" % tuple(row.tobytes() for row in np.eye(2, dtype="<f4")))
    with pytest.raises(UserError, match="binary format is not read"):
        start(tmp_path / name, graph)


def test_the_authors_last_epoch_is_read_unless_a_file_is_named(theirs, graph, log):
    params = start(theirs, graph)
    assert by_label(params, graph)["a"] == [0.5, 0]
    assert params["relation"]["head_matrix"].tolist() == [[[1, 3], [2, 4]]]
    assert "--config.norm=2" in log.text
    config = choices.resolve(get_config(settings={"start_from": theirs}), graph)
    assert (config.norm, config.reciprocal) == (2, False)
    assert by_label(start(next(theirs.glob("*.e9.entity2vec")), graph), graph)["a"] == [0.25, 0]


def test_init_files_are_projected_and_pass_through_a_warm_start(theirs, graph):
    with pytest.raises(UserError, match=r"--config\.warm_start\.epochs=0"):
        start(theirs, graph, warm_start={"epochs": 1})
    for path in theirs.glob("STransE*"):
        path.unlink()
    assert by_label(start(theirs, graph, warm_start={"epochs": 1}), graph)["a"] == pytest.approx([0.6, 0.8])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("entity2id.txt", "a\t0\nb\t0\nc\t1\n", r"entity2id\.txt, line 2: expected a new label and a new id"),
        ("entity2id.txt", "a\t0\nb\t1\n", "call for 2 rows of 2 numbers, not 3 of 2"),
        ("STransE.s2.r0.01.m1.l1_0.e10.W2", "1\t2\t\n-nan\t4\t\n", "W2, line 2: .* not finite"),
        ("STransE.s2.r0.01.m1.l1_0.e10.W2", "", "W2: cannot be read"),
        ("TransE.s2.e1.entity2vec", "", "several models"),
    ],
)
def test_a_faulty_folder_of_the_authors_is_named(theirs, graph, name, text, cause):
    (theirs / name).write_text(text)
    with pytest.raises(UserError, match=cause):
        start(theirs, graph)


def test_a_wrong_size_or_path_is_named(workdir, graph, tmp_path):
    with pytest.raises(UserError, match=r"--config\.dim=16"):
        start(workdir, graph)
    with pytest.raises(UserError, match="holds no saved model"):
        start(tmp_path, graph)
    with pytest.raises(UserError, match="no such file"):
        start(tmp_path / "missing", graph)


def saved(folder, graph, name, dim=2, **added):
    description = {
        "name": name,
        "options": options_of(MODELS[name].build, {"dim": dim, "norm": 1}, {}),
        **added,
    }
    params = reference.any_params(
        scorer_of(description, graph), graph, reciprocal=added.get("reciprocal", False)
    )
    Model(description, jax.tree.map(lambda x: x / 10 * (name != "node_link_feat"), params), graph).save(
        folder
    )
    return stranse_jax.load(folder)


def test_shared_and_inverse_parameters_come_along_and_evidence_starts_anew(tmp_path, graph, log):
    old = saved(tmp_path, graph, "tatec", reciprocal=True, evidence=["own"])
    settings = {"model": "tatec", "warm_start.epochs": 0, "pretrain_epochs": 0, "evidence.own": True}
    params = start(tmp_path, graph, reciprocal=True, **settings)
    assert params.keys() == {"entity", "relation", "shared"}
    for kind, arrays in params.items():
        for name, table in arrays.items():
            np.testing.assert_allclose(table, old.params[kind][name] * (name != "evidence_own"), rtol=1e-6)
    assert len(start(tmp_path, graph, **settings)["relation"]["matrix"]) == len(graph.relations)
    assert "has reciprocal relations, which this model lacks" in log.text


@pytest.mark.parametrize(
    ("name", "dim", "settings", "cause"),
    [
        ("complex", 3, {"model": "rotate"}, "size 6, not 4; set --config.dim=3"),
        ("transe", 3, {"model": "complex"}, "size 3, not 4; set a model with real vectors"),
        ("ntn", 2, {"model": "ntn", "options.slices": 3}, "size 4, not 3; set the model's options"),
        ("node_link_feat", 2, {}, "node_link_feat has no vectors to start from"),
    ],
)
def test_a_source_of_another_shape_gets_advice_that_works(tmp_path, graph, name, dim, settings, cause):
    saved(tmp_path, graph, name, dim)
    with pytest.raises(UserError, match=cause):
        start(tmp_path, graph, **settings)


def labelled(graph, *splits):
    entities, relations = graph.entities.labels.to_pylist(), graph.relations.labels.to_pylist()
    triples = np.concatenate([graph.splits[split] for split in splits]).tolist()
    return {(entities[h], relations[r], entities[t]) for h, r, t in triples}


def source_of(model, path, format):
    model.save(path) if format == "model" else model.export(path, format)
    return str(path)


@pytest.mark.parametrize("format", ["model", "word2vec", "authors"])
def test_facts_that_an_export_was_trained_on_are_not_held_out(cities, tmp_path, log, format):
    old, new = load_graph(cities), load_graph(cities, seed=1)
    found = without_leaks(source_of(random_model(old), tmp_path / "out", format), new)
    assert labelled(found, "test") == labelled(new, "test") - labelled(old, "train") != labelled(new, "test")
    assert labelled(found, "train") == labelled(new, "train") | labelled(old, "train")
    assert "unknown" not in log.text


@pytest.mark.parametrize("format", ["model", "word2vec", "authors"])
def test_data_without_over_half_of_the_old_facts_is_refused(tmp_path, format):
    facts = [("a b", "r s", f"{number}%") for number in range(4)]
    source = source_of(random_model(graph_of(facts)), tmp_path / "out", format)
    half, less = graph_of(facts[:2]), graph_of([facts[0], ("a b", "r s", "new")])
    assert len(without_leaks(source, half).train) == 2
    with pytest.raises(UserError, match=r"lacks 3 of the 4 facts.*--config\.drop_old_facts"):
        stranse_jax.train(less, start_from=source)
    assert len(without_leaks(source, less, drop_old_facts=True).train) == 2


def test_other_vectors_are_said_once_to_have_unknown_sources(tmp_path, graph, log):
    (tmp_path / "words.txt").write_text("a 1 0\n")
    stranse_jax.train(graph, "plain", start_from=tmp_path / "words.txt", dim=2, epochs=0)
    assert log.text.count("were trained on is unknown") == 1
