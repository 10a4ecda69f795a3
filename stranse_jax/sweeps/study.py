"""A sweep's Optuna study, which proposes points, prunes trials and remembers them."""

import dataclasses
import itertools
from pathlib import Path

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
from optuna.trial import TrialState

from stranse_jax.errors import UserError
from stranse_jax.run.trainer import Record
from stranse_jax.sweeps import sweep_space
from stranse_jax.sweeps.sweep_space import Point, Range, Space
from stranse_jax.sweeps.trial import COMPLETE, CUT, Trial, best_of

_RANDOM_TRIALS = 5
_TRIALS_BEFORE_PRUNING = 3


class Study:
    """The trials so far, and what to try next.

    Args:
        select: The figure that decides.
        planned: The points to try first. The sampler chooses the rest.
        prune_from: The first epoch at which a trial may be pruned, or None.
    """

    def __init__(
        self, path: Path, space: Space, planned: list[Point], select: str, seed: int, prune_from: int | None
    ) -> None:
        self._space, self._planned, self._select, self._seed = space, planned, select, seed
        pruner: optuna.pruners.BasePruner = optuna.pruners.NopPruner()
        if prune_from is not None:
            pruner = optuna.pruners.MedianPruner(_TRIALS_BEFORE_PRUNING, prune_from)
        try:
            self._study = optuna.create_study(
                storage=JournalStorage(JournalFileBackend(str(path), JournalFileOpenLock(str(path)))),
                pruner=pruner,
                study_name="sweep",
                direction="minimize" if select == "mr" else "maximize",
                load_if_exists=True,
            )
        except (ValueError, KeyError) as error:
            raise UserError(f"{path} is damaged ({error}); delete its last line, or all of it") from error
        self.trials = [Trial(**each.user_attrs["trial"]) for each in self._study.trials if each.user_attrs]
        for interrupted in self._study.get_trials(states=[TrialState.RUNNING]):
            self._study.tell(interrupted.number, state=TrialState.FAIL)

    def finished(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.state != CUT]

    def winner(self) -> Trial | None:
        return best_of(self.trials, self._select)

    def ask(self) -> tuple[optuna.Trial, Point] | None:
        """A point that has not been finished, if there is one. Those that were begun come first."""
        done = [trial.point for trial in self.finished()]
        begun = [each.params for each in self._study.trials if each.params.keys() == self._space.keys()]
        point = next((each for each in itertools.chain(begun, self._planned) if each not in done), None)
        spare = None
        if point is None and sweep_space.is_finite(self._space):
            spare = next((each for each in sweep_space.points(self._space) if each not in done), None)
            if spare is None:
                return None
        asked = self._ask(point)
        if asked.params in done:
            self._study.tell(asked, state=TrialState.FAIL)
            asked = self._ask(spare)
        return asked, asked.params

    def is_hopeless(self, asked: optuna.Trial, record: Record) -> bool:
        asked.report(record[f"valid_{self._select}"], record["epoch"])
        return asked.should_prune()

    def tell(self, asked: optuna.Trial, trial: Trial) -> None:
        asked.set_user_attr("trial", dataclasses.asdict(trial))
        self.trials.append(trial)
        if trial.state == COMPLETE:
            self._study.tell(asked, trial.mean(self._select))
        else:  # The sampler steers away from pruned trials, and ignores failed ones.
            self._study.tell(asked, state=TrialState.FAIL if trial.state == CUT else TrialState.PRUNED)

    def _ask(self, point: Point | None) -> optuna.Trial:
        if point is not None and not self._study.get_trials(states=[TrialState.WAITING]):
            self._study.enqueue_trial(point)
        # With one seed for the whole study, a resumed sweep would draw its first points again.
        seed = hash((self._seed, len(self._study.get_trials(deepcopy=False)))) % 2**32
        self._study.sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed)
        return self._study.ask({name: _distribution(values) for name, values in self._space.items()})


def _distribution(values: Range | list) -> BaseDistribution:
    if not isinstance(values, Range):
        return CategoricalDistribution(values)
    kind = FloatDistribution if isinstance(values.low, float) else IntDistribution
    return kind(values.low, values.high, log=values.low > 0)
