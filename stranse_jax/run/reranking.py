"""Giving a trained model its reranker, where validation shows that one helps."""

import dataclasses
import math

import numpy as np
from ml_collections import ConfigDict

from stranse_jax.config import stages
from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.evidence.weights import PATH_WEIGHT
from stranse_jax.graph.graph import Graph
from stranse_jax.model.model import Model
from stranse_jax.parallel import hosts
from stranse_jax.parallel.placement import Placement, on_one_device
from stranse_jax.rules import fitting
from stranse_jax.run import path_fit
from stranse_jax.run.trainer import train_briefly
from stranse_jax.training.stage import Stage

_STAND_IN_SHARE = 0.2
"""The share of the run's epochs that a stand-in gets."""


def with_reranker(model: Model, config: ConfigDict, placement: Placement) -> Model:
    """The model, with a reranker or as it was.

    The reranker must learn from facts that the embedding has not seen. So each slice of train has a stand-in:
    the same recipe, briefly trained without the slice. It ignores `start_from`, which may have seen that.
    """
    *early, last = stages.plan(config, model.graph)
    plan = [*(_hurried(stage, stage.epochs) for stage in early), _hurried(last, model.training["epoch"])]

    def embed(rest: Graph) -> Fitted:
        fitted = Fitted.of(model.scorer, on_one_device(train_briefly(plan, rest, placement)), rest)
        if config.evidence.paths:
            weight = float(model.params["shared"][PATH_WEIGHT])
            fitted = fitted.having(path_fit.with_weight(path_fit.with_rules(fitted, config, rest), weight))
        return fitted

    reranker = fitting.fit(model.fitted, model.graph, embed, config.rerank_direct_links)
    is_agreed = hosts.gathered(np.array(reranker is not None)).all()
    return dataclasses.replace(model, reranker=reranker) if is_agreed else model


def _hurried(stage: Stage, epochs: int) -> Stage:
    """A stage that passes through the rates of its first `epochs` in a share of them."""
    fewer = math.ceil(_STAND_IN_SHARE * epochs)
    return dataclasses.replace(
        stage, epochs=fewer, schedule=lambda done: stage.schedule(done * epochs // fewer)
    )
