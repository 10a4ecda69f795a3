import dataclasses
import json
import urllib.parse

import hypothesis
import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import reference
from hypothesis import strategies

from stranse_jax.description import options_of, scorer_of
from stranse_jax.errors import UserError
from stranse_jax.graph.graph import NO_TRIPLES, Graph
from stranse_jax.graph.vocabulary import Vocabulary
from stranse_jax.io.formats import authors, vector_text, word2vec
from stranse_jax.model.model import Model
from stranse_jax.scorers import models, params
from stranse_jax.scorers.base import Move
from stranse_jax.scorers.reciprocal import split_inverses

FILES, FOLDERS = ["npz", "parquet", "word2vec"], ["projector", "authors"]
EVERYTHING = {"reciprocal": True, "evidence": ["own", "links", "nodes", "paths"]}
AWKWARD = strategies.sampled_from(' \t\n\r\x00\x1c\x85\xa0\u2028\u3000\ufeff%20"\\,#🙂')
TEXTS = strategies.lists(AWKWARD | strategies.integers(0, 0xD7FF).map(chr), max_size=6).map("".join)
LABELS = TEXTS.map(str.strip).filter(lambda text: text and not text.endswith("\0"))


def build(labels=("a", "b c", "d"), names=None, scorer="stranse"):
    """A model whose numbers have all their digits and many sizes. Only its first two entities are trained."""
    entities = Vocabulary("entity", pa.array(labels), names and pa.array(names))
    splits = {"train": np.array([[0, 0, 1]], np.int32), "valid": NO_TRIPLES, "test": NO_TRIPLES}
    graph = Graph(entities, Vocabulary("relation", pa.array(labels[:2])), splits)
    rng, sizes = np.random.default_rng(0), {"entity": len(labels), "relation": 2}

    def draw(*shape):
        return (rng.normal(size=shape) * 10.0 ** rng.integers(-42, 30, shape)).astype(np.float32)

    arrays = {
        kind: {name: draw(sizes[kind], *param.shape) for name, param in declared.items()}
        for kind, declared in reference.scorer(scorer, dim=3).params.items()
    }
    return Model({"name": scorer, "options": {"dim": 3}}, arrays, graph)


def cells(path):
    return [line.split("\t") for line in path.read_text("utf-8").splitlines()]


def contents(path):
    return {file.name: file.read_bytes() for file in (path.iterdir() if path.is_dir() else [path])}


def read_back(path, format):
    """The entities' labels and vectors, read without the package."""
    if format == "npz":
        with np.load(path) as arrays:
            return arrays["entity_labels"].tolist(), arrays["entity"]
    if format == "parquet":
        table = pyarrow.parquet.read_table(path, filters=[("kind", "=", "entity")])
        return table["label"].to_pylist(), np.array(table["entity"].to_pylist(), np.float32)
    if format == "word2vec":
        sizes, *lines = map(str.split, path.read_text(encoding="utf-8").splitlines())
        vectors = np.array([line[1:] for line in lines], np.float32)
        assert vectors.shape == tuple(map(int, sizes))
        return [urllib.parse.unquote(line[0]) for line in lines], vectors
    if format == "projector":
        rows, vectors = cells(path / "entity_metadata.tsv")[1:], path / "entity.entity.tsv"
    else:
        rows, vectors = cells(path / "entity2id.txt"), path / "entity2vec.init"
    return [urllib.parse.unquote(row[0]) for row in rows], np.loadtxt(vectors, np.float32)


@pytest.mark.parametrize("format", FILES + FOLDERS)
@hypothesis.given(labels=strategies.lists(LABELS, min_size=2, max_size=5, unique=True))
@hypothesis.example(labels=["a b", "a%20b", "a\tb", '"', "a\0b", "\ufeffa", "a\u2028b"])
def test_labels_and_numbers_come_back_exactly(tmp_path_factory, format, labels):
    model, path = build(labels), tmp_path_factory.mktemp("export") / "out"
    model.export(path, format)
    found, vectors = read_back(path, format)
    assert found == labels
    np.testing.assert_array_equal(vectors, model.params["entity"]["entity"])


