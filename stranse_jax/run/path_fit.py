"""Giving a trained model its path evidence: the rules from train, and their weight from validation."""

import functools

import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from stranse_jax import tiling
from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.evidence.weights import PATH_STEPS, PATH_VALUES, PATH_WEIGHT, RULES
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import RELATION
from stranse_jax.progress import log, progress
from stranse_jax.run.validation import Validation
from stranse_jax.scorers.base import Params

_BONUS = 10.0
_WEIGHTS = (0.0, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0)
_USUAL = _WEIGHTS.index(2.0)


def with_paths(params: Params, config: ConfigDict, graph: Graph, validation: Validation) -> Params:
    """The parameters with each relation's kinds of path, and the weight of paths that validation favours."""
    params = with_rules(validation.fitted.having(params), config, graph)
    return with_weight(
        params, config.evidence.path_weight or _choose_weight(params, config.scale, validation)
    )


def with_rules(fitted: Fitted, config: ConfigDict, graph: Graph) -> Params:
    """The parameters with each relation's best kinds of path. A kind's value is `P(r | p)`.

    Under `evidence.composed`, values are multiplied by PTransE's `[10 − ‖p − r‖]₊ / 10`, where `p` is the sum
    of the path's translations.
    """
    assert fitted.evidence
    paths, params = fitted.evidence.paths, {kind: dict(arrays) for kind, arrays in fitted.params.items()}
    # The rows of inverse relations stay empty.
    steps = np.zeros(params["relation"][PATH_STEPS].shape, np.int32)
    values = np.zeros(steps.shape[:2], np.float32)
    with progress("finding paths", len(graph.train), "triples") as bar:
        for relation, rows in tiling.groups(graph.train[:, RELATION]):
            kinds, confidence, _ = paths.rules(graph.train[rows], RULES)
            steps[relation, : len(kinds)], values[relation, : len(kinds)] = paths.unpack(kinds), confidence
            bar.update(len(rows))
    if config.evidence.composed:
        own = np.asarray(params["relation"]["translation"])
        composed = np.vstack([own, -own, 0 * own[:1]])[steps].sum(axis=2)
        values *= np.maximum(1 - np.linalg.norm(composed - own[:, None], config.norm, axis=-1) / _BONUS, 0)
    params["relation"].update({PATH_STEPS: jnp.array(steps, jnp.float32), PATH_VALUES: jnp.array(values)})
    return params


def with_weight(params: Params, weight: float) -> Params:
    """The parameters with this weight on the paths' values."""
    return {**params, "shared": {**params["shared"], PATH_WEIGHT: jnp.array(weight, jnp.float32)}}


def _choose_weight(params: Params, scale: float, validation: Validation) -> float:
    """Climbs from a usual weight to the best of its neighbours. Without validation, that is the usual one.

    Args:
        scale: What the loss multiplied scores by.
    """

    @functools.cache
    def mrr(place: int) -> float:
        return validation.figures(with_weight(params, _WEIGHTS[place] / scale)).get("mrr", 0.0)

    place = _USUAL
    for step in 1, -1:
        while 0 <= place + step < len(_WEIGHTS) and mrr(place + step) > mrr(place):
            place += step
    log.info("paths get the weight %.3g", _WEIGHTS[place] / scale)
    return _WEIGHTS[place] / scale
