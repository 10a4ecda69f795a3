"""Several runs side by side, on the same held-out triples."""

import json
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from stranse_jax import run_files
from stranse_jax.config.recipes import flatten
from stranse_jax.errors import UserError
from stranse_jax.evaluation import significance
from stranse_jax.evaluation.metrics import Metrics, figures
from stranse_jax.evaluation.ranks import affordable
from stranse_jax.evaluation.ranks import sample as sample_of
from stranse_jax.files import as_path
from stranse_jax.graph.graph import SPLITS, Graph
from stranse_jax.graph.keys import RELATION
from stranse_jax.model import storage
from stranse_jax.model.model import load
from stranse_jax.model.names import shorten
from stranse_jax.model.verdict import HEADINGS, aligned, cells
from stranse_jax.tiling import groups

_CONFIDENCE = 0.95
_MOST_RELATIONS = 20
_LONGEST_LABEL = 50


def compare(
    workdirs: Sequence[str | os.PathLike[str]],
    split: str = "test",
    *,
    sample: int | None = None,
    config: Any = None,
) -> Metrics:
    """The filtered figures of runs on one split, overall and by relation, each tested against the first.

    Runs whose configs differ only in the seed form a group, which gets the mean and the standard deviation of
    each figure. docs/evaluation.md describes the result.

    Args:
        workdirs: Run folders, or saved models, with the same train, valid and test.
        split: "valid" or "test".
        sample: How many triples to rank, or 0 for all. By default that is all unless the graph is huge.
        config: That of `load`, for the runs whose scorer is not built in.
    """
    names = [] if isinstance(workdirs, str | os.PathLike) else list(map(str, workdirs))
    if len(names) < 2 or len({as_path(name).resolve() for name in names}) < len(names):
        raise UserError("give two or more run folders to compare, each once")
    if split not in SPLITS[1:]:
        raise UserError(f"runs are compared on valid or test, not on {split!r}")
    if (sample or 0) < 0:
        raise UserError(f"sample must be 0 or more, not {sample}")
    graph = _common_graph(names)
    triples = sample_of(graph.splits[split], affordable(len(graph.entities)) if sample is None else sample)
    if not len(triples):
        raise UserError(f"the runs have no {split} triples to be compared on")

    runs: list[Metrics] = []
    ranks, labels = [], graph.relations.labels.to_pylist()
    for name in names:
        model = load(name, config)
        ranks.append(model.predictor.rank(triples, model.known)["filtered"].mean)
        by_relation = {
            labels[relation]: {"triples": len(rows), **_measured(ranks[-1][rows], ranks[0][rows], bool(runs))}
            for relation, rows in groups(triples[:, RELATION])
        }
        overall = _measured(ranks[-1], ranks[0], bool(runs))
        runs.append({"workdir": name, "model": model.in_words(), **overall, "by_relation": by_relation})
    return {"split": split, "triples": len(triples), "runs": runs, "groups": _seed_groups(runs, ranks)}


def format_comparison(found: Metrics) -> str:
    """The result of `compare` as tables of text."""
    runs, lead = found["runs"], ["MRR lead", f"{_CONFIDENCE:.0%} interval", "p"]
    header = [f"{found['split']}: {found['triples']:,} triples, filtered", *HEADINGS, *lead]
    rows = [[run["workdir"], *cells(run["filtered"]), *_lead_cells(run["against_first"])] for run in runs]
    parts = [aligned([header, *rows])]
    if len(found["groups"]) < len(runs):
        rows = [
            [", ".join(x["workdirs"]), *_spread_cells(x), *_lead_cells(x["against_first"])]
            for x in found["groups"]
        ]
        parts.append(aligned([["mean ± standard deviation over seeds", *HEADINGS, *lead], *rows]))
    relations = runs[0]["by_relation"]
    largest = sorted(relations, key=lambda label: -relations[label]["triples"])[:_MOST_RELATIONS]
    rows = [
        [
            shorten(label, _LONGEST_LABEL),
            f"{relations[label]['triples']:,}",
            *(_starred(run["by_relation"][label]) for run in runs),
        ]
        for label in largest
    ]
    parts.append(aligned([["MRR by relation", "triples", *(run["workdir"] for run in runs)], *rows]))
    if len(relations) > len(largest):
        parts[-1] += f"\n--json has all {len(relations):,} relations."
    note = (
        "Leads are over the first row, by a paired t-test on the same triples; * marks p < 0.05.\n"
        "The test covers the choice of triples, not that of the seed."
    )
    return "\n\n".join([*parts, note])