def test_the_npz_gives_the_scores_by_the_documented_formula(stranse, tmp_path):
    model, workdir = any_model("stranse"), tmp_path / "run"
    model.save(workdir)
    assert stranse("export", f"--workdir={workdir}", f"--out={tmp_path / 'model.npz'}").status == 0
    arrays = np.load(tmp_path / "model.npz")
    h, r, t = model.graph.train[0]
    head, tail = (
        arrays["head_matrix"][r] @ arrays["entity"][h],
        arrays["tail_matrix"][r] @ arrays["entity"][t],
    )
    triple = (arrays["entity_labels"][h], arrays["relation_labels"][r], arrays["entity_labels"][t])
    distance = np.linalg.norm(head + arrays["translation"][r] - tail, int(arrays["norm"]))
    assert model.score([tuple(map(str, triple))])["score"][0].as_py() == pytest.approx(-distance, rel=1e-5)


def test_names_and_untrained_entities_are_told(tmp_path, log):
    model = build(names=["Ab\tc", None, "D e"])
    for format in "npz", "parquet", "projector":
        model.export(tmp_path / format, format)
    arrays = np.load(tmp_path / "npz")
    assert arrays["entity_names"].tolist() == ["Ab\tc", "", "D e"]
    assert arrays["entity_trained"].tolist() == [True, True, False]
    assert pyarrow.parquet.read_table(tmp_path / "parquet")["name"][:3].to_pylist() == ["Ab\tc", None, "D e"]
    assert cells(tmp_path / "projector" / "entity_metadata.tsv") == [
        ["label", "name", "trained"],
        ["a", "Ab%09c", "true"],
        ["b c", "", "true"],
        ["d", "D e", "false"],
    ]
    assert "1 of the entities are in no training triple" in log.text


def test_parquet_holds_the_relations_and_the_scorer(tmp_path):
    model = build()
    model.export(tmp_path / "out", "parquet")
    table = pyarrow.parquet.read_table(tmp_path / "out", filters=[("kind", "=", "relation")])
    for name, expected in model.params["relation"].items():
        np.testing.assert_array_equal(table[name].to_pylist(), expected)
    assert json.loads(table.schema.metadata[b"stranse_jax"]) == model.description


def test_the_projectors_config_names_files_of_equal_length(tmp_path):
    build().export(tmp_path, "projector")
    quoted = (tmp_path / "projector_config.pbtxt").read_text().split('"')[1::2]
    assert quoted[::3] == ["entity", "translation"]
    for tensor, metadata in zip(quoted[1::3], quoted[2::3], strict=True):
        assert len(cells(tmp_path / tensor)) == len(cells(tmp_path / metadata)) - 1


def test_the_authors_matrices_multiply_row_vectors(tmp_path):
    model = build()
    model.export(tmp_path, "authors")
    for name, ending in ("head_matrix", "W1"), ("tail_matrix", "W2"):
        rows = np.loadtxt(tmp_path / f"STransE.s3.l1_1.{ending}", np.float32)
        np.testing.assert_array_equal(rows[3:].T, model.params["relation"][name][1])
    assert cells(tmp_path / "train.txt") == [["a", "a", "b%20c"]]
    assert cells(tmp_path / "relation2id.txt") == [["a", "0"], ["b%20c", "1"]]


def test_text_is_written_and_read_in_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(vector_text, "_NUMBERS_AT_ONCE", 20)
    monkeypatch.setattr(vector_text, "_BLOCK_BYTES", 256)
    model = build([f"e{number}" for number in range(50)])
    model.export(tmp_path / "out", "word2vec")
    words, vectors = word2vec.read(word2vec.open_vectors(tmp_path / "out"), pa.array(["e49", "x", "e7"]))
    assert words.to_pylist() == ["e7", "e49"]
    np.testing.assert_array_equal(vectors, np.asarray(model.params["entity"]["entity"])[[7, 49]])


def test_another_scorer_goes_to_every_format_but_the_authors(tmp_path):
    model = build(scorer="se")
    for format in *FILES, "projector":
        model.export(tmp_path / format, format)
        assert read_back(tmp_path / format, format)[0] == ["a", "b c", "d"]
    with pytest.raises(UserError, match="TransE or STransE, not se"):
        model.export(tmp_path / "authors", "authors")


