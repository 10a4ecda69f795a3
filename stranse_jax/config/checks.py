"""Refusing settings, and combinations of them, that make no sense."""

import math

from ml_collections import ConfigDict

from stranse_jax.config import stages
from stranse_jax.config.recipes import flatten
from stranse_jax.config.settings import SETTINGS, Setting
from stranse_jax.errors import UserError
from stranse_jax.scorers.base import Scorer
from stranse_jax.scorers.models import MODELS

_COUNTS = ("options.slices", "options.clusters", "options.channels")


def check_values(config: ConfigDict) -> None:
    """Each setting by itself. Open ones pass."""
    if config.scorer and config.scorer.__name__ in MODELS:
        raise UserError(f"config.scorer has the name of the built-in {config.scorer.__name__}; rename it")
    for name, value in flatten(config).items():
        if name.startswith("extra."):
            if not (isinstance(value, int | float) and math.isfinite(value)):
                raise UserError(f"config.{name} must be a number, not {value!r}")
        elif value is not None and not (config.scorer and name.startswith(("model", "options."))):
            _check_value(name, value, SETTINGS.get(name, Setting(object, None, "", positive=name in _COUNTS)))
    for name in "dropout", "options.dropout_share":
        if isinstance(share := flatten(config).get(name), int | float) and share >= 1:
            raise UserError(f"config.{name} must be below 1, not {share}")


def _check_value(name: str, value: object, setting: Setting) -> None:
    if setting.function and not isinstance(value, str):
        return
    if setting.function and value and (setting.kind is object or str(value).endswith("()")):
        raise UserError(f"config.{name} is the function {value}; give the --config=FILE.py that sets it")
    if (allowed := setting.allowed()) is not None and value not in allowed:
        advice = "; a scorer of your own comes from --config=FILE.py" * (name == "model")
        raise UserError(f"config.{name} must be one of {', '.join(map(str, allowed))}, not {value!r}{advice}")
    if isinstance(value, int | float) and not (0 <= value < math.inf and (value or not setting.positive)):
        raise UserError(
            f"config.{name} must be {'above 0' if setting.positive else '0 or more'}, not {value}"
        )


def check_together(config: ConfigDict, scorer: Scorer) -> None:
    """The combinations, in a config that has nothing open."""
    corruption = stages.corruption(config, config)
    if isinstance(config.loss, str) and not stages.loss(config).weighted and not config.margin:
        raise UserError(
            f"config.loss={config.loss} needs a config.margin above 0, or all vectors collapse into one"
        )
    if not (corruption.negatives or corruption.is_pooled):
        raise UserError("config.negatives must be above 0 where config.shared draws none")
    if config.sampler and not corruption.negatives:
        raise UserError(
            "config.sampler would draw nothing: it needs config.negatives above 0, and no full_softmax"
        )
    if not (config.epochs or config.warm_start.epochs or config.start_from):
        raise UserError("config.epochs and config.warm_start.epochs are both 0, so nothing would be trained")
    if config.schedule != "constant" and not config.horizon:
        raise UserError(f"config.schedule={config.schedule} needs a config.horizon above 0")
    if stages.named_model(config).handover and not (config.warm_start.epochs or config.start_from):
        raise UserError(
            f"{config.model} starts from TransE's vectors, so config.warm_start.epochs cannot be 0"
        )
    composing = {f"terms.{name}": config.terms[name] for name in ("path_margin", "path_distance", "distance")}
    for name, used in {**composing, "evidence.composed": config.evidence.composed}.items():
        if used and (config.reciprocal or not _translates(scorer)):
            raise UserError(
                f"config.{name} adds up translations, so it needs a model that has them and is not reciprocal"
            )
    for prefix, stage in ("config", config), ("config.warm_start", config.warm_start):
        if stage.batch.update_size > stage.batch.tile_size > 0:
            raise UserError(f"{prefix}.batch.update_size cannot be above {prefix}.batch.tile_size")
        if stage.batch.update_size not in (0, stage.batch.tile_size) and not is_sparse(config, scorer):
            raise UserError(
                f"{prefix}.batch.update_size leaves out triples without loss, which only the margin "
                "loss has, with nothing shared or added"
            )


def is_sparse(config: ConfigDict, scorer: Scorer) -> bool:
    """Whether a triple that is learnt has no loss, and can be told from its own ids."""
    added = [stages.corruption(config, config).is_pooled, config.evidence.links, scorer.is_random]
    added += [config.l2, config.n3, config.pull, config.dropout, config.penalty]
    added += [weight for name, weight in config.terms.items() if name != "relation_negatives"]
    return stages.loss(config).sparse and not any(added)


def _translates(scorer: Scorer) -> bool:
    own, vector = scorer.params["relation"].get("translation"), scorer.params["entity"].get("entity")
    return bool(own and vector and own.shape == vector.shape and not scorer.penalty)
