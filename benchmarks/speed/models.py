"""Every model, and every loss, on CoDEx-S at k 100."""

import numpy as np

from benchmarks.speed import own, timing
from benchmarks.speed.setting import Setting
from stranse_jax.scorers.models import MODELS
from stranse_jax.training.losses import LOSSES

_DATA = "codex-s"


def run(setting: Setting) -> None:
    jobs = {f"`paper:{name}`": own.Job(_DATA, f"paper:{name}", {"epochs": 3}) for name in MODELS}
    for loss in LOSSES:
        jobs[f"`plain`, {loss}"] = own.Job(_DATA, "plain", {"dim": 100, "norm": 2, "loss": loss, "epochs": 3})
    timing.head("triples/s", "training", "compiling", "ranking", "compiling")
    for name in filter(setting.wants, jobs):
        training, ranking = timing.apart(_turns, jobs[name], setting.repeats)
        cells = (
            [timing.spread(rates[:, 0].tolist()), f"{rates[0, 1]:.1f} s"] for rates in (training, ranking)
        )
        timing.row(name, *(cell for pair in cells for cell in pair))


def _turns(job: own.Job, repeats: int) -> np.ndarray:
    return np.array([[task(job) for _ in range(repeats)] for task in (own.training, own.ranking)])