@pytest.mark.parametrize(
    ("format", "labels", "cause"),
    [
        ("npz", ["a", "a\0"], "zero character.*parquet"),
        ("npz", ["x" * 100_000, *map(str, range(1000))], "100,000 characters.*parquet"),
        ("authors", ["a", "é" * 500], "999 bytes"),
        ("onnx", ["a", "b"], "one of npz, parquet, word2vec, projector, authors"),
    ],
    ids=["zero", "padding", "buffer", "format"],
)
def test_what_a_format_cannot_hold_is_refused(tmp_path, format, labels, cause):
    model = build(labels)
    with pytest.raises(UserError, match=cause):
        model.export(tmp_path / "out", format)
    assert not contents(tmp_path)
    model.export(tmp_path / "out", "parquet")
    assert read_back(tmp_path / "out", "parquet")[0] == labels


@pytest.mark.parametrize("format", FILES + FOLDERS)
def test_only_an_earlier_export_is_replaced(tmp_path, format):
    model, own = build(), tmp_path / "own"
    model.save(own)
    (own / "train.txt").write_text("1 2 3\n")
    pyarrow.parquet.write_table(pa.table({"head": ["a"]}), own / "graph.parquet")
    np.savez(own / "graph.npz", triples=np.zeros(3))
    before = contents(own)
    for path in own, *own.iterdir():
        with pytest.raises(UserError, match=r"--out|--overwrite|a folder"):
            model.export(path, format)
    assert contents(own) == before
    model.export(tmp_path / "out", format)
    build(["x", "y"]).export(tmp_path / "out", format)
    assert read_back(tmp_path / "out", format)[0] == ["x", "y"]


def test_a_second_export_drops_its_stale_files_and_keeps_the_users(tmp_path):
    build().export(tmp_path, "authors")
    (tmp_path / "notes.txt").write_text("mine")
    build(scorer="transe").export(tmp_path, "authors")
    assert not list(tmp_path.glob("STransE*"))
    assert (tmp_path / "notes.txt").read_text() == "mine"
    (tmp_path / "train.txt").write_text("a\ta\td\n")
    with pytest.raises(UserError, match=r"train\.txt exists, and is not known as an unchanged output"):
        build().export(tmp_path, "authors")


def test_a_failed_write_leaves_the_earlier_folder_whole(tmp_path, monkeypatch):
    def full_disk():
        yield b"part"
        raise OSError("no space left")

    build().export(tmp_path, "authors")
    before, files = contents(tmp_path), authors.files
    monkeypatch.setattr(authors, "files", lambda model: {**files(model), "valid.txt": full_disk()})
    with pytest.raises(OSError, match="no space"):
        build(["x", "y"]).export(tmp_path, "authors")
    assert contents(tmp_path) == before


def any_model(name, custom=None, **added):
    """A model of any kind on a graph of four entities and two relations."""
    graph = reference.graph_of(4, 2, [(0, 0, 1), (2, 1, 3)])
    options = options_of(custom or models.MODELS[name].build, {"dim": 3, "norm": 2}, {})
    description = {"name": name, "options": options, **added, **({"custom": True} if custom else {})}
    scorer = scorer_of(description, graph, custom)
    arrays = reference.any_params(scorer, graph, reciprocal=added.get("reciprocal", False))
    return Model(description, arrays, graph, custom=custom)


def assert_held(model, folder, name_of):
    """Every parameter is in both formats, under the name that `name_of(kind, name)` gives."""
    for format in "npz", "parquet":
        model.export(folder / format, format)
    arrays, rows = np.load(folder / "npz"), pyarrow.parquet.read_table(folder / "parquet").to_pylist()
    assert json.loads(arrays["description"].item()) == model.description
    for kind, group in split_inverses(model.params, model.description.get("reciprocal")).items():
        own = [row for row in rows if row["kind"] == {"inverse": "relation"}.get(kind, kind)]
        for name, expected in group.items():
            column = [row[name_of(kind, name)] for row in own]
            np.testing.assert_array_equal(arrays[name_of(kind, name)], expected, strict=True)
            np.testing.assert_array_equal(column, expected[None] if kind == "shared" else expected)
    return arrays, rows


