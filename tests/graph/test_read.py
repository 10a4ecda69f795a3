import csv
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stranse_jax.graph.vocabulary import Vocabulary
from stranse_jax.io import delimited
from stranse_jax.io.lists import read_labels, read_pairs
from stranse_jax.io.read import read_queries, read_triples

ROWS = [("NA", "treats", "nan"), ("00260881", "null", "1e5"), ("café au lait", "treats", "NA")]


def text(template, header="", end="\n"):
    return header + "".join(template.format(*row, n=n) + end for n, row in enumerate(ROWS))


def rows(table):
    return [tuple(row.values()) for row in table.to_pylist()]


ORDINARY = {
    "plain.tsv": text("{}\t{}\t{}"),
    "plain.tsv.gz": text("{}\t{}\t{}"),
    "plain.csv": text("{},{},{}"),
    "commas.txt": text("{},{},{}"),
    "tabs.csv": text("{}\t{}\t{}"),
    "semicolons.csv": text("{};{};{}", "sep=;\nhead;relation;tail\n"),
    "no_last_newline.csv": text("{},{},{}").rstrip(),
    "windows.csv": text("{},{},{}", "\ufeffSubject,Predicate,Object\r\n", "\r\n"),
    "bom.tsv": text("{}\t{}\t{}", "\ufeff"),
    "old_mac.csv": text("{},{},{}", "head,relation,tail\r", "\r"),
    "reordered.csv": text("{2},{0},{1}", "TARGET,Source,type\n"),
    "decorated.tsv": text("{}\t{}\t{}", "# head_id\tRelation Type\ttailEntity\n"),
    "index.csv": text("{n},{0},{1},{2}", ",head,relation,tail\n"),
    "bare_index.tsv": text("{n}\t{0}\t{1}\t{2}"),
    "citation.csv": text("PubMed,{},{},{},1", "source,head,relation,tail,weight\n"),
    "notes.csv": text('{},{},{},"two\nlines"', "head,relation,tail,note\n"),
    "title.csv": text("{},{},{}", "My graph, version 2\n,,\n\nhead,relation,tail\n"),
    "comment.tsv": text("{}\t{}\t{}", "# made on Monday\n"),
    "empty_rows.tsv": text("{}\t{}\t{}\n\n\t\t\n \t\n\t\t\t\t", "\n"),
    "spaces.csv": text(' {} , "{}" ,\u00a0{}', "head , relation , tail\n"),
    "quoted.csv": text('"{}","{}","{}"', '"head","relation","tail"\n'),
    "trailing.csv": text("{},{},{},,"),
    "trailing_in_rows.csv": text("{},{},{},", "head,relation,tail\n"),
    "trailing_in_header.csv": text("{},{},{}", "head,relation,tail,\n"),
    "quoted.tsv": text('"{}"\t"{}"\t"{}"'),
    "weights.tsv": text("{}\t{}\t{}\t0.5"),
    "unicode_text.txt": text("{}\t{}\t{}", "head\trelation\ttail\r\n", "\r\n").encode("utf-16"),
    "big_endian.csv.gz": text("{},{},{}", "\ufeff").encode("utf-16-be"),
    "joined.csv": text("\ufeffhead,relation,tail\n{},{},{}"),
    "long_note.csv": text('{},{},{},"a, b, c, d,\ne"', "head,relation,tail,note\n"),
    "repeated_header.csv": text("{},{},{}\nhead,relation,tail", "head,relation,tail\n"),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_file_gives_the_clean_rows(write, name):
    assert rows(read_triples(write(name, ORDINARY[name]))) == ROWS


BROKEN = {
    "short.tsv": ("a\tr\tb\n\nc\tr\nd\tr\te\n", "line 3: expected 3 cells"),
    "short_first.tsv": ("c\tr\na\tr\tb\nd\tr\te\n", "line 1: expected 3 cells"),
    "long.csv": ("title\nhead,relation,tail\na,r,b\nc,r,d,e\n", "line 4: expected 3 cells"),
    "hole.tsv": ("a\tr\tb\n\t\n\nc\t \td\n", "line 4: the relation is empty"),
    "two_quotes.csv": ('a,r,b\nc,r,"d\ne,r,f"\ng,r,h\n', "line 2: a quote"),
    "two_quotes_wide.csv": ('a,r,b\nc,r,"d\ne",r,f\ng,r,h\n', "line 2: a quote"),
    "one_quote.csv": ('a,r,b\nx,r,y\n"c,r,d\ne,r,f\n', "line 3: a quote"),
    "after_note.csv": ('head,relation,tail,note\na,r,b,"x\ny"\nc,r,,z\n', "line 4: the tail is empty"),
    "mark.tsv": ("a\tr\tb\t1\nc\tr\td\t2\n", "line 2: expected 1 (true) or -1 (false)"),
    "years.tsv": ("a\tr\tb\t1999\n", "--columns"),
    "two_heads.csv": ("head_id,head_name,relation,tail\n1,a,r,b\n", "--columns"),
    "single.csv": ("a\nc\n", "line 1: a fact needs"),
    "late_header.csv": ("a,r,b\nhead,relation,tail\n", "line 2: this looks like a header"),
    "either.csv": ("a,b;r;c,d\n", "semicolons and commas"),
    "latin.csv": (
        "a,r,b\r\ncafé,r,b\r\n".encode("cp1252"),
        "line 2: this is not utf-8 text; give --encoding",
    ),
    "wide.tsv": ("a\tr\tb\n".encode("utf-16-le"), "--encoding"),
    "bad.nt": ("<a:a> <a:r> <a:b> .\n<a:a> <a:r> b .\n", "line 2: not N-Triples"),
    "bad.parquet": ("a,r,b\n", "cannot be read"),
    "book.xlsx": ("PK", "cannot be read as a workbook"),
    "bad.json": ('[\n{"head": }]', "line 2: not JSON"),
    "mixed.jsonl": ('{"head": "a"}\n\n["a"]', "line 3"),
    "bad.ttl": ("<a> <r> <b> .\n<a> x:r <b> .\n", "line 2: not Turtle"),
    "graph.xml": ("<a/>", "save it as CSV"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_is_refused_with_its_line_and_cause(write, refusal, name):
    content, cause = BROKEN[name]
    message = refusal(write(name, content), read_triples)
    assert name in message
    assert cause in message


def test_a_fault_far_into_a_file_has_the_right_line(write, refusal):
    assert "line 30001:" in refusal(write("big.csv", '"a",r,b\n' * 30_000 + "a,r\n"), read_triples)


def test_a_quote_that_never_closes_in_a_large_file(write, refusal, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 1 << 16)
    path = write("big.csv", "a,r,b\n" * 20_000 + 'a,"r,b\n' + "a,r,b\n" * 50_000)
    assert "line 20001: a quote" in refusal(path, read_triples)


def test_a_truncated_archive_is_refused(write, refusal):
    path = write("cut.tsv.gz", "a\tr\tb\n" * 100)
    path.write_bytes(path.read_bytes()[:-12])
    assert "cut.tsv.gz: cannot be read" in refusal(path)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_another_encoding_is_read_when_named(write, refusal, encoding):
    path = write("g.csv", text("{},{},{}").encode(encoding))
    assert "--encoding" in refusal(path)
    assert "--encoding=klingon" in refusal(path, encoding="klingon")
    assert rows(read_triples(path, encoding=encoding)) == ROWS


def test_quotes_count_in_csv_only(write, log):
    assert rows(read_triples(write("g.tsv", '"a\tr\tb\nc"\tr\t"d"\n'))) == [
        ('"a', "r", "b"),
        ('c"', "r", '"d"'),
    ]
    assert "line 2: quotes count in CSV only" in log.text
    assert rows(read_triples(write("g.csv", '"a, ""b""",r,5" nail\n'))) == [('a, "b"', "r", '5" nail')]


def test_the_quotes_of_excels_unicode_text_count(write):
    path = write("g.txt", 'a\tr\t"b, c"\r\n"5"" nail"\tr\ta\r\n'.encode("utf-16"))
    assert rows(read_triples(path)) == [("a", "r", "b, c"), ('5" nail', "r", "a")]


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        (text("{0},{2},{1}"), "head,tail,relation"),
        (text("{0},{2},{1}"), "1,3,2"),
        (text("x,{0},{2},{1},0.5"), "_,head,tail,relation"),
        (text("{0},{2},{1}", "Title\nDrug,Disease,Effect\n"), "drug,effect,disease"),
        (text("{0},{2},{1}", "subject,object,predicate\n"), "head,tail,relation"),
        (text("{0},{2},{1}", "subject,object,predicate\n"), "subject,predicate,object"),
        (text("{2},{1},{0}", "head,relation,tail\n"), "3,2,1"),
        (text("{},{},{},-1"), "head,relation,tail,_"),
        (text("{},{},{},-1"), "1,2,3,_"),
        (text("-1,{},{},{}"), "_,head,relation,tail"),
    ],
)
def test_columns_settles_the_rest(write, content, columns):
    assert rows(read_triples(write("g.csv", content), columns=columns)) == ROWS


@pytest.mark.parametrize("columns", ["a,b,c", "1", "1,1,2", "1,2,4", "0,1,2", "head,tail,relation", ",,"])
def test_columns_that_do_not_fit_are_refused(write, refusal, columns):
    path = write("g.csv", text("{},{},{}", "subject,predicate,object\n"))
    assert "--columns=" in refusal(path, columns=columns)


@pytest.mark.parametrize("header", ["", "head,relation,tail,label\n"])
@pytest.mark.parametrize("columns", [None, "head,relation,tail"])
def test_a_fourth_column_marks_truth_and_repeats_stay(write, header, columns):
    table = read_triples(write("g.csv", header + "0,r,b,1\n1,r,c,-1\n1,r,c,-1\n"), columns=columns)
    assert rows(table) == [("0", "r", "b", True), ("1", "r", "c", False), ("1", "r", "c", False)]


def test_ntriples_keep_their_order_and_literals(write):
    content = '# note\n<a:z>\t<a:r>  "x y\\u00e9"@fr .\n\n_:b <a:r> <a:z>.\n_:b <a:r> <a:z> .\n'
    expected = [("a:z", "a:r", '"x yé"@fr'), ("_:b", "a:r", "a:z"), ("_:b", "a:r", "a:z")]
    assert rows(read_triples(write("g.nt.gz", content))) == expected


def test_tables_in_memory_and_parquet(write):
    frame = pd.DataFrame(ROWS, columns=["drug", "effect", "disease"], index=[7, 3, 9])
    table = pa.Table.from_pandas(frame)
    buffer = io.BytesIO()
    pq.write_table(table, buffer)
    named = frame.set_axis(["head", "relation", "tail"], axis=1)[["tail", "head", "relation"]]
    files = [write(name, buffer.getvalue()) for name in ("g.parquet", "g.parquet.gz")]
    others = [named, named.astype("category"), pd.DataFrame(ROWS), [("head", "relation", "tail"), *ROWS]]
    for source in [ROWS, iter(ROWS), np.array(ROWS), frame, table, *files, *others]:
        assert rows(read_triples(source)) == ROWS


def test_typed_cells_become_text_and_missing_ones_are_refused(refusal):
    assert rows(read_triples(np.array([[5, 0, 7, -1]]))) == [("5", "0", "7", False)]
    assert rows(read_triples([(1, "r", "None"), ("x", "r", 2)])) == [("1", "r", "None"), ("x", "r", "2")]
    assert "row 3: the head is empty" in refusal([(1, "r", "b"), ("a", "r", "b"), (None, "r", "b")])
    assert "row 2: the tail is empty" in refusal(pd.DataFrame([("a", "r", 1.0), ("a", "r", np.nan)]))
    assert "row 2: expected 3 cells" in refusal([("a", "r", "b"), ("a", "r")])
    assert "not this int" in refusal(3)


LABELS = st.text("ab é\"',;|\\#0?", min_size=1, max_size=5).filter(lambda label: label == label.strip())


@settings(derandomize=True, deadline=None, database=None, max_examples=100)
@given(st.lists(st.tuples(LABELS, LABELS, LABELS), min_size=1, max_size=5), st.sampled_from(",;"))
def test_any_labels_come_back_from_csv(tmp_path_factory, triples, delimiter):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([("head", "relation", "tail"), *triples])
    assert rows(read_triples(path)) == triples


def test_queries_leave_one_cell_open(write, refusal):
    path = write("q.tsv", "h\tr\t?\n\tr\tb\na\t?\tb\n")
    assert rows(read_queries(path)) == [("h", "r", None), (None, "r", "b"), ("a", None, "b")]
    assert rows(read_queries(write("q.csv", "a,r,\nb,r,\n"))) == [("a", "r", None), ("b", "r", None)]
    assert rows(read_queries(write("q.csv", "Tail,Relation\nb,r\n"))) == [(None, "r", "b")]
    assert "line 2: a query leaves" in refusal(write("q.csv", "a,r,?\na,r,b\n"), read_queries)
    assert "line 1: a query leaves" in refusal(write("q.csv", "a,?,?\n"), read_queries)


def test_a_list_of_labels(write, refusal):
    assert read_labels(write("l.txt", "Label\r\n NA\r\n\r\nParis, Texas\r\n")).to_pylist() == [
        "NA",
        "Paris, Texas",
    ]
    assert read_labels(write("l.csv", '"a, b"\n007\n')).to_pylist() == ["a, b", "007"]
    assert read_labels(["a", "b"]).to_pylist() == ["a", "b"]
    known = Vocabulary("entity", pa.array(["a", "entity"]))
    assert read_labels(write("l.txt", "entity\na\n"), known=known).to_pylist() == ["entity", "a"]
    assert "line 1: expected one label" in refusal(write("l.tsv", "a\tb\n"), read_labels)


@pytest.mark.parametrize(
    ("content", "value"),
    [
        ("007\tx, y\nb\t\n", "name"),
        ('id,label\n007,"x, y"\n', "name"),
        ("Type;Entity;note\nx, y;007;z\n", "type"),
    ],
)
def test_pairs_with_and_without_a_header(write, content, value):
    assert read_pairs(write("p.txt", content), value).to_pylist() == [{"label": "007", value: "x, y"}]
