"""The files of a data folder, in this project's layout or in that of another program."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from stranse_jax.errors import UserError
from stranse_jax.graph.arrow import is_one_of, positions, take
from stranse_jax.io.header_synonyms import ROLES, TRUE
from stranse_jax.io.lists import filled_columns
from stranse_jax.io.read import Facts, read_facts
from stranse_jax.io.table import SUFFIXES, read_cells, stem_and_suffix

STEMS = {"train": ("train",), "valid": ("valid", "dev", "validation", "val"), "test": ("test",)}


@dataclasses.dataclass(frozen=True)
class _Numbered:
    """A layout whose triples are ids, with a file of labels for each kind of thing."""

    split_ending: str
    suffix: str
    columns: str
    entities: str
    relations: str
    label_column: int
    count_lines: int


_OPENKE = _Numbered("2id", ".txt", "head,tail,relation", "entity2id", "relation2id", 0, 1)
_LIBKGE = _Numbered("", ".del", "head,relation,tail", "entity_ids", "relation_ids", 1, 0)


def find_file(folder: Path, stems: Sequence[str], suffixes: Sequence[str] = SUFFIXES) -> Path | None:
    """The one file with such a name, gzipped or not."""
    wanted = {(stem, suffix) for stem in stems for suffix in suffixes}
    found = [path for path in sorted(folder.iterdir()) if stem_and_suffix(path) in wanted and path.is_file()]
    if len(found) > 1:
        raise UserError(f"{folder}: both {found[0].name} and {found[1].name} are there; keep one")
    return found[0] if found else None


def read_folder(folder: Path, columns: str | None, encoding: str) -> list[tuple[str, Facts]]:
    """The facts of each file, with the split that they belong to. Train comes first."""
    if train := find_file(folder, STEMS["train"]):
        return _read_labelled(folder, columns or _kb2e_columns(folder, train, encoding), encoding)
    for layout in _OPENKE, _LIBKGE:
        if find_file(folder, ["train" + layout.split_ending], [layout.suffix]):
            return _read_numbered(folder, layout, columns or layout.columns, encoding)
    raise UserError(f"{folder}: no train file, such as train.tsv; for a single file, give its own path")


def _split_files(folder: Path, ending: str = "", suffixes: Sequence[str] = SUFFIXES) -> dict[str, Path]:
    found = {
        split: find_file(folder, [stem + ending for stem in stems], suffixes)
        for split, stems in STEMS.items()
    }
    return {split: path for split, path in found.items() if path}


def _read_labelled(folder: Path, columns: str | None, encoding: str) -> list[tuple[str, Facts]]:
    found = [(split, read_facts(path, columns, encoding)) for split, path in _split_files(folder).items()]
    for split, path in _split_files(folder, "_negatives").items():
        facts = read_facts(path, columns, encoding)
        table = facts.table.select(ROLES).append_column(TRUE, pa.repeat(False, len(facts.table)))
        found.append((split, dataclasses.replace(facts, table=table)))
    return found


def _kb2e_columns(folder: Path, train: Path, encoding: str) -> str | None:
    """KB2E and STransE name their files alike; the list of relations tells which column holds them."""
    listing = find_file(folder, ["relation2id"])
    if listing is None or (facts := read_facts(train, None, encoding)).settled:
        return None
    counted = _first_line(listing).isdigit()
    relations = read_cells(listing, _never, encoding, skip=counted).columns[0]
    middle, last = (np.count_nonzero(positions(facts.table[role], relations) >= 0) for role in ROLES[1:])
    if middle == last:
        return None
    return "head,relation,tail" if middle > last else "head,tail,relation"


def _read_numbered(folder: Path, layout: _Numbered, columns: str, encoding: str) -> list[tuple[str, Facts]]:
    entities, relations = (
        _Listing.read(folder, stem, layout, encoding) for stem in (layout.entities, layout.relations)
    )
    found = []
    for split, path in _split_files(folder, layout.split_ending, [layout.suffix]).items():
        facts = read_facts(path, columns, encoding, skip=layout.count_lines)
        _check_count(path, len(facts.table), layout)
        table = facts.table
        for place, listing in enumerate([entities, relations, entities]):
            table = table.set_column(place, ROLES[place], listing.labels_of(facts, ROLES[place]))
        found.append((split, dataclasses.replace(facts, table=table)))
    return found


@dataclasses.dataclass(frozen=True, eq=False)
class _Listing:
    """A file that gives the label of each id."""

    path: Path
    ids: pa.ChunkedArray
    labels: pa.ChunkedArray

    @classmethod
    def read(cls, folder: Path, stem: str, layout: _Numbered, encoding: str) -> "_Listing":
        path = find_file(folder, [stem], [layout.suffix])
        if path is None:
            raise UserError(f"{folder}: the triples are ids, but {stem}{layout.suffix} is missing")
        cells = read_cells(path, _never, encoding, skip=layout.count_lines)
        _check_count(path, len(cells), layout)
        pair = filled_columns(cells, 2, "a label and an id")
        for column in pair:
            faulty = (positions(column, column) != np.arange(len(cells))) | is_one_of(column, "")
            cells.origin.refuse(faulty, lambda row: f"{cells.row(row)} lacks or repeats a label or an id")
        return cls(path, pair[1 - layout.label_column], pair[layout.label_column])

    def labels_of(self, facts: Facts, role: str) -> pa.ChunkedArray:
        ids = facts.table[role]
        rows = positions(ids, self.ids)
        facts.origin.refuse(rows < 0, lambda row: f"the {role} id {ids[row]} is not in {self.path.name}")
        return take(self.labels, rows)


def _check_count(path: Path, rows: int, layout: _Numbered) -> None:
    if layout.count_lines and (count := _first_line(path)) != str(rows):
        raise UserError(f"{path}, line 1: expected the count of the {rows} rows below, found {count!r}")


def _first_line(path: Path) -> str:
    with pa.input_stream(path) as stream:
        return (stream.read(80).decode("ascii", "ignore").splitlines() or [""])[0].strip()


def _never(row: Sequence[str]) -> bool:
    return False
