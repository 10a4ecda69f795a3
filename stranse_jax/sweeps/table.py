"""The table of a sweep's trials."""

import io
import statistics
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from stranse_jax.io.output import write_tsv
from stranse_jax.sweeps.trial import Trial, best_of

FIGURES = ("mr", "mrr", "hits@1", "hits@3", "hits@10")


def rows(trials: Sequence[Trial], select: str) -> list[dict[str, Any]]:
    """A row for each trial. Figures are means over its seeds."""
    winner = best_of(trials, select)
    return [
        {
            "trial": number,
            "state": trial.state,
            "winner": trial is winner,
            **trial.point,
            **{f"valid_{name}": trial.mean(name) if trial.figures else None for name in FIGURES},
            "sd": statistics.stdev(x[select] for x in trial.figures) if len(trial.figures) > 1 else None,
            "seeds": len(trial.figures),
            "last_epoch": trial.epoch,
            "seconds": round(trial.seconds, 2),
            "note": trial.note,
        }
        for number, trial in enumerate(trials, 1)
    ]


def text(trials: Sequence[Trial], select: str) -> bytes:
    """The rows as TSV. All cells are text, since a model's option may be tried with several types."""
    cells = [{name: "" if x is None else str(x) for name, x in row.items()} for row in rows(trials, select)]
    write_tsv(pa.Table.from_pylist(cells), file := io.BytesIO())
    return file.getvalue()
