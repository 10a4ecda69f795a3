"""Checks a GPU or TPU against the CPU, and times training and ranking on it. Prints tables in Markdown.

launch/accelerator_check.sh runs this. Each measurement has a new process, with nothing compiled.
"""

import importlib.util
import sys
from pathlib import Path

from absl import app, flags, logging

import stranse_jax
from benchmarks import machine
from benchmarks.accelerator import agreement, own, peer_torch
from benchmarks.speed.timing import apart, head, number, row

DATA = flags.DEFINE_string("data", "fb15k", "The graph.")
PLATFORM = flags.DEFINE_string("platform", None, "gpu, tpu or cpu. By default, the best that JAX finds.")
SMALL = flags.DEFINE_bool("small", False, "A few epochs on the example graph, which shows only that it runs.")
PARTS = flags.DEFINE_list("parts", ["agreement", "peer", "recipes"], "Which tables to print.")

_EXAMPLE = Path(__file__).parents[2] / "examples" / "cities.csv"
_PAPER, _FAST = "stranse_fb15k", "stranse_fb15k_fast"
_MOST_SECONDS = 300
"""The paper's 3,000 epochs are run only if they look like taking no longer."""


def _agreement(data: str) -> bool:
    recipes = [_PAPER] if SMALL.value else [_PAPER, _FAST, "paper:complex"]
    found = apart(agreement.gaps, data, recipes, PLATFORM.value)
    head("relative gap to the CPU", "scores", "steps", "ranks", "")
    for recipe, gaps in zip(recipes, found, strict=True):
        row(f"`{recipe}`", *(f"{gap:.1g}" for gap in gaps), "agrees" if gaps.are_small() else "DIFFERS")
    return all(gaps.are_small() for gaps in found)


def _peer(data: str) -> float:
    """Returns the seconds of an epoch."""
    train, epochs = stranse_jax.load_graph(data).train, 2 if SMALL.value else 6
    transr = {"model": "transr", "sampling": "even", "epochs": epochs if SMALL.value else 5 * epochs}
    rate, batch = apart(own.rate, data, _PAPER, transr, PLATFORM.value)
    head(f"TransR at k 100, one negative, {batch:,} triples an update", "triples a second", "our lead")
    row("stranse_jax", number(rate), "")
    if importlib.util.find_spec("torch"):
        theirs, name = apart(peer_torch.rate, train, 100, batch, epochs)
        row(name, number(theirs), f"{number(rate / theirs)}×")
    else:
        row("PyTorch is not installed", "", "")
    return len(train) / rate


def _recipes(data: str, epoch: float) -> None:
    brief = {"epochs": 2, "warm_start.epochs": 0}
    runs = {_FAST: brief} if SMALL.value else {_FAST: {}, _PAPER: {}}
    if 3000 * epoch > _MOST_SECONDS and not SMALL.value:
        runs[_PAPER] = {"epochs": max(int(_MOST_SECONDS / epoch / 3), 1), "warm_start.epochs": 0}
    columns = "triples an update", "training, s", "MRR", "Hits@10", "ranking test, s: first; again"
    head("recipe", *columns, "peak memory; estimate, MB")
    for recipe, settings in runs.items():
        run = apart(own.whole_run, data, recipe, settings, PLATFORM.value)
        row(
            f"`{recipe}`" + (f", cut to {settings['epochs']} epochs" if settings else ""),
            f"{run.batch:,}",
            number(run.training),
            f"{run.figures['mrr']:.3f}",
            f"{100 * run.figures['hits@10']:.1f}",
            "; ".join(map(number, run.ranking)),
            "; ".join(number(x / 1e6) if x else "unknown" for x in (run.peak, run.estimate)),
        )
    print(f"\nOn {run.device}.")


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.ERROR)
    data = str(_EXAMPLE) if SMALL.value else DATA.value
    print(f"{Path(data).name}; {machine.describe()}")
    agrees = "agreement" not in PARTS.value or _agreement(data)
    epoch = _peer(data) if "peer" in PARTS.value else 0
    if "recipes" in PARTS.value:
        _recipes(data, epoch)
    sys.exit(0 if agrees else "The device does not compute what the CPU does.")


if __name__ == "__main__":
    app.run(main)
