"""How to read a table. Each option is a flag of the command line and a keyword in Python."""

import dataclasses
from typing import Any


def _option(default: Any, kind: type, help: str) -> Any:
    return dataclasses.field(default=default, metadata={"kind": kind, "help": help})


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """What a user may say about a table. Each field's metadata hold its `kind` of value and its `help`."""

    columns: str | None = _option(
        None,
        str,
        "The header's names, or the numbers, of the columns of head, relation and tail; or what each "
        "column holds, from the left, as in head,tail,relation.",
    )
    encoding: str = _option(
        "utf-8", str, "The encoding of text files that do not start with a byte-order mark."
    )
    sheet: str | None = _option(None, str, "The sheet to read, if several of a workbook's sheets hold data.")
    min_confidence: float | None = _option(
        None, float, "Skip the rows whose confidence or weight is below this number."
    )
    skip_incomplete: bool = _option(False, bool, "Skip the rows that lack a head, a relation or a tail.")
