import itertools
import subprocess
import sys

import numpy as np
import pytest

from stranse_jax.graph.load import load_graph

FACTS = [(f"drug {d}", "treats" if (d + i) % 3 else "causes", f"ill {i}") for d in range(5) for i in range(4)]
SPLITS = {
    "train": [("a", "likes", "b"), ("b", "knows", "c"), ("c", "likes", "a")],
    "valid": [("a", "knows", "c")],
    "test": [("b", "likes", "new")],
}
ENTITIES, RELATIONS = ["c", "new", "a", "b"], ["likes", "knows"]


def lines(rows, template="{}\t{}\t{}"):
    return "".join(template.format(*row) + "\n" for row in rows)


def ids(rows):
    return [(ENTITIES.index(h), RELATIONS.index(r), ENTITIES.index(t)) for h, r, t in rows]


def peer_files(peer):
    listed = {"entity": list(enumerate(ENTITIES)), "relation": list(enumerate(RELATIONS))}
    if peer == "libkge":
        files = {f"{kind}_ids.del": lines(rows, "{}\t{}") for kind, rows in listed.items()}
        return files | {f"{split}.del": lines(ids(rows)) for split, rows in SPLITS.items()}
    files = {f"{kind}2id.txt": lines(rows, "{1}\t{0}") for kind, rows in listed.items()}
    if peer == "openke":
        files |= {f"{split}2id.txt": lines(ids(rows), "{0} {2} {1}") for split, rows in SPLITS.items()}
        return {name: f"{len(content.splitlines())}\n{content}" for name, content in files.items()}
    template = "{0}\t{2}\t{1}" if peer == "kb2e" else "{}\t{}\t{}"
    return files | {f"{split}.txt": lines(rows, template) for split, rows in SPLITS.items()}


@pytest.mark.parametrize("peer", ["stranse", "kb2e", "openke", "libkge"])
def test_the_folders_of_other_programs(write, tmp_path, peer):
    for name, content in peer_files(peer).items():
        write(name, content)
    assert load_graph(tmp_path).fingerprint() == load_graph(SPLITS).fingerprint()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("test2id.txt", "2\n0 1 0\n0 4 0\n", "test2id.txt, line 3: the tail id 4 is not in entity2id.txt"),
        ("test2id.txt", "1\n0 1 -1\n", "line 2: the relation id -1 is not in relation2id.txt"),
        ("test2id.txt", "5\n0 1 0\n", "test2id.txt, line 1: expected the count"),
        ("relation2id.txt", "2\nlikes\t0\nknows\t0\n", "relation2id.txt, line 3"),
    ],
)
def test_bad_ids_are_refused(write, tmp_path, refusal, name, content, cause):
    for file in (peer_files("openke") | {name: content}).items():
        write(*file)
    assert cause in refusal(tmp_path)


def test_what_a_folder_holds_decides_the_split(write, tmp_path, refusal, labelled):
    assert "no train file" in refusal(tmp_path)
    train = write("train.tsv.gz", lines(FACTS))
    assert load_graph(tmp_path).fingerprint() == load_graph(train).fingerprint()
    write("dev.csv", "x,treats,y\n")
    graph = load_graph(tmp_path)
    assert [len(part) for part in graph.splits.values()] == [20, 1, 0]
    assert labelled(graph, graph.splits["valid"]) == {("x", "treats", "y")}
    write("valid.tsv", "")
    assert "both dev.csv and valid.tsv" in refusal(tmp_path)


def test_a_mapping_is_checked(refusal):
    assert len(load_graph({"train": FACTS, "test": []}).train) == len(FACTS)
    assert "'tests'" in refusal({"train": FACTS, "tests": FACTS})
    assert "only one has a column of relations" in refusal({"train": FACTS, "test": [("a", "b")]})
    assert "test, row 1" in refusal({"train": FACTS, "test": [("a", "", "b")]})


@pytest.mark.parametrize("content", ["", "\n\n", "head,relation,tail", "a,r,b,-1\n"])
def test_a_file_without_facts_is_refused(write, refusal, content):
    assert "g.csv: no true triples" in refusal(write("g.csv", content))


def test_what_was_read_is_reported(log):
    graph = load_graph({"train": SPLITS["train"] * 2, "test": [*SPLITS["test"], SPLITS["train"][0]]})
    for words in (
        "first ('a', 'likes', 'b')",
        "3 repeated",
        "1 not in train",
        "1 with unseen",
        "1 also in train",
    ):
        assert words in log.text
    assert graph.trained_entities().tolist() == [True, True, True, False]
    assert graph.trained_relations().all()
    assert load_graph(graph) is graph


