"""JSON and JSON Lines: records, or rows as lists."""

import dataclasses
import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from stranse_jax.errors import UserError
from stranse_jax.graph.arrow import text_column
from stranse_jax.io.cells import Cells, IsHeader, Origin
from stranse_jax.io.header_rows import under_header
from stranse_jax.io.header_synonyms import candidates
from stranse_jax.io.options import ReadOptions
from stranse_jax.io.sheets import choose_sheet
from stranse_jax.io.text import read_utf8

SUFFIXES = (".json", ".jsonl", ".ndjson")
_MOST_KEYS = 1_000
_WRAPPERS = ("data", "properties")
"""Keys under which Cytoscape and Neo4j put a record's own fields."""
_SPACE = re.compile(r"\s*")


def read_json(path: Path, suffix: str, is_header: IsHeader, options: ReadOptions) -> Cells:
    """The cells of a file with a record on each line, or of a list of records anywhere in one document."""
    values, lines = _values(path, read_utf8(path, options.encoding).decode())
    is_document = len(values) == 1 and (suffix == ".json" or _all(dict, values[0]))
    tables = dict(_tables(values[0], "")) if is_document else {}
    if not tables:
        return _cells(
            values, Origin(str(path), "JSON Lines", np.array(lines), "line {}".format), is_header, options
        )
    merits = {name: (is_header(list(_fields(rows[:100]))), len(rows)) for name, rows in tables.items()}
    name = choose_sheet(path, "list", merits, options.sheet if len(tables) > 1 else None, by_header=True)
    form = f"JSON list {name!r}" if name else "JSON"
    origin = Origin(str(path), form, np.arange(len(tables[name])) + 1, "record {}".format)
    return _cells(tables[name], origin, is_header, options)


def record_cells(records: list[dict], origin: Origin) -> Cells:
    """A column for each key. Those of nested records are named as in `start.id`, and lists are left out."""
    if len(set(itertools.chain.from_iterable(records))) > _MOST_KEYS:
        raise UserError(f"{origin.name}: the records have over {_MOST_KEYS:,} keys, so they are no table")
    fields = _fields(records)
    return Cells(origin, list(map(text_column, fields.values())), list(fields), ordered=False)


def _values(path: Path, text: str) -> tuple[list[Any], list[int]]:
    """The values that follow one another in a text, and the line of each. Numbers keep their spelling."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
    values, lines = [], []
    start, end, line = 0, 0, 1
    try:
        while (space := _SPACE.match(text, end)) and space.end() < len(text):
            line, start = line + text.count("\n", start, space.end()), space.end()
            value, end = decoder.raw_decode(text, start)
            values.append(value)
            lines.append(line)
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {error.lineno}: not JSON ({error.msg})") from None
    except RecursionError:
        raise UserError(f"{path}, line {line}: this is nested too deeply for a table") from None
    return values, lines


def _tables(value: Any, name: str) -> Iterator[tuple[str, list]]:
    """The lists of rows in a document, each with the keys that lead to it. pandas has three more forms."""
    if isinstance(value, list) and (not name or (value and isinstance(value[0], dict | list))):
        yield name, value
    if not isinstance(value, dict):
        return
    parts = list(value.values())
    if isinstance(value.get("columns"), list) and _all(list, value.get("data")):
        yield name, [dict(zip(map(str, value["columns"]), row, strict=False)) for row in value["data"]]
    elif len(parts) > 1 and _all(dict, parts) and "0" in parts[0]:
        yield name, [{key: part.get(row) for key, part in value.items()} for row in parts[0]]
    elif len(parts) > 1 and all(_all(str, part) and len(part) == len(parts[0]) for part in parts):
        yield name, [dict(zip(value, row, strict=True)) for row in zip(*parts, strict=True)]
    else:
        for key, part in value.items():
            yield from _tables(part, f"{name}.{key}" if name else key)


def _all(kind: type, values: Any) -> bool:
    return isinstance(values, list) and set(map(type, values)) == {kind}


def _cells(rows: list, origin: Origin, is_header: IsHeader, options: ReadOptions) -> Cells:
    kinds = np.array([isinstance(row, dict) + 2 * isinstance(row, list) for row in rows])
    origin.refuse(
        kinds != kinds[:1], lambda row: f"{str(rows[row])[:80]} is of another kind than the first row"
    )
    if _all(dict, rows) and (key := _key_of_rows(rows, is_header)) is not None:
        inner = _spread([record.get(key) or [] for record in rows], origin)
        return _cells(*inner, is_header, options)
    if _all(dict, rows):
        return record_cells(*_with_single_ends(rows, origin))
    columns = itertools.zip_longest(*rows) if _all(list, rows) else [rows]
    cells = Cells(origin, [text_column(list(map(_text, column))) for column in columns])
    return under_header(cells, is_header, options.header_line)


def _key_of_rows(records: list[dict], is_header: IsHeader) -> str | None:
    """Where each record is a text or the like with a list of its triples, the one key of those lists."""
    if is_header(list(_fields(records[:100]))):
        return None

    def are_triples(rows: Any) -> bool:
        if _all(dict, rows):
            return is_header(list(_fields(rows[:1])))
        return _all(list, rows) and all(len(row) == 3 and _all(str, row) for row in rows)

    keys = {key for record in records[:100] for key, value in record.items() if are_triples(value)}
    key = keys.pop() if len(keys) == 1 else None
    return key if all(isinstance(record.get(key) or [], list) for record in records) else None


def _with_single_ends(records: list[dict], origin: Origin) -> tuple[list[dict], Origin]:
    """A record with a list of tails, or of heads, stands for a record with each."""
    keys = list(dict.fromkeys(itertools.chain.from_iterable(records[:100])))
    named = candidates(keys)
    for end in sorted(named.keys() - {"relation"}):
        key = keys[min(named[end], key=named[end].__getitem__)]
        if any(isinstance(record.get(key), list) for record in records):
            groups = [
                [{**record, key: one} for one in record[key]] if _all(str, record.get(key)) else [record]
                for record in records
            ]
            records, origin = _spread(groups, origin)
    return records, origin


def _spread(groups: list[list], origin: Origin) -> tuple[list, Origin]:
    """The rows that stand for each record, laid end to end, with where they came from."""
    records = np.repeat(origin.records, list(map(len, groups)))
    return list(itertools.chain.from_iterable(groups)), dataclasses.replace(origin, records=records)


def _fields(records: list) -> dict[str, list[str]]:
    records = [record if isinstance(record, dict) else {} for record in records]
    keys = dict.fromkeys(itertools.chain.from_iterable(records))
    fields = {}
    for key in itertools.islice(keys, _MOST_KEYS):
        values = [record.get(key) for record in records]
        kinds = set(map(type, values)) - {type(None), list}
        if kinds != {dict}:
            fields[str(key)] = list(map(_text, values))
        if dict not in kinds:
            continue
        inner = _fields(values)
        if "value" in inner and kinds == {dict}:  # a term in the results of SPARQL
            fields[str(key)] = inner["value"]
        else:
            bare = key in _WRAPPERS
            fields |= {name if bare and name not in keys else f"{key}.{name}": inner[name] for name in inner}
    return fields


def _text(value: Any) -> str:
    """A list of one value stands for that value."""
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    return "" if value is None or isinstance(value, dict | list) else str(value)
