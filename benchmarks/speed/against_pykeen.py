"""Beside PyKEEN on WN18 at k 50: from random values, with the margin loss, one negative and SGD."""

import functools
import importlib.util
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import stranse_jax
from benchmarks.speed import own, peer_pykeen, timing
from benchmarks.speed.peer_pykeen import FEW, IN_L2, NAMES, Splits
from benchmarks.speed.setting import Setting
from stranse_jax.parallel.cores import cores

_DATA, _DIM, _EPOCHS = "wn18", 50, 6
_OURS = {name: ["stranse", name] if name == "transr" else [name] for name in NAMES}
"""For each of PyKEEN's models, those that are set beside it. TransR is its nearest to STransE."""


def run(setting: Setting) -> None:
    if not importlib.util.find_spec("pykeen"):
        print("\nPyKEEN is not installed; the extra `peers` has it.")
        return
    splits, evaluating = dict(stranse_jax.load_graph(_DATA).splits), None
    timing.head("triples/s", "training", "PyKEEN", "ratio", "ranking", "PyKEEN", "ratio")
    for name in filter(setting.wants, NAMES):
        ranking = _compare(setting, name, splits)
        evaluating = ranking if name == "transr" else evaluating
    if evaluating:
        _whole_process(setting, splits, *evaluating)


def _job(model: str) -> own.Job:
    settings = {"model": model, "dim": _DIM, "norm": 1 + (model in IN_L2), "rate": 0.01, "epochs": _EPOCHS}
    return own.Job(_DATA, "plain", own.MARGIN | settings)


def _compare(setting: Setting, name: str, splits: Splits) -> tuple[int, list[float]]:
    """Prints the rows of one of PyKEEN's models. Returns its best threads in ranking, and those rates."""
    threads, theirs, ours = 2 * [sorted({1, cores()})], [], []
    for _ in range(setting.repeats):
        found = timing.apart(peer_pykeen.rates, name, splits, _DIM, threads)
        threads = [[max(tried, key=tried.get)] for tried in found]
        theirs.append([max(tried.values()) for tried in found])
        ours.append([timing.apart(_both, _job(model)) for model in _OURS[name]])
    for model, rates in zip(_OURS[name], np.transpose(ours, (1, 2, 0)), strict=True):
        cells = (
            cell for pair in zip(rates, np.transpose(theirs), strict=True) for cell in timing.beside(*pair)
        )
        timing.row(model if model == name else f"{model}, against {name}", *cells)
    return threads[1][0], [rates[1] for rates in theirs]


def _both(job: own.Job) -> list[float]:
    return [own.training(job).triples, own.ranking(job, 2).triples]


def _whole_process(setting: Setting, splits: Splits, threads: int, rates: list[float]) -> None:
    """PyKEEN's process loads a model and ranks one batch. The other triples are added at its rate."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        timing.apart(peer_pykeen.save, "transr", splits, _DIM, folder)
        timing.apart(own.save, _job("stranse"), folder / "model")
        peer = [sys.executable, "-m", peer_pykeen.__name__, scratch, str(threads)]
        begin = functools.partial(subprocess.run, peer, check=True, capture_output=True)
        theirs = [timing.seconds(begin) + (len(splits["test"]) - FEW) / rate for rate in rates]
        ours = [
            [own.command(folder / str(turn), "evaluate", f"--workdir={folder}/model") for _ in range(2)]
            for turn in range(setting.repeats)
        ]
    timing.head("`evaluate` as a whole process, seconds", "PyKEEN's TransR", "STransE", "ratio")
    for name, seconds in zip(["with nothing compiled", "again"], np.transpose(ours), strict=True):
        timing.row(name, *timing.beside(theirs, seconds))
