"""Every command and its Python twin, on the benchmarks and on graphs that nothing was tuned for."""

import functools
import itertools
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tqdm

import stranse_jax
from benchmarks import graphs
from benchmarks.graphs import Shape
from benchmarks.speed import own, timing, work
from benchmarks.speed.setting import Setting
from stranse_jax.evaluation.ranks import sample
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import RELATION

_BENCHMARKS = ("wn18", "fb15k")
_GENERATED = {
    "tiny": (Shape(200, 5, 600), {}),
    "3 relations": (Shape(30_000, 3, 300_000, 1, 1), {}),
    "20,000 relations": (Shape(10_000, 20_000, 200_000, 1, 1), {}),
    "hubs": (Shape(50_000, 100, 200_000, 8), {}),
    "k 37": (Shape(20_000, 100, 300_000, 1), {"dim": 37}),
    "k 131": (Shape(20_000, 100, 300_000, 1), {"dim": 131}),
    "huge": (Shape(1_000_000, 200, 5_000_000), {}),
}
_RANKED_SCORES = 100_000_000
_ENOUGH_SECONDS = 4
"""A task is not repeated once it has taken this long."""

Times = dict[str, list[float]]


class Case(NamedTuple):
    data: str
    settings: Mapping[str, int]


class Measured(NamedTuple):
    """The seconds of commands and of calls, of which the first compiles, and the work in each call."""

    commands: Times
    calls: Times
    work: dict[str, float]


def run(setting: Setting) -> None:
    cases = {name: Case(name, {}) for name in _BENCHMARKS if setting.wants(name)}
    for name in filter(setting.wants, _GENERATED):
        shape, settings = _GENERATED[name]
        if not (path := setting.folder / f"{'-'.join(map(str, shape))}.tsv").exists():
            graphs.write(path, shape)
        cases[name] = Case(str(path), settings)
    peak = timing.apart(work.peak)
    found = {name: _measure(case, peak, setting.repeats) for name, case in tqdm.tqdm(cases.items())}
    if "tiny" in cases:
        _start_up(cases["tiny"].data, setting.repeats)
    _table("whole commands, seconds", {name: _typical(each.commands) for name, each in found.items()})
    _table("Python calls, seconds", {name: _typical(each.calls) for name, each in found.items()})
    if found.keys() >= {"tiny", *_BENCHMARKS}:
        _table("cost of a unit of work, against the dearer benchmark", _relative(found))


def _start_up(data: str, repeats: int) -> None:
    timing.head("on the tiny graph, seconds", "with nothing compiled", "again")
    tasks = {"--help": [], "train": [f"--data={data}"], "sweep": [f"--data={data}", "--trials=2"]}
    with tempfile.TemporaryDirectory() as scratch:
        places = (Path(scratch, str(number)) for number in itertools.count())
        for name, rest in tasks.items():
            turns = [
                [own.command(cache, name, *rest, f"--workdir={next(places)}") for _ in range(2)]
                for cache in itertools.islice(places, repeats)
            ]
            timing.row(f"`{name}`", *map(timing.spread, zip(*turns, strict=True)))
        calls = [timing.apart(_train_twice, data) for _ in range(repeats)]
    timing.row("`train` in Python, imports aside", *map(timing.spread, zip(*calls, strict=True)))


def _train_twice(data: str) -> list[float]:
    return [timing.seconds(stranse_jax.train, data) for _ in range(2)]


