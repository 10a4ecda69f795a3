import csv
import dataclasses
import itertools
import json
import runpy
import subprocess
import sys

import jax
import numpy as np
import optax
import pytest
import reference

import stranse_jax
from stranse_jax import UserError
from stranse_jax.config import choices
from stranse_jax.config.recipes import as_json
from stranse_jax.model.model import Model
from stranse_jax.run import reranking, run
from stranse_jax.run.without_test import WithoutTest
from stranse_jax.sweeps import best_config, sweep, sweep_space
from stranse_jax.sweeps.sweep_space import Range

# One shape for nearly all tests, so that they share their compiled code.
TINY = {"model": "transe", "dim": 4, "negatives": 2, "optimizer": "sgd", "epochs": 4, "validate_every": 1}
FLAGS = ["--config=plain", *(f"--config.{name}={value}" for name, value in TINY.items())]
OWN_SCORER = """
import stranse_jax
from stranse_jax.description import build
from stranse_jax.scorers import models

def get_config():
    def mine(dim, word="plain"):
        return build(models.transe, True, dim=dim, norm=1)
    return stranse_jax.get_config("plain", {"scorer": mine})
"""


@pytest.fixture(scope="module")
def graph(cities):
    return stranse_jax.load_graph(cities)


@pytest.fixture
def swept(graph, tmp_path):
    return lambda **options: stranse_jax.sweep(graph, "plain", tmp_path / "run", **TINY | options)


@pytest.fixture
def clock(monkeypatch):
    """A second passes whenever the sweep looks at the time, which it does after each epoch."""
    monkeypatch.setattr(sweep, "monotonic", itertools.count().__next__)


@pytest.fixture
def ranked(monkeypatch):
    """The splits that models have been evaluated on."""
    splits, assess = [], Model.assess
    monkeypatch.setattr(Model, "assess", lambda self, split: splits.append(split) or assess(self, split))
    return splits


def column(found, name):
    return [row[name] for row in found.trials]


def assert_same(model, other):
    jax.tree.map(np.testing.assert_array_equal, model.params, other.params)


def settled(graph, recipe="plain", **settings):
    return choices.resolve(stranse_jax.get_config(recipe, settings), graph)


def test_the_command_leaves_the_winners_run_and_a_config_that_trains_it_again(stranse, cities, tmp_path):
    folder, again, data = tmp_path / "run", tmp_path / "again", f"--data={cities}"
    still = [f"--config.{name}" for name in ("scale=1", "l2=0", "dropout=0", "seed=3")]
    done = stranse("sweep", *FLAGS, *still, data, f"--workdir={folder}", "--trials=2", "--seeds=2")
    assert done.status == 0, done.err
    rows = list(csv.DictReader((folder / "trials.tsv").read_text().splitlines(), delimiter="\t"))
    assert list(rows[0])[3:6] == ["margin", "rate", "valid_mr"]
    assert (rows[0]["rate"], rows[0]["margin"]) == ("0.02", "2.0")
    assert all(row["seeds"] == "2" and float(row["sd"]) > 0 for row in rows)
    best = max(rows, key=lambda row: float(row["valid_mrr"]))
    assert done.out.startswith(f"Trial {best['trial']} of 2 wins")
    assert f"--config.rate={best['rate']}\n" in done.out
    assert list(folder.rglob("model.json")) == [folder / "model" / "model.json"]
    assert list(folder.rglob("checkpoints")) == [folder / "checkpoints"]

    assert stranse("train", f"--config={folder}/best.py", data, f"--workdir={again}").status == 0
    assert_same(stranse_jax.load(folder), stranse_jax.load(again))
    for name in "metrics.json", "split/test.tsv":
        assert (folder / name).read_text() == (again / name).read_text()
    evaluated = json.loads(stranse("evaluate", f"--workdir={folder}", "--json").out)
    assert evaluated["test"] == json.loads((folder / "metrics.json").read_text())["test"]
    asked = stranse("predict", f"--workdir={folder}", "--head=Lyon", "--relation=speaks", "--json")
    assert len(json.loads(asked.out)) == 10
    assert stranse("report", f"--workdir={folder}").out == f"{folder / 'report.html'}\n"


def test_a_grid_compiles_once_for_each_shape_and_ranks_test_once(swept, ranked, monkeypatch):
    compiled, counts, fit = [], [], run.fit

    def hear(event, seconds, **_):
        if event.endswith("backend_compile_duration"):
            compiled.append(event)

    def counting(*arguments, **options):
        before, model = len(compiled), fit(*arguments, **options)
        counts.append(len(compiled) - before)
        return model

    monkeypatch.setattr(run, "fit", counting)
    jax.monitoring.register_event_duration_secs_listener(hear)
    try:
        found = swept(grid={"rate": (0.01, 0.05), "n3": [0, 0.01]}, select="mr")
    finally:
        jax.monitoring.unregister_event_duration_listener(hear)
    assert column(found, "n3") == [0, 0, 0.01, 0.01]
    assert counts[1:4] == [0, 1, 0]
    assert ranked == ["valid", "test"]
    blind = dataclasses.replace(found.model, graph=WithoutTest.of(found.model.graph).graph)
    assert blind.evaluate("valid")["filtered"]["mr"] == min(column(found, "valid_mr"))


