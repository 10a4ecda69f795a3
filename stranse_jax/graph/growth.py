"""A graph that gains and loses facts. Every fact that stays keeps its split."""

import dataclasses
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from stranse_jax.errors import UserError
from stranse_jax.graph.graph import NO_TRIPLES, SPLITS, Graph
from stranse_jax.graph.keys import among, distinct
from stranse_jax.graph.relabel import label_ids, translated, with_labels
from stranse_jax.graph.split import Shares, split_additions, split_false
from stranse_jax.graph.undirected import with_undirected
from stranse_jax.io.facts import Facts
from stranse_jax.io.header_synonyms import ROLES


class Statements(NamedTuple):
    """What a table says, in the ids of a graph that has its labels too, and no more facts than before."""

    graph: Graph
    true: np.ndarray
    false: np.ndarray


def statements(graph: Graph, facts: Facts) -> Statements:
    """The distinct rows of a table, by label or by name. Those of undirected relations stand both ways."""
    if not len(table := facts.table):
        raise UserError(f"{facts.origin.name}: no facts")
    ends = pa.chunked_array([*table["head"].chunks, *table["tail"].chunks])
    graph = with_labels(graph, ends, table["relation"])
    words = graph.entities, graph.relations, graph.entities
    triples = np.stack([x.ids(table[role]) for x, role in zip(words, ROLES, strict=True)], 1).astype(np.int32)
    truth = facts.truth()
    true, false = graph.mirrored(triples[truth]), graph.mirrored(triples[~truth])
    facts.origin.refuse(
        ~truth & among(triples, true), lambda row: f"{facts.row(row)} is false here and true in another row"
    )
    return Statements(graph, true, false)


def restated(graph: Graph, true: np.ndarray, false: np.ndarray) -> Graph:
    """The graph with these triples in train, as true and as false, whatever it said of them before."""
    stated, parts = np.concatenate([true, false]), []
    for splits, added in (graph.splits, true), (graph.false, false):
        kept = {split: old[~among(old, stated)] for split, old in splits.items()}
        parts.append({**kept, "train": distinct(np.concatenate([kept.get("train", NO_TRIPLES), added]))})
    if not len(parts[0]["train"]):
        raise UserError("every training fact is marked false, so nothing would be left to learn from")
    return dataclasses.replace(graph, splits=parts[0], false={k: x for k, x in parts[1].items() if len(x)})


def grown(said: Statements, shares: Shares) -> Graph:
    """The graph with the false triples as rejections, and the new facts dealt to its splits.

    A fact that was marked false goes to train, since an earlier model may have learnt it.
    """
    graph = said.graph
    new = said.true[~among(said.true, graph.known())]
    is_back = among(new, np.concatenate([NO_TRIPLES, *graph.false.values()]))
    return split_additions(restated(graph, new[is_back], said.false), new[~is_back], shares)


def with_knowledge_of(graph: Graph, old: Graph) -> Graph:
    """The graph with the undirected relations of `old`, and with its rejections unless it says otherwise."""
    ids = label_ids(old.entities.labels, graph.entities), label_ids(old.relations.labels, graph.relations)
    for relation in ids[1][old.is_undirected & (ids[1] >= 0)]:
        graph = with_undirected(graph, graph.relations.labels[relation].as_py())
    rejected = translated(old.false.get("train", NO_TRIPLES), *ids)
    rejected = graph.mirrored(rejected[rejected.min(axis=1) >= 0])
    rejected = rejected[~among(rejected, np.concatenate([graph.known(), *graph.false.values()]))]
    return restated(graph, NO_TRIPLES, rejected) if len(rejected) else graph


def with_split_of(graph: Graph, old: Graph, shares: Shares) -> Graph:
    """The graph's triples, each in the split that `old` has it in. Those that `old` lacks are dealt anew."""
    graph = graph.merged()
    ids = label_ids(old.entities.labels, graph.entities), label_ids(old.relations.labels, graph.relations)

    def carried(triples: np.ndarray) -> np.ndarray:
        found = translated(triples, *ids)
        return graph.mirrored(found[(found >= 0).all(axis=1)])

    true, false, splits, marked = graph.train, graph.false.get("train", NO_TRIPLES), {}, {}
    for split in SPLITS:
        facts, denied = carried(old.splits[split]), carried(old.false.get(split, NO_TRIPLES))
        is_fact = among(true, np.concatenate([facts, denied]) if split == "train" else facts)
        is_denied = among(false, np.concatenate([facts, denied]) if split == "train" else denied)
        splits[split], true = true[is_fact], true[~is_fact]
        marked[split], false = false[is_denied], false[~is_denied]
    for split, dealt in split_false(graph, false, shares).items():
        marked[split] = distinct(np.concatenate([marked[split], dealt]))
    kept = dataclasses.replace(graph, splits=splits, false={k: x for k, x in marked.items() if len(x)})
    return split_additions(kept, true, shares)
