"""How good a model is on held-out triples."""

import dataclasses
from typing import Any

import numpy as np
import pyarrow as pa

from stranse_jax.errors import UserError
from stranse_jax.evaluation import baselines
from stranse_jax.evaluation.metrics import Metrics, summarise
from stranse_jax.evaluation.ranks import Candidates, Ranks
from stranse_jax.evaluation.ranks import sample as sample_of
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.graph.graph import NO_TRIPLES, SPLITS, Graph
from stranse_jax.graph.keys import RELATION
from stranse_jax.graph.vocabulary import UNKNOWN
from stranse_jax.io.header_synonyms import ROLES
from stranse_jax.io.read import read_facts
from stranse_jax.model import calibration, labels
from stranse_jax.model import candidates as candidate_sets
from stranse_jax.model.trained import Trained
from stranse_jax.progress import log
from stranse_jax.tiling import groups


@dataclasses.dataclass(frozen=True, eq=False)
class Assessment:
    """The outcome of ranking some triples.

    Attributes:
        metrics: What `metrics.json` holds for one split.
        ranks: The "raw" and the "filtered" ones.
    """

    metrics: Metrics
    model: Trained
    triples: np.ndarray
    ranks: dict[str, Ranks]

    def table(self) -> pa.Table:
        """A row for each true triple: its labels, its score, and its rank as head and as tail."""
        ranks = {
            f"{side.name.lower()}_rank{suffix}": self.ranks[protocol].mean[:, side]
            for protocol, suffix in (("filtered", ""), ("raw", "_raw"))
            for side in Side
        }
        described = labels.describe(self.model.graph, self.triples)
        scores = self.model.predictor.score_triples(self.triples)
        return pa.table({**{role: described[role] for role in ROLES}, "score": scores, **ranks})


def assess(
    model: Trained,
    split: str = "test",
    *,
    triples: Any = None,
    candidates: Any = None,
    types: Any = None,
    sample: int = 0,
    columns: str | None = None,
    encoding: str = "utf-8",
) -> Assessment:
    """Ranks a split, or else the `triples` of a file or table, which then count as known facts too.

    Each answer is ranked among all entities, or among those that `candidates` and `types` allow. With a
    `sample` above 0, only that many true triples are ranked, and "sampled_from" says of how many.
    """
    if sample < 0:
        raise UserError(f"sample must be 0 or more, not {sample}")
    graph = model.graph
    if triples is None:
        true, false = _split(graph, split)
        known = model.known
    else:
        true, false = _read(graph, triples, columns, encoding)
        known = [Answers(np.concatenate([graph.known(), true]), side, len(graph.entities)) for side in Side]
    allowed = candidate_sets.choose(graph, candidates, types, encoding)
    every, true = true, sample_of(true, sample)
    is_limited = candidates is not None or types is not None
    ranks = model.predictor.rank(true, known, allowed if is_limited else None)
    metrics = summarise(ranks, true, graph) | ({"sampled_from": len(every)} if len(true) < len(every) else {})
    if is_limited:
        metrics["answers_outside_candidates"] = _outside(true, allowed)
    popularity = baselines.popularity_ranks(graph.train, true, known, allowed)
    metrics["baselines"] = baselines.compare(ranks["filtered"], popularity)
    if len(false) and model.calibration is not None:
        metrics["classification"] = _classification(model, every, false)
    return Assessment(metrics, model, true, ranks)


def _outside(triples: np.ndarray, allowed: Candidates) -> int:
    """Such answers are ranked among the candidates all the same, though `predict` would never give them."""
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


def _read(graph: Graph, source: Any, columns: str | None, encoding: str) -> tuple[np.ndarray, np.ndarray]:
    """The true triples and the false ones. An unknown label is an error: leaving it out would flatter."""
    facts = read_facts(source, columns, encoding)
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


def _classification(model: Trained, true: np.ndarray, false: np.ndarray) -> Metrics:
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
