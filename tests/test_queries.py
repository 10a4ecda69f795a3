import dataclasses
import itertools

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st

from stranse_jax import Model, UserError
from stranse_jax.evaluation import blocks
from stranse_jax.graph.arrow import text_array
from stranse_jax.model.verdict import summary

RANDOM = reference.random_graph(entities=12, triples=120)
# Relation 0 alone has loops, and entity 12 is in no training triple.
GRAPH = reference.graph_of(
    13,
    3,
    [(0, 0, 0), *(t for t in RANDOM.train.tolist() if t[0] != t[2])],
    [t for t in RANDOM.splits["valid"].tolist() if t[0] != t[2]],
    [(12, 1, 0), *(t for t in RANDOM.splits["test"].tolist() if t[0] != t[2])],
)


def model_of(graph):
    params = reference.random_params(reference.scorer("stranse", dim=4, norm=1), graph)
    return Model({"name": "stranse", "options": {"dim": 4, "norm": 1}}, params, graph)


MODEL = model_of(GRAPH)


def labels(triple):
    return [x if x is None else f"{kind}{x:04}" for kind, x in zip("ere", triple, strict=True)]


def ids(answers):
    return [tuple(int(answer[role][1:]) for role in ("head", "relation", "tail")) for answer in answers]


def expected(query, include_known=False):
    known, params = set(map(tuple, GRAPH.known().tolist())), reference.float64(MODEL.params)
    options = [range(size) if x is None else [x] for x, size in zip(query, (12, 3, 12), strict=True)]
    triples = [
        t
        for t in itertools.product(*options)
        if (include_known or t not in known) and (t[0] != t[2] or t[1] == 0)
    ]
    return sorted(triples, key=lambda triple: -reference.score(params, 1, triple))


@given(
    st.tuples(st.integers(0, 11), st.integers(0, 2), st.integers(0, 11)),
    st.sampled_from([(0,), (1,), (2,), (0, 2)]),
    st.sampled_from([1, 5, 500]),
    st.booleans(),
)
def test_every_kind_of_query_gives_the_best_by_brute_force(triple, open_places, top, include_known):
    query = [None if place in open_places else x for place, x in enumerate(triple)]
    answers = MODEL.predict(*labels(query), top=top, include_known=include_known)
    assert ids(answers) == expected(query, include_known)[:top]
    scores = [reference.score(reference.float64(MODEL.params), 1, found) for found in ids(answers)]
    assert [answer["score"] for answer in answers] == pytest.approx(scores, abs=1e-5)
    assert [answer["known"] for answer in answers] == [
        list(t) in GRAPH.known().tolist() for t in ids(answers)
    ]


def test_answers_hold_over_several_blocks(monkeypatch):
    model = model_of(reference.random_graph(entities=300, triples=2000))
    whole = model.predict("e0001", "r0001", top=200)
    monkeypatch.setattr(blocks, "MOST_CANDIDATES", blocks.LANES)
    assert ids(model.predict("e0001", "r0001", top=200)) == ids(whole)


def test_predict_score_and_evaluate_agree():
    for row in MODEL.assess("valid", candidates=[f"e{i:04}" for i in range(12)]).table().to_pylist():
        if row["relation"] == "r0000":  # It has loops, so `predict` hides nobody.
            answer = MODEL.predict(row["head"], row["relation"], top=99, include_known=True)[
                int(row["tail_rank_raw"]) - 1
            ]
            [scored] = MODEL.score([(row["head"], row["relation"], row["tail"])]).to_pylist()
            assert answer["tail"] == row["tail"]
            assert [answer["score"], scored["score"]] == pytest.approx([row["score"]] * 2, abs=1e-5)


def test_a_file_of_queries_is_answered_in_order(tmp_path):
    path = tmp_path / "queries.tsv"
    path.write_text("e0003\tr0001\t?\nnobody\tr0001\t?\n?\tr0002\te0004\ne0001\t?\te0002\ne0005\tr0001\t\n")
    rows = MODEL.predict_many(path, top=2)
    for number, query in (1, (3, 1, None)), (3, (None, 2, 4)), (4, (1, None, 2)), (5, (5, 1, None)):
        assert ids(row for row in rows if row["query"] == number) == expected(query)[:2]
    assert [rows[2][key] for key in ("query", "head", "score", "note")] == [2, "nobody", None, "unknown head"]
    assert len({tuple(row) for row in rows}) == 1


