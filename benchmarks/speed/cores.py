"""All cores against one, to which the process is then bound."""

import functools

from benchmarks.speed import own, timing
from benchmarks.speed.setting import Setting
from stranse_jax.parallel.cores import cores


def run(setting: Setting) -> None:
    def paper(data: str, epochs: int) -> own.Job:
        return own.Job(data, f"stranse_{data}", {"epochs": epochs}, setting.start(data))

    transe = own.Job(
        "wn18", "plain", {**own.MARGIN, "model": "transe", "dim": 50, "rate": 0.001, "epochs": 100}
    )
    softmax = own.Job("wn18", "stranse_wn18_fast", {"epochs": 5})
    tasks = {
        "training STransE, wn18": lambda: functools.partial(own.training, paper("wn18", 30)),
        "training STransE, fb15k": lambda: functools.partial(own.training, paper("fb15k", 8)),
        "the same from Python": lambda: functools.partial(own.training, paper("fb15k", 8), False),
        "training TransE, wn18": lambda: functools.partial(own.training, transe),
        "training `stranse_wn18_fast`": lambda: functools.partial(own.training, softmax),
        "ranking STransE, wn18": lambda: functools.partial(own.ranking, paper("wn18", 0)),
        "ranking STransE, fb15k": lambda: functools.partial(own.ranking, paper("fb15k", 0), 1, 5000),
    }
    timing.head("triples/s", f"{cores()} cores", "one", "ratio")
    for name in filter(setting.wants, tasks):
        task = tasks[name]()
        turns = [[timing.apart(task, cores=n).triples for n in (None, 1)] for _ in range(setting.repeats)]
        timing.row(name, *timing.beside(*zip(*turns, strict=True)))
