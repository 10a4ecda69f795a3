"""From data and a config to a saved, evaluated model."""

import contextlib
import dataclasses
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
from ml_collections import ConfigDict

from stranse_jax import run_files
from stranse_jax.config import checks, choices, stages
from stranse_jax.config.recipes import Recipe, as_json, functions, get_config, saved_config
from stranse_jax.description import in_words
from stranse_jax.errors import UserError
from stranse_jax.evaluation.ranks import affordable
from stranse_jax.files import as_path, write_json
from stranse_jax.graph.graph import Graph
from stranse_jax.model import fitting, storage
from stranse_jax.model.model import Model
from stranse_jax.parallel import devices as device_choice
from stranse_jax.parallel import hosts
from stranse_jax.parallel.placement import Placement
from stranse_jax.progress import log
from stranse_jax.run import checkpoints, folder, held_out_pass, locks, path_fit, same_run
from stranse_jax.run.data import load_for_run, separate_reading
from stranse_jax.run.memory import place
from stranse_jax.run.same_run import Request, SavedRun
from stranse_jax.run.start import starting_params, with_hidden_rows
from stranse_jax.run.trainer import EarlyStopping, Record, Trainer
from stranse_jax.run.validation import Validation
from stranse_jax.run.without_test import WithoutTest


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
    names: Any = None,
    overwrite: bool = False,
    **settings: Any,
) -> Model:
    """Trains a model, as `stranse train` does. Its held-out figures are in `model.training["metrics"]`.

    After `jax.distributed.initialize`, all processes make the same call and train one model together.

    Args:
        data: A data set's name, a folder, a file or a table. `load_graph` describes it, and `names`.
        config: A recipe's name, a Python file or a `ConfigDict`.
        workdir: The run folder, which may be in an object store. The same call again resumes. Without one,
            nothing stays on disk.
        platform: "cpu", "gpu" or "tpu".
        devices: How many of them, in each process.
        shard: Whether the devices share the entities out. By default they do if they have to.
        memory: The GiB that each device has, in place of what it reports.
        sample: How many triples of a split the held-out figures rank. 0 is all. By default that is
            `ranks.affordable`.
        overwrite: Begin in a folder that is no run's, even if it has files with the names of a run's.
        settings: Changes to the config, such as `epochs=10` or `warm_start={"epochs": 100}`, and the options
            of `load_graph` for reading files, such as `columns` and `encoding`.
    """
    data = list(data) if isinstance(data, Iterator) else data  # A held-out pass reads it again.
    reading, settings = separate_reading(settings)
    request, inputs = Request.of(config, settings), [data, names, config]
    checks.check_values(request.config)
    for name, value in ("memory", memory), ("sample", sample):
        if not (value or 0) >= 0:
            raise UserError(f"{name} must be 0 or more, not {value}")
    with contextlib.ExitStack() as stack:
        path = as_path(stack.enter_context(tempfile.TemporaryDirectory()) if workdir is None else workdir)
        saved = _saved_run(path)
        if saved and (path / run_files.UPDATE).is_file():
            raise UserError(
                f"{path} holds an update, which cannot be resumed; go on from it with `stranse update` or "
                "--config.start_from, in another --workdir"
            )
        with hosts.together():
            if hosts.index() == 0 and saved is None:
                folder.check_free(path, run_files.OF_RUN, overwrite, [*inputs, request.config.start_from])
            elif hosts.index() == 0 and not checkpoints.latest_intact(path / run_files.CHECKPOINTS):
                raise checkpoints.unreadable(path / run_files.CHECKPOINTS)
        config = saved.config(request) if saved else request.config
        seen = load_for_run(data, config, saved, [path], names=names, **reading)
        measured = None
        if config.train_on_all and config.valid_share:
            log.info("first a pass with facts held out, for the verdict and the probabilities")
            options: dict[str, Any] = {
                "platform": platform,
                "devices": devices,
                "shard": shard,
                "memory": memory,
            }
            options |= {"sample": sample, "names": names, "overwrite": overwrite, **reading}
            measured = train(data, config, str(path / run_files.HELD_OUT_PASS), train_on_all=False, **options)
            if config.start_from and not len(measured.graph.splits["valid"]):
                log.warning(
                    "%s has learnt every fact, so none can be held out, and the new model has no verdict "
                    "and no probabilities; `stranse update` would keep them",
                    config.start_from,
                )
            if not saved and measured.settings:
                kept = {"train_on_all": True, "start_from": config.start_from} | functions(config)
                config = get_config(saved_config(measured.settings), kept)
        offered = device_choice.choose(platform, devices)
        config = choices.on_platform(config, offered[0].platform)
        if not (saved or measured):
            choices.log_moved(choices.on_platform(request.recipe, offered[0].platform), config, seen.graph)
        config = choices.resolve(config, seen.graph, len(offered))
        cpus = stages.plan(config, seen.graph)[-1].cpu_devices(seen.graph)
        chosen = device_choice.choose(platform, devices, cpus)
        same_run.check_processes(config, seen.whole, len(chosen), shard, sample)
        stack.enter_context(folder.locked(path))
        with hosts.together():
            if hosts.index() == 0 and saved is None:
                if _saved_run(path):
                    raise UserError(f"another run has used {path} in the meantime; give the command again")
                folder.clear(path)
        stack.enter_context(jax.default_device(Placement(tuple(chosen)).local[0]))
        model = fit(path, config, seen, chosen, shard=shard, memory=memory, measured=measured).model
        return evaluate_and_record(path, model, sample)


def holds_run(workdir: Path) -> bool:
    """Whether a run has anything to lose there. One that failed before its first checkpoint has not."""
    return run_files.is_run(workdir) and bool(
        checkpoints.exist(workdir / run_files.CHECKPOINTS) or storage.find(workdir)
    )