def test_candidates_from_a_list_a_file_types_or_train(model, tmp_path):
    def tails(**options):
        return {
            answer["tail"]
            for answer in model.predict("Lyon", "speaks", top=999, include_known=True, **options)
        }

    (tmp_path / "list.txt").write_text("Greek\neuro\nKlingon\n")
    (tmp_path / "types.csv").write_text("entity,type\nGreek,language\nOslo,language\neuro,money\nLyon,city\n")
    assert tails(candidates=["Greek", "euro"]) == tails(candidates=tmp_path / "list.txt") == {"Greek", "euro"}
    assert tails(candidates={"head": ["Oslo"], "tail": ["yen"]}) == {"yen"}
    assert tails(types=tmp_path / "types.csv") == {"Greek", "Oslo"}
    assert tails(types=tmp_path / "types.csv", candidates="seen") == {"Greek"}
    assert len(tails(candidates="seen")) == 16
    assert model.evaluate(candidates="seen")["filtered"]["mr"] <= model.evaluate()["filtered"]["mr"]
    assert model.assess(candidates=["Greek", "euro"]).ranks["raw"].rivals.max() == 2
    assert (
        model.evaluate(triples=[("Lyon", "speaks", "French")], candidates=["French"])[
            "answers_outside_candidates"
        ]
        == 1
    )


def test_neighbours_are_nearest_by_cosine():
    vectors = np.asarray(MODEL.params["entity"]["entity"], float)[:12]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    found = MODEL.neighbours("e0003", top=99)
    assert [int(row["entity"][1:]) for row in found] == np.argsort(-vectors @ vectors[3])[1:].tolist()


def test_names_are_taken_in_queries_and_shown_in_answers():
    named = dataclasses.replace(GRAPH.entities, names=text_array([f"name {i}" for i in range(13)]))
    [answer] = model_of(dataclasses.replace(GRAPH, entities=named)).predict("name 3", "r0001", top=1)
    assert (answer["head"], answer["head_name"]) == ("e0003", "name 3")
    assert answer["tail_name"] == f"name {int(answer['tail'][1:])}"


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"head": "e00003", "relation": "r0001"}, "unknown entity 'e00003'; did you mean .*'e0003'"),
        ({"head": "e0012", "relation": "r0001"}, "in no training triple"),
        ({"head": "e0001"}, "two of head, relation and tail"),
        ({"head": 1, "relation": "r0001"}, "labels are text"),
        ({"relation": "r0001", "top": 0}, "top must be 1 or more"),
    ],
)
def test_a_bad_query_names_its_fault(query, message):
    with pytest.raises(UserError, match=message):
        MODEL.predict(**query)


def test_score_keeps_every_row_in_its_place():
    rows = [
        labels((1, 1, 2)),
        ["nobody", "r0001", "e0002"],
        labels((1, 1, 2)),
        labels((12, 1, 0)),
        ["e0001", "is", "e0002"],
    ]
    found = MODEL.score(rows).to_pydict()
    assert found["head"] == [row[0] for row in rows]
    assert [score is None for score in found["score"]] == [False, True, False, True, True]
    assert found["note"][1::2] == ["unknown head", "the head is in no training triple"]
    assert found["probability"] == [None] * 5
    assert "no probability" in found["note"][0]
    assert MODEL.score(rows[1:2])["score"].to_pylist() == [None]


def test_triples_to_rank_count_as_known_and_an_unknown_label_is_named():
    fresh = [labels(triple) for triple in expected((3, 0, None))[:3]]
    assert (
        MODEL.assess(triples=fresh, candidates=[row[2] for row in fresh])
        .ranks["filtered"]
        .mean[:, 1]
        .tolist()
        == [1] * 3
    )
    with pytest.raises(UserError, match="row 2: unknown entity 'nobody'"):
        MODEL.evaluate(triples=[fresh[0], ["e0001", "r0001", "nobody"]])


def test_training_facts_are_kept_out_of_the_headline():
    held_out, trained = (
        [labels(x) for x in GRAPH.splits[split][:12].tolist()] for split in ("valid", "train")
    )
    found = MODEL.assess(triples=trained + held_out)
    apart = found.metrics.pop("training_facts")
    assert found.metrics == MODEL.evaluate(triples=held_out)
    assert apart["filtered"]["mr"] == found.ranks["filtered"].mean[: len(trained)].mean()
    assert found.table()["in_train"].to_pylist() == [True] * len(trained) + [False] * len(held_out)
    only = MODEL.evaluate(triples=trained)
    assert only == {"triples": 0, "training_facts": apart}
    assert "Training facts are left out" in summary("triples", only)


@pytest.mark.parametrize("query", [(3, 1, None), (None, 1, 3), (3, None, 4), (None, 1, None)])
def test_a_false_triple_is_never_suggested_and_score_says_so(query):
    best, *others = expected(query)
    model = model_of(dataclasses.replace(GRAPH, false={"test": np.array([best], np.int32)}))
    assert ids(model.predict(*labels(query), top=5)) == others[:5]
    assert best not in ids(model.predict(*labels(query), top=500, include_known=True))
    notes = model.score([labels(best), labels(others[0])])["note"].to_pylist()
    assert ["known to be false" in note for note in notes] == [True, False]
