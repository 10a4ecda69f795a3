"""Tables as other programs export them: the right facts, or a question whose flag gives them."""

import re
import shlex
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from stranse_jax.errors import UserError
from stranse_jax.graph.load import load_graph
from stranse_jax.io.read import read_facts, read_triples

CASES = Path(__file__).parent / "cases"
FACTS = [
    (f"wren{b}", ("nests_in", "feeds_in")[(b + w) % 3 > 0], f"grove{w}") for b in range(7) for w in range(4)
]
EDGES = {(head, "related_to", tail) for head, _, tail in FACTS}
_FLAG = re.compile(r"(?:give|, or) (--(?:'[^']*'|\"'\"|[^\s'])+)")


def offered(message):
    """The keywords for each flag of a question, as a shell would pass it on."""
    for text in _FLAG.findall(message):
        [word] = shlex.split(text)
        name, _, value = word[2:].partition("=")
        yield {name: {"min_confidence": float, "header_line": int}.get(name, str)(value) if value else True}


def answered(path, choice=0):
    """The graph that the flag of a file's refusal gives."""
    with pytest.raises(UserError) as caught:
        load_graph(path)
    return load_graph(path, **list(offered(str(caught.value)))[choice])


def sizes(graph):
    return len(graph.known()), len(graph.entities), len(graph.relations)


def table(header, template, facts=FACTS):
    rows = (
        template.format(h=h, r=r, t=t, n=n, m=n + 1, half=n % 2, w=(n + 1) / 50)
        for n, (h, r, t) in enumerate(facts)
    )
    return "\n".join(filter(None, [header, *rows])) + "\n"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("neo4j_rels.csv", (40, 18, 2)),
        ("neo4j_rels_property.csv", (40, 18, 2)),
        ("apoc_all.csv", (40, 18, 2)),
        ("kgx_edges.tsv", (40, 18, 2)),
        ("two_columns.tsv", (33, 18, 1)),
        ("dglke_udd", (40, 18, 2)),
        ("ogb_raw", (40, 18, 2)),
        ("gephi.csv", (40, 15, 5)),
    ],
)
def test_an_export_needs_no_flag(name, expected):
    graph = load_graph(CASES / name)
    assert sizes(graph) == expected
    assert not {"X:f", "Directed"} & set(graph.relations.labels.to_pylist())


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("primekg_kg.csv", (40, 18, 2)),
        ("empty_tail.tsv", (39, 18, 2)),
        ("sparql_result.csv", (33, 18, 1)),
        ("weighted_edges.tsv", (33, 18, 1)),
        ("counting_heads_weight.tsv", (23, 28, 1)),
        ("confidence.tsv", (30, 16, 2)),
        ("signed_weights.csv", (40, 15, 5)),
        ("provenance.csv", (40, 15, 5)),
    ],
)
def test_the_first_flag_of_a_question_reads_an_export(name, expected):
    assert sizes(answered(CASES / name)) == expected


def test_rows_without_an_edge_are_counted(log):
    load_graph(CASES / "apoc_all.csv")
    assert "skipped 18 rows" in log.text


def test_denied_rows_are_false():
    for columns in None, "subject,predicate,object", "subject,predicate,object,negated", "1,2,3,4":
        assert read_facts(CASES / "kgx_negated.tsv", columns=columns).truth().sum() == 32
    assert answered(CASES / "signed_weights.csv", 1).false


def test_other_ways_to_deny_a_row(write):
    path = write("g.csv", "subject,qualifier,predicate,object\na,,r,b\nb,NOT,r,c\n")
    assert read_facts(path).truth().tolist() == [True, False]
    assert (
        len(answered(write("g.csv", table("head,relation,tail,is_correct", "{h},{r},{t},{half}"))).known())
        == 14
    )
    assert (
        len(answered(write("g.csv", table("head,relation,tail,confidence", "{h},{r},{t},{half}0%"))).known())
        == 14
    )


