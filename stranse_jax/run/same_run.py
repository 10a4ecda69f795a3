"""Is this the same run? Asked of a run or a sweep that resumes, and of the processes that train together.

A saved run keeps its settings, its split and its labels, whatever recipes and readers have become since. Only
what the user states can conflict with them.
"""

import contextlib
import dataclasses
import hashlib
import itertools
import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from stranse_jax import run_files
from stranse_jax.config import recipes
from stranse_jax.config.recipes import Recipe, as_json, flatten, functions, get_config, saved_config
from stranse_jax.errors import UserError
from stranse_jax.graph.arrow import take
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.relabel import label_ids
from stranse_jax.graph.saved_split import load_split, same_facts
from stranse_jax.graph.split import split_graph
from stranse_jax.graph.vocabulary import Vocabulary
from stranse_jax.model import storage
from stranse_jax.parallel import hosts
from stranse_jax.progress import log

ADVICE = "use another --workdir"
_WITHOUT_EFFECT = ("drop_old_facts", "cpu_epochs")
"""Settings that count only when a run begins."""


class Request(NamedTuple):
    """What a call asks for.

    Attributes:
        config: The recipe under the call's settings. It may leave settings open.
        stated: The settings that the user has given by flag, keyword or a config of their own.
        recipe: The recipe without the call's settings.
    """

    config: ConfigDict
    stated: dict[str, Any]
    recipe: ConfigDict

    @classmethod
    def of(cls, recipe: Recipe, settings: Mapping[str, Any]) -> "Request":
        is_config = isinstance(recipe, ConfigDict | Mapping)
        base = recipes.load(recipe)
        config, names = get_config(base, settings), set(flatten(settings))
        if is_config or str(recipe).endswith(".py"):
            names |= set(flatten(base))
        elif ":" in str(recipe):  # as in paper:complex
            names.add("model")
        stated = {name: value for name, value in flatten(as_json(config)).items() if name in names}
        stated = {name: x for name, x in stated.items() if x is not None and (x or "batch." not in name)}
        return cls(
            config, stated | ({"model": config.scorer.__name__} if config.scorer else {}), get_config(base)
        )


@dataclasses.dataclass(frozen=True)
class SavedRun:
    """What a folder has on record of its run or sweep.

    Attributes:
        kind: "run" or "sweep".
        settings: Its config, with nothing open.
        fingerprint: That of its graph.
    """

    workdir: Path
    kind: str
    settings: Mapping[str, Any]
    fingerprint: Mapping[str, str]

    def config(self, request: Request) -> ConfigDict:
        """The saved config, with more epochs if a run is asked for them. Any other change is refused."""
        saved, stated = flatten(as_json(saved_config(self.settings))), dict(request.stated)
        if "split_seed" not in self.settings and stated.get("split_seed") == saved["seed"]:
            saved["split_seed"] = saved["seed"]  # In format 2, that seed drew the split.
        if self.kind == "run":
            saved["epochs"] = max(saved["epochs"], stated.get("epochs", 0))
        stated = {name: x for name, x in stated.items() if name not in _WITHOUT_EFFECT}
        self.refuse_changes({f"config.{x}": (saved.get(x), stated[x]) for x in stated})
        offered = flatten(as_json(request.config))
        if kept := [f"{x}={saved[x]}" for x in saved if offered.get(x) and offered[x] != saved[x]]:
            log.info("%s keeps its own settings, not the recipe's: %s", self.workdir, ", ".join(kept))
        return get_config(settings=saved | functions(request.config))

    def refuse_changes(self, settings: Mapping[str, tuple[Any, Any]]) -> None:
        """Takes the saved and the wanted value of some settings, and names those that differ."""
        if changed := [f"{name}={was}, not {now}" for name, (was, now) in settings.items() if was != now]:
            free = "epochs may grow" if self.kind == "run" else "its limits may change"
            raise UserError(
                f"{self.workdir} holds a {self.kind} with {'; '.join(changed)}. Only {free}; {ADVICE}"
            )

    def graph(
        self, given: Graph, config: ConfigDict, policy: Callable[[Graph], Graph], runs: Iterable[Path]
    ) -> Graph:
        """The graph that the run has trained on, if the given data still hold its facts.

        Args:
            policy: Moves triples into train, as it did when the run began.
            runs: The run folders that may have the split.
        """
        if given.fingerprint() == self.fingerprint:
            return given
        if (moved := policy(given)).fingerprint() == self.fingerprint:
            return moved
        changed = ", ".join(_differences(self.fingerprint, moved.fingerprint()))
        message = f"{self.workdir} holds a {self.kind} on other data: there are changes in {changed}"
        if (saved := self._saved_graph(runs)) is None:
            raise UserError(f"{message}, and its own split/ is missing or damaged; {ADVICE}")
        is_same = any(same_facts(graph, saved, by_split=True) for graph in (given, moved))
        has_same_facts = any(same_facts(graph, saved, by_split=False) for graph in (given, moved))
        if not (is_same or (has_same_facts and is_drawn(given, config))):
            raise UserError(f"{message}; {ADVICE}")
        log.info("%s keeps its own split and labels", self.workdir)
        entities, relations = (
            _named_as(saved.entities, given.entities),
            _named_as(saved.relations, given.relations),
        )
        return dataclasses.replace(saved, entities=entities, relations=relations)

    def _saved_graph(self, runs: Iterable[Path]) -> Graph | None:
        """From a run's model or its split, whichever has the graph on record whole."""
        readers = (lambda run: storage.read(run).graph), (lambda run: load_split(run / run_files.SPLIT))
        for run, read in itertools.product(runs, readers):
            with contextlib.suppress(UserError, OSError):
                if (graph := read(run)).fingerprint() == self.fingerprint:
                    return graph
        return None


def check_processes(config: ConfigDict, graph: Graph, *flags: object) -> None:
    """Processes that differ would train nonsense, or wait for each other for ever."""
    if hosts.count() == 1:  # A fingerprint sorts the whole graph.
        return
    parts = {"data": graph.fingerprint(), "config": as_json(config), "flags": flags}
    own = {x: hashlib.sha256(json.dumps(parts[x], sort_keys=True).encode()).hexdigest() for x in parts}
    digests = [json.loads(text) for text in hosts.texts(json.dumps(own))]
    for process, theirs in enumerate(digests):
        if changed := _differences(digests[0], theirs):
            raise hosts.SharedError(f"process {process} differs from process 0 in its {changed[0]}")


def _differences(first: Mapping[str, str], second: Mapping[str, str]) -> list[str]:
    return [part for part in second if first.get(part) != second[part]]


def is_drawn(graph: Graph, config: ConfigDict) -> bool:
    """Whether the split is the one that is drawn for a single file, and so no choice of the user's."""
    return any(
        split_graph(graph.merged(), seed, config.valid_share, config.test_share).fingerprint()
        == graph.fingerprint()
        for seed in {config.split_seed, config.seed}
    )


def _named_as(vocabulary: Vocabulary, other: Vocabulary) -> Vocabulary:
    if other.names is None:
        return vocabulary
    return dataclasses.replace(vocabulary, names=take(other.names, label_ids(vocabulary.labels, other)))
