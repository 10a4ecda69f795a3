"""A sweep's folder: the run folder of its winner, with the winner's config and a table of the trials."""

import dataclasses
import hashlib
import shutil
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from stranse_jax import files, run_files
from stranse_jax.config.recipes import as_json, flatten, saved_config
from stranse_jax.errors import UserError
from stranse_jax.overwriting import Output
from stranse_jax.run import folder as run_folder
from stranse_jax.run.same_run import ADVICE, SavedRun
from stranse_jax.run_files import BEST_CONFIG, CONFIG, METRICS, SWEEP, SWEEP_RECORD, TRIALS, read_json
from stranse_jax.sweeps import best_config, table
from stranse_jax.sweeps.trial import Trial

JOURNAL, RUNS = f"{SWEEP}/journal.log", f"{SWEEP}/runs"
_SETTING = "config."


@dataclasses.dataclass(frozen=True)
class SavedSweep:
    """What a folder has on record of its sweep.

    Attributes:
        run: The config that it began from, and its data.
        terms: Its space, its deciding figure and its number of seeds, under the names that a user knows.
        sources: Where the user's functions are, as `best_config.sources` gives it.
    """

    run: SavedRun
    terms: dict[str, Any]
    sources: dict[str, str]

    @classmethod
    def read(cls, workdir: Path) -> "SavedSweep":
        record = read_json(workdir / SWEEP_RECORD)
        settings = {x.removeprefix(_SETTING): y for x, y in record["terms"].items() if x.startswith(_SETTING)}
        terms = {name: value for name, value in record["terms"].items() if not name.startswith(_SETTING)}
        # In format 2, only the scorer could be a function.
        sources = {"scorer": record["scorer"]} if record.get("scorer") else record.get("sources", {})
        return cls(SavedRun(workdir, "sweep", settings, record["data"]), terms, sources)


def check_free(workdir: Path, overwrite: bool, inputs: Collection[Any]) -> None:
    """Refuses a folder in which a new sweep would replace a run, or anything of the user's."""
    if run_files.is_run(workdir):
        raise UserError(f"{workdir} holds a run and no sweep, and a sweep would replace it; {ADVICE}")
    run_folder.check_free(workdir, run_files.OF_SWEEP, overwrite, inputs)


def begin(
    workdir: Path,
    config: ConfigDict,
    terms: Mapping[str, Any],
    data: Mapping[str, str],
    sources: Mapping[str, str],
) -> None:
    """Writes down what a new sweep is, in a folder that `check_free` has passed. See `SavedSweep`."""
    if run_files.is_sweep(workdir) or run_files.is_run(workdir):
        raise UserError(f"another run has used {workdir} in the meantime; give the command again")
    run_folder.clear(workdir)
    for name in BEST_CONFIG, TRIALS:
        (workdir / name).unlink(missing_ok=True)
    settings = {_SETTING + name: value for name, value in flatten(as_json(config)).items()}
    files.write_json(
        workdir / SWEEP_RECORD, {"terms": {**settings, **terms}, "data": data, "sources": sources}
    )


def check_unchanged(
    workdir: Path, trials: Sequence[Trial], select: str, sources: Mapping[str, str], overwrite: bool
) -> None:
    """Refuses to resume a sweep whose results the user has edited, or trained further.

    The journal tells all that the sweep can have written, so that holds in a folder that has been moved too.
    """
    configs = [trial.config for trial in trials if trial.config]
    if (workdir / CONFIG).exists() and not any(_has_config(workdir, config) for config in configs):
        raise UserError(f"the winner in {workdir} has been trained further, and would be replaced; {ADVICE}")
    # A sweep that was killed may not have written the table of its last trial.
    tables = (table.text(trials[:count], select) for count in range(max(len(trials) - 1, 1), len(trials) + 1))
    for name, texts in (TRIALS, tables), (BEST_CONFIG, (best_config.text(x, sources) for x in configs)):
        _output(workdir / name, overwrite, texts if trials else ()).check_content()


def write(path: Path, text: bytes) -> None:
    """Writes the table or the winner's config."""
    files.write_atomically(path, text)
    _output(path).remember()


def runs(workdir: Path) -> list[Path]:
    """The run folders that the sweep has: the winner's, and those of trials."""
    return [workdir, *sorted((workdir / RUNS).glob("*"))]


def abandon(workdir: Path) -> None:
    """Removes a sweep that has nothing to lose, so that it binds no later one."""
    files.remove_folder(workdir / SWEEP)
    (workdir / TRIALS).unlink(missing_ok=True)


def keep_only(workdir: Path, kept: Collection[Path]) -> None:
    """Deletes the runs of all other trials."""
    for path in (workdir / RUNS).glob("*"):
        if path not in kept:
            files.remove_folder(path)


def holds(workdir: Path, settings: Mapping[str, Any]) -> bool:
    """Whether the folder is already that config's finished run."""
    return (workdir / METRICS).exists() and _has_config(workdir, settings)


def promote(run: Path, workdir: Path) -> None:
    """Copies a trial's run into the folder, in place of an earlier winner's. The user's files there stay."""
    with run_folder.replacing_model(workdir):
        files.remove_folder(workdir / run_files.CHECKPOINTS)
        earlier = set(run_folder.own_files(workdir, run_files.OF_RUN))
        for path in run_folder.own_files(run, run_files.OF_RUN):  # What marks a run folder comes first.
            earlier.discard(target := workdir / path.relative_to(run))
            if path.is_dir():
                shutil.copytree(path, target)
            else:
                with path.open("rb") as source, files.replacing(target) as file:
                    shutil.copyfileobj(source, file)
        for path in earlier:
            path.unlink()


def _has_config(workdir: Path, settings: Mapping[str, Any]) -> bool:
    return as_json(saved_config(read_json(workdir / CONFIG))) == as_json(saved_config(settings))


def _output(path: Path, overwrite: bool = False, texts: Iterable[bytes] = ()) -> Output:
    return Output(path, "sweep", overwrite, checksums=[hashlib.sha256(text).hexdigest() for text in texts])
