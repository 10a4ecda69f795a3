"""Workbooks, JSON, Turtle, and the folders of DGL-KE and OGB."""

import json
import pickle
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from stranse_jax.graph.load import load_graph
from stranse_jax.io.read import read_triples

ROLES = ("head", "relation", "tail")
ROWS = [("NA", "treats", "007"), ("2020-01-01", "null", "12"), ("café", "treats", "NA")]
RECORDS = [dict(zip(ROLES, row, strict=True)) for row in ROWS]
FRAME = pd.DataFrame(RECORDS)[["tail", "head", "relation"]]


def rows(source, **reading):
    return [tuple(row.values()) for row in read_triples(source, **reading).to_pylist()]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, content in sheets.items():
        sheet = book.create_sheet(name)
        for row in content:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_with_a_title_and_numbers(tmp_path, refusal):
    table = [[], ["My graph"], [], ROLES, ROWS[0], [], ["2020-01-01", "null", 12], ROWS[2]]
    assert rows(workbook(tmp_path / "g.xlsx", facts=table)) == ROWS
    assert "row 9: the tail is empty" in refusal(workbook(tmp_path / "g.xlsx", facts=[*table, ["a", "r"]]))


def test_a_merged_cell_counts_in_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in ROLES, ("a", "r", "b"), (None, "r", "c"):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "g.xlsx")
    assert rows(tmp_path / "g.xlsx") == [("a", "r", "b"), ("a", "r", "c")]


def test_several_sheets_are_a_question(tmp_path, refusal):
    sheets = {"nodes": [("id", "name"), ("NA", "Sodium")], "my edges": [ROLES, *ROWS]}
    path = workbook(tmp_path / "g.xlsx", **sheets)
    assert "give --sheet='my edges' " in refusal(path)
    assert "no sheet 'x'" in refusal(path, sheet="x")
    graph = load_graph(path, sheet="my edges", names=path)
    assert (len(graph.known()), graph.entities.id("Sodium")) == (3, graph.entities.id("NA"))


JSON = {
    "records.json": json.dumps(RECORDS, indent=1),
    "array.jsonl": json.dumps(RECORDS),
    "rows.json": json.dumps(ROWS),
    "numbers.jsonl": "\ufeff" + "\r\n\r\n".join(map(json.dumps, RECORDS)).replace('"12"', "12"),
    "rows.jsonl.gz": "\n".join(map(json.dumps, [ROLES, *ROWS])),
    "texts.jsonl": "\n".join(json.dumps({"text": "…", "triples": x}) for x in (ROWS[:1], [], ROWS[1:])),
    "texts.json": json.dumps([{"id": 1, "facts": RECORDS[:1]}, {"id": 2}, {"id": 3, "facts": RECORDS[1:]}]),
    "lists.json": json.dumps(FRAME.to_dict("list")),
    **{f"{form}.json": FRAME.to_json(orient=form) for form in ("columns", "split", "table")},
    "node_link.json": json.dumps(
        {"nodes": [{"id": "NA"}], "links": [{"source": h, "target": t, "type": r} for h, r, t in ROWS]}
    ),
    "cytoscape.json": json.dumps({"elements": {"edges": [{"data": record} for record in RECORDS]}}),
    "sparql.json": json.dumps(
        {
            "head": {"vars": ["s", "p", "o"]},
            "results": {
                "bindings": [
                    {key: {"type": "uri", "value": x} for key, x in zip("spo", row, strict=True)}
                    for row in ROWS
                ]
            },
        }
    ),
    "apoc.json": '{"type": "node", "id": "NA", "labels": ["A"], "properties": {"name": "x"}}\n'
    + "\n".join(
        json.dumps({"type": "relationship", "id": r, "label": r, "start": {"id": h}, "end": {"id": t}})
        for h, r, t in ROWS
    ),
}


def test_a_list_of_tails_is_a_fact_for_each(write):
    records = [
        {"head": "a", "relation": "r", "tail": ["b", "c"], "source": ["x", "y"]},
        {"head": "b", "relation": "r", "tail": "c"},
    ]
    assert list(map(list, rows(write("g.json", json.dumps(records))))) == [[*"arb"], [*"arc"], [*"brc"]]


@pytest.mark.parametrize("name", JSON)
def test_json(write, name):
    assert rows(write(name, JSON[name])) == ROWS


