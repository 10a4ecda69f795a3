"""A config, checked and turned into typed stages. Nothing below this package sees a config."""

import copy
import math
from collections.abc import Collection

import numpy as np
from ml_collections import ConfigDict

from stranse_jax.errors import UserError
from stranse_jax.experiment.recipes import flatten
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import RELATION
from stranse_jax.scorers import models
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
    if (
        config.batch.update_size
        and not LOSSES[config.loss].sparse
        and config.batch.update_size != config.batch.tile_size
    ):
        raise UserError(
            f"config.batch.update_size leaves out triples without loss, and {config.loss} has none"
        )
    if config.batch.update_size > config.batch.tile_size > 0:
        raise UserError("config.batch.update_size cannot be above config.batch.tile_size")


def with_layout(config: ConfigDict, graph: Graph, platform: str) -> ConfigDict:
    """A copy with the batch sizes that were left open chosen for the graph."""
    counts = np.bincount(graph.train[:, RELATION])
    screened = LOSSES[config.loss].sparse and platform == "cpu"
    layout = choose_layout(counts, config.dim, config.negatives, screened, Layout(**config.batch))
    config = copy.deepcopy(config)
    config.batch.update(vars(layout))
    return config


def describe(config: ConfigDict) -> dict:
    """The scorer of the last stage, as a saved model names it."""
    return {"name": config.model, "options": {"dim": config.dim, "norm": config.norm}}


def plan(config: ConfigDict) -> list[Stage]:
    """The stages in order. Each starts from the parameters of the one before."""
    layout = Layout(**config.batch)

    def stage(number: int, name: str, model: str, own: ConfigDict) -> Stage:
        scorer = models.named(model, **describe(config)["options"])
        learner = Learner(scorer, LOSSES[config.loss], OPTIMIZERS[own.optimizer], layout.update_size)
        hyper = Hyper(own.rate, config.margin, config.bound_weight)
        return Stage(
            name, learner, hyper, layout, own.sampling, config.negatives, own.epochs, (config.seed, number)
        )

    warm_start = [stage(1, "warm_start", "transe", config.warm_start)] if config.warm_start.epochs else []
    return [*warm_start, stage(2, config.model, config.model, config)]
