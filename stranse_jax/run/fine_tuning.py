"""Training a model on for a little while, so that it learns some new facts and keeps the old ones."""

import dataclasses
import math

import numpy as np
from ml_collections import ConfigDict

from stranse_jax.config import stages
from stranse_jax.evidence.weights import PATH_WEIGHT
from stranse_jax.model.model import Model
from stranse_jax.progress import log
from stranse_jax.run import path_fit
from stranse_jax.run.trainer import train_briefly

_LEAST_EPOCHS, _LEAST_RATE = 0.05, 0.3
"""For very few new facts, as shares of the run's own."""

_NEW_SHARE, _MOST_COPIES = 0.15, 6


def fine_tuned(model: Model, config: ConfigDict, is_new: np.ndarray, changes: int) -> Model:
    """The model after a few epochs over all of train, in which each new fact stands several times.

    Epochs and rates grow with the share of train that `changes` are, up to those of the run. An adaptive
    optimiser with no history would begin with steps that undo what the model knows, so it gets one epoch at
    a rate of zero first.

    Args:
        is_new: Whether each training triple is.
    """
    assert model.placement
    graph, share = model.graph, min(changes / len(is_new), 1)
    epochs = math.ceil(model.training["epoch"] * min(_LEAST_EPOCHS + 1.5 * share, 1))
    idle, rate = (0, 1.0) if config.optimizer == "sgd" else (1, min(_LEAST_RATE + 1.5 * share, 1))
    stage = dataclasses.replace(
        stages.plan(config, graph)[-1],
        epochs=idle + epochs,
        schedule=lambda done: 0.0 if done < idle else rate * (1 - (done - idle + 0.5) / epochs),
        seed=(config.seed, len(is_new), changes),
        handover=None,
    )
    copies = int(np.clip(_NEW_SHARE / share, 1, _MOST_COPIES)) if share else 1
    replayed = {**graph.splits, "train": graph.train.repeat(np.where(is_new, copies, 1), axis=0)}
    log.info("training on for %d epochs", stage.epochs)
    params = train_briefly(
        [stage], dataclasses.replace(graph, splits=replayed), model.placement, model.params
    )
    if config.evidence.paths:
        params = path_fit.with_rules(model.fitted.having(params), config, graph)
        params = path_fit.with_weight(params, float(model.params["shared"][PATH_WEIGHT]))
    return dataclasses.replace(model, params=params)