def _common_graph(names: list[str]) -> Graph:
    first = storage.read(names[0]).graph
    for name in names[1:]:
        ours, theirs = first.fingerprint(), storage.read(name).graph.fingerprint()
        if parts := [part for part in (*SPLITS, "entities", "relations") if ours[part] != theirs[part]]:
            raise UserError(
                f"{names[0]} and {name} are on different splits (they differ in {', '.join(parts)}), so "
                "their figures cannot be compared; train both on the same data and --config.split_seed"
            )
    return first


def _measured(ranks: np.ndarray, first: np.ndarray, is_tested: bool) -> Metrics:
    return {"filtered": figures(ranks), "against_first": _paired(1 / ranks, 1 / first) if is_tested else None}


def _paired(ours: np.ndarray, theirs: np.ndarray) -> Metrics:
    """A paired test of reciprocal ranks, [triples, 2]. A triple's two queries count as one observation."""
    differences = (ours - theirs).mean(axis=1)
    is_enough = len(differences) >= significance.LEAST_TRIPLES
    return {
        "mrr": float(differences.mean()),
        "interval": significance.t_interval(differences, _CONFIDENCE) if is_enough else None,
        "p_value": significance.p_value(differences) if is_enough else None,
    }


def _seed_groups(runs: list[Metrics], ranks: list[np.ndarray]) -> list[Metrics]:
    members: dict[str, list[int]] = {}
    for number, run in enumerate(runs):
        members.setdefault(_apart_from_seed(run["workdir"]), []).append(number)
    reciprocal = [np.mean([1 / ranks[number] for number in group], axis=0) for group in members.values()]
    found: list[Metrics] = []
    for group, ours in zip(members.values(), reciprocal, strict=True):
        values = {key: [runs[number]["filtered"][key] for number in group] for key in runs[0]["filtered"]}
        found.append(
            {
                "workdirs": [runs[number]["workdir"] for number in group],
                "mean": {key: float(np.mean(each)) for key, each in values.items()},
                "std": {key: float(np.std(each, ddof=1)) for key, each in values.items()}
                if group[1:]
                else None,
                "against_first": _paired(ours, reciprocal[0]) if found else None,
            }
        )
    return found


def _apart_from_seed(workdir: str) -> str:
    """Equal for runs that differ only in their seeds. A model without its run folder is like no other."""
    if not (path := as_path(workdir) / run_files.CONFIG).is_file():
        return workdir
    settings = flatten(run_files.read_json(path))
    return json.dumps({**settings, "seed": None, "split_seed": None}, sort_keys=True)


def _lead_cells(test: Metrics | None) -> list[str]:
    if not test or test["interval"] is None:
        return [f"{test['mrr']:+.3f}" if test else "", "", ""]
    return [f"{test['mrr']:+.3f}", "{:+.3f} to {:+.3f}".format(*test["interval"]), f"{test['p_value']:.2g}"]


def _spread_cells(group: Metrics) -> list[str]:
    if not group["std"]:
        return cells(group["mean"])
    return [f"{mean} ± {std}" for mean, std in zip(cells(group["mean"]), cells(group["std"]), strict=True)]


def _starred(group: Metrics) -> str:
    p_value = (group["against_first"] or {}).get("p_value")
    return (
        f"{group['filtered']['mrr']:.3f}{'*' if p_value is not None and p_value < 1 - _CONFIDENCE else ' '}"
    )
