"""Metrics in words and small tables, for a reader who is new to them."""

from collections.abc import Mapping, Sequence

from stranse_jax.evaluation.metrics import HITS, Metrics
from stranse_jax.graph.answers import Side


def verdict(metrics: Metrics) -> str:
    """Whether the model beats answering with whatever is most common, in a sentence or two."""
    against, ours = metrics["baselines"], metrics["filtered"]
    popularity = against["popularity"]
    top = (
        f"The right answer is in the top 10 for {ours['hits@10']:.1%} of held-out questions, against "
        f"{popularity['hits@10']:.1%} by popularity and {against['chance']['hits@10']:.1%} by chance."
    )
    if against["lead_interval"] is None:
        return f"{top}\nToo few triples are held out ({metrics['triples']}) to tell if it beats popularity."
    low, high = against["lead_interval"]
    lead = f"{ours['mrr'] - popularity['mrr']:+.3f} in MRR (95% interval {low:+.3f} to {high:+.3f})"
    if against["beats_popularity"]:
        return f"{top}\nThe model beats the popularity baseline: {lead}."
    return f"{top}\nThe model does not beat the popularity baseline: {lead}. Treat its answers as guesses."


def summary(name: str, metrics: Metrics) -> str:
    """The main figures of one split, and the verdict."""
    against, seen = metrics["baselines"], metrics["seen_in_train"]
    rows = {"model, filtered": metrics["filtered"], "model, raw": metrics["raw"]}
    if 0 < seen["triples"] < metrics["triples"]:
        rows[f"filtered, the {seen['triples']:,} with no unseen label"] = seen["filtered"]
    rows |= {"popularity": against["popularity"], "chance": against["chance"]}
    of = f" of {metrics['sampled_from']:,}" if "sampled_from" in metrics else ""
    header = [f"{name}: {metrics['triples']:,}{of} triples", "MR", "MRR", *(f"Hits@{k}" for k in HITS)]
    parts = [
        _table([header, *([title, *_cells(figures)] for title, figures in rows.items())]),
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
    return "\n\n".join([*parts, verdict(metrics)])


def _cells(figures: Mapping[str, float]) -> list[str]:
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
    return _table(rows)


def _table(rows: Sequence[Sequence[str]]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows)
