"""STransE in a loop of its own: constrained SGD under `pmap`, with no config and no run folder.

python examples/own_loop.py [DATA [EPOCHS]]
"""

import functools
import sys
import time

import jax
import optax

import stranse_jax
from stranse_jax import functional as F
from stranse_jax.scorers import models


def train(graph, epochs, dim=96):
    """Yields the scorer, the state and the mean loss of a triple after each epoch."""
    entities, relations, devices = len(graph.entities), len(graph.relations), jax.local_device_count()
    negatives = F.Corruption(negatives=0, anchor_as_negative=True, uniform=64, tile=True)
    objective = F.Objective(models.stranse(dim, norm=2), F.LOSSES["softmax"], negatives)
    layout = F.Layout(tile_size=128 if len(graph.train) > 20_000 else 16, tiles=max(devices, 2))
    hyper = F.Hyper(rate=0.1, matrix_rate=0.01, scale=10.0, bound_weight=2.0)
    schedule = optax.linear_schedule(1.0, 0.02, epochs)

    @functools.partial(
        jax.pmap, axis_name=F.AXIS, in_axes=(None, F.TILE_AXES, None), out_axes=None, donate_argnums=0
    )
    def run_epoch(state, batches, hyper):
        step = functools.partial(F.step, objective, F.row_adagrad, hyper, devices=devices)
        state, losses = jax.lax.scan(step, state, batches)
        return state, jax.lax.psum(losses.sum(), F.AXIS) / len(graph.train)

    def batches_of(epoch):
        return F.shard_batches(F.sample(graph, layout, negatives, seed=epoch), devices, entities, relations)

    state = F.init(objective.scorer, F.row_adagrad, jax.random.key(0), entities, relations)
    batches = batches_of(0)
    for epoch in range(epochs):
        state, loss = run_epoch(state, batches, hyper.slowed(float(schedule(epoch))))
        batches = batches_of(epoch + 1)  # The host samples while the devices work.
        yield objective.scorer, state, float(loss)


def main(data="examples/cities.csv", epochs="20"):
    graph, began = stranse_jax.load_graph(data), time.perf_counter()
    for epoch, (scorer, state, loss) in enumerate(train(graph, int(epochs)), 1):  # noqa: B007
        print(f"epoch {epoch}: loss {loss:.3f} after {time.perf_counter() - began:.1f} s")
    params = F.finish(scorer, state.params, graph)
    figures = F.figures(F.rank(scorer, params, graph, graph.splits["test"]))
    print(", ".join(f"{name} {value:.3f}" for name, value in figures.items()))
    return figures


if __name__ == "__main__":
    main(*sys.argv[1:])
