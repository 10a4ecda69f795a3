"""What a trained model consists of."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from stranse_jax.errors import UserError
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import HEAD, RELATION, TAIL
from stranse_jax.scorers import models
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
        description: The scorer: its "name" and its "options".
        calibration: Absent where there were too few validation triples.
        training: Notes on where the parameters came from, such as their epoch.
    """

    description: Mapping[str, Any]
    params: Params
    graph: Graph
    calibration: Calibration | None = None
    training: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        for kind, vocabulary in ("entity", self.graph.entities), ("relation", self.graph.relations):
            for name, param in self.scorer.params[kind].items():
                table = np.asarray(self.params[kind][name])
                if table.shape != (shape := (len(vocabulary), *param.shape)):
                    raise UserError(f"the parameter {name!r} has shape {table.shape}, not {shape}")
                if len(bad := np.flatnonzero(~np.isfinite(table).reshape(len(table), -1).all(axis=1))):
                    raise UserError(
                        f"the parameter {name!r} is not finite in {len(bad):,} of {len(table):,} rows, "
                        f"such as that of {vocabulary.labels[bad[0]].as_py()!r}"
                    )
        object.__setattr__(self, "params", jax.device_put(self.params))

    def __repr__(self) -> str:
        sizes = f"{len(self.graph.entities):,} entities and {len(self.graph.relations):,} relations"
        return f"<{self.description['name']} model of {sizes}>"

    @property
    def scorer(self) -> Scorer:
        return models.named(self.description["name"], **self.description["options"])

    @functools.cached_property
    def known(self) -> list[Answers]:
        """The true triples of every split, for each `Side`."""
        return [Answers(self.graph.known(), side, len(self.graph.entities)) for side in Side]

    @functools.cached_property
    def is_trained(self) -> dict[str, np.ndarray]:
        """Whether each "entity" and each "relation" is in a training triple."""
        return {"entity": self.graph.trained_entities(), "relation": self.graph.trained_relations()}

    @functools.cached_property
    def has_loops(self) -> np.ndarray:
        """Whether each relation is known to join some entity to itself."""
        known = self.graph.known()
        return (
            np.bincount(
                known[known[:, HEAD] == known[:, TAIL], RELATION], minlength=len(self.graph.relations)
            )
            > 0
        )
