"""A data set of the Open Graph Benchmark: the folders `raw`, `split` and `mapping`."""

import functools
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa

from stranse_jax.errors import UserError
from stranse_jax.graph.arrow import positions, prefixed, take, text_column
from stranse_jax.io.cells import Origin
from stranse_jax.io.facts import EDGE_RELATION, Facts
from stranse_jax.io.header_synonyms import ROLES
from stranse_jax.io.lists import filled_columns
from stranse_jax.io.options import flag, question
from stranse_jax.io.pickled_arrays import read_arrays
from stranse_jax.io.table import find_file, read_cells, stem_and_suffix

_SPLITS = ("train", "valid", "test")


def find_root(folder: Path) -> Path | None:
    """The data set's own folder, given that folder, its `raw` folder or the folder of one of its splits."""
    folder = folder.resolve()
    roots = [folder, *folder.parents[: 1 if folder.name == "raw" else 2 * (folder.parent.name == "split")]]
    for root in roots:
        raw = root / "raw"
        if raw.is_dir() and (_csv(raw, "edge") or (raw / "relations").is_dir()):
            return root
    return None


def read_ogb(root: Path, given: Path) -> list[tuple[str, Facts]]:
    """The ready-made split of the edges if there is one, and else the edges of `raw`.

    Args:
        given: The folder that the user named, which chooses among several splits.
    """
    labels = Labels(root / "mapping")
    splits = (
        [given]
        if (given / "train.pt").is_file()
        else sorted(path.parent for path in root.glob("split/*/train.pt"))
    )
    if len(splits) > 1:
        choices = ((flag("data", split), f"for {split.name!r}") for split in splits)
        raise UserError(f"{root}: {question('there are several splits', *choices)}")
    if not splits:
        return [("train", _raw_facts(root / "raw", labels))]
    paths = {split: splits[0] / f"{split}.pt" for split in _SPLITS}
    return [(split, _split_facts(path, labels)) for split, path in paths.items() if path.is_file()]


class Labels:
    """Gives ids their labels from the `mapping` folder. An id that has no file there is its own label."""

    def __init__(self, folder: Path) -> None:
        self._files = sorted(folder.glob("*.csv*"))
        self._columns = functools.cache(
            lambda path: read_cells(path, lambda row: not row[0].isdecimal()).columns
        )

    def of_relations(self, ids: pa.ChunkedArray) -> pa.ChunkedArray:
        return self._mapped(ids, ("reltype2", "relidx2"))

    def of_entities(self, ids: pa.ChunkedArray, node_type: str | None = None) -> pa.ChunkedArray:
        """Each type of node counts its ids from 0, so a label starts with its type: `drug:CID000002244`."""
        if node_type is None:
            return self._mapped(ids, ("nodeidx2",))
        return prefixed(f"{node_type}:", self._mapped(ids, (f"{node_type.lower()}_entidx2",)))

    def _mapped(self, ids: pa.ChunkedArray, starts: tuple[str, ...]) -> pa.ChunkedArray:
        path = next((path for path in self._files if stem_and_suffix(path)[0].startswith(starts)), None)
        if path is None:
            return ids
        if len(columns := self._columns(path)) < 2:
            raise UserError(f"{path}: expected an id and a label on each row")
        listed, labels = columns[:2]
        if (repeated := positions(labels, labels) != np.arange(len(labels))).any():
            raise UserError(f"{path}: several ids have the label {labels[int(repeated.argmax())].as_py()!r}")
        rows = positions(ids, listed)
        if (rows < 0).any():
            raise UserError(f"{path}: lacks the id {ids[int(rows.argmin())]}, which an edge has")
        return take(labels, rows)


def _csv(folder: Path, stem: str) -> Path | None:
    return find_file(folder, [stem], [".csv"])


