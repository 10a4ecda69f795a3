import json

import numpy as np
import pytest
import reference
import scipy.stats

import stranse_jax
from stranse_jax.report.comparison import format_comparison

GRAPH = reference.random_graph(entities=13, triples=300)


def saved(path, seed, graph=GRAPH, **config):
    params = reference.random_params(reference.scorer("stranse", dim=4, norm=1), graph, seed)
    model = stranse_jax.Model({"name": "stranse", "options": {"dim": 4, "norm": 1}}, params, graph)
    model.save(path / "model")
    (path / "config.json").write_text(json.dumps({"seed": seed, **config}))
    return model


def test_runs_are_tested_on_the_same_triples_and_seeds_form_groups(tmp_path):
    paths = [tmp_path / name for name in "abc"]
    models = [saved(paths[0], 0, rate=1), saved(paths[1], 1, rate=2), saved(paths[2], 2, rate=1)]
    found = stranse_jax.compare(paths)
    assessed = [model.assess() for model in models]
    a, b, c = ((1 / each.ranks["filtered"].mean).mean(axis=1) for each in assessed)
    test, expected = found["runs"][1]["against_first"], scipy.stats.ttest_rel(b, a)
    assert test["p_value"] == pytest.approx(expected.pvalue)
    assert test["interval"] == pytest.approx(list(expected.confidence_interval()))
    for label, group in assessed[1].metrics["by_relation"].items():
        assert found["runs"][1]["by_relation"][label]["filtered"] == group["filtered"]
    seeds, other = found["groups"]
    assert seeds["workdirs"] == [str(paths[0]), str(paths[2])]
    assert seeds["mean"]["mrr"] == pytest.approx((a + c).mean() / 2)
    assert seeds["std"]["mrr"] == pytest.approx(abs(a.mean() - c.mean()) / np.sqrt(2))
    assert other["against_first"]["p_value"] == pytest.approx(scipy.stats.ttest_rel(b, (a + c) / 2).pvalue)
    assert f"{seeds['mean']['mrr']:.3f} ± {seeds['std']['mrr']:.3f}" in format_comparison(found)
    assert json.loads(json.dumps(found)) == found


def test_runs_on_different_splits_are_refused(tmp_path):
    saved(tmp_path / "a", 0)
    saved(
        tmp_path / "b", 0, reference.graph_of(13, 3, GRAPH.train, GRAPH.splits["test"], GRAPH.splits["valid"])
    )
    with pytest.raises(stranse_jax.UserError, match=r"different splits .*valid, test"):
        stranse_jax.compare([tmp_path / "a", tmp_path / "b"])
    with pytest.raises(stranse_jax.UserError, match="each once"):
        stranse_jax.compare([tmp_path / "a", tmp_path / "a"])
