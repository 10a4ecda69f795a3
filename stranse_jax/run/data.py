"""From the data that a run or a sweep is given to the graph that it trains on."""

import dataclasses
import functools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from stranse_jax import run_files
from stranse_jax.errors import UserError
from stranse_jax.files import as_path
from stranse_jax.graph.graph import SPLITS, Graph
from stranse_jax.graph.growth import with_knowledge_of, with_split_of
from stranse_jax.graph.load import load_graph
from stranse_jax.graph.saved_split import load_split
from stranse_jax.graph.split import Shares
from stranse_jax.graph.undirected import with_undirected
from stranse_jax.io.options import ReadOptions
from stranse_jax.model import storage
from stranse_jax.run import folder
from stranse_jax.run.leaks import without_leaks
from stranse_jax.run.same_run import SavedRun, is_drawn
from stranse_jax.run.without_test import WithoutTest


def separate_reading(keywords: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keywords that say how to read files, and the others."""
    names = {field.name for field in dataclasses.fields(ReadOptions)}
    reading = {name: value for name, value in keywords.items() if name in names}
    return reading, {name: value for name, value in keywords.items() if name not in names}


def load_for_run(
    data: Any, config: ConfigDict, saved: SavedRun | None = None, runs: Sequence[Path] = (), **reading: Any
) -> WithoutTest:
    """Reads the data, and splits it as the config says. A saved run keeps its own split, labels and names.

    Args:
        saved: The run or sweep that is resumed, whose run folders are `runs`.
        reading: The names and the options for `load_graph`.
    """
    shares = {"valid_share": config.valid_share, "test_share": config.test_share}
    graph = load_graph(data, seed=config.split_seed, **shares, **reading)
    _check_saved_split(data, graph)
    if saved is None:
        return WithoutTest.of(_apply_split_policy(config, config.drop_old_facts, graph, keeps_split=True))
    graph = saved.graph(graph, config, functools.partial(_apply_split_policy, config, True), runs)
    return WithoutTest.of(folder.with_saved_names(with_undirected(graph, config.undirected), runs))


def _check_saved_split(data: Any, graph: Graph) -> None:
    """Data that are a run's `split` folder must be as that run wrote them. A file cut short still parses."""
    if not isinstance(data, str | os.PathLike):
        return
    split = Path(data).expanduser().resolve()
    if split.name == run_files.SPLIT and run_files.is_run(split.parent):
        recorded = run_files.read_json(split.parent / run_files.RUN)["data"]
        # Only `load_split` keeps labels apart that Unicode calls equal.
        is_whole = _has_triples(graph, recorded) or _has_triples(load_split(split), recorded)
        if not is_whole:
            raise UserError(
                f"{data} is damaged or changed since its run wrote it. Resuming that run on its first data "
                "writes it again; to train on it as it is, copy it elsewhere"
            )


def _has_triples(graph: Graph, fingerprint: Mapping[str, str]) -> bool:
    return all(graph.fingerprint()[part] == fingerprint[part] for part in (*SPLITS, "false"))


def _apply_split_policy(
    config: ConfigDict, drop_old_facts: bool, graph: Graph, keeps_split: bool = False
) -> Graph:
    """Moves into train all triples, if the config says so, and else those that its starting vectors know.

    A starting model also passes on its undirected relations and its rejections.

    Args:
        keeps_split: Where the data has no split of its own, the facts of that model stay in their splits.
    """
    source = config.start_from and storage.find(as_path(config.start_from).expanduser())
    keeps_split = keeps_split and bool(source) and is_drawn(graph, config)
    graph = with_undirected(graph, config.undirected)
    if source:
        graph = with_knowledge_of(graph, old := storage.read(source).graph)
    if keeps_split:
        graph = with_split_of(graph, old, Shares(config.split_seed, config.valid_share, config.test_share))
    graph = graph.merged() if config.train_on_all else graph
    return without_leaks(config.start_from, graph, drop_old_facts=drop_old_facts)
