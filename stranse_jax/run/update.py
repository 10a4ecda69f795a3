"""Bringing a model up to date with new facts and rejections, in a new run folder."""

import contextlib
import dataclasses
import os
import tempfile
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from stranse_jax import run_files
from stranse_jax.config import choices, recipes, stages
from stranse_jax.config.recipes import Recipe
from stranse_jax.errors import UserError
from stranse_jax.evidence import weights
from stranse_jax.files import as_path, write_json
from stranse_jax.graph import growth
from stranse_jax.graph.keys import RELATION, among
from stranse_jax.graph.names import with_more_names
from stranse_jax.graph.split import Shares
from stranse_jax.io.options import ReadOptions
from stranse_jax.io.read import read_facts
from stranse_jax.model import changes, feedback, fitting, storage
from stranse_jax.model.given_facts import carried_over
from stranse_jax.model.model import Model, load
from stranse_jax.model.widening import widened
from stranse_jax.parallel import devices as device_choice
from stranse_jax.parallel.placement import Placement
from stranse_jax.progress import log
from stranse_jax.run import folder, run
from stranse_jax.run.fine_tuning import fine_tuned
from stranse_jax.run.memory import place
from stranse_jax.run.without_test import WithoutTest

_MOST_DRIFT = 0.25
"""Once this share of train has changed, the reranker and the probabilities are fitted again."""

_RECOUNTED = 0.1
"""A relation's rules are counted again if an update changes this share of its facts."""


def update(
    base: Model | str | os.PathLike[str],
    data: Any,
    workdir: str | os.PathLike[str] | None = None,
    *,
    config: Recipe | None = None,
    names: Any = None,
    platform: str | None = None,
    devices: int | None = None,
    sample: int | None = None,
    overwrite: bool = False,
    **reading: Any,
) -> Model:
    """A model that knows these facts too, as `stranse update` makes it. The base never changes.

    What changed, and figures from before and after, are in `model.training["update"]`.

    Args:
        base: A model, or the folder of a run or of a saved model.
        data: A file or a table of new facts. One that is marked false is withdrawn, and never suggested. In a
            reviewed list of suggestions, rows without a verdict are passed over.
        workdir: A new run folder. Without one, nothing stays on disk.
        config: The config file that the base was trained with, if that has functions of your own.
        names: A file or table of readable names, which add to the base's.
        platform, devices, sample, overwrite: Those of `train`.
        reading: How to read the files: the fields of `ReadOptions`.
    """
    if (sample or 0) < 0:
        raise UserError(f"sample must be 0 or more, not {sample}")
    with contextlib.ExitStack() as stack:
        path = as_path(stack.enter_context(tempfile.TemporaryDirectory()) if workdir is None else workdir)
        inputs = [data, names, config, *([] if isinstance(base, Model) else storage.files_of(base))]
        _check_new(path, overwrite, inputs)
        old = base if isinstance(base, Model) else load(base, config)
        settings = _settings(old, config)
        facts = read_facts(data, **reading)
        facts.log()
        named, encoding = old.graph, ReadOptions(**reading).encoding
        with contextlib.suppress(UserError):  # The names may all be those of new labels.
            named = with_more_names(named, names, encoding)
        said = growth.statements(named, facts)
        # A review holds the model's own picks, which would flatter it as a test.
        is_held_out = not (facts.is_review or settings.train_on_all)
        shares = Shares(
            settings.split_seed, is_held_out * settings.valid_share, is_held_out * settings.test_share
        )
        graph = with_more_names(growth.grown(said, shares), names, encoding)
        changed = changes.between(old.graph, said, graph)
        log.info("%s", changes.in_words(changed, old.graph))

        seen = WithoutTest.of(graph)
        plan = stages.plan(settings, seen.graph)[-1:]
        chosen = device_choice.choose(platform, devices, plan[0].cpu_devices(seen.graph))
        stack.enter_context(jax.default_device(chosen[0]))
        before = widened(old, said.graph)
        model = _learnt(before, seen, settings, place(plan, seen.graph, chosen, None, None))
        model = feedback.with_verdicts(model, before, said.true[: None if facts.is_review else 0], said.false)
        metrics = run.held_out_figures(model, sample, changes.MOST_RANKED)
        changed |= changes.figures(before, model)
        model = model.annotated(training={**model.training, "update": changed})

        stack.enter_context(folder.locked(path))
        _check_new(path, overwrite, inputs)
        folder.clear(path)
        folder.record(path, settings, graph, device_choice.describe(chosen))
        write_json(path / run_files.METRICS, metrics)
        write_json(path / run_files.UPDATE, changed)
        storage.write(model, path / run_files.MODEL)
        return model.annotated(training={**model.training, "metrics": metrics})