def _raw_columns(path: Path, count: int, meaning: str) -> list[pa.ChunkedArray]:
    cells = read_cells(path, lambda row: False)
    columns = filled_columns(cells, count, meaning)
    for column in columns:
        cells.origin.refuse(positions(column, text_column([""])) == 0, lambda _: f"expected {meaning}")
    return columns


def _raw_facts(raw: Path, labels: Labels) -> Facts:
    """A graph with several types of nodes has a folder for each relation, named `head___relation___tail`."""
    tables = []
    for folder in [raw] if _csv(raw, "edge") else sorted(raw.glob("relations/*___*___*")):
        if (path := _csv(folder, "edge")) is None:
            raise UserError(f"{folder}: edge.csv.gz is missing")
        heads, tails = _raw_columns(path, 2, "two ids")
        head_type, relation, tail_type = (
            (None, EDGE_RELATION, None) if folder == raw else folder.name.split("___", 2)
        )
        relations = _repeated(str(relation), len(heads))
        if folder == raw and (types := _csv(raw, "edge_reltype")):
            relations = labels.of_relations(*_raw_columns(types, 1, "one id"))
            if len(relations) != len(heads):
                raise UserError(f"{types}: {len(relations):,} rows, but {path.name} has {len(heads):,}")
        ends = labels.of_entities(heads, head_type), labels.of_entities(tails, tail_type)
        tables.append(pa.table([ends[0], relations, ends[1]], ROLES))
    if not tables:
        raise UserError(f"{raw}: no edges")
    return _facts(raw, pa.concat_tables(tables))


def _split_facts(path: Path, labels: Labels) -> Facts:
    """Plain graphs keep their edges as pairs, with false ones beside them."""
    arrays = read_arrays(path)
    if "edge" in arrays:
        pairs = np.concatenate([arrays[key] for key in ("edge", "edge_neg") if key in arrays])
        arrays |= {"head": pairs[:, 0], "tail": pairs[:, 1]}
    elif "source_node" in arrays and "target_node" in arrays:
        arrays |= {"head": arrays["source_node"], "tail": arrays["target_node"]}
    if "head" not in arrays or len({arrays.get(key, np.empty(0)).shape for key in ("head", "tail")}) > 1:
        raise UserError(f"{path}: expected arrays of heads and tails, found {list(arrays)}")
    heads, tails = (_entities(arrays, end, labels) for end in ("head", "tail"))
    has_relations = "relation" in arrays
    relations = (
        labels.of_relations(_texts(arrays["relation"]))
        if has_relations
        else _repeated(EDGE_RELATION, len(heads))
    )
    if len(relations) != len(heads):
        raise UserError(f"{path}: {len(relations):,} relations for {len(heads):,} heads")
    facts = _facts(path, pa.table([heads, relations, tails], ROLES))
    return facts.marked(np.arange(len(heads)) < len(arrays["edge"])) if "edge_neg" in arrays else facts


def _entities(arrays: Mapping[str, np.ndarray], end: str, labels: Labels) -> pa.ChunkedArray:
    if f"{end}_type" not in arrays:
        return labels.of_entities(_texts(arrays[end]))
    types, kinds = np.unique(arrays[f"{end}_type"], return_inverse=True)
    parts = [
        labels.of_entities(_texts(arrays[end][kinds == kind]), str(name)) for kind, name in enumerate(types)
    ]
    by_type = pa.chunked_array([chunk for part in parts for chunk in part.chunks], pa.string())
    return take(by_type, np.argsort(np.argsort(kinds, kind="stable")))


def _texts(ids: np.ndarray) -> pa.ChunkedArray:
    return pa.chunked_array([pa.array(ids.ravel().astype(np.int64)).cast(pa.string())])


def _repeated(label: str, count: int) -> pa.ChunkedArray:
    return pa.chunked_array([pa.repeat(text_column([label])[0], count)])


def _facts(path: Path, table: pa.Table) -> Facts:
    return Facts(table, Origin(str(path), "OGB", np.arange(len(table)) + 1, "edge {}".format))
