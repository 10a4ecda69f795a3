import unicodedata

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stranse_jax.graph.load import load_graph
from stranse_jax.graph.vocabulary import UNKNOWN, Vocabulary

PLACES = Vocabulary(
    "entity",
    pa.array(["Q1", "Q2", "Q3", "Q4", "Q5"]),
    pa.array(["Paris", "Paris", "Greater London", None, "Q1"]),
)


def test_a_label_comes_before_a_name():
    assert [PLACES.id(text) for text in (" Q4 ", "Greater London", "Q1")] == [3, 2, 0]


def test_a_shared_name_lists_its_labels(refusal):
    assert "'Q1', 'Q2'" in refusal("Paris", PLACES.id)


def test_ids_fall_back_to_unique_names():
    texts = ["Q1", " Greater London", "Paris", "Rome"]
    assert PLACES.ids(texts).tolist() == [0, 2, UNKNOWN, UNKNOWN]
    assert PLACES.ids(pa.chunked_array([texts, [None]])).tolist() == [0, 2, UNKNOWN, UNKNOWN, UNKNOWN]
    assert PLACES.ids([]).tolist() == []


@pytest.mark.parametrize(
    "text", ["acetylsalicylic acd", "ACETYLSALICYLIC ACID", "salicyl", "actylsalicylic acid"]
)
@pytest.mark.parametrize("named", [False, True])
def test_near_matches_are_found_among_many(refusal, text, named):
    texts = pa.array([f"compound number {n}" for n in range(5000)] + ["Acetylsalicylic acid"])
    labels = pa.array([str(n) for n in range(len(texts))])
    vocabulary = Vocabulary("entity", labels, texts) if named else Vocabulary("entity", texts)
    assert refusal(text, vocabulary.id) == f"unknown entity {text!r}; did you mean 'Acetylsalicylic acid'?"


def test_nothing_near_gives_no_hint(refusal):
    assert refusal("zzz", PLACES.id) == "unknown entity 'zzz'"


COMPOSED, DECOMPOSED = "caf\u00e9 noir", "cafe\u0301 noir"


@pytest.mark.parametrize(("used", "other"), [(COMPOSED, DECOMPOSED), (DECOMPOSED, "caf\u00e9\u00a0noir")])
def test_spellings_are_one_label_that_keeps_the_spelling_of_train(used, other):
    splits = {"train": [(used, "r", "b")], "test": [("b", "r", other), (other, "r", other)]}
    graph = load_graph(splits, names=[(other, "Caf\u00e9")])
    assert graph.entities.labels.to_pylist() == ["b", used]
    assert graph.splits["test"].tolist() == [[0, 0, 1], [1, 0, 1]]
    texts = [used, other, f"\u00a0{other}", "Cafe\u0301"]
    assert [graph.entities.id(text) for text in texts] == graph.entities.ids(texts).tolist() == [1] * 4


def test_a_saved_vocabulary_may_hold_two_spellings():
    both = Vocabulary("entity", pa.array([DECOMPOSED, COMPOSED]))
    assert [both.id(COMPOSED), both.id(DECOMPOSED)] == both.ids([COMPOSED, DECOMPOSED]).tolist() == [1, 0]


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(
    st.lists(
        st.text("aeK\u00e9\u0301\u0323\u212a\u1100\u1161\uac00\ufb01fi", min_size=1, max_size=3), min_size=1
    )
)
def test_labels_are_one_where_unicode_calls_them_equal(labels):
    graph = load_graph({"train": [(label, "r", "x") for label in labels], "test": []})
    assert len(graph.train) == len({unicodedata.normalize("NFC", label) for label in labels})


@pytest.mark.parametrize(("label", "other"), [("euro", "EURO"), ("8.0", "8"), ("euro", "ｅｕｒｏ")])
def test_lookalikes_stay_apart_with_a_warning(log, label, other):
    assert len(load_graph({"train": [(label, "r", other)], "test": []}).entities) == 2
    assert "look alike" in log.text
