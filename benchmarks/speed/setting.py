"""What all sections of the benchmark share."""

import dataclasses
import re
from collections.abc import Mapping
from pathlib import Path

import stranse_jax
from benchmarks.speed import timing


@dataclasses.dataclass(frozen=True)
class Setting:
    folder: Path
    repeats: int
    matching: str
    binaries: Mapping[str, str]

    def wants(self, name: str) -> bool:
        return bool(re.search(self.matching, name))

    def start(self, data: str) -> str:
        """A model with the TransE vectors from which the paper's recipe starts on "wn18" or "fb15k"."""
        folder = self.folder / f"{data}-start"
        if not (folder / "metrics.json").exists():
            timing.apart(_train_start, data, folder)
        return str(folder)


def _train_start(data: str, folder: Path) -> None:
    stranse_jax.train(data, f"stranse_{data}", folder, model="transe", epochs=0, sample=100)
