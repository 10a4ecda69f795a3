import dataclasses
import html.parser
import itertools
import json
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pytest
import reference

import stranse_jax
from stranse_jax.description import options_of, scorer_of
from stranse_jax.graph.graph import NO_TRIPLES, Graph
from stranse_jax.graph.vocabulary import Vocabulary
from stranse_jax.model import storage
from stranse_jax.model.calibration import Calibration
from stranse_jax.model.verdict import verdict
from stranse_jax.report import charts, entity_map, examples, quality
from stranse_jax.scorers.models import MODELS

AWKWARD = ["<script>alert(1)</script>", "\"><img src=x onerror='1'>", "&amp;", "{{ 7*7 }}", "</title></svg>"]


class Page(html.parser.HTMLParser):
    """The elements of a page, and the texts of each section."""

    def __init__(self, path):
        super().__init__()
        self.source, self.tags, self.texts, self._section = path.read_text("utf-8"), [], {}, None
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "section":
            self._section = dict(attributes)["id"]

    def handle_data(self, data):
        self.texts.setdefault(self._section, []).append(data)

    def __getitem__(self, section):
        return " ".join("".join(self.texts[section]).split())


def report(folder):
    return Page(stranse_jax.write_report(folder, overwrite=True))


def with_graph(model, **changes):
    return dataclasses.replace(model, graph=dataclasses.replace(model.graph, **changes))


@pytest.fixture
def run(workdir, tmp_path):
    """A copy of the example run, to change."""
    return shutil.copytree(workdir, tmp_path / "run", ignore=shutil.ignore_patterns("checkpoints"))


def test_the_command_writes_the_run_s_figures(stranse, run, tmp_path):
    result = stranse("report", f"--workdir={run}", f"--out={tmp_path / 'page.html'}")
    assert (result.status, result.out) == (0, f"{tmp_path / 'page.html'}\n")
    page, metrics = Page(tmp_path / "page.html"), json.loads((run / "metrics.json").read_text())["test"]
    assert all(line in page["verdict"] for line in verdict(metrics).splitlines())
    for relation, group in metrics["by_relation"].items():
        assert f"{relation}{group['triples']}{group['filtered']['mrr']:.3f}" in page["ranks"]
    assert "Training loss: stranse" in page["curves"]
    assert "Validation MRR" in page["curves"]
    assert "dim16" in page["settings"]
    assert report(run).source == page.source
    assert (run / "report.html").exists()


def test_a_folder_without_a_model_is_one_line(stranse, tmp_path):
    result = stranse("report", f"--workdir={tmp_path}")
    assert (result.status, result.err.count("\n")) == (1, 1)
    assert "no saved model" in result.err


def test_the_training_code_is_not_imported():
    code = "import sys, stranse_jax.report.page; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"orbax", "stranse_jax.training"} & set(modules.split())


def test_names_stay_text_and_the_page_needs_nothing_else(model, run):
    def named(words):
        names = itertools.islice(itertools.cycle([*AWKWARD, "長" * 10_000]), len(words))
        return dataclasses.replace(words, names=pa.array(list(names), pa.large_string()))

    plain, graph = report(run), model.graph
    storage.write(
        with_graph(model, entities=named(graph.entities), relations=named(graph.relations)), run / "model"
    )
    page = report(run)
    assert {tag for tag, _ in page.tags} == {tag for tag, _ in plain.tags}
    assert not {"script", "img", "link"} & {tag for tag, _ in page.tags}
    assert all(each.get("href", "#")[0] == "#" and "src" not in each for _, each in page.tags)
    assert not re.search(r"url\(|@import", page.source)
    assert set(AWKWARD) <= set(page.texts["map"])
    assert all(set(AWKWARD) & set(page.texts[section]) for section in ("ranks", "examples"))
    assert "長" * 200 not in page.source
    drawing = ElementTree.fromstring(re.search(r'<svg class="map".*?</svg>', page.source, re.S)[0])
    assert set(AWKWARD) <= {title.text for title in drawing.iter("title")}


def test_a_bare_model_says_what_is_absent(run):
    page = report(run / "model")
    assert "no metrics.json" in page["verdict"]
    assert "no history.json" in page["curves"]
    assert "no config.json" in page["settings"]
    assert "The true answer" in page["examples"]


def test_a_run_with_nothing_held_out_and_no_epochs(model, run):
    storage.write(
        dataclasses.replace(model, graph=model.graph.merged(), calibration=None, backtest=None), run / "model"
    )
    (run / "metrics.json").write_text("{}")
    (run / "history.json").write_text("[]")
    page = report(run)
    assert "Nothing was held out" in page["verdict"]
    assert "0 epochs" in page["curves"]
    assert "gives no probabilities" in page["calibration"]
    assert "There are none, since nothing was held out" in page["examples"]


def test_one_triple_in_one_dimension(tmp_path):
    words = Vocabulary("entity", pa.array(["a"])), Vocabulary("relation", pa.array(["r"]))
    graph = Graph(*words, {"train": np.zeros((1, 3), np.int32), "valid": NO_TRIPLES, "test": NO_TRIPLES})
    one = np.ones((1, 1), np.float32)
    params = {"entity": {"entity": one}, "relation": {"translation": one}}
    stranse_jax.Model({"name": "transe", "options": {"dim": 1, "norm": 1}}, params, graph).save(tmp_path)
    page = report(tmp_path)
    assert "1 of 1 entities" in page["map"]
    assert "already join" in page["examples"]
    assert not re.search(r"\bnan\b", page.source)


