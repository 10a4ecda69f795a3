"""Why a triple may be true, by label: the rules that the training facts follow."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from stranse_jax.graph.keys import RELATION
from stranse_jax.model import labels
from stranse_jax.model.search import check_top

if TYPE_CHECKING:
    from stranse_jax.model.model import Model


def explain(model: Model, head: str, relation: str, tail: str, *, top: int = 5) -> list[dict[str, Any]]:
    """The best reasons for a triple, best first. A triple is never a reason for itself.

    Each reason has:

    - "rule": the rule in words.
    - "cases" and "support": how often its conditions hold in train, and how often its conclusion does too.
    - "confidence": `support / (cases + 5)`.
    - "facts": the training facts that fire it, each as `[head, relation, tail]` by label.
    - "why": all that in one line, by readable name.

    Where no rule fires, one reason without a confidence says so, with the most similar known answers.
    """
    check_top(top)
    triple = [labels.trained_id(model, column, label) for column, label in enumerate((head, relation, tail))]
    return [
        {
            **{key: getattr(reason, key) for key in ("rule", "confidence", "support", "cases")},
            "facts": labels.listed(model.graph, reason.facts),
            "why": reason.why,
        }
        for reason in model.explainer.reasons(triple, top)
    ]


def best_rules(model: Model, relations: str | Sequence[str] | None = None, *, top: int = 10) -> pa.Table:
    """The `top` path rules of one relation, of several or of all, by confidence.

    The columns are relation, rule, confidence, support and cases, as in `explain`.
    """
    check_top(top)
    if relations is None:
        return model.explainer.best_rules(np.flatnonzero(model.is_trained["relation"]).tolist(), top)
    asked = [relations] if isinstance(relations, str) else relations
    return model.explainer.best_rules([labels.trained_id(model, RELATION, label) for label in asked], top)
