"""Checks on test triples that a run's probabilities hold for its suggestions.

    python benchmarks/probabilities.py RUN [RUN ...]

Three kinds of list are asked for: ten answers to queries that train has some answer to, ten to queries with
any anchor, and each whole relation's best. In each band of 0.1, the mean probability is set beside the share
of suggestions that are missing facts. Test has only a part of those, so its share is scaled up, and then from
the share of the graph that was held out to the fifth that a probability assumes. Beside it is the standard
error that chance alone would give. It fails if a band with 200 suggestions is off by more than 0.1.
"""

import argparse
import dataclasses
import sys

import numpy as np

import stranse_jax
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.graph.graph import NO_TRIPLES
from stranse_jax.graph.keys import RELATION
from stranse_jax.model import backtest
from stranse_jax.model.search import Found, Search, joined

LEAST_SUGGESTIONS = 200
TOLERANCE = 0.1


def lists(model: stranse_jax.Model, most: int, top: int) -> dict[str, Found]:
    """The suggestions of a model that knows train alone, so that held-out facts are among them."""
    graph, rng = model.graph, np.random.default_rng(0)
    alone = dataclasses.replace(
        graph, splits={"train": graph.train, "valid": NO_TRIPLES, "test": NO_TRIPLES}, false={}
    )
    model = dataclasses.replace(model, graph=alone)
    relations = np.unique(graph.train[:, RELATION])
    seen, any_anchor = [], []
    for side in Side:
        asked = graph.train.copy()
        asked[:, side.answer] = -1
        seen.append(rng.permutation(np.unique(asked, axis=0))[: most // 2])
        asked = np.full((most // 2, 3), -1)
        asked[:, RELATION] = rng.choice(relations, len(asked))
        asked[:, side.anchor] = rng.choice(model.trained_entities, len(asked))
        any_anchor.append(np.unique(asked, axis=0))
    ten, whole = (Search(model, count, False, None, 0) for count in (10, top))
    return {
        "queries that train answers": joined(ten.answer(np.vstack(seen))),
        "queries with any anchor": joined(ten.answer(np.vstack(any_anchor))),
        "whole relations": joined([whole.whole_relation(relation) for relation in relations.tolist()]),
    }


def largest_error(model: stranse_jax.Model, found: Found) -> float:
    """Prints each band, and returns the largest error of those with enough suggestions."""
    splits = model.graph.splits
    held_out = len(splits["valid"]) + len(splits["test"])
    is_test = Answers(splits["test"], Side.TAIL, len(model.graph.entities)).has(found.triples)
    factor = backtest.odds_factor(len(splits["train"]), held_out)
    bands, errors = np.minimum(10 * found.probabilities, 9).astype(int), [0.0]
    for band in np.unique(bands):
        rows = bands == band
        stated = found.probabilities[rows].mean()
        true = backtest.share_missing(model.graph, is_test[rows].mean())
        is_enough = rows.sum() >= LEAST_SUGGESTIONS
        errors += [abs(stated - true)] * int(is_enough)
        expected = stated / (stated + factor * (1 - stated))
        in_test = expected * len(splits["test"]) / held_out
        noise = stated * (1 - stated) / (1 - expected) * np.sqrt((1 - in_test) / (in_test * rows.sum()))
        figures = (
            f"stated {stated:.3f}  true {true:.3f} ± {min(noise, 1):.3f}{'' if is_enough else '  (few)'}"
        )
        print(f"    {band / 10:.1f} to {(band + 1) / 10:.1f}{rows.sum():>9,}  {figures}")
    return max(errors)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("runs", nargs="+")
    parser.add_argument("--queries", type=int, default=20_000, help="the most queries of each kind")
    parser.add_argument("--top", type=int, default=500, help="the length of a whole relation's list")
    arguments, errors = parser.parse_args(), []
    for run in arguments.runs:
        model = stranse_jax.load(run)
        for kind, found in lists(model, arguments.queries, arguments.top).items():
            print(f"{run}: {kind}")
            errors.append(largest_error(model, found))
    print(f"largest error of a band with {LEAST_SUGGESTIONS} suggestions or more: {max(errors):.3f}")
    sys.exit(int(max(errors) > TOLERANCE))


if __name__ == "__main__":
    main()