@pytest.mark.parametrize("source", ["sampled", "given"])
def test_calibration_names_the_source_of_its_false_triples(model, run, source):
    zeros = [0.0] * len(model.graph.relations)
    calibrated = dataclasses.replace(model, calibration=Calibration(1.0, zeros, zeros, "sampled"))
    false = {"test": model.graph.train[:60, ::-1]} if source == "given" else {}
    storage.write(with_graph(calibrated, false=false), run / "model")
    page = report(run)
    assert f"The false triples were {source}" in page["calibration"]


def test_the_diagram_puts_the_true_share_over_the_stated_one():
    chart = quality.diagram(np.array([0.21, 0.29, 1.0]), np.array([True, False, True]))
    assert [point[:2] for point in chart.points] == [(25, 50), (100, 0)]


def test_many_relations_are_folded_and_bounded(model, run, monkeypatch):
    monkeypatch.setattr(quality, "MOST_RELATIONS", 2)
    metrics = json.loads((run / "metrics.json").read_text())["test"]
    sizes = sorted((group["triples"] for group in metrics["by_relation"].values()), reverse=True)
    assert [group["triples"] for _, group in quality.relations(model, metrics)] == sizes[:2]
    assert f"All {len(sizes)} relations are in metrics.json" in report(run)["ranks"]
    monkeypatch.setattr(quality, "relations", lambda *_: 20 * [("r", metrics)])
    assert "5 more" in report(run).texts["ranks"]


def test_long_and_flat_curves():
    history = [{"stage": "a", "epoch": epoch, "loss": 1 / epoch} for epoch in range(1, 5001)]
    long, flat = charts.losses([*history, {"stage": "b", "epoch": 1, "loss": 0.0}]).values()
    assert len(long.points) == charts.MOST_POINTS
    assert long.points[-1][2] == "epoch 5000: 0.0002"
    assert flat.points == [(100, 100, "epoch 1: 0")]


def test_an_example_s_rank_is_its_place_among_the_answers(model):
    for question in examples.questions(model, "test"):
        marked = [place for place, (_, is_true) in enumerate(question["answers"], 1) if is_true]
        assert marked == ([question["rank"]] if question["rank"] <= 3 else [])


def test_new_facts_are_unknown_and_come_with_what_is_known(model):
    facts = examples.new_facts(model)
    triples = [(fact["head"], fact["relation"], fact["tail"]) for fact in facts]
    known = [(fact["head"], fact["relation"], fact["known"][0]) for fact in facts]
    assert len(facts) == 12
    assert model.score(triples + known)["known"].to_pylist() == 12 * [False] + 12 * [True]


def test_the_map_is_bounded_and_coloured_by_role(model, monkeypatch):
    monkeypatch.setattr(entity_map, "MOST_ENTITIES", 60)
    drawn, graph = entity_map.draw(model), model.graph
    assert len(drawn["points"]) == 60
    for _, colour, name in (point for point in drawn["points"] if point[1] is not None):
        side, relation = drawn["roles"][colour]
        uses = {
            role: np.bincount(graph.train[graph.train[:, column] == graph.entities.id(name), 1], minlength=1)
            for role, column in (("head", 0), ("tail", 2))
        }
        assert uses[side][graph.relations.id(relation)] == max(map(max, uses.values()))


def test_the_projection_finds_a_line():
    places, explained = entity_map.project(np.outer([0, 1, 2], [3.0, 4.0, 5.0]))
    assert (sorted(places[:, 0]), list(places[:, 1])) == ([24, 360, 696], [360] * 3)
    assert explained == pytest.approx(1)


def test_labels_neither_overlap_nor_leave_the_map():
    places = np.random.default_rng(0).uniform(0, entity_map.SIZE, (100, 2))
    labels = entity_map.place_labels(["a rather long name of an entity"] * 100, places, 24)
    assert len(labels) > 10
    assert all(0 <= label.left <= entity_map.SIZE - label.width for label in labels)
    for a, b in itertools.combinations(labels, 2):
        assert abs(a.point[1] - b.point[1]) > 24 or abs(a.left - b.left) > a.width


@pytest.mark.parametrize("name", MODELS)
def test_every_model_has_a_page_and_only_those_with_vectors_a_map(name, tmp_path, monkeypatch):
    """The examples compile a ranker, so only the model that is least like the others has them."""
    graph = reference.random_graph(entities=7, triples=70)
    options = options_of(MODELS[name].build, {"dim": 2, "norm": 1}, {})
    description = {"name": name, "options": options, "reciprocal": True, "evidence": ["own", "links"]}
    params = reference.any_params(scorer_of(description, graph), graph, reciprocal=True)
    if name != "node_link_feat":
        monkeypatch.setattr(examples, "questions", lambda *_: [])
        monkeypatch.setattr(examples, "new_facts", lambda *_: [])
    stranse_jax.Model(description, params, graph).save(tmp_path)
    page = report(tmp_path)
    assert f"<b>{name} with reciprocal relations and graph evidence (own, links)</b>" in page.source
    assert ("has no vectors" if name == "node_link_feat" else "7 of 7 entities") in page["map"]
    assert ("The true answer" in page["examples"]) == (name == "node_link_feat")
