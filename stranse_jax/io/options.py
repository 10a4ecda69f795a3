"""How to read a table. Each option is a flag of the command line and a keyword in Python."""

import csv
import dataclasses
import io
import math
import shlex
from collections.abc import Sequence
from typing import Any

from stranse_jax.errors import UserError

DELIMITERS = {"tab": "\t", "comma": ",", "semicolon": ";", "bar": "|", "space": " "}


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
    delimiter: str | None = _option(
        None, str, f"What separates cells, if the rows leave it open: {', '.join(DELIMITERS)}."
    )
    header_line: int | None = _option(
        None, int, "The line of the header, if the rows leave it open, or 0 if there is none."
    )
    sheet: str | None = _option(None, str, "The sheet to read, if several of a workbook's sheets hold data.")
    min_confidence: float | None = _option(
        None, float, "Skip the rows whose confidence or weight is below this number."
    )
    skip_incomplete: bool = _option(False, bool, "Skip the rows that lack a head, a relation or a tail.")

    def __post_init__(self) -> None:
        if self.delimiter not in (None, *DELIMITERS):
            raise UserError(f"--delimiter must be one of {', '.join(DELIMITERS)}, not {self.delimiter!r}")
        if (self.header_line or 0) < 0:
            raise UserError(f"--header_line must be 0 or more, not {self.header_line}")
        if math.isnan(self.min_confidence or 0):
            raise UserError("--min_confidence must be a number")


def flag(name: str, value: object) -> str:
    """A flag as it can be pasted into a shell."""
    return f"--{name}={shlex.quote(str(value))}"


def in_one_line(labels: Sequence[str]) -> str:
    """Labels as the value of one flag.

    >>> in_one_line(["resembles", "near, or far"])
    'resembles,"near, or far"'
    """
    csv.writer(line := io.StringIO(), lineterminator="").writerow(labels)
    return line.getvalue()


def question(cause: str, *choices: tuple[str, str]) -> str:
    """The message for an ambiguous file. Each choice is a flag and when it is right, likeliest first."""
    return f"{cause}; give " + ", or ".join(f"{flags} {when}" for flags, when in choices)
