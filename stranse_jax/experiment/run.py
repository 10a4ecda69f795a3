"""From data and a config to a saved, evaluated model."""

import contextlib
import dataclasses
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

from stranse_jax.description import in_words
from stranse_jax.experiment import checkpoints, checks, choices, folder, path_fit, stages
from stranse_jax.experiment import devices as device_choice
from stranse_jax.experiment.recipes import Recipe, get_config
from stranse_jax.experiment.start import starting_params, without_leaks
from stranse_jax.experiment.trainer import Record, Trainer, Watch
from stranse_jax.experiment.validation import Validation
from stranse_jax.files import write_json
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.load import load_graph
from stranse_jax.model import calibration, storage
from stranse_jax.model.model import Model
from stranse_jax.progress import log
from stranse_jax.training.batches import Layout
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
    checks.check_values(config)
    graph = prepared(
        load_graph(data, columns=columns, encoding=encoding, names=names, seed=config.seed), config
    )
    with contextlib.ExitStack() as stack:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory()) if workdir is None else workdir)
        config = settled(path, config, graph)
        chosen = device_choice.choose(platform, devices, cpu_devices(Layout(**config.batch)))
        stack.enter_context(folder.locked(path))
        stack.enter_context(jax.default_device(chosen[0]))
        return assessed(path, fit(path, config, graph, chosen))


def prepared(graph: Graph, config: ConfigDict) -> Graph:
    """The graph with the triples in train that the config puts there."""
    return graph.merged() if config.train_on_all else without_leaks(config.start_from, graph)


def settled(workdir: Path, config: ConfigDict, graph: Graph) -> ConfigDict:
    """The config with nothing open. A run that the folder holds has made those choices already."""
    # A run that failed before its first checkpoint has nothing to lose, and binds no later one.
    if (workdir / folder.RUN).exists() and (
        checkpoints.exist(workdir / folder.CHECKPOINTS) or storage.find(workdir)
    ):
        config = folder.resumed(workdir, config, graph.fingerprint())
    return choices.resolve(config, graph)


def fit(
    workdir: Path,
    config: ConfigDict,
    graph: Graph,
    devices: list[jax.Device],
    listen: Callable[[Record], None] = lambda record: None,
) -> Model:
    """Trains and saves a model under a settled config, in a locked folder. It never looks at test triples.

    Args:
        listen: Is given the record of each epoch, in every stage.
    """
    if config.scorer and storage.find(workdir):  # Loading refuses a scorer that has changed since.
        storage.load(Model, workdir, config.scorer)
    folder.record(workdir, config, graph.fingerprint(), device_choice.describe(devices))
    folder.write_split(workdir, graph)
    plan, description = stages.plan(config, graph), stages.describe(config)
    log.info("training %s on %s", in_words(description), device_choice.describe(devices))
    validation = Validation(plan[-1].scorer, graph, config.validate_on)
    watch = Watch(validation, config.validate_every, config.keep == "best", config.patience, listen)
    params, notes, history = Trainer(plan, graph, watch).train(
        workdir, devices, lambda: starting_params(config.start_from, plan, graph)
    )
    if config.evidence.paths:
        params = path_fit.with_paths(params, config, graph, validation)
    model = Model(description, params, graph, training=notes, custom=config.scorer)
    model = dataclasses.replace(model, calibration=calibration.calibrate(model))
    (workdir / folder.METRICS).unlink(missing_ok=True)  # They would be those of an earlier model.
    model.save(workdir / storage.RUN_MODEL)
    write_json(workdir / folder.HISTORY, history)
    largest = notes["largest_mapped_norm"]
    bound = "" if largest is None else f"; its largest mapped norm over the training triples is {largest:.4f}"
    log.info("saved the model of epoch %d%s", notes["epoch"], bound)
    return model


def assessed(workdir: Path, model: Model) -> Model:
    """The model with its held-out figures, which are written to the folder too."""
    metrics = {split: model.evaluate(split) for split in ("valid", "test") if len(model.graph.splits[split])}
    write_json(workdir / folder.METRICS, metrics)
    return dataclasses.replace(model, training={**model.training, "metrics": metrics})
