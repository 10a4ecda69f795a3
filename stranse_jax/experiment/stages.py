"""A config, checked and turned into typed stages. Nothing below this package sees a config."""

import copy
import math
from collections.abc import Collection
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from stranse_jax.errors import UserError
from stranse_jax.experiment.recipes import flatten
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import RELATION
from stranse_jax.scorers import models
from stranse_jax.scorers.base import Scorer
from stranse_jax.training.batches import HEAD_RATES, Layout
from stranse_jax.training.layout import choose_layout
from stranse_jax.training.loop import Stage
from stranse_jax.training.losses import LOSSES
from stranse_jax.training.objective import Hyper
from stranse_jax.training.optimizers import OPTIMIZERS
from stranse_jax.training.update import Learner

# These hold for a setting of that name at any depth. Every other number must be zero or more.
_CHOICES: dict[str, Collection[object]] = {
    "model": models.MODELS,
    "norm": (1, 2),
    "loss": LOSSES,
    "optimizer": OPTIMIZERS,
    "sampling": HEAD_RATES,
    "keep": ("best", "last"),
}
_POSITIVE = ("dim", "negatives", "rate", "validate_every")


def check(config: ConfigDict) -> None:
    """Refuses settings, and combinations of them, that make no sense."""
    for path, value in flatten(config).items():
        name = path.rpartition(".")[2]
        if name in _CHOICES and value not in _CHOICES[name]:
            raise UserError(
                f"config.{path} must be one of {', '.join(map(str, _CHOICES[name]))}, not {value!r}"
            )
        if not isinstance(value, str) and not (0 <= value < math.inf and (value or name not in _POSITIVE)):
            raise UserError(
                f"config.{path} must be {'above 0' if name in _POSITIVE else '0 or more'}, not {value}"
            )
    if config.loss != "softmax" and not config.margin:
        raise UserError(
            f"config.loss={config.loss} needs a config.margin above 0, or all vectors collapse into one"
        )
    if not (config.epochs or config.warm_start.epochs or config.start_from):
        raise UserError("config.epochs and config.warm_start.epochs are both 0, so nothing would be trained")
    for prefix, own in ("config", config), ("config.warm_start", config.warm_start):
        if own.batch.update_size > own.batch.tile_size > 0:
            raise UserError(f"{prefix}.batch.update_size cannot be above {prefix}.batch.tile_size")
        if own.batch.update_size not in (0, own.batch.tile_size) and not LOSSES[config.loss].sparse:
            raise UserError(
                f"{prefix}.batch.update_size leaves out triples without loss, and {config.loss} has none"
            )


def with_layout(config: ConfigDict, graph: Graph) -> ConfigDict:
    """A copy with the batch sizes that were left open chosen for the graph."""
    config, counts = copy.deepcopy(config), np.bincount(graph.train[:, RELATION])
    sparse = LOSSES[config.loss].sparse
    for scorer, own in _parts(config).values():
        own.batch.update(vars(choose_layout(scorer, counts, config.negatives, sparse, Layout(**own.batch))))
    return config


def last_layout(config: ConfigDict, graph: Graph) -> Layout:
    """The batches of the last stage, by which a run's use of the CPU is decided."""
    return Layout(**with_layout(config, graph).batch)


def describe(config: ConfigDict) -> dict[str, Any]:
    """The scorer of the last stage, as a saved model names it."""
    return {"name": config.model, "options": {"dim": config.dim, "norm": config.norm}}


def plan(config: ConfigDict) -> list[Stage]:
    """The stages in order. Each starts from the parameters of the one before."""
    return [
        Stage(
            name,
            Learner(scorer, LOSSES[config.loss], OPTIMIZERS[own.optimizer], own.batch.update_size),
            Hyper(own.rate, config.margin, config.bound_weight),
            Layout(**own.batch),
            own.sampling,
            config.negatives,
            own.epochs,
            seed=(config.seed, number),
        )
        for number, (name, (scorer, own)) in enumerate(_parts(config).items(), 1)
        if own.epochs or own is config
    ]


def _parts(config: ConfigDict) -> dict[str, tuple[Scorer, ConfigDict]]:
    """Each stage that a config can have: its scorer, and the settings that are its own."""
    options = describe(config)["options"]
    return {
        "warm_start": (models.named("transe", **options), config.warm_start),
        config.model: (models.named(config.model, **options), config),
    }
