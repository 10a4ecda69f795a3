"""Whatever stands for a graph becomes a `Graph`."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from stranse_jax.errors import UserError
from stranse_jax.graph.graph import NO_TRIPLES, SPLITS, Graph
from stranse_jax.graph.index import index_tables
from stranse_jax.graph.inspection import format_counts, split_counts
from stranse_jax.graph.keys import among, distinct
from stranse_jax.graph.names import with_folder_names, with_names
from stranse_jax.graph.spelling import lookalikes
from stranse_jax.graph.split import check_shares, split_graph
from stranse_jax.graph.vocabulary import Vocabulary
from stranse_jax.io.datasets import locate
from stranse_jax.io.facts import Facts, check_threshold_was_used, table_facts
from stranse_jax.io.folders import STEMS, read_folder
from stranse_jax.io.misread_checks import check_columns, check_header
from stranse_jax.io.options import ReadOptions
from stranse_jax.io.read import read_facts
from stranse_jax.io.table import is_path
from stranse_jax.progress import log


def load_graph(
    data: Any,
    *,
    names: Any = None,
    seed: int = 0,
    valid_share: float = 0.1,
    test_share: float = 0.1,
    **reading: Any,
) -> Graph:
    """Reads a graph, and splits it if it has neither valid nor test.

    Args:
        data: A data set's name, a folder, a file, a `Graph`, a data frame, an array, a list of rows, or a
            mapping from "train", "valid" and "test" to files or tables.
        names: A file or table of labels and readable names, for entities and relations.
        seed: Decides the split.
        valid_share: The share of the triples that the split holds out for validation.
        test_share: The share that it holds out for the test.
        **reading: How to read the files: `columns`, `encoding` and the other fields of `ReadOptions`.

    >>> graph = load_graph({"train": [("a", "likes", "b")], "test": [("b", "likes", "a")]})
    >>> graph.entities.labels.to_pylist(), graph.splits["test"].tolist()
    (['a', 'b'], [[1, 0, 0]])
    """
    options = ReadOptions(**reading)
    check_shares(valid_share, test_share)
    if isinstance(data, Graph):
        return with_names(data, names, options.encoding)
    source = locate(data) if is_path(data) else data
    sources = _read(source, options)
    check_threshold_was_used([facts for _, facts in sources], options)
    graph, unsplit = _indexed(sources, options), all(split == "train" for split, _ in sources)
    del sources  # the text is most of the memory
    pa.default_memory_pool().release_unused()
    if unsplit:
        graph = split_graph(graph, seed, valid_share, test_share)
    _report(graph)
    if isinstance(source, Path) and source.is_dir():
        graph = with_folder_names(graph, source, options.encoding)
    return with_names(graph, names, options.encoding)


def _read(source: Any, options: ReadOptions) -> list[tuple[str, Facts]]:
    if isinstance(source, Path) and source.is_dir():
        return read_folder(source, options)
    if not isinstance(source, Mapping):
        return [("train", read_facts(source, **dataclasses.asdict(options)))]
    given = [(split, key) for split, stems in STEMS.items() for key in stems if key in source]
    if "train" not in source or len(dict(given)) != len(source):
        raise UserError(f"a mapping needs the key train and may have valid and test; found {list(source)}")
    return [(split, table_facts(source[key], options, name=key)) for split, key in given]


def _indexed(sources: list[tuple[str, Facts]], options: ReadOptions) -> Graph:
    """Train is the first source. A split has its true triples in one source, and false ones in any."""
    for _, facts in sources:
        facts.log()
    train = sources[0][1]
    if not train.truth().any():
        raise UserError(f"{train.origin.name}: no true triples")
    for _, facts in sources:
        if facts.places and ("relation" in facts.places) != ("relation" in train.places):
            raise facts.origin.error(
                0, f"of this file and {train.origin.name}, only one has a column of relations"
            )
    entities, relations, parts = index_tables([facts.table for _, facts in sources])
    check_header(train, parts[0], options)
    check_columns(train)
    return assembled(sources, entities, relations, parts)


def assembled(
    sources: list[tuple[str, Facts]], entities: Vocabulary, relations: Vocabulary, parts: list[np.ndarray]
) -> Graph:
    """The graph of some sources, given what `index_tables` made of them."""
    rows = [
        (split, *_true_and_false(split, facts, part))
        for (split, facts), part in zip(sources, parts, strict=True)
    ]
    true = {split: found for split, found, _ in rows if len(found)}
    false = {split: [found for of, _, found in rows if of == split and len(found)] for split in SPLITS}
    return Graph(
        entities,
        relations,
        {split: true.get(split, NO_TRIPLES) for split in SPLITS},
        {split: distinct(np.concatenate(found)) for split, found in false.items() if found},
    )


def _true_and_false(split: str, facts: Facts, triples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct triples of each kind."""
    truth = facts.truth()
    true, false = distinct(triples if truth.all() else triples[truth]), distinct(triples[~truth])
    if repeats := len(triples) - len(true) - len(false):
        log.info("%s: dropped %s repeated rows", facts.origin.name, f"{repeats:,}")
    if len(both := false[among(false, true)]):
        _contradiction(split, facts, (triples == both[0]).all(axis=1), truth)
    return true, false


def _contradiction(split: str, facts: Facts, rows: np.ndarray, truth: np.ndarray) -> None:
    """Published test sets, WN11's for one, contradict themselves; they stay as they are, with a warning."""
    true, false = int((rows & truth).argmax()), int((rows & ~truth).argmax())
    error = facts.origin.error(false, f"{facts.row(false)} is false here and true on {facts.origin.at(true)}")
    if split == "train":
        raise error
    log.warning("%s; both are kept", error)


def _warn_of_lookalikes(words: Vocabulary) -> None:
    first = lookalikes(words.labels)
    if len(repeats := np.flatnonzero(first != np.arange(len(words)))):
        pair = [words.labels[int(place)].as_py() for place in (first[repeats[0]], repeats[0])]
        log.warning(
            "%r and %r look alike, but labels are exact text, so they stay apart (%s such %s labels)",
            *pair,
            f"{len(repeats):,}",
            words.kind,
        )


def _report(graph: Graph) -> None:
    _warn_of_lookalikes(graph.entities)
    _warn_of_lookalikes(graph.relations)
    splits = "; ".join(f"{split}: {format_counts(split_counts(graph, split))}" for split in SPLITS)
    unseen = np.count_nonzero(~graph.trained_entities())
    entities = f"{len(graph.entities):,} entities" + (f" ({unseen:,} not in train)" if unseen else "")
    log.info("%s, %s relations; %s", entities, f"{len(graph.relations):,}", splits)
