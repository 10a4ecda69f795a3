"""The names of the files that a run, a sweep and a saved model consist of. Quick to import: no JAX."""

import fnmatch
import json
from pathlib import Path
from typing import Any

from stranse_jax.errors import UserError

RUN, CONFIG, METRICS, HISTORY = "run.json", "config.json", "metrics.json", "history.json"
NAMES, LOCK, REPORT, UPDATE = "run_names.json", ".lock", "report.html", "update.json"
HELD_OUT_PASS = "held_out"
CHECKPOINTS, EVENTS, SPLIT, MODEL = "checkpoints", "events", "split", "model"
MODEL_INDEX, MODEL_ARRAYS = "model.json", f"arrays-{'[0-9a-f]' * 16}.safetensors"
BEST_CONFIG, TRIALS, SWEEP = "best.py", "trials.tsv", "sweep"
SWEEP_RECORD = f"{SWEEP}/sweep.json"

OF_MODEL = (MODEL_INDEX, MODEL_ARRAYS)
OF_RUN = (
    *(RUN, CONFIG, METRICS, HISTORY, NAMES, UPDATE),
    *(f"{SPLIT}/{split}.tsv" for split in ("train", "valid", "test")),
    *(f"{MODEL}/{pattern}" for pattern in OF_MODEL),
    f"{EVENTS}/events.out.tfevents.*",
    f"{CHECKPOINTS}/*",
)
"""Patterns for all that a run writes. Any other file in its folder is the user's."""
OF_SWEEP = (*OF_RUN, BEST_CONFIG, TRIALS, f"{SWEEP}/*")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is damaged ({error})") from error


def is_run(folder: Path) -> bool:
    """Whether a run has begun in the folder. Other programs write a `run.json` too, so content decides."""
    record = _record(folder / RUN, format=int, data=dict, versions=dict)
    return record is not None and "stranse_jax" in record["versions"]


def is_sweep(folder: Path) -> bool:
    """Whether a sweep has begun in the folder."""
    return _record(folder / SWEEP_RECORD, terms=dict, data=dict) is not None


def owner(path: Path) -> Path | None:
    """The folder of the run or sweep that keeps one of its own files at this path, or will."""
    for folder in path.parents:
        inside = "/".join(path.parts[len(folder.parts) :])
        # A model beside the run's would answer in its place.
        for patterns, holds in (OF_RUN, is_run), (OF_SWEEP, is_sweep):
            if any(fnmatch.fnmatch(inside, x) for x in (*patterns, LOCK, MODEL_INDEX)) and holds(folder):
                return folder
    return None


def _record(path: Path, **kinds: type) -> dict[str, Any] | None:
    """The JSON object in a file, if it has these keys with values of these types."""
    try:
        found = read_json(path) if path.is_file() else None
    except UserError:
        return None
    fits = isinstance(found, dict) and all(isinstance(found.get(key), kind) for key, kind in kinds.items())
    return found if fits else None
