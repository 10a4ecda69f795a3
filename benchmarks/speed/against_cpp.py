"""Beside the STransE authors' program and Fast-TransX: the same settings, start and epochs, in turns."""

import functools
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

import stranse_jax
from benchmarks.speed import own, timing
from benchmarks.speed.setting import Setting
from stranse_jax.graph.keys import HEAD, RELATION, TAIL
from stranse_jax.parallel.cores import cores

_DIMS = {"wn18": 50, "fb15k": 100}
_STRANSE_EPOCHS = {"wn18": 16, "fb15k": 6}
_TRANSE_EPOCHS = {"wn18": 200, "fb15k": 50}
_TRANSR_EPOCHS = 6
_TRANSX_RATE = 0.001
_RANKED_SHARE = 16
"""The authors' program ranks one test triple in this many, since each takes it the same time."""

Peer = Callable[[int], float]
"""From a number of threads to triples a second."""


def run(setting: Setting) -> None:
    timing.head("triples/s", "this package", "the peer", "ratio", "the peer's threads", "compiling")
    with tempfile.TemporaryDirectory() as scratch:
        if "stranse" in setting.binaries:
            _against_authors(setting, Path(scratch))
        for data, epochs in _TRANSE_EPOCHS.items():
            _against_transx(setting, Path(scratch), "transe", data, epochs)
        _against_transx(setting, Path(scratch), "transr", "wn18", _TRANSR_EPOCHS)


def _against_authors(setting: Setting, scratch: Path) -> None:
    for data, epochs in _STRANSE_EPOCHS.items():
        if setting.wants(name := f"STransE training, {data}, against its authors"):
            job = own.Job(data, f"stranse_{data}", {"epochs": epochs}, setting.start(data))
            peer = _authors(setting, job, scratch / data, epochs)
            _compare(setting, name, functools.partial(own.training, job), peer, [1])  # It trains on one.
    if setting.wants(name := "STransE ranking, wn18, against its authors"):
        job = own.Job("wn18", "stranse_wn18", start=setting.start("wn18"))
        peer = _authors(setting, job, scratch / "ranking", 0)
        _compare(setting, name, functools.partial(own.ranking, job, 5), peer, sorted({1, cores()}))


def _against_transx(setting: Setting, scratch: Path, model: str, data: str, epochs: int) -> None:
    """TransE starts from random values, and TransR from TransE's."""
    title = {"transe": "TransE", "transr": "TransR"}[model]
    if model in setting.binaries and setting.wants(name := f"{title} training, {data}, against Fast-TransX"):
        settings = {**own.MARGIN, "model": model, "dim": _DIMS[data], "rate": _TRANSX_RATE, "epochs": epochs}
        job = own.Job(data, "plain", settings, setting.start(data) if model == "transr" else None)
        peer = _transx(setting.binaries[model], job, scratch / f"{model}-{data}")
        _compare(setting, name, functools.partial(own.training, job), peer, sorted({1, cores()}))


def _compare(
    setting: Setting, name: str, ours: Callable[[], own.Rate], peer: Peer, threads: Sequence[int]
) -> None:
    tried = {count: peer(count) for count in threads}
    best = max(tried, key=tried.__getitem__)
    theirs, rates = [tried[best]], [timing.apart(ours)]
    for _ in range(setting.repeats - 1):
        theirs.append(peer(best))
        rates.append(timing.apart(ours))
    compiling = np.median([rate.compiling for rate in rates])
    timing.row(name, *timing.beside([rate.triples for rate in rates], theirs), best, f"{compiling:.1f} s")


def _authors(setting: Setting, job: own.Job, folder: Path, epochs: int) -> Peer:
    """Its rate over all epochs but the first or, with 0 epochs, in ranking."""
    start, config = stranse_jax.load(str(job.start)), stranse_jax.get_config(job.recipe)
    start.export(folder, "authors")
    ranked = (folder / "test.txt").read_text().splitlines(keepends=True)[::_RANKED_SHARE]
    (folder / "test.txt").write_text("".join(ranked))
    (folder / "valid.txt").write_text(ranked[0])  # It always ranks valid first, which is not measured.
    options = {"model": 1, "data": f"{folder}/", "size": config.dim, "l1": 1, "margin": config.margin}
    options |= {"lrate": config.rate, "nepoch": max(epochs, 1), "evalStep": epochs + 1}

    def rate(threads: int) -> float:
        lines = timing.stamped([setting.binaries["stranse"], *_flags(options | {"nthreads": threads})])
        if epochs:
            return len(start.graph.train) / _gaps(lines, "epoch").mean()
        return len(ranked) / _gaps(lines, "Evaluating on test", "Raw scores").sum()

    return rate


def _transx(binary: str, job: own.Job, folder: Path) -> Peer:
    graph, dim = stranse_jax.load_graph(job.data), job.settings["dim"]
    folder.mkdir()
    for kind, words in ("entity", graph.entities), ("relation", graph.relations):
        (folder / f"{kind}2id.txt").write_text(f"{len(words)}\n")  # It reads only the counts.
    rows = graph.train[:, [HEAD, TAIL, RELATION]]
    np.savetxt(folder / "train2id.txt", rows, "%d", header=str(len(rows)), comments="")
    options = {"input": f"{folder}/", "size": dim, "sizeR": dim, "epochs": job.settings["epochs"]}
    options |= {"alpha": job.settings["rate"], "margin": job.settings["margin"]}
    if job.start:
        params, options["init"] = stranse_jax.load(job.start).params, f"{folder}/"
        for kind, name in ("entity", "entity"), ("relation", "translation"):
            np.savetxt(folder / f"{kind}2vec.vec", params[kind][name], "%.6f")

    def rate(threads: int) -> float:
        return (
            len(rows)
            / _gaps(timing.stamped([binary, *_flags(options | {"thread": threads})]), "epoch").mean()
        )

    return rate


def _flags(options: dict[str, object]) -> list[object]:
    return [word for name, value in options.items() for word in (f"-{name}", value)]


def _gaps(lines: Sequence[tuple[str, float]], *marks: str) -> np.ndarray:
    """The seconds between the lines that start so."""
    return np.diff([moment for line, moment in lines if line.startswith(marks)])