def test_an_unknown_header_is_no_fact(write, refusal, labelled, log):
    path = write("g.csv", "drug,effect,disease\n" + lines(FACTS, "{},{},{}"))
    assert "line 1" in refusal(path)
    assert "--columns=drug,effect,disease " in refusal(path)
    assert labelled(load_graph(path, columns="drug,effect,disease")) == set(FACTS)
    assert len(load_graph(path, columns="head,relation,tail").known()) == len(FACTS) + 1
    assert "--columns" in refusal(write("g.csv", "drug,relation,disease\na,r,b\nb,r,c\n"))
    log.clear()
    load_graph(write("g.csv", "drug,effect,disease\na,r,b\nb,r,c\n"))
    assert "looks like a header" in log.text


@pytest.mark.parametrize(
    ("template", "columns"),
    [("{0}\t{2}\t{1}", "head,tail,relation"), ("{1}\t{0}\t{2}", "relation,head,tail")],
)
@pytest.mark.parametrize("side", ["person", "city"])
def test_a_relation_in_another_column_is_noticed(write, refusal, labelled, template, columns, side):
    facts = {(f"person {n}", f"r{n % 2}", f"{side} {(n + 1) % 600}") for n in range(600)}
    path = write("g.tsv", lines(sorted(facts), template))
    assert f"--columns={columns}" in refusal(path)
    assert labelled(load_graph(path, columns=columns)) == facts


@pytest.mark.parametrize(
    "facts",
    [
        [("a", "r", "b")],
        [("a", "r", "b"), ("h", "r", "t")],
        [("a", "p", "b"), ("c", "q", "d"), ("e", "s", "f")],
        [("head", "part_of", "body"), ("car", "is", "object"), ("bus", "is", "object")],
        [("me", f"has {n}", f"value {n}") for n in range(40)],
        [(f"e{n}", "type", "person") for n in range(40)],
        [(f"a{n}", f"r{n}", f"b{n}") for n in range(40)],
        [tuple(map(str, row)) for row in itertools.product(range(4), range(2), range(4))],
    ],
)
def test_a_clean_file_is_never_refused(write, labelled, facts):
    assert labelled(load_graph(write("g.tsv", lines(facts)))) == set(facts)


def test_a_contradiction_is_an_error_except_in_a_ready_made_test_set(write, refusal, log):
    path = write("g.tsv", "a\tr\tb\t1\nb\tr\tc\t1\na\tr\tb\t-1\n")
    assert "line 3: ['a', 'r', 'b'] is false here and true on line 1" in refusal(path)
    graph = load_graph({"train": FACTS, "test": path})
    assert (len(graph.splits["test"]), len(graph.false["test"])) == (2, 1)
    assert "both are kept" in log.text
    assert not graph.merged().false


def test_names_come_from_a_folder_or_a_file(write, tmp_path, refusal):
    write("train.tsv", "Q1\tP1\tQ2\n")
    bare = load_graph(tmp_path)
    write("names.tsv.gz", "Q2\tParis\nQ9\tRome\n")
    write("relation_names.tsv", "P1\tnear\n")
    graph = load_graph(tmp_path)
    assert (graph.entities.names.to_pylist(), graph.relations.id("near")) == ([None, "Paris"], 0)
    assert graph.fingerprint() == bare.fingerprint()
    assert load_graph(tmp_path, names=write("n.csv", "name,id\nLyon,Q1\n")).entities.id("Lyon") == 0
    assert "names nothing" in refusal(tmp_path, names=write("n.csv", "Q7,Lyon\n"))


def test_the_fingerprint_names_the_part_that_changed():
    def changed(**parts):
        before, after = load_graph(SPLITS).fingerprint(), load_graph(SPLITS | parts).fingerprint()
        return {part for part in before if before[part] != after[part]}

    assert changed(train=SPLITS["train"][::-1] * 2) == set()
    assert changed(valid=[("c", "knows", "a")]) == {"valid"}
    assert changed(test=[("b", "likes", "Aaron")]) == {"entities", "test"}
    assert changed(valid=[("a", "knows", "c", 1), ("a", "knows", "b", -1)]) == {"false"}


def test_merged_trains_on_everything(labelled):
    graph = load_graph(SPLITS)
    merged = graph.merged()
    assert labelled(merged, merged.train) == labelled(graph)
    assert len(merged.known()) == len(merged.train)
    assert merged.train.dtype == np.int32


def test_loading_and_looking_up_import_nothing_heavy(write, tmp_path):
    write("train.tsv", "Q1\tP1\tQ2\n")
    write("test.tsv", "Q2\tP1\tQ1\n")
    write("names.tsv", "Q2\tParis\n")
    script = f"""
import sys
from stranse_jax.graph.load import load_graph
graph = load_graph({str(tmp_path)!r})
graph.fingerprint(), graph.entities.id("Paris"), graph.entities.ids(["Paris", "x"])
heavy = {{"jax", "pandas", "scipy", "pooch", "pyoxigraph", "pyarrow.parquet", "python_calamine"}}
print(heavy & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True, timeout=60) == "set()\n"
