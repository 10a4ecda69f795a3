import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from stranse_jax import UserError
from stranse_jax.io.output import write_table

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
]


@given(st.lists(st.text(min_size=1).filter(lambda text: text == text.strip()), min_size=1))
@example(AWKWARD)
def test_labels_come_back_exactly(tmp_path_factory, labels):
    folder, table = (
        tmp_path_factory.mktemp("out"),
        pa.table({"label": labels, "score": pa.nulls(len(labels), "float32")}),
    )
    for suffix in "tsv", "json", "parquet":
        write_table(table, folder / f"out.{suffix}")
    cells = [line.split("\t") for line in (folder / "out.tsv").read_bytes().decode().split("\n")[1:-1]]
    assert [json.loads(cell) if cell[0] == " " else cell for cell, _ in cells] == labels
    assert json.loads((folder / "out.json").read_bytes()) == table.to_pylist()
    assert pyarrow.parquet.read_table(folder / "out.parquet") == table


def test_labels_stay_text_in_a_spreadsheet(tmp_path):
    write_table(pa.table({"label": AWKWARD, "score": [0.5] * len(AWKWARD)}), tmp_path / "out.xlsx")
    _, *rows = openpyxl.load_workbook(tmp_path / "out.xlsx").active.rows
    assert [(label.value, label.data_type, label.hyperlink) for label, _ in rows] == [
        (x, "s", None) for x in AWKWARD
    ]
    assert rows[0][1].value == 0.5


def test_a_refused_table_leaves_the_old_file(tmp_path):
    for name, label, message in ("out.csv", "a", r"use \.xlsx"), ("out.xlsx", "a" * 40_000, "characters"):
        (tmp_path / name).write_text("old")
        with pytest.raises(UserError, match=message):
            write_table(pa.table({"label": [label]}), tmp_path / name)
        assert (tmp_path / name).read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2
