"""Text labels and the ids that stand for them."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stranse_jax.errors import UserError
from stranse_jax.graph.arrow import Column, is_one_of, positions, take, text_array
from stranse_jax.graph.spelling import canonical
from stranse_jax.graph.suggest import near_matches

UNKNOWN = -1
_LISTED = 10


@dataclasses.dataclass(frozen=True, eq=False)
class Vocabulary:
    """The labels of one kind of thing; an id is a position in `labels`.

    A label is found by any of its spellings. If `labels` hold two of them, each is found by its own.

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

    def ids(self, labels: Column | Sequence[str]) -> np.ndarray:
        """The id of each label, or else of the one thing with that name, or else `UNKNOWN`."""
        texts = pc.utf8_trim_whitespace(
            labels if isinstance(labels, pa.Array | pa.ChunkedArray) else text_array(labels)
        )
        ids = positions(texts, self.labels)
        if len(missing := np.flatnonzero(ids == UNKNOWN)):
            ids[missing] = positions(canonical(take(texts, missing)), self._canonical_labels)
        if self.names is not None and len(missing := np.flatnonzero(ids == UNKNOWN)):
            texts, names = canonical(take(texts, missing)), canonical(self.names)
            first = positions(texts, names)
            last = len(self) - 1 - positions(texts, take(names, np.arange(len(self))[::-1]))
            ids[missing] = np.where(first == last, first, UNKNOWN)
        return ids

    def id(self, label: str) -> int:
        """The id of one label or, failing that, of one name.

        An unknown label is an error that lists near matches, and a shared name one that lists its labels.
        """
        text = label.strip()
        found = np.flatnonzero(is_one_of(self.labels, text))
        form = canonical(text_array([text]))[0].as_py()
        if not len(found):
            found = np.flatnonzero(is_one_of(self._canonical_labels, form))[:1]
        if not len(found) and self.names is not None:
            found = np.flatnonzero(is_one_of(canonical(self.names), form))
        if len(found) == 1:
            return int(found[0])
        raise UserError(self._ambiguous(text, found) if len(found) else self._unknown(text))

    def with_names(self, labels: Column, names: pa.ChunkedArray) -> "Vocabulary":
        """A copy in which each of `labels` has the name beside it. The first name given for a label holds."""
        labels = labels.cast(self.labels.type)
        rows = pc.index_in(self.labels, labels)
        if rows.null_count:
            rows = pc.coalesce(rows, pc.index_in(self._canonical_labels, canonical(labels)))
        return dataclasses.replace(self, names=names.take(rows).combine_chunks())

    @functools.cached_property
    def _canonical_labels(self) -> pa.Array:
        return canonical(self.labels)

    def _ambiguous(self, name: str, ids: np.ndarray) -> str:
        listed = ", ".join(map(repr, take(self.labels, ids[:_LISTED]).to_pylist()))
        more = f" and {len(ids) - _LISTED:,} more" if len(ids) > _LISTED else ""
        return f"the {self.kind} name {name!r} is ambiguous; give one of its labels: {listed}{more}"

    def _unknown(self, text: str) -> str:
        near = near_matches(text, [self.labels] if self.names is None else [self.labels, self.names])
        hint = f"; did you mean {' or '.join(map(repr, near))}?" if near else ""
        return f"unknown {self.kind} {text!r}{hint}"
