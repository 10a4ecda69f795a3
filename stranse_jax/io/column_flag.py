"""The `--columns` flag: what it means for a table, and how to write it for a choice of columns."""

import csv
import dataclasses
from collections.abc import Sequence

from stranse_jax.errors import UserError
from stranse_jax.io.cells import Cells, Row
from stranse_jax.io.header_synonyms import ROLES, TRUE, role_of, vagueness
from stranse_jax.io.options import flag, question

SKIP = "_"
ENDS = ("head", "tail")

Places = dict[str, int]
"""The column of each role, from 0."""


@dataclasses.dataclass(frozen=True)
class ColumnFlag:
    """The parts of `--columns`. There are none if it was not given.

    Attributes:
        pair: The roles that two names or numbers stand for.
    """

    words: Sequence[str] = ()
    pair: Sequence[str] = ENDS

    @classmethod
    def parse(cls, columns: str | None, pair: Sequence[str] = ENDS) -> "ColumnFlag":
        words = next(csv.reader([columns.replace("\n", " ").replace("\r", " ")])) if columns else []
        return cls([word.strip() or SKIP for word in words], pair)

    @property
    def names(self) -> list[str]:
        return [word for word in self.words if word != SKIP]

    @property
    def is_numbers(self) -> bool:
        return all(name.isdecimal() for name in self.names)

    def left_out(self, width: int) -> set[int]:
        """The columns that the user wants unread. A last `_` stands for all that are not named."""
        if SKIP in self.words[-1:]:
            return set(range(width))
        return {place for place, word in enumerate(self.words) if word == SKIP}

    def is_named_in(self, row: Row) -> bool:
        names = {name.casefold() for name in self.names}
        return not self.is_numbers and names <= {cell.casefold() for cell in row}

    def places(self, cells: Cells) -> Places:
        """The columns that the flag gives. A fourth name or number stands for `TRUE`."""
        names, header, roles = self.names, cells.header or (), self._roles()
        if self.is_named_in(header):
            places = [_column_named(name, header) for name in names]
        elif self.is_numbers:
            places = [int(name) - 1 for name in names]
        elif roles and (not header or roles == [name.casefold() for name in names]):
            places = [place for place, word in enumerate(self.words) if word != SKIP]
        else:
            raise self._error(
                cells, f"names columns that the first row lacks: it has {list(header or cells.row(0))}"
            )
        found = dict(zip(roles or (self.pair if len(names) == 2 else (*ROLES, TRUE)), places, strict=False))
        has_enough = set(ENDS) <= set(found) if self.pair == ENDS else len(set(found) & set(ROLES)) >= 2
        if not has_enough or len(set(found.values())) != len(names):
            raise self._error(cells, "must give different columns for the head, the relation and the tail")
        if not set(places) <= set(range(len(cells.columns))):
            raise self._error(cells, f"does not fit rows of {len(cells.columns)} cells")
        if header and not self.is_numbers and not self.is_named_in(header):
            self._check_against_header(cells, header, found)
        return found

    def _roles(self) -> list[str]:
        """The roles that the words mean, if all are known words for different roles."""
        roles = [role_of(name) or "" for name in self.names]
        if len(roles) == 4 and vagueness(self.names[3], TRUE) is not None:
            roles[3] = TRUE
        return roles if all(roles) and len(set(roles)) == len(roles) else []

    def _check_against_header(self, cells: Cells, header: Row, found: Places) -> None:
        for role, place in found.items():
            if role in ROLES and role_of(header[place]) in set(ROLES) - {role}:
                numbers = ",".join(str(found[role] + 1) for role in ROLES if role in found)
                cause = f"contradicts the header {list(header)}, which is read without the flag"
                raise self._error(
                    cells, question(cause, (flag("columns", numbers), "if the header is wrong"))
                )

    def _error(self, cells: Cells, cause: str) -> UserError:
        return UserError(f"{cells.origin.name}: --columns={','.join(self.words)} {cause}")


def columns_flag(header: Row | None, places: Places, *, only: bool = False) -> str:
    """The flag that gives `places`. With `only`, it also says that no other column qualifies the triples."""
    roles = [role for role in (*ROLES, TRUE) if role in places]
    if header is None or (TRUE in places and "relation" not in places):
        role_at = {places[role]: role for role in roles}
        words = [role_at.get(place, SKIP) for place in range(max(role_at) + 1)]
    else:
        words = [header[places[role]] for role in roles]
        named = ColumnFlag.parse(",".join(words))
        folded = [cell.casefold() for cell in header]
        is_clear = named.names == words and all(folded.count(word.casefold()) == 1 for word in words)
        if not is_clear or named.is_numbers or named._roles() not in ([], roles):
            words = [str(places[role] + 1) for role in roles]
    return flag("columns", ",".join(words + [SKIP] * only))


def triple_choice(cells: Cells, places: Places, *, only: bool = False) -> tuple[str, str]:
    """A choice for a `question`: the flag that gives `places`, and the first triple that it would read."""
    shown = tuple(cells.row(0)[places[role]][:60] for role in ROLES if role in places)
    kind = "triples" if len(shown) == 3 else "pairs"
    return columns_flag(cells.header, places, only=only), f"for {kind} such as {shown}"


def _column_named(name: str, header: Row) -> int:
    return (
        header.index(name) if name in header else [cell.casefold() for cell in header].index(name.casefold())
    )
