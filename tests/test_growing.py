"""A graph that changes: updates, reviews, given facts, undirected relations and a model of every fact."""

import csv
import json
import shutil
from pathlib import Path

import hypothesis
import hypothesis.strategies as st
import numpy as np
import openpyxl
import pytest

import stranse_jax
from stranse_jax import UserError
from stranse_jax.graph import growth
from stranse_jax.graph.graph import SPLITS
from stranse_jax.graph.split import Shares
from stranse_jax.io.read import read_facts
from stranse_jax.model import labels

QUICK = {"dim": 16, "rate": 0.05}
NICE = [("Nizza", "is in", "France"), ("Nizza", "pays with", "euro")]


def facts(graph, split):
    return set(map(tuple, labels.listed(graph, graph.splits[split])))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def suggested(model, **query):
    return {
        (x["head"], x["relation"], x["tail"]): x["probability"] for x in model.predict(**query, why=False)
    }


@pytest.fixture(scope="module")
def rows(cities):
    return [tuple(row) for row in csv.reader(cities.read_text(encoding="utf-8").splitlines()[1:])]


def test_an_update_learns_new_labels_keeps_the_split_and_leaves_its_base_alone(workdir, model, tmp_path):
    before, withdrawn = contents(workdir), min(facts(model.graph, "train"))
    data = [(*x, 1) for x in [*NICE, ("Nizza", "twinned with", "Lyon")]] + [(*withdrawn, -1)]
    returned = stranse_jax.update(workdir, data, tmp_path)
    new, changed = stranse_jax.load(tmp_path), json.loads((tmp_path / "update.json").read_text())
    assert contents(workdir) == before
    assert [changed[x] for x in ("new_entities", "new_relations", "withdrawn")] == [
        ["Nizza"],
        ["twinned with"],
        1,
    ]
    assert changed["after"]["mrr"] > changed["before"]["mrr"] - 0.05
    for split in SPLITS:
        assert facts(model.graph, split) - {withdrawn} <= facts(new.graph, split)
    assert withdrawn not in facts(new.graph, "train")
    assert withdrawn not in suggested(
        new, head=withdrawn[0], relation=withdrawn[1], top=500, include_known=True
    )
    assert new.predict("Nizza", "speaks")[0]["why"].startswith("Nizza")
    assert new.predict("Nizza", "speaks") == returned.predict("Nizza", "speaks")
    with pytest.raises(UserError, match="never changes"):
        stranse_jax.update(tmp_path, NICE, workdir)
    with pytest.raises(UserError, match="holds an update"):
        stranse_jax.train(NICE, workdir=tmp_path)


@hypothesis.given(
    st.lists(st.lists(st.tuples(*[st.integers(0, n) for n in (9, 1, 9, 4)]), min_size=1), max_size=5)
)
def test_nothing_that_was_ever_in_train_comes_to_be_held_out(rounds):
    graph = stranse_jax.load_graph([(f"e{i}", "r0", f"e{(i * i) % 7}") for i in range(30)], valid_share=0.3)
    trained = facts(graph, "train")
    for each in rounds:
        said = {(f"e{h}", f"r{r}", f"e{t}"): 1 if truth else -1 for h, r, t, truth in each}
        table = read_facts([(*fact, truth) for fact, truth in said.items()])
        old, graph = graph, growth.grown(growth.statements(graph, table), Shares(0, 0.3, 0.3))
        trained |= facts(graph, "train")
        assert not trained & (facts(graph, "valid") | facts(graph, "test"))
        false = {fact for fact, truth in said.items() if truth < 0}
        assert all(facts(old, split) - false <= facts(graph, split) for split in SPLITS)
        assert set().union(*(facts(graph, split) for split in SPLITS)) & said.keys() == said.keys() - false


