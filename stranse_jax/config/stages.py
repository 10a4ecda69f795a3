"""A config with nothing open, turned into typed stages. Nothing below this package sees a config."""

import dataclasses
import functools
import sys
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from stranse_jax.description import Builder, build, options_of, scorer_of
from stranse_jax.evidence import weights
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import RELATION
from stranse_jax.scorers import models
from stranse_jax.scorers.base import Scorer
from stranse_jax.training import path_terms, terms
from stranse_jax.training.batches import Corruption, Layout
from stranse_jax.training.clustering import with_clusters
from stranse_jax.training.hyper import Hyper
from stranse_jax.training.layout import widest_update
from stranse_jax.training.loop import Stage
from stranse_jax.training.losses import LOSSES
from stranse_jax.training.objective import Objective
from stranse_jax.training.optimizers import OPTIMIZERS, SCHEDULES
from stranse_jax.training.update import Learner

PARTS: dict[str, tuple[Builder, ...]] = {
    "ctransr": (models.transr,),
    "tatec": (models.two_way, models.three_way),
}
"""The models that some of a model's parameters are first trained as, one after another."""

_HANDOVERS = {"ctransr": with_clusters}


def describe(config: ConfigDict) -> dict[str, Any]:
    """The scorer of the last stage, as a saved model names it."""
    builder = config.scorer or models.MODELS[config.model]
    options = options_of(builder, {"dim": config.dim, "norm": config.norm}, config.options.to_dict())
    added = {
        "custom": config.scorer is not None,
        "reciprocal": config.reciprocal,
        "evidence": [kind for kind in weights.KINDS if config.evidence[kind]],
    }
    free = {} if config.constrained else {"constrained": False}
    return {"name": config.model, "options": options, **free, **{name: x for name, x in added.items() if x}}


def last_scorer(config: ConfigDict, graph: Graph) -> Scorer:
    return scorer_of(describe(config), graph, config.scorer)


def warm_scorer(config: ConfigDict) -> Scorer:
    return build(models.transe, config.constrained, dim=config.dim, norm=config.norm)


def corruption(config: ConfigDict, own: ConfigDict) -> Corruption:
    if config.loss == "full_softmax":  # Every entity once, whatever negatives the recipe has.
        return Corruption(own.sampling, 0, uniform=sys.maxsize, mask=config.shared.mask)
    return Corruption(own.sampling, config.negatives, config.own_negative, **config.shared)


def plan(config: ConfigDict, graph: Graph) -> list[Stage]:
    """The stages in order. Each starts from the parameters of the one before."""
    scorer, handover = last_scorer(config, graph), _HANDOVERS.get(config.model)
    stages = []
    if config.warm_start.epochs:
        stages.append(_stage(config, config.warm_start, "warm_start", warm_scorer(config), 1))
    for number, part in enumerate(PARTS.get(config.model, ()) if config.pretrain_epochs else (), 3):
        stage = _stage(config, config, part.__name__, _part_of(scorer, _part(config, part, scorer)), number)
        stages.append(dataclasses.replace(stage, epochs=config.pretrain_epochs, handover=handover))
    last = _stage(config, config, config.model, scorer, 2, _terms(config))
    schedule = _schedule(config.schedule, config.horizon)
    stages.append(dataclasses.replace(last, schedule=schedule, handover=handover))
    widest = widest_update(np.bincount(graph.train[:, RELATION]))
    return [dataclasses.replace(x, learner=dataclasses.replace(x.learner, widest=widest)) for x in stages]


def _stage(
    config: ConfigDict,
    own: ConfigDict,
    name: str,
    scorer: Scorer,
    number: int,
    added: tuple[terms.Term, ...] = (),
) -> Stage:
    """`own` has the settings that the warm start has apart."""
    objective = Objective(scorer, LOSSES[config.loss], corruption(config, own), added, config.squared)
    hyper = Hyper(
        own.rate,
        config.margin,
        config.bound_weight,
        matrix_rate=own.get("matrix_rate") or own.rate,
        evidence_rate=config.evidence.rate,
        temperature=config.temperature,
        own_weight=config.own_weight,
        scale=None if config.scale == 1 else config.scale,
        terms={term.name: config.terms[term.name] for term in added},
        **{name: config[name] or None for name in ("l2", "n3", "dropout", "pull")},
    )
    learner = Learner(objective, OPTIMIZERS[own.optimizer], own.batch.update_size)
    return Stage(
        name, learner, hyper, Layout(**own.batch), own.epochs, (config.seed, number), config.reciprocal
    )


@functools.cache
def _schedule(name: str, horizon: int) -> Callable[[int], float]:
    """As one compiled function. Otherwise each of its operations would be compiled."""
    return jax.jit(SCHEDULES[name](horizon))


def _terms(config: ConfigDict) -> tuple[terms.Term, ...]:
    prediction = terms.relation_prediction(config.terms.relation_negatives)
    every = (prediction, path_terms.PATH_MARGIN, path_terms.PATH_DISTANCE, path_terms.DISTANCE)
    return tuple(term for term in every if config.terms[term.name])


def _part(config: ConfigDict, part: Builder, whole: Scorer) -> Scorer:
    dim = whole.params["entity"]["entity_three_way" if part is models.three_way else "entity"].shape[0]
    return build(part, config.constrained, **options_of(part, {"dim": dim, "norm": config.norm}, {}))


@functools.cache
def _part_of(whole: Scorer, part: Scorer) -> Scorer:
    """The part, carrying the whole's other parameters along unchanged. Evidence waits for the whole."""
    own = {name for declared in part.params.values() for name in declared}
    entity, *others = (
        {
            name: dataclasses.replace(param, frozen=True)
            for name, param in declared.items()
            if name not in own and not weights.is_used([name])
        }
        for declared in whole.params.values()
    )
    return part.declaring(entity, {name: param for declared in others for name, param in declared.items()})
