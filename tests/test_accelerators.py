"""Without an accelerator, the compiled functions can still be lowered for one."""

import jax
import numpy as np
import pytest
import reference

from stranse_jax.evaluation import blocks
from stranse_jax.graph.answers import Side
from stranse_jax.scorers import models
from stranse_jax.training.batches import Layout, Sampler
from stranse_jax.training.losses import LOSSES
from stranse_jax.training.objective import Hyper
from stranse_jax.training.optimizers import OPTIMIZERS
from stranse_jax.training.update import Learner

GRAPH, SCORER = reference.random_graph(), models.named("stranse", dim=4, norm=1)
PARAMS = reference.random_params(SCORER, GRAPH)


def lowered(function, platform, *arguments):
    return jax.export.export(jax.jit(function), platforms=[platform])(*arguments).mlir_module()


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_the_update_lowers_and_exchanges_no_whole_table(platform):
    learner = Learner(SCORER, LOSSES["margin"], OPTIMIZERS["sgd"], 8)
    batches = Sampler(GRAPH, Layout(8, 2, 8), "even", 1).epoch(np.random.default_rng(0))
    update = learner.compile(jax.devices()[:2])
    text = lowered(update, platform, learner.init(PARAMS), batches, Hyper(0.1, 1.0, 1.0))
    exchanged = [
        line for line in text.splitlines() if "all_gather" in line or line.strip().startswith("}) : (")
    ]
    assert "all_reduce" in text
    assert not any(": (tensor<30x4xf32>) ->" in line for line in exchanged)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_the_ranker_lowers_with_full_precision(platform):
    def scores(params):
        ids = np.arange(8, dtype=np.int32)
        return next(blocks.score_tiles(SCORER, Side.TAIL, params, 0, ids, ids, blocks.LANES, 8))[1]

    products = [
        line for line in lowered(scores, platform, PARAMS).splitlines() if "stablehlo.dot_general" in line
    ]
    assert products
    assert all("HIGHEST" in line for line in products)
