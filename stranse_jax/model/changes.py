"""What an update changed, and what that did to the figures."""

from typing import Any

import numpy as np

from stranse_jax.evaluation.metrics import figures as figures_of
from stranse_jax.evaluation.ranks import affordable, sample
from stranse_jax.graph.arrow import positions
from stranse_jax.graph.graph import NO_TRIPLES, SPLITS, Graph
from stranse_jax.graph.growth import Statements
from stranse_jax.graph.keys import among, distinct
from stranse_jax.model import verdict
from stranse_jax.model.given_facts import named_beside
from stranse_jax.model.model import Model

MOST_RANKED = 2000
"""The triples of a split that an update ranks, unless it is told otherwise."""


def between(old: Graph, said: Statements, new: Graph) -> dict[str, Any]:
    """Counts of facts, in which one of an undirected relation stands once, and the labels that are new."""
    true, false = (distinct(new.one_way(x)) for x in (said.true, said.false))
    known, denied = said.graph.known(), np.concatenate([NO_TRIPLES, *said.graph.false.values()])
    added = true[~among(true, known)]
    return {
        "added": {split: int(among(added, new.splits[split]).sum()) for split in SPLITS},
        "already_known": len(true) - len(added),
        "withdrawn": int(among(false, known).sum()),
        "rejected": int((~among(false, np.concatenate([known, denied]))).sum()),
        **{
            f"new_{kind}": now.labels.filter(positions(now.labels, before.labels) < 0).to_pylist()
            for kind, before, now in (
                ("entities", old.entities, new.entities),
                ("relations", old.relations, new.relations),
            )
        },
    }


def in_words(changed: dict[str, Any], old: Graph) -> str:
    """The outcome of `between`. New labels are named, beside any of `old` that they may be slips for."""
    added = changed["added"]
    lines = [
        f"{sum(added.values()):,} new facts: " + ", ".join(f"{n:,} to {split}" for split, n in added.items()),
        "{already_known:,} already known, {withdrawn:,} withdrawn, {rejected:,} rejected".format(**changed),
    ]
    for kind, words in ("entities", old.entities), ("relations", old.relations):
        if labels := changed[f"new_{kind}"]:
            lines.append(f"{len(labels):,} new {kind}: {named_beside(labels, words)}")
    return "\n".join(lines)


def figures(before: Model, after: Model) -> dict[str, Any]:
    """Both models' figures on the same held-out facts, under the same filter. They have the same ids."""
    graph = after.graph
    if not (split := next((x for x in ("test", "valid") if len(graph.splits[x])), None)):
        return {}
    triples = sample(graph.splits[split], min(MOST_RANKED, affordable(len(graph.entities))))
    ranked = {
        name: figures_of(model.predictor.rank(triples, after.known)["filtered"].mean)
        for name, model in (("before", before), ("after", after))
    }
    return {"split": split, "triples": len(triples), **ranked}


def summary(changed: dict[str, Any]) -> str:
    """What changed in a line, and the figures from before and after as a table."""
    counts = {
        "facts added": sum(changed["added"].values()),
        "withdrawn": changed["withdrawn"],
        "rejected": changed["rejected"],
        "new entities": len(changed["new_entities"]),
        "new relations": len(changed["new_relations"]),
    }
    line = ", ".join(f"{count:,} {what}" for what, count in counts.items()) + "."
    if "split" not in changed:
        return f"{line}\nNo facts are held out, so there are no figures from before and after."
    header = [f"the same {changed['triples']:,} {changed['split']} triples", *verdict.HEADINGS]
    rows = [[name, *verdict.cells(changed[name])] for name in ("before", "after")]
    return f"{line}\n\n{verdict.aligned([header, *rows])}"