@pytest.mark.parametrize(
    ("name", "true", "false", "is_question"),
    [
        ("is_true", "t", "f", False),
        ("negated", "N", "Y", False),
        ("predicate_modifier", "", "Not", False),
        ("label", "positive", "negative", True),
        ("valid", "Y", "N", True),
        ("ground_truth", "1", "0", True),
        ("retracted", "", "TRUE", True),
        ("negative", "False", "True", True),
    ],
)
def test_marks_as_databases_and_people_spell_them(write, labelled, name, true, false, is_question):
    rows = (",".join([*fact, false if n % 2 else true]) for n, fact in enumerate(FACTS))
    path = write("g.csv", "\n".join([f"head,relation,tail,{name}", *rows]))
    assert labelled(answered(path) if is_question else load_graph(path)) == set(FACTS[::2])


def test_numbered_columns_leave_the_header_and_the_confidence_in_force(refusal, log):
    assert sizes(load_graph(CASES / "primekg_kg.csv", columns="3,1,8")) == (40, 18, 2)
    assert "several types" not in log.text
    load_graph(CASES / "primekg_kg.csv", columns="x_id,relation,y_id")
    assert "several types" in log.text
    assert "--min_confidence=0.507 " in refusal(CASES / "confidence.tsv", columns="1,2,3")
    assert len(read_triples(CASES / "confidence.tsv")) == 40
    assert "needs a column" in refusal(CASES / "two_columns.tsv", min_confidence=0.5)
    assert "first row lacks" in refusal(CASES / "neo4j_rels.csv", columns="start,type,end")


CLEAR = {
    "neptune": ("~id,~from,~to,~label,source", "e{n},{h},{t},{r},web"),
    "neo4j": ("bird:START_ID,type,wood:END_ID,:TYPE,weight:float", "{h},x,{t},{r},{w}"),
    "gephi": ("Source,Target,Type,Id,Label,timeset,Weight", "{h},{t},Directed,{n},{r},,1"),
    "kgtk": ("id,node1,label,node2,node1;label,label;label,node2;label", "{n},{h},{r},{t},a,b,c"),
    "kgx": ("id,subject,predicate,object,relation,negated,provided_by", "{n},{h},{r},{t},RO:1,,x"),
    "dated": ("date,source,target,type,source_type", "2020-01-{n},{h},{t},{r},bird"),
    "scored": ("head,relation,tail,score", "{h},{r},{t},-{w}"),
    "r": ('"head"\t"relation"\t"tail"', '"{m}"\t"{h}"\t"{r}"\t"{t}"'),
    "weighted": ("", "{h},{r},{t},{w}"),
    "markdown": ("| head | relation | tail |\n|---|:--|---|", "| {h} | {r} | {t} |"),
}
EDGE_LISTS = {
    "snap": ("# Directed graph\n# FromNodeId\tToNodeId", "{h}\t{t}"),
    "konect": ("% bip unweighted\n% 28 7 4", "{h} {t}"),
    "weights": ("source,target,weight", "{h},{t},{w}"),
    "gephi": ("Source,Target,Type,Id,Label,Weight", "{h},{t},Undirected,{n},,1"),
    "nodes": ("node1,node2", "{h},{t}"),
    "networkx": ("source,target,key", "{h},{t},0"),
}
AMBIGUOUS = {
    "provenance_first": ("source,drug,relation,target", "web{half},{h},{r},{t}"),
    "provenance_last": ("drug,relation,target,source", "{h},{r},{t},web{half}"),
    "citations": ("source,gene,relation,target", "PMID:{n},{h},{r},{t}"),
    "subject": ("subject,predicate,target,source", "{h},{r},{t},web{half}"),
    "years": ("bird,relation,wood,start,end", "{h},{r},{t},19{half}0,20{half}0"),
    "action": ("source,target,Type,action", "{h},{t},Directed,{r}"),
    "one_type": ("source,target,type,action", "{h},{t},link,{r}"),
    "ids_and_names": ("head_id,head_name,relation,tail_id,tail_name", "{h},a{half},{r},{t},b{half}"),
    "unknown": ("Bird's name,How,Wood,Weight", "{h},{r},{t},{w}"),
    "edge_ids": ("", "edge{n},{h},{r},{t}"),
    "years_bare": ("", "{h},{r},{t},19{n}"),
    "wide": ("Vogel,Art,Wald,Ort", "{h},{r},{t},web"),
    "pandas": (",0,1,2", "{n},{h},{r},{t}"),
    "metadata": ("made,by,me\nhead,relation,tail", "{h},{r},{t}"),
    "two_delimiters": ("", "{h};{r};{t};x,y,z,w"),
    "networkx": ("source,target,key", "{h},{t},{r}"),
    "short_title": ("Exported,today", "{h},{r},{t}"),
}


