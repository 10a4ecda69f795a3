"""A sweep's folder: the run folder of its winner, with the winner's config and a table of the trials."""

import json
import os
import shutil
import statistics
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from stranse_jax.config.recipes import Recipe, flatten
from stranse_jax.errors import UserError
from stranse_jax.files import write_atomically, write_json
from stranse_jax.io.output import write_table
from stranse_jax.progress import log
from stranse_jax.run import folder
from stranse_jax.sweeps.sweep_trial import Trial

BEST, TABLE, STATE = "best.py", "trials.tsv", "sweep"
JOURNAL, RUNS, _TERMS = f"{STATE}/journal.log", f"{STATE}/runs", f"{STATE}/sweep.json"
FIGURES = ("mr", "mrr", "hits@1", "hits@3", "hits@10")
_ADVICE = "use another --workdir"


def begin(workdir: Path, terms: Mapping[str, Any], data: Mapping[str, str], scorer: str | None) -> str | None:
    """Writes down what this sweep is, or checks it against the one that the folder holds.

    Args:
        terms: What must stay the same, under the names that a user knows.
        scorer: See `scorer_source`. The first that was given is returned, which is never `BEST` itself.
    """
    if not (workdir / _TERMS).exists():
        if taken := [name for name in (folder.RUN, BEST, TABLE, STATE) if (workdir / name).exists()]:
            raise UserError(f"{workdir} holds no sweep, and one would overwrite its {taken[0]}; {_ADVICE}")
        write_json(workdir / _TERMS, {"terms": terms, "data": data, "scorer": scorer})
    saved = folder.read_json(workdir / _TERMS)
    was, now = saved["terms"], json.loads(json.dumps(terms))
    changes = [name for name in now | was if was.get(name) != now.get(name)]
    # A seed splits a file, and the data and the config decide the rest. Only the cause is named.
    if "config.seed" not in changes and (parts := [x for x in data if saved["data"].get(x) != data[x]]):
        raise UserError(
            f"{workdir} holds a sweep on other data: there are changes in {', '.join(parts)}; {_ADVICE}"
        )
    if changes := [name for name in changes if name.startswith("config.")] or changes:
        listed = "; ".join(f"{name}={was.get(name)}, not {now.get(name)}" for name in changes)
        raise UserError(f"{workdir} holds a sweep with {listed}. Only its limits may change; {_ADVICE}")
    return saved["scorer"]


def abandon(workdir: Path) -> None:
    """Removes a sweep that has nothing to lose, so that it binds no later one."""
    for name in STATE, TABLE:
        _remove(workdir / name)


def keep_only(workdir: Path, runs: Collection[Path]) -> None:
    for path in (workdir / RUNS).glob("*"):
        if path not in runs:
            _remove(path)


def holds(workdir: Path, settings: Mapping[str, Any]) -> bool:
    """Whether the folder is already that config's finished run."""
    return (workdir / folder.METRICS).exists() and folder.read_json(workdir / folder.CONFIG) == settings


def promote(run: Path, workdir: Path) -> None:
    """Copies a trial's run into the folder. What marks it as a run folder comes first."""
    _remove(workdir / folder.METRICS)
    _remove(workdir / "report.html")
    for path in sorted(run.iterdir(), key=lambda path: path.name != folder.RUN):
        if path.is_dir():
            _remove(workdir / path.name)
            shutil.copytree(path, workdir / path.name)
        elif not path.name.startswith("."):
            write_atomically(workdir / path.name, path.read_bytes())


def rows(trials: Sequence[Trial], winner: Trial | None, select: str) -> list[dict[str, Any]]:
    """A row for each trial. Figures are means over its seeds."""
    return [
        {
            "trial": number,
            "state": trial.state,
            "winner": trial is winner,
            **trial.point,
            **{f"valid_{name}": trial.mean(name) if trial.figures else None for name in FIGURES},
            "sd": statistics.stdev(x[select] for x in trial.figures) if len(trial.figures) > 1 else None,
            "seeds": len(trial.figures),
            "last_epoch": trial.epoch,
            "seconds": round(trial.seconds, 2),
            "note": trial.note,
        }
        for number, trial in enumerate(trials, 1)
    ]


def write_rows(workdir: Path, table: Sequence[Mapping[str, Any]]) -> None:
    """As text, since a model's option may be tried with values of several types."""
    cells = [{name: "" if x is None else str(x) for name, x in row.items()} for row in table]
    write_table(pa.Table.from_pylist(cells), workdir / TABLE)


def scorer_source(scorer: Callable[..., Any] | None, recipe: Recipe | None) -> str | None:
    """A Python expression that finds a user's scorer again, from any folder.

    Args:
        recipe: What set the scorer, if known.
    """
    if scorer is None:
        return None
    file = Path(scorer.__code__.co_filename if hasattr(scorer, "__code__") else "")
    home, is_global = getattr(scorer, "__globals__", {}), scorer.__qualname__.isidentifier()
    if isinstance(recipe, str | os.PathLike):
        return f"importlib.import_module('stranse_jax').get_config({str(Path(recipe).resolve())!r}).scorer"
    if is_global and home.get("__package__"):
        return f"importlib.import_module({home['__spec__'].name!r}).{scorer.__qualname__}"
    if file.is_file() and is_global:
        return f"runpy.run_path({str(file.resolve())!r})[{scorer.__qualname__!r}]"
    if file.is_file() and scorer.__qualname__.startswith("get_config."):
        return scorer_source(scorer, file)
    log.warning("the scorer %s is at the top of no file, so fill it in where %s says", scorer.__name__, BEST)
    return "DEFINE_THE_SCORER_HERE"


def write_best(workdir: Path, settings: Mapping[str, Any], scorer: str | None) -> None:
    lines = ['"""The winner of a sweep. On the same data, `stranse train` trains it again."""', ""]
    lines += [f"import {name}\n" for name in ("importlib", "runpy") if (scorer or "").startswith(name)]
    lines += [
        "SETTINGS = {",
        *(f"    {name!r}: {x!r}," for name, x in flatten(settings).items()),
        "}",
        "",
        "",
    ]
    lines += ["def get_config():", f"    return dict(SETTINGS{f', scorer={scorer}' if scorer else ''})", ""]
    write_atomically(workdir / BEST, "\n".join(lines).encode())


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
