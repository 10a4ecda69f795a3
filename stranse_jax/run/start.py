"""Starting a run from other vectors, matched by label."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path

import jax
import numpy as np

from stranse_jax.errors import UserError
from stranse_jax.evidence import weights
from stranse_jax.graph.arrow import positions
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.relabel import label_ids
from stranse_jax.io.formats import authors, word2vec, word_means
from stranse_jax.io.formats.escaping import as_spelt_in
from stranse_jax.model import storage
from stranse_jax.parallel.tables import length
from stranse_jax.progress import log
from stranse_jax.run.without_test import WithoutTest
from stranse_jax.scorers.base import Params, Scorer
from stranse_jax.scorers.comparisons import distance
from stranse_jax.scorers.reciprocal import join_inverses, split_inverses
from stranse_jax.training.stage import Stage


@dataclasses.dataclass(frozen=True)
class _Source:
    """Another model's tables.

    Attributes:
        rows: For "entity" and "relation", the row in those tables of each id of the new graph, or −1.
        norm: That of its distance, if known.
    """

    path: Path
    tables: Mapping[str, Mapping[str, np.ndarray]]
    rows: Mapping[str, np.ndarray]
    norm: int | None = None


def starting_params(source: str, stages: Sequence[Stage], graph: Graph) -> Params | None:
    """Whole tables for the first stage: the source's rows where a label matches, and else fresh ones.

    Args:
        source: A run or a saved model, a word2vec or GloVe file, or the authors' files. Empty for none.
    """
    if not source:
        return None
    first, last = stages[0].scorer, stages[-1].scorer
    found = _read(Path(source).expanduser(), first, graph)
    _check_tables(found, first, last)
    _report(found, last, graph)
    params, reciprocal = stages[0].fresh(graph), stages[0].reciprocal
    if "inverse" in found.tables and not reciprocal:
        log.warning("%s has reciprocal relations, which this model lacks, so they are left out", found.path)
    for name in found.tables.get("shared", {}).keys() & params.get("shared", {}).keys():
        params["shared"][name] = jax.numpy.array(found.tables["shared"][name])
    return _with_rows(params, found, first, reciprocal)


def with_hidden_rows(params: Params, source: str, scorer: Scorer, seen: WithoutTest) -> Params:
    """A widened model's parameters, with the source's rows for the labels that training has not seen."""
    if not (source and seen.hides_labels and Path(source).expanduser().exists()):
        return params
    found = _read(Path(source).expanduser(), scorer, seen.whole)
    for kind, ids in ("entity", seen.entities), ("relation", seen.relations):
        if kind in found.rows:
            found.rows[kind][ids] = -1
    return _with_rows(params, found, scorer, length(params["relation"]) > len(seen.whole.relations))


def _with_rows(params: Params, source: _Source, scorer: Scorer, reciprocal: bool) -> Params:
    """The parameters with the source's rows where a label matches, within the scorer's constraints."""
    params = split_inverses(params, reciprocal)
    for kind in (source.tables.keys() & params.keys()) - {"shared"}:
        group = "entity" if kind == "entity" else "relation"
        ids = np.flatnonzero(source.rows[group] >= 0)
        for name in source.tables[kind].keys() & params[kind].keys():
            rows = jax.vmap(scorer.params[group][name].project)(
                source.tables[kind][name][source.rows[group][ids]]
            )
            params[kind][name] = jax.numpy.asarray(params[kind][name]).at[ids].set(rows)
    return join_inverses(params)


def _read(path: Path, scorer: Scorer, graph: Graph) -> _Source:
    if not path.exists():
        raise UserError(f"--config.start_from={path}: no such file or folder")
    if storage.find(path):
        return _from_model(path, graph)
    if vectors := authors.find(path):
        return _from_authors(vectors, graph)
    if path.is_file():
        return _from_words(path, scorer, graph)
    raise UserError(f"--config.start_from={path} holds no saved model, *{authors.OUTPUT} or {authors.INIT}")


def _from_model(path: Path, graph: Graph) -> _Source:
    """Graph evidence is left out: its weights go by the ids of the old graph."""
    (index, params, old), rows = storage.read(path), {}
    if not any(np.any(table) for table in params["entity"].values()):
        raise UserError(f"--config.start_from={path}: {index['scorer']['name']} has no vectors to start from")
    for kind, theirs, ours, is_trained in (
        ("entity", old.entities, graph.entities, old.trained_entities()),
        ("relation", old.relations, graph.relations, old.trained_relations()),
    ):
        found = label_ids(ours.labels, theirs)
        rows[kind] = np.where(is_trained[found], found, -1)
    tables = {
        kind: {name: np.asarray(x) for name, x in arrays.items() if name not in weights.NAMES}
        for kind, arrays in params.items()
    }
    return _Source(path, tables, rows, index["scorer"]["options"].get("norm"))


def _from_authors(path: Path, graph: Graph) -> _Source:
    labels, tables = authors.read(path)
    rows = {
        words.kind: positions(as_spelt_in(labels[words.kind], words.labels), labels[words.kind])
        for words in (graph.entities, graph.relations)
    }
    return _Source(path, tables, rows, authors.norm(path))


def _from_words(path: Path, scorer: Scorer, graph: Graph) -> _Source:
    """One factor brings all vectors into the unit ball. Projecting each would change their distances."""
    file, name = word2vec.open_vectors(path), scorer.main
    _check_shape(path, "entity", name, (file.size,), scorer)
    ids, vectors = word_means.entity_vectors(file, graph.entities)
    longest = np.sqrt(np.square(vectors, dtype=float).sum(axis=1).max(initial=1))
    rows = np.full(len(graph.entities), -1)
    rows[ids] = np.arange(len(ids))
    return _Source(path, {"entity": {name: vectors / float(longest)}}, {"entity": rows})


def _check_tables(source: _Source, first: Scorer, last: Scorer) -> None:
    for kind in sorted(source.tables.keys() - {"inverse"}):
        for name, table in sorted(source.tables[kind].items(), key=lambda x: (x[0] != first.main, x[0])):
            if name in first.params.get(kind, {}):
                _check_shape(source.path, kind, name, table.shape[kind != "shared" :], first)
            elif name in last.params.get(kind, {}):
                raise UserError(
                    f"{source.path} has {name}, which the warm start would throw away; "
                    "add --config.warm_start.epochs=0"
                )
            else:
                log.warning("%s has %s, which this model lacks, so it is left out", source.path, name)


def _check_shape(path: Path, kind: str, name: str, given: tuple[int, ...], scorer: Scorer) -> None:
    if given == (param := scorer.params[kind][name]).shape:
        return
    sizes = [" × ".join(map(str, shape)) for shape in (given, param.shape)]
    advice = "the model's options as they were for that one"
    if (kind, name) == ("entity", scorer.main) and len(given) == len(param.shape) == 1:
        # A complex vector has two numbers for each of its `dim` coordinates.
        dim, rest = divmod(given[0], param.shape[0] // len(param.squares(jax.numpy.zeros(param.shape))))
        advice = "a model with real vectors" if rest else f"--config.dim={dim}"
    raise UserError(f"{path} has {name} rows of size {sizes[0]}, not {sizes[1]}; set {advice}")


def _report(source: _Source, scorer: Scorer, graph: Graph) -> None:
    counts = {kind: np.count_nonzero(rows >= 0) for kind, rows in source.rows.items()}
    if not any(counts.values()):
        example = graph.entities.labels[0].as_py()
        raise UserError(f"{source.path} has a vector for none of the graph's labels, such as {example!r}")
    log.info(
        "starting from %s: %d of %d entities and %d of %d relations matched",
        *(
            source.path,
            counts["entity"],
            len(graph.entities),
            counts.get("relation", 0),
            len(graph.relations),
        ),
    )
    if source.norm and scorer.compare == distance(3 - source.norm):
        log.warning(
            "%s was trained in the other norm; to keep it, set --config.norm=%d", source.path, source.norm
        )