def test_records_in_memory_and_with_unknown_keys(write, refusal):
    assert rows(RECORDS) == ROWS
    path = write("g.json", '[{"disease": "flu", "drug": 1.10, "effect": "treats"}]')
    assert "--columns=" in refusal(path)
    assert rows(path, columns="drug,effect,disease") == [("1.10", "treats", "flu")]


def test_turtle_and_ntriples_with_a_mark(write):
    path = write("g.ttl", '\ufeff@prefix x: <x:> .\nx:a x:r <b>, "é"@fr ; x:s [ x:r x:a ] .\n')
    expected = {
        ("x:a", "x:r", "b"),
        ("x:a", "x:r", '"é"@fr'),
        ("x:a", "x:s", "_:g-1"),
        ("_:g-1", "x:r", "x:a"),
    }
    assert set(rows(path)) == expected
    for encoding in "utf-8-sig", "utf-16":
        assert rows(write("g.nt", "<x:a> <x:r> <x:b> .\n".encode(encoding))) == [("x:a", "x:r", "x:b")]


def test_dglke_folders_hold_ids_or_labels(write, tmp_path, labelled, refusal):
    write("entities.dict", "0\t10\n1\t11\n2\t12\n")
    write("relations.dict", "0\tr\n")
    for content in "2\t0\t1\n", "12\tr\t11\n":
        write("train.txt", content)
        assert labelled(load_graph(tmp_path)) == {("12", "r", "11")}
    write("train.txt", "2\t1\t0\n")
    assert "--columns=head,tail,relation " in refusal(tmp_path)
    write("train.txt", "2\t0\t1\n2\t0\t3\n")
    assert "line 2: the tail id 3 is not in entities.dict" in refusal(tmp_path)


def torch_save(path, value, zipped=True):
    """The two layouts in which PyTorch saves an object that holds no tensors."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if zipped:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("archive/data.pkl", pickle.dumps(value, 2))
    else:
        path.write_bytes(
            b"".join(pickle.dumps(part, 2) for part in (0x1950A86A20F9469CFC6C, 1001, {}, value, []))
        )


def test_ogb_with_a_split_and_a_mapping(write, tmp_path, labelled):
    write("raw/edge.csv.gz", "0,1\n")
    write("raw/edge_reltype.csv.gz", "1\n")
    write("mapping/nodeidx2entityid.csv.gz", "node idx,entity id\n0,Q5\n1,Q7\n2,Q9\n")
    write("mapping/reltype2relid.csv.gz", "reltype,rel id\n0,P1\n1,P2\n")
    assert labelled(load_graph(tmp_path / "raw")) == {("Q5", "P2", "Q7")}
    for split, triple in ("train", [0, 1, 1]), ("valid", [1, 0, 2]), ("test", [2, 0, 0]):
        arrays = dict(zip(ROLES, np.array([triple]).T, strict=True)) | {"head_neg": np.zeros((1, 2), int)}
        torch_save(tmp_path / f"split/time/{split}.pt", arrays, zipped=split != "test")
    graph = load_graph(tmp_path)
    assert [labelled(graph, part) for part in graph.splits.values()] == [
        {("Q5", "P2", "Q7")},
        {("Q7", "P1", "Q9")},
        {("Q9", "P1", "Q5")},
    ]


def test_ogb_with_types_of_nodes(write, tmp_path, labelled, refusal):
    write("raw/relations/drug___treats___ill/edge.csv.gz", "0,0\n")
    write("mapping/drug_entidx2name.csv.gz", "ent idx,ent name\n0,aspirin\n")
    write("mapping/relidx2relname.csv.gz", "rel idx,rel name\n0,treats\n")
    assert labelled(load_graph(tmp_path)) == {("drug:aspirin", "treats", "ill:0")}
    types = {"head_type": ["ill", "drug"], "tail_type": np.array(["ill", "ill"])}
    ids = {"head": np.array([1, 0]), "relation": np.array([0, 0]), "tail": np.array([2, 0])}
    torch_save(tmp_path / "split/random/train.pt", types | ids)
    assert labelled(load_graph(tmp_path)) == {
        ("drug:aspirin", "treats", "ill:0"),
        ("ill:1", "treats", "ill:2"),
    }
    torch_save(tmp_path / "split/random/train.pt", {"head": print})
    assert "holds a __builtin__.print" in refusal(tmp_path)
