"""One trial of a sweep: a run for each seed, which is judged on validation triples and may be given up."""

import dataclasses
import hashlib
import json
import shutil
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

from stranse_jax import files, run_files
from stranse_jax.config import stages
from stranse_jax.config.recipes import as_json, get_config, saved_config
from stranse_jax.errors import Diverged
from stranse_jax.evaluation.metrics import figures
from stranse_jax.model.model import Model
from stranse_jax.parallel import devices
from stranse_jax.run import checkpoints, folder, run
from stranse_jax.run.trainer import Record
from stranse_jax.run.validation import Validation
from stranse_jax.run.without_test import WithoutTest

COMPLETE, PRUNED, DIVERGED, REFUSED, CUT = "complete", "pruned", "diverged", "refused", "cut"


@dataclasses.dataclass
class Trial:
    """How a point of the space did.

    Attributes:
        state: A trial that is `CUT` ran out of time, and is taken up again under a larger budget.
        config: If the trial left a model, the config that gives it, with nothing open.
        figures: That model's filtered validation figures, and those under each further seed.
        epoch: The last that was trained, of the stage that the trial was in.
    """

    point: dict[str, Any]
    state: str = COMPLETE
    config: dict[str, Any] | None = None
    figures: list[dict[str, float]] = dataclasses.field(default_factory=list)
    epoch: int = 0
    seconds: float = 0.0
    note: str = ""

    def mean(self, figure: str) -> float:
        return statistics.fmean(each[figure] for each in self.figures)


def best_of(trials: Sequence[Trial], select: str) -> Trial | None:
    """The trial with a model that does best by that figure. Among equals, the first that is complete."""
    sign = 1 if select == "mr" else -1
    return min(
        (trial for trial in trials if trial.figures),
        key=lambda trial: (sign * trial.mean(select), trial.state != COMPLETE),
        default=None,
    )


class _GivenUp(Exception):
    """Has the trial's state, and the record of its last epoch."""


@dataclasses.dataclass(frozen=True)
class Runner:
    """Trains trials on one graph, each run in a folder that is named after its config.

    Attributes:
        validate_on: How many validation triples judge a trial.
        with_reranker: Whether trials get their rerankers. Otherwise they are judged by the embedding alone.
    """

    root: Path
    seen: WithoutTest
    seeds: int
    validate_on: int
    platform: str | None
    devices: int | None
    with_reranker: bool = False

    def folder(self, settings: dict[str, Any]) -> Path:
        """Where the run with these settings is kept, even if it began before some of today's existed."""
        wanted = as_json(saved_config(settings))
        for path in sorted(self.root.glob(f"*/{run_files.CONFIG}")):
            if as_json(saved_config(run_files.read_json(path))) == wanted:
                return path.parent
        return self.root / hashlib.sha256(json.dumps(wanted, sort_keys=True).encode()).hexdigest()[:16]

    def devices_for(self, config: ConfigDict) -> list[jax.Device]:
        return devices.choose(
            self.platform, self.devices, stages.plan(config, self.seen.graph)[-1].cpu_devices(self.seen.graph)
        )

    def repeats(self, config: ConfigDict) -> list[ConfigDict]:
        return [get_config(config, {"seed": config.seed + more}) for more in range(self.seeds)]

    def fit(
        self, config: ConfigDict, listen: Callable[[Record], None] = lambda record: None, finish: bool = False
    ) -> Model:
        """The config's model on the graph without test. It goes on from any checkpoint that is intact.

        Args:
            finish: As in `run.fit`. Only the winner needs it, unless trials get rerankers.
        """
        path, chosen = self.folder(as_json(config)), self.devices_for(config)
        if not checkpoints.latest_intact(path / run_files.CHECKPOINTS):
            files.remove_folder(path / run_files.CHECKPOINTS)
        with folder.locked(path), jax.default_device(chosen[0]):
            return run.fit(
                path, config, self.seen, chosen, listen, finish=finish or self.with_reranker
            ).without_test

    def attempt(
        self,
        point: dict[str, Any],
        config: ConfigDict,
        is_hopeless: Callable[[Record], bool],
        is_late: Callable[[], bool],
        needs_model: bool,
    ) -> Trial:
        """Trains a config that has nothing open.

        Args:
            is_hopeless: Is asked after each validation under the first seed.
            is_late: Is asked after each epoch.
            needs_model: If time runs out, what has been trained by then is made a model.
        """
        trial = Trial(point, config=as_json(config))

        def listen(record: Record) -> None:
            trial.epoch, is_first = record["epoch"], not trial.figures
            is_last_stage = record["stage"] == config.model
            if is_last_stage and record["epoch"] == config.epochs:
                return
            if is_first and "valid_mrr" in record and is_hopeless(record):
                raise _GivenUp(PRUNED, record)
            # No config ends within the stages that train a model's parts.
            can_end = is_last_stage or record["stage"] == "warm_start"
            if is_late() and (can_end or not (needs_model and is_first)):
                raise _GivenUp(CUT, record)

        try:
            try:
                for repeat in self.repeats(config):
                    trial.figures.append(self._judge(repeat, self.fit(repeat, listen)))
            except _GivenUp as given_up:
                trial.state, record = given_up.args
                if trial.state == PRUNED or not needs_model:
                    trial.config, trial.figures = None, []
                elif not trial.figures:
                    self._shorten(trial, config, record)
        except Diverged as error:
            return Trial(point, DIVERGED, epoch=trial.epoch, note=str(error))
        return trial

    def _shorten(self, trial: Trial, config: ConfigDict, record: Record) -> None:
        """Gives the trial the model of a config that ends at this record, from its latest checkpoint."""
        end = {"epochs": record["epoch"]}
        if record["stage"] == "warm_start":
            end = {"warm_start.epochs": record["epoch"], "pretrain_epochs": 0, "epochs": 0}
        shorter = get_config(config, end)
        source, target = self.folder(as_json(config)), self.folder(as_json(shorter))
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(source, target, ignore=shutil.ignore_patterns(run_files.CONFIG))
        trial.config, trial.figures = as_json(shorter), [self._judge(shorter, self.fit(shorter))]

    def _judge(self, config: ConfigDict, model: Model) -> dict[str, float]:
        with jax.default_device(self.devices_for(config)[0]):
            validation = Validation(model.scorer, model.graph, self.validate_on)
            if model.reranker is None:
                return validation.figures(model.params)
            return figures(model.predictor.rank(validation.triples, model.known)["filtered"].mean)
