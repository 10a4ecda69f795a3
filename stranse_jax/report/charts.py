"""Line charts, laid out in percentages of the plot so that they fit any width."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

MOST_POINTS = 200
History = Sequence[Mapping[str, Any]]


@dataclasses.dataclass(frozen=True)
class Chart:
    """One line.

    Attributes:
        x_ticks, y_ticks: The place and the text of each, from the left and from the top.
        points: The place of each, and its note.
    """

    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    points: list[tuple[float, float, str]]


def chart(x: Any, y: Any, notes: Sequence[str], x_ticks: np.ndarray, y_ticks: np.ndarray) -> Chart:
    """A line through the points, on axes that run from their first tick to their last."""

    def places(values: Any, marks: np.ndarray, ends: tuple[int, int]) -> list[float]:
        return np.interp(values, marks[[0, -1]], ends).round(2).tolist()

    def axis(marks: np.ndarray, ends: tuple[int, int]) -> list[tuple[float, str]]:
        return list(zip(places(marks, marks, ends), map("{:g}".format, marks), strict=True))

    across, up = (0, 100), (100, 0)
    points = zip(places(x, x_ticks, across), places(y, y_ticks, up), notes, strict=True)
    return Chart(axis(x_ticks, across), axis(y_ticks, up), list(points))


def ticks(low: float, high: float, least_step: float = 0) -> np.ndarray:
    """A few round numbers that cover a range.

    >>> ticks(3, 97).tolist()
    [0.0, 20.0, 40.0, 60.0, 80.0, 100.0]
    """
    high = high if high > low else low + 1
    rough = max((high - low) / 5, least_step)
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    return np.arange(math.floor(low / step), math.ceil(high / step) + 1) * step


def losses(history: History) -> dict[str, Chart]:
    """The training loss of each stage."""
    stages = dict.fromkeys(record["stage"] for record in history)
    return {stage: _by_epoch([r for r in history if r["stage"] == stage], "loss") for stage in stages}


def validation(history: History) -> Chart | None:
    """The validation MRR, if it was ever measured."""
    records = [record for record in history if "valid_mrr" in record]
    return _by_epoch(records, "valid_mrr") if records else None


def _by_epoch(records: History, key: str) -> Chart:
    shown = np.linspace(0, len(records) - 1, min(len(records), MOST_POINTS)).round().astype(int)
    epochs, values = ([records[row][name] for row in shown] for name in ("epoch", key))
    notes = [f"epoch {epoch}: {value:.4g}" for epoch, value in zip(epochs, values, strict=True)]
    return chart(epochs, values, notes, ticks(0, epochs[-1], 1), ticks(min(0, *values), max(values)))
