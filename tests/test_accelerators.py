"""Without an accelerator, the compiled functions can still be lowered for one."""

import re

import jax
import numpy as np
import pytest
import reference

from stranse_jax.evaluation import blocks, counting
from stranse_jax.graph.answers import Side
from stranse_jax.parallel.placement import Placement
from stranse_jax.training.batches import Corruption, Layout
from stranse_jax.training.hyper import Hyper
from stranse_jax.training.learner import Learner
from stranse_jax.training.losses import LOSSES
from stranse_jax.training.objective import Objective
from stranse_jax.training.optimizers import OPTIMIZERS
from stranse_jax.training.sampler import Sampler

GRAPH, SCORER = reference.random_graph(), reference.scorer("stranse", dim=4, norm=1)
PARAMS = reference.random_params(SCORER, GRAPH)


def lowered(function, platform, *arguments):
    return jax.export.export(function, platforms=[platform])(*arguments).mlir_module()


@pytest.mark.usefixtures("as_accelerator")
@pytest.mark.parametrize(("sharded", "update_size"), [(False, 0), (False, 2), (True, 0)])
@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_the_update_lowers_and_exchanges_rows_only(platform, sharded, update_size):
    learner = Learner(Objective(SCORER, LOSSES["margin"]), OPTIMIZERS["sgd"], update_size, 4096)
    [batches] = Sampler(GRAPH, Layout(8, 2, 8), Corruption()).epoch([0])
    placement = Placement(tuple(jax.devices()[:2]), sharded)
    update, state = learner.compile(placement.devices), learner.init(PARAMS).placed(placement)
    fed = update.feed(batches, len(GRAPH.entities), len(GRAPH.relations))
    text = lowered(update.program(state), platform, state, fed, Hyper(0.1, 1.0, 1.0))
    summed = re.findall(r"all_reduce.*?}\) : \(tensor<(.*?)>", text, re.DOTALL)
    assert ("reduce_scatter" in text, f"{2 * 8 * 3}x4xf32" in summed) == (sharded, not sharded)
    assert f"{len(GRAPH.entities)}x4xf32" not in summed


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_the_ranker_lowers_with_full_precision(platform):
    ids, context = np.zeros((2, blocks.LANES), np.int32), (SCORER, Side.TAIL, PARAMS, np.int32(0))
    text = lowered(blocks._encode_strips, platform, *context, ids)
    text += lowered(blocks._encode_queries, platform, *context, ids[0])
    queries, mapped = blocks._encode_queries(*context, ids[0]), blocks._encode_strips(*context, ids)
    text += lowered(blocks._score_strips, platform, *context, queries, mapped)
    scores = blocks._score_strips(*context, queries, mapped)
    assert lowered(counting._sum_up, platform, scores, ids[0], scores[0, 0], 1, ids[0])
    products = [line for line in text.splitlines() if "stablehlo.dot_general" in line]
    assert len(products) >= 2
    assert all("HIGHEST" in line for line in products)
