"""What a trained model consists of."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from stranse_jax.description import Builder, Description, in_words, scorer_of
from stranse_jax.errors import UserError
from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.evaluation.predictor import EmbeddingPredictor, Predictor
from stranse_jax.evidence.weights import PATH_WEIGHT
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.graph.graph import NO_TRIPLES, Graph
from stranse_jax.graph.keys import HEAD, RELATION, TAIL
from stranse_jax.graph.vocabulary import Vocabulary
from stranse_jax.parallel.placement import Placement, on_one_device
from stranse_jax.scorers.base import Params, Scorer


@dataclasses.dataclass(frozen=True)
class Calibration:
    """What scores mean, as learnt from validation triples. The lists go by relation.

    Attributes:
        slope, intercepts: A triple's probability is `σ(slope · score + intercepts[relation])`.
        thresholds: A triple is classed as true from this score up.
        negatives: Where the false triples came from: "given" in the data, or "sampled".
    """

    slope: float
    intercepts: list[float]
    thresholds: list[float]
    negatives: str


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Trained:
    """Finite parameters of the right shapes, with the graph that they belong to.

    Attributes:
        description: The scorer: its "name", its "options", and whatever is added to it.
        calibration: Absent where there were too few validation triples.
        training: Notes on where the parameters came from, such as their epoch.
        custom: The function that makes the scorer, if that is not built in.
        placement: The devices that rank, if not the one that holds the parameters.
    """

    description: Description
    params: Params
    graph: Graph
    calibration: Calibration | None = None
    training: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    custom: Builder | None = None
    placement: Placement | None = None

    def __post_init__(self) -> None:
        declared = dict(self.scorer.params)
        if self.description.get("reciprocal"):
            declared["inverse"] = declared["relation"]
        for kind, params in declared.items():
            words = {"entity": self.graph.entities, "shared": None}.get(kind, self.graph.relations)
            if odd := params.keys() ^ self.params.get(kind, {}).keys():
                raise UserError(f"the scorer and the arrays differ in the {kind} parameter {min(odd)!r}")
            for name, param in params.items():
                _check(name, np.asarray(self.params[kind][name]), param.shape, words)
        object.__setattr__(self, "params", on_one_device(self.params))

    def __repr__(self) -> str:
        sizes = f"{len(self.graph.entities):,} entities and {len(self.graph.relations):,} relations"
        return f"<model of {sizes}: {self.in_words()}>"

    @property
    def scorer(self) -> Scorer:
        return scorer_of(self.description, self.graph, self.custom)

    @functools.cached_property
    def fitted(self) -> Fitted:
        return Fitted.of(self.scorer, self.params, self.graph, self.placement)

    @functools.cached_property
    def embedding(self) -> Predictor:
        """Ranks, scores and answers by the scorer alone."""
        return EmbeddingPredictor(self.fitted)

    @functools.cached_property
    def predictor(self) -> Predictor:
        """What every rank, score and answer comes from."""
        return self.embedding

    def in_words(self) -> str:
        """The model's name, with whatever else has a part in its scores."""
        has_paths = float(self.params.get("shared", {}).get(PATH_WEIGHT, 0)) != 0
        kinds = [kind for kind in self.description.get("evidence", ()) if kind != "paths" or has_paths]
        return in_words({**self.description, "evidence": kinds})

    def entity_vectors(self) -> np.ndarray:
        """A vector for each entity: its parameter `entity`, or else the first that the scorer declares."""
        table = np.asarray(self.params["entity"][self.scorer.main])
        return table.reshape(len(table), -1)

    @functools.cached_property
    def known(self) -> list[Answers]:
        """The true triples of every split, for each `Side`."""
        return [Answers(self.graph.known(), side, len(self.graph.entities)) for side in Side]

    @functools.cached_property
    def known_false(self) -> list[Answers]:
        """The triples that the data marks false, and nowhere true, for each `Side`."""
        false = np.concatenate([NO_TRIPLES, *self.graph.false.values()])
        false = false[~self.known[Side.TAIL].has(false)]
        return [Answers(false, side, len(self.graph.entities)) for side in Side]

    @functools.cached_property
    def is_trained(self) -> dict[str, np.ndarray]:
        """Whether each "entity" and each "relation" is in a training triple."""
        return {"entity": self.graph.trained_entities(), "relation": self.graph.trained_relations()}

    @functools.cached_property
    def has_loops(self) -> np.ndarray:
        """Whether each relation is known to join some entity to itself."""
        loops = [each[each[:, HEAD] == each[:, TAIL], RELATION] for each in self.graph.splits.values()]
        return np.bincount(np.concatenate(loops), minlength=len(self.graph.relations)) > 0


def _check(name: str, table: np.ndarray, shape: tuple[int, ...], words: Vocabulary | None) -> None:
    if table.shape != (shape := shape if words is None else (len(words), *shape)):
        raise UserError(f"the parameter {name!r} has shape {table.shape}, not {shape}")
    if not (finite := np.isfinite(table)).all():
        where = ""
        if words is not None:
            bad = np.flatnonzero(~finite.reshape(len(table), -1).all(axis=1))
            where = (
                f" in {len(bad):,} of {len(table):,} rows, such as that of {words.labels[bad[0]].as_py()!r}"
            )
        raise UserError(f"the parameter {name!r} is not finite{where}")