def _measure(case: Case, peak: work.Work, repeats: int) -> Measured:
    """The model is the default recipe's after one epoch, and its figures come from a sample."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, graph = Path(scratch), stranse_jax.load_graph(case.data)
        most, run = _RANKED_SCORES // len(graph.entities), f"--workdir={folder}/run"
        command = functools.partial(own.command, folder / "cache")
        settings = [f"--config.{name}={value}" for name, value in {**case.settings, "epochs": 1}.items()]
        commands = {
            "train, 1 epoch": [command("train", f"--data={case.data}", run, f"--sample={most}", *settings)]
        }
        head, relation = _query(graph)
        for name, rest in {
            "inspect": [f"--data={case.data}"],
            "evaluate": [run, f"--sample={most}"],
            "predict": [run, f"--head={head}", f"--relation={relation}"],
            "neighbours": [run, f"--entity={head}"],
            "score": [run, f"--triples={folder}/run/split/test.tsv"],
            "export": [run, f"--out={folder}/model.npz"],
            "report": [run],
        }.items():
            commands[name] = _repeated(functools.partial(command, name, *rest), repeats)
        return Measured(commands, *timing.apart(_calls, case, folder, most, peak, repeats))


def _query(graph: Graph) -> tuple[str, str]:
    head, relation, _ = graph.train[len(graph.train) // 2].tolist()
    return graph.entities.labels[head].as_py(), graph.relations.labels[relation].as_py()


def _calls(
    case: Case, folder: Path, most: int, peak: work.Work, repeats: int
) -> tuple[Times, dict[str, float]]:
    run, model = folder / "run", stranse_jax.load(folder / "run")
    graph, (head, relation), options = model.graph, _query(model.graph), model.description["options"]
    entities, dim, test, triples = (
        len(graph.entities),
        options["dim"],
        graph.splits["test"],
        len(graph.known()),
    )
    size = sum(path.stat().st_size for path in (run / "model").iterdir())
    ranking = work.ranking(graph, sample(test, most), dim, options["norm"])
    tasks = {
        "load_graph": (lambda: stranse_jax.load_graph(case.data), triples),
        "inspect_graph": (lambda: stranse_jax.inspect_graph(graph), triples),
        "load": (lambda: stranse_jax.load(run), size),
        "evaluate": (lambda: model.evaluate(sample=most), ranking.floor(peak)),
        "predict": (lambda: model.predict(head, relation), entities * dim**2),
        "neighbours": (lambda: model.neighbours(head), entities * dim),
        "score": (lambda: model.score(run / "split/test.tsv"), len(test) + len(np.unique(test[:, RELATION]))),
        "export": (lambda: model.export(folder / "model.npz"), size),
        "write_report": (lambda: stranse_jax.write_report(run), size),
    }
    times = {name: _repeated(functools.partial(timing.seconds, x[0]), repeats) for name, x in tasks.items()}
    units = {name: float(x[1]) for name, x in tasks.items()}
    margin = {**own.MARGIN, "dim": dim, "rate": 0.001, "epochs": 2}
    for name, job in {
        "an epoch, default": own.Job(case.data, "default", {"dim": dim, "epochs": 2}),
        "an epoch, margin loss": own.Job(case.data, "plain", margin),
    }.items():
        times[name] = [len(graph.train) / own.training(job, as_command=False).triples]
        units[name] = work.epoch(graph, job.begun()[0]).floor(peak)
    return times, units


def _repeated(timed: Callable[[], float], repeats: int) -> list[float]:
    seconds = [timed()]
    while len(seconds) <= repeats and sum(seconds) < _ENOUGH_SECONDS:
        seconds.append(timed())
    return seconds


def _typical(times: Times) -> dict[str, float]:
    """The median without the first, which compiles, unless that is the only one."""
    return {task: float(np.median(seconds[1:] or seconds)) for task, seconds in times.items()}


def _relative(found: Mapping[str, Measured]) -> dict[str, dict[str, float]]:
    """What a call takes on the tiny graph counts as fixed, and is taken off."""
    fixed = _typical(found["tiny"].calls)
    costs = {
        name: {task: max(x - fixed[task], 0) / each.work[task] for task, x in _typical(each.calls).items()}
        for name, each in found.items()
        if name != "tiny"
    }
    usual = {task: max(costs[name][task] for name in _BENCHMARKS) for task in fixed}
    return {name: {task: x / usual[task] for task, x in each.items()} for name, each in costs.items()}


def _table(title: str, columns: Mapping[str, Mapping[str, float]]) -> None:
    timing.head(title, *columns)
    for task in next(iter(columns.values()), ()):
        timing.row(task, *(f"{float(f'{each[task]:.2g}'):g}" for each in columns.values()))