@pytest.mark.parametrize(
    ("options", "fitted"),
    [
        ({"grid": "rate=0.01,0.05", "rerank": True}, 1),
        ({"grid": "rerank_direct_links=true,false", "rerank": True}, 3),
    ],
)
def test_only_the_winner_gets_a_reranker_unless_that_is_swept(swept, monkeypatch, options, fitted):
    calls = []
    monkeypatch.setattr(reranking, "with_reranker", lambda model, *_: calls.append(model) or model)
    swept(**options)
    assert len(calls) == fitted


def test_diverged_and_impossible_trials_are_recorded(swept):
    with pytest.raises(UserError, match=r"no trial left a model.*diverged"):
        swept(grid="margin=1e38")
    # The failed sweep has not bound the folder.
    found = swept(grid=["margin=1e38,1", "batch.update_size=0,1"])
    assert column(found, "state") == ["diverged", "complete", "refused", "refused"]
    assert "config.batch.update_size" in found.trials[-1]["note"]
    assert found.config.margin == 1


def test_a_trial_below_the_median_is_pruned(swept):
    found = swept(grid={"rate": [0.05, 0.04, 0.06, 1e-9]}, prune=True)
    assert column(found, "state") == ["complete"] * 3 + ["pruned"]
    assert found.trials[-1]["last_epoch"] < TINY["epochs"]


def test_a_search_goes_on_with_new_points_and_refuses_changes(swept, ranked, graph, tmp_path):
    search = {"rate": (0.03, 0.1)}
    first = swept(search=search, trials=1)
    same = swept(search=search, trials=1)
    assert same.trials == first.trials
    assert same.model.training == first.model.training
    assert ranked.count("test") == 1
    rates = column(swept(search=search, trials=2), "rate")
    assert rates[0] == first.config.rate != rates[1]
    assert all(0.03 <= rate <= 0.1 for rate in rates)
    for change, cause in [
        ({"dim": 5}, "config.dim=4, not 5"),
        ({"search": "rate=0.03..0.2"}, "search rate=0.03..0.1, not 0.03..0.2"),
        ({"select": "mr"}, "select=mrr, not mr"),
        ({"seeds": 2}, "seeds=1, not 2"),
    ]:
        with pytest.raises(UserError, match=cause):
            swept(**{"search": search} | change)
    with pytest.raises(UserError, match=r"other data.*train"):
        stranse_jax.sweep(reference.random_graph(), "plain", tmp_path / "run", search=search, **TINY)
    assert len(swept(search=search, trials=2).trials) == 2


def test_an_interrupted_search_resumes_and_tries_no_point_twice(swept, monkeypatch):
    calls, fit = itertools.count(), run.fit

    def interrupted(*arguments, **options):
        if next(calls) == 1:
            raise KeyboardInterrupt
        return fit(*arguments, **options)

    monkeypatch.setattr(run, "fit", interrupted)
    with pytest.raises(KeyboardInterrupt):
        swept(search="rate=0.01,0.02,0.03")
    rates = column(swept(search="rate=0.01,0.02,0.03"), "rate")
    assert (rates[0], sorted(rates), next(calls)) == (0.02, [0.01, 0.02, 0.03], 5)


def test_the_budget_ends_a_trial_and_a_larger_one_takes_it_up(swept, graph, clock, tmp_path):
    grid = {"rate": [0.02, 0.05]}
    short = swept(grid=grid, budget=2)
    assert (column(short, "state"), short.config.epochs) == (["cut"], 2)
    assert_same(short.model, stranse_jax.train(graph, tmp_path / "run" / "best.py"))
    assert swept(grid=grid, budget=2).trials == short.trials
    longer = swept(grid=grid, budget=8)
    assert column(longer, "state") == ["cut", "complete", "cut"]
    assert longer.trials[-1]["valid_mrr"] is None
    whole = swept(grid=grid, budget=100)
    assert [row["rate"] for row in whole.trials if row["state"] == "complete"] == grid["rate"]
    assert not list((tmp_path / "run" / "sweep" / "runs").iterdir())


def test_a_budget_that_ends_in_the_warm_start_has_a_winner(swept, graph, clock):
    found = swept(grid="rate=0.02", budget=2, warm_start={"epochs": 1000})
    assert (found.config.warm_start.epochs, found.config.epochs) == (2, 0)
    assert_same(found.model, stranse_jax.train(graph, found.config))


