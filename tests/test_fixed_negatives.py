import dataclasses
import importlib.util
import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest
import reference

from stranse_jax import Model, UserError
from stranse_jax.description import scorer_of
from stranse_jax.graph.answers import Side
from stranse_jax.graph.arrow import text_array

GRAPH = reference.random_graph(entities=13, triples=300)
GRAPH = dataclasses.replace(
    GRAPH,
    entities=dataclasses.replace(GRAPH.entities, labels=text_array([str(100 + n) for n in range(13)])),
    relations=dataclasses.replace(GRAPH.relations, labels=text_array(["0", "1", "2"])),
)
TEST = GRAPH.splits["test"][::-1]
NEGATIVES = np.random.default_rng(0).integers(13, size=(2, len(TEST), 20))
ARRAYS = {
    "head": 100 + TEST[:, 0],
    "relation": TEST[:, 1],
    "tail": 100 + TEST[:, 2],
    "head_neg": 100 + NEGATIVES[0],
    "tail_neg": 100 + NEGATIVES[1],
}
PLAIN = {"name": "stranse", "options": {"dim": 4, "norm": 1}}
MODEL = Model(PLAIN, reference.random_params(scorer_of(PLAIN, GRAPH), GRAPH), GRAPH)


def reference_scores(side):
    """[triples, 1 + negatives], the true answer first."""
    lists = np.repeat(TEST[:, None], 21, axis=1)
    lists[:, 1:, side.answer] = NEGATIVES[side]
    params = reference.float64(MODEL.params)
    return np.array([[reference.score(params, 1, triple) for triple in each] for each in lists])


def test_each_triple_is_ranked_among_its_own_negatives(tmp_path, stranse):
    found = MODEL.assess(negatives=ARRAYS)
    for side in Side:
        scores = reference_scores(side)
        expected = 1 + ((scores[:, 1:] > scores[:, :1]).sum(1) + (scores[:, 1:] >= scores[:, :1]).sum(1)) / 2
        assert found.ranks["filtered"].mean[:, side].tolist() == expected.tolist()
    assert found.metrics["baselines"]["chance"]["mr"] == 11
    np.savez(tmp_path / "test.npz", **ARRAYS)
    MODEL.save(tmp_path / "model")
    done = stranse("evaluate", f"--workdir={tmp_path / 'model'}", f"--negatives={tmp_path / 'test.npz'}")
    assert f"{found.metrics['filtered']['mrr']:.3f}" in done.out


def test_in_an_ogb_folder_ids_get_the_labels_of_its_mapping(tmp_path):
    for name in "raw", "mapping", "split/time":
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "raw/edge.csv").write_text("0,1\n")
    (tmp_path / "mapping/nodeidx2name.csv").write_text(
        "node idx,name\n" + "".join(f"{n},{112 - n}\n" for n in range(13))
    )
    ids = {key: x if key == "relation" else 112 - x for key, x in ARRAYS.items()}
    (tmp_path / "split/time/test.pt").write_bytes(pickle.dumps(ids, 2))
    assert MODEL.evaluate(negatives=tmp_path / "split/time/test.pt") == MODEL.evaluate(negatives=ARRAYS)


def test_the_figures_are_those_of_ogb_s_evaluator():
    if not (package := importlib.util.find_spec("ogb")):
        pytest.skip("ogb is not installed")
    # Importing the package would need PyTorch, and ask the internet for its latest version.
    evaluator = runpy.run_path(Path(package.origin).parent / "linkproppred" / "evaluate.py")["Evaluator"]

    class WithDim(np.ndarray):
        """The evaluator's NumPy path calls `sum` with PyTorch's keyword."""

        def sum(self, dim=None, **options):
            return np.asarray(self).sum(**{"axis": dim, **options})

    scores = np.vstack([reference_scores(side) for side in Side]).view(WithDim)
    theirs = evaluator("ogbl-wikikg2").eval({"y_pred_pos": scores[:, 0], "y_pred_neg": scores[:, 1:]})
    ours = MODEL.evaluate(negatives=ARRAYS)["filtered"]
    for figure in "mrr", "hits@1", "hits@3", "hits@10":
        assert ours[figure] == pytest.approx(float(np.mean(theirs[f"{figure}_list"])))


def test_a_reciprocal_model_ranks_heads_as_it_does_among_all_entities():
    description = {**PLAIN, "reciprocal": True}
    model = Model(description, reference.any_params(scorer_of(PLAIN, GRAPH), GRAPH, reciprocal=True), GRAPH)
    others = {
        f"{role}_neg": np.array([np.delete(100 + np.arange(13), answer - 100) for answer in ARRAYS[role]])
        for role in ("head", "tail")
    }
    found = model.assess(negatives=ARRAYS | others).ranks["raw"].mean
    np.testing.assert_array_equal(found, model.assess().ranks["raw"].mean[::-1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"head_neg": ARRAYS["head_neg"][1:]}, "head_neg must have shape"),
        ({"tail_neg": ARRAYS["tail_neg"] + 1}, "unknown entity '113'"),
        ({"head_type": ["drug"] * len(TEST)}, "unknown entity 'drug:1"),
    ],
)
def test_bad_negatives_name_their_fault(change, message):
    with pytest.raises(UserError, match=message):
        MODEL.evaluate(negatives=ARRAYS | change)