def _check_new(workdir: Path, overwrite: bool, inputs: list[Any]) -> None:
    if run.holds_run(workdir):
        raise UserError(f"{workdir} holds a run, and an update never changes one; use another --workdir")
    folder.check_free(workdir, run_files.OF_RUN, overwrite, inputs)


def _settings(model: Model, given: Recipe | None) -> ConfigDict:
    """The config that the model was trained with, with the user's own functions."""
    own = recipes.functions(recipes.get_config(given)) if given is not None else {}
    own |= {"scorer": model.custom} if model.custom else {}
    if model.settings is None:
        log.warning(
            "the model was saved without its settings, so it gets the usual ones; its run has its own"
        )
        about = model.description
        described = choices.settings_of(about) | {"model": about["name"], "rerank": False}
        described |= {f"evidence.{kind}": kind in about.get("evidence", ()) for kind in weights.KINDS}
        described |= {f"options.{name}": x for name, x in about["options"].items() if name not in described}
        return choices.resolve(recipes.get_config(settings=described | own), model.graph)
    for name, value in model.settings.items():
        if isinstance(value, str) and value.endswith("()") and name != "undirected" and name not in own:
            raise UserError(f"the model was trained with {value} as config.{name}; give its file as --config")
    return recipes.get_config(recipes.saved_config(model.settings), own)


def _learnt(before: Model, seen: WithoutTest, config: ConfigDict, placement: Placement) -> Model:
    """The model of the new graph. `before` has its labels, and the old facts."""
    graph, old = seen.whole, before.graph.train
    is_new = ~among(graph.train, old)
    moved = np.concatenate([graph.train[is_new], old[~among(old, graph.train)]])
    notes = {"epoch": before.training.get("epoch", config.epochs)}
    notes["drift"] = before.training.get("drift", 0) + len(moved) / len(graph.train)
    notes |= {x: before.training[x] for x in ("held_out_pass",) if x in before.training}
    is_stale = bool(len(graph.splits["valid"])) and notes["drift"] >= _MOST_DRIFT
    if notes["drift"] >= _MOST_DRIFT and not is_stale and before.backtest:
        log.warning(
            "%.0f%% of the facts have changed since the probabilities were learnt, and none are held out to "
            "learn them again; train anew on this run's split/ with --config.train_on_all",
            100 * notes["drift"],
        )
    needs_odds = is_stale or (bool(len(graph.splits["valid"])) and before.backtest is None)
    if not len(moved) and not needs_odds:
        return dataclasses.replace(before, graph=graph, training=notes, settings=run.kept_settings(config))

    model = carried_over(before, seen.graph)[0]
    model = dataclasses.replace(
        model, training=notes, placement=placement, settings=run.kept_settings(config)
    )
    if len(moved):
        is_unknown = ~before.is_trained["relation"][graph.train[:, RELATION]]
        model = fine_tuned(model, config, is_new, len(moved) + 4 * int(is_unknown.sum()))
    if is_stale and config.rerank:
        from stranse_jax.run.reranking import with_reranker

        model = with_reranker(dataclasses.replace(model, reranker=None), config, placement)
    elif model.reranker:
        sizes = (np.bincount(x[:, RELATION], minlength=len(graph.relations)) for x in (moved, graph.train))
        recounted = np.flatnonzero((next(sizes) > _RECOUNTED * next(sizes))[seen.relations])
        model = dataclasses.replace(model, reranker=model.rules.recounted(model.reranker, recounted))
    if needs_odds:
        model = fitting.calibrated(model, len(graph.splits["test"]))
        model = model.annotated(training={**notes, "drift": 0 if is_stale else notes["drift"]})
    return seen.widen(model)
