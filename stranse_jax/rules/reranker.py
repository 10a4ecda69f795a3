"""A fitted reranker as plain data, which a model saves and loads."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

KNOWN = 24.0
"""Training facts score above this, and suggestions below it."""

LOWEST = -20.0
"""Shortlisted candidates score above this, and all others below it."""


@dataclasses.dataclass(frozen=True, eq=False)
class Reranker:
    """The network's parameters and the path rules of train.

    Attributes:
        arrays: "network/…"; the "centre" and "spread" that standardise each feature; the network's "rows" for
            each type of query; and the rules, as `RuleBook.arrays` names them.
        about: "features", by name; "direct_links", whether they may show those; "embedding_weight", by which
            the embedding's standardised score is added to a logit; "ceiling", the embedding's highest usual
            score; and the validation MRRs "valid_mrr" and "valid_mrr_alone" that decided its use.
    """

    arrays: Mapping[str, np.ndarray]
    about: Mapping[str, Any]

    def renumbered(self, types: np.ndarray) -> "Reranker":
        """The same for a graph with more or fewer relations, which train lacks.

        Args:
            types: The new number of each type of link, ascending or −1, and then how many there now are.
        """
        arrays, types, count = self.arrays, types[:-1], types[-1]
        rows, sizes = np.zeros(count, np.int32), np.zeros(count, np.int64)
        kept = types >= 0
        rows[types[kept]], sizes[types[kept]] = arrays["rows"][kept], np.diff(arrays["rule_starts"])[kept]
        steps, starts = types[arrays["rule_types"]].astype(np.int32), np.append(0, np.cumsum(sizes))
        return Reranker({**arrays, "rows": rows, "rule_types": steps, "rule_starts": starts}, self.about)
