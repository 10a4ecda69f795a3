"""PyKEEN's side. It imports nothing of this package, so that its process can be timed as a whole.

python -m benchmarks.speed.peer_pykeen FOLDER THREADS    ranks a few test triples with a model from `save`
"""

import contextlib
import logging
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

NAMES = {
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
IN_L2 = ("transh", "transd")
"""These have no other norm by default."""

FEW = 8
"""Triples in a batch of ranking."""

_BATCH = 4096
_SECONDS = 1.5

Splits = dict[str, np.ndarray]


def rates(name: str, splits: Splits, dim: int, threads: list[list[int]]) -> list[dict[int, float]]:
    """For training and then ranking, the triples a second at each of its thread counts, without set-up."""
    import torch

    model, factory = _model(name, splits, dim)
    found: list[dict[int, float]] = [{}, {}]
    for task, timed in enumerate([lambda: _training(model, factory), lambda: _ranking(model, splits)]):
        for count in threads[task]:
            torch.set_num_threads(count)
            found[task][count] = timed()
    return found


def save(name: str, splits: Splits, dim: int, folder: Path) -> None:
    import torch

    torch.save(_model(name, splits, dim)[0], folder / "trained_model.pkl")
    np.savez(folder / "splits.npz", **splits)


def _model(name: str, splits: Splits, dim: int) -> tuple[Any, Any]:
    import pykeen.models
    import torch
    from pykeen.triples import CoreTriplesFactory

    logging.disable(logging.WARNING)
    heads, relations, tails = np.concatenate(list(splits.values())).max(axis=0) + 1
    factory = CoreTriplesFactory(
        torch.from_numpy(splits["train"]).long(), int(max(heads, tails)), int(relations)
    )
    options = {"embedding_dim": dim, "loss": "marginranking", "random_seed": 0}
    options |= {"relation_dim": dim} if name == "transr" else {}
    options |= {"regularizer": None} if name in ("distmult", "complex") else {}
    return getattr(pykeen.models, NAMES[name])(triples_factory=factory, **options), factory


def _training(model: Any, factory: Any) -> float:
    import torch
    from pykeen.training import SLCWATrainingLoop
    from pykeen.training.callbacks import TrainingCallback

    moments = []

    class Clock(TrainingCallback):
        def post_batch(self, *args: Any, **kwargs: Any) -> None:
            moments.append(time.perf_counter())
            if moments[-1] - moments[0] > _SECONDS or len(moments) == factory.num_triples // _BATCH:
                raise TimeoutError

    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    loop = SLCWATrainingLoop(
        model=model, triples_factory=factory, optimizer=optimizer, automatic_memory_optimization=False
    )
    with contextlib.suppress(TimeoutError):
        loop.train(factory, 1, _BATCH, use_tqdm=False, callbacks=Clock())
    return _BATCH / np.diff(moments).mean()


def _ranking(model: Any, splits: Splits) -> float:
    """The time of one batch is taken off, as set-up."""
    first, count, most = _evaluate(model, splits, FEW), 2 * FEW, len(splits["test"])
    while (spent := _evaluate(model, splits, count) - first) < _SECONDS / 2 and count < most:
        count = min(int(FEW * np.ceil(count * min(_SECONDS / max(spent, 1e-3), 8) / FEW)), most)
    return (count - FEW) / spent


def _evaluate(model: Any, splits: Splits, count: int) -> float:
    import torch
    from pykeen.evaluation import RankBasedEvaluator

    known, start = {name: torch.from_numpy(x).long() for name, x in splits.items()}, time.perf_counter()
    options = {"batch_size": FEW, "use_tqdm": False, "additional_filter_triples": list(known.values())}
    RankBasedEvaluator().evaluate(model, known["test"][:count], **options)
    return time.perf_counter() - start


def main(folder: str, threads: str) -> None:
    import torch

    torch.set_num_threads(int(threads))
    model = torch.load(Path(folder, "trained_model.pkl"), weights_only=False)
    _evaluate(model, dict(np.load(Path(folder, "splits.npz"))), FEW)


if __name__ == "__main__":
    main(*sys.argv[1:])
