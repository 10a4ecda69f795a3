"""From data and a config to a saved, evaluated model."""

import contextlib
import dataclasses
import hashlib
import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

from stranse_jax.config import checks, choices, stages
from stranse_jax.config.recipes import Recipe, as_json, get_config
from stranse_jax.description import in_words
from stranse_jax.errors import UserError
from stranse_jax.evaluation.ranks import affordable
from stranse_jax.files import as_path, write_json
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.load import load_graph
from stranse_jax.model import calibration, storage
from stranse_jax.model.model import Model
from stranse_jax.parallel import devices as device_choice
from stranse_jax.parallel import hosts
from stranse_jax.parallel.placement import Placement
from stranse_jax.progress import log
from stranse_jax.run import checkpoints, folder, locks, path_fit
from stranse_jax.run import memory as room
from stranse_jax.run.start import starting_params, without_leaks
from stranse_jax.run.trainer import Record, Trainer, Watch
from stranse_jax.run.validation import Validation


def train(
    data: Any,
    config: Recipe = "default",
    workdir: str | os.PathLike[str] | None = None,
    *,
    platform: str | None = None,
    devices: int | None = None,
    shard: bool | None = None,
    memory: float | None = None,
    sample: int | None = None,
    columns: str | None = None,
    encoding: str = "utf-8",
    names: Any = None,
    **settings: Any,
) -> Model:
    """Trains a model, as `stranse train` does. Its held-out figures are in `model.training["metrics"]`.

    After `jax.distributed.initialize`, all processes make the same call and train one model together.

    Args:
        data: A data set's name, a folder, a file or a table. `load_graph` describes it, with `columns`,
            `encoding` and `names`.
        config: A recipe's name, a Python file or a `ConfigDict`.
        workdir: The run folder, which may be in an object store. The same call again resumes. Without one,
            nothing stays on disk.
        platform: "cpu", "gpu" or "tpu".
        devices: How many of them, in each process.
        shard: Whether the devices share the entities out. By default they do if they have to.
        memory: The GiB that each device has, in place of what it reports.
        sample: How many triples of a split the held-out figures rank. 0 is all. By default that is
            `ranks.affordable`.
        settings: Changes to the config, such as `epochs=10` or `warm_start={"epochs": 100}`.
    """
    config = get_config(config, settings)
    checks.check_values(config)
    for name, value in ("memory", memory), ("sample", sample):
        if not (value or 0) >= 0:
            raise UserError(f"{name} must be 0 or more, not {value}")
    graph = prepared(
        load_graph(data, columns=columns, encoding=encoding, names=names, seed=config.seed), config
    )
    with contextlib.ExitStack() as stack:
        path = as_path(stack.enter_context(tempfile.TemporaryDirectory()) if workdir is None else workdir)
        config = settled(path, config, graph)
        chosen = device_choice.choose(platform, devices, stages.plan(config, graph)[-1].cpu_devices(graph))
        _check_same_run(config, graph, len(chosen), shard, sample)
        stack.enter_context(folder.locked(path))
        stack.enter_context(jax.default_device(Placement(tuple(chosen)).local[0]))
        return assessed(path, fit(path, config, graph, chosen, shard=shard, memory=memory), sample)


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
    *,
    shard: bool | None = None,
    memory: float | None = None,
) -> Model:
    """Trains and saves a model under a settled config, in a locked folder. It never looks at test triples.

    Args:
        listen: Is given the record of each epoch, in every stage.
        shard, memory: Those of `train`.
    """
    if config.scorer and storage.find(workdir):  # Loading refuses a scorer that has changed since.
        storage.load(Model, workdir, config.scorer)
    plan, description = stages.plan(config, graph), stages.describe(config)
    placement = room.place(plan, graph, devices, shard, memory)
    with hosts.together():
        if hosts.index() == 0:
            folder.record(workdir, config, graph.fingerprint(), device_choice.describe(devices))
            folder.write_split(workdir, graph)
    log.info("training %s on %s", in_words(description), device_choice.describe(devices))
    if (tiles := config.batch.tiles) < len(devices) and hosts.index() == 0:
        log.warning("config.batch.tiles is %d, so some devices get no triples; raise it", tiles)
    validation = Validation(plan[-1].scorer, graph, config.validate_on, placement)
    watch = Watch(validation, config.validate_every, config.keep == "best", config.patience, listen)
    params, notes, history = Trainer(plan, graph, watch, placement).train(
        workdir, lambda: starting_params(config.start_from, plan, graph)
    )
    if config.evidence.paths:
        params = path_fit.with_paths(params, config, graph, validation)
    model = Model(description, params, graph, training=notes, custom=config.scorer, placement=placement)
    model = dataclasses.replace(model, calibration=calibration.calibrate(model))
    with hosts.together():
        if hosts.index() == 0:
            locks.confirm(workdir)
            (workdir / folder.METRICS).unlink(missing_ok=True)  # They would be those of an earlier model.
            model.save(workdir / storage.RUN_MODEL)
            write_json(workdir / folder.HISTORY, history)
    largest = notes["largest_mapped_norm"]
    bound = "" if largest is None else f"; its largest mapped norm over the training triples is {largest:.4f}"
    log.info("saved the model of epoch %d%s", notes["epoch"], bound)
    return model


def assessed(workdir: Path, model: Model, sample: int | None = None) -> Model:
    """The model with its held-out figures, which are written to the folder too. `sample` is `train`'s."""
    most = affordable(len(model.graph.entities)) if sample is None else sample
    metrics = {
        split: model.evaluate(split, sample=most) if 0 < most < size else model.evaluate(split)
        for split in ("valid", "test")
        if (size := len(model.graph.splits[split]))
    }
    with hosts.together():
        if hosts.index() == 0:
            write_json(workdir / folder.METRICS, metrics)
    # From here on, a process may use its model without the others.
    placement = model.placement if hosts.count() == 1 else None
    return dataclasses.replace(model, training={**model.training, "metrics": metrics}, placement=placement)


def _check_same_run(config: ConfigDict, graph: Graph, *options: object) -> None:
    """Processes that differ would train nonsense, or wait for each other for ever."""
    if hosts.count() == 1:  # A fingerprint sorts the whole graph.
        return
    for name, value in ("data", graph.fingerprint()), ("config", as_json(config)), ("flags", options):
        digests = hosts.texts(hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest())
        if others := [process for process, digest in enumerate(digests) if digest != digests[0]]:
            raise hosts.SharedError(f"process {others[0]} differs from process 0 in its {name}")
