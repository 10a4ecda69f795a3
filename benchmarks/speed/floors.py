"""How far the step and the ranker are from what the machine's peak allows."""

import numpy as np

from benchmarks.speed import own, timing, work
from benchmarks.speed.setting import Setting
from stranse_jax.evaluation.ranks import sample

_RANKED = 20_000


def run(setting: Setting) -> None:
    peak = timing.apart(work.peak)
    print(f"\nThe peak is {peak.operations / 1e9:.0f} GFLOP/s in float32, and {peak.bytes / 1e9:.0f} GB/s.")
    timing.head("for one triple", "operations", "bytes", "floor", "measured", "above the floor")
    for data, epochs in ("wn18", 30), ("fb15k", 8):
        if setting.wants(data):
            paper = own.Job(data, f"stranse_{data}", {"epochs": epochs}, setting.start(data))
            # Most hinges are idle, so the floor of the paper's recipes is that of scoring.
            _rows(setting, peak, paper, active=0.0)
            _rows(setting, peak, own.Job(data, f"stranse_{data}_fast", {"epochs": 3}), active=1.0)


def _rows(setting: Setting, peak: work.Work, job: own.Job, active: float) -> None:
    works, turns = timing.apart(_measure, job, active, setting.repeats)
    for task, each, rates in zip(("step", "ranker"), works, turns, strict=True):
        floor, seconds = each.floor(peak), 1 / np.array(rates)
        times = (f"{timing.number(1e6 * x)} µs" for x in (floor, float(np.median(seconds))))
        timing.row(
            f"{task}, `{job.recipe}`", *map(timing.number, each), *times, timing.spread(seconds / floor, "×")
        )


def _measure(job: own.Job, active: float, repeats: int) -> tuple[list[work.Work], list[list[float]]]:
    training = [own.training(job).triples for _ in range(repeats)]
    ranking = [own.ranking(job, 1, _RANKED).triples for _ in range(repeats)]
    stage, model = job.begun()
    graph, options = model.graph, model.description["options"]
    test = sample(graph.splits["test"], _RANKED)
    whole = work.epoch(graph, stage, active), work.ranking(graph, test, options["dim"], options["norm"])
    each = [work.Work(*np.divide(x, len(of))) for x, of in zip(whole, (graph.train, test), strict=True)]
    return each, [training, ranking]
