"""Training and ranking of each model that PyKEEN has too, at the same sizes. It needs the extra `peers`.

    python benchmarks/against_pykeen.py --data=wn18

Both train from random values with the margin loss, one negative and SGD, and rank both sides, filtered.
PyKEEN is timed without its set-up, on as many batches and test triples as fit in `--seconds`, and the best of
its thread counts is taken.
"""

import contextlib
import logging
import os
import tempfile
import time

import machine
import numpy as np
import own
from absl import app, flags

import stranse_jax

PEERS = {
    "unstructured": "UM",
    "se": "SE",
    "transe": "TransE",
    "transh": "TransH",
    "transr": "TransR",
    "transd": "TransD",
    "kg2e": "KG2E",
    "ntn": "NTN",
    "distmult": "DistMult",
    "complex": "ComplEx",
    "rotate": "RotatE",
}
DATA = flags.DEFINE_string("data", "wn18", "A data set's name, or a folder.")
MODELS = flags.DEFINE_list("models", list(PEERS), "The models.")
DIM = flags.DEFINE_integer("dim", 50, "k.")
SECONDS = flags.DEFINE_float("seconds", 1.5, "How long each of PyKEEN's timings lasts at least.")
_L2 = ("transh", "transd")  # PyKEEN's have no other norm by default.
_BATCH = 4096


def peer_rates(name: str, data: str, dim: int, seconds: float) -> tuple[float, float]:
    """PyKEEN's triples a second in training, and in ranking."""
    import pykeen.models
    import torch
    from pykeen.triples import CoreTriplesFactory

    logging.disable(logging.WARNING)
    graph = stranse_jax.load_graph(data)
    splits = {split: torch.from_numpy(triples.astype(np.int64)) for split, triples in graph.splits.items()}
    factory = CoreTriplesFactory(splits["train"], len(graph.entities), len(graph.relations))
    sizes = {"embedding_dim": dim, **({"relation_dim": dim} if name == "transr" else {})}
    options = {"loss": "marginranking", "regularizer": None, "random_seed": 0}
    if name not in ("distmult", "complex"):
        del options["regularizer"]
    model = getattr(pykeen.models, PEERS[name])(triples_factory=factory, **sizes, **options)
    rates = []
    for threads in sorted({1, os.cpu_count() or 1}):
        torch.set_num_threads(threads)
        rates.append((_training(model, factory, seconds), _ranking(model, splits, seconds)))
    return tuple(np.max(rates, axis=0))


def _training(model, factory, seconds: float) -> float:
    import torch
    from pykeen.training import SLCWATrainingLoop
    from pykeen.training.callbacks import TrainingCallback

    moments = []

    class Clock(TrainingCallback):
        def post_batch(self, *args, **kwargs) -> None:
            moments.append(time.perf_counter())
            if moments[-1] - moments[0] > seconds or len(moments) == factory.num_triples // _BATCH:
                raise TimeoutError

    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    loop = SLCWATrainingLoop(
        model=model, triples_factory=factory, optimizer=optimizer, automatic_memory_optimization=False
    )
    with contextlib.suppress(TimeoutError):
        loop.train(factory, 1, _BATCH, use_tqdm=False, callbacks=Clock())
    return _BATCH / np.diff(moments).mean()


def _ranking(model, splits, seconds: float) -> float:
    """The time of one small batch is taken off, as set-up."""
    from pykeen.evaluation import RankBasedEvaluator

    def timed(count: int) -> float:
        known, start = list(splits.values()), time.perf_counter()
        RankBasedEvaluator().evaluate(
            model, splits["test"][:count], batch_size=8, use_tqdm=False, additional_filter_triples=known
        )
        return time.perf_counter() - start

    first, count = timed(8), 16
    while (spent := timed(count) - first) < seconds / 2 and count < len(splits["test"]):
        count = min(int(8 * np.ceil(count * min(seconds / max(spent, 1e-3), 8) / 8)), len(splits["test"]))
    return (count - 8) / spent


def main(_: list[str]) -> None:
    print(machine.describe())
    data = DATA.value
    sizes = {split: len(triples) for split, triples in stranse_jax.load_graph(data).splits.items()}
    for name in MODELS.value:
        training, ranking = own.apart(peer_rates, name, data, DIM.value, SECONDS.value)
        settings = {
            "model": name,
            "dim": DIM.value,
            "norm": 1 + (name in _L2),
            "loss": "margin",
            "margin": 1.0,
        }
        settings |= {"negatives": 1, "optimizer": "sgd", "rate": 0.01, "epochs": 6}
        own.show(f"{name} training", sizes["train"], training, own.apart(own.epochs, data, "plain", settings))
        with tempfile.TemporaryDirectory() as folder:
            own.save_untrained(data, "plain", settings, folder)
            own.show(f"{name} ranking", sizes["test"], ranking, own.apart(own.rankings, folder, 2))


if __name__ == "__main__":
    app.run(main)