@pytest.mark.parametrize("name", CLEAR)
def test_a_clear_header_among_other_columns(write, labelled, name):
    assert labelled(load_graph(write("g.csv", table(*CLEAR[name])))) == set(FACTS)


@pytest.mark.parametrize("name", EDGE_LISTS)
def test_an_edge_list(write, labelled, name):
    assert labelled(load_graph(write("g.txt", table(*EDGE_LISTS[name])))) == EDGES


def with_first_flags(path):
    """Answers each question with its first flag; a file may be ambiguous in two ways."""
    reading = {}
    for _ in range(2):
        try:
            return load_graph(path, **reading)
        except UserError as error:
            reading |= next(offered(str(error)))
    return load_graph(path, **reading)


@pytest.mark.parametrize("name", AMBIGUOUS)
def test_an_ambiguous_table_is_a_question(write, labelled, refusal, name):
    path = write("g.csv", table(*AMBIGUOUS[name]))
    assert "give --" in refusal(path)
    assert labelled(with_first_flags(path) if name == "two_delimiters" else answered(path)) == set(FACTS)


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("", "{h},{t},{half}"),
        ("", "{h},{t},"),
        ("", "{n},{h},{t}"),
        ("", "{n},{h},{t},{w}"),
        ("", "{h},{t},{{}}"),
        ("protein1,protein2,combined_score", "{h},{t},9{n}"),
        ("gene_a,gene_b", "{h},{t}"),
    ],
)
def test_an_ambiguous_edge_list_is_a_question(write, labelled, header, template):
    assert labelled(answered(write("g.csv", table(header, template)))) == EDGES


LINKS = [(str(n % 20), "related_to", str(n * n % 23)) for n in range(60)]


@pytest.mark.parametrize(
    ("name", "header", "template"),
    [
        ("times.txt", "", "{h} {t} 16000000{n}"),
        ("dates.csv", "", "p{h},p{t},20{half}0-01-{m}"),
        ("ids.csv", "", "edge{n},p{h},p{t}"),
        ("pandas.csv", ",drug,disease", "{half}{n}7,p{h},p{t}"),
        ("spaces.tsv", "% asym unweighted", "{h} {t}"),
    ],
)
def test_an_edge_list_among_one_kind_of_entity_is_a_question(write, labelled, name, header, template):
    found = labelled(answered(write(name, table(header, template, LINKS))))
    assert {(head.lstrip("p"), relation, tail.lstrip("p")) for head, relation, tail in found} == set(LINKS)


def test_the_names_of_edges_are_not_offered_as_heads(write, labelled):
    path = write("g.csv", table("name,interaction,source,target", "{h} (pp) {t},{r},{h},{t}", LINKS))
    assert labelled(answered(path)) == set(LINKS)


WORDS = st.text("xyz '$é(*", min_size=3, max_size=6).map(str.strip).filter(bool)


@settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=100,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(
    words=st.none() | st.lists(WORDS, min_size=7, max_size=7, unique=True),
    order=st.sampled_from([["{h}", "{r}", "{t}"], ["{h}", "{t}", "{r}"], ["{r}", "{h}", "{t}"]]),
    before=st.lists(st.sampled_from(["{n}", "e{n}"]), max_size=1),
    after=st.lists(st.sampled_from(["{w}", "2020-01-0{half}", "web"]), unique=True),
    delimiter=st.sampled_from(",;\t"),
)
def test_some_flag_of_every_question_reads_the_file(write, labelled, words, order, before, after, delimiter):
    facts = [(f"e{n}x", f"r{n % 2}", f"e{(n * n + 1) % 17}x") for n in range(17)] + [("e1x", "r0", "e3x")]
    facts += [(tail, relation, head) for head, relation, tail in facts]
    columns = before + order + after
    header = delimiter.join(words[: len(columns)]) if words else ""
    path = write("g.txt", table(header, delimiter.join(columns), facts))

    def readings(reading, questions):
        try:
            yield labelled(load_graph(path, **reading))
        except UserError as error:
            flags = list(offered(str(error)))
            for more in flags if questions else ():
                yield from readings(reading | more, questions - 1)

    assert set(facts) in readings({}, 2)


def test_neo4j_ids_in_two_spaces_stay_apart(write, labelled):
    path = write("g.csv", ":START_ID(Bird),:END_ID(Wood),:TYPE\n1,1,in\n2,1,in\n")
    graph = load_graph(path, names=write("n.csv", "birdId:ID(Bird),name,:LABEL\n1,Wren,Bird\n"))
    assert labelled(graph) == {("Bird:1", "in", "Wood:1"), ("Bird:2", "in", "Wood:1")}
    assert graph.entities.names.to_pylist() == ["Wren", None, None]


@pytest.mark.parametrize("cell", ["0.25", "2.5e-1", "0,25"])
def test_a_least_confidence(write, refusal, cell):
    path = write("g.csv", f"head;relation;tail;Confidence\na;r;b;{cell}\nb;r;c;0.5\nc;r;d;1\n")
    assert [len(read_triples(path, min_confidence=least)) for least in (0.25, 0.3)] == [3, 2]
    path.write_text(path.read_text() + "d;r;e;n/a\n")
    assert "line 5: the confidence 'n/a'" in refusal(path, min_confidence=0.3)


@pytest.mark.parametrize(
    ("data", "columns", "names", "label", "name"),
    [
        ("primekg_kg.csv", "3,1,8", "primekg_nodes.csv", "17", "grove5"),
        ("kgx_edges.tsv", None, "kgx_nodes_short_row.tsv", "grove5", "Grove no. 5"),
        ("apoc_all.csv", None, "apoc_all.csv", "17", "grove5"),
        ("ogb_raw", None, "dglke_udd/entities.tsv", "17", "grove5"),
        ("ogb_raw", None, "dglke_udd/entities.dict", "17", "grove5"),
        ("dglke_udd", None, "dglke_udd/entities.tsv", "grove5", "grove5"),
    ],
)
def test_a_table_of_nodes_gives_names(data, columns, names, label, name):
    graph = load_graph(CASES / data, columns=columns, names=CASES / names)
    named = dict(
        zip(graph.entities.labels.to_pylist(), graph.entities.names.drop_null().to_pylist(), strict=True)
    )
    assert (len(named), named[label], graph.relations.names) == (18, name, None)


def test_a_file_of_ids_is_read_as_its_folder_is():
    graph = load_graph(CASES / "dglke_udd")
    assert read_facts(CASES / "dglke_udd/train.txt", known=graph.entities).row(1) == [
        "wren1",
        "nests_in",
        "grove4",
    ]
    assert read_facts(CASES / "dglke_udd/train.txt").row(1) == ["1", "0", "16"]
    facts = read_facts(CASES / "openke_folder/1-n.txt")
    assert (len(facts.table), facts.row(3)[:2]) == (4, ["wren2", "nests_in"])
