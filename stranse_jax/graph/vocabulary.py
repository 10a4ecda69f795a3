"""Text labels and the ids that stand for them."""

import dataclasses
import difflib
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stranse_jax.errors import UserError

UNKNOWN = -1


@dataclasses.dataclass(frozen=True, eq=False)
class Vocabulary:
    """The labels of one kind of thing; an id is a position in `labels`.

    Attributes:
        kind: "entity" or "relation", for messages.
        labels: Distinct text labels.
        names: A readable name for each label, null where it has none. Names may repeat.
    """

    kind: str
    labels: pa.Array
    names: pa.Array | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def ids(self, labels: pa.Array | pa.ChunkedArray | Sequence[str]) -> np.ndarray:
        """The id of each label, or `UNKNOWN`."""
        found = pc.index_in(pa.array(labels, self.labels.type), self.labels)
        return found.fill_null(UNKNOWN).to_numpy()

    def id(self, label: str) -> int:
        """The id of one label. An unknown label is an error that lists near matches."""
        found = pc.index(self.labels, label).as_py()
        if found != UNKNOWN:
            return found
        near = difflib.get_close_matches(label, self.labels.to_pylist())
        hint = f"; did you mean {' or '.join(map(repr, near))}?" if near else ""
        raise UserError(f"unknown {self.kind} {label!r}{hint}")