@pytest.mark.parametrize("added", [{}, EVERYTHING], ids=["plain", "with everything"])
@pytest.mark.parametrize("name", models.MODELS)
def test_npz_and_parquet_hold_every_parameter_of_every_model(tmp_path, name, added):
    model = any_model(name, **added)
    arrays, _ = assert_held(model, tmp_path, lambda kind, own: f"inverse_{own}" if kind == "inverse" else own)
    assert all(arrays[option] == value for option, value in model.description["options"].items())


def test_names_that_clash_get_their_kind(tmp_path):
    def clashing(dim, file=7, entity_labels=8):
        def named(*names):
            return dict.fromkeys(names, params.vector(dim))

        relation = named("entity", "label", "dim", "inverse_translation", "relation_label", "trained")
        relation["allow_pickle"] = params.zeros(shared=True)
        return models.transe(dim).declaring(named("labels", "trained"), relation)

    renamed = {
        ("entity", "entity"): "entity_entity",
        ("entity", "trained"): "entity_entity_trained",
        ("relation", "entity"): "relation_entity",
        ("relation", "trained"): "relation_relation_trained",
        ("relation", "label"): "relation_relation_label",
        ("relation", "dim"): "relation_dim",
        ("relation", "inverse_translation"): "relation_inverse_translation",
        ("inverse", "translation"): "inverse_inverse_inverse_translation",
        ("shared", "allow_pickle"): "shared_allow_pickle",
    }
    model = any_model("clashing", clashing, reciprocal=True)
    arrays, rows = assert_held(
        model, tmp_path, lambda kind, own: renamed.get((kind, own), "inverse_" * (kind == "inverse") + own)
    )
    assert [arrays[name] for name in ("dim", "option_file", "option_entity_labels")] == [3, 7, 8]
    assert (
        arrays["entity_labels"].tolist()
        == [row["label"] for row in rows[:4]]
        == [f"e000{i}" for i in range(4)]
    )


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("ctransr", "entity translation inverse_translation"),
        (
            "tatec",
            "entity entity_three_way head_weights tail_weights inverse_head_weights inverse_tail_weights",
        ),
        ("unstructured", "entity"),
    ],
)
def test_the_projector_leaves_out_evidence_and_what_is_frozen_or_shared(tmp_path, name, shown):
    any_model(name, **EVERYTHING).export(tmp_path, "projector")
    quoted = (tmp_path / "projector_config.pbtxt").read_text().split('"')[1::2]
    assert quoted[::3] == shown.split()
    for tensor, metadata in zip(quoted[1::3], quoted[2::3], strict=True):
        assert len(cells(tmp_path / tensor)) == len(cells(tmp_path / metadata)) - 1


@pytest.mark.parametrize("format", ["word2vec", "projector"])
def test_a_model_without_vectors_is_refused_by_the_formats_for_vectors(tmp_path, format):
    with pytest.raises(UserError, match=r"node_link_feat has no vectors.*npz"):
        any_model("node_link_feat", evidence=["links"]).export(tmp_path / "out", format)
    assert not contents(tmp_path)


@pytest.mark.parametrize("added", [{}, {"reciprocal": True}, {"evidence": ["links"]}, EVERYTHING], ids=str)
@pytest.mark.parametrize(
    ("name", "prefix"), [("stranse", "STransE"), ("transe", "TransE"), ("ptranse", "TransE")]
)
@pytest.mark.parametrize("format", ["npz", "authors"])
def test_vectors_that_do_not_give_the_scores_go_out_with_a_warning(
    tmp_path, log, format, name, prefix, added
):
    model, path = any_model(name, **added), tmp_path / "out"
    model.export(path, format)
    assert ("the vectors alone do not give its scores" in log.text) == bool(added)
    file = path / f"{prefix}.s3.l1_0.relation2vec"
    found = np.load(path)["translation"] if format == "npz" else np.loadtxt(file, np.float32)
    np.testing.assert_array_equal(
        found, model.params["relation"]["translation"][: len(model.graph.relations)]
    )


def test_the_authors_files_refuse_another_function_of_transes_parameters(tmp_path):
    def backward(dim):
        scorer = models.transe(dim)
        return dataclasses.replace(scorer, move=Move(lambda x, r: x - r["translation"], scorer.move.relation))

    with pytest.raises(UserError, match="TransE or STransE, not backward"):
        any_model("backward", backward).export(tmp_path, "authors")
