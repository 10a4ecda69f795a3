"""Refusing settings, and combinations of them, that make no sense."""

import math
from collections.abc import Collection

from ml_collections import ConfigDict

from stranse_jax.config.recipes import flatten
from stranse_jax.errors import UserError
from stranse_jax.scorers.base import Scorer
from stranse_jax.scorers.models import MODELS
from stranse_jax.training.batches import Corruption
from stranse_jax.training.losses import LOSSES
from stranse_jax.training.optimizers import OPTIMIZERS, SCHEDULES
from stranse_jax.training.sampler import HEAD_RATES

# These hold for a setting of that name at any depth. Every other number must be zero or more.
_CHOICES: dict[str, Collection[object]] = {
    "model": MODELS,
    "norm": (1, 2),
    "loss": LOSSES,
    "optimizer": OPTIMIZERS,
    "schedule": SCHEDULES,
    "sampling": HEAD_RATES,
    "keep": ("best", "last"),
}
_POSITIVE = (
    "dim",
    "rate",
    "scale",
    "own_weight",
    "validate_every",
    "relation_negatives",
    "slices",
    "clusters",
)


def check_values(config: ConfigDict) -> None:
    """Each setting by itself. Open ones pass."""
    if config.scorer and config.scorer.__name__ in MODELS:
        raise UserError(f"config.scorer has the name of the built-in {config.scorer.__name__}; rename it")
    for path, value in flatten(config).items():
        name = path.rpartition(".")[2]
        if value is None or (config.scorer and path.startswith(("scorer", "model", "options."))):
            continue
        if name in _CHOICES and value not in _CHOICES[name]:
            advice = "; a scorer of your own comes from --config=FILE.py" * (name == "model")
            raise UserError(
                f"config.{path} must be one of {', '.join(map(str, _CHOICES[name]))}, not {value!r}{advice}"
            )
        if isinstance(value, int | float) and not (
            0 <= value < math.inf and (value or name not in _POSITIVE)
        ):
            raise UserError(
                f"config.{path} must be {'above 0' if name in _POSITIVE else '0 or more'}, not {value}"
            )
    if (config.dropout or 0) >= 1:
        raise UserError(f"config.dropout must be below 1, not {config.dropout}")


def check_together(config: ConfigDict, scorer: Scorer) -> None:
    """The combinations, in a config that has nothing open."""
    if not LOSSES[config.loss].weighted and not config.margin:
        raise UserError(
            f"config.loss={config.loss} needs a config.margin above 0, or all vectors collapse into one"
        )
    if not (config.negatives or Corruption(**config.shared).is_shared):
        raise UserError("config.negatives must be above 0 where config.shared draws none")
    if not (config.epochs or config.warm_start.epochs or config.start_from):
        raise UserError("config.epochs and config.warm_start.epochs are both 0, so nothing would be trained")
    if config.schedule != "constant" and not config.horizon:
        raise UserError(f"config.schedule={config.schedule} needs a config.horizon above 0")
    if config.model == "ctransr" and not (config.warm_start.epochs or config.start_from):
        raise UserError("ctransr finds its clusters under TransE, so config.warm_start.epochs cannot be 0")
    composing = {f"terms.{name}": config.terms[name] for name in ("path_margin", "path_distance", "distance")}
    for name, used in {**composing, "evidence.composed": config.evidence.composed}.items():
        if used and (config.reciprocal or not _translates(scorer)):
            raise UserError(
                f"config.{name} adds up translations, so it needs a model that has them and is not reciprocal"
            )
    for prefix, own in ("config", config), ("config.warm_start", config.warm_start):
        if own.batch.update_size > own.batch.tile_size > 0:
            raise UserError(f"{prefix}.batch.update_size cannot be above {prefix}.batch.tile_size")
        if own.batch.update_size not in (0, own.batch.tile_size) and not is_sparse(config):
            raise UserError(
                f"{prefix}.batch.update_size leaves out triples without loss, which only the margin "
                "loss has, with nothing shared or added"
            )


def is_sparse(config: ConfigDict) -> bool:
    """Whether a triple that is learnt has no loss, and can be told from its own ids."""
    added = [Corruption(**config.shared).is_shared, config.evidence.links]
    added += [config.l2, config.n3, config.pull, config.dropout]
    added += [weight for name, weight in config.terms.items() if name != "relation_negatives"]
    return LOSSES[config.loss].sparse and not any(added)


def _translates(scorer: Scorer) -> bool:
    own, vector = scorer.params["relation"].get("translation"), scorer.params["entity"].get("entity")
    return bool(own and vector and own.shape == vector.shape and not scorer.penalty)