@pytest.mark.parametrize("name", ["default", "reciprocal"])
def test_a_run_of_format_2_can_be_updated(name, tmp_path):
    base = shutil.copytree(Path(__file__).parent / "format2_runs" / name, tmp_path / "old")
    old, new = stranse_jax.load(base), stranse_jax.update(base, NICE)
    assert facts(old.graph, "test") <= facts(new.graph, "test")
    assert new.description == old.description
    assert 0 < new.predict("Nizza", "speaks")[0]["probability"] < 1


def test_start_from_keeps_every_old_fact_in_its_split(rows, tmp_path):
    old = stranse_jax.train(rows[::2], workdir=tmp_path / "old", split_seed=3, epochs=1, **QUICK)
    for _ in "begun", "resumed":
        new = stranse_jax.train(rows, workdir=tmp_path / "new", start_from=str(tmp_path / "old"), epochs=1)
        assert all(facts(old.graph, split) < facts(new.graph, split) for split in SPLITS)


def test_given_facts_answer_for_a_new_entity_and_change_nothing(model):
    [best] = model.with_facts(NICE).predict("Nizza", "speaks", top=1)
    assert best["tail"] == "French"
    assert "Nizza" in best["why"]
    with pytest.raises(UserError, match="Nizza"):
        model.predict("Nizza", "speaks")


def reviewed(stranse, workdir, path, verdicts):
    assert (
        stranse("predict", f"--workdir={workdir}", "--relation=speaks", "--top=12", f"--out={path}").status
        == 0
    )
    book = openpyxl.load_workbook(path)
    header, *listed = book.active.values
    for row, verdict in enumerate(verdicts, 2):
        book.active.cell(row, header.index("verdict") + 1, verdict)
    book.save(path)
    return [tuple(row[header.index(x)] for x in ("head", "relation", "tail")) for row in listed]


def test_a_review_goes_to_train_and_its_open_rows_are_passed_over(stranse, workdir, model, tmp_path):
    listed = reviewed(stranse, workdir, tmp_path / "r.xlsx", ["Yes", " y", True, "NO", None, "no.", "ok"])
    done = stranse(
        "update", f"--base={workdir}", f"--data={tmp_path / 'r.xlsx'}", f"--workdir={tmp_path / 'new'}"
    )
    assert "4 facts added, 0 withdrawn, 2 rejected" in done.out
    new = stranse_jax.load(tmp_path / "new")
    assert facts(new.graph, "train") - facts(model.graph, "train") == {*listed[:3], listed[6]}
    assert set(listed[:7]) & suggested(new, relation="speaks", top=100).keys() == {listed[4]}


def test_an_unknown_verdict_names_its_cell(stranse, workdir, tmp_path):
    reviewed(stranse, workdir, tmp_path / "r.xlsx", ["yes", "maybe"])
    done = stranse(
        "update", f"--base={workdir}", f"--data={tmp_path / 'r.xlsx'}", f"--workdir={tmp_path / 'new'}"
    )
    assert done.status != 0
    assert "'maybe' in cell" in done.err
    assert not (tmp_path / "new").exists()


def test_suggestions_like_rejected_ones_fall_most_and_stay_down(model, tmp_path):
    before = suggested(model, relation="speaks", top=3000)
    [tail] = [x[2] for x in before][:1]
    alike = [x for x in before if x[2] == tail]
    model.update([(*x, -1) for x in alike[:6]], tmp_path)
    new = stranse_jax.load(tmp_path)
    after = suggested(new, relation="speaks", top=3000)
    kept = {x: after[x] / before[x] for x in before if x in after}
    assert max(kept.values()) <= 1 + 1e-5
    assert kept[alike[6]] < min(np.median(list(kept.values())) - 0.01, 0.98)
    again = new.update([(*x, -1) for x in alike[:6]])
    assert suggested(again, relation="speaks", top=3000) == pytest.approx(after)


