"""Orbax checkpoints of where a run stands."""

import dataclasses
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from stranse_jax.errors import UserError
from stranse_jax.scorers.base import Params
from stranse_jax.training.state import State

_LEAST_SECONDS = 10
_MOST_SHARE = 0.03


@dataclasses.dataclass
class Position:
    """All that a run needs to carry on. Randomness follows from the seed, the stage and the epoch.

    Attributes:
        stage: A place in the list of stages.
        epoch: The epochs of that stage that are done.
        history: A record for each epoch so far, of all stages.
        best: The finished parameters that have done best on validation, where the best are kept.
        best_record: Their record in the history.
    """

    state: State
    stage: int = 0
    epoch: int = 0
    history: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    best: Params | None = None
    best_record: dict[str, Any] | None = None


def exist(folder: Path) -> bool:
    return bool(ocp.utils.checkpoint_steps(folder)) if folder.is_dir() else False


class Checkpoints:
    """The two latest checkpoints in a folder. Each is numbered by the epochs done in all stages."""

    def __init__(self, folder: Path) -> None:
        options = ocp.CheckpointManagerOptions(
            max_to_keep=2, enable_async_checkpointing=False, cleanup_tmp_directories=True
        )
        self._manager = ocp.CheckpointManager(folder.resolve(), options=options)
        self._due = time.monotonic() + _LEAST_SECONDS

    def restore(self, blank: Callable[[int], tuple[State, Params]]) -> Position | None:
        """The latest position, if any. `blank` gives the shapes of a stage's state, and of the best."""
        if (step := self._manager.latest_step()) is None:
            return None
        try:
            notes = self._read(step, "notes", ocp.args.JsonRestore())
            state, best = blank(notes["stage"])
            shapes = {"state": state, "best": best if notes["best_record"] else None}
            on_host = jax.tree.map(lambda x: np.empty(x.shape, x.dtype), shapes)
            arrays = self._read(step, "arrays", ocp.args.StandardRestore(on_host))
        except (OSError, ValueError, KeyError) as error:
            damaged = self._manager.directory / str(step)
            raise UserError(f"{damaged} is damaged; delete it to go on from the one before") from error
        return Position(**arrays, **notes)

    def save_if_due(self, position: Position) -> None:
        """Saves every ten seconds, or as much more rarely as keeps saving a small share of the run."""
        if time.monotonic() >= self._due:
            self.save(position)

    def save(self, position: Position) -> None:
        start, notes = time.monotonic(), dict(vars(position))
        arrays = jax.device_get({name: notes.pop(name) for name in ("state", "best")})
        items = ocp.args.Composite(arrays=ocp.args.StandardSave(arrays), notes=ocp.args.JsonSave(notes))
        self._manager.save(len(position.history), args=items)
        self._due = time.monotonic() + max(_LEAST_SECONDS, (time.monotonic() - start) / _MOST_SHARE)

    def close(self) -> None:
        self._manager.close()

    def _read(self, step: int, item: str, how: ocp.args.CheckpointArgs) -> Any:
        return self._manager.restore(step, args=ocp.args.Composite(**{item: how}))[item]
