"""From data and a config to a saved, evaluated model."""

import contextlib
import dataclasses
import os
import tempfile
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

from stranse_jax.experiment import checkpoints, folder, stages
from stranse_jax.experiment import devices as device_choice
from stranse_jax.experiment.recipes import Recipe, get_config
from stranse_jax.experiment.start import starting_params, without_leaks
from stranse_jax.experiment.trainer import Trainer
from stranse_jax.files import write_json
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.load import load_graph
from stranse_jax.model import calibration, storage
from stranse_jax.model.model import Model
from stranse_jax.progress import log
from stranse_jax.training.layout import cpu_devices


def train(
    data: Any,
    config: Recipe = "default",
    workdir: str | os.PathLike[str] | None = None,
    *,
    platform: str | None = None,
    devices: int | None = None,
    columns: str | None = None,
    encoding: str = "utf-8",
    names: Any = None,
    **settings: Any,
) -> Model:
    """Trains a model, as `stranse train` does. Its held-out figures are in `model.training["metrics"]`.

    Args:
        data: A data set's name, a folder, a file or a table. `load_graph` describes it, with `columns`,
            `encoding` and `names`.
        config: A recipe's name, a Python file or a `ConfigDict`.
        workdir: The run folder. The same call again resumes. Without one, nothing stays on disk.
        platform: "cpu", "gpu" or "tpu".
        devices: How many of them.
        settings: Changes to the config, such as `epochs=10` or `warm_start={"epochs": 100}`.
    """
    config = get_config(config, settings)
    stages.check(config)
    graph = load_graph(data, columns=columns, encoding=encoding, names=names, seed=config.seed)
    graph = graph.merged() if config.train_on_all else without_leaks(config.start_from, graph)
    chosen = device_choice.choose(platform, devices, cpu_devices(stages.last_layout(config, graph)))
    with contextlib.ExitStack() as stack:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory()) if workdir is None else workdir)
        stack.enter_context(folder.locked(path))
        stack.enter_context(jax.default_device(chosen[0]))
        return _run(path, config, graph, chosen)


def _run(workdir: Path, config: ConfigDict, graph: Graph, devices: list[jax.Device]) -> Model:
    fingerprint = graph.fingerprint()
    # A run that failed before its first checkpoint has nothing to lose, and binds no later one.
    if checkpoints.exist(workdir / folder.CHECKPOINTS) or storage.find(workdir):
        config = folder.resumed(workdir, config, fingerprint)
    config = stages.with_layout(config, graph)
    folder.record(workdir, config, fingerprint, device_choice.describe(devices))
    folder.write_split(workdir, graph)
    log.info("training %s on %s", config.model, device_choice.describe(devices))
    plan = stages.plan(config)
    trainer = Trainer(plan, graph, config.validate_every, config.keep == "best")
    params, notes, history = trainer.train(
        workdir, devices, lambda: starting_params(config.start_from, plan, graph)
    )
    model = Model(stages.describe(config), params, graph, training=notes)
    model = dataclasses.replace(model, calibration=calibration.calibrate(model))
    (workdir / folder.METRICS).unlink(missing_ok=True)  # They would be those of an earlier model.
    model.save(workdir / storage.RUN_MODEL)
    write_json(workdir / folder.HISTORY, history)
    largest = notes["largest_mapped_norm"]
    bound = "" if largest is None else f"; its largest mapped norm over the training triples is {largest:.4f}"
    log.info("saved the model of epoch %d%s", notes["epoch"], bound)
    metrics = {split: model.evaluate(split) for split in ("valid", "test") if len(graph.splits[split])}
    write_json(workdir / folder.METRICS, metrics)
    return dataclasses.replace(model, training={**notes, "metrics": metrics})
