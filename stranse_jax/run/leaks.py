"""The facts that a run's starting vectors have already been trained on. They must not be held out."""

import dataclasses
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stranse_jax.errors import UserError
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import among, distinct
from stranse_jax.graph.relabel import label_ids, translated
from stranse_jax.io.formats import authors, checksums, trained_facts, word2vec
from stranse_jax.model import storage
from stranse_jax.overwriting import checksum
from stranse_jax.progress import log


class _Learnt(NamedTuple):
    """What a source was trained on.

    Attributes:
        triples: In the new graph's ids, with −1 for a label that it lacks.
        is_certain: Whether stranse_jax wrote them down. Otherwise they only lie beside the vectors.
    """

    triples: np.ndarray
    is_certain: bool = True


def without_leaks(source: str, graph: Graph, *, drop_old_facts: bool = False) -> Graph:
    """The graph, with any held-out triple that the source was trained on moved to train.

    Args:
        source: `config.start_from`. Empty for none.
        drop_old_facts: Go on even if the graph lacks over half of the facts that the source was trained on.
    """
    if not source or not (path := Path(source).expanduser()).exists():
        return graph
    learnt = _learnt(path, graph)
    if (learnt is None or not learnt.is_certain) and len(graph.splits["valid"]) + len(graph.splits["test"]):
        log.warning(
            "what the vectors of %s were trained on is unknown; if that includes facts of valid or test, "
            "the held-out figures will be too good",
            path,
        )
    if learnt is None:
        return graph
    triples, splits = learnt.triples[(learnt.triples >= 0).all(axis=1)], dict(graph.splits)
    absent = len(learnt.triples) - np.count_nonzero(among(triples, graph.known()))
    if learnt.is_certain and not drop_old_facts and 2 * absent > len(learnt.triples):
        raise UserError(
            f"the data lacks {absent:,} of the {len(learnt.triples):,} facts that {path} was trained on, "
            "and the new model would not know them; `stranse update` adds new facts to a model. "
            "Or give the old facts with the new, or add --config.drop_old_facts"
        )
    triples = graph.mirrored(triples)
    for split in "valid", "test":
        if (leaks := among(splits[split], triples)).any():
            log.warning(
                "%s was trained on %d of the %d %s triples, so those move to train",
                *(path, leaks.sum(), len(leaks), split),
            )
            splits["train"] = distinct(np.concatenate([splits["train"], splits[split][leaks]]))
            splits[split] = splits[split][~leaks]
    return dataclasses.replace(graph, splits=splits)


def _learnt(path: Path, graph: Graph) -> _Learnt | None:
    if storage.find(path):
        old = storage.read(path).graph
        ids = label_ids(old.entities.labels, graph.entities), label_ids(old.relations.labels, graph.relations)
        return _Learnt(translated(old.train, *ids))
    if vectors := authors.find(path):
        facts = vectors.with_name(authors.TRAIN)
        if facts.is_file():
            recorded = checksums.recorded(facts.parent).get(facts.name)
            return _Learnt(trained_facts.read(facts, graph), recorded == checksum(facts))
    elif path.is_file() and (facts := word2vec.companion(path)).is_file():
        return _Learnt(trained_facts.read(facts, graph))
    return None
