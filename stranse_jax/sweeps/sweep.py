"""Trying settings on validation triples, and keeping the best."""

import contextlib
import dataclasses
import functools
import math
import os
import tempfile
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

import jax
from ml_collections import ConfigDict

from stranse_jax.config import checks, choices
from stranse_jax.config.recipes import Recipe, as_json, flatten, get_config
from stranse_jax.errors import UserError
from stranse_jax.graph.load import load_graph
from stranse_jax.model import storage
from stranse_jax.model.model import Model, load
from stranse_jax.progress import log
from stranse_jax.run import folder, run
from stranse_jax.sweeps import sweep_folder, sweep_space
from stranse_jax.sweeps.sweep_space import Given, Point, Space
from stranse_jax.sweeps.sweep_study import Study
from stranse_jax.sweeps.sweep_trial import COMPLETE, CUT, REFUSED, Runner, Trial

_TRIALS, _SECONDS = 20, 300.0


class Swept(NamedTuple):
    """What a sweep found.

    Attributes:
        model: The winner, with its held-out figures in `training["metrics"]`.
        config: The config that trains it.
        trials: The rows of `trials.tsv`.
        select: The validation figure that chose it.
    """

    model: Model
    config: ConfigDict
    trials: list[dict[str, Any]]
    select: str


def sweep(
    data: Any,
    config: Recipe = "default",
    workdir: str | os.PathLike[str] | None = None,
    *,
    grid: Given | None = None,
    search: Given | None = None,
    select: str | None = None,
    budget: float | None = None,
    trials: int | None = None,
    seeds: int = 1,
    prune: bool | None = None,
    platform: str | None = None,
    devices: int | None = None,
    columns: str | None = None,
    encoding: str = "utf-8",
    names: Any = None,
    **settings: Any,
) -> Swept:
    """Chooses settings on validation, as `stranse sweep` does. Arguments not listed are those of `train`.

    Args:
        grid: "paper", or the values of each setting, as in `{"dim": [32, 64]}`. All combinations are tried.
        search: For each setting, a `(low, high)` range or a list of values. With neither this nor a grid,
            the search is around the config, and leaves `settings` alone.
        select: "mr", "mrr", "hits@1", "hits@3" or "hits@10". By default "mrr", and "mr" for the paper's grid.
        budget: Seconds for all trials, those of earlier calls included.
        trials: The most trials. With neither limit, a search ends after 20 trials or 300 seconds.
        seeds: A trial's figure is the mean over this many runs, on the same split.
        prune: Give up trials that are worse than the median. By default, a search does and a grid does not.
    """
    _check(workdir, grid, search, select, budget, trials, seeds)
    recipe, config, fixed = config, get_config(config, settings), flatten(settings)
    checks.check_values(config)
    is_grid, given = grid is not None, search if grid is None else grid
    space = None if given is None else sweep_space.read(given, config, fixed, is_grid)
    is_paper = is_grid and "paper" in (grid if isinstance(grid, list | tuple) else [grid])
    select = select or ("mr" if is_paper else "mrr")
    if not is_grid and budget is None and trials is None:
        budget, trials = _SECONDS, _TRIALS
    graph = run.prepared(
        load_graph(data, columns=columns, encoding=encoding, names=names, seed=config.seed), config
    )
    if not len(graph.splits["valid"]):
        cause = "config.train_on_all holds none out" if config.train_on_all else "this data has none"
        raise UserError(f"a sweep chooses by validation triples, and {cause}")
    base = choices.resolve(config, graph)
    if is_paper and (base.loss, base.optimizer) != ("margin", "sgd"):
        log.warning("the paper's grid is meant for the margin loss under SGD, as in --config=stranse_wn18")
    space = sweep_space.around(base, graph, fixed) if space is None else space
    own = {name: flatten(base).get(name) for name in space}
    planned = (
        sweep_space.by_shape(space, config, graph) if is_grid else [own] * sweep_space.contains(space, own)
    )
    prune_from = base.epochs // 4 if (not is_grid if prune is None else prune) else None

    with contextlib.ExitStack() as stack:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory()) if workdir is None else workdir)
        runner = Runner(path / sweep_folder.RUNS, graph, seeds, base.validate_on, platform, devices)
        stack.enter_context(jax.default_device(runner.devices_for(base)[0]))
        stack.enter_context(folder.locked(path))
        terms = _terms(base, space, "grid" if is_grid else "search") | {"select": select, "seeds": seeds}
        source = sweep_folder.scorer_source(config.scorer, None if "scorer" in fixed else recipe)
        source = sweep_folder.begin(path, terms, graph.fingerprint(), source)
        if config.scorer and (path / folder.METRICS).exists():
            load(path, config.scorer)  # It refuses a function that has changed.
        study = Study(path / sweep_folder.JOURNAL, space, planned, select, config.seed, prune_from)
        log.info("sweeping %s", _shown(space) or "nothing but the config itself")
        session = _Session(path, study, runner, base if given is None else config, select)
        try:
            session.explore(budget or math.inf, trials, endless=not is_grid)
            return session.conclude(source)
        except UserError:
            if not study.winner():
                sweep_folder.abandon(path)
            raise


