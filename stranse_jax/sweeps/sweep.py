"""Trying settings on validation triples, and keeping the best."""

import contextlib
import dataclasses
import functools
import math
import os
import tempfile
from collections.abc import Collection
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

import jax
from ml_collections import ConfigDict

from stranse_jax import run_files
from stranse_jax.config import checks, choices
from stranse_jax.config.recipes import Recipe, as_json, flatten, functions, get_config, saved_config
from stranse_jax.errors import UserError
from stranse_jax.graph.graph import Graph
from stranse_jax.model.model import Model, load
from stranse_jax.parallel import devices as device_choice
from stranse_jax.progress import log
from stranse_jax.run import run
from stranse_jax.run.data import load_for_run, separate_reading
from stranse_jax.run.folder import locked
from stranse_jax.run.same_run import Request
from stranse_jax.sweeps import best_config, folder, sweep_space, table
from stranse_jax.sweeps.study import Study
from stranse_jax.sweeps.sweep_space import Given, Point, Space
from stranse_jax.sweeps.trial import COMPLETE, CUT, REFUSED, Runner, Trial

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
    names: Any = None,
    overwrite: bool = False,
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
        overwrite: As in `train`. On resuming, replace `best.py` and `trials.tsv` even if edited.
    """
    _check(workdir, grid, search, select, budget, trials, seeds)
    reading, settings = separate_reading(settings)
    recipe, request, fixed = config, Request.of(config, settings), flatten(settings)
    checks.check_values(request.config)
    is_grid, given = grid is not None, search if grid is None else grid
    space = None if given is None else sweep_space.read(given, request.config, fixed, is_grid)
    is_paper = is_grid and "paper" in (grid if isinstance(grid, list | tuple) else [grid])
    select = select or ("mr" if is_paper else "mrr")
    if not is_grid and budget is None and trials is None:
        budget, trials = _SECONDS, _TRIALS

    with contextlib.ExitStack() as stack:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory()) if workdir is None else workdir)
        saved = folder.SavedSweep.read(path) if run_files.is_sweep(path) else None
        if saved is None:
            folder.check_free(path, overwrite, [data, names, recipe, request.config.start_from])
        base = saved.run.config(request) if saved else request.config
        seen = load_for_run(
            data, base, saved.run if saved else None, folder.runs(path), names=names, **reading
        )
        if not len(seen.graph.splits["valid"]):
            cause = "config.train_on_all holds none out" if base.train_on_all else "this data has none"
            raise UserError(f"a sweep chooses by validation triples, and {cause}")
        offered = device_choice.choose(platform, devices)
        base = choices.resolve(choices.on_platform(base, offered[0].platform), seen.graph, len(offered))
        if is_paper and (base.loss, base.optimizer) != ("margin", "sgd"):
            log.warning(
                "the paper's grid is meant for the margin loss under SGD, as in --config=stranse_wn18"
            )
        config = base if space is None else _resolving_to(base, request.config, seen.graph)
        space = _default_space(base, seen.graph, fixed, saved) if space is None else space

        with_reranker = not {"rerank", "rerank_direct_links"}.isdisjoint(space)
        runner = Runner(path / folder.RUNS, seen, seeds, base.validate_on, platform, devices, with_reranker)
        stack.enter_context(jax.default_device(runner.devices_for(base)[0]))
        terms = _terms(space, "grid" if is_grid else "search") | {"select": select, "seeds": seeds}
        if saved:
            saved.run.refuse_changes({x: (saved.terms.get(x), terms.get(x)) for x in terms | saved.terms})
        stack.enter_context(locked(path))
        if saved is None:
            sources = best_config.sources(config, recipe, fixed)
            folder.begin(path, base, terms, seen.whole.fingerprint(), sources)
        else:  # The recipe may now be best.py itself.
            sources = saved.sources
        if config.scorer and (path / run_files.METRICS).exists():
            load(path, config.scorer)  # It refuses a function that has changed.
        first = {name: flatten(base).get(name) for name in space}
        planned = [first] if sweep_space.contains(space, first) else []
        planned = sweep_space.by_shape(space, config, seen.graph) if is_grid else planned
        prune_from = base.epochs // 4 if (not is_grid if prune is None else prune) else None
        study = Study(path / folder.JOURNAL, space, planned, select, base.seed, prune_from)
        folder.check_unchanged(path, study.trials, select, sources, overwrite)
        log.info("sweeping %s", _shown(space) or "nothing but the config itself")
        session = _Session(path, study, runner, config, select)
        try:
            session.explore(budget or math.inf, trials, endless=not is_grid)
            return session.conclude(sources)
        except UserError:
            if not study.winner():
                folder.abandon(path)
            raise


def _resolving_to(base: ConfigDict, config: ConfigDict, graph: Graph) -> ConfigDict:
    """The config, with each setting fixed that it would now resolve otherwise than a saved sweep's `base`.

    The others stay open, and so follow each trial's own settings.
    """
    wanted = flatten(as_json(base))
    config = choices.on_platform(config, base.batch.platform)
    given = flatten(as_json(config))
    config = get_config(config, {x: wanted[x] for x in wanted if given.get(x) and given[x] != wanted[x]})
    for _ in wanted:  # Fixing one setting may move others.
        try:
            found = flatten(as_json(choices.resolve(config, graph)))
        except UserError:  # What the call leaves out does not go with the rest.
            return base
        if not (moved := {name: value for name, value in wanted.items() if found.get(name) != value}):
            return config
        config = get_config(config, moved)
    return base


def _default_space(
    base: ConfigDict, graph: Graph, fixed: Collection[str], saved: folder.SavedSweep | None
) -> Space:
    """The space around the config, or that of the search that is resumed."""
    if saved is None:
        return sweep_space.around(base, graph, fixed)
    searched = {x.removeprefix("search "): y for x, y in saved.terms.items() if x.startswith("search ")}
    return sweep_space.read(searched, base, fixed, is_grid=False)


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
                config = self._resolve(point)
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

    def conclude(self, sources: dict[str, str]) -> Swept:
        """Makes the folder the winner's run, and ranks the test triples unless that has been done."""
        path, winner = self.path, self.study.winner()
        if not (winner and winner.config):
            raise UserError(f"no trial left a model; the first said: {self.study.trials[0].note}")
        if winner.state == CUT:
            log.warning("the winner is a trial that the budget cut short; a larger --budget goes on")
        config = get_config(saved_config(winner.config), functions(self.config))
        folder.write(path / run_files.BEST_CONFIG, best_config.text(winner.config, sources))
        if folder.holds(path, winner.config):
            model, metrics = load(path, config.scorer), run_files.read_json(path / run_files.METRICS)
            model = dataclasses.replace(model, training={**model.training, "metrics": metrics})
        else:
            self.runner.fit(config, finish=True)
            folder.promote(self.runner.folder(winner.config), path)
            model = run.evaluate_and_record(path, load(path, config.scorer))
        self._tidy(with_winner=False)
        return Swept(model, config, table.rows(self.study.trials, self.select), self.select)

    def _resolve(self, point: Point) -> ConfigDict:
        return choices.resolve(get_config(self.config, point), self.runner.seen.graph)

    def _tidy(self, with_winner: bool) -> None:
        """Writes the table, and deletes all runs but the winner's and those that a larger budget resumes."""
        winner, last = self.study.winner(), self.study.trials[-1]
        kept = [winner.config] if with_winner and winner and winner.config else []
        if last.state == CUT:
            kept += map(as_json, self.runner.repeats(self._resolve(last.point)))
        folder.keep_only(self.path, [self.runner.folder(settings) for settings in kept])
        folder.write(self.path / run_files.TRIALS, table.text(self.study.trials, self.select))


def _check(workdir: Any, grid: Any, search: Any, select: Any, budget: Any, trials: Any, seeds: Any) -> None:
    if "://" in str(workdir):
        raise UserError(f"a sweep needs a local folder, not {workdir}")
    if grid is not None and search is not None:
        raise UserError("give a grid or a search, not both")
    if select not in (None, *table.FIGURES):
        raise UserError(f"select must be one of {', '.join(table.FIGURES)}, not {select!r}")
    if budget is not None and not (isinstance(budget, int | float) and budget > 0):
        raise UserError(f"budget must be a number of seconds above 0, not {budget!r}")
    for name, count in ("trials", 1 if trials is None else trials), ("seeds", seeds):
        if not (isinstance(count, int) and count > 0):
            raise UserError(f"{name} must be a whole number above 0, not {count!r}")


def _terms(space: Space, kind: str) -> dict[str, Any]:
    return {f"{kind} {name}": sweep_space.in_words(values, exact=True) for name, values in space.items()}


def _shown(space: Space) -> str:
    return " ".join(f"{name}={sweep_space.in_words(values)}" for name, values in space.items())