def test_a_model_of_every_fact_has_the_odds_of_a_held_out_pass(stranse, cities, model, tmp_path):
    flags = f"--data={cities}", f"--workdir={tmp_path}", "--config.dim=16", "--config.rate=0.05"
    first, again = (stranse("train", *flags, "--config.train_on_all").out for _ in range(2))
    assert first == again
    assert "The model beats" in first
    assert "first pass that held facts out" in first
    final = stranse_jax.load(tmp_path)
    assert len(final.graph.train) == len(model.graph.known())
    assert final.backtest == model.backtest
    assert final.training["epoch"] == model.training["epoch"]
    assert final.predict("Lyon", "speaks")[0]["probability"] > 0.1
    assert "trained on every fact" in stranse_jax.write_report(tmp_path).read_text(encoding="utf-8")
    assert len(final.update(NICE).graph.train) == len(final.graph.train) + 2


def test_both_directions_of_an_undirected_relation_are_one_fact(tmp_path):
    rng = np.random.default_rng(0)
    pairs = [(a, b) for a in range(60) for b in range(a) if a // 10 == b // 10 and rng.random() < 0.7]
    data = [(f"e{a}", "resembles", f"e{b}") for a, b in (rng.permutation(pair) for pair in pairs)]
    assert stranse_jax.inspect_graph(stranse_jax.load_graph(data))["likely_undirected"] == ["resembles"]
    stranse_jax.train(data, workdir=tmp_path, undirected="resembles", epochs=5, **QUICK)
    model = stranse_jax.train(data, workdir=tmp_path).update([("e0", "resembles", "e59")])
    for split in SPLITS:
        assert facts(model.graph, split) == {fact[::-1] for fact in facts(model.graph, split)} != set()
    offered = {frozenset(fact) for fact in suggested(model, relation="resembles", top=50)}
    assert len(offered) == 50
    assert not offered & {frozenset(fact) for fact in [*data, ("e0", "resembles", "e59")]}


@pytest.mark.parametrize(
    ("header", "cells", "message"),
    [
        ("verdict", ["yes", "nope", "not sure"], "'nope'.*neither"),
        ("verdict,Ann's verdict", ["yes,no"], "2 columns hold verdicts"),
        ("rank,score,known", ["1,0.5,false"], "a model's suggestions"),
    ],
)
def test_rows_that_nobody_has_accepted_never_become_facts(tmp_path, header, cells, message):
    lines = [f"head,relation,tail,{header}", *(f"Lyon,speaks,x{n},{x}" for n, x in enumerate(cells))]
    (tmp_path / "r.csv").write_text("\n".join(lines))
    with pytest.raises(UserError, match=message):
        read_facts(tmp_path / "r.csv")


def test_a_renamed_column_of_verdicts_counts(tmp_path):
    (tmp_path / "r.csv").write_text("head,relation,tail,Verdict (y/n)\na,r,b,1.0\na,r,c,0.0\na,r,d,\n")
    assert read_facts(tmp_path / "r.csv").truth().tolist() == [True, False]


def test_start_from_keeps_what_reviews_taught_and_leaks_no_reverse(model, rows, tmp_path):
    rejected = list(suggested(model, relation="speaks", top=5))
    model.update([(*x, -1) for x in rejected], tmp_path / "old")
    given = stranse_jax.load_graph(rows, seed=1)
    for _ in "begun", "resumed":
        options = {"start_from": str(tmp_path / "old"), "undirected": "is in", "epochs": 1}
        new = stranse_jax.train(given, workdir=tmp_path / "new", **options)
        assert not {x[::-1] for x in facts(new.graph, "test")} & facts(new.graph, "train")
        assert not set(rejected) & suggested(new, relation="speaks", top=50).keys()
        assert len(new.verdicts.triples) == 5
    later = stranse_jax.train(rows, start_from=str(tmp_path / "new"), epochs=0)
    assert later.graph.undirected == ("is in",)


def test_names_that_come_with_an_update_hold_for_its_facts(model):
    new = model.update([("City of Light", "speaks", "French")], names=[("Paris", "City of Light")])
    assert new.training["update"]["already_known"] == 1