@dataclasses.dataclass(frozen=True)
class _Session:
    """A sweep in its locked folder.

    Attributes:
        config: What is open in it is chosen to suit each trial.
    """

    path: Path
    study: Study
    runner: Runner
    config: ConfigDict
    select: str

    def explore(self, budget: float, most: int | None, endless: bool) -> None:
        """Runs trials up to the limits, and past the budget for as long as none has left a model."""
        study, began = self.study, monotonic()
        deadline = began + budget - sum(trial.seconds for trial in study.trials)
        while len(study.finished()) < (most or (_TRIALS if endless and not study.winner() else math.inf)):
            if (began >= deadline and study.winner()) or not (found := study.ask()):
                return
            (asked, point), number = found, len(study.trials) + 1
            log.info("trial %d: %s", number, _shown({name: [x] for name, x in point.items()}))
            try:
                config = self._settled(point)
            except UserError as error:
                trial = Trial(point, REFUSED, note=str(error))
            else:
                is_hopeless = functools.partial(study.is_hopeless, asked)
                needs_model = all(each.state != COMPLETE for each in study.trials)
                trial = self.runner.attempt(
                    point, config, is_hopeless, lambda: monotonic() >= deadline, needs_model
                )
            now = monotonic()
            trial.seconds, began = now - began, now
            study.tell(asked, trial)
            result = (
                f"validation {self.select} {trial.mean(self.select):.4g}" if trial.figures else trial.note
            )
            log.info("trial %d: %s", number, ", ".join(filter(None, [trial.state, result])))
            self._tidy(with_winner=True)

    def conclude(self, scorer_source: str | None) -> Swept:
        """Makes the folder the winner's run, and ranks the test triples unless that has been done."""
        path, winner = self.path, self.study.winner()
        if not (winner and winner.config):
            raise UserError(f"no trial left a model; the first said: {self.study.trials[0].note}")
        if winner.state == CUT:
            log.warning("the winner is a trial that the budget cut short; a larger --budget goes on")
        config = get_config(winner.config, {"scorer": self.config.scorer})
        sweep_folder.write_best(path, winner.config, scorer_source)
        if sweep_folder.holds(path, winner.config):
            model, metrics = load(path, config.scorer), folder.read_json(path / folder.METRICS)
            model = dataclasses.replace(model, training={**model.training, "metrics": metrics})
        else:
            if not storage.find(self.runner.folder(winner.config)):
                self.runner.fit(config)
            sweep_folder.promote(self.runner.folder(winner.config), path)
            model = run.assessed(path, load(path, config.scorer))
        return Swept(model, config, self._tidy(with_winner=False), self.select)

    def _settled(self, point: Point) -> ConfigDict:
        return choices.resolve(get_config(self.config, point), self.runner.graph)

    def _tidy(self, with_winner: bool) -> list[dict[str, Any]]:
        """Writes the table, and deletes all runs but the winner's and those that a larger budget resumes."""
        winner, last = self.study.winner(), self.study.trials[-1]
        kept = [winner.config] if with_winner and winner and winner.config else []
        if last.state == CUT:
            kept += map(as_json, self.runner.repeats(self._settled(last.point)))
        sweep_folder.keep_only(self.path, [self.runner.folder(settings) for settings in kept])
        rows = sweep_folder.rows(self.study.trials, winner, self.select)
        sweep_folder.write_rows(self.path, rows)
        return rows


def _check(workdir: Any, grid: Any, search: Any, select: Any, budget: Any, trials: Any, seeds: Any) -> None:
    if "://" in str(workdir):
        raise UserError(f"a sweep needs a local folder, not {workdir}")
    if grid is not None and search is not None:
        raise UserError("give a grid or a search, not both")
    if select not in (None, *sweep_folder.FIGURES):
        raise UserError(f"select must be one of {', '.join(sweep_folder.FIGURES)}, not {select!r}")
    if budget is not None and not (isinstance(budget, int | float) and budget > 0):
        raise UserError(f"budget must be a number of seconds above 0, not {budget!r}")
    for name, count in ("trials", 1 if trials is None else trials), ("seeds", seeds):
        if not (isinstance(count, int) and count > 0):
            raise UserError(f"{name} must be a whole number above 0, not {count!r}")


def _terms(base: ConfigDict, space: Space, kind: str) -> dict[str, Any]:
    return {
        **{f"config.{name}": value for name, value in flatten(as_json(base)).items()},
        **{f"{kind} {name}": sweep_space.in_words(values, exact=True) for name, values in space.items()},
    }


def _shown(space: Space) -> str:
    return " ".join(f"{name}={sweep_space.in_words(values)}" for name, values in space.items())
