"""The pages for researchers name code that exists, and their examples run."""

import importlib
import re
from pathlib import Path

import pytest

import stranse_jax

ROOT = Path(__file__).parent.parent
PLACES = re.findall(r"\| `([\w/]+)\.py` \| `(\w+)` \|", (ROOT / "docs/paper.md").read_text(encoding="utf-8"))
CONFIG, LOOP = re.findall(
    r"```python\n(.*?)```", (ROOT / "docs/research.md").read_text(encoding="utf-8"), re.S
)


def test_every_function_beside_the_paper_exists():
    modules = {file: importlib.import_module(f"stranse_jax.{file.replace('/', '.')}") for file, _ in PLACES}
    assert len(PLACES) > 15
    assert [(file, name) for file, name in PLACES if not hasattr(modules[file], name)] == []


def test_the_loss_of_the_manual_learns(tmp_path, cities):
    (tmp_path / "mine.py").write_text(CONFIG)
    figures = stranse_jax.train(cities, tmp_path / "mine.py", dim=16, epochs=20).training["metrics"]["valid"]
    assert figures["filtered"]["mrr"] > 5 * figures["baselines"]["chance"]["mrr"]


def test_the_loop_of_the_manual_learns(monkeypatch):
    monkeypatch.chdir(ROOT)
    exec(LOOP, names := {})
    F, graph = names["F"], names["graph"]
    ranks = F.rank(names["objective"].scorer, names["params"], graph, graph.splits["valid"])
    assert F.figures(ranks)["mrr"] == pytest.approx(0.6, abs=0.35)
