"""Which column of a table is the head, the relation, the tail and the mark of truth."""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stranse_jax.errors import UserError
from stranse_jax.graph.arrow import is_one_of, to_numpy
from stranse_jax.io.cells import Cells, Row
from stranse_jax.io.header_synonyms import ROLES, TRUE, candidates, role_of, vagueness

YES = ("1", "+1", "1.0", "true", "True", "TRUE", "yes", "Yes")
NO = ("-1", "−1", "-1.0", "0", "0.0", "false", "False", "FALSE", "no", "No")
_SKIP = "_"

Positions = dict[str, int]


@dataclasses.dataclass(frozen=True)
class Columns:
    """The rules that find the columns.

    Attributes:
        words: The parts of `--columns`, if it was given.
        least: How many of the three roles a table must have.
    """

    words: Sequence[str] = ()
    least: int = 3

    @classmethod
    def parse(cls, columns: str | None, least: int = 3) -> "Columns":
        return cls([word.strip() or _SKIP for word in columns.split(",")] if columns else (), least)

    def is_header(self, row: Row) -> bool:
        return self._named_in(row) or self._known(row)

    def settled(self, cells: Cells) -> bool:
        """Whether the user or a header says which column is what."""
        return bool(self.words) or self._known(cells.header or ())

    def positions(self, cells: Cells) -> Positions:
        """The column of each role, and of `TRUE` if there is one."""
        if self.words:
            found = self._given(cells)
        elif cells.header and self._known(cells.header):
            found = _by_header(cells, cells.header)
        else:
            found = _by_order(cells)
        if TRUE not in found and _SKIP not in self.words[-1:]:
            taken = {*found.values(), *(place for place, word in enumerate(self.words) if word == _SKIP)}
            found |= _marks(cells, [place for place in range(len(cells.columns)) if place not in taken])
        return found

    def _known(self, row: Row) -> bool:
        roles = len(candidates(row))
        return roles == 3 or (roles >= self.least and "?" not in row and max(map(len, row)) > 1)

    def _names(self) -> list[str]:
        return [word for word in self.words if word != _SKIP]

    def _numbers(self) -> bool:
        return all(word.isdecimal() for word in self._names())

    def _named_in(self, row: Row) -> bool:
        names = {name.casefold() for name in self._names()}
        return bool(names) and not self._numbers() and names <= {cell.casefold() for cell in row}

    def _given(self, cells: Cells) -> Positions:
        names, header = self._names(), cells.header or ()
        roles = self._own_roles()
        if self._named_in(header):
            places = [_column_named(name, header) for name in names]
        elif self._numbers():
            places = [int(name) - 1 for name in names]
        elif roles:
            places = [place for place, word in enumerate(self.words) if word != _SKIP]
            return self._checked(cells, self._agreed(cells, dict(zip(roles, places, strict=True))))
        else:
            first = list(header or cells.row(0))
            raise self._error(cells, f"names columns that the first row lacks: it has {first}")
        return self._checked(cells, dict(zip(roles or (*ROLES, TRUE), places, strict=False)))

    def _own_roles(self) -> list[str]:
        """The roles that the words mean, if all are known words for different roles."""
        roles = [role_of(name) or "" for name in self._names()]
        if len(roles) == 4 and vagueness(self._names()[3], TRUE) is not None:
            roles[3] = TRUE
        return roles if all(roles) and len(set(roles)) == len(roles) else []

    def _agreed(self, cells: Cells, found: Positions) -> Positions:
        if cells.header and self._known(cells.header):
            named = _by_header(cells, cells.header)
            if any(found.get(role) != place for role, place in named.items()):
                raise self._error(cells, f"contradicts the header {list(cells.header)}; give column numbers")
        return found

    def _checked(self, cells: Cells, found: Positions) -> Positions:
        places = set(found.values())
        if len(set(found) - {TRUE}) < self.least or len(places) != len(self._names()):
            raise self._error(cells, "must give different columns for the head, the relation and the tail")
        if not places <= set(range(len(cells.columns))):
            raise self._error(cells, f"does not fit rows of {len(cells.columns)} cells")
        return found

    def _error(self, cells: Cells, cause: str) -> UserError:
        return UserError(f"{cells.origin.name}: --columns={','.join(self.words)} {cause}")


def _column_named(name: str, header: Row) -> int:
    return (
        header.index(name) if name in header else [cell.casefold() for cell in header].index(name.casefold())
    )


def _by_header(cells: Cells, header: Row) -> Positions:
    """The surest names win, and a head and a tail that are named alike win over others."""
    named = candidates(header)

    def doubt(choice: Positions) -> tuple[bool, float]:
        vague = {role: named[role][place] for role, place in choice.items()}
        return int(vague.get("head", 0)) != int(vague.get("tail", 0)), sum(vague.values())

    choices = [dict(zip(named, places, strict=True)) for places in itertools.product(*named.values())]
    best, *others = sorted(choices, key=doubt)
    if others and doubt(others[0]) == doubt(best):
        raise _ambiguous(cells, f"the header {list(header)} has two columns for one part of a triple")
    return best


def _by_order(cells: Cells) -> Positions:
    """Head, relation, tail and perhaps a mark, in that order."""
    places, first = _data_columns(cells), cells.row(0)
    if len(places) < 3:
        raise cells.origin.error(0, f"a triple needs a head, a relation and a tail; found {first}")
    if len(places) > 3 + (first[places[-1]] in YES + NO):
        raise _ambiguous(cells, f"{len(places)} columns and no known header in {cells.header or first}")
    found = dict(zip((*ROLES, TRUE), places, strict=False))
    if any(found[role] not in named for role, named in candidates(cells.header or ()).items()):
        raise _ambiguous(cells, f"the header {cells.header} names only some parts of a triple")
    return found


def _data_columns(cells: Cells) -> list[int]:
    """The columns that are left when empty ones and row numbers are set aside, while more than three are."""
    places = list(range(len(cells.columns)))
    for place in places[::-1]:
        if len(places) > 3 and is_one_of(cells.columns[place], "").all():
            places.remove(place)
    if len(places) <= 3 or not _counts_rows(cells.columns[places[0]]):
        return places
    marked = len(places) == 4 and is_one_of(cells.columns[places[3]], *YES, *NO).all()
    return places if marked else places[1:]


def _counts_rows(column: pa.ChunkedArray) -> bool:
    """Whether a column counts from 0 or 1."""
    if (
        column[0].as_py() not in ("0", "1")
        or not pc.all(pc.match_substring_regex(column, r"^[0-9]{1,18}$")).as_py()
    ):
        return False
    numbers = to_numpy(column.cast(pa.int64()))
    return bool((np.diff(numbers) == 1).all())


def _marks(cells: Cells, spare: list[int]) -> Positions:
    """A spare column marks truth if its name says so, or if it holds both signs and nothing else."""
    for place in spare:
        column = cells.columns[place]
        if column[0].as_py() not in YES + NO:
            continue
        named = cells.header and vagueness(cells.header[place], TRUE) is not None
        if named or (is_one_of(column, "-1").any() and is_one_of(column, "1", "-1").all()):
            return {TRUE: place}
    return {}


def _ambiguous(cells: Cells, cause: str) -> UserError:
    advice = f"{cause}; name or number the columns of head, relation and tail with --columns"
    return UserError(f"{cells.origin.name}: {advice}") if cells.header else cells.origin.error(0, advice)
