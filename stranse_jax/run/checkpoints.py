"""When a run saves where it stands, and which checkpoint it goes on from."""

import contextlib
import dataclasses
import zipfile
from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from stranse_jax import files
from stranse_jax.errors import UserError
from stranse_jax.parallel import hosts
from stranse_jax.parallel.placement import Placement
from stranse_jax.progress import log
from stranse_jax.run import locks, shards
from stranse_jax.scorers.base import Params
from stranse_jax.training.stage import Progress
from stranse_jax.training.state import State

_LEAST_SECONDS = 10
_MOST_SHARE = 0.04
_DAMAGE = (FileNotFoundError, EOFError, ValueError, KeyError, NotImplementedError, zipfile.BadZipFile)
AbstractState = Callable[[int], tuple[State, Params]]
"""For a stage, the shapes of its state and of the best parameters."""


@dataclasses.dataclass
class Position:
    """All that a run needs to carry on. Randomness follows from the seed, stage, epoch and dispatch.

    Attributes:
        stage: A place in the list of stages.
        epoch, dispatch, loss: That stage's `Progress`.
        history: A record for each epoch so far, of all stages.
        best: The finished parameters that have done best on validation, where the best are kept.
        best_record: Their record in the history.
    """

    state: State
    stage: int = 0
    epoch: int = 0
    dispatch: int = 0
    loss: float = 0.0
    history: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    best: Params | None = None
    best_record: dict[str, Any] | None = None

    @property
    def progress(self) -> Progress:
        return Progress(self.epoch, self.dispatch, self.loss)


def exist(folder: Path) -> bool:
    """Whether a checkpoint has ever been finished there, even if it can no longer be read."""
    return not all(shards.is_cut_short(folder / str(number)) for number in _numbers(folder))


def latest_intact(folder: Path) -> Path | None:
    """The latest checkpoint whose files are all there and undamaged. It reads them whole."""
    for number in _numbers(folder):
        with contextlib.suppress(*_DAMAGE):
            if shards.is_complete(path := folder / str(number)):
                shards.verify(path)
                return path
    return None


def unreadable(folder: Path) -> UserError:
    return UserError(
        f"{folder.parent} cannot be resumed: its checkpoints are missing, damaged or of format 1. "
        "A model that it has saved still opens; to train, use another --workdir"
    )


def drop_test_labels(folder: Path, narrow: Callable[[str, str, np.ndarray], np.ndarray]) -> None:
    """Follows a checkpoint of format 2 with a copy that has no rows for the labels that only test has.

    Args:
        narrow: Takes a parameter's kind and name, and a table of its values or of the optimiser's state.
    """

    def change(name: str, table: np.ndarray) -> np.ndarray:
        # The names are best/KIND/NAME, state/params/KIND/NAME and state/optimizer/KIND/.../NAME.
        parts = name.split("/")
        return narrow(parts[1 if parts[0] == "best" else 2], parts[-1], table)

    if (latest := latest_intact(folder)) and shards.has_test_labels(latest):
        shards.rewrite(latest, folder / str(_numbers(folder)[0] + 1), change)


class Checkpoints:
    """The two latest checkpoints of a locked run, numbered upward. All processes call together."""

    def __init__(self, folder: Path, placement: Placement) -> None:
        self._folder, self._placement = folder, placement
        self._due = monotonic() + _LEAST_SECONDS
        self._next, self._good = 1, 0
        self._saved: tuple[int, Progress] | None = None

    def restore(self, abstract_state: AbstractState) -> Position | None:
        """The latest position that every process can read, or None for a run that has not saved one yet."""
        numbers = [int(x) for x in hosts.texts(" ".join(map(str, _numbers(self._folder)[:64])))[0].split()]
        self._next = max(numbers, default=0) + 1
        for number in numbers:
            with hosts.together():
                position = self._read(self._folder / str(number), abstract_state)
            if hosts.gathered(np.array(position is not None)).all() and position:
                position.state = position.state.placed(self._placement)
                self._good, self._saved = number, (position.stage, position.progress)
                return position
        with hosts.together():
            if hosts.index() == 0 and exist(self._folder):
                raise unreadable(self._folder)
        return None

    def is_due(self) -> bool:
        """Every ten seconds, or as much more rarely as keeps saving a small share of the run."""
        return monotonic() >= self._due

    def save(self, position: Position) -> None:
        """The last good checkpoint stays, and any others make room."""
        if self._saved == (position.stage, position.progress):
            return
        start, notes = monotonic(), dict(vars(position))
        state, best = notes.pop("state"), notes.pop("best")
        with hosts.together():
            locks.confirm(self._folder.parent)
            self._keep(self._good, self._next)
            try:
                shards.write(self._folder / str(self._next), notes, state, best, self._placement)
            except OSError as error:
                raise UserError(
                    f"cannot write a checkpoint in {self._folder} ({error.strerror or error}); "
                    "the same command goes on from the last one"
                ) from error
        self._good, self._next, self._saved = self._next, self._next + 1, (position.stage, position.progress)
        self._due = monotonic() + max(_LEAST_SECONDS, (monotonic() - start) / _MOST_SHARE)

    def _keep(self, *numbers: int) -> None:
        for number in _numbers(self._folder) if hosts.index() == 0 else ():
            if number not in numbers:
                files.remove_folder(self._folder / str(number))

    def _read(self, path: Path, abstract_state: AbstractState) -> Position | None:
        """A checkpoint that was cut short while it was written is passed over in silence."""
        if not shards.is_complete(path):
            return None
        try:
            notes = shards.read_notes(path)
            state, best = abstract_state(notes["stage"])
            arrays = shards.read_arrays(
                path, {"state": state, "best": best if notes["best_record"] else None}
            )
        except _DAMAGE as error:
            cause = " ".join(f"{type(error).__name__}: {error}".split())
            log.warning("%s is damaged (%s), so the run goes on from before it", path, cause)
            return None
        return Position(**arrays, **notes)


def _numbers(folder: Path) -> list[int]:
    """The latest first."""
    names = [path.name for path in folder.iterdir()] if folder.is_dir() else []
    return sorted((int(name) for name in names if name.isdecimal()), reverse=True)
