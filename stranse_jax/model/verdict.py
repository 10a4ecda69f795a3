"""Metrics in words and small tables, for a reader who is new to them."""

import collections
from collections.abc import Mapping, Sequence

from stranse_jax.evaluation.baselines import CONFIDENCE
from stranse_jax.evaluation.metrics import HITS, Metrics
from stranse_jax.evaluation.relation_verdicts import BETTER, NO_BETTER
from stranse_jax.graph.answers import Side
from stranse_jax.graph.vocabulary import Vocabulary
from stranse_jax.model.names import readable, shorten

HEADINGS = ("MR", "MRR", *(f"Hits@{k}" for k in HITS))
_BASELINES = {"popularity": "the popularity baseline", "chance": "chance", "degree": "the degree baseline"}
_MOST_RELATIONS = 12
_LONGEST_NAME = 36
_GUESSES = "Treat its answers as guesses."


def passes(metrics: Metrics) -> bool:
    """Whether the model is clearly above every baseline.

    Figures that were saved without that verdict pass if their intervals lie above popularity and chance.
    """
    against = metrics["baselines"]
    if "beats_baselines" in against:
        return against["beats_baselines"]
    return against["beats_popularity"] and against["mrr_interval"][0] > against["chance"]["mrr"]


def verdict(metrics: Metrics) -> str:
    """Two lines: how often the right answer is near the top, and whether the model beats the baselines."""
    against, ours = metrics["baselines"], metrics["filtered"]
    popularity, chance = (against[rival]["hits@10"] for rival in ("popularity", "chance"))
    top = (
        f"The right answer is in the top 10 for {ours['hits@10']:.1%} of held-out questions, against "
        f"{popularity:.1%} by popularity and {chance:.1%} by chance."
    )
    if against["lead_interval"] is None:
        return f"{top}\nToo few triples are held out ({metrics['triples']}) to tell if it beats popularity."
    if passes(metrics):
        return f"{top}\nThe model beats the popularity baseline and chance: {_lead(metrics, 'popularity')}."
    if "leads" in against:
        rival = next(name for name in _BASELINES if not against["leads"][name]["is_clear"])
    else:
        rival = "chance" if against["beats_popularity"] else "popularity"
    return f"{top}\nThe model does not beat {_BASELINES[rival]} clearly: {_lead(metrics, rival)}. {_GUESSES}"


def _lead(metrics: Metrics, rival: str) -> str:
    against = metrics["baselines"]
    lead = f"{metrics['filtered']['mrr'] - against[rival]['mrr']:+.3f} in MRR over {rival}"
    if "leads" not in against:
        return lead
    low, high = against["leads"][rival]["interval"]
    return f"{lead} ({CONFIDENCE:.0%} interval {low:+.3f} to {high:+.3f})"


def summary(name: str, metrics: Metrics) -> str:
    """The main figures of one split, and the verdict."""
    apart = [_training_facts(metrics["training_facts"])] if "training_facts" in metrics else []
    if not metrics["triples"]:
        return "\n\n".join([*apart, "No triple was held out of training, so there is no verdict."])
    against, seen = metrics["baselines"], metrics["seen_in_train"]
    rows = {"model, filtered": metrics["filtered"], "model, raw": metrics["raw"]}
    if 0 < seen["triples"] < metrics["triples"]:
        rows[f"filtered, the {seen['triples']:,} with no unseen label"] = seen["filtered"]
    if "embedding_alone" in metrics:
        rows["its embedding alone, filtered"] = metrics["embedding_alone"]["filtered"]
    rows |= {rival: against[rival] for rival in ("popularity", "degree", "chance") if rival in against}
    of = f" of {metrics['sampled_from']:,}" if "sampled_from" in metrics else ""
    header = [f"{name}: {metrics['triples']:,}{of} triples", *HEADINGS]
    parts = [
        aligned([header, *([title, *cells(figures)] for title, figures in rows.items())]),
        _categories(metrics),
    ]
    if interval := against["mrr_interval"]:
        parts[0] += (
            f"\nThe model's filtered MRR lies between {interval[0]:.3f} and {interval[1]:.3f} (95% interval)."
        )
    if classes := metrics.get("classification"):
        parts.append(
            f"True or false, of {classes['triples']:,} triples: {classes['accuracy']:.1%} classed rightly."
        )
    last = "These are training facts, so there is no verdict." if name == "train" else verdict(metrics)
    return "\n\n".join([*parts, *apart, last])


def relation_summary(relations: Vocabulary, verdicts: Mapping[str, Metrics]) -> str:
    """`relation_verdicts` on valid, by label: a tally, and a table of the relations with the most facts."""
    tally = collections.Counter(each["verdict"] for each in verdicts.values())
    unclear = len(relations) - tally[BETTER] - tally[NO_BETTER]
    largest = sorted(verdicts, key=lambda label: -verdicts[label]["held_out"])[:_MOST_RELATIONS]
    rows = [
        [
            "validation facts suggested",
            "queries",
            "first",
            "by popularity",
            "in top 10",
            "by popularity",
            "verdict",
        ]
    ]
    for label, name in zip(largest, readable(relations, relations.ids(largest)), strict=True):
        each = verdicts[label]
        counts = [each[by][top] for top in ("top_1", "top_10") for by in ("model", "popularity")]
        rows.append(
            [shorten(name, _LONGEST_NAME), *(f"{n:,}" for n in (each["queries"], *counts)), each["verdict"]]
        )
    return (
        f"{aligned(rows)}\nOf {len(relations):,} relations, the model is better than popularity on "
        f"{tally[BETTER]:,} and no better on {tally[NO_BETTER]:,}; for {unclear:,}, data are too few to tell."
    )


def _training_facts(group: Metrics) -> str:
    return (
        f"Training facts are left out of the figures, since the model has seen them: {group['triples']:,} of "
        f"the triples, with a filtered MRR of {group['filtered']['mrr']:.3f}."
    )


def cells(figures: Mapping[str, float]) -> list[str]:
    """Figures as text, under `HEADINGS`."""
    return [f"{figures['mr']:.1f}", f"{figures['mrr']:.3f}", *(f"{figures[f'hits@{k}']:.1%}" for k in HITS)]


def _categories(metrics: Metrics) -> str:
    groups = {name: group for name, group in metrics["by_category"].items() if group["triples"]}
    rows = [
        ["filtered Hits@10", *groups],
        ["triples", *(f"{group['triples']:,}" for group in groups.values())],
    ]
    for side in (side.name.lower() for side in Side):
        hits = (group["by_side"][side]["filtered"]["hits@10"] for group in groups.values())
        rows.append([f"predicting the {side}", *(f"{share:.1%}" for share in hits)])
    return aligned(rows)


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Rows as lines of text, with the first column to the left and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows)
