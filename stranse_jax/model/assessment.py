"""How good a model is on held-out triples."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from stranse_jax.errors import UserError
from stranse_jax.evaluation import baselines, fixed_negatives
from stranse_jax.evaluation.fixed_negatives import rank_among
from stranse_jax.evaluation.metrics import Metrics, group_figures, summarise
from stranse_jax.evaluation.predictor import Predictor
from stranse_jax.evaluation.ranks import Candidates, Ranks, everyone
from stranse_jax.evaluation.ranks import sample as sample_of
from stranse_jax.evaluation.relation_verdicts import relation_verdicts
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.graph.graph import NO_TRIPLES, SPLITS, Graph
from stranse_jax.graph.keys import RELATION, among
from stranse_jax.graph.vocabulary import UNKNOWN
from stranse_jax.io.header_synonyms import ROLES
from stranse_jax.io.options import ReadOptions
from stranse_jax.io.read import read_facts
from stranse_jax.model import calibration, labels
from stranse_jax.model import candidates as candidate_sets
from stranse_jax.model.negatives import read_negatives
from stranse_jax.progress import log
from stranse_jax.tiling import groups

if TYPE_CHECKING:
    from stranse_jax.model.model import Model


@dataclasses.dataclass(frozen=True, eq=False)
class Assessment:
    """The outcome of ranking some triples.

    Attributes:
        metrics: What `metrics.json` holds for one split.
        ranks: The "raw" and the "filtered" ones, for every one of `triples`.
        in_train: For triples that the user gave, which of them are training facts.
    """

    metrics: Metrics
    model: Model
    triples: np.ndarray
    ranks: dict[str, Ranks]
    in_train: np.ndarray | None = None

    def table(self) -> pa.Table:
        """A row for each true triple: its labels, its score, and its rank as head and as tail."""
        ranks = {
            f"{side.name.lower()}_rank{suffix}": self.ranks[protocol].mean[:, side]
            for protocol, suffix in (("filtered", ""), ("raw", "_raw"))
            for side in Side
        }
        described = labels.describe(self.model.graph, self.triples)
        scores = self.model.predictor.score_triples(self.triples)
        marks = {} if self.in_train is None else {"in_train": self.in_train}
        return pa.table({**{role: described[role] for role in ROLES}, "score": scores, **ranks, **marks})


def assess(
    model: Model,
    split: str = "test",
    *,
    triples: Any = None,
    negatives: Any = None,
    candidates: Any = None,
    types: Any = None,
    sample: int = 0,
    **reading: Any,
) -> Assessment:
    """Ranks the head and the tail of each true triple of a split, among all entities.

    Args:
        triples: A file or table to rank in place of a split. Its triples count as known facts too. Those that
            train has are kept out of the figures, and have their own under "training_facts".
        negatives: Triples to rank in place of a split, each with its own rivals; see `read_negatives`.
        candidates, types: Narrow the rivals, as `candidates.choose` describes.
        sample: If above 0, only that many triples are ranked, and "sampled_from" says of how many.
        reading: How to read the files: the fields of `ReadOptions`.
    """
    if sample < 0:
        raise UserError(f"sample must be 0 or more, not {sample}")
    graph, false, encoding = model.graph, NO_TRIPLES, ReadOptions(**reading).encoding
    is_limited = candidates is not None or types is not None
    if negatives is not None:
        if triples is not None or is_limited:
            raise UserError(
                "negatives come with their own triples and rivals; give no triples, candidates or types"
            )
        true, rivals = read_negatives(graph, negatives)
    elif triples is not None:
        true, false = _read(graph, triples, reading)
    else:
        true, false = _split(graph, split)
    is_given = triples is not None or negatives is not None
    in_train = among(true, graph.train) if is_given else np.zeros(len(true), bool)
    rows = sample_of(np.arange(len(true)), sample)

    if negatives is not None:
        ranked = _among_negatives(model, true[rows], [each[rows] for each in rivals])
    else:
        known = _known_with(graph, true) if is_given else model.known
        allowed = candidate_sets.choose(graph, candidates, types, encoding)
        ranked = _among_entities(model, true[rows], known, allowed if is_limited else None)

    held_out = true[~in_train]
    metrics = _figures(graph, ranked.only(~in_train[rows]), held_out)
    if in_train[rows].any():
        metrics["training_facts"] = group_figures(ranked.only(in_train[rows]).model)
    if is_limited:
        metrics["answers_outside_candidates"] = _outside(ranked.triples, allowed)
    if len(false) and len(held_out) and model.calibration is not None:
        metrics["classification"] = _classification(model, held_out, false)
    return Assessment(metrics, model, ranked.triples, ranked.model, in_train[rows] if is_given else None)


class _Ranked(NamedTuple):
    """Triples with their ranks: by protocol for the model and its embedding, by name for baselines."""

    triples: np.ndarray
    model: dict[str, Ranks]
    embedding_alone: dict[str, Ranks]
    baselines: dict[str, Ranks]

    def only(self, rows: np.ndarray) -> _Ranked:
        def some(ranks: dict[str, Ranks]) -> dict[str, Ranks]:
            return {key: Ranks(x.above[rows], x.tied[rows], x.rivals[rows]) for key, x in ranks.items()}

        return _Ranked(self.triples[rows], *map(some, (self.model, self.embedding_alone, self.baselines)))


def _among_entities(
    model: Model, triples: np.ndarray, known: list[Answers], candidates: Candidates | None
) -> _Ranked:
    graph, is_reranked = model.graph, model.predictor is not model.embedding
    return _Ranked(
        triples,
        model.predictor.rank(triples, known, candidates),
        model.embedding.rank(triples, known, candidates) if is_reranked else {},
        baselines.rank(graph.train, triples, known, candidates or everyone(len(graph.entities))),
    )


def _among_negatives(model: Model, triples: np.ndarray, negatives: list[np.ndarray]) -> _Ranked:
    """The negatives were chosen to be false, so nothing is filtered: both protocols have the same ranks."""

    def both(predictor: Predictor) -> dict[str, Ranks]:
        return dict.fromkeys(("raw", "filtered"), rank_among(predictor.score_triples, triples, negatives))

    counts = {"popularity": fixed_negatives.by_popularity, "degree": fixed_negatives.by_degree}
    train, entities = model.graph.train, len(model.graph.entities)
    return _Ranked(
        triples,
        both(model.predictor),
        both(model.embedding) if model.predictor is not model.embedding else {},
        {name: rank_among(count(train, entities), triples, negatives) for name, count in counts.items()},
    )


def _figures(graph: Graph, ranked: _Ranked, held_out: np.ndarray) -> Metrics:
    """The figures of the ranked triples, which are `held_out` or a sample of them."""
    if not len(ranked.triples):
        return {"triples": 0}
    metrics, filtered = summarise(ranked.model, ranked.triples, graph), ranked.model["filtered"]
    if len(ranked.triples) < len(held_out):
        metrics["sampled_from"] = len(held_out)
    if ranked.embedding_alone:
        metrics["embedding_alone"] = group_figures(ranked.embedding_alone)
    metrics["baselines"] = baselines.compare(filtered, **ranked.baselines)
    verdicts = relation_verdicts(graph.train, held_out, ranked.triples, filtered, ranked.baselines)
    for relation, verdict in verdicts.items():
        metrics["by_relation"][graph.relations.labels[relation].as_py()]["suggestions"] = verdict
    return metrics


def _known_with(graph: Graph, triples: np.ndarray) -> list[Answers]:
    return [Answers(np.concatenate([graph.known(), triples]), side, len(graph.entities)) for side in Side]


def _outside(triples: np.ndarray, allowed: Candidates) -> int:
    """Counts the true answers that are no candidates. They are ranked, though `predict` never gives them."""
    count = sum(
        np.isin(triples[rows, side.answer], allowed(relation, side), invert=True).sum()
        for relation, rows in groups(triples[:, RELATION])
        for side in Side
    )
    if count:
        log.warning(
            "%d of %d true answers are no candidates, and are ranked as if they were", count, 2 * len(triples)
        )
    return int(count)


def _split(graph: Graph, split: str) -> tuple[np.ndarray, np.ndarray]:
    if split not in SPLITS:
        raise UserError(f"the split must be one of {', '.join(SPLITS)}, not {split!r}")
    if not len(graph.splits[split]):
        raise UserError(f"the model has no {split} triples; give some with --triples")
    return graph.splits[split], graph.false.get(split, NO_TRIPLES)


def _read(graph: Graph, source: Any, reading: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """The true triples and the false ones. An unknown label is an error: leaving it out would flatter."""
    facts = read_facts(source, known=graph.entities, **reading)
    facts.log()
    vocabularies = [labels.vocabulary(graph, column) for column in range(len(ROLES))]
    ids = np.stack([words.ids(facts.table[role]) for words, role in zip(vocabularies, ROLES, strict=True)], 1)
    for row, column in np.argwhere(ids == UNKNOWN)[:1].tolist():
        try:
            vocabularies[column].id(facts.row(row)[column])
        except UserError as error:
            raise facts.origin.error(row, str(error)) from None
    truth = facts.truth()
    if not truth.any():
        raise UserError(f"{facts.origin.name}: no true triples to rank")
    return ids[truth], ids[~truth]


def _classification(model: Model, true: np.ndarray, false: np.ndarray) -> Metrics:
    assert model.calibration is not None
    triples, truth = np.concatenate([true, false]), np.arange(len(true) + len(false)) < len(true)
    arguments = (model.calibration, triples[:, RELATION], model.predictor.score_triples(triples))
    predicted = calibration.verdicts(*arguments)
    return {
        "triples": len(triples),
        "accuracy": float(np.mean(predicted == truth)),
        "f1": float(2 * np.sum(predicted & truth) / (predicted.sum() + truth.sum())),
        "brier": float(np.mean((calibration.probabilities(*arguments) - truth) ** 2)),
    }
