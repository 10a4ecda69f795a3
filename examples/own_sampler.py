"""A sampler of your own: negatives among the entities that train has on that side of the relation.

stranse train --config=examples/own_sampler.py --data=examples/cities.csv --workdir=runs/typed
"""

import numpy as np

import stranse_jax
from stranse_jax.graph.answers import Answers, Side


def of_the_right_kind(graph):
    """It is called once. What it returns is called for many queries at a time, on the host."""
    entities, train = len(graph.entities), graph.train
    starts = np.searchsorted(train[:, 1], np.arange(len(graph.relations) + 1))  # Train is sorted by relation.
    known = [Answers(train, side, entities) for side in Side]

    def draw(rng, side, relations, anchors, count):
        triples = train[rng.integers(starts[relations], starts[relations + 1], (count, len(anchors))).T]
        triples[..., side.anchor] = anchors[:, None]
        is_true = known[side].has(triples.reshape(-1, 3)).reshape(-1, count)
        return np.where(is_true, entities, triples[..., side.answer])  # That id stands for no negative.

    return draw


def get_config():
    config = stranse_jax.get_config("paper:stranse")
    config.sampler = of_the_right_kind
    config.negatives = 8
    config.shared.uniform = 32  # Something must still push the other kinds of entity away.
    return config
