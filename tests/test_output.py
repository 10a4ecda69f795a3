import csv

import openpyxl
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from stranse_jax import UserError
from stranse_jax.graph.saved_split import load_split
from stranse_jax.io.output import write_table
from stranse_jax.io.read import read_facts

ROLES = ["head", "relation", "tail"]
AWKWARD = [
    "NA",
    "00260881",
    "1e5",
    "=1+1",
    "{=A1}",
    "@x",
    "https://example.org",
    'say "hi"',
    "a\\tb",
    "a\tb",
    "a\nb",
    "é 中",
    '"Paris"',
    '"a\\tb"',
    "a\r\nb",
    "_x000D_",
    "<r>a</r>",
    "# a",
    "a\x00\x01b",
]


TEXTS = st.text(min_size=1) | st.text('a\t\n\r"\\,; _x0', min_size=1) | st.sampled_from(AWKWARD)
TRIPLES = st.lists(st.tuples(*[TEXTS.map(str.strip).filter(bool)] * 3), min_size=1, max_size=4)


@pytest.mark.parametrize("suffix", ["tsv", "tsv.gz", "csv", "json", "jsonl", "parquet", "xlsx"])
@settings(derandomize=True, deadline=None, database=None, max_examples=30)
@given(triples=TRIPLES)
@example(triples=[(label, label, label) for label in AWKWARD])
@example(triples=[('"a"', '"r"', '"b"')])
@example(triples=[("a\tb", 'say "hi", twice', "é\n中")])
def test_what_is_written_is_read_back_exactly(tmp_path_factory, suffix, triples):
    path, count = tmp_path_factory.getbasetemp() / f"out.{suffix}", len(triples)
    expected = pa.table(list(zip(*triples, strict=True)), ROLES)
    beside = {
        "head_name": ["x"] * count,
        "score": [0.0, -2.5, 1.0, 3.0] * count,
        "probability": [0.0, 1.0, None, 0.5] * count,
        "known": [False, True] * count,
    }
    table = pa.table({**expected.to_pydict(), **{name: cells[:count] for name, cells in beside.items()}})
    try:
        write_table(table, path)
    except UserError:
        assert suffix == "csv"
    else:
        assert read_facts(path).table.to_pylist() == expected.to_pylist()


@settings(derandomize=True, deadline=None, database=None, max_examples=30)
@given(TRIPLES)
@example([("head", "relation", "tail"), ("\u00e9", "a\tb", "e\u0301")])
def test_a_saved_split_is_read_back_exactly(tmp_path_factory, triples):
    folder, table = tmp_path_factory.getbasetemp(), pa.table(list(zip(*triples, strict=True)), ROLES)
    for split, rows in ("train", table), ("valid", table[:0]), ("test", table[:1]):
        write_table(rows, folder / f"{split}.tsv")
    graph = load_split(folder)
    entities, relations = graph.entities.labels.to_pylist(), graph.relations.labels.to_pylist()
    assert {(entities[h], relations[r], entities[t]) for h, r, t in graph.train} == set(triples)


@pytest.mark.parametrize(
    "label",
    [
        "=1+1",
        "@x",
        "+49 30",
        "a;=1",
        "007",
        "1e5",
        "1.10",
        "50%",
        "SEPT2",
        "1-Mar",
        "1/2",
        "12:30",
        "true",
        "9" * 12,
    ],
)
def test_csv_is_refused_where_a_spreadsheet_would_alter_a_label(tmp_path, label):
    with pytest.raises(UserError, match=r"use \.xlsx") as caught:
        write_table(pa.table({"label": ["a", label]}), tmp_path / "out.csv")
    assert repr(label) in str(caught.value)


def test_other_labels_are_written_as_csv(tmp_path):
    labels = ["e5", "May", "1234", "NA", "Gene::42", "/m/027rn", "Zürich", "a, b", "Marseille 2", "5-HT2A"]
    write_table(
        pa.table({"label": pa.array(labels).dictionary_encode(), "score": [-1.5] * 10}), tmp_path / "a.csv"
    )
    with (tmp_path / "a.csv").open(encoding="utf-8-sig") as file:
        assert list(csv.reader(file))[1:] == [[label, "-1.5"] for label in labels]


def test_labels_stay_text_in_a_spreadsheet(tmp_path):
    labels = AWKWARD[:12]
    write_table(pa.table({"label": labels, "score": [0.5] * len(labels)}), tmp_path / "out.xlsx")
    _, *rows = openpyxl.load_workbook(tmp_path / "out.xlsx").active.rows
    assert [(label.value, label.data_type, label.hyperlink) for label, _ in rows] == [
        (x, "s", None) for x in labels
    ]
    assert rows[0][1].value == 0.5


def test_a_refused_table_leaves_the_old_file(tmp_path):
    for name, label, message in ("out.csv", "=a", r"use \.xlsx"), ("out.xlsx", "a" * 40_000, "characters"):
        (tmp_path / name).write_text("old")
        with pytest.raises(UserError, match=message):
            write_table(pa.table({"label": [label]}), tmp_path / name)
        assert (tmp_path / name).read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2
