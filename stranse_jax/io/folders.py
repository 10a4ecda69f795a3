"""The files of a data folder, in this project's layout or in that of another program."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from stranse_jax.errors import UserError
from stranse_jax.graph.arrow import positions
from stranse_jax.io import ogb
from stranse_jax.io.column_flag import columns_flag
from stranse_jax.io.facts import Facts, table_facts
from stranse_jax.io.header_synonyms import ROLES
from stranse_jax.io.listings import Listing, are_whole_numbers, check_count, first_line, with_labels
from stranse_jax.io.options import ReadOptions, question
from stranse_jax.io.table import SUFFIXES, find_file, read_cells, stem_and_suffix

STEMS = {"train": ("train",), "valid": ("valid", "dev", "validation", "val"), "test": ("test",)}

Reader = Callable[[Path], Facts]


def read_folder(folder: Path, options: ReadOptions) -> list[tuple[str, Facts]]:
    """The facts of each file, with the split that they belong to. Train comes first."""
    for ending, suffixes in ("", SUFFIXES), ("2id", [".txt"]), ("", [".del"]):
        if "train" in (files := _split_files(folder, ending, suffixes)):
            read = _reader(files["train"], options)
            found = [(split, read(path)) for split, path in files.items()]
            for split, path in _split_files(folder, "_negatives", suffixes).items():
                facts = read(path)
                found.append((split, facts.marked(np.zeros(len(facts.table), bool))))
            return found
    if root := ogb.find_root(folder):
        return ogb.read_ogb(root, folder)
    raise UserError(f"{folder}: no train file, such as train.tsv; for a single file, give its own path")


def read_in_folder(path: Path, options: ReadOptions) -> Facts:
    """One file, read as the splits of its folder are."""
    return _reader(path, options)(path)


def has_listings(folder: Path) -> bool:
    """Whether a folder lists its relations, as those of other programs do."""
    return bool(
        find_file(folder, ["relation2id", "relation_ids"], [".txt", ".del"]) or _dglke_listings(folder)
    )


def is_openke_file(path: Path) -> bool:
    """Whether a file starts with the count of its rows, and has OpenKE's list of entities beside it."""
    if not (path.is_file() and path.suffix == ".txt" and path.with_name("entity2id.txt").is_file()):
        return False
    return first_line(path, "latin-1").isdecimal()


def _split_files(folder: Path, ending: str, suffixes: Sequence[str]) -> dict[str, Path]:
    found = {
        split: find_file(folder, [stem + ending for stem in stems], suffixes)
        for split, stems in STEMS.items()
    }
    return {split: path for split, path in found.items() if path}


def _reader(example: Path, options: ReadOptions) -> Reader:
    """How the files of a folder are read, told from one of them."""
    folder, (stem, suffix) = example.parent, stem_and_suffix(example)
    if stem.endswith("2id") or is_openke_file(example):
        listings = _listings(folder, ["entity2id", "relation2id"], ".txt", options, 0, counted=True)
        return lambda path: _read_openke(path, options, listings)
    if suffix == ".del":
        listings = _listings(folder, ["entity_ids", "relation_ids"], ".del", options, 1, counted=False)
        options = _with_columns(options, "head,relation,tail")
        return lambda path: with_labels(table_facts(path, options), *listings)
    if paths := _dglke_listings(folder):
        return _dglke_reader(example, paths, options)
    if not options.columns:
        options = _with_columns(options, _kb2e_columns(example, options))
    return lambda path: table_facts(path, options)


def _with_columns(options: ReadOptions, columns: str | None) -> ReadOptions:
    return dataclasses.replace(options, columns=options.columns or columns)


def _listings(
    folder: Path, stems: list[str], suffix: str, options: ReadOptions, label_column: int, *, counted: bool
) -> list[Listing]:
    listings = []
    for stem in stems:
        if (path := find_file(folder, [stem], [suffix])) is None:
            raise UserError(f"{folder}: the triples are ids, but {stem}{suffix} is missing")
        listings.append(Listing.read(path, options.encoding, label_column, counted=counted))
    return listings


def _read_openke(path: Path, options: ReadOptions, listings: list[Listing]) -> Facts:
    facts = table_facts(path, _with_columns(options, "head,tail,relation"), skip=1)
    check_count(path, options.encoding, len(facts.table))
    return with_labels(facts, *listings)


def _dglke_listings(folder: Path) -> list[Path]:
    for suffix in ".dict", ".tsv", ".txt":
        paths = [find_file(folder, [stem], [suffix]) for stem in ("entities", "relations")]
        if paths[0] and paths[1]:
            return [paths[0], paths[1]]
    return []


def _dglke_reader(example: Path, paths: list[Path], options: ReadOptions) -> Reader:
    """Beside the same lists, some folders hold ids in their splits and others labels."""
    facts = table_facts(example, options)

    def as_they_are(path: Path) -> Facts:
        return facts if path == example else table_facts(path, options)

    if not all(are_whole_numbers(facts.table[role]) for role in ROLES):
        return as_they_are
    if len(read_cells(paths[0], lambda row: False, ReadOptions(encoding=options.encoding)).columns) != 2:
        return as_they_are
    entities, relations = (Listing.read(path, options.encoding, None) for path in paths)
    if all(
        (positions(facts.table[role], listing.labels) >= 0).all()
        for role, listing in zip(ROLES, (entities, relations, entities), strict=True)
    ):
        return as_they_are
    fitting = [role for role in ROLES if (positions(facts.table[role], relations.ids) >= 0).all()]
    if fitting and "relation" not in fitting and not facts.settled:
        swapped = facts.places[fitting[-1]]
        head, tail = sorted({facts.places[role] for role in ROLES} - {swapped})
        choice = (
            columns_flag(None, {"head": head, "relation": swapped, "tail": tail}),
            "if the head is before the tail",
        )
        raise facts.origin.error(
            0, question(f"only column {swapped + 1} holds ids of {paths[1].name}", choice)
        )
    return lambda path: with_labels(as_they_are(path), entities, relations)


def _kb2e_columns(example: Path, options: ReadOptions) -> str | None:
    """KB2E and STransE name their files alike; the list of relations tells which column holds them."""
    listing = find_file(example.parent, ["relation2id"], ["", ".txt", ".tsv", ".csv"])
    if listing is None or (facts := table_facts(example, options)).settled:
        return None
    counted = first_line(listing, options.encoding).isdigit()
    relations = read_cells(
        listing, lambda row: False, ReadOptions(encoding=options.encoding), skip=counted
    ).columns[0]
    middle, last = (np.count_nonzero(positions(facts.table[role], relations) >= 0) for role in ROLES[1:])
    if middle == last:
        return None
    return "head,relation,tail" if middle > last else "head,tail,relation"
