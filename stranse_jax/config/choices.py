"""Choosing the settings that a config leaves open."""

from typing import Any

import numpy as np
from ml_collections import ConfigDict

from stranse_jax.config import auto_defaults, checks, stages
from stranse_jax.config.recipes import flatten, get_config
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import RELATION
from stranse_jax.run import start
from stranse_jax.training.batches import Layout
from stranse_jax.training.layout import choose_layout

_OF_MODEL: dict[str, dict[str, Any]] = {
    "rtranse": {"terms.path_distance": 0.1, "terms.distance": 0.1, "reciprocal": False},
    "ptranse": {
        "terms.path_margin": 0.5,
        "terms.relation_prediction": 0.25,
        "evidence.paths": True,
        "evidence.composed": True,
        "reciprocal": False,
    },
    "node_link_feat": {"evidence.links": True, "evidence.nodes": True},
}
"""What makes these models more than their scorers."""

_NOTHING_ADDED = {
    **{f"evidence.{name}": False for name in ("own", "links", "nodes", "paths", "composed")},
    **{f"terms.{name}": 0.0 for name in ("relation_prediction", "path_margin", "path_distance", "distance")},
    "evidence.rate": 0.1,
    "warm_start.epochs": 0,
    "pretrain_epochs": 15,
}


def resolve(config: ConfigDict, graph: Graph) -> ConfigDict:
    """A checked copy with nothing open. What is given stays, and decides what suits the rest."""
    checks.check_values(config)
    given = {name: value for name, value in flatten(config).items() if value is not None}
    if config.scorer:
        given["model"] = config.scorer.__name__
    given = _OF_MODEL.get(given.get("model", ""), {}) | start.settings_of(config.start_from) | given
    if config.loss == "full_softmax":
        given = {"shared.uniform": len(graph.entities), "shared.tile": False, "negatives": 0} | given
    plain = {name: value for name, value in flatten(get_config("plain")).items() if value is not None}
    chosen = _NOTHING_ADDED | plain | auto_defaults.settings(graph, given) | given
    if chosen["model"] not in stages.PARTS:
        chosen["pretrain_epochs"] = given.get("pretrain_epochs", 0)
    elif chosen["model"] == "ctransr" and "warm_start.epochs" not in given:
        chosen["warm_start.epochs"] = max(chosen["pretrain_epochs"], 1)
    chosen.setdefault("horizon", 0 if chosen["schedule"] == "constant" else max(chosen["epochs"], 1))
    config = get_config(settings=chosen)
    scorer = stages.last_scorer(config, graph)
    checks.check_together(config, scorer)
    counts, sparse = np.bincount(graph.train[:, RELATION]), checks.is_sparse(config)
    for own, its in (config.warm_start, stages.warm_scorer(config)), (config, scorer):
        own.batch.update(
            vars(choose_layout(its, counts, stages.corruption(config, own), sparse, Layout(**own.batch)))
        )
    return config
