import pyarrow as pa
import pytest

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