def test_the_written_config_has_the_users_scorer_and_text(graph, tmp_path, monkeypatch):
    word, name = '\'"""\\\n{é}', 'it\'s "mine".py'
    (tmp_path / name).write_text(OWN_SCORER)
    monkeypatch.chdir(tmp_path)
    found = stranse_jax.sweep(graph, name, "run", grid={"options.word": [word]}, **TINY)
    monkeypatch.chdir(tmp_path / "run")
    assert stranse_jax.get_config("best.py").options.word == word
    assert_same(found.model, stranse_jax.train(graph, "best.py"))
    assert stranse_jax.load(".", "best.py").description["name"] == "mine"


def test_a_function_given_in_python_is_found_again(tmp_path, log):
    def written(**functions):
        config = stranse_jax.get_config(settings=functions)
        text = best_config.text(as_json(config), best_config.sources(config, "default", functions))
        (tmp_path / "best.py").write_bytes(text)
        return stranse_jax.get_config(tmp_path / "best.py")

    (tmp_path / "top.py").write_text("def mine(dim):\n    return 'top'\n")
    (tmp_path / "inner.py").write_text(OWN_SCORER)
    for scorer in [
        runpy.run_path(str(tmp_path / "top.py"))["mine"],
        stranse_jax.get_config(tmp_path / "inner.py").scorer,
        json.loads,
    ]:
        config = written(scorer=scorer, optimizer=optax.lion)
        assert (config.scorer.__code__, config.optimizer) == (scorer.__code__, optax.lion)
    with pytest.raises(UserError, match="DEFINE_THE_PENALTY_HERE"):
        written(penalty=lambda *_: 0)
    assert "fill it in" in log.text


def test_the_papers_grid_has_four_shapes_and_leaves_set_values_alone(graph):
    config = stranse_jax.get_config("stranse_wn18")
    points = sweep_space.by_shape(sweep_space.read(["rate=1", "paper"], config, (), True), config, graph)
    shapes = itertools.groupby(points, lambda point: (point["norm"], point["dim"]))
    assert [len(list(group)) for _, group in shapes] == [15] * 4
    assert {"norm": 1, "dim": 50, "margin": 5, "rate": 0.0005} in points
    assert set(sweep_space.read("paper", config, ["dim"], True)) == {"norm", "margin", "rate"}


def test_the_papers_grid_chooses_by_mean_rank(swept):
    found = swept(grid=["paper", "rate=0.001,0.05"], norm=1, margin=2)
    assert (found.select, column(found, "rate")) == ("mr", [0.001, 0.05])
    assert min(found.trials, key=lambda row: row["valid_mr"])["winner"]


def test_the_default_space_suits_the_config(graph):
    paper = sweep_space.around(settled(graph, "stranse_wn18"), graph, ())
    assert set(paper) == {"rate", "matrix_rate", "margin", "warm_start.rate"}
    config = settled(graph, model="transe", margin=0, dropout=0.6, n3=0.03, shared={"uniform": 8})
    space = sweep_space.around(config, graph, ["rate"])
    assert set(space) == {"scale", "l2", "n3", "dropout", "shared.mask"}
    assert space["dropout"] == pytest.approx(Range(0.2, 0.8))
    assert sweep_space.contains(space, {name: config[name] for name in space})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--grid=rte=1,2", "did you mean config.rate"),
        ("--grid=papers", "write paper, SETTING=A,B,C"),
        ("--grid=rate=0,1", "config.rate must be above 0"),
        ("--grid=rate=fast", "config.rate must be of type float"),
        ("--grid=rate=0.1..1", "a grid needs values"),
        ("--grid=dim=4,8", "config.dim is both set and swept"),
        ("--grid=seed=1,2", "--seeds"),
        ("--search=rate=1..0.1", "up to a larger one"),
        ("--grid=paper --search=rate=1,2", "not both"),
        ("--select=loss", "select must be one of"),
        ("--budget=nan", "budget must be"),
        ("--trials=0", "trials must be"),
        ("--config.train_on_all", "validation triples, and config.train_on_all"),
        ("--workdir=gs://bucket/run", "a local folder"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_nothing(stranse, cities, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    done = stranse("sweep", *FLAGS, f"--data={cities}", "--workdir=run", *arguments.split())
    assert (done.status, done.out, done.err.count("\n")) == (1, "", 1)
    assert cause in done.err
    assert not list(tmp_path.iterdir())


def test_data_without_validation_triples_is_refused():
    with pytest.raises(UserError, match="validation triples, and this data has none"):
        stranse_jax.sweep(reference.graph_of(2, 1, [0, 0, 1], test=[1, 0, 0]), "plain")


@pytest.mark.parametrize("name", ["run.json", "best.py"])
def test_a_folder_with_other_work_is_refused(graph, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(UserError, match=f"would overwrite its {name}"):
        stranse_jax.sweep(graph, "plain", tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_help_needs_neither_optuna_nor_jax():
    command = [sys.executable, "-X", "importtime", "-m", "stranse_jax", "sweep", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert "--budget" in done.stdout
    assert not {"jax", "optuna"} & set(done.stderr.split())
