"""A config with nothing open, turned into typed stages. Nothing below this package sees a config."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from stranse_jax.config import own_functions
from stranse_jax.description import build, options_of, scorer_of
from stranse_jax.evidence import weights
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import RELATION
from stranse_jax.scorers import constraints, contract, models
from stranse_jax.scorers.base import Scorer
from stranse_jax.scorers.models import MODELS, NamedModel
from stranse_jax.training import path_terms, terms
from stranse_jax.training.batches import Corruption, Layout
from stranse_jax.training.hyper import Hyper
from stranse_jax.training.layout import max_triples_per_update
from stranse_jax.training.learner import Learner
from stranse_jax.training.losses import LOSSES, Loss
from stranse_jax.training.objective import Objective
from stranse_jax.training.optimizers import OPTIMIZERS, SCHEDULES
from stranse_jax.training.stage import Stage

_WARM_START, _LAST, _FIRST_PART = 1, 2, 3
"""With the run's seed, a stage's number decides its random choices."""


def plan(config: ConfigDict, graph: Graph) -> list[Stage]:
    """The stages in order. Each starts from the parameters of the one before."""
    model, scorer, stages = named_model(config), last_scorer(config, graph), []
    stage = functools.partial(_stage, config, graph)
    if config.warm_start.epochs:
        stages.append(stage(config.warm_start, "warm_start", warm_scorer(config), _WARM_START))
    for number, (part, sized_by) in enumerate(model.parts if config.pretrain_epochs else (), _FIRST_PART):
        common = {"dim": scorer.params["entity"][sized_by].shape[0], "norm": config.norm}
        alone = build(part, config.constrained, **options_of(part, common, {}))
        early = stage(config, part.__name__, _carrying(alone, scorer), number)
        stages.append(dataclasses.replace(early, epochs=config.pretrain_epochs, handover=model.handover))
    last = stage(config, config.model, scorer, _LAST, _terms(config))
    own_functions.check(config, last)
    if config.scorer:
        contract.check_fast_form(build(config.scorer, config.constrained, **describe(config)["options"]))
    schedule = _schedule(config.schedule, config.horizon)
    return [*stages, dataclasses.replace(last, schedule=schedule, handover=model.handover)]


def describe(config: ConfigDict) -> dict[str, Any]:
    """The scorer of the last stage, as a saved model names it."""
    common = {"dim": config.dim, "norm": config.norm}
    options = options_of(named_model(config).build, common, config.options.to_dict())
    added = {
        "custom": config.scorer is not None,
        "reciprocal": config.reciprocal,
        "evidence": [kind for kind in weights.KINDS if config.evidence[kind]],
    }
    free = {} if config.constrained else {"constrained": False}
    return {"name": config.model, "options": options, **free, **{name: x for name, x in added.items() if x}}


def named_model(config: ConfigDict) -> NamedModel:
    """The record of the config's model. A user's scorer gets one with nothing special."""
    return NamedModel(config.scorer) if config.scorer else MODELS[config.model]


def last_scorer(config: ConfigDict, graph: Graph) -> Scorer:
    """The scorer of the model that is saved, with its evidence."""
    return scorer_of(describe(config), graph, config.scorer)


def warm_scorer(config: ConfigDict) -> Scorer:
    """The TransE that a warm start trains."""
    return build(models.transe, config.constrained, dim=config.dim, norm=config.norm)


def loss(config: ConfigDict) -> Loss:
    """The config's loss, whether it is a name, a function or already a record."""
    if isinstance(config.loss, str):
        return LOSSES[config.loss]
    return config.loss if isinstance(config.loss, Loss) else Loss(config.loss)


def corruption(config: ConfigDict, stage_config: ConfigDict) -> Corruption:
    """The negatives of a stage. `stage_config` is `config.warm_start`, or else the config itself."""
    if config.loss == "full_softmax":  # Every entity once, whatever negatives the recipe has.
        return Corruption(stage_config.sampling, 0, mask=config.shared.mask, all_entities=True)
    drawn = stage_config.sampling, config.negatives, config.own_negative
    return Corruption(*drawn, **config.shared, sampler=config.sampler or None)


def batch_layout(config: ConfigDict, stage_config: ConfigDict) -> Layout:
    """The shape of a stage's batches, with zeros for the sizes that are open."""
    return Layout(**{**stage_config.batch, "platform": config.batch.platform})


def _stage(
    config: ConfigDict,
    graph: Graph,
    stage_config: ConfigDict,
    name: str,
    scorer: Scorer,
    number: int,
    added: tuple[terms.Term, ...] = (),
) -> Stage:
    scorer = _with_constraint(scorer, config.constraint) if config.constraint else scorer
    penalty = (number == _LAST and config.penalty) or None  # It may read parameters that only this stage has.
    objective = Objective(
        scorer, loss(config), corruption(config, stage_config), added, config.squared, penalty
    )
    hyper = Hyper(
        stage_config.rate,
        config.margin,
        config.bound_weight,
        matrix_rate=stage_config.get("matrix_rate") or stage_config.rate,
        relation_rate=stage_config.get("relation_rate") or None,
        evidence_rate=config.evidence.rate,
        temperature=config.temperature,
        own_weight=config.own_weight,
        scale=None if config.scale == 1 else config.scale,
        terms={term.name: config.terms[term.name] for term in added},
        extra={name: float(value) for name, value in config.extra.items()},
        **{name: config[name] or None for name in ("l2", "n3", "dropout", "pull")},
    )
    optimizer, layout = stage_config.optimizer, batch_layout(config, stage_config)
    optimizer = OPTIMIZERS[optimizer] if isinstance(optimizer, str) else optimizer
    learner = Learner(objective, optimizer, bfloat16=config.bfloat16)
    if layout.is_screened:
        widest = max_triples_per_update(np.bincount(graph.train[:, RELATION]))
        learner = dataclasses.replace(learner, update_size=layout.update_size, max_triples_per_update=widest)
    return Stage(name, learner, hyper, layout, stage_config.epochs, (config.seed, number), config.reciprocal)


_with_constraint = functools.cache(constraints.with_constraint)


@functools.cache
def _schedule(name: str, horizon: int) -> Callable[[int], float]:
    """As one compiled function. Otherwise each of its operations would be compiled."""
    return jax.jit(SCHEDULES[name](horizon))


def _terms(config: ConfigDict) -> tuple[terms.Term, ...]:
    prediction = terms.relation_prediction(config.terms.relation_negatives)
    every = (prediction, path_terms.PATH_MARGIN, path_terms.PATH_DISTANCE, path_terms.DISTANCE)
    return tuple(term for term in every if config.terms[term.name])


@functools.cache
def _carrying(part: Scorer, whole: Scorer) -> Scorer:
    """The part, with the whole's other parameters frozen beside its own. Evidence waits for the whole."""
    own = {name for declared in part.params.values() for name in declared}
    entity, *others = (
        {
            name: dataclasses.replace(param, frozen=True)
            for name, param in declared.items()
            if name not in own and param.group.embedding
        }
        for declared in whole.params.values()
    )
    return part.declaring(entity, {name: param for declared in others for name, param in declared.items()})
