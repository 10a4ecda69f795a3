"""The triples of one table, with how they were read."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stranse_jax.errors import UserError
from stranse_jax.graph.arrow import EMPTY, from_mask, is_one_of, text_column, to_numpy
from stranse_jax.graph.limits import LABEL_BYTES
from stranse_jax.io import end_types, qualifiers, reviews
from stranse_jax.io.cells import Cells, Origin, Row
from stranse_jax.io.column_flag import ENDS, ColumnFlag, Places, triple_choice
from stranse_jax.io.columns import find_places, is_triples_header, names_both_ends
from stranse_jax.io.header_rows import with_unknown_header
from stranse_jax.io.header_synonyms import CONFIDENCE, ROLES, TRUE, VERDICT
from stranse_jax.io.options import ReadOptions, question
from stranse_jax.io.table import read_cells
from stranse_jax.progress import log

EDGE_RELATION = "related_to"
"""The one relation of an edge list."""


@dataclasses.dataclass(frozen=True, eq=False)
class Facts:
    """The rows of one source, and how they were read.

    Attributes:
        table: Text columns head, relation and tail, and a boolean `true` if the source marks its triples.
        origin: Where each row came from.
        places: The column of the source that holds each role.
        header: The header of the source, if it has one.
        width: Its number of columns.
        settled: Whether the user, a header or a program's layout says which column is what.
    """

    table: pa.Table
    origin: Origin
    places: Places = dataclasses.field(default_factory=dict)
    header: Row | None = None
    width: int = 0
    settled: bool = True

    @property
    def is_review(self) -> bool:
        """Whether the rows are a model's suggestions, with a person's verdicts."""
        return VERDICT in self.places

    def row(self, row: int) -> list[str]:
        return [self.table[role][row].as_py() for role in ROLES]

    def truth(self) -> np.ndarray:
        """Whether each row is true. In a source without marks, all are."""
        marked = TRUE in self.table.column_names
        return to_numpy(self.table[TRUE]) if marked else np.ones(len(self.table), bool)

    def marked(self, truth: np.ndarray) -> "Facts":
        """The same triples, each true or false as `truth` says."""
        return dataclasses.replace(self, table=self.table.select(ROLES).append_column(TRUE, from_mask(truth)))

    def log(self) -> None:
        roles = {place: role for role, place in self.places.items()}
        meanings = [roles.get(place, "unused") for place in range(self.width)]
        if self.header:
            layout = ", header " + ", ".join(map("{!r} = {}".format, self.header, meanings))
        else:
            layout = f", no header, columns {', '.join(meanings)}" if meanings else ""
        first = f"; first {tuple(self.row(0))}" if len(self.table) else ""
        log.info(
            "%s: %s rows, %s%s%s", self.origin.name, f"{len(self.table):,}", self.origin.form, layout, first
        )


def table_facts(
    source: Any, options: ReadOptions, *, name: str = "the table", skip: int = 0, as_facts: bool = True
) -> Facts:
    """The triples of a file or of a table in memory. `name` and `skip` are those of `read_cells`.

    Args:
        as_facts: Whether the rows will count as facts, so that it matters what other columns say of them.
    """
    given = ColumnFlag.parse(options.columns)
    cells = read_cells(
        source, lambda row: given.is_named_in(row) or is_triples_header(row), options, name=name, skip=skip
    )
    # Roles for every column say that the file is right as it stands.
    if options.header_line is None and (given.is_numbers or len(given.names) < len(cells.columns)):
        cells = with_unknown_header(cells)
    if not len(cells):
        return arranged(cells, {})
    found = given.places(cells) if given.words else find_places(cells)
    width, thresholded = len(cells.columns), options.min_confidence is not None
    spare = sorted(set(range(width)) - given.left_out(width) - set(found.values()))
    if not given.words and not names_both_ends(cells.header):  # A column before the head counts the rows.
        spare = [place for place in spare if place > found["head"]]
    if (verdicts := reviews.find_verdicts(cells, found, spare, as_facts)) is not None:
        cells = reviews.answered(cells, verdicts, found)
        found = {role: found[role] for role in ROLES if role in found} | {VERDICT: verdicts}
    cells = _complete_rows(cells, found, options.skip_incomplete)
    if len(cells) and (verdicts is None or thresholded):
        found = qualifiers.find_qualifiers(cells, found, spare, thresholded=thresholded, asks=as_facts)
    if CONFIDENCE in found and (as_facts or thresholded):
        cells = _confident_rows(cells, found[CONFIDENCE], options)
    end_types.warn_of_shared_labels(cells, found)
    cells = end_types.with_id_spaces(cells, found)
    facts = arranged(cells, found, relation=EDGE_RELATION)
    facts = dataclasses.replace(facts, settled=bool(given.words) or names_both_ends(cells.header))
    _check_lengths(facts)
    truth = qualifiers.truth(cells, found) if verdicts is None else reviews.accepted(cells, verdicts)
    return facts if truth is None else facts.marked(truth)


def arranged(cells: Cells, found: Places, relation: str = "") -> Facts:
    """The columns under the names of their roles. A role without a column is empty, or is `relation`."""
    absent = {"head": EMPTY, "relation": text_column([relation])[0], "tail": EMPTY}
    columns = {
        role: cells.columns[found[role]] if role in found else pa.repeat(absent[role], len(cells))
        for role in ROLES
    }
    return Facts(pa.table(columns), cells.origin, found, cells.header, len(cells.columns))


def check_threshold_was_used(sources: Sequence[Facts], options: ReadOptions) -> None:
    if options.min_confidence is not None and not any(CONFIDENCE in facts.places for facts in sources):
        raise UserError(
            f"{sources[0].origin.name}: --min_confidence needs a column of confidences or weights; give its "
            "name or number as a fourth part of --columns"
        )


def _complete_rows(cells: Cells, found: Places, skip_incomplete: bool) -> Cells:
    """A row with no part of a triple, such as a node among edges, is skipped; one with some is a question."""
    roles = [role for role in ROLES if role in found]
    empty = np.array([is_one_of(cells.columns[found[role]], "") for role in roles])
    incomplete = empty.any(axis=0)
    if not skip_incomplete:
        partial = incomplete & ~empty.all(axis=0)
        if partial.any():
            row = int(partial.argmax())
            parts = [cells.row(row)[found[role]] for role in roles]
            choice = "--skip_incomplete", f"to skip such rows ({partial.sum():,} of {len(cells):,})"
            filled = [found[role] for role, gaps in zip(roles, empty, strict=True) if not gaps.all()]
            if len(filled) == 2 < len(roles):
                choice = triple_choice(cells, dict(zip(ENDS, filled, strict=True)))
            raise cells.origin.error(
                row, question(f"the {roles[parts.index('')]} is empty in {parts}", choice)
            )
    return _skipping(cells, np.asarray(incomplete), "that hold no whole triple")


def _confident_rows(cells: Cells, place: int, options: ReadOptions) -> Cells:
    numbers = qualifiers.confidences(cells.columns[place])
    if options.min_confidence is None:
        qualifiers.check_confidences(cells, place, numbers)
        return cells
    if not options.skip_incomplete:
        cells.origin.refuse(
            np.isnan(numbers),
            lambda row: question(
                f"the confidence {cells.row(row)[place]!r} is no number",
                ("--skip_incomplete", "to skip such rows"),
            ),
        )
    return _skipping(
        cells,
        ~(numbers >= options.min_confidence),
        f"without a confidence of {options.min_confidence} or more",
    )


def _skipping(cells: Cells, unwanted: np.ndarray, why: str) -> Cells:
    if unwanted.any():
        log.info("%s: skipped %s rows %s", cells.origin.name, f"{unwanted.sum():,}", why)
    return cells.without(unwanted)


def _check_lengths(facts: Facts) -> None:
    for role in ROLES:
        lengths = to_numpy(pc.binary_length(facts.table[role]))
        if (too_long := lengths > LABEL_BYTES).any():
            row = int(too_long.argmax())
            cause = f"the {role} has {lengths[row]:,} bytes, and the limit for a label is {LABEL_BYTES:,}"
            raise facts.origin.error(row, cause)
