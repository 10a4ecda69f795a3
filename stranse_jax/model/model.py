"""A trained model with its labels and known facts. What it can be asked is in the files beside this one."""

import copy
import dataclasses
import functools
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from stranse_jax.description import Builder, Description, in_words, scorer_of
from stranse_jax.errors import Diverged, UserError
from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.evaluation.metrics import Metrics
from stranse_jax.evaluation.predictor import EmbeddingPredictor, Predictor
from stranse_jax.evidence.weights import PATH_WEIGHT
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.graph.graph import NO_TRIPLES, Graph
from stranse_jax.graph.keys import HEAD, RELATION, TAIL
from stranse_jax.graph.vocabulary import Vocabulary
from stranse_jax.model import (
    assessment,
    explanations,
    export,
    given_facts,
    pattern_queries,
    queries,
    scoring,
    storage,
)
from stranse_jax.model.backtest import Backtest
from stranse_jax.model.calibration import Calibration
from stranse_jax.model.feedback import NO_VERDICTS, Verdicts
from stranse_jax.model.query_features import QueryFeatures
from stranse_jax.parallel.placement import Placement, on_one_device
from stranse_jax.rules.reranker import Reranker
from stranse_jax.scorers.base import Params, Scorer

if TYPE_CHECKING:
    from stranse_jax.rules.book import RuleBook
    from stranse_jax.rules.reasons import Explainer


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A trained model with its labels and known facts. A higher score means a more plausible triple.

    Attributes:
        description: The scorer: its "name", its "options", and whatever is added to it.
        params: Its arrays, which must be finite and of the right shapes.
        calibration: Absent where there were too few validation triples.
        training: Notes on where the parameters came from, such as their epoch.
        custom: The function that makes the scorer, if that is not built in.
        placement: The devices that rank, if not the one that holds the parameters.
        backtest: What its suggestions for validation queries showed. Models of format 2 have none.
        reranker: The network that reorders the embedding's best answers by rules, if the model has one.
        verdicts: The reviewed suggestions that move its probabilities.
        settings: The config that it was trained with, as JSON, if that is known.
    """

    description: Description
    params: Params
    graph: Graph
    calibration: Calibration | None = None
    training: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    custom: Builder | None = None
    placement: Placement | None = None
    backtest: Backtest | None = None
    reranker: Reranker | None = None
    verdicts: Verdicts = NO_VERDICTS
    settings: Mapping[str, Any] | None = None

    predict = queries.predict
    predict_many = queries.predict_many
    query = pattern_queries.query
    with_facts = given_facts.with_facts
    neighbours = queries.neighbours
    explain = explanations.explain
    best_rules = explanations.best_rules
    score = scoring.score
    assess = assessment.assess
    export = export.export
    save = storage.save

    def __post_init__(self) -> None:
        copies = {"relation": 2 if self.description.get("reciprocal") else 1}
        for kind, params in self.scorer.params.items():
            words = {"entity": self.graph.entities, "shared": None}.get(kind, self.graph.relations)
            if odd := params.keys() ^ self.params.get(kind, {}).keys():
                raise UserError(f"the scorer and the arrays differ in the {kind} parameter {min(odd)!r}")
            for name, param in params.items():
                _check(name, np.asarray(self.params[kind][name]), param.shape, words, copies.get(kind, 1))
        object.__setattr__(self, "params", on_one_device(self.params))

    def __repr__(self) -> str:
        sizes = f"{len(self.graph.entities):,} entities and {len(self.graph.relations):,} relations"
        return f"<model of {sizes}: {self.in_words()}>"

    def evaluate(self, split: str = "test", **options: Any) -> Metrics:
        """The figures of `assess`, which takes the same arguments and also has each triple's ranks."""
        return self.assess(split, **options).metrics

    def update(self, data: Any, workdir: str | os.PathLike[str] | None = None, **options: Any) -> "Model":
        """A new model that knows these facts too; see `stranse_jax.update`. This one stays as it is."""
        from stranse_jax.run.update import update

        return update(self, data, workdir, **options)

    def annotated(self, **fields: Any) -> Self:
        """A copy with another `calibration`, `backtest`, `verdicts` or `training`. It keeps its indices."""
        other = copy.copy(self)
        vars(other).update(fields)
        return other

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
        if self.reranker is None:
            return self.embedding
        from stranse_jax.rules.reranked import Reranked

        return Reranked(self.fitted, self.reranker, self.rules)

    @functools.cached_property
    def rules(self) -> "RuleBook":
        """The index of train, with the reranker's rules. Without one, rules are mined when asked for."""
        from stranse_jax.rules.book import RuleBook

        return RuleBook.of(self.graph, self.reranker)

    @functools.cached_property
    def explainer(self) -> "Explainer":
        from stranse_jax.rules.reasons import Explainer

        return Explainer(self.rules, self.graph, self.entity_vectors())

    def in_words(self) -> str:
        """The model's name, with whatever else has a part in its scores."""
        has_paths = float(self.params.get("shared", {}).get(PATH_WEIGHT, 0)) != 0
        kinds = [kind for kind in self.description.get("evidence", ()) if kind != "paths" or has_paths]
        return in_words({**self.description, "evidence": kinds}) + (
            ", reranked by rules" if self.reranker else ""
        )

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
    def trained_entities(self) -> np.ndarray:
        """The ids of the entities that are in a training triple."""
        return np.flatnonzero(self.is_trained["entity"]).astype(np.int32)

    @functools.cached_property
    def query_features(self) -> QueryFeatures:
        return QueryFeatures(self.graph)

    @functools.cached_property
    def has_loops(self) -> np.ndarray:
        """Whether each relation is known to join some entity to itself."""
        loops = [each[each[:, HEAD] == each[:, TAIL], RELATION] for each in self.graph.splits.values()]
        return np.bincount(np.concatenate(loops), minlength=len(self.graph.relations)) > 0


def load(folder: str | os.PathLike[str], config: Any = None) -> Model:
    """Opens a saved model, or the model of a run folder.

    Args:
        config: For a scorer that is not built in: its function, or the config or config file that sets it.
    """
    if config is not None and not callable(config):
        from stranse_jax.config.recipes import get_config

        config = get_config(config).scorer
    return storage.load(Model, folder, config)


def _check(
    name: str, table: np.ndarray, shape: tuple[int, ...], words: Vocabulary | None, copies: int
) -> None:
    if table.shape != (shape := shape if words is None else (copies * len(words), *shape)):
        raise UserError(f"the parameter {name!r} has shape {table.shape}, not {shape}")
    if not (finite := np.isfinite(table)).all():
        where = ""
        if words is not None:
            bad = np.flatnonzero(~finite.reshape(len(table), -1).all(axis=1))
            label = words.labels[bad[0] % len(words)].as_py()
            where = f" in {len(bad):,} of {len(table):,} rows, such as that of {label!r}"
        raise Diverged(f"the parameter {name!r} is not finite{where}")
