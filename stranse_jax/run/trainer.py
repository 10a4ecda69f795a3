"""Taking a run through its stages, with validation, events and checkpoints on the way."""

import contextlib
import dataclasses
import functools
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from stranse_jax.graph.graph import Graph
from stranse_jax.parallel import hosts
from stranse_jax.parallel.placement import Placement
from stranse_jax.progress import log, progress
from stranse_jax.run import folder
from stranse_jax.run.checkpoints import Checkpoints, Position
from stranse_jax.run.events import Events
from stranse_jax.run.stopping import Sigterm, Stopped
from stranse_jax.run.validation import Validation
from stranse_jax.scorers.base import Params
from stranse_jax.training.bounds import Bounds
from stranse_jax.training.stage import Stage
from stranse_jax.training.state import State

Record = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class EarlyStopping:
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


def train_briefly(
    stages: Sequence[Stage], graph: Graph, placement: Placement, params: Params | None = None
) -> Params:
    """All stages from `params` or fresh values, finished to the bounds, without validation or checkpoints."""
    for stage in stages:
        state = stage.init_on(placement, graph, functools.partial(lambda start: start, params))
        for _, later, _ in stage.run(graph, state, _stage_devices(stage, stages[-1], graph, placement)):
            state = later
        params = state.whole_params(placement)
    assert params is not None
    return Bounds(stages[-1].scorer, graph, stages[-1].reciprocal, placement).finish(params)


def _stage_devices(stage: Stage, last: Stage, graph: Graph, placement: Placement) -> Sequence[jax.Device]:
    """CPU devices that are there for the last stage's sake can slow an earlier one down."""
    if not placement.on_cpu or placement.sharded or placement.processes > 1:
        return placement.devices
    is_usual = len(placement.devices) == last.cpu_devices(graph)
    return placement.devices[: stage.cpu_devices(graph) if is_usual else None]


class _Keeper:
    """Saves a position when that is due or SIGTERM has come. The processes agree on both."""

    def __init__(self, workdir: Path, checkpoints: Checkpoints, position: Position) -> None:
        self._checkpoints, self._position, self.sigterm = checkpoints, position, Sigterm()
        self.events = Events(workdir / folder.EVENTS, len(position.history) + 1)

    def offer(self) -> None:
        due, stop = hosts.gathered(np.array([self._checkpoints.is_due(), self.sigterm.arrived])).T
        if due.any() or stop.any():
            self.save()
        if stop.any():
            log.info("stopped by SIGTERM, and saved; the same command goes on from here")
            raise Stopped

    def save(self) -> None:
        with hosts.together():
            if hosts.index() == 0:
                self.events.flush()
        self._checkpoints.save(self._position)