def _saved_run(workdir: Path) -> SavedRun | None:
    if not holds_run(workdir):
        return None
    about = run_files.read_json(workdir / run_files.RUN)
    if about["format"] > folder.FORMAT:
        raise UserError(f"{workdir} has format {about['format']}, which needs a newer stranse_jax")
    return SavedRun(workdir, "run", run_files.read_json(workdir / run_files.CONFIG), about["data"])


class Fit(NamedTuple):
    """The outcome of training.

    Attributes:
        model: Once it is finished, the model that is saved, which has the whole graph.
        without_test: The same on the graph without test. Any choice between models is made with this one.
    """

    model: Model
    without_test: Model


def fit(
    workdir: Path,
    config: ConfigDict,
    seen: WithoutTest,
    devices: list[jax.Device],
    listen: Callable[[Record], None] = lambda record: None,
    *,
    shard: bool | None = None,
    memory: float | None = None,
    finish: bool = True,
    measured: Model | None = None,
) -> Fit:
    """Trains and saves a model in a locked folder, under a config with nothing open.

    Args:
        listen: Is given the record of each epoch, in every stage.
        shard, memory: Those of `train`.
        finish: Whether to add any reranker to the embedding, and to calibrate, widen and save the model.
            A later call can do so, from the checkpoint.
        measured: The model of a held-out pass, which stands in for validation where nothing is held out.
    """
    if config.scorer and storage.find(workdir):  # Loading refuses a scorer that has changed since.
        storage.load(Model, workdir, config.scorer)
    placement = place(stages.plan(config, seen.graph), seen.graph, devices, shard, memory)
    with hosts.together():
        if hosts.index() == 0:
            folder.record(workdir, config, seen.whole, device_choice.describe(devices))
            if seen.hides_labels:
                checkpoints.drop_test_labels(workdir / run_files.CHECKPOINTS, seen.narrow)
    log.info("training %s on %s", in_words(stages.describe(config)), device_choice.describe(devices))
    if (tiles := config.batch.tiles) < len(devices) and hosts.index() == 0:
        log.warning("config.batch.tiles is %d, so some devices get no triples; raise it", tiles)
    epochs = measured.training["epoch"] if measured else config.epochs
    without_test, history = _learn(workdir, config, epochs, seen.graph, placement, listen)
    if not finish:
        return Fit(without_test, without_test)
    if measured:
        without_test = held_out_pass.with_findings(without_test, measured)
    else:
        if config.rerank:
            from stranse_jax.run.reranking import with_reranker

            without_test = with_reranker(without_test, config, placement)
        without_test = fitting.calibrated(without_test, len(seen.whole.splits["test"]))
    model = seen.widen(without_test)
    if config.start_from:
        params = with_hidden_rows(model.params, config.start_from, model.scorer, seen)
        model = dataclasses.replace(model, params=params)
        if source := storage.find(as_path(config.start_from).expanduser()):
            model = model.annotated(verdicts=storage.read_verdicts(source, model.graph))
    with hosts.together():
        if hosts.index() == 0:
            locks.confirm(workdir)
            with folder.replacing_model(workdir):
                storage.write(model, workdir / run_files.MODEL)
            write_json(workdir / run_files.HISTORY, history)
    largest = model.training["largest_mapped_norm"]
    bound = "" if largest is None else f"; its largest mapped norm over the training triples is {largest:.4f}"
    log.info("saved the model of epoch %d%s", model.training["epoch"], bound)
    return Fit(model, without_test)


def _learn(
    workdir: Path,
    config: ConfigDict,
    epochs: int,
    graph: Graph,
    placement: Placement,
    listen: Callable[[Record], None],
) -> tuple[Model, list[Record]]:
    """The embedding with its graph evidence, and its history. The graph has no trace of test."""
    *early, last = stages.plan(config, graph)
    plan = [*early, dataclasses.replace(last, epochs=epochs)]
    validation = Validation(plan[-1].scorer, graph, config.validate_on, placement)
    stopping = EarlyStopping(
        validation, config.validate_every, config.keep == "best", config.patience, listen
    )
    params, notes, history = Trainer(plan, graph, stopping, placement).train(
        workdir, lambda: starting_params(config.start_from, plan, graph)
    )
    if config.evidence.paths:
        params = path_fit.with_paths(params, config, graph, validation)
    description = stages.describe(config)
    model = Model(description, params, graph, training=notes, custom=config.scorer, placement=placement)
    return model.annotated(settings=kept_settings(config)), history


def kept_settings(config: ConfigDict) -> dict[str, Any]:
    """What a model keeps of its config. A path on this machine is no part of that."""
    return as_json(config) | {"start_from": ""}


def held_out_figures(model: Model, sample: int | None, usual: int | None = None) -> dict[str, Any]:
    """The figures of valid and test. Without `sample`, at most `usual` triples of each are ranked."""
    most = affordable(len(model.graph.entities))
    most = min(most, usual or most) if sample is None else sample
    return {
        split: model.evaluate(split, sample=most) if 0 < most < size else model.evaluate(split)
        for split in ("valid", "test")
        if (size := len(model.graph.splits[split]))
    }


def evaluate_and_record(workdir: Path, model: Model, sample: int | None = None) -> Model:
    """The model with its held-out figures, which are written to the folder too. `sample` is `train`'s."""
    metrics = held_out_figures(model, sample)
    with hosts.together():
        if hosts.index() == 0:
            write_json(workdir / run_files.METRICS, metrics)
    # From here on, a process may use its model without the others.
    placement = model.placement if hosts.count() == 1 else None
    return dataclasses.replace(model, training={**model.training, "metrics": metrics}, placement=placement)
