"""What to know about a graph before training on it."""

from typing import Any

import numpy as np

from stranse_jax.graph.graph import SPLITS, Graph
from stranse_jax.graph.keys import HEAD, RELATION, TAIL, among, distinct
from stranse_jax.graph.leakage import KINDS, LEAKY, leaks, overlaps
from stranse_jax.graph.statistics import CATEGORIES, categories
from stranse_jax.graph.undirected import likely_undirected
from stranse_jax.io.options import flag, in_one_line

FLAGGED = 0.1
_SHOWN = 5


def inspect_graph(graph: Graph) -> dict[str, Any]:
    """Counts, degrees, categories, unseen entities and leakage, ready for JSON."""
    triples = distinct(graph.known())
    return {
        "entities": len(graph.entities),
        "relations": len(graph.relations),
        "triples": len(triples),
        "splits": {split: split_counts(graph, split) for split in SPLITS},
        "unseen": {
            "entities": int((~graph.trained_entities()).sum()),
            "relations": int((~graph.trained_relations()).sum()),
        },
        "degrees": _degrees(triples, len(graph.entities)),
        "categories": _categories(graph, triples),
        "leakage": _leakage(graph, triples),
        "likely_undirected": [graph.relations.labels[x].as_py() for x in likely_undirected(triples)],
    }


def split_counts(graph: Graph, split: str) -> dict[str, int]:
    """A split's triples and false triples; if it is held out, also those that train cannot serve or has."""
    triples = graph.splits[split]
    counts = {"triples": len(triples), "false": len(graph.false.get(split, ()))}
    if split == "train":
        return counts
    entities, relations = graph.trained_entities(), graph.trained_relations()
    return counts | {
        "with_unseen_entity": int((~entities[triples[:, [HEAD, TAIL]]]).any(axis=1).sum()),
        "with_unseen_relation": int((~relations[triples[:, RELATION]]).sum()),
        "also_in_train": int(among(triples, graph.train).sum()),
    }


def _degrees(triples: np.ndarray, n_entities: int) -> dict[str, float]:
    degrees = np.bincount(triples[:, [HEAD, TAIL]].ravel(), minlength=n_entities)
    return {
        "min": int(degrees.min()),
        "median": float(np.median(degrees)),
        "mean": float(degrees.mean()),
        "max": int(degrees.max()),
        "entities_with_one_triple": int((degrees == 1).sum()),
    }


def _categories(graph: Graph, triples: np.ndarray) -> dict[str, dict[str, int]]:
    category = categories(graph)
    members = {
        "relations": category,
        "triples": category[triples[:, RELATION]],
        "test_triples": category[graph.splits["test"][:, RELATION]],
    }
    return {
        name: {what: int((ids == number).sum()) for what, ids in members.items()}
        for number, name in enumerate(CATEGORIES)
    }


def _leakage(graph: Graph, triples: np.ndarray) -> dict[str, Any]:
    """A symmetric relation is a pattern to learn and no flaw of the data, so it is counted apart."""
    test, labels = graph.splits["test"], graph.relations.labels.to_pylist()
    found = overlaps(triples, len(labels))
    masks = leaks(test, graph.train, found, len(labels)) | {"in_train": among(test, graph.train)}
    shares = {kind: float(mask.sum() / max(len(test), 1)) for kind, mask in masks.items()}
    leaking = float((masks["duplicate"] | masks["inverse"] | masks["in_train"]).sum() / max(len(test), 1))
    return {
        "flagged": leaking >= FLAGGED,
        "test_share": leaking,
        "test_share_by_kind": shares,
        "threshold": LEAKY,
        "relations": {kind: len({each.relation for each in found if each.kind == kind}) for kind in KINDS},
        "overlaps": [
            {**vars(each), "relation": labels[each.relation], "other": labels[each.other]} for each in found
        ],
    }


def format_inspection(report: dict[str, Any]) -> str:
    """The result of `inspect_graph` as a few lines of text."""
    degrees, unseen = report["degrees"], report["unseen"]
    lines = [
        "{entities:,} entities, {relations:,} relations, {triples:,} distinct true triples".format(**report),
        *(f"  {split:<6}{format_counts(counts)}" for split, counts in report["splits"].items()),
        "Not in train: {entities:,} entities, {relations:,} relations".format(**unseen),
        "Triples per entity: min {min:,}, median {median:g}, mean {mean:.1f}, max {max:,}; "
        "{entities_with_one_triple:,} entities have only one".format(**degrees),
        "Category  relations     triples  test triples",
        *(
            "  {:<7}{relations:>10,}{triples:>12,}{test_triples:>14,}".format(name, **counts)
            for name, counts in report["categories"].items()
        ),
        *_leakage_lines(report["leakage"]),
    ]
    if labels := report["likely_undirected"]:
        more = f", and {len(labels) - _SHOWN:,} more" if labels[_SHOWN:] else ""
        lines += [
            f"These relations look undirected, and lack some reverse facts{more}. If they are, train with",
            f"  {flag('config.undirected', in_one_line(labels[:_SHOWN]))}",
        ]
    return "\n".join(lines)


def format_counts(counts: dict[str, int]) -> str:
    """The result of `split_counts` in words, without its zeros."""
    return ", ".join(
        f"{n:,} {what.replace('_', ' ')}" for what, n in counts.items() if n or what == "triples"
    )


def _leakage_lines(leakage: dict[str, Any]) -> list[str]:
    shares = leakage["test_share_by_kind"]
    verdict = "; test figures will overstate what a model has learnt" if leakage["flagged"] else ""
    lines = [f"Leakage: {leakage['test_share']:.1%} of test triples can be read off train{verdict}"]
    for kind in KINDS:
        apart = " (not counted above)" if kind == "symmetric" else ""
        relations = leakage["relations"][kind]
        lines.append(f"  {kind} relations: {relations:,}, giving away {shares[kind]:.1%} of test{apart}")
        found = [each for each in leakage["overlaps"] if each["kind"] == kind != "symmetric"]
        lines += [
            "    {relation} ~ {other} ({share:.0%} of its pairs)".format(**each) for each in found[:_SHOWN]
        ]
    return lines
