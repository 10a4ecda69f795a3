"""A model that is trained on every fact cannot be measured. It borrows from a pass that held facts out."""

import dataclasses

from stranse_jax.evidence.weights import PATH_WEIGHT
from stranse_jax.model.model import Model
from stranse_jax.model.widening import widened
from stranse_jax.run import path_fit


def with_findings(model: Model, measured: Model) -> Model:
    """The model with what validation gave `measured`: its verdict, probabilities and reranker.

    The reranker keeps its network. Its rules are mined again, from all facts.
    """
    wide, params = widened(measured, model.graph), model.params
    if PATH_WEIGHT in params.get("shared", {}):
        params = path_fit.with_weight(params, float(measured.params["shared"][PATH_WEIGHT]))
    return dataclasses.replace(
        model,
        params=params,
        calibration=wide.calibration,
        backtest=wide.backtest,
        reranker=wide.reranker and wide.rules.recounted(wide.reranker, range(len(model.graph.relations))),
        training={**model.training, "held_out_pass": measured.training["metrics"]},
    )
