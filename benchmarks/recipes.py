"""Quality against the time of the whole `stranse train` command.

    python benchmarks/recipes.py --runs=wn18:stranse_wn18_fast,wn18:stranse_wn18_fast:4 --plot=quality.svg

A run is DATA:RECIPE, and perhaps :EPOCHS, over which the rates then fall. `--peer_rates` takes the triples a
second of the authors' program, as against_cpp.py measures them, to work out its 2,000 epochs.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import machine
from absl import app, flags

RUNS = flags.DEFINE_list("runs", None, "DATA:RECIPE[:EPOCHS], separated by commas.", required=True)
PEER_RATES = flags.DEFINE_list("peer_rates", [], "DATA:RATE, separated by commas.")
PLOT = flags.DEFINE_string("plot", None, "A picture of the data sets in --peer_rates. It needs matplotlib.")
PAPER = {"wn18": (141_442, 93.4), "fb15k": (483_142, 79.7)}
"""The training triples, and the published Hits@10."""


class Run(NamedTuple):
    data: str
    recipe: str
    seconds: float
    figures: dict[str, float]


def timed(data: str, recipe: str, epochs: str = "") -> Run:
    length = [f"--config.{name}={epochs}" for name in ("epochs", "horizon", "validate_every") if epochs]
    with tempfile.TemporaryDirectory() as folder:
        command = ["train", f"--data={data}", f"--config={recipe}", f"--workdir={folder}", *length]
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "stranse_jax", *command], check=True, capture_output=True)
        seconds = time.perf_counter() - start
        return Run(
            data, recipe, seconds, json.loads(Path(folder, "metrics.json").read_text())["test"]["filtered"]
        )


def plot(runs: list[Run], peer_seconds: dict[str, float], path: str) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    figure, panels = plt.subplots(1, len(peer_seconds), figsize=(4.5 * len(peer_seconds), 3.4), squeeze=False)
    for panel, (data, seconds) in zip(panels[0], peer_seconds.items(), strict=True):
        for recipe in dict.fromkeys(run.recipe for run in runs if run.data == data):
            own = sorted(
                (run.seconds, 100 * run.figures["hits@10"]) for run in runs if run[:2] == (data, recipe)
            )
            panel.plot(*zip(*own, strict=True), "o-", label=recipe)
        panel.axhline(PAPER[data][1], color="grey", linestyle=":")
        panel.plot(seconds, PAPER[data][1], "ks", label="the paper, by its authors' program")
        panel.set(title=data, xscale="log", xlabel="seconds", ylabel="filtered test Hits@10")
        panel.legend(loc="lower right", frameon=False, fontsize="small")
    figure.tight_layout()
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main(_: list[str]) -> None:
    print(machine.describe())
    rates = dict(rate.split(":") for rate in PEER_RATES.value)
    peer_seconds, runs = {data: 2000 * PAPER[data][0] / float(rate) for data, rate in rates.items()}, []
    for name in RUNS.value:
        runs.append(run := timed(*name.split(":")))
        ratio = f", {peer_seconds[run.data] / run.seconds:,.0f}x" if run.data in peer_seconds else ""
        print(
            f"{name}: {run.seconds:.1f} s{ratio};",
            *(f"{k} {x:.4g}" for k, x in run.figures.items()),
            flush=True,
        )
    if PLOT.value:
        plot(runs, peer_seconds, PLOT.value)


if __name__ == "__main__":
    app.run(main)
