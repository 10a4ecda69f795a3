"""Taking a run through its stages, with validation, events and checkpoints on the way."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import tensorboardX

from stranse_jax.experiment import folder
from stranse_jax.experiment.checkpoints import Checkpoints, Position
from stranse_jax.experiment.validation import Validation
from stranse_jax.graph.graph import Graph
from stranse_jax.progress import log, progress
from stranse_jax.scorers.base import Params
from stranse_jax.training.bounds import Bounds
from stranse_jax.training.loop import Stage
from stranse_jax.training.state import State

Record = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Watch:
    """How validation steers a run.

    Attributes:
        every: Epochs between validations.
        patience: The run ends after this many without a better MRR. 0 is never.
        listen: Is given each epoch's record, in every stage. It may raise, to give the run up.
    """

    validation: Validation
    every: int
    keep_best: bool
    patience: int = 0
    listen: Callable[[Record], None] = lambda record: None


class Trainer:
    """Trains the last stage's model. What is validated or returned is a copy finished to its bounds."""

    def __init__(self, stages: Sequence[Stage], graph: Graph, watch: Watch) -> None:
        self._stages, self._graph, self._watch = stages, graph, watch
        self._keep_best = watch.keep_best and len(watch.validation.triples) > 0
        self._bounds = Bounds(stages[-1].scorer, graph.train, len(graph.entities))

    def train(
        self, workdir: Path, devices: Sequence[jax.Device], start: Callable[[], Params | None]
    ) -> tuple[Params, Record, list[Record]]:
        """The parameters to keep, notes on them, and the history. It goes on from any checkpoint."""
        with contextlib.closing(Checkpoints(workdir / folder.CHECKPOINTS)) as checkpoints:
            position = checkpoints.restore(self._blank)
            if position:
                log.info("resuming after epoch %d of %s", position.epoch, self._stages[position.stage].name)
            position = position or Position(self._stages[0].init(self._graph, start()))
            events = tensorboardX.SummaryWriter(
                str(workdir / folder.EVENTS), purge_step=len(position.history) + 1
            )
            with contextlib.closing(events):
                for record in self._advance(position, devices):
                    for name, value in record.items():
                        if isinstance(value, float):
                            events.add_scalar(f"{record['stage']}/{name}", value, len(position.history))
                    checkpoints.save_if_due(position)
            checkpoints.save(position)
        params, record = self._kept(position)
        return params, {**record, "largest_mapped_norm": self._bounds.largest_norm(params)}, position.history

    def _blank(self, index: int) -> tuple[State, Params]:
        """The shapes of a stage's state, and of the parameters that are kept."""
        return self._stages[index].blank(self._graph), jax.eval_shape(
            lambda: self._stages[-1].fresh(self._graph)
        )

    def _advance(self, position: Position, devices: Sequence[jax.Device]) -> Iterator[Record]:
        """Moves the position on to the end, and stops for the record of each epoch."""
        for index, stage in list(enumerate(self._stages))[position.stage :]:
            if index > position.stage:
                position.state = stage.init(self._graph, self._stages[index - 1].params(position.state))
                position.stage, position.epoch = index, 0
            if stage.epochs > position.epoch and not self._is_stale(position):
                began, done = time.monotonic(), position.epoch
                yield from self._finish_stage(stage, position, devices)
                log.info(
                    "%s: %d epochs in %.1f s", stage.name, position.epoch - done, time.monotonic() - began
                )

    def _finish_stage(
        self, stage: Stage, position: Position, devices: Sequence[jax.Device]
    ) -> Iterator[Record]:
        with progress(stage.name, stage.epochs, "epochs", position.epoch) as bar:
            for epoch, state, loss in stage.run(self._graph, position.state, devices, position.epoch):
                record: Record = {"stage": stage.name, "epoch": epoch, "loss": loss}
                position.state, position.epoch = state, epoch
                position.history.append(record)
                if stage is self._stages[-1] and epoch % self._watch.every == 0:
                    position.best, position.best_record = self._validate(position, record)
                self._watch.listen(record)
                bar.set_postfix(loss=loss, refresh=False)
                bar.update()
                yield record
                if self._is_stale(position):
                    log.info("stopping early: %d validations brought no better MRR", self._watch.patience)
                    break

    def _is_stale(self, position: Position) -> bool:
        mrrs = [record["valid_mrr"] for record in position.history if "valid_mrr" in record]
        return bool(mrrs) and 0 < self._watch.patience < len(mrrs) - mrrs.index(max(mrrs))

    def _validate(self, position: Position, record: Record) -> tuple[Params | None, Record | None]:
        """Adds the present parameters' figures to the record. Returns the best so far, if those are kept."""
        params = self._stages[-1].params(position.state)
        if (largest := self._bounds.largest_norm(params)) is not None:
            record["mapped_norm_before_finish"] = largest
        params = self._bounds.finish(params)
        record.update({f"valid_{name}": x for name, x in self._watch.validation.figures(params).items()})
        shown = (f"{name} {value:.4g}" for name, value in record.items() if isinstance(value, float))
        log.info("epoch %d: %s", record["epoch"], ", ".join(shown))
        best = position.best_record
        if self._keep_best and (best is None or record["valid_mrr"] > best["valid_mrr"]):
            return params, record
        return position.best, best

    def _kept(self, position: Position) -> tuple[Params, Record]:
        """A last epoch between two validations competes too, but not in a later, longer run."""
        last = {"epoch": position.epoch}
        best, record = position.best, position.best_record
        if best and position.epoch % self._watch.every:
            best, record = self._validate(position, last)
        if best and record:
            return best, {"epoch": record["epoch"]}
        return self._bounds.finish(self._stages[-1].params(position.state)), last
