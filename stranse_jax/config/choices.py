"""Choosing the settings that a config leaves open."""

from typing import Any

import numpy as np
from ml_collections import ConfigDict

from stranse_jax.config import checks, stages
from stranse_jax.config.auto_defaults import Choices
from stranse_jax.config.recipes import flatten, get_config
from stranse_jax.config.settings import SETTINGS
from stranse_jax.description import Description
from stranse_jax.files import as_path
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import RELATION
from stranse_jax.io.formats import authors
from stranse_jax.model import storage
from stranse_jax.progress import log
from stranse_jax.training.layout import choose_layout

_RULES = {name: setting.default for name, setting in SETTINGS.items() if setting.is_open}


def on_platform(config: ConfigDict, platform: str) -> ConfigDict:
    """The config with batches for the platform that a run begins on, unless it names another."""
    return get_config(config, {"batch.platform": config.batch.platform or platform})


def resolve(config: ConfigDict, graph: Graph, devices: int = 1) -> ConfigDict:
    """A checked copy of the config with nothing open. What it gives stays as it is.

    Args:
        devices: How many accelerators are to share each batch.
    """
    checks.check_values(config)
    config = get_config(config, _chosen(config, graph))
    scorer = stages.last_scorer(config, graph)
    checks.check_together(config, scorer)
    counts, sparse = np.bincount(graph.train[:, RELATION]), checks.is_sparse(config, scorer)
    for stage_config, its in (config.warm_start, stages.warm_scorer(config)), (config, scorer):
        corruption, given = stages.corruption(config, stage_config), stages.batch_layout(config, stage_config)
        layout = choose_layout(its, counts, corruption, sparse, given, devices)
        stage_config.batch.update({name: getattr(layout, name) for name in stage_config.batch})
    return config


def log_moved(recipe: ConfigDict, config: ConfigDict, graph: Graph) -> None:
    """Names the open settings that are not what they would be under the recipe alone."""
    if flatten(recipe) == flatten(config):
        return
    usual, chosen, given = _chosen(recipe, graph), _chosen(config, graph), flatten(config)
    moved = [name for name in chosen if given[name] is None and chosen[name] != usual[name]]
    if moved := [f"{name} is {chosen[name]}, not {usual[name]}" for name in moved if name != "model"]:
        log.info("these open settings follow from what you set: %s", "; ".join(moved))


def _chosen(config: ConfigDict, graph: Graph) -> dict[str, Any]:
    """The value of each setting that can be open."""
    given = {name: value for name, value in flatten(config).items() if value is not None}
    if config.scorer:
        given["model"] = config.scorer.__name__
    choices = Choices(graph, _settings_of_source(config.start_from) | given, _RULES)
    return {name: choices[name] for name in _RULES}


def _settings_of_source(source: str) -> dict[str, Any]:
    """The settings under which the vectors that a run starts from mean what they did."""
    if not source:
        return {}
    if not storage.find(path := as_path(source).expanduser()):
        vectors = authors.find(path)
        return {"norm": authors.norm(vectors) or 1, "reciprocal": False} if vectors else {}
    return settings_of(storage.read_index(path)["scorer"])


def settings_of(model: Description) -> dict[str, Any]:
    """The settings that give a model's vectors their meaning."""
    shape = {name: x for name, x in model["options"].items() if name in ("dim", "norm")}
    return shape | {
        "constrained": model.get("constrained", True),
        "reciprocal": model.get("reciprocal", False),
    }