class Trainer:
    """Trains the last stage's model. What is validated or returned is a copy finished to its bounds."""

    def __init__(
        self, stages: Sequence[Stage], graph: Graph, stopping: EarlyStopping, placement: Placement
    ) -> None:
        self._stages, self._graph, self._stopping, self._placement = stages, graph, stopping, placement
        self._keep_best = stopping.keep_best and len(stopping.validation.triples) > 0
        self._bounds = Bounds(stages[-1].scorer, graph, stages[-1].reciprocal, placement)

    def train(self, workdir: Path, start: Callable[[], Params | None]) -> tuple[Params, Record, list[Record]]:
        """The parameters to keep, notes on them, and the history. It goes on from any checkpoint."""
        checkpoints = Checkpoints(workdir / folder.CHECKPOINTS, self._placement)
        if position := checkpoints.restore(self._abstract_state):
            where = f"in epoch {position.epoch + 1}" if position.dispatch else f"after epoch {position.epoch}"
            log.info("resuming %s of %s", where, self._stages[position.stage].name)
        position = position or Position(self._stages[0].init_on(self._placement, self._graph, start))
        keeper = _Keeper(workdir, checkpoints, position)
        with keeper.sigterm.deferred():
            self._advance(position, keeper)
            keeper.save()
        params, record = self._kept(position)
        del position.state
        params = jax.device_get(params)
        return params, {**record, "largest_mapped_norm": self._bounds.largest_norm(params)}, position.history

    def _abstract_state(self, index: int) -> tuple[State, Params]:
        """The shapes of a stage's state, and of the parameters that are kept."""
        return self._stages[index].abstract_state(self._graph), jax.eval_shape(
            lambda: self._stages[-1].fresh(self._graph)
        )

    def _advance(self, position: Position, keeper: _Keeper) -> None:
        """Moves the position on to the end."""
        for index, stage in list(enumerate(self._stages))[position.stage :]:
            if index > position.stage:
                self._begin(index, position)
            if stage.epochs > position.epoch and not self._is_stale(position):
                began, done = time.monotonic(), position.epoch
                self._finish_stage(stage, position, keeper)
                log.info(
                    "%s: %d epochs in %.1f s", stage.name, position.epoch - done, time.monotonic() - began
                )

    def _begin(self, index: int, position: Position) -> None:
        params = self._params(position)
        position.state = State({}, {})  # The devices may not have room for two.
        position.state = self._stages[index].init_on(self._placement, self._graph, lambda: params)
        position.stage, position.epoch = index, 0

    def _finish_stage(self, stage: Stage, position: Position, keeper: _Keeper) -> None:
        devices = _stage_devices(stage, self._stages[-1], self._graph, self._placement)
        steps = stage.advance(self._graph, position.state, devices, position.progress)
        with progress(stage.name, stage.epochs, "epochs", position.epoch) as bar, contextlib.closing(steps):
            for position.state, now, dispatches in steps:
                if not now.dispatch:
                    self._close_epoch(stage, position, keeper)
                    bar.set_postfix(loss=now.loss, refresh=False)
                    bar.update()
                elif now.dispatch < dispatches:  # An epoch of a huge graph takes minutes.
                    bar.set_postfix(
                        epoch=f"{now.dispatch / dispatches:.0%}",
                        loss=now.loss * dispatches / now.dispatch,
                        refresh=False,
                    )
                    bar.update(0)
                position.epoch, position.dispatch, position.loss = now
                keeper.offer()
                if not now.dispatch and self._is_stale(position):
                    log.info("stopping early: %d validations brought no better MRR", self._stopping.patience)
                    break

    def _close_epoch(self, stage: Stage, position: Position, keeper: _Keeper) -> None:
        """Records the epoch whose dispatches are all done. SIGTERM need not wait for a slow validation."""
        record: Record = {"stage": stage.name, "epoch": position.epoch + 1, "loss": position.loss}
        if stage is self._stages[-1] and record["epoch"] % self._stopping.every == 0:
            if is_slow := self._stopping.validation.is_slow:
                keeper.save()
            with keeper.sigterm.prompt() if is_slow else contextlib.nullcontext():
                position.best, position.best_record = self._validate(position, record)
        position.history.append(record)
        keeper.events.add(len(position.history), record)
        self._stopping.listen(record)

    def _params(self, position: Position) -> Params:
        return position.state.whole_params(self._placement)

    def _is_stale(self, position: Position) -> bool:
        mrrs = [record["valid_mrr"] for record in position.history if "valid_mrr" in record]
        return bool(mrrs) and 0 < self._stopping.patience < len(mrrs) - mrrs.index(max(mrrs))

    def _validate(self, position: Position, record: Record) -> tuple[Params | None, Record | None]:
        """Adds the present parameters' figures to the record. Returns the best so far, if those are kept."""
        largest, params = self._bounds.measure_and_finish(position.state.local_params(self._placement))
        if largest is not None:
            record["mapped_norm_before_finish"] = largest
        record.update({f"valid_{name}": x for name, x in self._stopping.validation.figures(params).items()})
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
        if best and position.epoch % self._stopping.every:
            best, record = self._validate(position, last)
        if best and record:
            return best, {"epoch": record["epoch"]}
        return self._bounds.finish(self._params(position)), last
